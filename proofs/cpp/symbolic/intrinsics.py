"""Models of LLVM's intrinsics, and of the C functions that cannot be written in C."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from kernspec.proofs.cpp.ir.syntax import NotUnderstood
from kernspec.proofs.cpp.symbolic import access, floats, integers
from kernspec.proofs.cpp.symbolic.integers import signed, unsigned
from kernspec.proofs.cpp.symbolic.memory import OFFSET_BITS, Contents, arbitrary
from kernspec.proofs.cpp.symbolic.program import Value
from kernspec.spec.terms import Int, choose, equal, larger, negate, smaller
from kernspec.spec.terms.arithmetic import opaque

if TYPE_CHECKING:
    from kernspec.proofs.cpp.symbolic.activation import Activation

Model = Callable[..., Value]
LARGEST_HEAP_OBJECT = 1 << 30
# Only the flags that Python's % reads as C does. Any other is taken for the letter, and refused.
CONVERSION = re.compile(r"%([-0]*\d*)(hh|h|ll|l|z)?(.)")


def allocate(call: Activation, size: Int) -> Int:
    size = unsigned(size, 64)
    if not isinstance(size, int) or size > LARGEST_HEAP_OBJECT:
        raise NotUnderstood("a host allocation whose size is huge or depends on the input")
    call.repeatable = False
    number = call.executor.program.new_object(None)  # it exists only on this path
    call.path.written[number] = Contents(size, {}, object())
    return number << OFFSET_BITS


def format_text(call: Activation, buffer: Int, size: Int, pattern: Int, *arguments: Int) -> Int:
    remaining = iter(arguments)

    def convert(match: re.Match[str]) -> str:
        flags, length, letter = match.groups()
        if letter == "%":
            return letter
        if letter == "s":
            return f"%{flags}s" % call.text(next(remaining))
        reading = signed if letter in "di" else unsigned
        number = reading(next(remaining, 0), 64 if length else 32)
        if letter not in "diuxX" or length in ("h", "hh") or not isinstance(number, int):
            raise NotUnderstood(f"snprintf with {match[0]}, or of a value that is not constant")
        return f"%{flags}{letter}" % number

    text, size = CONVERSION.sub(convert, call.text(pattern)).encode(), unsigned(size, 64)
    if not text.isascii():
        raise NotUnderstood("snprintf of text that is not ASCII")
    if not isinstance(size, int):
        raise NotUnderstood("snprintf into a buffer whose size depends on the input")
    if size:
        kept = text[: size - 1] + b"\0"
        access.store(call, buffer, len(kept), {at: (1, byte) for at, byte in enumerate(kept)})
    return len(text)


def copy(call: Activation, destination: Int, source: Int, length: Int, *_: Value) -> Int:
    access.copy(call, destination, source, length)
    return destination


def fill(call: Activation, destination: Int, byte: Int, length: Int, *_: Value) -> Int:
    access.fill(call, destination, byte, length)
    return destination


def nothing(*_: Value) -> None:
    return None


C_FUNCTIONS: dict[str, Model] = {
    "malloc": allocate,
    "snprintf": format_text,
    "memcpy": copy,
    "memmove": copy,
    "memset": fill,
}
BIT_COUNTS: dict[str, Callable[[int, int], int]] = {
    "ctpop": lambda value, bits: value.bit_count(),
    "ctlz": lambda value, bits: bits - value.bit_length(),
    "cttz": lambda value, bits: (value & -value).bit_length() - 1 if value else bits,
}
ALIASES = {"maxnum": "fmax", "minnum": "fmin"}


def model_of(symbol: str) -> Model | None:
    if symbol in C_FUNCTIONS:
        return C_FUNCTIONS[symbol]
    if symbol.startswith("llvm."):
        _, name, *rest = symbol.split(".")
        suffix = re.fullmatch(r"[if](\d+)", rest[-1]) if rest else None
        return intrinsic(ALIASES.get(name, name), rest, int(suffix[1]) if suffix else 0)
    name = symbol if symbol in floats.MATHS_LIBRARY else symbol.removesuffix("f")
    return maths(name, 64 if name == symbol else 32)


def maths(name: str, bits: int) -> Model | None:
    if name not in floats.MATHS_LIBRARY:
        return None
    return lambda call, *given: floats.calculate(name, given, bits, bits)


def intrinsic(name: str, rest: list[str], bits: int) -> Model | None:
    if name in C_FUNCTIONS:
        return C_FUNCTIONS[name]
    if name in ("lifetime", "invariant", "assume", "experimental", "prefetch"):
        return nothing if name != "experimental" or rest[0] == "noalias" else None
    if name in ("expect", "threadlocal"):
        return lambda call, value, *_: value
    if name == "is" and rest[0] == "constant":
        return lambda *_: False
    if name == "abs":
        return lambda call, value, _: integers.magnitude(signed(value, bits))
    if name == "fmuladd":
        return lambda call, left, right, addend: floats.calculate(
            "fadd", (floats.calculate("fmul", (left, right), bits, bits), addend), bits, bits
        )
    if name in BIT_COUNTS:

        def count_bits(call: Activation, value: Int, undefined_at_zero: bool = False) -> Int:
            value = unsigned(value, bits)
            count = opaque(BIT_COUNTS[name], (value, bits), 0, bits)
            return choose(value == 0, arbitrary(bits), count) if undefined_at_zero else count

        return count_bits
    reading = signed if name[0] == "s" else unsigned
    if name in ("smin", "umin", "smax", "umax"):
        pick = smaller if name.endswith("min") else larger
        return lambda call, left, right: pick(reading(left, bits), reading(right, bits))
    if rest[:2] == ["with", "overflow"]:

        def with_overflow(call: Activation, left: Int, right: Int) -> Value:
            exact = integers.WRAPPING[name[1:]](reading(left, bits), reading(right, bits), bits)
            return exact, negate(equal(exact, reading(exact, bits)))

        return with_overflow
    return maths(name, bits)
