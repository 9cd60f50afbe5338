"""A child process that runs cases, and tells its supervisor of each step before it takes it."""

import os
import sys
import time
import traceback
from itertools import islice
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from kernspec.fuzzing.domain import LARGEST_OPERAND, Domain, domains_for
from kernspec.fuzzing.protocol import (
    BEGUN,
    DONE,
    ENDED,
    FAILED,
    READY,
    REFUSED,
    SKIPPED,
    Batch,
    Single,
    spaceless,
)
from kernspec.fuzzing.results import Failure, Setup
from kernspec.fuzzing.rigs import Rig, Trial
from kernspec.proofs.results import OpPlan
from kernspec.proofs.solving.space import Point
from kernspec.spec.errors import InputError

SANITIZER_MARK = "========= "


class Worker:
    def __init__(self, answers: Connection, setup: Setup, sanitizer_log: Path) -> None:
        self.answers, self.setup, self.sanitizer_log = answers, setup, sanitizer_log
        self.paused: tuple[int, int] | None = None  # the batch and position that `cases` is at
        self.causes: set[str | None] = set()
        self.rig = self.new_rig()
        self.logged = len(self.sanitizer_text())
        self.tell(READY, self.rig.machine)
        self.domains = domains_for(setup, self.rig.machine)

    def new_rig(self) -> Rig:
        if self.setup.ggml_lib:
            from kernspec.fuzzing.ggml_rig import GgmlRig

            return GgmlRig(self.setup, self.tell)
        from kernspec.fuzzing.plan_rig import plan_rig

        return plan_rig(self.setup, self.tell)

    def tell(self, kind: str, content: object) -> None:
        self.answers.send((kind, content))

    def serve(self, jobs: Connection) -> None:
        while True:
            job = jobs.recv()
            if isinstance(job, Single):
                self.single(job)
            elif isinstance(job, Batch):
                self.tell(DONE, (self.batch(job), None))
            else:
                self.follow(job)

    def follow(self, plans: dict[str, OpPlan]) -> None:
        from kernspec.fuzzing.schedule import Schedule  # a replay need not wait for Hypothesis

        self.schedule = Schedule(self.rig, self.domains, plans, self.setup.seed)

    def batch(self, job: Batch) -> int | None:
        """Gives the position to resume at, unless it is finished."""
        end, left = time.monotonic() + min(job.seconds, job.pause), job.most
        if self.paused != (job.number, job.start):
            self.domain, cases = self.schedule.batch(job.number)
            self.cases = islice(enumerate(cases), job.start, None)
        for position, (point, predicted, is_retry) in self.cases:
            if is_retry and spaceless(predicted) <= job.launched:
                continue
            if not is_retry and any(s.covers(self.domain.name, point) for s in job.suspects):
                self.tell(SKIPPED, position)
                continue
            trial = self.run(self.domain, point, position, predicted)
            left -= 1
            cause = trial.failure and trial.failure.cause(self.domain.name)
            is_new = cause is not None and cause not in self.causes
            self.causes.add(cause)
            if is_new or not left or time.monotonic() > end:
                self.paused = (job.number, position + 1)
                return position + 1
        return None

    def single(self, job: Single) -> None:
        domain, line = self.domains[job.op], None
        if self.rig.compiles(domain, job.point, LARGEST_OPERAND) is not None:
            line = self.rig.test_file_line(domain, job.point)
            if job.runs:
                self.run(domain, job.point, 0, ())
        self.tell(DONE, (None, line))

    def run(self, domain: Domain, point: Point, position: int, predicted: tuple[str, ...]) -> Trial:
        self.tell(BEGUN, (position, domain.name, point, bool(predicted)))
        trial = self.rig.run(domain, point)
        failure = self.sanitizer_report(trial) or trial.failure
        is_seen = self.rig.machine.sees_launches
        if not failure and is_seen and not spaceless(predicted) <= spaceless(trial.kernels):
            text = f"launches {trial.main}, but the plan has {predicted[0]}: is it for this build?"
            failure = Failure("prediction", text)
        self.tell(ENDED, trial := trial._replace(failure=failure))
        return trial

    def sanitizer_text(self) -> str:
        return self.sanitizer_log.read_text(errors="replace") if self.setup.sanitizer else ""

    def sanitizer_report(self, trial: Trial) -> Failure | None:
        if not (text := self.sanitizer_text()[self.logged :]).strip():
            return None
        lines = (each.removeprefix(SANITIZER_MARK).strip() for each in text.splitlines()[:2])
        return Failure("sanitizer", " ".join(lines), trial.main, is_fatal=True)


def main() -> None:
    jobs, answers = Connection(os.dup(0)), Connection(os.dup(1))
    os.dup2(2, 1)  # kernels print
    np.seterr(all="ignore")
    try:
        Worker(answers, jobs.recv(), Path(sys.argv[1])).serve(jobs)
    except InputError as error:
        answers.send((REFUSED, str(error)))
    except Exception:
        answers.send((FAILED, traceback.format_exc()))


if __name__ == "__main__":
    main()
