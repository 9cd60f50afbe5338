"""The functions of a tree's ggml.h that build ops, and the op that each builds."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kernspec.proofs.cpp.ir.syntax import split

FUNCTION = re.compile(r"\b(\w+)\s*\(([^(){};]*)\)\s*([{;,])")
ARGUMENT = re.compile(r"(?:const |struct |enum )*(\w+) ?(\*?) ?(\w+)(\[\w*\])?")
ENUMERATION = re.compile(r"enum\s+(ggml_\w+)\s*\{([^}]*)\}")
ASSIGNED_OP = re.compile(r"->\s*op\s*=\s*GGML_OP_(\w+)")
CALL = re.compile(r"\b(\w+)\s*\(")
SETTER = re.compile(r"_((?:set|add)_\w+)$")
ONLY_FORWARDS = re.compile(r"\s*return\s+(\w+)\s*\([^()]*\)\s*;\s*")
INTEGERS = {
    **dict.fromkeys(("int", "int32_t"), (-(2**31), 2**31 - 1)),
    "uint32_t": (0, 2**32 - 1),
    "int64_t": (-(2**63), 2**63 - 1),
    "size_t": (0, 2**63 - 1),
}
LISTED = 4  # numbers in an array that a constructor takes: a shape, or sections


class Argument(NamedTuple):
    name: str
    type: str  # "ggml_tensor", a number's type, or an enumeration's name; empty for any other
    listed: bool = False


class Function(NamedTuple):
    name: str
    arguments: tuple[Argument, ...]  # after the context, or after the node that it changes
    body: str


def enumerations(header: str) -> dict[str, list[str]]:
    return {
        name: [each for each in re.findall(r"(?:^|,)\s*(\w+)", body) if not each.endswith("_COUNT")]
        for name, body in ENUMERATION.findall(header)
    }


def bodies(source: str) -> dict[str, str]:
    """Of the functions whose closing brace starts a line."""
    found = {}
    for chunk in source.split("\n}"):
        if match := next((each for each in FUNCTION.finditer(chunk) if each[3] == "{"), None):
            found[match[1]] = chunk[match.end() :]
    return found


class Constructors:
    """Reads code that has no comments or strings."""

    def __init__(self, header: str, source: str) -> None:
        self.enumerations = enumerations(header)
        self.bodies = bodies(source)
        self.known_ops: dict[str, frozenset[str]] = {}
        # A deprecated function is declared inside a macro's brackets, so a comma follows it.
        public = {m[1]: self.arguments(m[2]) for m in FUNCTION.finditer(header) if m[3] != ","}
        self.makers = dict(self.taking_first("ggml_context", public))
        changers = self.taking_first("ggml_tensor", public)
        self.setters = [each for name, each in changers if SETTER.search(name)]

    def taking_first(
        self, first: str, public: Mapping[str, tuple[Argument, ...]]
    ) -> Iterator[tuple[str, Function]]:
        for name, arguments in public.items():
            if arguments and arguments[0].type == first and name in self.bodies:
                yield name, Function(name, arguments[1:], self.bodies[name])

    def arguments(self, text: str) -> tuple[Argument, ...]:
        return tuple(self.argument(" ".join(each.split())) for each in split(text))

    def argument(self, text: str) -> Argument:
        match = ARGUMENT.fullmatch(text)
        if match is None:
            return Argument(text, "")
        kind, pointer, name, brackets = match.groups()
        if kind in ("ggml_tensor", "ggml_context"):
            return Argument(name, kind if pointer and not brackets else "")
        if kind in INTEGERS:
            return Argument(name, kind, bool(pointer or brackets))
        plain = kind in ("float", "bool", *self.enumerations) and not (pointer or brackets)
        return Argument(name, kind if plain else "")

    def ops_built_by(self, name: str) -> frozenset[str]:
        """More than one for a function that only puts other ops together."""
        if name not in self.known_ops:
            self.known_ops[name] = frozenset()  # ends a recursion
            body = self.bodies.get(name, "")
            called = (op for each in CALL.findall(body) for op in self.ops_built_by(each))
            self.known_ops[name] = frozenset(ASSIGNED_OP.findall(body) or called)
        return self.known_ops[name]

    def of(self, op: str) -> list[Function]:
        """Without those that only pass their arguments, and constants, to another of them."""
        own = {name: each for name, each in self.makers.items() if self.ops_built_by(name) == {op}}
        return [
            each
            for each in own.values()
            if not ((forward := ONLY_FORWARDS.fullmatch(each.body)) and forward[1] in own)
        ]

    def setters_of(self, op: str) -> list[Function]:
        return [each for each in self.setters if re.search(rf"\bGGML_OP_{op}\b", each.body)]
