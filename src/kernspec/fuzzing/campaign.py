"""Hands batches to lanes, keeps what they find, and shrinks each new failure."""

import shlex
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count
from typing import NamedTuple

from attrs import evolve

from kernspec.fuzzing.domain import Domain, Machine, domains_for
from kernspec.fuzzing.folder import Entry, Folder, Saved
from kernspec.fuzzing.lanes import Runs
from kernspec.fuzzing.protocol import Batch, Failed, Single, Tally, spaceless
from kernspec.fuzzing.results import Coverage, Finding, Setup
from kernspec.fuzzing.suspects import Suspect, suspect_of
from kernspec.impl.workers import Progress
from kernspec.proofs.results import OpPlan
from kernspec.proofs.solving.space import ARCHITECTURE, Point

SECONDS_A_JOB = 5.0  # so much work is done again after a kill
MOST_IDLE_BATCHES = 60  # before the first case, after which none is taken to exist


def replay_command(setup: Setup, machine: Machine, card: str, case: str) -> str:
    words = ["kernspec", "fuzz", *filter(None, [setup.dispatcher]), "--backend", machine.backend]
    words += ["--ggml-lib", setup.ggml_lib] if setup.ggml_lib else []
    words += ["--arch", card] if machine.backend == "cpu" else []
    words += ["--sanitizer", setup.sanitizer] if setup.sanitizer else []
    return shlex.join([*words, "--replay", case])


def saved_for(
    setup: Setup, domain: Domain, failed: Failed, is_shrunk: bool, line: str | None = None
) -> Saved:
    op, point, failure = failed
    card, full = domain.machine.cards[point[ARCHITECTURE]].name, domain.case_with_conditions(point)
    finding = Finding(
        *(failure.oracle, failure.message, op, card, domain.case(point)),
        replay_command(setup, domain.machine, card, full),
        *(failure.kernel or None, is_shrunk, line, failure.cause(op)),
    )
    return Saved(finding, full, failure.is_fatal)


class Limits(NamedTuple):
    seconds: float
    cases: int
    findings: int
    shrinking: float  # seconds for each finding


class Supervisor:
    def __init__(self, setup: Setup, machine: Machine, folder: Folder, limits: Limits) -> None:
        self.setup, self.machine, self.folder, self.limits = setup, machine, folder, limits
        self.domains = domains_for(setup, machine)
        self.lock, self.stopping = threading.Lock(), threading.Event()
        self.total = Tally()
        self.resumes: dict[int, int | None] = {}  # by batch
        for entry in folder.entries():
            self.add(entry)
        self.saved = {each.finding.cause: each for each in folder.findings()}
        self.smallest: dict[str, Point] = {}  # by cause, of crashes that have been shrunk
        self.shrinking: dict[str, threading.Event] = {}  # by cause; set once it is over
        self.suspects: dict[Suspect, None] = {}
        self.numbers = (n for n in count() if self.resumes.get(n, 0) is not None)
        self.began, self.end, self.left, self.idle = 0.0, 0.0, limits.cases, 0
        self.errors: list[BaseException] = []

    def add(self, entry: Entry) -> None:
        self.resumes[entry.batch] = entry.resume
        self.total.cases += entry.cases
        self.total.skipped += entry.skipped
        self.total.routes.update(entry.routes)
        self.total.kernels.update(entry.kernels)

    def run(self, lanes: Sequence[Runs], progress: Progress) -> None:
        """Ends early at the first error of any lane, which `errors` then holds."""
        seconds, cases, self.began = self.limits.seconds, self.limits.cases, time.monotonic()
        self.end = self.began + seconds
        earlier, old = self.total.cases, list(self.saved.values())
        shares = ((lane, old[at :: len(lanes)]) for at, lane in enumerate(lanes))
        threads = [threading.Thread(target=self.drive, args=each, daemon=True) for each in shares]
        for thread in threads:
            thread.start()
        for thread in threads:
            while thread.is_alive() and not self.errors:
                thread.join(0.5)
                spent, done = (
                    1 - (self.end - time.monotonic()) / seconds,
                    self.total.cases - earlier,
                )
                stage = f"{self.total.cases} cases, {len(self.total.kernels)} kernels"
                progress(f"{stage}, {len(self.saved)} findings", min(max(spent, done / cases), 1))

    def drive(self, lane: Runs, old: Sequence[Saved]) -> None:
        try:
            for each in old:
                self.take_up(lane, each)
            while self.is_wanted():
                with self.lock:
                    number = next(self.numbers)
                while self.resumes.get(number, 0) is not None and self.is_wanted():
                    self.run_batch(lane, number)
        except BaseException as error:
            if not self.stopping.is_set():
                self.errors.append(error)
            self.stopping.set()

    def is_wanted(self) -> bool:
        has_room = self.left > 0 and len(self.saved) < self.limits.findings
        is_live = not self.stopping.is_set() and self.idle < MOST_IDLE_BATCHES
        return has_room and is_live and time.monotonic() < self.end

    def run_batch(self, lane: Runs, number: int) -> None:
        with self.lock:
            most = min(self.left, max(self.left // 8, 16), 10**6)
            self.left -= most
            known = tuple(self.suspects), spaceless(self.total.kernels)
        seconds = self.end - time.monotonic()
        job = Batch(number, self.resumes.get(number) or 0, seconds, most, *known, SECONDS_A_JOB)
        tally = lane.run(job)
        new = []
        with self.lock:
            if self.stopping.is_set():
                return  # its worker may have been stopped, which is no finding
            self.left += most - tally.cases
            self.idle = 0 if self.total.cases or tally.cases else self.idle + 1
            for cause, failed in tally.failures.items():
                if cause not in self.saved:
                    self.keep(failed, is_shrunk=False)
                    self.shrinking[cause] = threading.Event()
                    new.append(failed)
                self.suspect(cause, failed)
            kernels = sorted(tally.kernels - self.total.kernels)
            entry = Entry(number, tally.resume, tally.cases, tally.skipped, tally.routes, kernels)
            self.add(entry)
            self.folder.record(entry)
        for failed in new:
            self.shrink(lane, failed)
        # Until a crash is shrunk it cannot be avoided, and new workers would slow the shrinking.
        for cause, failed in tally.failures.items():
            if failed.failure.is_fatal and cause in self.shrinking:
                self.shrinking[cause].wait(max(self.end - time.monotonic(), 0))

    def keep(self, failed: Failed, is_shrunk: bool, line: str | None = None) -> None:
        saved = saved_for(self.setup, self.domains[failed.op], failed, is_shrunk, line)
        earlier = self.saved.get(saved.finding.cause)
        seconds = earlier.finding.seconds if earlier else round(time.monotonic() - self.began, 1)
        saved = saved._replace(finding=evolve(saved.finding, seconds=seconds))
        self.saved[saved.finding.cause] = saved  # first, since the disk may be full
        self.folder.save_finding(saved)

    def suspect(self, cause: str, failed: Failed) -> None:
        if smallest := self.smallest.get(cause):
            self.suspects[suspect_of(self.domains[failed.op], smallest, failed.point)] = None

    def take_up(self, lane: Runs, saved: Saved) -> None:
        """Goes on with a finding of an earlier run."""
        finding, cards = saved.finding, [card.name for card in self.machine.cards]
        if finding.op in self.domains and finding.arch in cards and not finding.shrunk:
            point = self.domains[finding.op].point(saved.full_case, cards.index(finding.arch))
            if failed := lane.run(Single(finding.op, point)).failures.get(finding.cause):
                self.shrink(lane, failed)

    def shrink(self, lane: Runs, first: Failed) -> None:
        from kernspec.fuzzing.shrinking import shrunk

        op, cause = first.op, first.failure.cause(first.op)
        seen = {tuple(first.point.items()): first}

        def fails(point: Point) -> bool:
            if self.stopping.is_set():
                return False
            if failed := lane.run(Single(op, point)).failures.get(cause):
                seen[tuple(point.items())] = failed
            return failed is not None

        if first.failure.oracle == "prediction":  # the plan speaks of this case alone
            point, is_small = first.point, True
        else:
            point, is_small = shrunk(self.domains[op], first, fails, self.limits.shrinking)
        failed = seen.get(tuple(point.items()), first)
        line = lane.run(Single(op, failed.point, runs=False)).test_file_line
        with self.lock:
            if not self.stopping.is_set():
                self.keep(failed, is_small, line)
                if failed.failure.is_fatal:
                    self.smallest[cause] = failed.point
                    self.suspect(cause, failed)
        self.shrinking.get(cause, threading.Event()).set()

    def coverage(self, plans: Mapping[str, OpPlan]) -> Coverage:
        cards = {card.name for card in self.machine.cards}
        own = [plan for op, plan in plans.items() if op in self.domains]
        planned = {k for p in own for case in p.cases if case.arch in cards for k in case.kernels}
        launched = spaceless(self.total.kernels)
        wanted = planned | {name for plan in own for name in plan.unplanned if "<" in name}
        unreached = (each for each in sorted(wanted) if each.replace(" ", "") not in launched)
        routes = Counter(dict(sorted(self.total.routes.items())))
        shown = tuple(unreached) if self.machine.sees_launches else ()
        return Coverage(dict(routes), len(launched), len(planned), shown)
