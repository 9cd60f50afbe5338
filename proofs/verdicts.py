"""From goals that were reached, ruled out or left undecided to the results of one op."""

import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from attrs import evolve

from kernspec.proofs.results import OUT_OF_TIME, Result, Verdict, Witness
from kernspec.proofs.solving.goals import NOWHERE, Goal, Occasion, goals_of
from kernspec.proofs.solving.prover import Prover
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.search import Searcher
from kernspec.spec.architectures import Architecture
from kernspec.spec.rules import Rule
from kernspec.spec.trace import Location


class Shown(NamedTuple):
    """A witness, with the run that shows it and the step of that run."""

    witness: Witness
    run: Run
    occasion: Occasion


class Tally:
    """Gathers any number of traces of one op, whose architectures are known by position."""

    def __init__(
        self,
        op: str,
        architectures: Sequence[Architecture],
        file_of: Callable[[Location | None], str],
        seconds: float = math.inf,
    ) -> None:
        """Goals that are left after so many `seconds` make their rules unknown."""
        self.end = time.monotonic() + seconds
        self.op, self.architectures, self.file_of = op, architectures, file_of
        self.reached: dict[Goal, set[int]] = {}
        self.undecided: dict[Goal, dict[int, str]] = {}  # with reasons
        self.shown: dict[Goal, Callable[[], Shown]] = {}

    @property
    def everywhere(self) -> range:
        return range(len(self.architectures))

    def decide(
        self,
        prover: Prover,
        progress: Callable[[float], None] = lambda _: None,
        wanted: Callable[[Goal], bool] = lambda _: True,
    ) -> None:
        goals = goals_of(prover.trace, prover.searcher.rules)
        for done, goal in enumerate(filter(wanted, goals)):
            progress(done / len(goals))
            if time.monotonic() > self.end and goal.kind != "applies":
                self.run_out(each for each in prover.searcher.rules if goal.rule in ("", each.name))
                continue
            self.undecided.setdefault(goal, {}).update(prover.decide(goal, goals[goal]))

    def gather(self, searcher: Searcher, show: Callable[[Goal], Shown]) -> None:
        """Takes a searcher's witnesses. Only those that a result prints are made small."""
        for goal, points in searcher.witnesses.items():
            self.reached.setdefault(goal, set()).update(points)
            self.shown.setdefault(goal, partial(show, goal))

    def doubt(self, reason: str, rule: str = "") -> None:
        """Makes a rule unknown, or else all."""
        self.undecided[Goal("gap", rule, NOWHERE, reason)] = dict.fromkeys(self.everywhere, "")

    def run_out(self, rules: Iterable[Rule]) -> None:
        for rule in rules:
            self.doubt(OUT_OF_TIME, rule.name)

    def found(self, kind: str, rule: Rule) -> Iterator[tuple[Goal, set[int], dict[int, str]]]:
        """Each goal with the architectures that reach it, and those that may."""
        for goal in dict.fromkeys([*self.undecided, *self.reached]):
            if goal.kind == kind and goal.rule in ("", rule.name):
                reached, undecided = self.reached.get(goal, set()), self.undecided.get(goal, {})
                yield goal, reached, {at: why for at, why in undecided.items() if at not in reached}

    def result(self, rule: Rule, verdict: Verdict, archs: set[int], message: str) -> Result:
        names = tuple(self.architectures[each].name for each in sorted(archs))
        return Result(rule.name, self.op, rule.scope, verdict, names, message, cause=(message,))

    def placed(self, result: Result, at: Location) -> Result:
        function = at.site.function or None
        return evolve(result, file=self.file_of(at), line=at.line or None, function=function)

    def unknown(self, rule: Rule, goal: Goal, archs: set[int], reason: str) -> Result:
        result = self.placed(self.result(rule, "unknown", archs, reason), goal.site)
        return evolve(
            result, reason=reason, cause=(self.file_of(goal.site), goal.site.line, reason)
        )

    def witnessed(self, rule: Rule, verdict: Verdict, goal: Goal, archs: set[int]) -> Result:
        witness, run, occasion = self.shown[goal]()
        assert occasion.claim
        result = self.result(rule, verdict, archs, occasion.claim.message)
        return evolve(
            self.placed(result, run.steps[occasion.position].at or NOWHERE),
            witness=witness,
            replayed=True,
            cause=(self.file_of(goal.site), goal.site.line, goal.site.function, goal.text),
        )

    def results(self, rule: Rule) -> Iterator[Result]:
        clean = set(self.everywhere)
        for goal, reached, undecided in self.found("breaks", rule):
            if reached:
                yield self.witnessed(rule, "violated", goal, reached)
            for why in dict.fromkeys(undecided.values()):
                archs = {each for each in undecided if undecided[each] == why}
                doubt = re.sub(r" ?\{\w+\}", " …", goal.text)
                yield self.unknown(rule, goal, archs, f"{why}: {doubt}")
            clean -= reached | undecided.keys()
        for goal, reached, undecided in self.found("gap", rule):
            if archs := reached | undecided.keys():
                why = goal.text if goal.text == OUT_OF_TIME else f"not understood: {goal.text}"
                yield self.unknown(rule, goal, archs, why)
                clean -= archs
        applies = set[int]()
        for goal, reached, undecided in self.found("applies", rule):
            applies |= reached
            if archs := clean & undecided.keys():
                yield self.unknown(rule, goal, archs, "no input was found that the rule applies to")
                clean -= archs
        if clean & applies:
            yield self.proved(rule, clean & applies)
        if clean - applies:
            yield self.result(rule, "not-applicable", clean - applies, "no input meets its premise")

    def proved(self, rule: Rule, archs: set[int]) -> Result:
        result = self.result(rule, "proved", archs, rule.statement)
        for goal, reached, _ in self.found("leaves open", rule):
            if reached:
                example = self.witnessed(rule, "proved", goal, archs)
                message = f"{rule.statement} Left open: {example.message}."
                return evolve(example, message=message, cause=(message,))
        return result
