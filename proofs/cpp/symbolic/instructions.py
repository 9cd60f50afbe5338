"""What each instruction does. `decoding.py` makes these from text."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from attrs import frozen

from kernspec.proofs.cpp.ir.syntax import NotUnderstood
from kernspec.proofs.cpp.ir.types import Scalar, Type
from kernspec.proofs.cpp.symbolic import access
from kernspec.proofs.cpp.symbolic.integers import (
    are_equal,
    signed,
    truncating_quotient,
    truncating_remainder,
    unsigned,
)
from kernspec.proofs.cpp.symbolic.paths import select
from kernspec.proofs.cpp.symbolic.program import Value
from kernspec.spec.terms import (
    Bool,
    Int,
    add,
    both,
    clamp,
    divide,
    either,
    equal,
    high,
    less,
    low,
    multiply,
    remainder,
)
from kernspec.spec.trace import Abort, Gap, Overflow

if TYPE_CHECKING:
    from kernspec.proofs.cpp.symbolic.activation import Activation

OVERFLOW = Overflow()
DIVIDES_BY_ZERO = Abort("divides by zero")

# An operand is the key of a register, and constants are registers that every call starts with.
Operand = str


@frozen
class Instruction:
    result: Operand

    def run(self, call: Activation) -> Value:
        raise NotImplementedError


@frozen
class Unmodelled(Instruction):
    reason: str

    def run(self, call: Activation) -> Value:
        raise NotUnderstood(self.reason)


@frozen
class Pure(Instruction):
    """Cannot fail and touches no memory: casts, comparisons, wrapping and float arithmetic."""

    function: Callable[..., Value]
    operands: tuple[Operand, ...]

    def run(self, call: Activation) -> Value:
        return self.function(*map(call.registers.__getitem__, self.operands))


@frozen
class Partial(Instruction):
    """Undefined for some operands, where the result differs between compilers and processors."""

    function: Callable[..., Value]
    operands: tuple[Operand, ...]
    undefined: Callable[..., Bool]
    gap: Gap

    def run(self, call: Activation) -> Value:
        operands = [call.registers[operand] for operand in self.operands]
        call.emit(self.gap, self.undefined(*operands))
        return self.function(*operands)


@frozen
class Select(Instruction):
    condition: Operand
    then: Operand
    otherwise: Operand

    def run(self, call: Activation) -> Value:
        registers = call.registers
        return select(registers[self.condition], registers[self.then], registers[self.otherwise])


@frozen
class Binary(Instruction):
    left: Operand
    right: Operand
    bits: int


@frozen
class SignedArithmetic(Binary):
    operation: Callable[[Int, Int], Int]

    def run(self, call: Activation) -> Value:
        left = signed(call.registers[self.left], self.bits)
        exact = self.operation(left, signed(call.registers[self.right], self.bits))
        least, most = -1 << self.bits - 1, (1 << self.bits - 1) - 1
        if least <= low(exact) and high(exact) <= most:
            return exact
        call.emit(OVERFLOW, either(less(exact, least), less(most, exact)))
        return clamp(exact, least, most)  # the run has stopped wherever this changes the value


@frozen
class SignedDivision(Binary):
    wants_remainder: bool

    def run(self, call: Activation) -> Value:
        dividend = signed(call.registers[self.left], self.bits)
        divisor = signed(call.registers[self.right], self.bits)
        call.emit(DIVIDES_BY_ZERO, equal(divisor, 0))
        if low(divisor) < 0:
            call.emit(OVERFLOW, both(equal(dividend, -1 << self.bits - 1), equal(divisor, -1)))
        operation = truncating_remainder if self.wants_remainder else truncating_quotient
        return operation(dividend, divisor)


@frozen
class UnsignedDivision(Binary):
    wants_remainder: bool

    def run(self, call: Activation) -> Value:
        dividend = unsigned(call.registers[self.left], self.bits)
        divisor = unsigned(call.registers[self.right], self.bits)
        call.emit(DIVIDES_BY_ZERO, equal(divisor, 0))
        return (remainder if self.wants_remainder else divide)(dividend, divisor)


@frozen
class Allocate(Instruction):
    size: int

    def run(self, call: Activation) -> Value:
        return call.allocate(self.size)


@frozen
class Address(Instruction):
    base: Operand
    offset: int
    indices: tuple[tuple[Operand, int, int], ...]  # (index, its bits, bytes a step)

    def run(self, call: Activation) -> Value:
        address = call.registers[self.base]
        if self.offset:
            address = address + self.offset
        for index, bits, step in self.indices:
            address = add(address, multiply(signed(call.registers[index], bits), step))
        return address


@frozen
class Load(Instruction):
    address: Operand
    kind: Type

    def run(self, call: Activation) -> Value:
        return access.load_value(call, call.registers[self.address], self.kind)


@frozen
class Store(Instruction):
    address: Operand
    kind: Type
    value: Operand

    def run(self, call: Activation) -> Value:
        registers = call.registers
        access.store_value(call, registers[self.address], self.kind, registers[self.value])


@frozen
class Update(Instruction):
    """An atomic read-modify-write. The host code is followed as one thread."""

    address: Operand
    kind: Type
    value: Operand
    function: Callable[[Value, Value], Value]

    def run(self, call: Activation) -> Value:
        address = call.registers[self.address]
        old = access.load_value(call, address, self.kind)
        access.store_value(call, address, self.kind, self.function(old, call.registers[self.value]))
        return old


@frozen
class CompareExchange(Instruction):
    """The weak form too: on x86 it never fails spuriously."""

    address: Operand
    bits: int
    expected: Operand
    value: Operand

    def run(self, call: Activation) -> Value:
        registers, kind = call.registers, Scalar("integer", self.bits)
        old = access.load_value(call, registers[self.address], kind)
        matches = are_equal(old, registers[self.expected], self.bits)
        new = select(matches, registers[self.value], old)
        access.store_value(call, registers[self.address], kind, new)
        return old, matches


@frozen
class Call(Instruction):
    callee: Operand
    arguments: tuple[Operand, ...]

    def run(self, call: Activation) -> Value:
        registers = call.registers
        arguments = call.path.pinned(tuple(map(registers.__getitem__, self.arguments)))
        return call.executor.call(call, registers[self.callee], arguments)


@frozen
class Jump:
    target: str


@frozen
class Branch:
    condition: Operand
    then: str
    otherwise: str


@frozen
class Switch:
    value: Operand
    bits: int
    cases: tuple[tuple[int, str], ...]
    otherwise: str


@frozen
class Return:
    value: Operand | None


@frozen
class Unreachable:
    pass


@frozen
class Phi:
    result: Operand
    kind: Type
    incoming: dict[str, Operand]  # by the label of the block that control comes from


Terminator = Jump | Branch | Switch | Return | Unreachable
