"""Bounds on products that follow from a limit on the size of a tensor.

Each dimension may be large, but not all at once. So a count of tiles such as
ceil(queries / 8) * heads fits an int, although the product of its factors' bounds does not.
"""

import math
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from functools import cache

from kernspec.spec.terms.nodes import (
    Choice,
    Clamp,
    Int,
    Product,
    Quotient,
    Sum,
    Term,
    Variable,
    low,
)


def limit_product(factors: tuple[Int, ...], most: int) -> None:
    """Restricts the domain to inputs where these positive variables multiply to at most `most`.

    Call it before any term is built from them.
    """
    variables = tuple(factor for factor in factors if isinstance(factor, Variable))
    most //= math.prod(factor for factor in factors if isinstance(factor, int))
    for each in variables:
        each.limits.append((variables, most))


@cache
def ceiling(term: Term) -> tuple[Fraction, tuple[Variable, ...]]:
    """A scale and positive variables whose product is at least this non-negative term."""
    if isinstance(term, Variable) and term.limits:
        return Fraction(1), (term,)
    if isinstance(term, Product) and all(factor.low >= 0 for factor in term.factors):
        return ceiling_of_product(term.factors)
    if isinstance(term, Clamp) and term.inner.low >= term.low:
        return ceiling(term.inner)
    if isinstance(term, Choice) and min(low(term.then), low(term.otherwise)) >= 0:
        arms = (ceiling(arm) for arm in (term.then, term.otherwise) if isinstance(arm, Term))
        match sorted(arms, key=lambda arm: len(arm[1])):
            case [(scale, fewer), (other, more)] if fewer and Counter(fewer) <= Counter(more):
                return max(scale, other), more
    if isinstance(term, Quotient) and isinstance(term.dividend, Term) and term.dividend.low >= 0:
        scale, variables = ceiling(term.dividend)
        return scale / low(term.divisor), variables
    if isinstance(term, Sum):
        for part, coefficient in term.parts:
            scale, variables = ceiling(part) if part.low >= 0 < coefficient else (Fraction(), ())
            if variables:
                rest = term.high - coefficient * part.high
                return scale * coefficient + max(rest, 0), variables
    return Fraction(term.high), ()


def ceiling_of_product(factors: tuple[Term, ...]) -> tuple[Fraction, tuple[Variable, ...]]:
    scale, variables = Fraction(1), list[Variable]()
    for factor in factors:
        factor_scale, factor_variables = ceiling(factor)
        scale *= factor_scale
        variables += factor_variables
    return scale, tuple(variables)


def limited_by(factors: tuple[Term, ...]) -> Iterator[tuple[int, tuple[Variable, ...]]]:
    """Pairs (budget, others): the product of `factors` and `others` is at most `budget`."""
    if any(factor.low < 0 for factor in factors):
        return
    scale, variables = ceiling_of_product(factors)
    for limited, most in {id(each[0]): each for v in variables for each in v.limits}.values():
        others = dict.fromkeys(limited, True)
        outside = math.prod(each.high for each in variables if not others.pop(each, False))
        yield math.floor(scale * most * outside), tuple(others)
