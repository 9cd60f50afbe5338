"""Products multiplied out, so that linear arithmetic can compare two counts of the same bytes."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

from kernspec.proofs.solving.meanings import RealMeaning, name
from kernspec.spec.terms import Bool, Int, add, both, equal, implies, multiply
from kernspec.spec.terms.arithmetic import factorise, linear_form, product
from kernspec.spec.terms.cases import arms
from kernspec.spec.terms.nodes import (
    Choice,
    Equal,
    Node,
    Product,
    Quotient,
    Remainder,
    Sum,
    Term,
    Variable,
)


def times(term: Int, factor: Int) -> Int:
    """Multiplied out over a sum."""
    constant, parts = linear_form(term)
    total = multiply(factor, constant)
    for part, scale in parts:
        total = add(total, multiply(multiply(part, factor), scale))
    return total


def without(node: Product, position: int) -> Int:
    return product(node.factors[:position] + node.factors[position + 1 :])


def forms(factor: Term) -> list[tuple[Bool, Int]]:
    """Simpler terms that it equals, each under a condition."""
    match factor:
        case Sum():
            return [(True, factor)]
        case Choice():
            return arms(factor)
        case Remainder(divisor=int()):
            return [(both(factor.dividend >= 0, factor.dividend < factor.divisor), factor.dividend)]
    return []


class Monomials(RealMeaning):
    """Where a table is a factor, it stays one."""

    def few_values(self, term: Int) -> list[tuple[Bool, Int]]:
        return []


class Polynomial(Monomials):
    def describe_product(self, node: Product, factors: list[str]) -> None:
        super().describe_product(node, factors)
        cases = [(at, forms(factor)) for at, factor in enumerate(node.factors) if forms(factor)][:1]
        plain = enumerate(() if cases else node.factors)
        cases += [(at, [(equal(each, 1), 1)]) for at, each in plain if isinstance(each, Variable)]
        for position, options in cases:
            for when, form in options:
                expanded = self(times(form, without(node, position)))
                self.facts.append(f"(=> {self(when)} (= {name(node)} {expanded}))")


def lemmas(nodes: Sequence[Node]) -> Iterator[Bool]:
    quotients = [each for each in nodes if isinstance(each, Quotient)]
    for left, right in itertools.combinations(quotients, 2):
        if isinstance(left.divisor, Term) and left.divisor is right.divisor:
            yield implies(equal(left.dividend, right.dividend), equal(left, right))
    for quotient in quotients:
        if isinstance(dividend := quotient.dividend, Product):
            for position, factor in enumerate(dividend.factors):
                if isinstance(factor, Variable):
                    taken_out = multiply(factor // quotient.divisor, without(dividend, position))
                    yield implies(factor % quotient.divisor == 0, equal(quotient, taken_out))
    yield from multiplied_equations(nodes)


def multiplied_equations(nodes: Sequence[Node]) -> Iterator[Bool]:
    """Each equation, times what some product multiplies one of its terms by."""
    products = [Counter(each.factors) for each in nodes if isinstance(each, Product)]
    for equation in (each for each in nodes if isinstance(each, Equal)):
        difference = add(equation.term, -equation.bound)
        parts = [Counter(factorise(part)[1]) for part, _ in linear_form(difference)[1]]
        for whole, part in itertools.product(products, parts):
            if part < whole:
                others = product((whole - part).elements())
                yield implies(equation, equal(times(difference, others), 0))
