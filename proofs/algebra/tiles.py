"""Bounds a product of sizes by what is known of the number of its tiles.

Elimination goes from quotients to their dividends, so it cannot find such a bound. It can show
that a larger product would have too many tiles.
"""

import math
from bisect import bisect_left
from functools import cache

from kernspec.proofs.algebra.cases import is_lemma
from kernspec.proofs.algebra.rebuilding import substituted
from kernspec.proofs.algebra.unwrapping import unwrapped
from kernspec.spec.terms import Bool, Int, Term, Variable, all_of, high, negate
from kernspec.spec.terms.arithmetic import factorise, linear_form, product
from kernspec.spec.terms.nodes import AtMost, Choice, Not, Product, Quotient, Remainder

LIMITS = [1 << bits for bits in (12, 16, 20, 22, 24, 26, 28, 30)]


@cache
def side_from(fact: Bool) -> Bool:
    """What follows, if it says that something is left over after a division by one of two terms."""
    left = fact.inner.term if isinstance(fact, Not) and isinstance(fact.inner, AtMost) else None
    if not (isinstance(left, Remainder) and isinstance(choice := unwrapped(left.divisor), Choice)):
        return True
    arms = ((choice.condition, choice.then), (negate(choice.condition), choice.otherwise))
    return all_of(negate(when) for when, arm in arms if substituted(fact, {choice: arm}) is False)


@cache
def limit_from(fact: Bool) -> Bool:
    """What follows, if it says that a count of tiles is at most some other term, or some share
    of one."""
    comparison = fact.inner if isinstance(fact, Not) else fact
    parts = linear_form(comparison.term)[1] if isinstance(comparison, AtMost) else ()
    counts = [part for part, scale in parts if (scale > 0) == (comparison is fact)]
    if len(counts) != 1:
        return True
    if isinstance(share := counts[0], Quotient) and isinstance(share.divisor, Term):
        counts = list(factorise(share.dividend)[1])
    elif len(parts) != 2:
        return True
    size: Int = math.prod(tiled(each) for count in counts for each in factorise(count)[1])
    limits = [size <= n for n in LIMITS if size is not product(counts) and n < high(size)]

    def follows(limit: Bool) -> bool:
        return is_lemma(frozenset([negate(limit)]), negate(fact))

    if not (limits and follows(limits[-1])):
        return True
    tightest = limits[bisect_left(limits[:-1], True, key=follows)]
    return tightest if follows(tightest) else limits[-1]


def tiled(count: Term) -> Int:
    if isinstance(count, Quotient) and isinstance(count.divisor, int):
        return count.dividend - linear_form(count.dividend)[0]
    return count


@cache
def limits_on_factors(fact: Bool) -> Bool:
    """What follows for each size in a product of positive factors, if it bounds that product."""
    if not (isinstance(fact, AtMost) and isinstance(fact.term, Product)):
        return True
    factors = fact.term.factors
    sizes = (each for each in factors if isinstance(each, Variable))
    return any(each.low < 1 for each in factors) or all_of(e <= fact.bound for e in sizes)
