"""Bounds on a loop's variables: guessed from its start and its exit tests, then proved."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from attrs import frozen

from kernspec.proofs.cpp.symbolic.memory import unknown_numbers
from kernspec.proofs.solving.encoding import COARSE, PATIENT, REALS, Method
from kernspec.proofs.solving.smt import Outcome, is_impossible, solve
from kernspec.spec.terms import (
    Bool,
    Int,
    Variable,
    all_of,
    at_most,
    both,
    high,
    larger,
    low,
    negate,
    smaller,
)
from kernspec.spec.terms.arithmetic import factorise, linear_form, product
from kernspec.spec.terms.nodes import Comparison, Node, nodes_under, same


@frozen(cache_hash=True)
class Recurrence:
    current: tuple[Variable, ...]
    initial: tuple[Int, ...]
    following: tuple[Int, ...]
    repeats: Bool
    steps: tuple[tuple[int, Int], ...] = ()  # of the variables that are offsets, which start at 0
    bookkeeping: frozenset[int] = frozenset()  # variables of the runtime's model, not of the code


OWN_START = -1
SMALL_LOOP = 150  # terms, for which one question about all variables is quickest
SLACKS = range(-2, 3)


class Guess(NamedTuple):
    """Names a bound in a way that carries over to other instances of the loop."""

    variable: int
    upper: bool
    anchor: int  # which threshold, or OWN_START
    slack: int


@frozen(eq=False)
class Bound:
    """Holds on entry by construction: it is on the right side of the initial value."""

    variable: int
    upper: bool
    limit: Int

    def holds(self, values: tuple[Int, ...]) -> Bool:
        value = values[self.variable]
        return at_most(value, self.limit) if self.upper else at_most(self.limit, value)


def thresholds(recurrence: Recurrence) -> Iterator[Int]:
    """What the loop compares its variables with. An unknown may change between iterations."""
    own = set(recurrence.current)
    for node in nodes_under(recurrence.repeats):
        if isinstance(node, Comparison):
            for part, scale in linear_form(node.term)[1]:
                if part in own and abs(scale) == 1:
                    threshold = (node.bound - (node.term - part * scale)) * scale
                    if not varies(threshold):
                        yield threshold


def is_unknown(node: Node) -> bool:
    return isinstance(node, Variable) and node.name.startswith("?")


def guess(recurrence: Recurrence, anchors: list[Int], key: Guess) -> Bound:
    initial = recurrence.initial[key.variable]
    if key.anchor == OWN_START:
        return Bound(key.variable, key.upper, initial)
    limit = anchors[key.anchor] + (key.slack if key.upper else -key.slack)
    return Bound(key.variable, key.upper, (larger if key.upper else smaller)(initial, limit))


def all_guesses(recurrence: Recurrence, anchors: int) -> Iterator[Guess]:
    idle = recurrence.bookkeeping.union(dict(recurrence.steps))
    for variable, upper in itertools.product(range(len(recurrence.current)), (False, True)):
        yield Guess(variable, upper, OWN_START, 0)
        for anchor, slack in itertools.product(range(anchors * (variable not in idle)), SLACKS):
            yield Guess(variable, upper, anchor, slack)


def groups(recurrence: Recurrence) -> list[set[int]]:
    """Sets of variables, each with all that its next values and the exit tests depend on."""
    positions: dict[Node, int] = {each: at for at, each in enumerate(recurrence.current)}

    def closed(own: set[int]) -> set[int]:
        nodes = nodes_under(recurrence.repeats, *(recurrence.following[at] for at in own))
        more = own | {positions[each] for each in nodes if each in positions}
        return own if more == own else closed(more)

    if len(nodes_under(*recurrence.following, most=SMALL_LOOP)) <= SMALL_LOOP:
        return [set(positions.values())]
    return sorted((closed({at}) for at in positions.values()), key=len)


def inductive(recurrence: Recurrence, bounds: dict[Guess, Bound]) -> dict[Guess, Bound]:
    """Those that can be proved. A hard variable takes no other's bounds down with it."""
    held: dict[Guess, Bound] = {}
    done: set[int] = set()
    for group in groups(recurrence):
        known = [each.holds(recurrence.current) for each in held.values() if each.variable in group]
        own = {key: each for key, each in bounds.items() if key.variable in group - done}
        method = COARSE if group - done <= recurrence.bookkeeping else PATIENT
        held |= lasting(recurrence, own, all_of([*known, recurrence.repeats]), method)
        done |= group
    return held


def lasting(
    recurrence: Recurrence, bounds: dict[Guess, Bound], known: Bool, method: Method
) -> dict[Guess, Bound]:
    """Drops bounds until the rest, if they hold before an iteration, hold after it."""
    while bounds:
        before = [bound.holds(recurrence.current) for bound in bounds.values()]
        after = {key: bound.holds(recurrence.following) for key, bound in bounds.items()}
        model = solve(all_of([*before, known, negate(all_of(after.values()))]), method)
        if model is Outcome.IMPOSSIBLE:
            break
        if isinstance(model, Outcome):
            return {}
        kept = {key: bound for key, bound in bounds.items() if model(after[key])}
        bounds = kept if len(kept) < len(bounds) else {}
    return bounds


def tightest(held: Collection[Guess]) -> frozenset[Guess]:
    return frozenset(
        key
        for key in held
        if key.anchor == OWN_START
        or not any(
            stronger in held
            for stronger in (key._replace(slack=key.slack - 1), Guess(*key[:2], OWN_START, 0))
        )
    )


def any_iteration(recurrence: Recurrence, hints: list[frozenset[Guess]]) -> tuple[Int, ...]:
    """Terms that can take the loop variables' values in any iteration.

    `hints` are the guesses that held for other instances of the same loop, and gains these.
    """
    anchors: list[Int] = [0, *thresholds(recurrence)]
    for hint in hints:
        if all(
            key.anchor < len(anchors) and key.variable < len(recurrence.current) for key in hint
        ):
            bounds = {key: guess(recurrence, anchors, key) for key in sorted(hint)}
            if len(inductive(recurrence, bounds)) == len(bounds):
                break
    else:
        keys = all_guesses(recurrence, len(anchors))
        bounds = inductive(recurrence, {key: guess(recurrence, anchors, key) for key in keys})
        bounds = {key: bounds[key] for key in sorted(tightest(bounds))}
        hints += [frozenset(bounds)] if bounds else []
    values: list[Int] = []
    for index, probe in enumerate(recurrence.current):
        if same(initial := recurrence.initial[index], recurrence.following[index]) and isinstance(
            initial, int
        ):
            values.append(initial)  # each iteration puts it back
            continue
        own = [bound for bound in bounds.values() if bound.variable == index]
        least = max([probe.low, *(low(bound.limit) for bound in own if not bound.upper)])
        most = min([probe.high, *(high(bound.limit) for bound in own if bound.upper)])
        value: Int = Variable(f"?{next(unknown_numbers)}", least, most)
        for bound in own:
            value = (smaller if bound.upper else larger)(value, bound.limit)
        values.append(value)
    held = [bound.holds(recurrence.current) for bound in bounds.values()]
    for index, step in recurrence.steps:
        if found := in_step(recurrence, step, anchors, all_of([*held, recurrence.repeats])):
            values[index] = found[0] * found[1].given(values)
    return tuple(values)


@frozen(eq=False)
class Progress:
    """How far a counter has come from its start, up to a limit if there is one."""

    variable: int
    start: Int
    limit: Int | None

    def given(self, values: Sequence[Int]) -> Int:
        value = values[self.variable]
        if self.limit is not None:
            value = smaller(value, larger(self.limit, self.start))
        return value - self.start


def in_step(
    recurrence: Recurrence, step: Int, anchors: Sequence[Int], known: Bool
) -> tuple[Int, Progress] | None:
    """A scale and a counter's progress whose product grows by `step` in each iteration.

    The limit is for a loop over chunks, whose last chunk is short.
    """
    scale, factors = factorise(step)
    varying = product(each for each in factors if varies(each))
    fixed = product(each for each in factors if not varies(each)) * scale
    offsets = dict(recurrence.steps)
    limits = (None, *(each + slack for each in anchors[1:] for slack in (0, 1)))
    for index, start in enumerate(recurrence.initial):
        for limit in limits if index not in offsets and index not in recurrence.bookkeeping else ():
            progress = Progress(index, start, limit)
            gain = progress.given(recurrence.following) - progress.given(recurrence.current)
            if is_impossible(both(known, gain != varying), REALS):
                return fixed, progress
    return None


def varies(term: Int) -> bool:
    return any(map(is_unknown, nodes_under(term)))
