"""Bounds a product of sizes by what is known of the number of its tiles.

Elimination goes from quotients to their dividends, so it cannot find such a bound. It can show
that a larger product would have too many tiles.
"""

import math
from bisect import bisect_left
from functools import cache

from kernspec.proofs.algebra.cases import is_lemma
from kernspec.spec.terms import Bool, Int, Term, high, negate
from kernspec.spec.terms.arithmetic import factorise, linear_form
from kernspec.spec.terms.nodes import AtMost, Not, Quotient

LIMITS = [1 << bits for bits in (12, 16, 20, 22, 24, 26, 28, 30)]


@cache
def limit_from(fact: Bool) -> Bool:
    """What follows, if it says that a count of tiles is at most some other term."""
    comparison = fact.inner if isinstance(fact, Not) else fact
    parts = linear_form(comparison.term)[1] if isinstance(comparison, AtMost) else ()
    counts = [part for part, scale in parts if (scale > 0) == (comparison is fact)]
    if len(parts) != 2 or len(counts) != 1:
        return True
    size: Int = math.prod(map(tiled, factorise(counts[0])[1]))
    limits = [size <= n for n in LIMITS if size is not counts[0] and n < high(size)]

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
