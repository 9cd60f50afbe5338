"""Local search for an input that meets a condition, with exact arithmetic.

Each move takes a comparison that is wrong, and works back from the values that would put it right
to one variable. Z3 is slow to find large numbers with given products, and this is quick to.
"""

import bisect
import math
import random
from collections.abc import Iterable, Mapping, Sequence

from kernspec.proofs.solving.scoring import WEIGHT, Scorer, Values
from kernspec.spec.terms import Bool, Condition, Int, Term, Variable, high, low
from kernspec.spec.terms.arithmetic import product
from kernspec.spec.terms.nodes import (
    All,
    Among,
    AtMost,
    Choice,
    Clamp,
    Comparison,
    Node,
    Not,
    Product,
    Quotient,
    Remainder,
    Sum,
    Table,
    Valuation,
    nodes_under,
)

Move = tuple[Variable, int] | None
CANDIDATES = 4  # moves among which each step chooses
SAMPLES = 32  # of a function that cannot be inverted, before a bisection
STEPS_A_START = 40
REST = 3  # steps for which a variable that has moved is left alone


def within_limits(condition: Condition) -> Condition:
    """With the limits on products, which terms take for granted, spelt out."""
    variables = (each for each in nodes_under(condition) if isinstance(each, Variable))
    limits = {id(factors): (factors, most) for each in variables for factors, most in each.limits}
    products = ((product(factors), most) for factors, most in limits.values())
    parts = [AtMost(term, most) for term, most in products if isinstance(term, Term)]
    return All((condition, *parts)) if parts else condition


def fitted(variables: Iterable[Variable], given: Mapping[str, int]) -> dict[str, int]:
    """A value that each variable can have: the one given, or else the nearest."""

    def value(variable: Variable) -> int:
        near = min(max(given.get(variable.name, 0), variable.low), variable.high)
        return near if not variable.values or near in variable.values else variable.low

    return {each.name: value(each) for each in variables}


class Climber:
    def __init__(self, condition: Condition, pick: random.Random) -> None:
        self.scorer, self.pick = Scorer(within_limits(condition)), pick
        self.root = self.scorer.nodes[-1]
        self.values: Values = ()
        self.start: dict[Variable, int] = {}
        self.resting: Sequence[str] = ()
        self.blamed: Node = self.root

    def search(self, starts: Iterable[Mapping[str, int]], steps: int) -> dict[str, int] | None:
        """The nearest starts come first. What is found has all the names of its start."""
        scored = ((each, self.evaluated(self.assignment(each))) for each in starts)
        ranked = sorted(((s, v[-1]) for s, v in scored if v), key=lambda each: -each[1])
        for turn in range(steps // STEPS_A_START if ranked else 0):
            start = ranked[int(min(turn, len(ranked)) * self.pick.random())][0]
            if (found := self.climb(self.assignment(start))) is not None:
                return {**start, **{each.name: value for each, value in found.items()}}
        return None

    def assignment(self, start: Mapping[str, int]) -> dict[Variable, int]:
        values = fitted(self.scorer.variables, start)
        return {each: values[each.name] for each in self.scorer.variables}

    def evaluated(self, assignment: Mapping[Variable, int]) -> Values:
        try:
            return self.scorer.evaluate(*assignment.values())
        except (ArithmeticError, ValueError):  # beyond the limits, bounds on terms do not hold
            return ()

    def climb(self, current: dict[Variable, int]) -> dict[Variable, int] | None:
        self.scorer.weights[:] = [WEIGHT] * len(self.scorer.weights)
        self.start, self.values, self.resting = current, self.evaluated(current), ()
        for _ in range(STEPS_A_START):
            if self.values[-1] > 0:
                break
            moves = {
                move: None for _ in range(2 * CANDIDATES) if (move := self.ask(self.root, True))
            }
            tried = [(self.evaluated(current | {v: n}), v, n) for v, n in list(moves)[:CANDIDATES]]
            best = max((each for each in tried if each[0]), key=lambda e: e[0][-1], default=None)
            if best is None:
                self.resting = ()
                continue
            values, variable, value = best
            current, self.resting = (
                current | {variable: value},
                (variable.name, *self.resting[: REST - 1]),
            )
            if values[-1] <= self.values[-1]:  # stuck: what was wrong shall count for more
                self.scorer.weights[self.scorer.positions[self.blamed]] += WEIGHT
                values = self.evaluated(current)
            self.values = values
        return current if self.values[-1] > 0 else None

    def now(self, term: Int | Bool) -> int:
        return term if isinstance(term, int) else self.values[self.scorer.positions[term]]

    def ask(self, condition: Node, truth: bool) -> Move:
        """A move towards this truth of a condition that has the other."""
        pick = self.pick
        match condition:
            case Not():
                return self.ask(condition.inner, not truth)
            case All() if truth:
                return self.ask(pick.choice([p for p in condition.parts if self.now(p) < 0]), True)
            case All():
                parts = condition.parts
                cheapest = min(parts, key=lambda part: self.now(part) + WEIGHT * pick.random())
                return self.ask(cheapest if pick.random() < 0.75 else pick.choice(parts), False)
            case Among(variable=variable):
                self.blamed = condition
                return self.one_of(
                    variable, [n for n in variable.values if condition.compute(n) == truth]
                )
        assert isinstance(condition, Comparison)
        self.blamed, term, bound = condition, condition.term, condition.bound
        if isinstance(condition, AtMost):
            return self.move(term, *((term.low, bound) if truth else (bound + 1, term.high)))
        others = pick.choice(((term.low, bound - 1), (bound + 1, term.high)))
        return self.move(term, *((bound, bound) if truth else others))

    def one_of(self, variable: Variable, values: Sequence[int]) -> Move:
        return (
            (variable, self.pick.choice(values))
            if values and variable.name not in self.resting
            else None
        )

    def move(self, term: Int, least: int, most: int) -> Move:
        """A move that brings a term into a range, or as near to it as the term can be."""
        if isinstance(term, int):
            return None
        if least > most:  # no whole number would do, so either neighbour may
            least = most = self.pick.choice((least, most))
        least, most = (min(max(end, term.low), term.high) for end in (least, most))
        now = self.now(term)
        if least <= now <= most:
            return None
        match term:
            case Variable():
                return None if term.name in self.resting else (term, self.value(term, least, most))
            case Table(variable=variable):
                entries = zip(variable.values, term.entries, strict=True)
                return self.one_of(variable, [n for n, entry in entries if least <= entry <= most])
            case Sum():
                part, scale = self.pick.choice(term.parts)
                rest = now - scale * self.now(part)
                return self.move(part, *divided(least - rest, most - rest, scale))
            case Product():
                return self.move_product(term, least, most)
            case Quotient():
                return self.move_quotient(term, least, most)
            case Remainder():
                return self.move_remainder(term, least, most)
            case Choice():
                return self.move_choice(term, least, most)
            case Clamp(inner=inner):
                least, most = (inner.low if least == term.low else least), most
                return self.move(inner, least, inner.high if most == term.high else most)
        if self.pick.random() < 0.25 and (found := self.bisected(term, least, most)):
            return found
        argument = self.pick.choice(term.operands())  # of a function that cannot be inverted
        assert not isinstance(argument, Condition)
        value = self.pick.choice((0, 1, -1)) << self.pick.randrange(high(argument).bit_length() + 1)
        return self.move(argument, value, value)

    def bisected(self, term: Term, least: int, most: int) -> Move:
        """For arithmetic on floats, which mostly rises or falls with the bits of an argument."""
        variables = [each for each in nodes_under(term) if isinstance(each, Variable)]
        variable, known = self.pick.choice(variables), {e.name: self.now(e) for e in variables}
        if variable.values or variable.limits or variable.name in self.resting:
            return None

        def side(number: int) -> int:
            value = Valuation(known | {variable.name: number})(term)
            return (value > most) - (value < least)

        marks = range(
            variable.low, variable.high + 1, (variable.high - variable.low) // SAMPLES + 1
        )
        first = side(marks[0])
        stop = next((each for each in marks if side(each) != first), marks[0])
        span = range(max(stop - marks.step, marks[0]), stop)
        number = span.start + bisect.bisect(span, False, key=lambda each: side(each) != first)
        return (variable, number) if side(number) == 0 else None

    def value(self, variable: Variable, least: int, most: int) -> int:
        """The nearest, a round one, or the one that it started with."""
        rising, start = self.now(variable) < least, self.start[variable]
        unit = 1 << self.pick.choice((5, 8, abs(least if rising else most).bit_length()))
        if rising:
            options = [least, least, -(-least // unit) * unit, 1 << max(least - 1, 0).bit_length()]
        else:
            options = [most, most // unit * unit, 1 << max(most.bit_length() - 1, 0), 1, start]
        return self.pick.choice([each for each in options if least <= each <= most])

    def move_product(self, term: Product, least: int, most: int) -> Move:
        factor = self.pick.choice(term.factors)
        others = [each for each in term.factors if each is not factor]
        if zeros := [each for each in others if self.now(each) == 0]:
            return self.move(zeros[0], 1, zeros[0].high)
        least, most = divided(least, most, math.prod(map(self.now, others)))
        if (power := len(term.factors) - len(others)) > 1:
            least, most = (round(max(end, 0) ** (1 / power)) for end in (least, most))
        return self.move(factor, least, most)

    def move_quotient(self, term: Quotient, least: int, most: int) -> Move:
        dividend, divisor = self.now(term.dividend), self.now(term.divisor)
        if isinstance(term.divisor, int) or min(dividend, least) < 0 or self.pick.random() < 0.6:
            return self.move(term.dividend, least * divisor, most * divisor + divisor - 1)
        largest = dividend // least if least else term.divisor.high
        return self.move(term.divisor, dividend // (most + 1) + 1, largest)

    def move_remainder(self, term: Remainder, least: int, most: int) -> Move:
        dividend, divisor = self.now(term.dividend), self.now(term.divisor)
        if isinstance(term.divisor, Term) and (least >= divisor or self.pick.random() < 0.4):
            if least:
                return self.move(term.divisor, max(least + 1, divisor + 1), term.divisor.high)
            divides = self.pick.choice((1, math.gcd(dividend, divisor), abs(dividend)))
            return self.move(term.divisor, divides, divides)
        turns = [dividend // divisor + step for step in (0, 0, 1, -1)]
        ranges = [(n * divisor + least, n * divisor + min(most, divisor - 1)) for n in turns]
        ranges = [each for each in ranges if overlaps(term.dividend, *each)]
        return self.move(term.dividend, *self.pick.choice(ranges)) if ranges else None

    def move_choice(self, term: Choice, least: int, most: int) -> Move:
        holds = self.now(term.condition) > 0
        taken, other = (term.then, term.otherwise) if holds else (term.otherwise, term.then)
        to_switch = 0.7 if least <= self.now(other) <= most else 0.15 * overlaps(other, least, most)
        if overlaps(taken, least, most) and self.pick.random() >= to_switch:
            return self.move(taken, least, most)
        return self.ask(term.condition, not holds)


def divided(least: int, most: int, scale: int) -> tuple[int, int]:
    """The range of the numbers whose products with `scale` lie in a range."""
    if scale < 0:
        least, most, scale = -most, -least, -scale
    return -(-least // scale), most // scale


def overlaps(term: Int, least: int, most: int) -> bool:
    return low(term) <= most and least <= high(term)
