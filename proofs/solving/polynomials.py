"""What multiplying products out needs of terms, and of their meaning."""

from collections import Counter
from collections.abc import Iterable

from kernspec.proofs.solving.meanings import RealMeaning
from kernspec.spec.terms import Bool, Int, add, multiply
from kernspec.spec.terms.arithmetic import from_linear_form, linear_form, product
from kernspec.spec.terms.nodes import Product, Sum, Term


def times(term: Int, factor: Int) -> Int:
    """Multiplied out over a sum."""
    constant, parts = linear_form(term)
    total = multiply(factor, constant)
    for part, scale in parts:
        total = add(total, multiply(multiply(part, factor), scale))
    return total


def without(node: Product, position: int) -> Int:
    return product(node.factors[:position] + node.factors[position + 1 :])


def combination(scaled: Iterable[tuple[Int, int]]) -> Int:
    """Their sum, in which a table cancels against its twin, as it would not if it were scaled."""
    total, scales = 0, Counter[Term]()
    for term, scale in scaled:
        constant, parts = linear_form(term)
        total += constant * scale
        scales.update({part: each * scale for part, each in parts})
    return from_linear_form(total, scales.items())


def telescoped(term: Int) -> Int:
    """The extent of a dense tensor, a + a * (b - 1) + a * b * (c - 1), is one product."""
    parts = linear_form(term)[1]
    for part, scale in parts if parts[1:] else ():
        if not isinstance(part, Product):
            continue
        for at, factor in enumerate(part.factors):
            if isinstance(factor, Sum) and factor.constant:
                rest, shift = without(part, at), factor.constant
                changes = ((part, -scale), ((factor - shift) * rest, scale), (rest, scale * shift))
                other = combination([(term, 1), *changes])
                if len(linear_form(other)[1]) < len(parts):
                    return telescoped(other)
    return term


class Monomials(RealMeaning):
    """Where a table is a factor, it stays one."""

    def few_values(self, term: Int) -> list[tuple[Bool, Int]]:
        return []
