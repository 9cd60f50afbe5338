"""The inputs on which two traces may differ, found by laying them side by side.

For any other input both have the same events in the same order, but for their places in the source.
"""

from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache

from attrs import astuple, has

from kernspec.spec.terms import Bool, Condition, Term, any_of, both, negate
from kernspec.spec.terms.logic import branch
from kernspec.spec.terms.nodes import Node, nodes_under
from kernspec.spec.trace import Event, Frame, Step

LARGEST = 1200  # terms of the answer
DEPTHS = (40, 8, 6, 5, 4, 3, 2, 1)  # of calls whose branches count, until it is that small
Shown = Callable[[Event], object]  # what counts of an event; None if nothing does


def leaves(value: object) -> Iterator[object]:
    if has(type(value)):
        yield type(value)
        value = astuple(value, recurse=False)  # type: ignore[arg-type]
    if isinstance(value, tuple):
        yield len(value)
        for part in value:
            yield from leaves(part)
    else:
        yield value


def unequal(left: Bool, right: Bool) -> Bool:
    return left is not right and branch(left, negate(right), right)


class Comparer:
    def __init__(self, shown: Shown = lambda event: event) -> None:
        self.shown = shown
        self.numbers: dict[object, int] = {(): 0}
        self.number, self.steps = cache(self._number), cache(self._steps)
        self.differ = cache(self._differ)

    def _number(self, what: Event | Frame) -> int:
        """The same for what is alike, and 0 for what counts for nothing."""
        if isinstance(what, Frame):
            key: object = tuple(map(self.key, self.steps(what)))
        else:
            parts = () if (shown := self.shown(what)) is None else leaves(shown)
            key = tuple((Node, each.serial) if isinstance(each, Node) else each for each in parts)
        return self.numbers.setdefault(key, len(self.numbers))

    def _steps(self, frame: Frame) -> list[Step]:
        return [step for step in frame.steps if self.number(step.what)]

    def key(self, step: Step) -> tuple[Bool, int]:
        return step.when, self.number(step.what)

    def difference(self, old: Frame, new: Frame) -> Bool:
        conditions = (self.differ(old, new, depth) for depth in DEPTHS)
        return next((c for c in conditions if len(nodes_under(c, most=LARGEST)) <= LARGEST), True)

    def _differ(self, old: Event | Frame, new: Event | Frame, depth: int) -> Bool:
        if self.number(old) == self.number(new):
            return False
        if isinstance(old, Event) and isinstance(new, Event):
            olds, news = (list(leaves(self.shown(each))) for each in (old, new))
            return len(olds) != len(news) or any_of(map(apart, olds, news))
        if not (isinstance(old, Frame) and isinstance(new, Frame)):
            return True
        conditions: list[Bool] = []
        for before, after in self.aligned(self.steps(old), self.steps(new), (self.key, kind_of)):
            if before and after:
                # Deeper down, all instances of a template differ in the same few terms.
                inside = self.differ(before.what, after.what, max(depth - 1, 0))
                guard = after.when if depth else True
                conditions += (unequal(before.when, after.when), both(guard, inside))
            else:
                conditions += (each.when for each in (before, after) if each)
        return any_of(conditions)

    def aligned(
        self, olds: Sequence[Step], news: Sequence[Step], keys: Sequence[Callable[[Step], object]]
    ) -> Iterator[tuple[Step | None, Step | None]]:
        """Any pairing that keeps the order is sound. A good one keeps the answer small."""
        if not keys:
            alike = len(olds) == len(news)
            yield from (
                zip(olds, news, strict=True) if alike else ((s, None) for s in (*olds, *news))
            )
            return
        matcher = SequenceMatcher(None, list(map(keys[0], olds)), list(map(keys[0], news)), False)
        for how, first, last, start, end in matcher.get_opcodes():
            yield from self.aligned(
                olds[first:last], news[start:end], () if how == "equal" else keys[1:]
            )


def kind_of(step: Step) -> object:
    return step.what.function if isinstance(step.what, Frame) else type(step.what)


def apart(left: object, right: object) -> Bool:
    if isinstance(left, bool | Condition) and isinstance(right, bool | Condition):
        return unequal(left, right)
    if isinstance(left, int | Term) and isinstance(right, int | Term):
        return left != right
    return isinstance(left, Node) or isinstance(right, Node) or left != right
