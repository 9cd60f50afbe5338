"""Polynomials with whole coefficients, over atoms that are not looked into."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import cache

from kernspec.spec.terms import Int, Term, Variable, add, divide, high, multiply, remainder
from kernspec.spec.terms.arithmetic import product
from kernspec.spec.terms.nodes import Node, serials

Monomial = tuple[int, ...]  # the ranks of its atoms, the highest first
SERIAL_BITS = 40
DATA = 1  # the level of a value that a kernel reads, or that is not followed
ATOMS: dict[int, Atom] = {}


class Inner(Variable):
    """A variable of one launch. Those of a higher level are bounded by those of lower ones, and
    the op's inputs have level 0."""

    __slots__ = ("level",)

    def __init__(self, name: str, low: int, high: int, level: int) -> None:
        super().__init__(name, low, high)
        self.level = level


inner_variable = cache(Inner)


@cache
def variables_in(term: Node | int) -> frozenset[Variable]:
    if isinstance(term, int):
        return frozenset()
    if isinstance(term, Variable):
        return frozenset([term])
    return frozenset().union(*map(variables_in, term.operands()))


def level_of(term: Node | int) -> int:
    return max((each.level for each in variables_in(term) if isinstance(each, Inner)), default=0)


class Atom:
    def __init__(self, level: int, serial: int, low: int, high: int) -> None:
        self.level, self.low, self.high = level, low, high
        self.rank = level << SERIAL_BITS | serial
        self.alone = Polynomial({(self.rank,): 1})
        ATOMS[self.rank] = self

    @property
    def term(self) -> Int:
        raise NotImplementedError


class Leaf(Atom):
    """A variable, a choice that is not settled, or a function that has no algebra."""

    def __init__(self, node: Term, least: int | None = None) -> None:
        least = node.low if least is None else least
        super().__init__(level_of(node), node.serial, least, node.high)
        self.node = node

    @property
    def term(self) -> Int:
        return self.node


class Excess(Leaf):
    """What a choice has beyond the least of its arms, which is not negative."""

    def __init__(self, node: Term, least: Polynomial) -> None:
        Atom.__init__(self, level_of(node), next(serials), 0, node.high - min(least.low, 0))
        self.node, self.least = node, least

    @property
    def term(self) -> Int:
        return self.node - self.least.term


class Multiple(Atom):
    """How many units an atom is, where that is a whole number."""

    def __init__(self, whole: Atom, unit: Polynomial) -> None:
        ends = [-(-n // max(d, 1)) for n in (whole.low, whole.high) for d in (unit.low, unit.high)]
        super().__init__(max(whole.level, unit.level), next(serials), min(ends), max(ends))
        self.whole, self.unit = whole, unit

    @property
    def term(self) -> Int:
        return divide(self.whole.term, self.unit.term)


class Part(Atom):
    """A quotient or a remainder."""

    def __init__(self, dividend: Polynomial, divisor: Polynomial, is_remainder: bool) -> None:
        ends = [
            n // max(d, 1)
            for n in (dividend.low, dividend.high)
            for d in (divisor.low, divisor.high)
        ]
        bounds = (0, max(divisor.high - 1, 0)) if is_remainder else (min(ends), max(ends))
        super().__init__(max(dividend.level, divisor.level), next(serials), *bounds)
        self.dividend, self.divisor, self.is_remainder = dividend, divisor, is_remainder

    @property
    def term(self) -> Int:
        return (remainder if self.is_remainder else divide)(self.dividend.term, self.divisor.term)


leaf_of, excess_of, multiple_of = cache(Leaf), cache(Excess), cache(Multiple)


@cache
def parts_of(dividend: Polynomial, divisor: Polynomial) -> tuple[Part, Part]:
    """The remainder ranks higher, as it can be told from the quotient."""
    return Part(dividend, divisor, False), Part(dividend, divisor, True)


@cache
def range_of(monomial: Monomial) -> tuple[int, int]:
    least = most = 1
    atoms = [ATOMS[rank] for rank in monomial]
    for atom in atoms:
        corners = [a * b for a in (least, most) for b in (atom.low, atom.high)]
        least, most = min(corners), max(corners)
    if len(atoms) > 1 and most >> 31 and all(type(atom) is Leaf for atom in atoms):
        nodes = (atom.node for atom in atoms if isinstance(atom, Leaf))
        most = min(most, high(product(nodes)))  # which knows the limit on a tensor's size
    return least, most


@cache
def times(left: Monomial, right: Monomial) -> Monomial:
    return tuple(sorted(left + right, reverse=True))


@cache
def over(whole: Monomial, part: Monomial) -> Monomial | None:
    rest = list(whole)
    for rank in part:
        if rank not in rest:
            return None
        rest.remove(rank)
    return tuple(rest)


def shared(left: Monomial, right: Monomial) -> Monomial:
    found: Monomial = ()
    for rank in left:
        if over(right, (*found, rank)) is not None:
            found += (rank,)
    return found


class Polynomial:
    __slots__ = ("bounds", "key", "terms")

    def __init__(self, terms: dict[Monomial, int]) -> None:
        """No coefficient is zero."""
        self.terms = terms
        self.key: int | None = None
        self.bounds: tuple[int, int] | None = None

    def __hash__(self) -> int:
        if self.key is None:
            self.key = hash(frozenset(self.terms.items()))
        return self.key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __add__(self, other: Polynomial | int) -> Polynomial:
        return self.plus(other, 1)

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self.plus(other, -1)

    def __neg__(self) -> Polynomial:
        return self * -1

    def plus(self, other: Polynomial | int, scale: int) -> Polynomial:
        terms = self.terms.copy()
        for monomial, n in [((), other)] if isinstance(other, int) else other.terms.items():
            if total := terms.get(monomial, 0) + scale * n:
                terms[monomial] = total
            else:
                terms.pop(monomial, None)
        return Polynomial(terms)

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        if isinstance(other, int):
            return Polynomial({m: n * other for m, n in self.terms.items()} if other else {})
        pairs = other.terms.items()
        return summed((times(a, b), m * n) for a, m in self.terms.items() for b, n in pairs)

    def __divmod__(self, divisor: Polynomial) -> tuple[Polynomial, Polynomial]:
        """All the multiples of a divisor that are plain to see, and the rest."""
        lead = max(divisor.terms)
        scale, whole, rest = divisor.terms[lead], ZERO, self
        while found := {
            factor: n // scale
            for monomial, n in rest.terms.items()
            if (factor := over(monomial, lead)) is not None and n % scale == 0
        }:
            step = Polynomial(dict([max(found.items())]) if len(divisor.terms) > 1 else found)
            whole, rest = whole + step, rest - step * divisor
        if not lead and (turns := rest.constant // scale):
            whole, rest = whole + turns, rest - turns * scale
        return whole, rest

    def exactly_over(self, divisor: Polynomial) -> Polynomial | None:
        whole, rest = (self, ZERO) if divisor == ONE else divmod(self, divisor)
        return None if rest.terms else whole

    @property
    def constant(self) -> int:
        return self.terms.get((), 0)

    @property
    def top(self) -> Atom | None:
        highest = max(self.terms, default=())
        return ATOMS[highest[0]] if highest else None

    @property
    def level(self) -> int:
        top = self.top
        return top.level if top else 0

    @property
    def atoms(self) -> list[Atom]:
        """The highest first."""
        return [ATOMS[rank] for rank in sorted({r for m in self.terms for r in m}, reverse=True)]

    def all_atoms(self) -> Iterator[Atom]:
        """With those inside quotients and remainders."""
        for atom in self.atoms:
            yield atom
            if isinstance(atom, Part):
                yield from atom.dividend.all_atoms()
                yield from atom.divisor.all_atoms()

    @property
    def low(self) -> int:
        return (self.bounds or self.measure())[0]

    @property
    def high(self) -> int:
        return (self.bounds or self.measure())[1]

    def measure(self) -> tuple[int, int]:
        least = most = 0
        for monomial, n in self.terms.items():
            ends = range_of(monomial)
            least += n * ends[n < 0]
            most += n * ends[n > 0]
        self.bounds = least, most
        return self.bounds

    def split(self, atom: Atom) -> tuple[Polynomial, Polynomial]:
        """(a, b), where it is a·atom + b, and b is free of the atom."""
        scale, rest, rank = {}, {}, atom.rank
        for monomial, n in self.terms.items():
            if rank in monomial:
                at = monomial.index(rank)
                scale[monomial[:at] + monomial[at + 1 :]] = n
            else:
                rest[monomial] = n
        return Polynomial(scale), Polynomial(rest)

    def replaced(self, atom: Atom, value: Polynomial) -> Polynomial:
        scale, rest = self.split(atom)
        return scale.replaced(atom, value) * value + rest if scale.terms else self

    def reduced(self) -> Polynomial:
        """With smaller coefficients, and not negative just where this one is not."""
        common = math.gcd(*(n for monomial, n in self.terms.items() if monomial))
        if common < 2:
            return self
        return Polynomial({m: n // common for m, n in self.terms.items() if n // common})

    @property
    def term(self) -> Int:
        total: Int = 0
        for monomial, n in sorted(self.terms.items()):
            part: Int = n
            for rank in monomial:
                part = multiply(part, ATOMS[rank].term)
            total = add(total, part)
        return total


def summed(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
    total: dict[Monomial, int] = {}
    for monomial, n in terms:
        total[monomial] = total.get(monomial, 0) + n
    return Polynomial({monomial: n for monomial, n in total.items() if n})


def number(value: int) -> Polynomial:
    return Polynomial({(): value} if value else {})


ZERO, ONE = number(0), number(1)


def with_remainders(rest: Polynomial) -> Polynomial:
    """With n % d for n - d·(n / d), which shows that it is small."""
    for atom in reversed(rest.atoms):
        if isinstance(atom, Part) and atom.level and not atom.is_remainder:
            scale = (-rest.split(atom)[0]).exactly_over(atom.divisor)
            if scale is not None and scale.low >= 0:
                remainder = parts_of(atom.dividend, atom.divisor)[1].alone
                rest += scale * (remainder + atom.divisor * atom.alone - atom.dividend)
    return rest
