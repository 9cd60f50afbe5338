"""Recognises a division that is done by a multiplication and a shift.

By Granlund and Montgomery's theorem, if 2^32·p <= m·d <= 2^32·p + p, then n·m / (2^32·p) rounds
down to n / d for 0 <= n < 2^32. The premise is proved of the target's own m and p.
"""

import math
from collections import Counter
from functools import cache

from kernspec.proofs.algebra.cases import Cases
from kernspec.proofs.algebra.context import context_of
from kernspec.spec.terms import Bool, Int, Term, all_of, both, divide, high, multiply, subtract
from kernspec.spec.terms.arithmetic import factorise, linear_form, product
from kernspec.spec.terms.cases import cases
from kernspec.spec.terms.nodes import Choice, Clamp, Opaque, Quotient, nodes_under, same

WORD = 1 << 32


@cache
def plain_quotient(node: Quotient) -> tuple[Int, Bool]:
    """For (n·magic / 2^32 + n) / power, with the condition under which it is the same. Any other
    quotient is left as it is."""
    total = as_signed(node.dividend)
    for part, scale in linear_form(total)[1]:
        if isinstance(part, Quotient) and scale == 1 and same(part.divisor, WORD):
            dividend, (own, factors) = subtract(total, part), factorise(part.dividend)
            whole: Int = math.prod((as_signed(each, dividend) for each in factors), start=own)
            magic = other_factor(whole, dividend)
            if magic is not None and (divisor := divisor_of(magic, node.divisor)) is not None:
                # Only the low word of n is multiplied, so `fitting` has it below 2^32.
                applies = both(dividend >= 0, divisor <= high(node.divisor))
                return divide(dividend, divisor), applies
    return node, True


def as_signed(term: Int, only: Int | None = None) -> Int:
    """A number that is read as unsigned is itself, if it is not negative."""
    if isinstance(term, Choice) and term.condition is (term.otherwise < 0):
        return term.otherwise if only is None or only is term.otherwise else term
    return term


def other_factor(whole: Int, known: Int) -> Int | None:
    (scale, factors), (known_scale, known_factors) = factorise(whole), factorise(known)
    if not known_scale:
        return None
    rest = product((Counter(factors) - Counter(known_factors)).elements())
    other = multiply(rest, scale // known_scale)
    return other if same(multiply(known, other), whole) else None


@cache
def divisor_of(magic: Int, power: Int) -> Int | None:
    """For a divisor that is no larger than the power can be."""
    if isinstance(magic, int) and isinstance(power, int):
        divisor = -(-WORD * power // (magic + WORD))
        return divisor if magic >= 0 and (magic + WORD) * divisor <= (WORD + 1) * power else None
    most, power = high(power), power.inner if isinstance(power, Clamp) else power
    ways = cases(power.arguments[1] if isinstance(power, Opaque) else power)
    for node in reversed(nodes_under(magic)):
        if isinstance(node, Quotient) and isinstance(node.divisor, Term):
            own = node.divisor.inner if isinstance(node.divisor, Clamp) else node.divisor
            excess = (magic + WORD) * own - WORD * power
            premise = all_of([magic >= 0, excess >= 0, excess <= power])
            # The target has divided by it, which a run with zero does not get past.
            given = both(own >= 1, own <= most)
            contexts = (context_of(frozenset([when, given])) for when, _ in ways)
            return own if all(Cases().holds(each, premise) for each in contexts) else None
    return None
