"""Checks rules on one build of a tree."""

import re
from collections.abc import Iterator, Mapping, Sequence

from attrs import evolve

from kernspec.impl.workers import Progress
from kernspec.proofs.ggml.assumptions import assumptions_of, domain_of
from kernspec.proofs.ggml.lift import Lifter
from kernspec.proofs.ggml.subject import Subject, message_of
from kernspec.proofs.ggml.witnesses import Witnesses
from kernspec.proofs.results import Check, Result, Verdict
from kernspec.proofs.solving.goals import NOWHERE, Goal, goals_of
from kernspec.proofs.solving.narrow import narrowed
from kernspec.proofs.solving.prover import Prover
from kernspec.proofs.solving.search import Searcher
from kernspec.proofs.solving.space import Space
from kernspec.spec.rules import Rule
from kernspec.spec.trace import Gap, Trace

EXPLORING_RUNS = 400


class Analysis:
    def __init__(
        self,
        subject: Subject,
        rules: Sequence[Rule],
        options: Mapping[str, str],
        progress: Progress,
    ) -> None:
        self.subject, self.rules, self.progress = subject, rules, progress
        self.space = subject.space
        self.searcher = Searcher(self.space, rules, subject.run)
        self.witnesses = Witnesses(subject, self.searcher, options)
        self.undecided: dict[Goal, dict[int, str]] = {}

    def run(self, narrowing: Sequence[str]) -> Check:
        """`narrowing` names parameters that `--where` may have made much smaller."""
        self.progress("following dispatch", 0.45)
        lifter, traces, supported = self.lift(narrowing)
        self.progress("proving", 0.7)
        if supported:
            self.searcher.explore(supported, EXPLORING_RUNS)
        for trace in traces:
            self.decide(trace)
        for name in self.subject.compiled.interface.unknown_builders:
            reason = f"the tree can build inputs with {name}, which kernspec does not know"
            self.undecided[Goal("gap", "", NOWHERE, reason)] = dict.fromkeys(self.everywhere, "")
        self.progress("minimising witnesses", 0.95)
        results = tuple(result for rule in self.rules for result in self.results(rule))
        variables = list(lifter.harness.environment), lifter.recorder.ignored_variables
        assumptions = assumptions_of(self.space.op, self.subject.compiled.build, *variables)
        return Check(domain_of(self.space), tuple(assumptions), results)

    @property
    def everywhere(self) -> range:
        return range(len(self.space.architectures))

    def lift(self, narrowing: Sequence[str]) -> tuple[Lifter, list[Trace], Space | None]:
        """Starts again for as long as the traces call into sources that were not compiled."""
        compiled = self.subject.compiled
        names = dict.fromkeys([*(n for each in self.space.op.companions for n in each), *narrowing])
        while True:
            lifter = Lifter(compiled, self.subject.catalogue, self.space)
            traces = [lifter.question(self.space)]
            if not compiled.add_sources_for(missing(traces)):
                supported = narrowed(self.space, traces[0], names)
                traces += map(lifter.dispatch, supported.parts() if supported else ())
                if not compiled.add_sources_for(missing(traces)):
                    return lifter, traces, supported

    def decide(self, trace: Trace) -> None:
        prover, goals = Prover(trace, self.searcher), goals_of(trace, self.rules)
        for done, (goal, occasions) in enumerate(goals.items()):
            self.progress("proving", 0.7 + 0.25 * done / len(goals))
            self.undecided.setdefault(goal, {}).update(prover.decide(goal, occasions))

    def found(self, kind: str, rule: Rule) -> Iterator[tuple[Goal, set[int], dict[int, str]]]:
        """Each goal with the architectures that reach it, and those that may."""
        for goal in dict.fromkeys([*self.undecided, *self.searcher.witnesses]):
            if goal.kind == kind and goal.rule in ("", rule.name):
                reached = set(self.searcher.witnesses.get(goal, ()))
                undecided = self.undecided.get(goal, {})
                yield goal, reached, {at: why for at, why in undecided.items() if at not in reached}

    def result(self, rule: Rule, verdict: Verdict, archs: set[int], message: str) -> Result:
        names = tuple(self.space.architectures[each].name for each in sorted(archs))
        return Result(
            rule.name, self.space.op.name, "host", verdict, names, message, cause=(message,)
        )

    def unknown(self, rule: Rule, goal: Goal, archs: set[int], reason: str) -> Result:
        result = self.result(rule, "unknown", archs, reason)
        file, line = self.subject.file(goal.site), goal.site.line
        place = {"file": file, "line": line or None, "function": goal.site.function or None}
        return evolve(result, reason=reason, cause=(file, line, reason), **place)  # type: ignore[arg-type]

    def witnessed(self, rule: Rule, verdict: Verdict, goal: Goal, archs: set[int]) -> Result:
        witness, run, occasion = self.witnesses.of(goal)
        assert occasion.claim
        at = run.steps[occasion.position].at or NOWHERE
        file = self.subject.file(at)
        return evolve(
            self.result(rule, verdict, archs, message_of(occasion.claim)),
            file=file,
            line=at.line or None,
            function=at.site.function or None,
            witness=witness,
            replayed=True,
            cause=(self.subject.file(goal.site), goal.site.line, goal.site.function, goal.text),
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
                yield self.unknown(rule, goal, archs, f"not understood: {goal.text}")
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


def missing(traces: Sequence[Trace]) -> list[str]:
    return sorted({gap.missing for trace in traces for gap in trace.events(Gap) if gap.missing})
