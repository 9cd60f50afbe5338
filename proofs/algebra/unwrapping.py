"""Machine arithmetic as plain arithmetic, and the condition under which the two agree.

They agree if no signed operation overflows, and no size or position loses bits when it is read
as 32 or 64 bits. A negative number that is read as unsigned keeps its machine value. So does
anything narrower, and anything that is made only of data and of small counters.
"""

from functools import cache, reduce
from typing import Any

from kernspec.proofs.algebra.context import context_of
from kernspec.proofs.algebra.division import plain_quotient
from kernspec.proofs.algebra.polynomials import DATA, Inner, variables_in
from kernspec.proofs.algebra.rebuilding import Either, rebuilt
from kernspec.spec.terms import (
    Bool,
    Int,
    Variable,
    add,
    all_of,
    both,
    choose,
    high,
    low,
    multiply,
    remainder,
)
from kernspec.spec.terms.arithmetic import factorise, linear_form, product
from kernspec.spec.terms.logic import branch
from kernspec.spec.terms.nodes import Choice, Clamp, Node, Quotient, Remainder, Sum, same

WORDS = (1 << 32, 1 << 64)
SMALL = 1 << 16  # values of a thread's index, or of a short loop's counter


def is_size(variable: Variable) -> bool:
    if not isinstance(variable, Inner):
        return variable.name[0] != "?"  # which is padding, or what else the host leaves open
    return variable.level != DATA and variable.high >= SMALL


def is_wrap(node: Node) -> bool:
    is_word = (
        isinstance(node, Remainder) and isinstance(node.divisor, int) and node.divisor in WORDS
    )
    return is_word and any(map(is_size, variables_in(node)))


@cache
def low_word(term: Int, word: int, centre: int = 0) -> Int:
    """A congruent term without the other fields of a structure that shares its register."""
    constant, parts = linear_form(term)
    half = word // 2
    total: Int = (constant - centre + half) % word - half + centre
    for part, scale in parts:
        own: Int = part
        if isinstance(part, Choice) and max(part.high, -part.low) >= half:
            own = choose(part.condition, low_word(part.then, word), low_word(part.otherwise, word))
        elif isinstance(part, Remainder) and isinstance(by := part.divisor, int) and not by % word:
            own = low_word(part.dividend, word, by // 4 % word)
        total = add(total, multiply(own, scale if scale % word else 0))
    rest = linear_form(total)[0]
    return add(total, (rest - centre + half) % word - half + centre - rest)


def reading(wrap: Remainder) -> tuple[Int, int, bool]:
    """The plain value, the size of a word, and whether half a word was added to read a sign."""
    word = wrap.divisor
    assert isinstance(word, int)
    inner = low_word(wrap.dividend, word, word // 4)
    return inner, word, linear_form(inner)[0] >= word // 4


def unwrapped(term: Either) -> Either:
    return term if isinstance(term, int) else _unwrapped(term)


@cache
def _unwrapped(node: Node) -> Any:
    if isinstance(node, Clamp):
        return unwrapped(node.inner)
    if isinstance(node, Remainder) and is_wrap(node):
        inner, word, is_signed = reading(node)
        value = unwrapped(inner)
        return value if is_signed or is_natural(value) else choose(value < 0, value + word, value)
    made = rebuilt(node, _unwrapped)
    if isinstance(made, Quotient):
        upper = upper_word(made.dividend) if same(made.divisor, WORDS[0]) else None
        return plain_quotient(made)[0] if upper is None else upper
    return with_remainders(made) if isinstance(made, Sum) else made


@cache
def is_natural(value: Int) -> bool:
    """Whether it is never negative, whatever its bounds say."""
    context = context_of(frozenset())
    return low(value) >= 0 or context.inequalities.shows(context.of(value))


def upper_word(pair: Int) -> Int | None:
    """Of two fields that share a register, if the lower one plainly cannot reach into it."""
    constant, parts = linear_form(pair)
    upper: Int = constant // WORDS[0]
    lower: Int = constant % WORDS[0]
    for part, scale in parts:
        if scale % WORDS[0] == 0:
            upper += part * (scale // WORDS[0])
        elif isinstance(part, Choice) and scale == 1 and part.high >= WORDS[0]:
            then, otherwise = upper_word(part.then), upper_word(part.otherwise)
            if then is None or otherwise is None:
                return None
            upper += choose(part.condition, then, otherwise)
            arms = (part.then - then * WORDS[0], part.otherwise - otherwise * WORDS[0])
            lower += choose(part.condition, *arms)
        else:
            lower += part * scale
    return upper if low(lower) >= 0 and high(lower) < WORDS[0] else None


@cache
def fitting(node: Node | int) -> Bool:
    """That no wrap on the way to it loses bits. Overflows are events of their own."""
    if isinstance(node, int):
        return True
    if isinstance(node, Remainder) and is_wrap(node):
        inner, word, is_signed = reading(node)
        value = unwrapped(inner)
        return all_of([fitting(inner), value >= (0 if is_signed else -word // 2), value < word])
    if isinstance(node, Choice):
        arms = branch(unwrapped(node.condition), fitting(node.then), fitting(node.otherwise))
        return both(fitting(node.condition), arms)
    made = rebuilt(node, _unwrapped) if isinstance(node, Quotient) else None
    applies = plain_quotient(made)[1] if isinstance(made, Quotient) else True
    return all_of([applies, *map(fitting, node.operands())])


@cache
def narrow_wraps(node: Node | int) -> frozenset[Node]:
    if isinstance(node, int):
        return frozenset()
    is_own = isinstance(node, Remainder) and is_wrap(node) and node.divisor == WORDS[0]
    return frozenset([node] if is_own else ()).union(*map(narrow_wraps, node.operands()))


def with_remainders(total: Int) -> Int:
    """n - n / d * d has far tighter bounds as n % d."""
    for part, scale in linear_form(total)[1]:
        for quotient in factorise(part)[1] if scale < 0 else ():
            if isinstance(quotient, Quotient):
                dividend, divisor = quotient.dividend, quotient.divisor
                divisor = divisor.inner if isinstance(divisor, Clamp) else divisor
                own, factors = factorise(whole := multiply(quotient, divisor))
                if product(factors) is part and scale % own == 0:
                    terms = (remainder(dividend, divisor), whole, multiply(dividend, -1))
                    other = reduce(add, (multiply(each, -scale // own) for each in terms), total)
                    if len(linear_form(other)[1]) < len(linear_form(total)[1]):
                        return with_remainders(other)
    return total
