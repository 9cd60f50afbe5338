"""What multiplying products out needs of terms, and of their meaning."""

from kernspec.proofs.solving.meanings import RealMeaning
from kernspec.spec.terms import Bool, Int, add, multiply
from kernspec.spec.terms.arithmetic import linear_form, product
from kernspec.spec.terms.nodes import Product


def times(term: Int, factor: Int) -> Int:
    """Multiplied out over a sum."""
    constant, parts = linear_form(term)
    total = multiply(factor, constant)
    for part, scale in parts:
        total = add(total, multiply(multiply(part, factor), scale))
    return total


def without(node: Product, position: int) -> Int:
    return product(node.factors[:position] + node.factors[position + 1 :])


class Monomials(RealMeaning):
    """Where a table is a factor, it stays one."""

    def few_values(self, term: Int) -> list[tuple[Bool, Int]]:
        return []
