"""Decides, for each architecture, whether some input reaches a goal.

Only Z3 can say no, and only a run of the target's own code can say yes.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

from attrs import define, field

from kernspec.proofs.solving.climb import Climber
from kernspec.proofs.solving.encoding import EXACT, INTEGERS, LOGARITHMS, MIXED, REALS, THOROUGH
from kernspec.proofs.solving.goals import Goal, Occasion
from kernspec.proofs.solving.pruner import Pruner
from kernspec.proofs.solving.reach import Cause, Graph, cause_of
from kernspec.proofs.solving.search import Searcher
from kernspec.proofs.solving.smt import Outcome, solve
from kernspec.proofs.solving.space import ARCHITECTURE
from kernspec.spec.terms import Bool, any_of, both
from kernspec.spec.terms.nodes import Valuation, nodes_under
from kernspec.spec.trace import Trace

LARGEST_QUERY = 1800  # terms; Z3 is quicker on two halves of a larger one
SMALL_TRACE = 150  # frames; up to here all stops are heeded from the start, and nothing is pruned
PATIENCE = 3  # failures of the pruner, beyond its successes, before it leaves off
# What is tried in turn on a hard part, each with the steps of a climb from its lead.
QUICK = ((REALS, 80), (LOGARITHMS, 160), (INTEGERS, 80))
LAST_RESORTS = ((MIXED, 80), (THOROUGH, 80), (EXACT, 1000))
GLANCE = 80  # steps of a climb from a coarse lead
GLANCED_CLIMBS = 6  # that may fail for one goal, before any effort goes into one part
MOST_CLIMBS = 12  # towards one lead, each heeding the stop that the last one met
RUNS_A_LEAD = 45  # around an input that the trace wrongly allows
MOST_FAILED_PARTS = 3  # then the goal is given up as unknown
NO_REPLAY = "Z3 cannot rule it out, and no input that it suggests replays"
GAVE_UP = "Z3 can neither rule it out nor find an input within its limit on work"


@define
class Attempt:
    """The work on one goal."""

    goal: Goal
    heeded: set[Cause] = field(factory=set)
    undecided: dict[int, str] = field(factory=dict)
    failed_climbs: int = 0
    is_real: bool = False  # the trace says that some input gets there, and its run does not


class Prover:
    def __init__(
        self, trace: Trace, searcher: Searcher, settled: Mapping[Goal, set[int]] | None = None
    ) -> None:
        """`settled` has the architectures on which a goal was reached by other inputs."""
        self.settled = settled or {}
        self.trace, self.searcher, self.graph = trace, searcher, Graph(trace)
        self.pruner, self.is_small = Pruner(self.graph), len(trace.frames) <= SMALL_TRACE

    def decide(self, goal: Goal, occasions: Sequence[Occasion]) -> dict[int, str]:
        """Adds witnesses to the searcher's. Returns the undecided architectures, with reasons."""
        attempt = Attempt(goal)
        if not self.open(goal):
            return {}
        parts = self.parts(attempt, self.pruner.possible(occasions))
        hard = [part for part in parts if not self.glance(attempt, part)]
        failures = 0
        for part in hard:
            if failures < MOST_FAILED_PARTS:
                failures += not self.work(attempt, part)
            else:
                self.give_up(attempt, part, GAVE_UP)
        return {
            each: attempt.undecided[each] for each in self.open(goal) if each in attempt.undecided
        }

    def open(self, goal: Goal) -> list[int]:
        """The architectures that have no witness."""
        everywhere = range(len(self.searcher.space.architectures))
        settled = self.settled.get(goal, ())
        if len(settled) < len(everywhere):
            self.searcher.spread(goal)
        found = self.searcher.witnesses.get(goal, {})
        return [each for each in everywhere if each not in found and each not in settled]

    def on(self, architectures: Sequence[int]) -> Bool:
        return any_of(self.trace.inputs[ARCHITECTURE] == each for each in architectures)

    def condition(self, attempt: Attempt, part: Sequence[Occasion], patience: float) -> Bool:
        """On the architectures that are still to be decided."""
        cards = self.on([each for each in self.open(attempt.goal) if each not in attempt.undecided])
        reach, patience = self.graph.heeding(attempt.heeded), 0 if self.is_small else patience
        return cards is not False and both(
            cards, reach.any(part, self.pruner.with_patience(patience))
        )

    def parts(
        self, attempt: Attempt, occasions: Sequence[Occasion]
    ) -> Iterator[Sequence[Occasion]]:
        """The occasions in groups whose queries are small, for as long as the goal is open."""
        condition = bool(occasions) and self.condition(attempt, occasions, PATIENCE)
        frames = list(dict.fromkeys(each.frame for each in occasions))
        if len(frames) > 1 and len(nodes_under(condition)) > LARGEST_QUERY:
            first = set(frames[: len(frames) // 2])
            for wanted in (True, False):
                yield from self.parts(
                    attempt, [o for o in occasions if (o.frame in first) == wanted]
                )
        elif condition is not False:
            yield occasions

    def glance(self, attempt: Attempt, part: Sequence[Occasion]) -> bool:
        """Whether coarse queries and short climbs settle this part."""
        while True:
            model = solve(self.condition(attempt, part, PATIENCE))
            if (
                model is Outcome.IMPOSSIBLE
                or self.is_small
                or attempt.failed_climbs >= GLANCED_CLIMBS
            ):
                return model is Outcome.IMPOSSIBLE
            if not self.climb(attempt, part, model, GLANCE):
                attempt.failed_climbs += 1
                return False

    def work(self, attempt: Attempt, part: Sequence[Occasion]) -> bool:
        """Tries each method, and starts over when the question has changed. False if all fail."""
        if self.is_small:
            attempt.heeded.update(self.graph.stops)
        while True:
            condition, heeded = self.condition(attempt, part, math.inf), len(attempt.heeded)
            heeds_all = attempt.heeded.issuperset(self.graph.stops)
            for method, steps in (*QUICK, *(LAST_RESORTS if heeds_all else LAST_RESORTS[:2])):
                lead = solve(condition, method)
                if lead is Outcome.IMPOSSIBLE:
                    return True
                if self.climb(attempt, part, lead, steps) or len(attempt.heeded) > heeded:
                    break
                if attempt.goal.kind == "gap" and attempt.is_real:
                    return self.give_up(attempt, part, NO_REPLAY)  # a replay has no such gap
            else:
                if heeds_all:
                    return self.give_up(attempt, part, NO_REPLAY if attempt.is_real else GAVE_UP)
                attempt.heeded.update(self.graph.stops)

    def give_up(self, attempt: Attempt, part: Sequence[Occasion], reason: str) -> bool:
        condition = self.condition(attempt, part, PATIENCE)
        for each in self.open(attempt.goal):
            there = both(condition, self.on([each]))
            if each not in attempt.undecided and not self.pruner.is_impossible(there):
                attempt.undecided[each] = reason
        return False

    def climb(
        self, attempt: Attempt, part: Sequence[Occasion], lead: Valuation | Outcome, steps: int
    ) -> bool:
        """Whether a witness is found. Where a run stops before the goal, that stop is heeded."""
        searcher, goal = self.searcher, attempt.goal
        starts = searcher.starts(goal.site)
        if isinstance(lead, Valuation):
            point = searcher.point_of(lead, self.trace)
            starts = [searcher.plain(point), *starts, point | dict(lead.inputs)]
        for _ in range(MOST_CLIMBS):
            condition = self.condition(attempt, part, 0)
            if isinstance(condition, bool):
                found = starts[0] if condition else None
            else:
                found = Climber(condition, searcher.random).search(starts, steps)
            if found is None:
                return False
            point = searcher.point_of(Valuation(found), self.trace)
            run, reached = searcher.examine(point)
            if goal in reached:
                return True
            cause = run.stop and cause_of(run.trace.root, len(run.steps) - 1)
            if cause is None or cause not in self.graph.stops or cause in attempt.heeded:
                attempt.is_real = True
                nearby = searcher.around(point, 0 if goal.kind == "gap" else RUNS_A_LEAD)
                return any(searcher.reaches(goal, each) for each in nearby)
            attempt.heeded.add(cause)
            starts = [found, *starts]
        return False
