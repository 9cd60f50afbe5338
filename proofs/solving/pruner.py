"""Rules steps out from what their own functions say. Such a query is small, and many instances
of a template share it. Where that keeps failing, the step is left to its callers' conditions."""

from collections.abc import Callable, Sequence
from functools import cache

from kernspec.proofs.solving.goals import Occasion
from kernspec.proofs.solving.reach import Graph, cause_of
from kernspec.proofs.solving.smt import Outcome, Query
from kernspec.spec.terms import Bool, all_of, negate
from kernspec.spec.terms.nodes import Division, Node, Product, nodes_under
from kernspec.spec.trace import Frame, Overflow, Stop

MOST_FAILURES = 3
MOST_CALCULATIONS = 12  # in what a call checks, for that to count as one of the caller's checks


@cache
def calculations_in(condition: Bool) -> frozenset[Node]:
    return frozenset(
        each for each in nodes_under(condition) if isinstance(each, Product | Division)
    )


class Pruner:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.preconditions = graph.preconditions()
        overflowing = (graph.places[each] for each in graph.places if isinstance(each, Overflow))
        causes = {cause_of(*place) for places in overflowing for place in places}
        self.overflows = graph.heeding(causes).stopping
        self.impossible: dict[tuple[Bool, bool], bool] = {}
        self.settled: dict[tuple[Frame, int, Bool], bool] = {}

    def is_impossible(self, condition: Bool, coarse: bool) -> bool:
        if (condition, coarse) not in self.impossible:
            outcome = Query(condition, coarse).solve()
            self.impossible[condition, coarse] = outcome is Outcome.IMPOSSIBLE
        return self.impossible[condition, coarse]

    def possible(self, occasions: Sequence[Occasion]) -> list[Occasion]:
        """Drops those whose claim holds wherever it is made."""
        failures = 0
        for condition in dict.fromkeys(each.condition for each in occasions):
            if condition is not True and failures < MOST_FAILURES:
                failures += not self.is_impossible(condition, coarse=True)
        return [each for each in occasions if not self.impossible.get((each.condition, True))]

    def with_related_checks(self, way: Bool, frame: Frame, position: int) -> Bool:
        """Adds that the input is valid, and that the function got past its earlier checks, as
        far as those are about the same calculations."""
        own = calculations_in(way)
        checks = [step.when for step in frame.steps[:position] if isinstance(step.what, Stop)]
        in_calls = (stop for at, stop in self.overflows.get(frame, {}).items() if at < position)
        checks += (each for each in in_calls if len(calculations_in(each)) <= MOST_CALCULATIONS)
        passed = [negate(each) for each in checks if own & calculations_in(each)]
        valid = [each for each in self.preconditions if own >= calculations_in(each) > frozenset()]
        return all_of([way, *passed, *valid])

    def with_patience(self, patience: float) -> Callable[[Frame, int, Bool, int], bool]:
        """A test for `Reach.any`. `height` counts the calls between the frame and an occasion."""
        credit: dict[int, float] = {}
        coarse_first: dict[int, bool] = {}

        def ruled_out(frame: Frame, position: int, way: Bool, height: int) -> bool:
            if isinstance(way, bool) or frame is self.graph.root:
                return way is False
            if self.impossible.get((way, True)):
                return True
            if (frame, position, way) in self.settled:
                return self.settled[frame, position, way]
            if height > 1 or credit.setdefault(height, patience) <= 0:
                return False
            attempts = [(way, True), (self.with_related_checks(way, frame, position), False)]
            new = any(each not in self.impossible for each in attempts)
            self.settled[frame, position, way] = False
            for condition, coarse in attempts[:: 1 if coarse_first.get(height, True) else -1]:
                if self.is_impossible(condition, coarse):
                    self.settled[frame, position, way], coarse_first[height] = True, coarse
                    credit[height] += 1
                    return True
            credit[height] -= new
            return False

        return ruled_out
