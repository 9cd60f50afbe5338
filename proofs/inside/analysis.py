"""Checks the rules of the kernel scope on one op of one build."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from attrs import evolve

from kernspec.impl.workers import Progress
from kernspec.proofs.analysis import check_of, searcher_of
from kernspec.proofs.comparison.pairs import partner
from kernspec.proofs.comparison.regressions import Versions
from kernspec.proofs.comparison.sites import Sites
from kernspec.proofs.inside.entries import DeviceCode, Entering
from kernspec.proofs.inside.findings import Findings
from kernspec.proofs.inside.footprints import Running
from kernspec.proofs.inside.outcomes import Outcomes
from kernspec.proofs.inside.proving import Proving, is_provable
from kernspec.proofs.inside.searching import Search
from kernspec.proofs.results import Check, Result
from kernspec.proofs.solving.prover import Prover
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.search import Reached
from kernspec.proofs.solving.space import Point, Space
from kernspec.proofs.targets import Backend, Needs, Subject
from kernspec.proofs.verdicts import Tally
from kernspec.proofs.witnesses import Witnesses
from kernspec.spec.rules import Claim, Rule, rule
from kernspec.spec.trace import Launch, Location, Misread, Trace

FACTS = (
    "Kernel scope: a kernel's body, launch bounds and static shared memory are those of its"
    " unoptimised IR."
)
FOOTPRINTS = (
    "Proofs about what kernels touch are for inputs whose sizes and indices fit their types, which"
    " is what index-fits says, and whose sizes in the host's code stay below 2^64. A kernel's loops"
    " end, it keeps inside its local, static shared and global arrays, and it reads no shared"
    " integer before one is written there.",
    "A search runs kernels on the CPU, on operands that are zeros but for expert ids, row lists and"
    " a sparse mask. Matrix and dot instructions give zero. Alignment is not checked.",
)
Newly = Callable[[Subject, Space], Reached]


class Inside(Backend):
    """A backend whose subjects go on into each kernel."""

    def __init__(self, host: Backend, code: DeviceCode) -> None:
        self.host, self.code = host, code
        self.architectures, self.options = host.architectures, host.options

    def subjects(self, op: str, where: str = "") -> Iterator[Subject]:
        return (Entering(each, self.code) for each in self.host.subjects(op, where))

    def running(self, op: str, where: str) -> list[Running]:
        return [Running(each, self.code, self.file) for each in self.host.subjects(op, where)]

    def subject_of(self, case: str) -> Subject:
        return Running(self.host.subject_of(case), self.code, self.file)

    def inside(self) -> "Inside":
        return self

    def prepare_for(self, rules: Sequence[Rule]) -> None:
        for card in self.architectures if any(Misread in each.needs for each in rules) else ():
            self.code.library(card).follows_kinds = True

    def needs(self) -> Needs:
        return self.host.needs()

    def doubts(self, op: str) -> Iterator[str]:
        return self.host.doubts(op)

    def file(self, location: Location | None) -> str:
        return self.host.file(location)

    def assumptions(self, subjects: Sequence[Subject]) -> Iterator[str]:
        yield from self.host.assumptions(subjects)
        running = [each for each in subjects if isinstance(each, Running)]
        yield from FOOTPRINTS if running else [FACTS]
        yield from self.code.assumptions(running)


@rule("launches")
def something_is_launched(trace: Trace) -> Iterator[Claim]:
    """A proof counts only on the cards where a run shows this to apply."""
    return (Claim(True, at=each) for each in trace.events(Launch))


class Proofs:
    """The tally gets what is not understood of the host. Each step leaves half of the time."""

    def __init__(
        self,
        backend: Inside,
        op: str,
        rules: Sequence[Rule],
        where: str,
        tally: Tally,
        progress: Progress,
    ) -> None:
        self.backend, self.tally = backend, tally
        self.outcomes, self.provings = Outcomes(), list[Proving]()
        self.rules = [each.name for each in rules if is_provable(each)]
        self.progress = partial(progress, "proving what kernels touch")
        for reason in backend.doubts(op):
            tally.doubt(reason)
        for subject in backend.host.subjects(op, where) if self.rules else ():
            progress("following dispatch", 0.0)
            lifted = subject.lift()
            searcher = searcher_of(subject, lifted, [something_is_launched])
            for trace in lifted.traces:
                tally.decide(Prover(trace, searcher, tally.reached))
            tally.gather(searcher, Witnesses(subject, searcher, backend.options).of)
            for launching in map(backend.code.launching, lifted.traces[1:]):
                own = Proving(subject, backend.code, launching, self.rules, self.outcomes)
                self.provings.append(own)
        self.probe()

    def probe(self) -> None:
        end = halfway(self.tally.end)
        for each in self.provings:
            each.probe(end, self.progress)
        self.mark_left_out()

    def finish(self) -> None:
        end = halfway(self.tally.end)
        for each in self.provings:
            each.finish(end, self.progress)
        self.mark_left_out()

    def go_on_beside(self, meanwhile: Callable[[], None]) -> None:
        for each in self.provings:
            meanwhile = partial(each.go_on_beside, meanwhile, halfway(self.tally.end))
        meanwhile()

    def mark_left_out(self) -> None:
        for (_, family, card), outcome in self.outcomes.items():
            is_left_out = self.backend.code.left_out(self.backend.architectures[card], family)
            outcome.is_given_up |= bool(is_left_out) and family in outcome.failures

    def are_waiting(self) -> bool:
        return any(each.families(card) for each in self.provings for card in self.tally.everywhere)

    def findings(self, rules: Sequence[Rule]) -> Findings:
        return Findings(self.tally, rules, self.outcomes, something_is_launched)


def halfway(end: float) -> float:
    return (time.monotonic() + end) / 2


def check_footprints(
    backend: Inside,
    op: str,
    rules: Sequence[Rule],
    where: str,
    seconds: float,
    progress: Progress,
    newly: Newly | None = None,
) -> tuple[Check, Findings]:
    """Tries a few proofs, searches the kernels that they fail for, and then goes on past the faults
    that it has found. What is left after that is searched too."""
    tally = Tally(op, backend.architectures, backend.file, seconds)
    proofs = Proofs(backend, op, rules, where, tally, progress)
    findings, subjects = proofs.findings(rules), backend.running(op, where)
    searches: list[Search] = []

    def search(end: float) -> None:
        if not searches and any(map(findings.open_on, tally.everywhere)):
            searches.extend(
                Search(each, rules, backend.options, newly and partial(newly, each))
                for each in subjects
            )
        for each in searches:
            each.run(end, progress, findings.open_on)
            each.settle(tally.end)

    def reopen() -> bool:
        return findings.reopen(line for each in searches for line in each.faulty_lines())

    proofs.go_on_beside(lambda: search(halfway(tally.end) if proofs.are_waiting() else tally.end))
    is_reopened = reopen()
    while True:
        if is_reopened:
            proofs.probe()
        proofs.finish()
        search(tally.end)
        if not (is_reopened := reopen()):
            break
    for each in searches:
        tally.gather(each.searcher, each.shown)
        findings.searched |= {card for card, _ in each.subject.instances}
    has_contract = all(each.has_contract for each in subjects)
    results = (
        evolve(r, has_contract=has_contract) for each in rules for r in findings.results(each)
    )
    return check_of(backend, subjects, results), findings


def footprints_since(
    base: Inside,
    head: Inside,
    sites: Sites,
    op: str,
    rules: Sequence[Rule],
    where: str,
    seconds: float,
    progress: Progress,
) -> Check:
    """Only the faults that the same input does not show at the base, and the lost proofs."""
    versions, olds = Versions(base, head, sites), base.running(op, where)

    def newly(subject: Subject, space: Space) -> Reached:
        before = partner(subject, olds)

        def at_base(point: Point) -> Run | None:
            tied = space.tied(point)
            axes = before.space.axes.values() if before else ()
            fits = before and all(tied[axis.name] in axis.values for axis in axes)
            return before.run(tied) if before and fits else None

        return partial(versions.new_faults, rules, at_base)

    check, findings = check_footprints(head, op, rules, where, seconds, progress, newly)

    @cache
    def at_base() -> Findings:
        tally = Tally(op, base.architectures, base.file, seconds)
        proofs = Proofs(base, op, rules, where, tally, progress)
        proofs.finish()
        return proofs.findings(rules)

    def judged(result: Result) -> Result:
        if result.verdict == "violated":
            return evolve(result, new=True, change="new site")
        if result.verdict != "unknown":
            return result
        is_old = findings.was_searched(result) and not findings.has_lost(result, at_base())
        return evolve(result, new=not is_old, change="unchanged" if is_old else "newly unknown")

    return evolve(check, results=tuple(map(judged, check.results)))
