"""Rules out a condition on sizes and offsets by algebra, one model of its relaxation at a time.

Linear arithmetic takes each product for a number of its own. Each round multiplies out the terms of
the fault as the last model has them, and multiplies what is known by what they have in common: that
i < n, say, by the size of one of n matrices.
"""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import suppress

from kernspec.proofs.solving.expansion import (
    Expansion,
    Monomial,
    Polynomial,
    TooLarge,
    cofactor,
    monomial,
    term_of,
)
from kernspec.proofs.solving.polynomials import times
from kernspec.proofs.solving.relaxation import Relaxation
from kernspec.proofs.solving.smt import Outcome
from kernspec.spec.terms import Bool, Int, all_of, at_most, both, equal, implies, less
from kernspec.spec.terms.arithmetic import linear_form, product
from kernspec.spec.terms.logic import conjuncts
from kernspec.spec.terms.nodes import (
    AtMost,
    Comparison,
    Node,
    Product,
    Quotient,
    Table,
    Term,
    nodes_under,
)

MOST_ROUNDS = 24
MOST_LEMMAS = 1200


def is_refuted(condition: Bool, fault: Bool) -> bool:
    """`fault` is the part whose terms are worth multiplying out."""
    lemmas: set[Bool] = {True}
    nodes, own = nodes_under(condition), nodes_under(fault)
    relaxation, certain = Relaxation(condition), conjuncts(condition)
    for _ in range(MOST_ROUNDS):
        value = relaxation.model()
        if isinstance(value, Outcome):
            return value is Outcome.IMPOSSIBLE
        # An axis of length 1 is a case of its own, so that is heeded only when all else is said.
        tiers = ((certain, False), (certain, True), (nodes, False))
        rounds = (Round(nodes, own, Expansion(nodes, value, e), is_wide) for e, is_wide in tiers)
        new = next((found for each in rounds if (found := each.lemmas - lemmas)), set())
        lemmas |= new
        if not new or len(lemmas) > MOST_LEMMAS:
            break
        relaxation.add(new)
    return False


class Round:
    def __init__(
        self, nodes: list[Node], own: list[Node], expansion: Expansion, is_wide: bool
    ) -> None:
        self.value, self.expansion = expansion.value, expansion
        self.lemmas: set[Bool] = set()
        self.explained: set[Term] = set()
        self.monomials: dict[Monomial, None] = {}
        for node in own:
            if isinstance(node, Product | Quotient):
                with suppress(TooLarge):
                    self.monomials |= dict.fromkeys(self.expansion.of(node))
                    self.explain(node)
        for each in list(self.monomials):
            with suppress(TooLarge):
                self.undo_division(each)
        for node in (each for each in nodes if is_wide and isinstance(each, Quotient)):
            with suppress(TooLarge):
                self.widen(node)
        self.plain = {without_tables(each): None for each in self.monomials}
        for node in (each for each in nodes if isinstance(each, AtMost)):
            with suppress(TooLarge):
                self.enclose(self.expansion.of(node.term))
        for each in self.monomials:
            self.bound(each)
        for node in nodes:
            with suppress(TooLarge):
                if isinstance(node, Comparison):
                    self.compare(node)
                elif isinstance(node, Quotient) and isinstance(node.divisor, Term):
                    self.divide(node)
        self.lemmas.update(self.orderings())

    def explain(self, term: Int) -> None:
        """States every step from a term to its polynomial."""
        for part, _ in linear_form(term)[1]:
            if part not in self.explained:
                self.explained.add(part)
                for lemma, rewritten in self.expansion.steps(part):
                    self.lemmas.add(lemma)
                    self.explain(rewritten)
                if isinstance(part, Quotient) and self.expansion.forms(part):
                    self.explain(part.dividend)
                    self.explain(part.divisor)

    def undo_division(self, factors: Monomial) -> None:
        """A stride in bytes is divided by a size, multiplied by an index, and scaled back."""
        for part in (each for each in factors if isinstance(each, Quotient)):
            if factors[1:] and isinstance(part.divisor, int):
                rest = product(cofactor(factors, (part,)) or ())
                whole, rounded = times(part.dividend, rest), product(factors) * part.divisor
                near = both(
                    at_most(rounded, whole), at_most(whole, rounded + rest * (part.divisor - 1))
                )
                self.lemmas.add(implies(at_most(0, rest), near))
                self.monomials |= dict.fromkeys(self.expansion.of(whole))
                self.explain(whole)

    def widen(self, node: Quotient) -> None:
        """Where the fault has a divisor as a factor, the dividend in its place may bound it."""
        used = self.expansion.of(node * node.divisor)
        for part, whole in itertools.product(filter(None, used), list(self.monomials)):
            if isinstance(node.divisor, Term) and (rest := cofactor(whole, part)) is not None:
                larger = self.expansion.of(times(node.dividend, product(rest)))
                self.monomials |= dict.fromkeys(larger)

    def enclose(self, limited: Polynomial) -> None:
        """What limits a tensor also limits the part of it that the fault speaks of."""
        wholes = (each for each in limited if each not in self.monomials)
        for whole, part in itertools.product(wholes, self.monomials):
            rest = 2 < len(part) < len(whole) and cofactor(whole, part)
            if rest and all(self.value(each) > 0 for each in rest):
                self.plain[without_tables(whole)] = None
                inside = at_most(product(part), product(whole))
                signs = all_of([at_most(0, product(part)), *(less(0, each) for each in rest)])
                self.lemmas.add(implies(signs, inside))

    def bound(self, factors: Monomial) -> None:
        """A count of bytes and a count of values differ by what a type's tables can hold."""
        plain = without_tables(factors)
        tables, rest = product(cofactor(factors, plain) or ()), product(plain)
        if plain and isinstance(tables, Term):
            whole = product(factors)
            within = both(at_most(rest * tables.low, whole), at_most(whole, rest * tables.high))
            self.lemmas.add(implies(at_most(0, rest), within))

    def compare(self, node: Comparison) -> None:
        difference = node.term - node.bound
        if isinstance(node, AtMost):
            self.multiply(difference if self.value(node) else 1 - difference, is_equation=False)
        elif self.value(node):
            self.multiply(difference, is_equation=True)

    def divide(self, node: Quotient) -> None:
        excess = node * node.divisor - node.dividend
        if self.multiply(excess, is_equation=False):
            self.lemmas.add(at_most(excess, 0))

    def multiply(self, difference: Int, is_equation: bool) -> bool:
        """Takes a difference that is zero, or at most zero. True if it bears on the fault."""
        whole = self.expansion.of(difference)
        shared = common_factors(whole)
        core = {cofactor(each, shared) or (): scale for each, scale in whole.items()}
        relation, is_useful = equal if is_equation else at_most, False
        for factors in self.multipliers(core):
            scaled = term_of({monomial(each + factors): scale for each, scale in core.items()})
            known = both(relation(term_of(whole), 0), at_most(0, product(factors)))
            self.lemmas.add(implies(known, relation(scaled, 0)))
            self.explain(scaled)
            is_useful = True
        alike = [each for each in whole if each[1:] and without_tables(each) in self.plain]
        for each in alike:
            self.bound(each)
        if is_useful := is_useful or bool(alike):
            self.explain(difference)
        return is_useful

    def multipliers(self, core: Polynomial) -> Iterator[Monomial]:
        """Those that turn all of its monomials but the constant into ones of the fault."""
        first, *others = [each for each in core if each] or [()]
        for whole in self.monomials if first else ():
            factors = cofactor(whole, first)
            if factors is None or not (others or first[1:] or factors in self.monomials):
                continue
            if all(monomial(each + factors) in self.monomials for each in others):
                yield factors

    def orderings(self) -> Iterator[Bool]:
        """Where two monomials share factors, and the model orders them otherwise than the rests."""
        value = self.value
        for left, right in itertools.permutations(self.monomials, 2):
            shared = common_factors([left, right])
            if 0 < len(shared) < len(left):
                unit, less_one, more = product(shared), product(left), product(right)
                a, b = (product(cofactor(each, shared) or ()) for each in (left, right))
                for lemma in (
                    implies(at_most(a, b), at_most(less_one, more)),
                    implies(less(a, b), at_most(less_one + unit, more)),
                ):
                    if not value(lemma):
                        yield lemma


def without_tables(factors: Monomial) -> Monomial:
    return tuple(each for each in factors if not isinstance(each, Table))


def common_factors(monomials: Iterable[Monomial]) -> Monomial:
    """Only positive ones, which can be divided by."""
    first, *others = [*monomials] or [()]
    shared: Monomial = ()
    for factor in first:
        if factor.low > 0 and all(cofactor(each, (*shared, factor)) is not None for each in others):
            shared += (factor,)
    return shared
