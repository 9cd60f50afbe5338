"""Building conditions from conditions."""

from collections.abc import Iterable
from functools import cache
from operator import attrgetter

from kernspec.spec.terms.nodes import All, Among, AtMost, Bool, Condition, Not, Term, Variable

by_serial = attrgetter("serial")
conjunction_of = cache(All)


@cache
def among(variable: Variable, mask: int) -> Bool:
    if mask == 0:
        return False
    return True if mask == (1 << len(variable.values)) - 1 else Among(variable, mask)


def negate(condition: Bool) -> Bool:
    if isinstance(condition, bool):
        return not condition
    if condition.negation is None:
        if isinstance(condition, Among):
            everything = (1 << len(condition.variable.values)) - 1
            return among(condition.variable, everything ^ condition.mask)
        condition.negation = Not(condition)
    return condition.negation


def all_of(conditions: Iterable[Bool]) -> Bool:
    parts: set[Condition] = set()
    masks: dict[Variable, int] = {}
    for condition in conditions:
        if isinstance(condition, bool):
            if not condition:
                return False
            continue
        for part in condition.parts if isinstance(condition, All) else (condition,):
            if isinstance(part, Among):
                masks[part.variable] = masks.get(part.variable, -1) & part.mask
            else:
                parts.add(part)
    for variable, mask in masks.items():
        merged = among(variable, mask)
        if isinstance(merged, bool):
            return False
        parts.add(merged)
    if len(parts) > 1 and not keep_tightest_bounds(parts):
        return False
    for part in parts:
        opposite = part.negation
        if opposite in parts or (isinstance(opposite, All) and parts.issuperset(opposite.parts)):
            return False
    if len(parts) < 2:
        return parts.pop() if parts else True
    return conjunction_of(tuple(sorted(parts, key=by_serial)))


def keep_tightest_bounds(parts: set[Condition]) -> bool:
    """Drops each bound on a term that another implies. False if they contradict each other."""
    upper: dict[Term, AtMost] = {}
    lower: dict[Term, AtMost] = {}  # negated
    for part in list(parts):
        if type(part) is AtMost:
            if (other := upper.setdefault(part.term, part)) is not part:
                upper[part.term], weaker = (
                    (part, other) if part.bound < other.bound else (other, part)
                )
                parts.remove(weaker)
        elif type(part) is Not and type(inner := part.inner) is AtMost:
            other = lower.setdefault(inner.term, inner)
            if other is not inner:
                lower[inner.term], weaker = (
                    (inner, other) if inner.bound > other.bound else (other, inner)
                )
                parts.discard(weaker.negation)
    return all(lower[term].bound < upper[term].bound for term in lower.keys() & upper.keys())


def any_of(conditions: Iterable[Bool]) -> Bool:
    return negate(all_of(map(negate, conditions)))


@cache
def both(left: Bool, right: Bool) -> Bool:
    if left is True:
        return right
    return left if right is True else all_of((left, right))


def either(left: Bool, right: Bool) -> Bool:
    return negate(both(negate(left), negate(right)))


def implies(premise: Bool, conclusion: Bool) -> Bool:
    return either(negate(premise), conclusion)


def branch(condition: Bool, then: Bool, otherwise: Bool) -> Bool:
    """`then` where the condition holds, and `otherwise` elsewhere."""
    if then is otherwise:
        return then
    if then is True:
        return either(condition, otherwise)
    if otherwise is True:
        return implies(condition, then)
    return either(both(condition, then), both(negate(condition), otherwise))


def conjuncts(condition: Bool) -> tuple[Bool, ...]:
    if isinstance(condition, All):
        return condition.parts
    return () if condition is True else (condition,)
