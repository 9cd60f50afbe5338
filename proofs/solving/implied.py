"""What a condition plainly says of single inputs, found with no solver.

With tight ranges, and one variable for inputs that must be equal, many checks fold away.
"""

from collections.abc import Mapping, Sequence
from functools import cache

from kernspec.spec.terms import Bool, Int
from kernspec.spec.terms.arithmetic import linear_form
from kernspec.spec.terms.nodes import All, Among, AtMost, Equal, Not, Table, Variable

Values = Sequence[int]  # a range, or some of an enumeration's values
Allowed = Mapping[Variable, Values]  # a variable that is not named may have any value


def common(left: Values, right: Values) -> Values:
    if isinstance(left, range) and isinstance(right, range):
        return range(max(left.start, right.start), min(left.stop, right.stop))
    few, others = (right, left) if isinstance(left, range) else (left, right)
    return tuple(each for each in few if each in others)


def spanning(left: Values, right: Values) -> Values:
    if not (left and right):
        return left or right
    if isinstance(left, range) and isinstance(right, range):
        return range(min(left.start, right.start), max(left.stop, right.stop))
    return tuple(sorted({*left, *right}))


@cache
def allowed(condition: Bool, truth: bool) -> Allowed:
    """Values that variables are among wherever the condition has this truth."""
    match condition:
        case Not():
            return allowed(condition.inner, not truth)
        case Among(variable=variable, mask=mask):
            held = (v for at, v in enumerate(variable.values) if bool(mask >> at & 1) == truth)
            return {variable: tuple(held)}
        case AtMost(term=Variable() as variable, bound=bound):
            ends = (variable.low, bound + 1) if truth else (bound + 1, variable.high + 1)
            return {variable: range(*ends)}
        case Equal(term=Variable() as variable, bound=bound) if truth:
            return {variable: range(bound, bound + 1)}
        case All():
            found, *others = (dict(allowed(part, truth)) for part in condition.parts)
            for other in others:
                if truth:
                    found |= {v: common(found.get(v, each), each) for v, each in other.items()}
                else:
                    found = {v: spanning(each, other[v]) for v, each in found.items() if v in other}
            return found
    return {}


def name_of(term: Int) -> str:
    """Of the input that a term is. Empty for any other term."""
    if isinstance(term, Table) and term.entries == term.variable.values:
        term = term.variable
    return term.name if isinstance(term, Variable) and term.name[0] != "?" else ""


def equal_pairs(condition: Bool) -> list[tuple[str, str]]:
    pairs = []
    for part in condition.parts if isinstance(condition, All) else (condition,):
        if isinstance(part, Equal) and part.bound == 0:
            match [(name_of(term), scale) for term, scale in linear_form(part.term)[1]]:
                case [(left, 1), (right, -1)] if left and right:
                    pairs.append((left, right))
    return pairs
