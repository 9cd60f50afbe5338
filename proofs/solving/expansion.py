"""Terms multiplied out into polynomials, in the case that one model is in.

Each step is a lemma that is true of every input, so the model only decides which are worth stating.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from kernspec.proofs.solving.polynomials import times, without
from kernspec.spec.terms import Bool, Int, all_of, both, equal, implies, negate
from kernspec.spec.terms.arithmetic import from_linear_form, linear_form, product
from kernspec.spec.terms.logic import by_serial
from kernspec.spec.terms.nodes import (
    AtMost,
    Choice,
    Clamp,
    Equal,
    Node,
    Product,
    Quotient,
    Remainder,
    Sum,
    Table,
    Term,
    Valuation,
    Variable,
    same,
)

Monomial = tuple[Term, ...]  # in the order of their serials; empty for the constant
Polynomial = dict[Monomial, int]
Form = tuple[Bool, Int]  # a condition, and what a term equals under it
MOST_MONOMIALS = 64


def monomial(factors: Iterable[Term]) -> Monomial:
    return tuple(sorted(factors, key=by_serial))


def cofactor(whole: Monomial, part: Monomial) -> Monomial | None:
    left = Counter(whole)
    left.subtract(part)
    return None if min(left.values(), default=0) < 0 else monomial(left.elements())


def term_of(polynomial: Polynomial) -> Int:
    parts = ((product(each), scale) for each, scale in polynomial.items())
    terms = ((part, scale) for part, scale in parts if isinstance(part, Term))
    return from_linear_form(polynomial.get((), 0), terms)


def collected(parts: Iterable[tuple[Monomial, int]]) -> Polynomial:
    total = Counter[Monomial]()
    for each, scale in parts:
        total[each] += scale
    return {each: scale for each, scale in total.items() if scale}


def multiples(nodes: Sequence[Node]) -> Iterator[tuple[Term, Form]]:
    """A row is its blocks times the values in one."""
    for node in nodes:
        match node:
            case Remainder(dividend=Variable() | Choice() as whole, divisor=Table() as block):
                yield whole, (node == 0, whole // block * block)


def at_their_least(tests: Iterable[Node | bool]) -> Iterator[tuple[Term, Form]]:
    for test in (each for each in tests if isinstance(each, AtMost)):
        if isinstance(test.term, Variable) and test.bound == test.term.low:
            yield test.term, (test, test.bound)


def equations(nodes: Sequence[Node]) -> Iterator[tuple[Term, Form]]:
    """Each for its newest term, so that rewriting ends."""
    tables = [each for each in nodes if isinstance(each, Table)]
    for node in (each for each in nodes if isinstance(each, Equal)):
        match linear_form(node.term)[1]:
            case [(Table() as left, _), (Table() as right, _)]:  # as when two types are the same
                old, new = sorted((left.variable, right.variable), key=by_serial)
                for ours, theirs in itertools.product(tables, repeat=2):
                    if ours.variable is new and theirs.variable is old and agree(ours, theirs):
                        yield ours, (ours == theirs, theirs)
            case [(Variable() as part, 1)]:
                yield part, (node, node.bound)
            case [(Variable() as other, 1), (Variable() as part, -1)]:
                yield part, (node, other - node.bound)
            case [*_, (Choice() | Remainder() | Quotient() as part, 1 | -1 as sign)]:
                yield part, (node, (node.bound - (node.term - part * sign)) * sign)


def agree(left: Table, right: Table) -> bool:
    entries = dict(zip(left.variable.values, left.entries, strict=True))
    pairs = zip(right.variable.values, right.entries, strict=True)
    return left is not right and all(entries.get(key, entry) == entry for key, entry in pairs)


class TooLarge(Exception):
    pass


class Expansion:
    def __init__(
        self, nodes: Sequence[Node], value: Valuation, tests: Iterable[Node | bool]
    ) -> None:
        """A variable counts as a constant where one of the `tests` holds it at its least."""
        self.value = value
        self.equations: dict[Term, list[Form]] = {}
        self.open: set[Term] = set()  # being expanded, so an equation must not lead back to it
        self.expanded: dict[Term, Polynomial] = {}
        self.forms = cache(self._forms)
        for term, form in (*at_their_least(tests), *multiples(nodes), *equations(nodes)):
            if value(form[0]):
                self.equations.setdefault(term, []).append(form)

    def _forms(self, term: Term) -> list[Form]:
        """Those that hold in the model, the one to expand it by first."""
        found: list[Form] = []
        match term:
            case Sum():
                found = [(True, term)]
            case Choice():
                found = [(term.condition, term.then), (negate(term.condition), term.otherwise)]
            case Clamp(inner=inner):
                found = [(both(inner >= term.low, inner <= term.high), inner)]
            case Remainder(dividend=whole, divisor=int() as divisor):
                inside = both(whole >= 0, whole < divisor)
                found = [(inside, whole), (negate(inside), whole - whole // divisor * divisor)]
            case Quotient():
                return [*self.equations.get(term, ()), *self.exact_quotient(term)]
        held = [each for each in found if self.value(each[0])]
        return [*self.equations.get(term, ()), *held]

    def exact_quotient(self, term: Quotient) -> Iterator[Form]:
        dividend, divisor = self.of(term.dividend), self.of(term.divisor)
        for factors, scale in divisor.items() if len(divisor) == 1 else ():
            rests = {cofactor(each, factors): n for each, n in dividend.items()}
            if None not in rests and not any(each % scale for each in rests.values()):
                quotient = term_of({rest or (): each // scale for rest, each in rests.items()})
                pairs = ((term.dividend, dividend), (term.divisor, divisor))
                if not same(quotient, term):
                    yield all_of(equal(part, term_of(each)) for part, each in pairs), quotient

    def of(self, term: Int) -> Polynomial:
        if isinstance(term, int | Sum):
            constant, parts = linear_form(term)
            scaled = ((m, n * scale) for part, scale in parts for m, n in self.of(part).items())
            return collected([((), constant), *scaled])
        if term in self.open:
            return {(term,): 1}
        if term not in self.expanded:
            self.open.add(term)
            try:
                self.expanded[term] = self.expand(term)
            finally:
                self.open.remove(term)
        return self.expanded[term]

    def expand(self, term: Term) -> Polynomial:
        if not isinstance(term, Product):
            forms = self.forms(term)
            return self.of(forms[0][1]) if forms else {(term,): 1}
        total: Polynomial = {(): 1}
        for factor in map(self.of, term.factors):
            total = collected(
                (monomial(a + b), m * n) for a, m in total.items() for b, n in factor.items()
            )
            if len(total) > MOST_MONOMIALS:
                raise TooLarge
        return total

    def steps(self, term: Term) -> Iterator[tuple[Bool, Int]]:
        """Lemmas that take a term one step towards its polynomial, and what each equates it to."""
        if isinstance(term, Product):
            for position, factor in enumerate(term.factors):
                if forms := self.forms(factor):
                    for when, form in forms:
                        rewritten = times(form, without(term, position))
                        yield implies(when, equal(term, rewritten)), rewritten
                    return
            for position, factor in enumerate(term.factors):
                if factor.low == 1 == self.value(factor):
                    rest = without(term, position)
                    yield implies(factor == 1, equal(term, rest)), rest
        elif not isinstance(term, Sum):
            for when, form in self.forms(term):
                yield implies(when, equal(term, form)), form
