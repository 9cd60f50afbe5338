"""Recognises a division that is done by a multiplication and a shift.

By Granlund and Montgomery's theorem, if 2^32·p <= m·d <= 2^32·p + p, then n·m / (2^32·p) rounds
down to n / d for 0 <= n < 2^32. The premise is proved of the target's own m and p.
"""

import math
from collections import Counter
from functools import cache

from kernspec.proofs.algebra.cases import Cases
from kernspec.proofs.algebra.context import context_of
from kernspec.proofs.algebra.polynomials import inner_variable
from kernspec.proofs.algebra.rebuilding import substituted
from kernspec.spec.terms import (
    Bool,
    Int,
    Term,
    Variable,
    all_of,
    both,
    divide,
    high,
    multiply,
    subtract,
)
from kernspec.spec.terms.arithmetic import factorise, linear_form, product
from kernspec.spec.terms.cases import cases
from kernspec.spec.terms.nodes import Choice, Clamp, Node, Opaque, Quotient, nodes_under, same

WORD = 1 << 32
# Claims that a step of such a division fits, each with what implies it.
sufficient: dict[Bool, Bool] = {}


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
                given = both(divisor >= 1, divisor <= high(node.divisor))
                sufficient[as_signed(magic) < WORD] = given
                sufficient[total < WORD] = all_of([given, applies, dividend <= WORD // 2])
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
        is_near = (magic + WORD) * divisor <= (WORD + 1) * power
        return divisor if 0 <= magic < WORD and is_near else None
    most, power = high(power), power.inner if isinstance(power, Clamp) else power
    for node in reversed(nodes_under(magic)):
        if isinstance(node, Quotient) and isinstance(node.divisor, Term):
            own = node.divisor.inner if isinstance(node.divisor, Clamp) else node.divisor
            # Divisors of one size then share a proof, and one that is a product is no harder.
            parts = enumerate(part for part, _ in linear_form(own)[1])
            stand_ins: dict[Node, Int] = {part: stand_in(at, part) for at, part in parts}
            plain = (substituted(each, stand_ins) for each in (magic, power, own))
            return own if divides(*plain, most) or divides(magic, power, own, most) else None
    return None


def stand_in(number: int, part: Term) -> Variable:
    most = 1 << max(part.high - 1, 0).bit_length()
    return inner_variable(f"divisor {number}", min(part.low, 0), most, 0)


@cache
def divides(magic: Int, power: Int, divisor: Int, most: int) -> bool:
    excess = (magic + WORD) * divisor - WORD * power
    premise = all_of([magic >= 0, magic < WORD, excess >= 0, excess <= power])
    # The target has divided by it, which a run with zero does not get past.
    given = both(divisor >= 1, divisor <= most)
    ways = cases(power.arguments[1] if isinstance(power, Opaque) else power)
    return all(Cases().holds(context_of(frozenset([when, given])), premise) for when, _ in ways)
