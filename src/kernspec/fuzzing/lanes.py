"""A place for one worker, which is replaced after a fault or a hang."""

import os
import re
import shutil
import signal
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import Any, Protocol

from kernspec.fuzzing import protocol, rigs
from kernspec.fuzzing.domain import Machine
from kernspec.fuzzing.protocol import Batch, Failed, Single, Tally
from kernspec.fuzzing.results import Failure, Setup
from kernspec.impl import cache
from kernspec.impl.process import Child
from kernspec.impl.workers import InternalError
from kernspec.proofs.results import OpPlan
from kernspec.spec.errors import InputError
from kernspec.spec.trace import without_template_arguments

HANG, PATIENCE = 20.0, 300.0  # seconds: for kernels, and for anything else, such as compiling
SANITIZER_SLOWDOWN = 10
GRACE = 2.0  # seconds that a batch may overstay outside a kernel
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Arrays of every size come and go, and fresh pages cost more than the arithmetic on them.
KEPT_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**29)}
# A context with one queue in place of eight starts, and ends after a fault, four times sooner.
ONE_QUEUE = {"CUDA_DEVICE_MAX_CONNECTIONS": "1"}
COMPLAINT = re.compile(r"error|assert|abort|fatal|invalid", re.IGNORECASE)
DIED, HUNG = "died", "hung"


class Runs(Protocol):
    def machine(self) -> Machine: ...
    def follow(self, plans: Mapping[str, OpPlan]) -> None: ...
    def run(self, job: Batch | Single) -> Tally: ...
    def close(self) -> None: ...


class Process:
    def __init__(self, setup: Setup) -> None:
        self.held = ExitStack()
        folder = self.held.enter_context(cache.scratch())
        self.log, report = folder / "log", folder / "sanitizer"
        command = [
            sys.executable,
            *["-S"] * sys.flags.no_site,
            "-P",
            "-m",
            "kernspec.fuzzing.worker",
        ]
        if setup.sanitizer:
            if not shutil.which("compute-sanitizer"):
                raise InputError(
                    "--sanitizer needs compute-sanitizer, of NVIDIA's toolkit, on PATH"
                )
            tool = [
                "--tool",
                setup.sanitizer,
                "--log-file",
                str(report),
                "--report-api-errors",
                "no",
            ]
            command = ["compute-sanitizer", *tool, *command]
        environment = ONE_QUEUE | os.environ | ONE_THREAD | KEPT_MEMORY
        with self.log.open("wb") as log:
            child = Child(
                [*command, report], memory=None, environment=environment, stderr=log.fileno()
            )
        self.child = self.held.enter_context(child)
        assert child.stdin and child.stdout
        self.jobs = self.held.enter_context(Connection(os.dup(child.stdin.fileno())))
        self.answers = self.held.enter_context(Connection(os.dup(child.stdout.fileno())))
        self.report, self.has_plans = report, False
        self.machine: Machine | None = None
        self.send(setup)

    def send(self, job: object) -> None:
        with suppress(BrokenPipeError):  # `receive` says why
            self.jobs.send(job)

    def receive(self, seconds: float) -> tuple[str, Any]:
        try:
            kind, content = self.answers.recv() if self.answers.poll(seconds) else (HUNG, None)
        except (EOFError, ConnectionError):
            return DIED, None
        if kind == protocol.REFUSED:
            raise InputError(content)
        if kind == protocol.FAILED:
            raise InternalError(content)
        return kind, content

    def ready(self) -> Machine:
        if self.machine is None:
            kind, self.machine = self.receive(PATIENCE)
            if kind != protocol.READY:
                raise InputError(f"the subject cannot be started: {self.last_words()}")
        assert self.machine
        return self.machine

    def last_words(self) -> str:
        self.child.stop()
        files = (each for each in (self.report, self.log) if each.exists())
        lines = (n for each in files for n in each.read_text(errors="replace").splitlines()[-2000:])
        complaint = next(filter(COMPLAINT.search, lines), None)
        if complaint:
            return re.sub(r"\S*/|^=+", "", complaint).strip()[:300]
        status = self.child.returncode
        return signal.strsignal(-status) or "" if status < 0 else f"it exits with status {status}"


class Lane:
    def __init__(self, setup: Setup, spares: int = 0) -> None:
        """After a crash, that many more workers start at once, so that the next ones cost less."""
        self.setup, self.spares = setup, spares
        self.processes: list[Process] = []
        self.plans: Mapping[str, OpPlan] = {}

    @property
    def process(self) -> Process:
        if not self.processes:
            self.processes.append(Process(self.setup))
        return self.processes[0]

    def machine(self) -> Machine:
        return self.process.ready()

    def follow(self, plans: Mapping[str, OpPlan]) -> None:
        self.plans = plans

    def replace(self, is_shrinking: bool) -> None:
        self.processes.pop(0).held.close()
        while is_shrinking and len(self.processes) <= self.spares:
            self.processes.append(Process(self.setup))

    def close(self) -> None:
        while self.processes:
            self.processes.pop().held.close()

    def run(self, job: Batch | Single) -> Tally:
        process, tally = self.process, Tally()
        end = time.monotonic() + (job.seconds + GRACE if isinstance(job, Batch) else PATIENCE)
        process.ready()
        if isinstance(job, Batch) and not process.has_plans:
            process.send(dict(self.plans))
            process.has_plans = True
        process.send(job)
        position, op, point = job.start - 1 if isinstance(job, Batch) else 0, "", {}
        is_running, is_planned, kernel = False, False, ""
        hang = HANG * (SANITIZER_SLOWDOWN if self.setup.sanitizer else 1)
        while True:
            left = min(max(end - time.monotonic(), 0.1), PATIENCE)
            kind, content = process.receive(hang if is_running else left)
            failure = None
            if kind == protocol.BEGUN:
                (position, op, point, is_planned), kernel = content, ""
                tally.resume = position
            elif kind in (rigs.RUNNING, rigs.LAUNCHING, rigs.CHECKING):
                is_running, kernel = kind != rigs.CHECKING, content
                tally.kernels.update([kernel] if kernel else ())
            elif kind == protocol.SKIPPED:
                tally.skipped, tally.resume = tally.skipped + 1, content + 1
            elif kind == protocol.DONE:
                tally.resume, tally.test_file_line = content
                return tally
            elif kind == protocol.ENDED:
                tally.kernels.update(content.kernels)
                failure, kernel, is_running = content.failure, content.main, False
            elif is_running:
                text = process.last_words() if kind == DIED else f"no result after {hang:g} s"
                failure = Failure("fault" if kind == DIED else "hang", text, kernel, is_fatal=True)
            else:  # out of time, or an input that ggml's constructors or quantizers do not take
                self.replace(isinstance(job, Single))
                is_in_case = tally.resume == position
                after_death = position + 1 if is_in_case else None
                tally.resume = after_death if kind == DIED else tally.resume or position + 1
                return tally
            if kind == protocol.ENDED or failure:
                tally.cases, tally.resume = tally.cases + 1, position + 1
                tally.routes[f"{op} {without_template_arguments(kernel)}".strip()] += 1
            if failure:
                tally.failures.setdefault(failure.cause(op), Failed(op, point, failure))
                if failure.is_fatal:  # the rest of a walk would be much the same
                    tally.resume = tally.resume if is_planned else None
                    self.replace(isinstance(job, Single))
                    return tally
