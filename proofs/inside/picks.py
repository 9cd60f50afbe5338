"""Bounds what a loop of the host's picks, if it counts upwards and keeps the best so far.

Such a loop's state is that of its start, or else the one that some earlier iteration has left.
By induction, a term of the picked iteration is then shown to exceed that of the first by no more
than a constant.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import permutations
from typing import Any, NamedTuple

from kernspec.proofs.algebra.polynomials import inner_variable, variables_in
from kernspec.proofs.algebra.rebuilding import Either, rebuilt, substituted
from kernspec.proofs.algebra.unwrapping import fitting, unwrapped
from kernspec.proofs.cpp.symbolic.invariants import Recurrence, is_unknown
from kernspec.proofs.cpp.symbolic.loops import LOOP_VARIABLES
from kernspec.proofs.solving.encoding import THOROUGH
from kernspec.proofs.solving.smt import is_impossible
from kernspec.spec.terms import (
    Bool,
    Condition,
    Int,
    Term,
    Variable,
    all_of,
    both,
    choose,
    divide,
    either,
    high,
    implies,
    low,
    negate,
)
from kernspec.spec.terms.arithmetic import product
from kernspec.spec.terms.nodes import AtMost, Choice, Equal, Node, Product, Quotient, nodes_under

MARGINS = (1 << 12, 1 << 20)


class State(NamedTuple):
    """One variable of a loop."""

    current: Variable
    initial: Int
    following: Int


class Picking(NamedTuple):
    """What is `kept` takes its following value only in an iteration that `is_better`."""

    counter: Variable
    start: Int
    step: int
    kept: tuple[State, ...]
    is_better: Bool
    repeats: Bool


@cache
def limits_on(unknown: Variable) -> list[Bool]:
    """What holds of the loop variable that it stands for, in any iteration."""
    return [
        fact
        for (recurrence, _), values in LOOP_VARIABLES.items()
        for at, value in enumerate(values)
        if unknown in variables_in(value)
        for counter in range(len(values))
        for fact in limits_on_a_pick(recurrence, values, counter, at)
    ]


def limits_on_a_pick(
    recurrence: Recurrence, values: tuple[Int, ...], counter: int, pick: int
) -> Iterator[Bool]:
    now = inner_variable("iteration", low(values[counter]), high(values[counter]), 0)
    old = recurrence.current[counter]
    given: tuple[Any, ...] = (*recurrence.initial, *recurrence.following, recurrence.repeats)
    exact = [substituted(each, {old: now}) for each in given]
    unknowns = set(filter(is_unknown, nodes_under(*exact)))
    if unknowns.difference(recurrence.current) or any(fitting(e) is not True for e in exact):
        return  # an unknown may change between iterations
    stand_ins = StandIns({now, *recurrence.current})
    *terms, repeats = (stand_ins.within(unwrapped(each)) for each in exact)
    states = list(map(State, recurrence.current, terms[: len(values)], terms[len(values) :]))
    if loop := picking_of(now, states[counter], states[pick], states, repeats):
        for fact in limits_in(loop, states[pick].initial):
            yield substituted(fact, {**stand_ins.meanings, now: unwrapped(values[pick])})


def picking_of(
    now: Variable, counter: State, pick: State, states: Sequence[State], repeats: Bool
) -> Picking | None:
    step, update = counter.following - now, pick.following
    if not (isinstance(step, int) and step > 0 and isinstance(update, Choice)):
        return None
    is_better = update.condition if update.then is now else negate(update.condition)
    updates = ((each, updated(each, is_better)) for each in states)
    kept = tuple(each._replace(following=new) for each, new in updates if new is not None)
    variables = {each.current for each in states}
    others = variables - {each.current for each in kept}
    is_closed = others.isdisjoint(variables_in(is_better) | variables_in(repeats))
    is_closed &= all(variables.isdisjoint(variables_in(each.following)) for each in kept)
    if not (is_closed and updated(pick, is_better) is now):
        return None
    return Picking(now, counter.initial, step, kept, is_better, repeats)


def updated(state: State, when: Bool) -> Int | None:
    """What a variable becomes under a condition, if it otherwise stays as it is."""
    old, _, following = state
    if isinstance(following, Choice):
        if following.condition is when and following.otherwise is old:
            return following.then
        if following.condition is negate(when) and following.then is old:
            return following.otherwise
    return None


class StandIns:
    """Makes one variable of each term that a loop does not change, which Z3 finds far easier."""

    def __init__(self, changing: set[Variable]) -> None:
        self.changing, self.meanings = changing, dict[Variable, Int]()
        self.of, self.within = cache(self._of), cache(self._within)

    def _of(self, term: Int) -> Int:
        if isinstance(term, int):
            return term
        variable = inner_variable(f"fixed {len(self.meanings)}", term.low, term.high, 0)
        self.meanings[variable] = term
        return variable

    def is_fixed(self, node: Node | int) -> bool:
        return self.changing.isdisjoint(variables_in(node))

    def _within(self, node: Any) -> Any:
        if isinstance(node, Product):
            others = (self.within(each) for each in node.factors if not self.is_fixed(each))
            return math.prod(others, start=self.of(product(filter(self.is_fixed, node.factors))))
        if not self.is_fixed(node):
            return rebuilt(node, self.within)
        return self.of(choose(node, 1, 0)) == 1 if isinstance(node, Condition) else self.of(node)


@cache
def limits_in(loop: Picking, first_pick: Int) -> list[Bool]:
    """On each product with the counter, which stands for the pick here."""
    counter, kept = loop.counter, {each.current for each in loop.kept}
    products = [
        each
        for each in nodes_under(loop.is_better, *(each.following for each in loop.kept))
        if isinstance(each, Product) and counter in variables_in(each)
        if kept.isdisjoint(variables_in(each))
    ]

    def at(term: Either, value: Int) -> Either:
        return substituted(term, {counter: value})

    def stays_near(term: Int, margin: int) -> Bool:
        return term <= at(term, loop.start) + margin

    candidates = ((stays_near(term, margin), margin) for margin in MARGINS for term in products)
    for held, margin in (each for each in candidates if is_inductive(loop, each[0])):
        own = (each for each in products if counter in set(each.factors))
        limits = (each <= at(each, high(loop.start)) + 2 * margin for each in own)
        return [each for each in limits if always(both(implies(held, each), at(each, first_pick)))]
    return []


def is_inductive(loop: Picking, claim: Bool) -> bool:
    """Of every iteration that is picked, given that it holds of the first."""
    now = loop.counter
    last, best = (inner_variable(name, now.low, now.high, 0) for name in ("last", "best"))

    def holds_after(state: Mapping[Variable, Int], known: Bool, is_fresh: Bool) -> bool:
        was_worse = negate(substituted(loop.is_better, {**state, now: last}))
        goes_on = (substituted(each, state) for each in (loop.repeats, loop.is_better))
        before = (now == last + loop.step, last >= loop.start, either(was_worse, is_fresh))
        return always(implies(all_of([known, *before, *goes_on]), claim))

    first = {each.current: each.initial for each in loop.kept}
    left = {each.current: substituted(each.following, {now: best}) for each in loop.kept}
    held = substituted(claim, {now: best})
    return holds_after(first, True, False) and holds_after(left, held, best == last)


def always(claim: Bool) -> bool:
    return is_impossible(all_of([negate(claim), *linear_facts(claim)]), THOROUGH)


def linear_facts(claim: Bool) -> Iterator[Bool]:
    """Of its products and shares. Z3 is slow to find them, and does not always."""
    nodes = nodes_under(claim)
    pairs = [each for each in nodes if isinstance(each, Product) and len(each.factors) == 2]
    gaps = {0, *(abs(each.bound) for each in nodes if isinstance(each, Equal))}
    for one, other in permutations(pairs, 2):
        for factor in set(one.factors) & set(other.factors):
            own, others = (divide(each, factor) for each in (one, other))
            for gap in sorted(gaps) if factor.low > 0 else ():
                yield implies(own <= others + gap, one <= other + gap * factor)
    shares = [e for e in nodes if isinstance(e, Quotient) and isinstance(e.divisor, Term)]
    for test in (e for e in nodes if isinstance(e, AtMost) and e.term in set(shares)):
        for share in shares:
            yield implies(share <= test.bound, share.dividend < (test.bound + 1) * share.divisor)
