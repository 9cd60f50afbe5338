"""Joins the launches of cases, or of a whole op, with what their kernels take of an AMD card."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from attrs import evolve

from kernspec.impl.clang import CompileError
from kernspec.impl.process import TimeLimitError
from kernspec.impl.workers import Progress
from kernspec.proofs.analysis import searcher_of
from kernspec.proofs.explanation import on_other_machines, run_of
from kernspec.proofs.inside.analysis import Inside
from kernspec.proofs.planning import EXPLORING_RUNS, nothing_is_launched
from kernspec.proofs.results import KernelResources
from kernspec.proofs.solving.goals import goals_of
from kernspec.proofs.solving.prover import Prover
from kernspec.proofs.solving.run import Run
from kernspec.proofs.targets import Subject
from kernspec.spec.terms import low
from kernspec.spec.trace import Launch

NO_INPUT = "no input was found that launches it, and none was ruled out"
WARNINGS = {0: "no block fits a multiprocessor", 1: "only one block fits a multiprocessor"}


class Launches:
    """Of one build for one card."""

    def __init__(self, backend: Inside) -> None:
        self.backend, (self.card,) = backend, backend.architectures
        # For each kernel, a case for each pair of threads a block and dynamic shared memory.
        self.found: dict[str, dict[tuple[int, int], Callable[[], str]]] = {}
        self.doubts: list[str] = []

    def add(self, run: Run, case: Callable[[], str]) -> None:
        for launch in run.trace.events(Launch):
            if self.backend.code.left_out(self.card, launch.kernel.name):
                continue
            x, y, z = map(low, launch.block)
            own = self.found.setdefault(launch.kernel.name, {})
            if x * y * z > 0:
                own.setdefault((x * y * z, low(launch.shared)), case)

    def add_case(self, case: str) -> None:
        """With the kernels that it launches on other machines."""
        run = run_of(subject := self.backend.host.subject_of(case), case, {})
        for each in (run, *on_other_machines(subject, run, {})):
            self.add(each, lambda: case)
        if run.stop:
            self.doubts.append(f"{case} is refused, or meets a fault: see `kernspec explain`")

    def add_op(self, op: str, where: str, progress: Progress) -> None:
        self.doubts += (f"{op}: {each}" for each in self.backend.doubts(op))
        for subject in self.backend.host.checked_subjects(op, where):
            self.add_subject(subject, progress)

    def add_subject(self, subject: Subject, progress: Progress) -> None:
        progress("following dispatch", 0.0)
        if (lifted := subject.lift()).supported is None:
            return
        searcher = searcher_of(subject, lifted, [nothing_is_launched])
        searcher.explore(lifted.supported, EXPLORING_RUNS)
        for trace in lifted.traces:
            prover, goals = Prover(trace, searcher), goals_of(trace, [nothing_is_launched])
            names = {each.kernel.name for each in trace.events(Launch)}
            for name in sorted(names):
                if reason := self.backend.code.left_out(self.card, name):
                    self.doubts.append(f"{name} is not compiled: {reason}")
                    names.remove(name)
            for done, (goal, occasions) in enumerate(goals.items()):
                progress("finding a case for each kernel", done / len(goals))
                if goal.kind == "breaks" and goal.text in names and prover.decide(goal, occasions):
                    self.found.setdefault(goal.text, {})
                elif goal.kind == "gap" and (
                    prover.decide(goal, occasions) or goal in searcher.witnesses
                ):
                    self.doubts.append(f"{subject.space.op.name}: not understood: {goal.text}")
        for run, _ in searcher.runs.values():
            point = searcher.space.tied(run.point)
            self.add(run, partial(subject.speller.exact_case, point))

    def measured(self, workers: int, progress: Progress) -> Iterator[KernelResources]:
        names = sorted(self.found, key=in_natural_order)
        with ThreadPoolExecutor(workers) as pool:
            for done, row in enumerate(pool.map(self.row, names), 1):
                progress(f"{done} of {len(names)} kernels compiled", done / len(names))
                yield row

    def row(self, name: str) -> KernelResources:
        row, launches = KernelResources(self.card.name, name), self.found[name]
        try:
            usage = self.backend.code.assembly(self.card, name).usage()
        except (CompileError, TimeLimitError) as error:
            case = next((each() for each in launches.values()), None)
            return evolve(row, case=case, unknown=f"it does not compile here: {error}")
        row = evolve(
            row,
            vector_registers=usage.vector_registers,
            scalar_registers=usage.scalar_registers,
            spilled_registers=usage.spilled_registers,
            scratch=usage.scratch,
        )
        if not launches:
            return evolve(row, unknown=NO_INPUT)
        blocks, (threads, dynamic) = min((usage.blocks(self.card, *e), e) for e in launches)
        case, shared = launches[threads, dynamic](), usage.static_shared + dynamic
        return evolve(
            row,
            case=case,
            threads=threads,
            shared=shared,
            blocks=blocks,
            warning=WARNINGS.get(blocks),
        )


def in_natural_order(name: str) -> list[str]:
    return [each.zfill(12) if each.isdigit() else each for each in re.split(r"(\d+)", name)]
