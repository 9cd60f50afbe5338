"""What is true of a run that gets to a step of a trace.

The facts of a step are exact: a run gets there just if all of them hold. Most have no bearing on a
given question, and leaving one out only lets more inputs through.
"""

import heapq
from collections.abc import Iterable, Iterator
from functools import cache

from kernspec.proofs.solving.goals import Occasion, site_of
from kernspec.spec.terms import Bool, Condition, all_of, any_of, both, implies, negate
from kernspec.spec.terms.logic import conjuncts
from kernspec.spec.trace import Event, Excluded, Frame, Location, Trace

Origin = tuple[str, Location]  # alike for one fact in all instances of a template
Facts = dict[Bool, Origin]
TELLING = "past a telling exclusion"


@cache
def survives(what: Event | Frame) -> Bool:
    """That a run which gets to a step is not stopped by it."""
    if isinstance(what, Event):
        return negate(what.stops)
    return all_of(implies(when, survives(inner)) for when, _, inner in what.steps)


@cache
def passing(frame: Frame, position: int, taken: bool) -> tuple[tuple[Bool, Origin], ...]:
    """The facts of a run that has got past a step, which it is known to have `taken`, or not."""
    when, _, what = frame.steps[position]
    if isinstance(what, Frame) and (taken or when is True):
        return tuple(each for at in range(len(what.steps)) for each in passing(what, at, False))
    passed = survives(what) if taken else implies(when, survives(what))
    kind = TELLING if isinstance(what, Excluded) and what.telling else "past"
    return tuple((each, (kind, site_of(frame, position))) for each in conjuncts(passed))


@cache
def stopping_steps(frame: Frame) -> list[tuple[int, frozenset[Bool], Bool]]:
    """Positions of those that may stop a run, with their conditions in parts and whole."""
    steps = enumerate(frame.steps)
    return [
        (at, frozenset(conjuncts(s.when)), s.when)
        for at, s in steps
        if survives(s.what) is not True
    ]


def within(frame: Frame, position: int) -> Iterator[tuple[Bool, Origin]]:
    """Given that the frame is entered."""
    here = frame.steps[position].when
    known = frozenset(conjuncts(here))
    opposites = {each.negation for each in known if isinstance(each, Condition)}
    for at, parts, when in stopping_steps(frame):
        if at >= position:
            break
        if parts <= known:
            yield from passing(frame, at, True)
        elif parts.isdisjoint(opposites) and both(when, here) is not False:
            yield from passing(frame, at, False)
    yield from ((each, ("when", site_of(frame, position))) for each in conjuncts(here))


def way_of(occasion: Occasion) -> Bool:
    """What must hold at the step itself."""
    return both(occasion.frame.steps[occasion.position].when, occasion.condition)


class Reach:
    def __init__(self, trace: Trace) -> None:
        self.callers: dict[Frame, list[tuple[Frame, int]]] = {}
        for frame in trace.frames:
            for position, step in enumerate(frame.steps):
                if isinstance(step.what, Frame):
                    self.callers.setdefault(step.what, []).append((frame, position))
        self.root, self.rank = trace.root, {frame: at for at, frame in enumerate(trace.frames)}
        self.entries: dict[Frame, Facts] = {trace.root: {}}

    def facts(self, frame: Frame, position: int) -> Facts:
        return self.entry(frame) | dict(within(frame, position))

    def entry(self, frame: Frame) -> Facts:
        """What all ways into a frame share, and one more fact: that one of them was taken."""
        if frame not in self.entries:
            first, *others = ways = [self.facts(*each) for each in self.callers[frame]]
            shared = {f: origin for f, origin in first.items() if all(f in way for way in others)}
            either = any_of(all_of(f for f in way if f not in shared) for way in ways)
            origin = ("into", Location("", 0, frame.function).site)
            self.entries[frame] = shared | dict.fromkeys(conjuncts(either), origin)
        return self.entries[frame]

    def exactly(self, occasion: Occasion) -> Bool:
        return all_of([occasion.condition, *self.facts(occasion.frame, occasion.position)])

    def by_branches(self, occasions: Iterable[Occasion]) -> Bool:
        """That an input which is plainly valid takes the branches to one of the occasions. Nested
        as the calls are, this is small even for thousands of them."""
        ways: dict[Frame, dict[int, list[Bool]]] = {}
        for frame, position, condition, _ in occasions:
            ways.setdefault(frame, {}).setdefault(position, []).append(condition)
        waiting = sorted((self.rank[frame], frame) for frame in ways)
        while waiting[0][1] is not self.root:  # callees come first
            frame = heapq.heappop(waiting)[1]
            inside = any_of(both(frame.steps[at].when, any_of(c)) for at, c in ways[frame].items())
            for caller, position in self.callers[frame]:
                if caller not in ways:
                    heapq.heappush(waiting, (self.rank[caller], caller))
                ways.setdefault(caller, {}).setdefault(position, []).append(inside)

        def from_root(position: int, inside: list[Bool]) -> Bool:
            facts = within(self.root, position)
            return all_of([any_of(inside), *(f for f, (kind, _) in facts if kind != "past")])

        return any_of(from_root(*each) for each in ways[self.root].items())
