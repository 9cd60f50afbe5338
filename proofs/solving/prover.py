"""Decides, for each architecture, whether some input reaches a goal.

Only Z3 can say no, and only a run of the target's own code can say yes.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain

from attrs import define, field

from kernspec.proofs.solving.goals import Goal, Occasion
from kernspec.proofs.solving.pruner import Pruner
from kernspec.proofs.solving.reach import Cause, Graph, cause_of
from kernspec.proofs.solving.search import Searcher
from kernspec.proofs.solving.smt import Outcome, Query
from kernspec.proofs.solving.space import ARCHITECTURE, Point
from kernspec.spec.terms import Bool, any_of, both
from kernspec.spec.terms.nodes import Valuation, nodes_under
from kernspec.spec.trace import Trace

LARGEST_QUERY = 1800  # terms; Z3 is quicker on two halves of a larger one
PATIENCE = 3  # failures of the pruner, beyond its successes, before it leaves off
QUICK_LEADS = 12  # of one goal, before any effort goes into one of them
LEADS_A_PART = 10
RUNS_A_LEAD = 20
SWELLING_ROUNDS = 8
MOST_FAILED_PARTS = 3  # then the goal is given up as unknown
MOST_QUERIES = 80  # for the hard parts of one goal
NO_REPLAY = "Z3 cannot rule it out, and no input that it suggests replays"
GAVE_UP = "Z3 can neither rule it out nor find an input within its limit on work"


@define
class Attempt:
    """The work on one goal."""

    goal: Goal
    heeded: set[Cause] = field(factory=set)
    undecided: dict[int, str] = field(factory=dict)
    swollen: set[int] = field(factory=set)  # architectures whose extremes have been tried
    quick_leads: int = 0
    queries: int = 0


class Prover:
    def __init__(self, trace: Trace, searcher: Searcher) -> None:
        self.trace, self.searcher, self.graph = trace, searcher, Graph(trace)
        self.pruner = Pruner(self.graph)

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
        self.searcher.spread(goal)
        found = self.searcher.witnesses.get(goal, {})
        return [each for each in range(len(self.searcher.space.architectures)) if each not in found]

    def on(self, architectures: Sequence[int]) -> Bool:
        return any_of(self.trace.inputs[ARCHITECTURE] == each for each in architectures)

    def condition(self, attempt: Attempt, part: Sequence[Occasion], patience: float) -> Bool:
        reach = self.graph.heeding(attempt.heeded)
        return reach.any(part, self.pruner.with_patience(patience))

    def parts(
        self, attempt: Attempt, occasions: Sequence[Occasion]
    ) -> Iterator[Sequence[Occasion]]:
        """The occasions in groups whose queries are small, for as long as the goal is open."""
        if not occasions or not self.open(attempt.goal):
            return
        condition = self.condition(attempt, occasions, PATIENCE)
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
        """Whether coarse queries and a few runs settle this part."""
        while architectures := self.open(attempt.goal):
            condition = both(self.condition(attempt, part, PATIENCE), self.on(architectures))
            model = Query(condition, coarse=True).solve()
            if isinstance(model, Outcome) or attempt.quick_leads >= QUICK_LEADS:
                return model is Outcome.IMPOSSIBLE
            if not self.follow(attempt, condition, model):
                attempt.quick_leads += 1
                return False
        return True

    def work(self, attempt: Attempt, part: Sequence[Occasion]) -> bool:
        """Refines the query until it has no solution, or one that replays. False if it fails."""
        query, leads = None, 0
        while architectures := [a for a in self.open(attempt.goal) if a not in attempt.undecided]:
            if query is None:
                query = Query(both(self.condition(attempt, part, math.inf), self.on(architectures)))
            attempt.queries += 1
            if attempt.queries > MOST_QUERIES:
                return self.give_up(attempt, part, NO_REPLAY)
            model = query.solve(exact=leads == LEADS_A_PART)
            if model is Outcome.IMPOSSIBLE:
                break
            heeded, leads = len(attempt.heeded), leads + 1
            if isinstance(model, Outcome):
                return self.give_up(attempt, part, GAVE_UP)
            if self.follow(attempt, query.condition, model) or len(attempt.heeded) > heeded:
                query, leads = None, 0
            elif attempt.goal.kind == "gap" and Valuation(model.inputs)(query.condition):
                return self.give_up(attempt, part, NO_REPLAY)  # a replay has no such gap
            elif leads > LEADS_A_PART or not query.refine(model):
                if attempt.heeded.issuperset(self.graph.stops):
                    return self.give_up(attempt, part, NO_REPLAY)
                attempt.heeded.update(self.graph.stops)
                query, leads = None, LEADS_A_PART // 2
        return True

    def give_up(self, attempt: Attempt, part: Sequence[Occasion], reason: str) -> bool:
        condition = self.condition(attempt, part, PATIENCE)
        for each in self.open(attempt.goal):
            there = both(condition, self.on([each]))
            if each not in attempt.undecided and not self.pruner.is_impossible(there, coarse=True):
                attempt.undecided[each] = reason
        return False

    def follow(self, attempt: Attempt, condition: Bool, model: Valuation) -> bool:
        """Whether a lead gives a witness. If it stops early instead, that stop is heeded."""
        searcher, lead = self.searcher, self.point(self.tidied(condition, model))
        runs = 0 if attempt.goal.kind == "gap" else RUNS_A_LEAD
        candidates = searcher.near(lead, runs, attempt.goal.site)
        if runs and lead[ARCHITECTURE] not in attempt.swollen:
            attempt.swollen.add(lead[ARCHITECTURE])
            candidates = chain(candidates, searcher.extremes(lead[ARCHITECTURE], SWELLING_ROUNDS))
        if any(searcher.reaches(attempt.goal, point) for point in candidates):
            return True
        for point in (lead, searcher.plain(lead)):
            run = searcher.examine(point)[0]
            if (
                run.stop
                and (cause := cause_of(run.trace.root, len(run.steps) - 1)) in self.graph.stops
            ):
                attempt.heeded.add(cause)
        return False

    def tidied(self, condition: Bool, model: Valuation) -> Valuation:
        """Gives ordinary values to the inputs that the condition does not depend on."""
        inputs = dict(model.inputs)
        # Products count as the model has them unless the condition holds with their real values.
        guessed = {} if Valuation(inputs)(condition) else model.guessed
        ordinary = self.searcher.space.ordinary(model(self.trace.inputs[ARCHITECTURE]))
        for name in model.inputs:
            value = 0 if name[0] == "$" else ordinary.get(name, inputs[name])
            if value != inputs[name] and (name[0] == "$" or self.can_be(name, value)):
                changed = {**inputs, name: value}
                if Valuation(changed, guessed)(condition):
                    inputs = changed
        return Valuation(inputs)

    def can_be(self, name: str, value: int) -> bool:
        return (self.trace.inputs[name] == value) is not False

    def point(self, model: Valuation) -> Point:
        """Inputs that the query does not mention keep their ordinary values."""
        point = self.searcher.space.ordinary(model(self.trace.inputs[ARCHITECTURE]))
        for name, value in point.items():
            term = self.trace.inputs[name]
            point[name] = term if isinstance(term, int) else model.inputs.get(name, value)
        return point | {name: value for name, value in model.inputs.items() if name[0] == "$"}
