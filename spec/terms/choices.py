"""Terms that choose: by a condition, or by the value of an enumeration."""

from collections.abc import Callable
from functools import cache

from kernspec.spec import terms
from kernspec.spec.terms.logic import negate
from kernspec.spec.terms.nodes import (
    All,
    Among,
    AtMost,
    Bool,
    Choice,
    Int,
    Not,
    Sum,
    Table,
    Variable,
    high,
    low,
    same,
)

FEW_CONSTANTS = 8  # arithmetic is done leaf by leaf on a choice among no more than these


@cache
def table(variable: Variable, entries: tuple[int, ...]) -> Int:
    return entries[0] if len(set(entries)) == 1 else Table(variable, entries)


def entries_over(variable: Variable, term: Int) -> tuple[int, ...] | None:
    if isinstance(term, int):
        return (term,) * len(variable.values)
    return term.entries if isinstance(term, Table) and term.variable is variable else None


def leaf_by_leaf(operation: Callable[[int, int], int], left: Int, right: Int) -> Int | None:
    """The operation on constants, tables or few constants; None for other operands."""
    if isinstance(left, int) and isinstance(right, int):
        return operation(left, right)
    term = right if isinstance(left, int) else left
    if isinstance(term, Table):
        lefts, rights = entries_over(term.variable, left), entries_over(term.variable, right)
        if lefts and rights:
            return table(term.variable, tuple(map(operation, lefts, rights)))
    elif isinstance(term, Choice) and term.constants <= FEW_CONSTANTS:
        if isinstance(right, int):
            return map_constants(term, lambda leaf: operation(leaf, right))
        if isinstance(left, int):
            return map_constants(term, lambda leaf: operation(left, leaf))
    return None


def map_constants(term: Int, function: Callable[[int], int]) -> Int:
    if isinstance(term, int):
        return function(term)
    assert isinstance(term, Choice)
    then, otherwise = map_constants(term.then, function), map_constants(term.otherwise, function)
    return choose(term.condition, then, otherwise)


@cache
def choose(condition: Bool, then: Int, otherwise: Int) -> Int:
    if isinstance(condition, bool):
        return then if condition else otherwise
    if isinstance(condition, Not):
        return choose(condition.inner, otherwise, then)
    if isinstance(then, Choice) and then.condition is condition:
        return choose(condition, then.then, otherwise)
    if isinstance(otherwise, Choice) and otherwise.condition is condition:
        return choose(condition, then, otherwise.otherwise)
    if same(then, otherwise):
        return then
    if isinstance(condition, Among):
        variable, mask = condition.variable, condition.mask
        thens, otherwises = entries_over(variable, then), entries_over(variable, otherwise)
        if thens and otherwises:
            pairs = enumerate(zip(otherwises, thens, strict=True))
            return table(variable, tuple(pair[mask >> index & 1] for index, pair in pairs))
    then_low, then_high = range_of_arm(then, otherwise, condition)
    otherwise_low, otherwise_high = range_of_arm(otherwise, then, negate(condition))
    least, most = min(then_low, otherwise_low), max(then_high, otherwise_high)
    return least if least == most else Choice(condition, then, otherwise, least, most)


def range_of_arm(arm: Int, other: Int, condition: Bool) -> tuple[int, int]:
    """A choice is compared with a constant arm by arm, which hides from `range_given` that the
    condition of a minimum or a maximum bounds it."""
    least, most = range_given(arm, condition)
    if isinstance(arm, Choice) and isinstance(other, int) and least <= other <= most:
        for bound in (other - 1, other):
            if (below := terms.at_most(arm, bound)) is condition:
                return least, max(bound, least)
            if negate(below) is condition:
                return min(bound + 1, most), most
    return least, most


def range_given(term: Int, condition: Bool) -> tuple[int, int]:
    """Bounds on the term where the condition holds: what makes `a < b ? a : b` at most `b`."""
    least, most = low(term), high(term)
    if isinstance(term, int):
        return least, most
    for part in condition.parts if isinstance(condition, All) else (condition,):
        comparison = part.inner if isinstance(part, Not) else part
        if isinstance(comparison, AtMost) and share_a_part(comparison.term, term):
            slack = terms.subtract(comparison.bound, comparison.term)
            if comparison is not part:
                slack = terms.subtract(-1, slack)
            least = max(least, low(terms.subtract(term, slack)))
            most = min(most, high(terms.add(term, slack)))
    return (least, most) if least <= most else (term.low, term.high)


def share_a_part(left: Int, right: Int) -> bool:
    lefts = left.operands() if isinstance(left, Sum) else (left,)
    rights = right.operands() if isinstance(right, Sum) else (right,)
    return not set(lefts).isdisjoint(rights)
