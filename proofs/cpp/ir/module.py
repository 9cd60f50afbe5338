"""One translation unit's IR, indexed by symbol and read no further until it is needed."""

import os
import re
from functools import cached_property
from pathlib import PurePath

from attrs import frozen

from kernspec.proofs.cpp.ir.syntax import DEBUG, NAME, SYMBOL, closing, source_name, split, unescape
from kernspec.proofs.cpp.ir.types import Types, split_type
from kernspec.spec.trace import Location

DEFINITION = re.compile(r"^(define [^\n]*) \{\n", re.MULTILINE)
TYPE = re.compile(rf"^(%{NAME}) = type (.*)$", re.MULTILINE)
GLOBAL = re.compile(rf"^(@{NAME}) = (.*)$", re.MULTILINE)
DECLARATION = re.compile(rf"^declare [^@\n]*(@{NAME})", re.MULTILINE)
METADATA = re.compile(r"^!(\d+) = (?:distinct )?(!DI.*)$", re.MULTILINE)
FIELD = re.compile(r'(\w+): (?:"([^"]*)"|!?(\w+))')
LINKAGE = re.compile(
    r"(?:(?:define|internal|private|linkonce_odr|linkonce|weak_odr|weak|available_externally"
    r"|dso_local|hidden|protected|fastcc) )*"
)


@frozen(eq=False)
class Definition:
    symbol: str
    header: str
    body: str

    @property
    def local(self) -> bool:
        return self.header.startswith(("define internal ", "define private "))

    @property
    def returns(self) -> str:
        linkage = LINKAGE.match(self.header)
        return split_type(self.header[linkage.end() if linkage else 0 :])[0]

    @property
    def parameters(self) -> list[str]:
        """Each as written: its type, its attributes and its register."""
        opening = self.header.index(self.symbol + "(") + len(self.symbol)
        return split(self.header[opening + 1 : closing(self.header, opening)])

    @property
    def text(self) -> str:
        return f"{self.header} {{\n{self.body}\n}}\n"


class Module:
    def __init__(self, text: str) -> None:
        self.definitions: dict[str, Definition] = {}
        outside, position = [], 0
        while match := DEFINITION.search(text, position):
            outside.append(text[position : match.start()])
            end = text.index("\n}\n", match.end() - 1)
            symbol = SYMBOL.findall(match[1])[0]
            self.definitions[symbol] = Definition(symbol, match[1], text[match.end() : end])
            position = end + 3
        tail = text[position:]
        cut = match.start() if (match := re.search(r"^!", tail, re.MULTILINE)) else len(tail)
        self.preamble = "".join(outside) + tail[:cut]  # types, globals, declarations, attributes
        self.metadata_text = tail[cut:]
        self.locations: dict[int, Location | None] = {0: None}
        self.scopes: dict[str, tuple[str, str]] = {}

    @property
    def text(self) -> str:
        bodies = "".join(each.text for each in self.definitions.values())
        return self.preamble + bodies + self.metadata_text

    @cached_property
    def types(self) -> Types:
        return Types(dict(TYPE.findall(self.preamble)))

    @cached_property
    def globals(self) -> dict[str, str]:
        return dict(GLOBAL.findall(self.preamble))

    @cached_property
    def declared(self) -> set[str]:
        return set(DECLARATION.findall(self.preamble))

    @property
    def constructors(self) -> list[str]:
        """The functions that initialise its globals, in order."""
        return re.findall(rf"i32 \d+, ptr (@{NAME})", self.globals.get("@llvm.global_ctors", ""))

    @cached_property
    def metadata(self) -> dict[str, str]:
        return dict(METADATA.findall(self.metadata_text))

    @cached_property
    def lambda_owners(self) -> dict[str, str]:
        """For the debug scope of each lambda, the name of the function that it is written in."""
        return {
            debug[1]: source_name(symbol.replace("_ZZ", "_Z", 1))
            for symbol, definition in self.definitions.items()
            if re.match('@"?_ZZ', symbol) and (debug := DEBUG.search(definition.header))
        }

    def fields(self, number: str) -> dict[str, str]:
        return {key: text or word for key, text, word in FIELD.findall(self.metadata[number])}

    def location(self, number: int) -> Location | None:
        """Where an instruction comes from. Inlined code counts as the call that it replaces."""
        if number not in self.locations:
            fields = self.fields(str(number))
            if "inlinedAt" in fields:
                self.locations[number] = self.location(int(fields["inlinedAt"]))
            else:
                file, function = self.scope(fields["scope"])
                self.locations[number] = Location(file, int(fields["line"]), function)
        return self.locations[number]

    def origin(self, definition: Definition) -> Location | None:
        """Where a function is defined, and what its source calls it."""
        debug = DEBUG.search(definition.header)
        if debug is None:
            return None
        file, function = self.scope(debug[1])
        return Location(file, int(self.fields(debug[1]).get("line", 0)), function)

    def scope(self, number: str) -> tuple[str, str]:
        """The file and the function of a debug scope."""
        if number not in self.scopes:
            fields = self.fields(number)
            file = self.fields(fields["file"])
            path = str(PurePath(file.get("directory", ""), file["filename"]))
            if self.metadata[number].startswith("!DISubprogram"):
                function = unescape(fields.get("name", "(initialiser)")).decode()
                function = self.lambda_owners.get(number, function)
            else:
                function = self.scope(fields["scope"])[1]
            self.scopes[number] = (os.path.normpath(os.fsdecode(unescape(path))), function)
        return self.scopes[number]
