"""Compiles a module to machine code that says where it is, and stops at undefined arithmetic."""

import re
from collections.abc import Callable, Iterable, Iterator

from attrs import frozen

from kernspec.proofs.cpp.ir.module import Definition, Module
from kernspec.proofs.cpp.ir.rewrite import target_machine
from kernspec.proofs.cpp.ir.syntax import DEBUG, NAME, without_attachments
from kernspec.spec.trace import Location

ARITHMETIC = re.compile(
    r"  (%\S+) = (?:(add|sub|mul)(?: nuw)? nsw|([su]div|[su]rem)(?: exact)?) (i32|i64) (.+), (\S+)$"
)
# What may lose high bits with no undefined behaviour. The pieces that SROA takes from a structure
# do not match, as their names have dots.
CUTTING = re.compile(r"  (%\w+) = (?:trunc (?:nuw |nsw )*i64 (\S+) to i32|mul i32 (\S+), (\S+))$")
ACCESS = re.compile(r"  (?:%\S+ = load |store |call void @llvm\.mem)")  # may crash
INDIRECT = re.compile(rf" (%{NAME})\(")
DECLARATIONS = [
    "@kernspec_top = external hidden global ptr",
    "declare void @kernspec_callable(ptr)",
    "declare i32 @kernspec_narrow(i64)",
    "declare i32 @kernspec_multiply(i32, i32)",
    *(
        f"declare {kind} @kernspec_{operation}_{kind}({kind}, {kind})"
        for kind in ("i32", "i64")
        for operation in ("add", "sub", "mul", "sdiv", "udiv", "srem", "urem")
    ),
]
ENTRY = [
    "  %kernspec.top = load ptr, ptr @kernspec_top",
    "  %kernspec.next = getelementptr i64, ptr %kernspec.top, i64 1",
    "  store ptr %kernspec.next, ptr @kernspec_top",
]
TAG_DIGITS = 9  # hexadecimal
LOCATION_BITS = 24  # a location's number is its object's tag, then an index of this many bits


@frozen
class Object:
    code: bytes
    tag: int
    locations: list[Location]
    exported: list[str]
    functions_needed: list[str]
    variables_needed: list[str]


class Instrumenter:
    may_crash = ACCESS

    def __init__(self, module: Module, tag: int) -> None:
        self.module = module
        self.tag = tag
        self.locations: dict[Location, int] = {}

    def number(self, location: Location) -> int:
        return self.tag << LOCATION_BITS | self.locations.setdefault(location, len(self.locations))

    def instructions(self, definition: Definition) -> Iterable[tuple[str, int]]:
        """Each line, with the number of its source location."""
        return map(without_attachments, definition.body.split("\n"))

    def function(self, definition: Definition, hidden: bool) -> str:
        lines = [DEBUG.sub("", definition.header) + " {"]
        current = None  # the location that this block has stored last
        if not hidden and (current := self.module.origin(definition)):
            lines += (*ENTRY, f"  store i64 {self.number(current)}, ptr %kernspec.top")
        for text, debug in self.instructions(definition):
            before = []
            if match := ARITHMETIC.match(text):
                result, signed, division, kind, left, right = match.groups()
                if signed or not right.isdigit() or right == "0":
                    callee = f"@kernspec_{signed or division}_{kind}"
                    text = f"  {result} = call {kind} {callee}({kind} {left}, {kind} {right})"
            elif text == "  unreachable":
                text = "  call void @kernspec_abort()\n  unreachable"
            calls = "call " in text and "@llvm." not in text
            if calls or self.may_crash.match(text):
                location = None if hidden else self.module.location(debug)
                if location and location != current:
                    current = location
                    before = [f"  store i64 {self.number(location)}, ptr %kernspec.top"]
                if calls and (callee_match := INDIRECT.search(text)):
                    before.append(f"  call void @kernspec_callable(ptr {callee_match[1]})")
            elif text.startswith("  ret ") and not hidden:
                before = ["  store ptr %kernspec.top, ptr @kernspec_top"]
            elif "(metadata " in text:
                continue
            elif not text.startswith(" "):
                current = None
            lines += (*before, text)
        return "\n".join(lines) + "\n}\n"


class CutInstrumenter(Instrumenter):
    """Its code also reports each value that loses bits."""

    def instructions(self, definition: Definition) -> Iterator[tuple[str, int]]:
        for text, debug in super().instructions(definition):
            yield watched(cut) if (cut := CUTTING.match(text)) else text, debug


def watched(cut: re.Match[str]) -> str:
    narrow, multiply = f"narrow(i64 {cut[2]})", f"multiply(i32 {cut[3]}, i32 {cut[4]})"
    return f"  {cut[1]} = call i32 @kernspec_{narrow if cut[2] else multiply}"


def instrumented(
    module: Module,
    tag: int,
    is_hidden: Callable[[Location | None], bool],
    reports_cuts: bool = False,
) -> Object:
    instrumenter = (CutInstrumenter if reports_cuts else Instrumenter)(module, tag)
    bodies = [
        instrumenter.function(definition, is_hidden(module.origin(definition)))
        for definition in module.definitions.values()
    ]
    constructors = ", ".join(f"ptr {each}" for each in module.constructors)
    extras = [
        *DECLARATIONS,
        f"@kernspec.constructors = internal global [{len(module.constructors)} x ptr] "
        f'[{constructors}], section "kernspec_constructors", align 8',
    ]
    if "@kernspec_abort" not in module.declared | module.definitions.keys():
        extras.append("declare void @kernspec_abort()")
    preamble = re.sub(r"(?m)^@llvm\.global_[cd]tors .*|,? !\w+ !\d+", "", module.preamble)
    code = machine_code("\n".join([preamble, *extras, *bodies]))
    needed = [name for name, text in module.globals.items() if text.startswith("extern")]
    exported = [name for name, each in module.definitions.items() if not each.local]
    exported += [
        name
        for name, text in module.globals.items()
        if not text.startswith(("extern", "internal", "private"))
    ]
    return Object(
        code, tag, list(instrumenter.locations), exported, sorted(module.declared), needed
    )


def machine_code(text: str) -> bytes:
    import llvmlite.binding as llvm

    return bytes(target_machine().emit_object(llvm.parse_assembly(text, llvm.create_context())))
