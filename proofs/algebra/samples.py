"""Small values for atoms that meet the facts about them. A claim that is negative there has no
proof from those facts, so none need be looked for."""

from collections.abc import Mapping, Sequence
from functools import cache
from random import Random

from kernspec.proofs.algebra.polynomials import ATOMS, Atom, Excess, Part, Polynomial

SPREADS = (0, 3, 70)  # of each sample: how far above its least value an input may be


class Unmet(Exception):
    """The values of lower atoms leave this one none."""


@cache
def fraction(place: int, spread: int) -> float:
    return Random(place + spread).random()


class Sample:
    def __init__(self, facts: Mapping[Atom, Sequence[Polynomial]], spread: int) -> None:
        """`facts` are listed by their highest atom."""
        self.facts, self.spread = facts, spread
        self.values: dict[int, int | None] = {}  # by rank

    def refutes(self, claim: Polynomial) -> bool:
        try:
            return self.of(claim) < 0
        except Unmet:
            return False

    def of(self, polynomial: Polynomial) -> int:
        total, values = 0, self.values
        for monomial, n in polynomial.terms.items():
            for rank in monomial:
                if (value := values.get(rank)) is None:
                    value = self.settle(rank)
                n *= value
            total += n
        return total

    def settle(self, rank: int) -> int:
        if rank in self.values:
            raise Unmet
        self.values[rank] = None
        atom = ATOMS[rank]
        value = self.values[rank] = (
            self.computed(atom) if isinstance(atom, Part) else self.chosen(atom)
        )
        try:
            if any(self.of(fact) < 0 for fact in self.facts.get(atom, ())):
                raise Unmet
        except Unmet:
            self.values[rank] = None
            raise
        return value

    def computed(self, part: Part) -> int:
        if (divisor := self.of(part.divisor)) < 1:
            raise Unmet
        return divmod(self.of(part.dividend), divisor)[part.is_remainder]

    def chosen(self, atom: Atom) -> int:
        """A thread's own variables are at their largest, if that is small."""
        least, most = atom.low, atom.high
        for fact in self.facts.get(atom, ()):
            scale, rest = map(self.of, fact.split(atom))
            if scale > 0:
                least = max(least, -(rest // scale))
            elif scale < 0:
                most = min(most, rest // -scale)
        if least > most:
            raise Unmet
        if atom.level and most < 1 << 20:
            return most
        spread = 0 if isinstance(atom, Excess) else self.spread
        return min(max(least, 0) + int(spread * fraction(len(self.values), spread)), most)
