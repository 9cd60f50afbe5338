"""Floating-point values as their bit patterns.

Comparisons are exact. Arithmetic is exact on constants, and otherwise opaque to a proof.
"""

import ctypes
import math
import operator
import struct
from collections.abc import Callable
from functools import cache

from kernspec.proofs.cpp.ir.syntax import NotUnderstood
from kernspec.proofs.cpp.symbolic.integers import PREDICATES, unsigned
from kernspec.spec.terms import Bool, Int, both, choose, either, less, negate, remainder, subtract
from kernspec.spec.terms.arithmetic import opaque
from kernspec.spec.terms.choices import leaf_by_leaf

C_TYPES = {32: (ctypes.c_float, ctypes.c_uint32), 64: (ctypes.c_double, ctypes.c_uint64)}
INFINITY = {16: 0x7C00, 32: 0x7F80_0000, 64: 0x7FF0_0000_0000_0000}
MATHS_LIBRARY = frozenset(
    {"ceil", "fabs", "floor", "fmax", "fmin", "fmod", "nearbyint", "rint", "round", "trunc"}
    | {"cos", "exp", "exp2", "log", "log10", "log2", "pow", "sin", "sqrt", "tanh"}
)


def supported(bits: int) -> int:
    if bits not in INFINITY:
        raise NotUnderstood(f"arithmetic on {bits}-bit floats")
    return bits


def to_bits(number: float, bits: int) -> int:
    if supported(bits) == 16:
        beyond = abs(number) >= 65520  # rounds to infinity, which struct refuses to do
        return int.from_bytes(struct.pack(">e", number * math.inf if beyond else number))
    real, whole = C_TYPES[bits]
    return int(whole.from_buffer(real(number)).value)


def from_bits(pattern: int, bits: int) -> float:
    if supported(bits) == 16:
        return float(struct.unpack(">e", (pattern % 2**16).to_bytes(2))[0])
    real, whole = C_TYPES[bits]
    return float(real.from_buffer(whole(pattern)).value)


def quotient(dividend: float, divisor: float) -> float:
    return dividend / divisor if divisor else dividend * math.copysign(math.inf, divisor)


ARITHMETIC: dict[str, Callable[..., float]] = {
    "fadd": operator.add,
    "fsub": operator.sub,
    "fmul": operator.mul,
    "fdiv": quotient,
    "fneg": operator.neg,
    "fpext": float,
    "fptrunc": float,
}


@cache
def on_patterns(name: str, source: int, result: int) -> Callable[..., int]:
    function = ARITHMETIC.get(name)
    if function is None:
        real = C_TYPES[source][0]
        from_library = ctypes.CDLL("libm.so.6")[name + ("f" if source == 32 else "")]
        from_library.restype = real

        def function(*numbers: float) -> float:
            return float(from_library(*map(real, numbers)))

    return lambda *patterns: to_bits(function(*(from_bits(p, source) for p in patterns)), result)


def calculate(name: str, operands: tuple[Int, ...], source: int, result: int) -> Int:
    function = on_patterns(name, supported(source), supported(result))
    return opaque(function, operands, 0, (1 << result) - 1)


@cache
def integer_to_float(bits: int) -> Callable[[int], int]:
    supported(bits)

    def convert(number: int) -> int:
        # Through a double, a wide integer would be rounded twice; a sticky bit prevents that.
        spare = max(abs(number).bit_length() - 53, 0) if bits == 32 else 0
        kept = (abs(number) >> spare | (abs(number) % (1 << spare) > 0)) << spare
        return to_bits(math.copysign(kept, number), bits)

    return convert


@cache
def float_to_integer(source: int, bits: int) -> Callable[[int], int]:
    supported(source)

    def convert(pattern: int) -> int:
        number = from_bits(pattern, source)
        return int(number) % (1 << bits) if math.isfinite(number) else 1 << bits - 1

    return convert


def known_not_to_fit(source: int, bits: int, is_signed: bool, value: Int) -> Bool:
    """Only of constants: the conversion of any other float is opaque, and so covers any result."""
    least = -1 << bits - 1 if is_signed else 0

    def fits(pattern: int, _: int) -> int:
        number = from_bits(pattern, source)
        return int(math.isfinite(number) and 0 <= int(number) - least < 1 << bits)

    folded = leaf_by_leaf(fits, value, 0)
    return False if folded is None else folded == 0


def compare(predicate: str, left: Int, right: Int, bits: int) -> Bool:
    sign = 1 << supported(bits) - 1

    def rank(pattern: Int) -> Int:
        size = remainder(pattern, sign)
        return choose(less(unsigned(pattern, bits), sign), size, subtract(0, size))

    unordered = either(*(less(INFINITY[bits], remainder(each, sign)) for each in (left, right)))
    if predicate in ("ord", "uno"):
        return unordered if predicate == "uno" else negate(unordered)
    relation = predicate[1:] if predicate[1:] in ("eq", "ne") else "s" + predicate[1:]
    holds = PREDICATES[relation](rank(left), rank(right), bits)
    return either(unordered, holds) if predicate[0] == "u" else both(negate(unordered), holds)
