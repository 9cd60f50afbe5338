"""Proves that some thread of a launch touches a given byte, for every value of that byte's indices.

Blocks and long loops are solved for. A block's threads and its short loops are then listed.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from kernspec.proofs.algebra.arrays import Arrays
from kernspec.proofs.algebra.cases import Cases
from kernspec.proofs.algebra.context import Context
from kernspec.proofs.algebra.polynomials import (
    DATA,
    Atom,
    Leaf,
    Polynomial,
    number,
    summed,
    variables_in,
    with_remainders,
)
from kernspec.proofs.algebra.rebuilding import substituted
from kernspec.proofs.cpp.device.footprint import Touch
from kernspec.proofs.inside.bounds import is_elsewhere, open_bases
from kernspec.proofs.inside.digits import (
    SMALL,
    along,
    apart,
    guessed,
    of_inputs,
    recombined,
)
from kernspec.spec.terms import Bool, Int, Variable, all_of, both, negate
from kernspec.spec.terms.logic import conjuncts
from kernspec.spec.terms.nodes import AtMost

SHORT = 256  # iterations of a loop that is listed
MOST_POINTS, MOST_LEADS = 1 << 22, 3
COORDINATE_BITS = 20
Values = Mapping[Variable, Int]


class Target(NamedTuple):
    address: Int
    byte: Int = 0  # of a block of values
    spare: tuple[int, ...] = ()  # values of it that need not be touched


class Stuck(Exception):
    """With what stands in the way, as `Obstacles` has it."""

    def __init__(self, *obstacles: Polynomial | Bool) -> None:
        self.obstacles = [each for obstacle in obstacles for each in choices_in(obstacle)]


def choices_in(obstacle: Polynomial | Bool) -> list[Polynomial | Bool]:
    """Cases of a kernel's own variables would be of no use, as those are solved for."""
    if not isinstance(obstacle, Polynomial):
        return [obstacle]
    leaves = {
        each for each in obstacle.all_atoms() if isinstance(each, Leaf) and each.level <= DATA
    }
    return [summed(((each.rank,), 1) for each in leaves)] if leaves else []


class Listing(NamedTuple):
    """Of one access. Each axis is one stride, with what the target and the threads add along it."""

    axes: tuple[tuple[Polynomial, Polynomial], ...]  # the first counts bytes
    size: int
    when: Bool  # of threads and short loops alone
    # Conditions that mix those with sizes: such a part, and what the rest is known to be at least.
    margins: tuple[tuple[Polynomial, tuple[Polynomial, ...]], ...]


def given(touch: Touch, values: Values) -> Touch:
    return touch._replace(
        address=substituted(touch.address, values),
        when=substituted(touch.when, values),
        surely=substituted(touch.surely, values),
        counters=tuple(each for each in touch.counters if each not in values),
    )


def in_range(values: Values) -> Bool:
    return all_of(both(value >= each.low, value <= each.high) for each, value in values.items())


class Reaching:
    def __init__(self, context: Context, cases: Cases, threads: Sequence[Variable]) -> None:
        self.context, self.cases, self.threads = context, cases, threads

    def near(self, touches: Sequence[Touch], address: Int) -> list[Touch]:
        """Those that are plainly in the same buffer. If none is, that may be for want of a case."""
        context, found, bases = self.context, [], list[Polynomial]()
        for touch in (each for each in touches if context.truth(each.surely) is not False):
            offset = context.of(address) - context.of(touch.address)
            bases += (own := open_bases(offset))
            found += [touch] * (not own and not is_elsewhere(offset))
        if bases and not found:
            raise Stuck(*bases)
        return found

    def exactly(
        self, touches: Sequence[Touch], address: Int, blocks: Sequence[Variable]
    ) -> tuple[Touch, Values]:
        """One access of one thread."""
        context, obstacles = self.context, list[Polynomial]()
        for touch in touches[:MOST_LEADS]:
            unknowns = (*blocks, *self.threads, *touch.counters)
            values = guessed(context, context.of(touch.address), context.of(address), unknowns, ())
            own = given(touch, values)
            offset = recombined(context.of(address) - context.of(own.address))
            offset = with_remainders(offset)
            is_inside = context.inequalities.is_below(offset, context.of(own.size))
            if is_inside and self.cases.holds(context, both(in_range(values), own.surely)):
                return own, values
            obstacles.append(offset)
        raise Stuck(*obstacles, *(context.of(each.address) for each in touches[:1]))

    def together(
        self,
        touches: Sequence[Touch],
        target: Target,
        blocks: Sequence[Variable],
        also: Bool = True,
    ) -> Values:
        """The threads of one block. `blocks` are solved for too, and must meet `also`."""
        context, obstacles = self.context, list[Polynomial | Bool]()
        leads = {tuple(c for c in each.counters if c.high > SHORT): each for each in touches[::-1]}
        attempts = [*leads.items()][::-1][:MOST_LEADS]
        # A loop that steps by the size of the grid may be short, and yet be too wide to list.
        attempts += ((e.counters, e) for long, e in attempts[:1] if len(long) < len(e.counters))
        for long, lead in attempts:
            short = (*self.threads, *(each for each in lead.counters if each not in {*long}))
            address, wanted = context.of(lead.address), context.of(target.address)
            values = guessed(context, address, wanted, (*blocks, *long), short)
            own = (given(each, values) for each in touches)
            alike = [each for each in own if all(c.high <= SHORT for c in each.counters)]
            if not self.cases.holds(context, both(in_range(values), substituted(also, values))):
                continue
            listings: tuple[Listing, ...] = ()
            for touch in alike:
                try:
                    listings += tuple(self.listings(touch, wanted))
                except Stuck as stuck:
                    obstacles += stuck.obstacles
            atoms = {a for each in listings for needed, _ in each.axes for a in needed.atoms}
            byte = context.of(target.byte).top
            ranges = tuple(
                (atom, self.values_of(atom)) for atom in sorted(atoms, key=lambda a: a.rank)
            )
            if listings and covers(listings, ranges, byte, target.spare):
                return values
        raise Stuck(
            *obstacles, *(context.of(target.address) - context.of(t.address) for t in touches[:1])
        )

    def values_of(self, atom: Atom) -> range:
        """All that it can have, and maybe more. Beyond `SMALL` that is not looked into."""
        shows, values = self.context.inequalities.shows, range(atom.low, atom.high + 1)
        if not shows(number(atom.low + SMALL - 1) - atom.alone):
            return range(SMALL + 1)
        return values[: bisect_left(values[:SMALL], True, key=lambda n: shows(-atom.alone + n)) + 1]

    def listings(self, touch: Touch, wanted: Polynomial) -> Iterator[Listing]:
        """None for an access that may not happen."""
        context, listed = self.context, {*self.threads, *touch.counters}
        provided, base = apart(context.of(touch.address), listed)
        needed = with_remainders(recombined(wanted - base))
        if any(len(self.values_of(each)) > SMALL for each in needed.atoms if each.level):
            raise Stuck(needed)
        strides = sorted({(), *map(of_inputs, (*needed.terms, *provided.terms))})
        axes = tuple((along(needed, each), along(provided, each)) for each in strides)
        if any(wants.terms and not own.terms for wants, own in axes[1:]):
            raise Stuck(needed)
        if not all(variables_in(a.term) <= listed for _, own in axes for a in own.atoms):
            raise Stuck(provided)
        when, margins = list[Bool](), []
        for condition in conjuncts(touch.surely):
            if variables_in(condition) <= listed:
                when.append(condition)
            elif variables_in(condition).isdisjoint(listed):
                if not self.cases.holds(context, condition):
                    return
            elif not context.truth(condition):
                if (margin := self.margin(condition, listed, needed)) is None:
                    return
                margins.append(margin)
        size = context.of(touch.size)
        if not size.top:
            yield Listing(axes, size.constant, all_of(when), tuple(margins))

    def margin(
        self, condition: Bool, listed: set[Variable], needed: Polynomial
    ) -> tuple[Polynomial, tuple[Polynomial, ...]] | None:
        comparison = condition if isinstance(condition, AtMost) else negate(condition)
        if not isinstance(comparison, AtMost):
            return None
        excess = self.context.of(comparison.term) - comparison.bound
        own, rest = apart(-excess if comparison is condition else excess - 1, listed)
        if not all(variables_in(each.term) <= listed for each in own.atoms):
            return None
        small = [each.alone for each in needed.atoms if each.level]
        scales = {1, *map(abs, own.terms.values())}
        guesses = (number(-own.low), number(0), *(each * n for each in small for n in scales))
        least = tuple(e for e in guesses if self.context.inequalities.proves(rest - e))
        least += (rest,) * (not rest.top)
        for each in small if rest.top and rest.low < -own.low else ():  # which counts whole blocks
            ends = ((each + 1) * (1 << n) - 1 for n in range(own.low.bit_length(), 1, -1))
            least += tuple(
                islice((e for e in ends if self.context.inequalities.proves(rest - e)), 1)
            )
        return (own, least) if least else None


def grid_of(ranges: Mapping[Any, range]) -> tuple[Arrays, tuple[int, ...]]:
    shape = tuple(map(len, ranges.values()))
    if math.prod(shape) > MOST_POINTS:
        raise OverflowError
    axes = np.ix_(*(np.arange(each.start, each.stop) for each in ranges.values()))
    return Arrays(dict(zip(ranges, axes, strict=True))), shape


@lru_cache(maxsize=1024)
def covers(
    listings: tuple[Listing, ...],
    ranges: tuple[tuple[Atom, range], ...],
    byte: Atom | None,
    spare: tuple[int, ...],
) -> bool:
    """Whether for all values of the target's small atoms, a listed access has its address."""
    try:
        needs, shape = grid_of(dict(ranges))
        is_done = np.zeros(shape, bool)
        if byte in dict(ranges):
            is_done |= np.isin(needs.known[byte], spare)
        for each in listings:
            is_done |= covered(each, needs)
    except OverflowError:
        return False
    return bool(is_done.all())


def covered(listing: Listing, needs: Arrays) -> Any:
    parts = [own for _, own in listing.axes] + [own for own, _ in listing.margins]
    terms = (listing.when, *(atom.term for part in parts for atom in part.atoms))
    variables = sorted(frozenset().union(*map(variables_in, terms)), key=lambda v: v.serial)
    threads, shape = grid_of({each: range(each.low, each.high + 1) for each in variables})
    happens = np.broadcast_to(threads.of(listing.when), shape)

    def at_threads(values: Any) -> Any:
        return np.broadcast_to(values, shape)[happens]

    keys = at_threads(key_of([threads.of_polynomial(own) for _, own in listing.axes]))
    keys = (keys[:, None] + np.arange(listing.size)).ravel()
    if not keys.size:
        return False
    margins = [
        at_threads(threads.of_polynomial(m)).repeat(listing.size) for m, _ in listing.margins
    ]
    order = np.lexsort((-sum(margins, np.zeros_like(keys)), keys))
    wanted = key_of([needs.of_polynomial(needed) for needed, _ in listing.axes])
    best = order[np.searchsorted(keys[order], wanted).clip(max=keys.size - 1)]
    is_covered = keys[best] == wanted
    for own, (_, guesses) in zip(margins, listing.margins, strict=True):
        is_met = [needs.of_polynomial(least) + own[best] >= 0 for least in guesses]
        is_covered = is_covered & np.any(np.broadcast_arrays(*is_met), axis=0)
    return is_covered


def key_of(coordinates: Sequence[Any]) -> Any:
    if len(coordinates) > 3 or any(np.abs(e).max() >> COORDINATE_BITS - 2 for e in coordinates):
        raise OverflowError
    return sum(each << COORDINATE_BITS * at for at, each in enumerate(coordinates))
