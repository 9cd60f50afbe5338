"""Building conditions from integer terms."""

import math
from collections.abc import Callable
from functools import cache

from kernspec.spec.terms.arithmetic import from_linear_form, linear_form, multiply, subtract
from kernspec.spec.terms.logic import among, branch, negate
from kernspec.spec.terms.nodes import (
    AtMost,
    Bool,
    Choice,
    Equal,
    Int,
    Quotient,
    Table,
    Term,
    high,
    low,
)


def reduced(difference: Int) -> tuple[int, Int, int]:
    """Writes a term as scale * core + constant, where the core's first coefficient is positive."""
    constant, parts = linear_form(difference)
    scale = math.gcd(*(coefficient for _, coefficient in parts)) * (1 if parts[0][1] > 0 else -1)
    return scale, from_linear_form(0, ((part, each // scale) for part, each in parts)), constant


@cache
def at_most(left: Int, right: Int) -> Bool:
    if high(left) <= low(right) or low(left) > high(right):
        return high(left) <= low(right)
    if is_below_quotient(left, right) or is_below_quotient(right, left, by=1):
        return is_below_quotient(left, right)
    difference = subtract(left, right)
    if isinstance(difference, int):
        return difference <= 0
    scale, core, constant = reduced(difference)
    if scale > 0:
        return at_most_constant(core, -constant // scale)
    return negate(at_most_constant(core, (constant - 1) // -scale))


def is_below_quotient(term: Int, limit: Int, by: int = 0) -> bool:
    """Whether `term + by <= limit` is a test for overflow, such as a <= MAX / b, that all pass."""
    if not (isinstance(limit, Quotient) and isinstance(limit.dividend, int)):
        return False
    return high(multiply(term, limit.divisor)) + by * high(limit.divisor) <= limit.dividend


def less(left: Int, right: Int) -> Bool:
    return negate(at_most(right, left))


@cache
def equal(left: Int, right: Int) -> Bool:
    if high(left) < low(right) or low(left) > high(right):
        return False
    difference = subtract(left, right)
    if isinstance(difference, int):
        return difference == 0
    scale, core, constant = reduced(difference)
    return False if constant % scale else equal_constant(core, -constant // scale)


@cache
def at_most_constant(term: Int, bound: int) -> Bool:
    if high(term) <= bound or low(term) > bound:
        return high(term) <= bound
    assert isinstance(term, Term)
    folded = through_choices(at_most, term, bound)
    return AtMost(term, bound) if folded is None else folded


@cache
def equal_constant(term: Int, bound: int) -> Bool:
    if isinstance(term, int):
        return term == bound
    if not term.low <= bound <= term.high:
        return False
    folded = through_choices(equal, term, bound)
    if folded is not None:
        return folded
    if bound == term.low:
        return at_most_constant(term, bound)
    return negate(at_most_constant(term, bound - 1)) if bound == term.high else Equal(term, bound)


def through_choices(compare: Callable[[Int, Int], Bool], term: Term, bound: int) -> Bool | None:
    """Compares a table entry by entry, and a choice arm by arm if that settles one arm."""
    if isinstance(term, Table):
        holding = (index for index, entry in enumerate(term.entries) if compare(entry, bound))
        return among(term.variable, sum(1 << index for index in holding))
    if isinstance(term, Choice):
        arms = (term.then, term.otherwise)
        if term.constants < math.inf or any(
            isinstance(arm, int) or not arm.low <= bound <= arm.high for arm in arms
        ):
            return branch(term.condition, compare(arms[0], bound), compare(arms[1], bound))
    return None
