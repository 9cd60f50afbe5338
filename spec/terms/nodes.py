"""The kinds of term. Build them with the functions beside this file, never directly.

Equal terms are one object, so `is` compares them and `==` builds a condition. Every term has a
value for every input, and `low` and `high` bound it over the whole domain, whatever the path.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Container, Mapping
from typing import Any, NoReturn, TypeAlias

from kernspec.spec import terms

serials = itertools.count()


class Node:
    __slots__ = ("serial",)
    serial: int  # creation order: operands come before what is made of them

    def __bool__(self) -> NoReturn:
        raise TypeError("a term has no truth value: use all_of, any_of, negate, implies or choose")

    def operands(self) -> tuple[Int | Bool, ...]:
        raise NotImplementedError

    def compute(self, *operands: Any) -> int:
        """The value, given the values of `operands()`."""
        raise NotImplementedError


class Term(Node):
    """An integer that depends on the input."""

    __slots__ = ("high", "low")
    __hash__ = object.__hash__

    def __init__(self, low: int, high: int) -> None:
        self.serial = next(serials)
        self.low = low
        self.high = high

    def __add__(self, other: Int) -> Int:
        return terms.add(self, other)

    def __sub__(self, other: Int) -> Int:
        return terms.subtract(self, other)

    def __rsub__(self, other: Int) -> Int:
        return terms.subtract(other, self)

    def __neg__(self) -> Int:
        return terms.subtract(0, self)

    def __mul__(self, other: Int) -> Int:
        return terms.multiply(self, other)

    def __floordiv__(self, other: Int) -> Int:
        return terms.divide(self, other)

    def __rfloordiv__(self, other: Int) -> Int:
        return terms.divide(other, self)

    def __mod__(self, other: Int) -> Int:
        return terms.remainder(self, other)

    def __rmod__(self, other: Int) -> Int:
        return terms.remainder(other, self)

    def __le__(self, other: Int) -> Bool:
        return terms.at_most(self, other)

    def __lt__(self, other: Int) -> Bool:
        return terms.less(self, other)

    def __ge__(self, other: Int) -> Bool:
        return terms.at_most(other, self)

    def __gt__(self, other: Int) -> Bool:
        return terms.less(other, self)

    def __eq__(self, other: Int) -> Bool:  # type: ignore[override]
        return terms.equal(self, other)

    def __ne__(self, other: Int) -> Bool:  # type: ignore[override]
        return terms.negate(terms.equal(self, other))

    __radd__ = __add__
    __rmul__ = __mul__


class Variable(Term):
    """An input, or a value that nothing is known about."""

    __slots__ = ("limits", "name", "values")

    def __init__(self, name: str, low: int, high: int, values: tuple[int, ...] = ()) -> None:
        super().__init__(low, high)
        self.name = name
        self.values = values  # of an enumeration, which other terms see only through tables
        self.limits: list[tuple[tuple[Variable, ...], int]] = []  # (factors, largest product)

    def operands(self) -> tuple[()]:
        return ()

    def __repr__(self) -> str:
        return self.name


class Table(Term):
    """A function of one enumeration, entry by entry."""

    __slots__ = ("entries", "variable")

    def __init__(self, variable: Variable, entries: tuple[int, ...]) -> None:
        super().__init__(min(entries), max(entries))
        self.variable = variable
        self.entries = entries

    def operands(self) -> tuple[Int]:
        return (self.variable,)

    def compute(self, *operands: int) -> int:
        return self.entries[self.variable.values.index(operands[0])]


class Sum(Term):
    """`constant` plus each part times its coefficient. No part is a sum."""

    __slots__ = ("constant", "parts")

    def __init__(self, constant: int, parts: tuple[tuple[Term, int], ...]) -> None:
        least = most = constant
        for part, coefficient in parts:
            least += coefficient * (part.low if coefficient > 0 else part.high)
            most += coefficient * (part.high if coefficient > 0 else part.low)
        super().__init__(least, most)
        self.constant = constant
        self.parts = parts

    def operands(self) -> tuple[Int, ...]:
        return tuple(part for part, _ in self.parts)

    def compute(self, *operands: int) -> int:
        weighted = zip(operands, self.parts, strict=True)
        return self.constant + sum(value * coefficient for value, (_, coefficient) in weighted)


class Product(Term):
    """Two or more factors, none a product. Products are not multiplied out over sums."""

    __slots__ = ("factors",)

    def __init__(self, factors: tuple[Term, ...], low: int, high: int) -> None:
        super().__init__(low, high)
        self.factors = factors

    def operands(self) -> tuple[Int, ...]:
        return self.factors

    def compute(self, *operands: int) -> int:
        return math.prod(operands)


class Division(Term):
    """The divisor is positive for every input."""

    __slots__ = ("dividend", "divisor")

    def __init__(self, dividend: Int, divisor: Int, low: int, high: int) -> None:
        super().__init__(low, high)
        self.dividend = dividend
        self.divisor = divisor

    def operands(self) -> tuple[Int, Int]:
        return (self.dividend, self.divisor)


class Quotient(Division):
    """Rounded down."""

    __slots__ = ()

    def compute(self, *operands: int) -> int:
        return operands[0] // operands[1]


class Remainder(Division):
    """Never negative."""

    __slots__ = ()

    def compute(self, *operands: int) -> int:
        return operands[0] % operands[1]


class Clamp(Term):
    """`inner`, moved to the nearer of `low` and `high` where it lies outside them."""

    __slots__ = ("inner",)

    def __init__(self, inner: Term, low: int, high: int) -> None:
        super().__init__(low, high)
        self.inner = inner

    def operands(self) -> tuple[Int]:
        return (self.inner,)

    def compute(self, *operands: int) -> int:
        return min(max(operands[0], self.low), self.high)


class Choice(Term):
    __slots__ = ("condition", "constants", "otherwise", "then")

    def __init__(self, condition: Condition, then: Int, otherwise: Int, low: int, high: int):
        super().__init__(low, high)
        self.condition = condition
        self.then = then
        self.otherwise = otherwise
        # How many constants it chooses among, or infinity if some leaf is not one.
        self.constants: float = count_constants(then) + count_constants(otherwise)

    def operands(self) -> tuple[Bool, Int, Int]:
        return (self.condition, self.then, self.otherwise)

    def compute(self, *operands: int) -> int:
        return operands[1] if operands[0] else operands[2]


class Opaque(Term):
    """A function that can be computed, and of which a proof may use only the range."""

    __slots__ = ("arguments", "function")

    def __init__(
        self, function: Callable[..., int], arguments: tuple[Int, ...], low: int, high: int
    ) -> None:
        super().__init__(low, high)
        self.function = function
        self.arguments = arguments

    def operands(self) -> tuple[Int, ...]:
        return self.arguments

    def compute(self, *operands: int) -> int:
        return self.function(*operands)


class Condition(Node):
    """A truth value that depends on the input."""

    __slots__ = ("negation",)

    def __init__(self) -> None:
        self.serial = next(serials)
        self.negation: Condition | None = None  # filled in when first asked for


class Among(Condition):
    """An enumeration has one of the values whose positions are set in `mask`."""

    __slots__ = ("mask", "variable")

    def __init__(self, variable: Variable, mask: int) -> None:
        super().__init__()
        self.variable = variable
        self.mask = mask

    def operands(self) -> tuple[Int]:
        return (self.variable,)

    def compute(self, *operands: int) -> bool:
        return bool(self.mask >> self.variable.values.index(operands[0]) & 1)


class Comparison(Condition):
    __slots__ = ("bound", "term")

    def __init__(self, term: Term, bound: int) -> None:
        super().__init__()
        self.term = term
        self.bound = bound

    def operands(self) -> tuple[Int]:
        return (self.term,)


class AtMost(Comparison):
    __slots__ = ()

    def compute(self, *operands: int) -> bool:
        return operands[0] <= self.bound


class Equal(Comparison):
    __slots__ = ()

    def compute(self, *operands: int) -> bool:
        return operands[0] == self.bound


class Not(Condition):
    __slots__ = ("inner",)

    def __init__(self, inner: Condition) -> None:
        super().__init__()
        self.inner = self.negation = inner

    def operands(self) -> tuple[Bool]:
        return (self.inner,)

    def compute(self, *operands: int) -> bool:
        return not operands[0]


class All(Condition):
    __slots__ = ("parts",)

    def __init__(self, parts: tuple[Condition, ...]) -> None:
        super().__init__()
        self.parts = parts

    def operands(self) -> tuple[Bool, ...]:
        return self.parts

    def compute(self, *operands: int) -> bool:
        return all(operands)


Int: TypeAlias = int | Term
Bool: TypeAlias = bool | Condition


def low(term: Int) -> int:
    return term if isinstance(term, int) else term.low


def high(term: Int) -> int:
    return term if isinstance(term, int) else term.high


def same(left: object, right: object) -> bool:
    """Whether two terms are written alike."""
    return left is right or (isinstance(left, int) and isinstance(right, int) and left == right)


def count_constants(term: Int) -> float:
    if isinstance(term, int):
        return 1
    return term.constants if isinstance(term, Choice) else math.inf


class Valuation:
    """The values of terms for one input. A variable that is not named has its least value."""

    def __init__(self, inputs: Mapping[str, int], guessed: Mapping[Node, int] | None = None):
        self.inputs = inputs
        self.guessed = guessed or {}  # terms that are taken to have these values, right or wrong
        self.known = dict(self.guessed)

    def __call__(self, term: Int | Bool) -> int:
        if isinstance(term, int):
            return term
        value = self.known.get(term)
        if value is None:
            if isinstance(term, Variable):
                value = self.inputs.get(term.name, term.low)
            else:
                value = term.compute(*[self(operand) for operand in term.operands()])
            self.known[term] = value
        return value

    def holds(self, condition: Bool) -> bool:
        """As `__call__`, but it looks at no more parts than it must."""
        if isinstance(condition, Not):
            return not self.holds(condition.inner)
        if isinstance(condition, All) and condition not in self.known:
            self.known[condition] = all(map(self.holds, condition.parts))
        return bool(self(condition))


def nodes_under(
    *roots: Int | Bool, most: float = math.inf, known: Container[Node] = ()
) -> list[Node]:
    """The roots and all that they are made of, operands first, but for what is `known`. It gives
    up once it has more than `most`."""
    found: set[Node] = set()
    waiting = list(roots)
    while waiting and len(found) <= most:
        node = waiting.pop()
        if not isinstance(node, int) and node not in found and node not in known:
            found.add(node)
            waiting += node.operands()
    return sorted(found, key=lambda node: node.serial)
