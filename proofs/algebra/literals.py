"""What conditions plainly imply, with no arithmetic and no solver."""

from collections.abc import Iterable
from functools import cache

from kernspec.proofs.solving.implied import allowed
from kernspec.spec.terms import Bool, Condition, Term, Variable, all_of, negate
from kernspec.spec.terms.logic import among, conjuncts
from kernspec.spec.terms.nodes import All, Among, AtMost, Comparison, Equal, Not

MOST_ROUNDS = 6


def is_disjunction(condition: Bool) -> bool:
    return isinstance(condition, Not) and isinstance(condition.inner, All)


def options_of(disjunction: Bool) -> list[Bool]:
    return [negate(each) for each in conjuncts(negate(disjunction))]


@cache
def implied(condition: Bool) -> frozenset[Bool]:
    if isinstance(condition, All):
        return frozenset().union(*map(implied, condition.parts))
    if not is_disjunction(condition):
        return frozenset([condition])
    masks = (
        among(variable, sum(1 << at for at, n in enumerate(variable.values) if n in values))
        for variable, values in allowed(condition, True).items()
        if variable.values
    )
    common = frozenset.intersection(*map(implied, options_of(condition)))
    return common.union([condition], masks)


class Literals:
    def __init__(self, conditions: Iterable[Bool]) -> None:
        self.true: set[Bool] = {True}
        self.masks: dict[Variable, int] = {}
        self.ranges: dict[Term, tuple[int, int]] = {}
        self.is_void = False
        self.plain: list[Condition] = []  # all that is no disjunction
        self.open: list[Bool] = []
        waiting = list(conditions)
        for _ in range(MOST_ROUNDS):
            new = frozenset().union(*map(implied, waiting)) - self.true
            if not new or self.is_void:
                break
            for each in sorted(new, key=lambda each: getattr(each, "serial", 0)):
                self.add(each)
            self.simpler: dict[Bool, Bool] = {}
            before = self.open
            waiting = [self.within(each) for each in before]
            self.open = [old for old, new in zip(before, waiting, strict=True) if old is new]
        self.simpler = {}

    @property
    def parts(self) -> list[Bool]:
        return [*self.plain, *self.open]

    def add(self, condition: Bool) -> None:
        self.is_void |= negate(condition) in self.true
        self.true.add(condition)
        if isinstance(condition, bool):
            return
        if is_disjunction(condition):
            self.open.append(condition)
            return
        self.plain.append(condition)
        inner = condition.inner if isinstance(condition, Not) else condition
        if isinstance(condition, Among):
            mask = self.masks.get(condition.variable, -1) & condition.mask
            self.masks[condition.variable] = mask
            self.is_void |= not mask
        elif isinstance(inner, Comparison):
            least, most = self.range_of(inner.term)
            if inner is condition:
                most = min(most, inner.bound)
                least = max(least, inner.bound) if isinstance(inner, Equal) else least
            elif isinstance(inner, AtMost):
                least = max(least, inner.bound + 1)
            self.ranges[inner.term] = least, most
            self.is_void |= least > most

    def range_of(self, term: Term) -> tuple[int, int]:
        return self.ranges.get(term) or (term.low, term.high)

    def within(self, disjunction: Bool) -> Bool:
        """One of the disjunctions, by all else that is known."""
        return negate(all_of(map(self.simplified, conjuncts(negate(disjunction)))))

    def simplified(self, condition: Bool) -> Bool:
        if condition in self.true or negate(condition) in self.true:
            return condition in self.true
        if condition not in self.simpler:
            self.simpler[condition] = self.by_parts(condition)
        return self.simpler[condition]

    def by_parts(self, condition: Bool) -> Bool:
        if isinstance(condition, Not):
            return negate(self.simplified(condition.inner))
        if isinstance(condition, All):
            return all_of(map(self.simplified, condition.parts))
        if isinstance(condition, Among):
            mask = self.masks.get(condition.variable, -1)
            if not mask & condition.mask or not mask & ~condition.mask:
                return bool(mask & condition.mask)
        elif isinstance(condition, Comparison):
            least, most = self.range_of(condition.term)
            if isinstance(condition, AtMost) and not least <= condition.bound < most:
                return most <= condition.bound
            if least == most or not least <= condition.bound <= most:
                return least == condition.bound
        return condition
