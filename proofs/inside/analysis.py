"""Checks the rules of the kernel scope on one op of one build."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from attrs import evolve

from kernspec.impl.workers import Progress
from kernspec.proofs.analysis import check_of
from kernspec.proofs.comparison.pairs import partner
from kernspec.proofs.comparison.regressions import Versions
from kernspec.proofs.comparison.sites import Sites
from kernspec.proofs.inside.entries import DeviceCode, Entering
from kernspec.proofs.inside.footprints import Running
from kernspec.proofs.inside.searching import Search
from kernspec.proofs.results import NOT_PROVED, Check, Result
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.search import Reached
from kernspec.proofs.solving.space import Point, Space
from kernspec.proofs.targets import Backend, Needs, Subject
from kernspec.proofs.verdicts import Tally
from kernspec.proofs.witnesses import Witnesses
from kernspec.spec.rules import Rule
from kernspec.spec.trace import Location

FACTS = (
    "Kernel scope: a kernel's body, launch bounds and static shared memory are those of its"
    " unoptimised IR. What BLAS and CUB launch is not looked into."
)
RUNS = (
    "Kernels run on the CPU, on operands that are zeros but for expert ids, row lists and a sparse"
    " mask. Matrix and dot instructions give zero. Alignment is not checked."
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

    def needs(self) -> Needs:
        return self.host.needs()

    def doubts(self, op: str) -> Iterator[str]:
        return self.host.doubts(op)

    def file(self, location: Location | None) -> str:
        return self.host.file(location)

    def assumptions(self, subjects: Sequence[Subject]) -> Iterator[str]:
        yield from self.host.assumptions(subjects)
        yield RUNS if any(isinstance(each, Running) for each in subjects) else FACTS


def search_op(
    backend: Inside,
    op: str,
    rules: Sequence[Rule],
    where: str,
    seconds: float,
    progress: Progress,
    newly: Newly | None = None,
) -> Check:
    """The violations that runs show. On every card, all else is unknown."""
    subjects = backend.running(op, where)
    tally = Tally(op, backend.architectures, backend.file, seconds)
    for subject in subjects:
        search = Search(subject, rules, newly and partial(newly, subject))
        search.run(tally.end, progress)
        shown = cache(Witnesses(subject, search.searcher, backend.options).of)
        for goal in search.faults():
            shown(goal)  # making one witness small often shows other faults
        search.spread(tally.end)
        tally.gather(search.searcher, shown)
    runs, whole = sum(each.runs for each in subjects), sum(each.whole_runs for each in subjects)
    instances = len(set().union(*(each.instances for each in subjects)))
    cards = tuple(card.name for card in backend.architectures)
    reason = (
        f"{NOT_PROVED}: {runs} inputs ran on {instances} kernel instances, {whole} of them to"
        " the end"
    )
    has_contract = all(each.has_contract for each in subjects)
    results = []
    for rule in rules:
        results += [each for each in tally.results(rule) if each.verdict in ("violated", "unknown")]
        rest = Result(rule.name, op, rule.scope, "unknown", cards, reason, backend.file(None))
        results.append(evolve(rest, reason=reason, cause=(reason,)))
    return check_of(backend, subjects, (evolve(r, has_contract=has_contract) for r in results))


def search_since(
    base: Inside,
    head: Inside,
    sites: Sites,
    op: str,
    rules: Sequence[Rule],
    where: str,
    seconds: float,
    progress: Progress,
) -> Check:
    """Only the faults that the same input does not show at the base."""
    versions, olds = Versions(base, head, sites), base.running(op, where)

    def newly(subject: Subject, space: Space) -> Reached:
        before = partner(subject, olds)

        def at_base(point: Point) -> Run | None:
            tied = space.tied(point)
            axes = before.space.axes.values() if before else ()
            fits = before and all(tied[axis.name] in axis.values for axis in axes)
            return before.run(tied) if before and fits else None

        return partial(versions.new_faults, rules, at_base)

    check = search_op(head, op, rules, where, seconds, progress, newly)
    results = (
        evolve(each, new=False, change="unchanged")
        if each.message.startswith(NOT_PROVED)
        else evolve(each, new=True, change="new site" if each.witness else "newly unknown")
        for each in check.results
    )
    return evolve(check, results=tuple(results))
