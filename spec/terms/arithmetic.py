"""Building integer terms, in a normal form and with tight bounds."""

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache

from kernspec.spec import terms
from kernspec.spec.terms.choices import choose, leaf_by_leaf, table
from kernspec.spec.terms.limits import limited_by
from kernspec.spec.terms.logic import by_serial
from kernspec.spec.terms.nodes import (
    Choice,
    Clamp,
    Int,
    Opaque,
    Product,
    Quotient,
    Remainder,
    Sum,
    Table,
    Term,
    Variable,
    high,
    low,
    same,
)

sum_of = cache(Sum)
# A choice this large is divided arm by arm, so that rounding an address up keeps its base in view.
ADDRESS_LIKE = 1 << 60


def variable(name: str, values: range | Iterable[int]) -> Int:
    """A new variable: any integer of a range, or one of a few listed values."""
    if isinstance(values, range):
        last = values.stop - 1
        return last if values.start == last else Variable(name, values.start, last)
    listed = tuple(values)
    return table(Variable(name, min(listed), max(listed), listed), listed)


@cache
def shared_variable(name: str, values: range | tuple[int, ...]) -> Int:
    """The same variable for all who ask alike, so that two traces can be compared."""
    return variable(name, values)


def look_up(entries: Mapping[int, int], key: Int) -> Int:
    """The entry for an enumeration's value."""
    found = leaf_by_leaf(lambda value, _: entries[value], key, 0)
    if found is None:
        raise TypeError("only an enumeration can be looked up")
    return found


def linear_form(term: Int) -> tuple[int, tuple[tuple[Term, int], ...]]:
    if isinstance(term, int):
        return term, ()
    return (term.constant, term.parts) if isinstance(term, Sum) else (0, ((term, 1),))


def from_linear_form(constant: int, parts: Iterable[tuple[Term, int]]) -> Int:
    kept = sorted((part for part in parts if part[1]), key=lambda part: part[0].serial)
    if not kept:
        return constant
    if len(kept) == 1:
        term, coefficient = kept[0]
        if (constant, coefficient) == (0, 1):
            return term
        folded = leaf_by_leaf(lambda leaf, _: leaf * coefficient + constant, term, 0)
        if folded is not None:
            return folded
    return sum_of(constant, tuple(kept))


@cache
def add(left: Int, right: Int) -> Int:
    folded = leaf_by_leaf(operator.add, left, right)
    if folded is not None:
        return folded
    left_constant, left_parts = linear_form(left)
    right_constant, right_parts = linear_form(right)
    coefficients = dict(left_parts)
    for part, coefficient in right_parts:
        coefficients[part] = coefficients.get(part, 0) + coefficient
    return from_linear_form(left_constant + right_constant, coefficients.items())


def subtract(left: Int, right: Int) -> Int:
    if isinstance(right, int):
        return add(left, -right)
    if isinstance(left, Table) and isinstance(right, Table) and left.variable is right.variable:
        return add(left, multiply(right, -1))
    constant, parts = linear_form(right)
    # Negated as a sum even if it is a table or a choice, so that it cancels against its twin.
    return add(left, sum_of(-constant, tuple((part, -scale) for part, scale in parts)))


@cache
def multiply(left: Int, right: Int) -> Int:
    folded = leaf_by_leaf(operator.mul, left, right)
    if folded is not None:
        return folded
    if isinstance(left, int):
        left, right = right, left
    if isinstance(right, int):
        constant, parts = linear_form(left)
        return from_linear_form(constant * right, ((part, scale * right) for part, scale in parts))
    (left_scale, lefts), (right_scale, rights) = factorise(left), factorise(right)
    return multiply(product(lefts + rights), left_scale * right_scale)


def factorise(term: Int) -> tuple[int, tuple[Term, ...]]:
    if isinstance(term, int):
        return term, ()
    scale = 1
    if isinstance(term, Sum) and term.constant == 0 and len(term.parts) == 1:
        term, scale = term.parts[0]
    return scale, term.factors if isinstance(term, Product) else (term,)


def product(factors: Iterable[Term]) -> Int:
    ordered = tuple(sorted(factors, key=by_serial))
    if len(ordered) < 2:
        return ordered[0] if ordered else 1
    return product_of(ordered)


@cache
def product_of(factors: tuple[Term, ...]) -> Term:
    least = most = 1
    for factor in factors:
        corners = [a * b for a in (least, most) for b in (factor.low, factor.high)]
        least, most = min(corners), max(corners)
    for budget, others in limited_by(factors):
        most = min(most, max(least, budget // math.prod(other.low for other in others)))
    return Product(factors, least, max(least, min([most, *rounded_down(factors)])))


def rounded_down(factors: tuple[Term, ...]) -> Iterator[int]:
    """Bounds on a product that has n / d * d in it, which is at most n."""
    for part in factors if all(each.low >= 0 for each in factors) else ():
        if (
            isinstance(part, Quotient)
            and isinstance(part.divisor, Term)
            and low(part.dividend) >= 0
        ):
            scale, own = factorise(part.divisor)
            rest = Counter(factors)
            rest.subtract((part, *own))
            if min(rest.values()) >= 0:
                yield high(part.dividend) // scale * math.prod(e.high for e in rest.elements())


def positive(divisor: Int) -> Int:
    return clamp(divisor, 1, max(1, high(divisor)))


def exact_quotient(dividend: Int, divisor: Int) -> Int | None:
    """The quotient, if the divisor is visibly one of the dividend's factors."""
    (scale, factors), (divisor_scale, divisor_factors) = factorise(dividend), factorise(divisor)
    if scale % divisor_scale:
        return None
    left = list(factors)
    for factor in divisor_factors:
        position = next((index for index, each in enumerate(left) if each is factor), None)
        if position is None:
            return None
        del left[position]
    return multiply(product(left), scale // divisor_scale)


@cache
def divide(dividend: Int, divisor: Int) -> Int:
    """Rounds down. A divisor below 1 counts as 1, so that the term always has a value."""
    divisor = positive(divisor)
    folded = leaf_by_leaf(operator.floordiv, dividend, divisor)
    if folded is None:
        folded = exact_quotient(dividend, divisor)
    if folded is not None:
        return folded
    if isinstance(divisor, int):
        constant, parts = linear_form(dividend)
        for position, (part, scale) in enumerate(parts):
            if isinstance(part, Choice) and part.high >= ADDRESS_LIKE:
                others = from_linear_form(constant, parts[:position] + parts[position + 1 :])
                arms = (add(others, multiply(arm, scale)) for arm in (part.then, part.otherwise))
                return choose(part.condition, *(divide(arm, divisor) for arm in arms))
        whole = [(part, scale // divisor) for part, scale in parts if scale % divisor == 0]
        if whole or not 0 <= constant < divisor:
            rest = from_linear_form(constant % divisor, (p for p in parts if p[1] % divisor))
            return add(from_linear_form(constant // divisor, whole), divide(rest, divisor))
    ends = (low(dividend), high(dividend))
    corners = [end // by for end in ends for by in (low(divisor), high(divisor))]
    least, most = min(corners), max(corners)
    if least == 0 and is_at_least(dividend, divisor):
        least = 1  # the idiom (n + d - 1) / d
    if (bound := most_parts(dividend, divisor)) is not None:
        most = min(most, high(bound))
    return least if least >= most else Quotient(dividend, divisor, least, most)


def is_at_least(term: Int, other: Int) -> bool:
    """Plainly so, even where a sum was clamped because its overflow ends the run."""
    match linear_form(term):
        case constant, [(Clamp() as part, 1)] if part.high + constant >= high(other):
            term = part.inner + constant
    return low(subtract(term, other)) >= 0


def most_parts(dividend: Int, divisor: Int) -> Int | None:
    """The bound w on ceil(n / ceil(n / w)), which splits n evenly, if this quotient is that."""
    if not isinstance(divisor, Quotient):
        return None
    whole = subtract(dividend, divisor)
    alike = same(whole, subtract(divisor.dividend, divisor.divisor))
    return divisor.divisor if alike and low(whole) >= 0 else None


@cache
def remainder(dividend: Int, divisor: Int) -> Int:
    """Never negative. A divisor below 1 counts as 1."""
    divisor = positive(divisor)
    folded = leaf_by_leaf(operator.mod, dividend, divisor)
    if folded is not None:
        return folded
    if exact_quotient(dividend, divisor) is not None:
        return 0
    if low(dividend) >= 0 and high(dividend) < low(divisor):
        return dividend
    if isinstance(divisor, int):
        turns = low(dividend) // divisor
        if turns == high(dividend) // divisor:
            return add(dividend, -turns * divisor)
        simpler = congruent(dividend, divisor)
        if simpler is not dividend:
            return remainder(simpler, divisor)
    most = high(divisor) - 1
    return Remainder(
        dividend, divisor, 0, min(most, high(dividend)) if low(dividend) >= 0 else most
    )


def congruent(term: Int, modulus: int) -> Int:
    """A simpler term with the same remainder."""
    constant, parts = linear_form(term)
    kept: list[Int] = []
    for part, scale in parts:
        inner = part.divisor if isinstance(part, Remainder) else None
        if isinstance(part, Remainder) and isinstance(inner, int) and scale * inner % modulus == 0:
            kept.append(multiply(part.dividend, scale))
        elif scale * alignment(part) % modulus:
            kept.append(from_linear_form(0, [(part, scale)]))
    total: Int = constant % modulus
    for each in kept:
        total = add(total, each)
    return total


@cache
def alignment(term: Int) -> int:
    """A number that visibly divides every value of the term."""
    if isinstance(term, int):
        return abs(term)
    if isinstance(term, Sum):
        return math.gcd(term.constant, *(scale * alignment(part) for part, scale in term.parts))
    if isinstance(term, Table):
        return math.gcd(*term.entries)
    if isinstance(term, Choice):
        return math.gcd(alignment(term.then), alignment(term.otherwise))
    return math.prod(map(alignment, term.factors)) if isinstance(term, Product) else 1


@cache
def clamp(term: Int, least: int, most: int) -> Int:
    if least <= low(term) and high(term) <= most:
        return term
    folded = leaf_by_leaf(lambda leaf, _: min(max(leaf, least), most), term, 0)
    if folded is not None:
        return folded
    assert isinstance(term, Term)
    least, most = min(max(term.low, least), most), max(min(term.high, most), least)
    return least if least == most else Clamp(term, least, most)


def smaller(left: Int, right: Int) -> Int:
    return choose(terms.less(right, left), right, left)


def larger(left: Int, right: Int) -> Int:
    return choose(terms.less(left, right), right, left)


@cache
def opaque(function: Callable[..., int], arguments: tuple[Int, ...], least: int, most: int) -> Int:
    """`function(*arguments)`, whose results lie between `least` and `most`."""
    if all(isinstance(argument, int) for argument in arguments):
        return function(*arguments)
    if len(arguments) <= 2:
        left, right = (*arguments, 0)[:2]
        folded = leaf_by_leaf(lambda *leaves: function(*leaves[: len(arguments)]), left, right)
        if folded is not None:
            return folded
    return Opaque(function, arguments, least, most)
