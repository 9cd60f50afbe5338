"""Checks rules on one op of one build of a target."""

import time
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from attrs import evolve

from kernspec.impl.workers import Progress
from kernspec.proofs.results import Check, Result
from kernspec.proofs.solving.prover import Prover
from kernspec.proofs.solving.search import Reached, Searcher
from kernspec.proofs.solving.start import with_supported_ordinary
from kernspec.proofs.targets import Backend, Lifted, Subject
from kernspec.proofs.verdicts import Tally
from kernspec.proofs.witnesses import Witnesses
from kernspec.spec.ops.vocabulary import LARGEST_TENSOR
from kernspec.spec.rules import Rule
from kernspec.spec.trace import Event

EXPLORING_RUNS = (60, 400)  # the fewest and the most; between them, one for each frame


def searcher_of(
    subject: Subject, lifted: Lifted, rules: Sequence[Rule], reached: Reached | None = None
) -> Searcher:
    """One that starts from a supported input, and has found what is easily found."""
    searcher = Searcher(lifted.valid, rules, partial(subject.run, space=lifted.valid), reached)
    if lifted.supported:
        searcher = with_supported_ordinary(searcher, lifted.traces[0])
        runs = sorted((*EXPLORING_RUNS, len(lifted.traces[-1].frames)))[1]
        searcher.explore(lifted.supported, runs)
    return searcher


def check_op(
    backend: Backend,
    op: str,
    rules: Sequence[Rule],
    where: str,
    lacks: Mapping[type[Event], str],
    seconds: float,
    progress: Progress,
) -> Check:
    tally = Tally(op, backend.architectures, backend.file, seconds)
    for reason in backend.doubts(op):
        tally.doubt(reason)
    for rule in rules:
        for kind in lacks.keys() & rule.needs:
            tally.doubt(lacks[kind], rule.name)
    subjects = backend.checked_subjects(op, where)
    # Runs find most faults, so every form has its runs before any has its proofs.
    explored: list[tuple[Subject, Lifted, Searcher]] = []
    for subject in subjects:
        progress("following dispatch", 0.1 + 0.6 * len(explored) / len(subjects))
        if explored and time.monotonic() > tally.end:
            tally.run_out(rules)
            break
        lifted = subject.lift()
        explored.append((subject, lifted, searcher_of(subject, lifted, rules)))
    for done, (subject, lifted, searcher) in enumerate(explored):

        def tell(share: float, done: int = done) -> None:
            progress("proving", 0.7 + 0.25 * (done + share) / len(explored))

        for trace in lifted.traces:
            tally.decide(Prover(trace, searcher, tally.reached), tell)
        tally.gather(searcher, Witnesses(subject, searcher, backend.options).of)
    progress("minimising witnesses", 0.95)
    has_contract = all(each.has_contract for each in subjects)
    results = (evolve(r, has_contract=has_contract) for rule in rules for r in tally.results(rule))
    return check_of(backend, subjects, results)


def check_of(backend: Backend, subjects: Sequence[Subject], results: Iterable[Result]) -> Check:
    domain = {name: text for each in subjects for name, text in each.domain().items()}
    domain["tensors"] = f"at most {LARGEST_TENSOR >> 30} GiB each"
    return Check(domain, tuple(backend.assumptions(subjects)), tuple(results))
