"""Shows that a polynomial is never negative, given others that are not."""

import math
from collections.abc import Iterator
from functools import reduce
from itertools import islice
from typing import NamedTuple

from kernspec.proofs.algebra.polynomials import (
    DATA,
    ONE,
    ZERO,
    Atom,
    Part,
    Polynomial,
    number,
    parts_of,
    shared,
)
from kernspec.proofs.algebra.samples import SPREADS, Sample

GLANCE, EFFORT, EFFORT_ON_INPUTS = 24, 600, 80  # steps
FEW = 1 << 12  # values of a dividend, whose quotient is best bounded by a number
MOST_EXTREMES = 24  # bounds on a dividend that are tried


class Bound(NamedTuple):
    """An atom times `scale`, which is positive, is at least or at most `limit`."""

    scale: Polynomial
    limit: Polynomial


class Inequalities:
    work = 0  # terms of all the claims that any of them has looked into

    def __init__(self) -> None:
        self.facts: dict[Atom, list[Polynomial]] = {}  # by their highest atom
        self.equations: list[Polynomial] = []
        self.is_void = False  # no values meet them all
        self.shown: set[Polynomial] = set()
        self.failed: dict[Polynomial, int] = {}  # with the steps that were left for it
        self.known_bounds: dict[tuple[Atom, bool], list[Bound]] = {}
        self.outcomes: dict[Polynomial, Polynomial | None] = {}
        self.steps = 0
        self.samples = [Sample(self.facts, each) for each in SPREADS]
        self.leftovers: list[Polynomial] = []  # of inputs and data alone, that a proof came down to

    def add(self, fact: Polynomial) -> None:
        fact = fact.reduced()
        self.is_void |= fact.high < 0
        top = fact.top
        if top is None or fact.low >= 0 or fact in self.facts.setdefault(top, []):
            return
        self.facts[top].append(fact)
        self.failed.clear()
        self.known_bounds.clear()
        for each in self.samples:
            each.values.clear()
        scale, rest = fact.split(top)
        if top.level and scale.high <= 0:
            self.add(scale * top.low + rest)

    def shows(self, claim: Polynomial, steps: int = GLANCE) -> bool:
        if claim.low >= 0 or claim.high < 0:
            return claim.low >= 0
        outer, self.steps = self.steps, steps
        is_shown = self.eliminates(claim, steps == EFFORT)
        self.steps = outer
        return is_shown

    def leftover(self, claim: Polynomial) -> Polynomial | None:
        """None for a claim that is proved, and else what its first attempt has come down to."""
        if claim not in self.outcomes:
            self.leftovers = []
            is_proved, left = (
                self.proves(claim),
                (e for e in self.leftovers if e.reduced() not in self.shown),
            )
            self.outcomes[claim] = None if is_proved else next(left, claim)
        return self.outcomes[claim]

    def accept(self, claim: Polynomial) -> None:
        """One that has been proved in another way."""
        self.shown.add(claim.reduced())
        self.failed.clear()
        self.outcomes.clear()

    def proves(self, claim: Polynomial) -> bool:
        """With more effort, and with equations that define no atom."""
        if self.shows(claim, EFFORT):
            return True
        for equation in self.equations:
            for monomial in sorted(equation.terms.keys() & claim.terms.keys())[-1:]:
                own, other = claim.terms[monomial], equation.terms[monomial]
                rest = claim * abs(other) - equation * (own if other > 0 else -own)
                if monomial and self.shows(rest, EFFORT):
                    return True
        return False

    def eliminates(self, claim: Polynomial, is_noted: bool) -> bool:
        if claim.low >= 0:
            return True
        if is_noted and claim.level <= DATA:
            self.leftovers.append(claim)
            left, self.steps = self.steps, min(self.steps, EFFORT_ON_INPUTS)
            left -= self.steps + 1
            is_shown = self.eliminates(claim, False)
            self.steps += left
            return is_shown
        claim = claim.reduced()
        if claim in self.shown:
            return True
        if claim.high < 0 or self.steps <= self.failed.get(claim, 0):
            return False
        if any(each.refutes(claim) for each in self.samples):
            self.failed[claim] = EFFORT
            return False
        self.failed[claim] = self.steps
        self.steps -= 1
        Inequalities.work += len(claim.terms)
        atom = claim.top
        assert atom
        scale, rest = claim.split(atom)
        if any(self.eliminates(each, is_noted) for each in self.by_equations(claim, atom)):
            self.shown.add(claim)
            return True
        rises = self.eliminates(scale, False)
        falls = not rises and self.eliminates(-scale, False)
        if not (rises or falls) and scale.top is atom:
            return False

        def holds_at(bound: Bound) -> bool:
            if (factor := scale.exactly_over(bound.scale)) is not None:
                return self.eliminates(factor * bound.limit + rest, is_noted)
            # A whole number that is above -1 is not negative.
            return self.eliminates(scale * bound.limit + bound.scale * (rest + 1) - 1, is_noted)

        # What is linear in the atom is least at one end.
        ends = [False] if rises else [True] if falls else [True, False]
        if all(any(map(holds_at, self.bounds(atom, upper))) for upper in ends):
            self.shown.add(claim)
        return claim in self.shown

    def by_equations(self, claim: Polynomial, atom: Atom) -> Iterator[Polynomial]:
        """The same claim without the atom, from equations that do not define it."""
        for equation in (each for each in self.equations if each.top is atom):
            own = equation.split(atom)[0]
            if own.top and (factor := claim.split(atom)[0].exactly_over(own)) is not None:
                yield claim - factor * equation

    def bounds(self, atom: Atom, upper: bool) -> list[Bound]:
        """In lower atoms, the most telling first."""
        if (atom, upper) not in self.known_bounds:
            plain = atom.high if upper else atom.low
            self.known_bounds[atom, upper] = [Bound(ONE, number(plain))]
            found = [*self.stated(atom, upper)]
            if isinstance(atom, Part) and self.shows(atom.divisor - 1):
                found += self.by_definition(atom, upper)
            numbers = [b.limit.constant for b in found if b.scale == ONE and not b.limit.top]
            found = [b for b in dict.fromkeys(found) if b.scale != ONE or b.limit.top]
            tightest = Bound(ONE, number((min if upper else max)([plain, *numbers])))
            is_digit = isinstance(atom, Part) and (
                not (upper and atom.divisor.top) if atom.is_remainder else atom.dividend.high < FEW
            )
            self.known_bounds[atom, upper] = [tightest, *found] if is_digit else [*found, tightest]
        return self.known_bounds[atom, upper]

    def stated(self, atom: Atom, upper: bool) -> Iterator[Bound]:
        for fact in reversed(self.facts.get(atom, [])):
            scale, rest = fact.split(atom)
            bound = Bound(-scale, rest) if upper else Bound(scale, -rest)
            if scale.top is not atom and self.shows(bound.scale - 1):
                yield bound

    def by_definition(self, part: Part, upper: bool) -> Iterator[Bound]:
        dividend, divisor = part.dividend, part.divisor
        if part.is_remainder:
            yield Bound(ONE, divisor - 1 if upper else ZERO)
            yield Bound(ONE, dividend - divisor * parts_of(dividend, divisor)[0].alone)
            return
        if upper:
            for most in islice(self.extremes(dividend), MOST_EXTREMES):
                whole, rest = divmod(most, divisor)
                if self.shows(-rest - 1):
                    yield Bound(ONE, whole - 1)
                elif self.shows(divisor - 1 - rest):
                    yield Bound(ONE, whole)
                elif part.level and not max(most.level, divisor.level):
                    yield Bound(ONE, self.divided(most, divisor)[0])
        elif self.shows(dividend):
            yield Bound(ONE, ZERO)
        yield Bound(divisor, dividend if upper else dividend - divisor + 1)

    def extremes(self, value: Polynomial) -> Iterator[Polynomial]:
        """Upper bounds on it, each with one atom of the launch fewer than the one before."""
        atom = value.top
        if atom is None or not atom.level:
            return
        scale, rest = value.split(atom)
        if (rises := self.shows(scale)) or self.shows(-scale):
            for bound in self.bounds(atom, rises):
                if (factor := scale.exactly_over(bound.scale)) is not None:
                    yield (most := factor * bound.limit + rest)
                    yield from self.extremes(most)

    def divided(self, dividend: Polynomial, divisor: Polynomial) -> tuple[Polynomial, Polynomial]:
        """The quotient and the remainder, by a divisor that is positive wherever they are used."""
        if divisor.high < 1:
            return dividend, ZERO
        whole, rest = divmod(dividend, divisor)
        if not rest.terms or self.is_below(rest, divisor):
            return whole, rest
        if self.is_below(rest + divisor, divisor):
            return whole - 1, rest + divisor
        content, common = math.gcd(*divisor.terms.values()), reduce(shared, divisor.terms)
        units = {(shared(common, m), math.gcd(content, n)) for m, n in rest.terms.items()}
        for monomial, n in sorted(units - {((), 1)}, key=lambda u: (len(u[0]), u[::-1]))[::-1]:
            unit = Polynomial({monomial: n})
            coarse, fine = divmod(rest, unit)
            if not fine.terms or self.is_below(fine, unit):
                quotient, remainder = self.divided(coarse, divmod(divisor, unit)[0])
                return whole + quotient, remainder * unit + fine
        quotient_atom, remainder_atom = parts_of(rest, divisor)
        return whole + quotient_atom.alone, remainder_atom.alone

    def is_below(self, value: Polynomial, limit: Polynomial) -> bool:
        return self.shows(limit - 1 - value) and self.shows(value)
