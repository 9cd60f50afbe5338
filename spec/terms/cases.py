"""Taking a term apart at its choices."""

from collections.abc import Iterator

from kernspec.spec.terms.arithmetic import add, from_linear_form, linear_form, multiply
from kernspec.spec.terms.logic import among, both, negate
from kernspec.spec.terms.nodes import Bool, Choice, Int, Table


def cases(term: Int, at_least: int = 0, when: Bool = True) -> Iterator[tuple[Bool, Int]]:
    """Exclusive cases of a sum, split at each choice whose values can reach `at_least`."""
    if when is False:
        return
    constant, parts = linear_form(term)
    for position, (part, scale) in enumerate(parts):
        if isinstance(part, Choice | Table) and max(-part.low, part.high) * abs(scale) >= at_least:
            rest = from_linear_form(constant, parts[:position] + parts[position + 1 :])
            for condition, arm in arms(part):
                yield from cases(add(rest, multiply(arm, scale)), at_least, both(when, condition))
            return
    yield when, term


def arms(term: Choice | Table) -> list[tuple[Bool, Int]]:
    if isinstance(term, Choice):
        return [(term.condition, term.then), (negate(term.condition), term.otherwise)]
    masks: dict[int, int] = {}
    for index, entry in enumerate(term.entries):
        masks[entry] = masks.get(entry, 0) | 1 << index
    return [(among(term.variable, mask), entry) for entry, mask in masks.items()]
