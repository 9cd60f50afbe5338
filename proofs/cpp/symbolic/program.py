"""Several modules as one program: symbols, addresses and constants."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Sequence
from typing import Any

from attrs import frozen

from kernspec.proofs.cpp.ir.module import Definition, Module
from kernspec.proofs.cpp.ir.syntax import SYMBOL, NotUnderstood, split, unescape
from kernspec.proofs.cpp.ir.types import Array, Scalar, Structure, Type, members
from kernspec.proofs.cpp.symbolic import floats
from kernspec.proofs.cpp.symbolic.integers import signed
from kernspec.proofs.cpp.symbolic.memory import OFFSET_BITS, Cells, Contents, arbitrary

Value = Any  # an integer term (floats and pointers too), a condition (i1), or a tuple of values
FIRST_GLOBAL = 1 << 24  # lower object numbers are the stack's
STORAGE = re.compile(r"((?:[\w()]+ )*?)(global|constant|alias) (.*)")


@frozen(eq=False)
class Symbol:
    name: str
    unit: Unit | None  # the one that defines it

    @property
    def definition(self) -> Definition | None:
        return self.unit.module.definitions.get(self.name) if self.unit else None


class Program:
    def __init__(self, modules: Sequence[Module]) -> None:
        self.units: list[Unit] = []
        self.on_missing: Callable[[str], None] = lambda _: None  # may add a unit that defines it
        self.objects: list[Symbol | Contents | None] = []
        self.numbers: dict[tuple[str, Unit | None], int] = {}
        self.exporters: dict[str, Unit] = {}
        for module in modules:
            self.add(module)

    def add(self, module: Module) -> Unit:
        """As on a linker's command line, the first definition of a name wins."""
        self.units.append(unit := Unit(self, module))
        for name in (*module.definitions, *module.globals):
            if name not in self.exporters and unit.defines(name) and not unit.keeps_local(name):
                self.exporters[name] = unit
                if number := self.numbers.get((name, None)):  # its address is in use already
                    self.numbers[name, unit] = number
                    self.objects[number - FIRST_GLOBAL] = Symbol(name, unit)
        return unit

    def new_object(self, what: Symbol | Contents | None) -> int:
        self.objects.append(what)
        return FIRST_GLOBAL + len(self.objects) - 1

    def address(self, name: str, seen_from: Unit | None = None) -> int:
        unit = seen_from if seen_from and seen_from.keeps_local(name) else self.exporters.get(name)
        storage = STORAGE.match(unit.module.globals.get(name, "")) if unit else None
        if storage and storage[2] == "alias":
            return self.address(SYMBOL.findall(storage[3])[-1], unit)
        if (name, unit) not in self.numbers:
            self.numbers[name, unit] = self.new_object(Symbol(name, unit))
        return self.numbers[name, unit] << OFFSET_BITS

    def at(self, number: int) -> Symbol | Contents | None:
        index = number - FIRST_GLOBAL
        return self.objects[index] if 0 <= index < len(self.objects) else None

    def initial_contents(self, number: int) -> Contents | None:
        what = self.at(number)
        if not isinstance(what, Symbol):
            return what
        if what.unit is None:
            self.on_missing(what.name)
            if self.at(number) is not what:
                return self.initial_contents(number)
            raise NotUnderstood(f"a use of {what.name[1:]}, which is not defined")
        storage = STORAGE.match(what.unit.module.globals.get(what.name, ""))
        if storage is None:
            return None
        kind, text = what.unit.module.types.typed(split(storage[3])[0])
        cells: Cells = {}
        what.unit.fill(cells, 0, kind, text)
        contents = self.objects[number - FIRST_GLOBAL] = Contents(kind.size, cells, None)
        return contents


class Unit:
    """A module in its program."""

    def __init__(self, program: Program, module: Module) -> None:
        self.program = program
        self.module = module

    def defines(self, name: str) -> bool:
        return not self.module.globals.get(name, "").startswith(("external ", "extern_weak "))

    def keeps_local(self, name: str) -> bool:
        definition = self.module.definitions.get(name)
        if definition:
            return definition.local
        return self.module.globals.get(name, "").startswith(("internal ", "private "))

    def constant(self, kind: Type, text: str) -> Value:
        if not isinstance(kind, Scalar):
            parts = zip(members(kind), self.elements(kind, text), strict=True)
            return tuple(self.constant(member, part) for (_, member), part in parts)
        if text in ("undef", "poison"):
            return arbitrary(1) == 1 if kind.bits == 1 else arbitrary(kind.bits)
        if kind.bits == 1:
            return text == "true"
        if text in ("null", "zeroinitializer"):
            return 0
        if text.startswith("@"):
            return self.program.address(text, self)
        if kind.kind == "float":
            return float_literal(text, kind.bits)
        return int(text) if text[-1].isdigit() else self.expression(text)

    def expression(self, text: str) -> int:
        operation = text.split()[0]
        inside = re.sub(r"inrange\([^)]*\)", "", text).partition("(")[2][:-1]
        types = self.module.types
        if operation == "getelementptr":
            source, base, *indices = split(inside)
            address: int = self.constant(*types.typed(base))
            kind: Type = Array(types.named(source), 0, 1)
            for index in indices:
                assert not isinstance(kind, Scalar)
                offset, kind = kind.member(self.constant(*types.typed(index)))
                address += offset
            return address
        if operation in ("ptrtoint", "inttoptr", "bitcast", "addrspacecast"):
            return int(self.constant(*types.typed(inside.rpartition(" to ")[0])))
        raise NotUnderstood(f"the constant {text[:60]}")

    def elements(self, kind: Structure | Array, text: str) -> list[str]:
        if text in ("zeroinitializer", "undef", "poison"):
            return [text] * kind.count
        if text.startswith('c"'):
            return [str(byte) for byte in unescape(text[2:-1])]
        if text.startswith("splat ("):
            return [self.module.types.typed(text[7:-1])[1]] * kind.count
        inside = text[2:-2] if text.startswith("<{") else text[1:-1]
        return [self.module.types.typed(each)[1] for each in split(inside)]

    def fill(self, cells: Cells, offset: int, kind: Type, text: str) -> None:
        if text in ("zeroinitializer", "undef", "poison"):
            return
        if isinstance(kind, Scalar):
            cells[offset] = (kind.stored, int(self.constant(kind, text)))
            return
        for (start, member), part in zip(members(kind), self.elements(kind, text), strict=True):
            self.fill(cells, offset + start, member, part)


def float_literal(text: str, bits: int) -> int:
    if re.match("0x[HRK]", text):
        return int(text[3:], 16)
    if text.startswith("0x"):
        return floats.to_bits(struct.unpack(">d", int(text, 16).to_bytes(8))[0], bits)
    return floats.to_bits(float(text), bits)


def wrapped(value: Value, bits: int) -> Value:
    """Keeps constants small. Terms are wrapped only when they are read."""
    return signed(value, bits) if isinstance(value, int) else value
