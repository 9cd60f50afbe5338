"""A launcher's host code, followed symbolically and run natively."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from kernspec.impl.dispatch.declaration import Dispatcher
from kernspec.proofs.cases import Speller
from kernspec.proofs.cpp.ir.module import Module
from kernspec.proofs.cpp.native.recording import Recording
from kernspec.proofs.cpp.recorder import excluded_of
from kernspec.proofs.cpp.symbolic.harness import Harness
from kernspec.proofs.launchers.program import ENTRY, OUTPUT_SIZE, Program
from kernspec.proofs.launchers.recorder import ContractRecorder
from kernspec.proofs.plans.inputs import conditions_of
from kernspec.proofs.plans.target import PlanBackend, PlanTarget
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.space import Point, Space, space_of
from kernspec.proofs.targets import Backend, Cards, Lifted, Subject
from kernspec.spec.errors import InputError
from kernspec.spec.ops.vocabulary import Inputs
from kernspec.spec.terms import Int, low, negate
from kernspec.spec.trace import Frame, Handover, Kernel, Location, Step, Trace
from kernspec.spec.where import Where

ASSUMPTION = (
    "The launcher is compiled as CUDA for every card, in a fresh process. Every call of the runtime"
    " succeeds, occupancy is any number from 1 to 32, and host loops end."
)


class LauncherSubject(Subject):
    def __init__(self, dispatcher: Dispatcher, cards: Cards, where: str) -> None:
        assert dispatcher.launcher
        self.launcher, op = dispatcher.launcher, dispatcher.op
        self.program = Program(op, dispatcher.operands, self.launcher)
        self.space = space_of(op, cards, {}, {}, set(), Where(where, op))
        self.speller = Speller(self.space)

    def output_size(self, inputs: Inputs) -> Int:
        try:
            given = {each.name: inputs[each.name] for each in self.space.op.parameters}
            return self.launcher.output(**given).extent
        except TypeError as error:
            raise InputError(
                f"the output of {self.space.op.name} cannot be followed: {error}"
            ) from error

    def run(self, point: Point, space: Space | None = None) -> Run:
        inputs = self.space.concrete(point)
        inputs[OUTPUT_SIZE] = low(self.output_size(inputs))
        recording, recorder = Recording(inputs), ContractRecorder(self.launcher)
        for holds, reason in conditions_of(self.space, inputs):
            recording.emit(excluded_of(reason), not holds)
        for report in [] if recording.stopped else self.program.run(inputs):
            recording.take(report, recorder)
        trace = Trace(Frame("", tuple(recording.steps)), inputs)
        return Run(point, trace, recording.routes, variables=recording.variables)

    def spaces(self) -> tuple[Space, Space | None]:
        return self.space, self.space

    def follow(self, valid: Space, supported: Space | None) -> Lifted:
        modules = list(map(Module, self.program.units))
        harness = Harness(modules, ContractRecorder(self.launcher), self.program.is_hidden)
        inputs = valid.completed(valid.variables())
        harness.give(inputs | {OUTPUT_SIZE: self.output_size(inputs)})
        harness.executor.run_constructors()
        conditions = ((negate(holds), why) for holds, why in conditions_of(valid, inputs))
        steps = [Step(c, None, excluded_of(why, True)) for c, why in conditions if c is not False]
        steps += harness.run(ENTRY)
        root = Frame("", (*harness.executor.late_steps, *steps))
        return Lifted(valid, supported, [Trace(root, inputs)])

    def does_main_work(self, kernel: Kernel) -> bool:
        return True


class LauncherBackend(PlanBackend):
    started: tuple[LauncherSubject, ...] = ()

    def subject(self, dispatcher: Dispatcher, where: str) -> Subject:
        self.started += (LauncherSubject(dispatcher, self.architectures, where),)
        return self.started[-1]

    def __exit__(self, *_: object) -> None:
        for each in self.started:
            each.program.close()

    def inside(self) -> None:
        return None

    def file(self, location: Location | None) -> str:
        files = [each.launcher.file for each in self.dispatchers.values() if each.launcher]
        return super().file(
            location if location and location.file else Location(str(files[0]), 0, "")
        )

    def assumptions(self, subjects: Sequence[Subject]) -> Iterator[str]:
        yield from (*super().assumptions(subjects), ASSUMPTION)


class LauncherTarget(PlanTarget):
    def __init__(self, dispatchers: Sequence[Dispatcher], home: Path) -> None:
        super().__init__(dispatchers, None, home)
        self.lacks = {
            Handover: "formats are not followed from one of a launcher's kernels to the next"
        }

    def backend(self, cards: Cards) -> Backend:
        return LauncherBackend(self.dispatchers, cards, self.home)
