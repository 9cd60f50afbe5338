"""Random terms, each paired with the value that plain Python gives it for one input."""

import math
import operator
from random import Random

from kernspec.spec import terms
from kernspec.spec.terms import Bool, Int
from kernspec.spec.terms.arithmetic import opaque
from kernspec.spec.terms.limits import limit_product
from kernspec.spec.terms.logic import branch

RANGES = [range(2), range(9), range(-5, 6), range(1, 40), range(-9, -2), range(-(2**31), 2**31)]
CONSTANTS = [0, 1, -1, 2, 3, 4, -4, 7, 8, 32, 256, 2**32, 2**60]
RELATIONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]


def scrambled(left: int, right: int) -> int:
    return (left ^ right) % 11


def evenly(divide, count: Int, parts: Int) -> Int:
    share = divide(count + parts - 1, parts)
    return divide(count + share - 1, share)


class Expressions:
    """Later terms reuse earlier ones, because most simplifications need a shared part."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.point: dict[str, int] = {}
        self.inputs: dict[str, Int] = {}
        self.numbers: list[tuple[Int, int]] = []
        self.conditions: list[tuple[Bool, bool]] = [(True, True), (False, False)]
        for name in "xy":
            values = random.choice(RANGES)
            self.declare(
                name, values, random.choice([values[0], values[-1], random.choice(values)])
            )
        for name in "ef":
            listed = random.sample(range(-3, 12), random.randint(2, 4))
            self.declare(name, listed, random.choice(listed))
            entries = {each: random.choice(CONSTANTS) for each in listed}
            self.numbers.append(
                (terms.look_up(entries, self.inputs[name]), entries[self.point[name]])
            )
        self.declare_shape()

    def declare(self, name: str, values: range | list[int], value: int) -> None:
        self.inputs[name], self.point[name] = terms.variable(name, values), value
        self.numbers.append((self.inputs[name], value))

    def declare_shape(self) -> None:
        """Three sizes with a limit on their product, which the input meets or nearly meets."""
        for name in "pqr":
            least = self.random.choice([1, 1, 2])
            value = self.random.choice([least, 64, self.random.randint(least, 64)])
            self.declare(name, range(least, 65), value)
        size = math.prod(self.point[name] for name in "pqr")
        factors = (2, *(self.inputs[name] for name in "pqr"))
        limit_product(factors, 2 * size + self.random.choice([0, 1, 50]))

    def grow(self, steps: int) -> None:
        for _ in range(steps):
            if self.random.random() < 0.35:
                self.conditions.append(self.new_condition())
            elif max(map(abs, bounds((made := self.new_number())[0]))) < 2**200:
                self.numbers.append(made)

    def number(self) -> tuple[Int, int]:
        roll = self.random.random()
        if roll < 0.25:
            return (constant := self.random.choice(CONSTANTS)), constant
        return self.random.choice(self.numbers[-4:] if roll < 0.65 else self.numbers)

    def condition(self) -> tuple[Bool, bool]:
        return self.random.choice(self.conditions[-5:])

    def new_number(self) -> tuple[Int, int]:
        (left, x), (right, y), (condition, holds) = self.number(), self.number(), self.condition()
        least, most = sorted(self.random.sample(CONSTANTS, 2))
        size = self.random.choice([2, 8, 256, 2**32])
        half, by = size // 2, max(y, 1)
        makers = [
            lambda: (left + right, x + y),
            lambda: (left - right, x - y),
            lambda: (-left, -x),
            *[lambda: (left * right, x * y)] * 3,
            lambda: (terms.divide(left, right), x // by),
            lambda: (terms.divide(left + right - 1, right), (x + y - 1) // by),
            lambda: (evenly(terms.divide, left, right), evenly(terms.divide, x, y)),
            lambda: (terms.divide(left, right) * right, x // by * y),
            lambda: (
                terms.divide(terms.clamp(left + right, least, most) - 1, right),
                (min(max(x + y, least), most) - 1) // by,
            ),
            lambda: (terms.choose(condition, left, left * right), x if holds else x * y),
            lambda: (terms.remainder(left, right), x % by),
            lambda: ((left + half) % size - half, (x + half) % size - half),
            lambda: (terms.clamp(left, least, most), min(max(x, least), most)),
            lambda: (terms.smaller(left, right), min(x, y)),
            lambda: (terms.larger(left, right), max(x, y)),
            *[lambda: (terms.choose(condition, left, right), x if holds else y)] * 2,
            lambda: (opaque(scrambled, (left, right), 0, 10), scrambled(x, y)),
        ]
        return self.random.choice(makers)()

    def new_condition(self) -> tuple[Bool, bool]:
        (left, x), (right, y) = self.number(), self.number()
        (first, p), (second, q), (third, r) = self.condition(), self.condition(), self.condition()
        relation, near = self.random.choice(RELATIONS), x + self.random.randint(-1, 1)
        most = max(x * y + self.random.randint(-1, 1), 0)
        makers = [
            *[lambda: (relation(left, right), relation(x, y))] * 4,
            *[lambda: (relation(left, near), relation(x, near))] * 4,
            lambda: (relation(left, terms.divide(most, right)), relation(x, most // max(y, 1))),
            lambda: (terms.negate(first), not p),
            lambda: (terms.both(first, second), p and q),
            lambda: (terms.either(first, second), p or q),
            lambda: (terms.implies(first, second), q or not p),
            lambda: (terms.all_of([first, second, third]), p and q and r),
            lambda: (terms.any_of([first, second, third]), p or q or r),
            lambda: (branch(first, second, third), q if p else r),
        ]
        return self.random.choice(makers)()


def bounds(term: Int) -> tuple[int, int]:
    return terms.low(term), terms.high(term)
