"""A condition made simpler by what its own parts plainly say.

A term serves every path, so it chooses among signs, types and wraps that a question has ruled out.
Without those choices, two ways to compute one size often come out as one term.
"""

import itertools
import math
from collections.abc import Iterator
from functools import cache
from typing import Any

from kernspec.proofs.algebra.rebuilding import rebuilt
from kernspec.proofs.solving.givens import Givens, Span
from kernspec.proofs.solving.polynomials import telescoped, without
from kernspec.spec.terms import (
    Bool,
    Int,
    all_of,
    at_most,
    both,
    divide,
    equal,
    high,
    low,
    negate,
    remainder,
    smaller,
)
from kernspec.spec.terms.arithmetic import factorise, product
from kernspec.spec.terms.choices import table
from kernspec.spec.terms.logic import among, conjuncts
from kernspec.spec.terms.nodes import (
    Among,
    AtMost,
    Choice,
    Clamp,
    Comparison,
    Equal,
    Node,
    Not,
    Product,
    Quotient,
    Remainder,
    Sum,
    Table,
    Term,
    nodes_under,
    same,
)

MOST_PASSES = 5
MOST_SPLITS = 2


@cache
def specialised(*parts: Bool) -> tuple[Bool, ...]:
    """Each of the results holds wherever all the parts do."""
    for _ in range(MOST_PASSES):
        if (whole := all_of(parts)) is False:
            return (False,) * len(parts)
        known, before = Knowledge(whole), parts
        parts = tuple(all_of(map(known.restated, conjuncts(each))) for each in parts)
        if all(new is old for new, old in zip(parts, before, strict=True)):
            break
    return parts


def by_types(condition: Bool, fault: Bool, splits: int = MOST_SPLITS) -> Iterator[tuple[Bool, ...]]:
    """Specialised cases that cover a condition, one for each way that its fault tests a type."""
    condition, fault = specialised(condition, fault)
    choices = (each for each in reversed(nodes_under(fault)) if isinstance(each, Choice))
    tests = (e.condition for e in choices if isinstance(e.condition, Among))
    test = next((each for each in tests if each.variable.values[2:]), None)
    if test is None or not splits:
        yield condition, fault
        return
    for case in (test, negate(test)):
        yield from by_types(both(condition, case), fault, splits - 1)


class Knowledge(Givens):
    """Terms as they are for the inputs that meet a condition."""

    def __init__(self, condition: Bool) -> None:
        super().__init__(condition)
        self.wholes = [each for each in self.spans if isinstance(each, Product)]
        self.simpler, self.span = cache(self._simpler), cache(self._span)

    def restated(self, part: Bool) -> Bool:
        """A part that is known, without the use of itself."""
        if isinstance(part, Not):
            return negate(self.restated(part.inner))
        if isinstance(part, bool) or part in self.ties:
            return part
        if isinstance(part, Among):
            return both(part, self.moved(part))
        if not isinstance(part, Comparison):
            return self.from_operands(part)  # type: ignore[no-any-return]
        compare = at_most if isinstance(part, AtMost) else equal
        return compare(self.from_operands(part.term), part.bound)

    def simplest(self, term: Int) -> Int:
        return term if isinstance(term, int) else self.simpler(term)

    def _simpler(self, node: Node) -> Any:
        if node in self.truths:
            return self.truths[node]
        if isinstance(node, Term):
            least, most = self.span(node)
            if least == most:
                return least
            if node in self.equals:
                return self.simpler(self.equals[node])
        elif isinstance(node, Comparison):
            least, most = self.span(node.term)
            if node.bound < least or (isinstance(node, Equal) and node.bound > most):
                return False
            if isinstance(node, AtMost) and most <= node.bound:
                return True
        return self.from_operands(node)

    def moved(self, node: Among | Table) -> Any:
        """Over the enumeration that its own equals. No input has a value that its own lacks."""
        own = node.variable
        other = self.equals.get(own, own)
        entries = [node.compute(n if n in own.values else own.low) for n in other.values]
        if isinstance(node, Table):
            return table(other, tuple(entries))
        return among(other, sum(holds << at for at, holds in enumerate(entries)))

    def from_operands(self, node: Node) -> Any:
        match node:
            case Among() | Table() if node.variable in self.equals:
                moved = self.moved(node)
                return self.simpler(moved) if isinstance(moved, Node) else moved
            case Product():
                for length, stride in itertools.permutations(node.factors, 2):
                    if (length, stride) in self.strides:
                        rest = without(node, [each is stride for each in node.factors].index(True))
                        return self.simplest(rest) * self.strides[length, stride]
            case Among():
                possible = self.masks.get(node.variable, -1)
                is_open = possible & node.mask and possible & ~node.mask
                return node if is_open else bool(possible & node.mask)
            case Table():
                least, most = self.span(node)
                return least if least == most else node
            case Choice() if isinstance(holds := self.simpler(node.condition), bool):
                return self.simplest(node.then if holds else node.otherwise)
            case Sum():
                return telescoped(rebuilt(node, self.simpler))
            case Quotient(divisor=divisor):
                scale, factors = factorise(node.dividend)
                for at, factor in enumerate(factors):
                    if self.span(remainder(factor, divisor)) == (0, 0):
                        rest = product(factors[:at] + factors[at + 1 :]) * scale
                        if not same(rest, 1):
                            return self.simplest(divide(factor, divisor)) * self.simplest(rest)
            case Clamp():
                least, most = self.span(node.inner)
                if node.low <= least and most <= node.high:
                    return self.simpler(node.inner)
            case Remainder(dividend=Term() as whole, divisor=int() as divisor):
                first, last = (end // divisor for end in self.span(whole))
                if first == last:
                    return self.simpler(whole) - first * divisor
        return rebuilt(node, self.simpler)

    def _span(self, term: Int) -> Span:
        if isinstance(term, int):
            return term, term
        least, most = self.derived(term)
        floor, ceiling = self.spans.get(term, (low(term), high(term)))
        least, most = max(least, floor), min(most, ceiling)
        return (least, most) if least <= most else (term.low, term.high)  # which no input gets to

    def derived(self, term: Term) -> Span:
        match term:
            case Table():
                mask = self.masks.get(term.variable, -1)
                entries = [each for at, each in enumerate(term.entries) if mask >> at & 1]
                return min(entries), max(entries)
            case Sum():
                ends = [sorted(n * end for end in self.span(part)) for part, n in term.parts]
                least, most = map(sum, zip(*ends, strict=True))
                return term.constant + least, term.constant + most
            case Choice():
                holds = self.simpler(term.condition)
                arms = [self.span(term.then)] * (holds is not False)
                arms += [self.span(term.otherwise)] * (holds is not True)
                return min(arms)[0], max(most for _, most in arms)
            case Clamp():
                least, most = map(term.compute, self.span(term.inner))
                return least, most
            case Product():
                lows, highs = zip(*map(self.span, term.factors), strict=True)
                if min(lows) >= 0:
                    return math.prod(lows), min([math.prod(highs), *self.as_a_part(term)])
            case Quotient():
                spans = self.span(term.dividend), self.span(term.divisor)
                corners = [whole // part for whole, part in itertools.product(*spans)]
                return min(corners), max(corners)
            case Remainder(divisor=int() as divisor):
                least, most = self.span(term.dividend)
                if least // divisor == most // divisor:
                    return least % divisor, most % divisor
        return term.low, term.high

    def as_a_part(self, term: Product) -> Iterator[int]:
        """Bounds on it from each bounded product that has its factors, and only positive others."""
        for whole in self.wholes:
            rest = list(whole.factors)
            for factor in term.factors:
                above = at_least(factor)
                at = next((n for n, each in enumerate(rest) if each in above), None)
                if at is None:
                    break
                del rest[at]
            else:
                lows = [self.spans.get(each, (each.low,))[0] for each in rest]
                if min(lows, default=1) >= 1:
                    yield self.spans[whole][1] // math.prod(lows)


def at_least(term: Term) -> set[Int]:
    """Terms that are never below it: itself, and those of which it is the smaller."""
    is_least = isinstance(term, Choice) and smaller(term.otherwise, term.then) is term
    return {term, *term.operands()[1:]} if is_least else {term}  # type: ignore[arg-type]
