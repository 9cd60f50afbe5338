"""Machine integers as unbounded terms.

A register holds any term that is congruent to its value modulo 2^bits. Wrapping is put off until
an operation needs the signed or the unsigned reading, and left out where bounds make it idle.
"""

import operator
import re
from collections.abc import Callable
from functools import cache

from kernspec.spec.terms import (
    Bool,
    Int,
    add,
    at_most,
    choose,
    divide,
    equal,
    high,
    less,
    low,
    multiply,
    negate,
    remainder,
    subtract,
)
from kernspec.spec.terms.arithmetic import alignment, opaque
from kernspec.spec.terms.choices import leaf_by_leaf
from kernspec.spec.terms.nodes import Choice, same


def signed(value: Int, bits: int) -> Int:
    half = 1 << bits - 1
    if isinstance(value, int):
        return (value + half) % (2 * half) - half
    if -half <= value.low and value.high < half:
        return value
    return add(remainder(add(value, half), 2 * half), -half)


def unsigned(value: Int, bits: int) -> Int:
    if isinstance(value, int):
        return value % (1 << bits)
    return value if value.low >= 0 and value.high >> bits == 0 else remainder(value, 1 << bits)


def are_equal(left: Int, right: Int, bits: int) -> Bool:
    reading = unsigned if low(left) >= 0 and low(right) >= 0 else signed
    return equal(reading(left, bits), reading(right, bits))


def ordering(
    reading: Callable[[Int, int], Int], compare: Callable[[Int, Int], Bool], swap: bool = False
) -> Callable[[Int, Int, int], Bool]:
    if swap:
        return lambda left, right, bits: compare(reading(right, bits), reading(left, bits))
    return lambda left, right, bits: compare(reading(left, bits), reading(right, bits))


PREDICATES: dict[str, Callable[[Int, Int, int], Bool]] = {
    "eq": are_equal,
    "ne": lambda left, right, bits: negate(are_equal(left, right, bits)),
    **{
        sign + name: ordering(reading, compare, swap)
        for sign, reading in (("s", signed), ("u", unsigned))
        for name, compare, swap in (
            ("lt", less, False),
            ("le", at_most, False),
            ("gt", less, True),
            ("ge", at_most, True),
        )
    },
}


def negated_if(condition: Bool, value: Int) -> Int:
    return value if condition is False else choose(condition, subtract(0, value), value)


def magnitude(value: Int) -> Int:
    if isinstance(value, Choice) and same(add(value.then, value.otherwise), 0):
        return magnitude(value.otherwise)  # of a quotient, which was given its sign
    return negated_if(less(value, 0), value)


def truncating_quotient(dividend: Int, divisor: Int) -> Int:
    size = divide(magnitude(dividend), magnitude(divisor))
    return negated_if(less(dividend, 0), negated_if(less(divisor, 0), size))


def truncating_remainder(dividend: Int, divisor: Int) -> Int:
    return negated_if(less(dividend, 0), remainder(magnitude(dividend), magnitude(divisor)))


def power_of_two(amount: Int, bits: int) -> Int:
    """As x86 shifts: it takes the amount modulo the width."""
    amount = remainder(amount, bits)
    return opaque(operator.lshift, (1, amount), 1 << low(amount), 1 << high(amount))


def known_oversized(amount: Int, bits: int) -> Bool:
    """Only of constants: `shifted` covers any result of other amounts."""
    folded = leaf_by_leaf(lambda leaf, _: int(leaf % (1 << bits) >= bits), amount, 0)
    return False if folded is None else equal(folded, 1)


def shifted(opcode: str, value: Int, amount: Int, bits: int) -> Int:
    """A shift by the width or more is undefined, so a proof may assume nothing of its result.

    A gap would not do: ggml shifts by floorf(log2f(heads)), of which a proof knows no bound.
    """
    result = WRAPPING[opcode](value, amount, bits)
    oversized = at_most(bits, unsigned(amount, bits))
    if oversized is False:
        return result
    anything = opaque(unsigned_constant, (result, amount, bits), 0, (1 << bits) - 1)
    return choose(oversized, anything, result)


def unsigned_constant(value: int, _amount: int, bits: int) -> int:
    return value % (1 << bits)


def masked(value: Int, mask: int, bits: int) -> Int:
    """`value & mask`, as a sum over the runs of ones in the mask."""
    result: Int = 0
    for run in re.finditer("1+", f"{mask % (1 << bits):b}"[::-1]):
        field = divide(value, 1 << run.start())
        if run.end() < bits:
            field = remainder(field, 1 << len(run[0]))
        result = add(result, multiply(field, 1 << run.start()))
    return result


def apart(left: Int, right: Int) -> bool:
    """Whether all of `left`'s bits lie below all of `right`'s."""
    step = alignment(right)
    return low(left) >= 0 and high(left) < step & -step


@cache
def bitwise(operation: Callable[[int, int], int], left: Int, right: Int, bits: int) -> Int:
    folded = leaf_by_leaf(operation, left, right)
    if folded is not None:
        return folded
    if isinstance(left, int):
        left, right = right, left
    common: Int
    if apart(left, right) or apart(right, left):
        common = 0
    elif isinstance(right, int):
        if operation is operator.xor and signed(right, bits) == -1:
            return subtract(-1, left)
        common = masked(left, right, bits)
    else:
        left, right = unsigned(left, bits), unsigned(right, bits)
        common = opaque(operator.and_, (left, right), 0, min(high(left), high(right)))
    if operation is operator.and_:
        return common
    return subtract(add(left, right), multiply(common, 1 if operation is operator.or_ else 2))


WRAPPING: dict[str, Callable[[Int, Int, int], Int]] = {
    "add": lambda left, right, _: add(left, right),
    "sub": lambda left, right, _: subtract(left, right),
    "mul": lambda left, right, _: multiply(left, right),
    "shl": lambda left, right, bits: multiply(left, power_of_two(right, bits)),
    "lshr": lambda left, right, bits: divide(unsigned(left, bits), power_of_two(right, bits)),
    "ashr": lambda left, right, bits: divide(signed(left, bits), power_of_two(right, bits)),
    "and": lambda left, right, bits: bitwise(operator.and_, left, right, bits),
    "or": lambda left, right, bits: bitwise(operator.or_, left, right, bits),
    "xor": lambda left, right, bits: bitwise(operator.xor, left, right, bits),
}
