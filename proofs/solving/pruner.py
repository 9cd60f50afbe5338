"""Rules steps out from what their own functions say. Such a query is small, and many instances
of a template share it. Where that keeps failing, the step is left to its callers' conditions."""

from collections.abc import Callable, Sequence
from functools import cache

from kernspec.proofs.solving.encoding import COARSE, INTEGERS, LOGARITHMS, Method
from kernspec.proofs.solving.goals import Occasion
from kernspec.proofs.solving.reach import Graph, cause_of
from kernspec.proofs.solving.smt import is_impossible
from kernspec.spec.terms import Bool, all_of, negate
from kernspec.spec.terms.nodes import Division, Node, Product, nodes_under
from kernspec.spec.trace import Frame, Overflow, Stop

MOST_FAILURES = 3
CHANCES = {COARSE: 10**6, INTEGERS: 10**6, LOGARITHMS: 2}  # failures in a row that each may have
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
        self.impossible: dict[tuple[Bool, Method], bool] = {}
        self.settled: dict[tuple[Frame, int, Bool], bool] = {}

    def is_impossible(self, condition: Bool, method: Method = COARSE) -> bool:
        if (condition, method) not in self.impossible:
            self.impossible[condition, method] = is_impossible(condition, method)
        return self.impossible[condition, method]

    def possible(self, occasions: Sequence[Occasion]) -> list[Occasion]:
        """Drops those whose claim holds wherever it is made."""
        failures = 0
        for condition in dict.fromkeys(each.condition for each in occasions):
            if condition is not True and failures < MOST_FAILURES:
                failures += not self.is_impossible(condition)
        return [each for each in occasions if not self.impossible.get((each.condition, COARSE))]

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
        # For each height, the methods that are worth trying, the last to succeed first.
        methods: dict[int, dict[Method, int]] = {}

        def ruled_out(frame: Frame, position: int, way: Bool, height: int) -> bool:
            if isinstance(way, bool) or frame is self.graph.root:
                return way is False
            if self.impossible.get((way, COARSE)):
                return True
            if (frame, position, way) in self.settled:
                return self.settled[frame, position, way]
            if height > 1 or credit.setdefault(height, patience) <= 0:
                return False
            chances = methods.setdefault(height, dict(CHANCES))
            related, known = self.with_related_checks(way, frame, position), len(self.impossible)
            self.settled[frame, position, way] = False
            for method in [each for each, left in chances.items() if left > 0]:
                if self.is_impossible(way if method.coarse else related, method):
                    methods[height] = {method: 0} | chances | {method: CHANCES[method]}
                    self.settled[frame, position, way] = True
                    credit[height] += 1
                    return True
                chances[method] -= 1
            credit[height] -= len(self.impossible) > known
            return False

        return ruled_out
