"""The condition under which a run gets to some steps of a trace.

A run gets to a step only if no earlier step has stopped it. Most stops have no bearing on a given
question, and leaving one out only lets more inputs through. So the caller names those to heed.
"""

from collections.abc import Callable, Iterable

from kernspec.proofs.solving.goals import Occasion, site_of
from kernspec.spec.terms import Bool, all_of, any_of, both, either, negate
from kernspec.spec.terms.nodes import All
from kernspec.spec.trace import Excluded, Frame, Location, Trace

Cause = Location | str  # where a run stops, or why its input is excluded
BySteps = dict[Frame, dict[int, Bool]]


def cause_of(frame: Frame, position: int) -> Cause:
    what = frame.steps[position].what
    return what.reason if isinstance(what, Excluded) else site_of(frame, position)


class Graph:
    """Who calls each frame, and where runs can stop."""

    def __init__(self, trace: Trace) -> None:
        self.root, self.places = trace.root, trace.places
        self.rank = {frame: rank for rank, frame in enumerate(trace.frames)}
        self.callers: dict[Frame, list[tuple[Frame, int]]] = {}
        self.stops: dict[Cause, list[Occasion]] = {}
        self.always: set[Cause] = set()
        for frame in trace.frames:
            for position, step in enumerate(frame.steps):
                if isinstance(step.what, Frame):
                    self.callers.setdefault(step.what, []).append((frame, position))
        for event, places in trace.places.items():
            if isinstance(event, Excluded) and event.telling:
                self.always.add(event.reason)
            if (stops := event.stops) is not False:
                for place in places:
                    self.stops.setdefault(cause_of(*place), []).append(Occasion(*place, stops))
        self.reaches: dict[frozenset[Cause], Reach] = {}

    def heeding(self, causes: Iterable[Cause]) -> "Reach":
        key = frozenset((*causes, *self.always))
        if key not in self.reaches:
            self.reaches[key] = Reach(self, key)
        return self.reaches[key]

    def not_excluded(self) -> Bool:
        return self.heeding(each for each in self.stops if isinstance(each, str)).valid()

    def preconditions(self) -> list[Bool]:
        """What holds of an input that gets to any event but an exclusion."""
        events = (
            each
            for e, places in self.places.items()
            if not isinstance(e, Excluded)
            for each in places
        )
        found = self.upward(Occasion(*place, True) for place in events)
        positions = [*found.get(self.root, ())]
        positions += (
            at for frame in found for by, at in self.callers.get(frame, ()) if by is self.root
        )
        first = min(positions, default=0)
        stops = self.heeding(each for each in self.stops if isinstance(each, str)).stopping
        passed = all_of(negate(stop) for at, stop in stops.get(self.root, {}).items() if at < first)
        return list(passed.parts) if isinstance(passed, All) else [passed]

    def upward(self, occasions: Iterable[Occasion]) -> BySteps:
        """The occasions by frame, with all frames that lead to them, callees first."""
        found: BySteps = {}
        for frame, position, condition, _ in occasions:
            steps = found.setdefault(frame, {})
            steps[position] = either(steps.get(position, False), condition)
        waiting = list(found)
        while waiting:
            for caller, _ in self.callers.get(waiting.pop(), ()):
                if caller not in found:
                    found[caller] = {}
                    waiting.append(caller)
        return {frame: found[frame] for frame in sorted(found, key=self.rank.__getitem__)}


class Reach:
    def __init__(self, graph: Graph, causes: frozenset[Cause]) -> None:
        self.graph = graph
        self.stopping = graph.upward(
            each for cause in causes for each in graph.stops.get(cause, ())
        )
        for frame, steps in self.stopping.items():
            for position, condition in steps.items():
                steps[position] = both(frame.steps[position].when, condition)
            stops = any_of(steps.values())
            for caller, position in graph.callers.get(frame, ()):
                self.stopping[caller][position] = stops

    def within(self, frame: Frame, position: int, condition: Bool) -> Bool:
        """Given that the frame is entered."""
        here = both(frame.steps[position].when, condition)
        if frame not in self.stopping:
            return here
        earlier = (negate(stop) for at, stop in self.stopping[frame].items() if at < position)
        return all_of([here, *earlier])

    def any(
        self, occasions: Iterable[Occasion], ruled_out: Callable[[Frame, int, Bool, int], bool]
    ) -> Bool:
        """Works from callees to callers, and drops on the way what is `ruled_out` so far."""
        found = self.graph.upward(occasions)
        reached: Bool = False
        heights: dict[Frame, int] = {}  # calls between a frame and an occasion
        for frame, steps in found.items():
            height = heights.get(frame, 0)
            ways = [
                (position, self.within(frame, position, each)) for position, each in steps.items()
            ]
            reached = any_of(
                way for position, way in ways if not ruled_out(frame, position, way, height)
            )
            if reached is not False:
                for caller, position in self.graph.callers.get(frame, ()):
                    found[caller][position] = reached
                    heights[caller] = max(heights.get(caller, 0), height + 1)
        return reached

    def valid(self) -> Bool:
        """That a run gets to the end of the trace."""
        return negate(any_of(self.stopping.get(self.graph.root, {}).values()))
