"""Runs one input through a tree's machine code, and records what happens as a concrete trace."""

from collections.abc import Mapping

from kernspec.proofs.cpp.native.replay import Replayer, Report
from kernspec.proofs.cpp.recorder import Recorder, excluded_of, gap_of
from kernspec.proofs.cpp.symbolic.access import INVALID_ACCESS
from kernspec.proofs.cpp.symbolic.instructions import OVERFLOW
from kernspec.proofs.ggml.compiled import Compiled
from kernspec.proofs.solving.run import Run, Tensor
from kernspec.proofs.solving.space import Point, Space
from kernspec.spec.terms import Bool, Int
from kernspec.spec.trace import Abort, Event, Frame, Gap, Location, Overflow, Step, Trace

INVALID = excluded_of("ggml's constructors reject it")


class Recording:
    """The recorder's machine for a concrete run."""

    def __init__(self, inputs: Point) -> None:
        self.memory: dict[object, Int] = dict(inputs.items())
        self.steps: list[Step] = []
        self.routes: list[tuple[Location, ...]] = []
        self.stack: tuple[Location, ...] = ()
        self.stage = "start"
        self.stopped = False

    def emit(self, what: Event, when: Bool = True) -> None:
        if when and not self.stopped:
            if isinstance(what, Abort | Overflow) and self.stage != "ask":
                what = INVALID if self.stage == "build" else gap_of("the backend fails to start")
            self.steps.append(Step(True, self.stack[-1] if self.stack else None, what))
            self.routes.append(self.stack)
            self.stopped = bool(what.stops)

    def recall(self, key: object) -> Int:
        return self.memory.get(key, 0)

    def remember(self, key: object, value: Int) -> None:
        self.memory[key] = value


class Replay:
    def __init__(self, compiled: Compiled) -> None:
        self.compiled = compiled
        self.replayer: Replayer | None = None
        self.linked = 0  # units

    def close(self) -> None:
        if self.replayer:
            self.replayer.close()
        self.replayer = None

    def reports(self, inputs: Point) -> list[Report]:
        while True:
            if self.replayer is None or self.linked < len(self.compiled.units):
                self.close()
                self.linked = len(self.compiled.units)
                self.replayer = Replayer(self.compiled.objects())
            reports = self.replayer.run(inputs)
            missing = [each.text for each in reports[-1:] if each.what == "missing"]
            if not missing or not self.compiled.add_sources_for(missing[0]):
                return reports

    def run(
        self,
        space: Space,
        point: Point,
        given: Point,
        recorder: Recorder,
        constants: Mapping[str, int],
    ) -> Run:
        """`given` has further inputs for the harness."""
        inputs = space.concrete(point) | given
        recording = Recording(inputs)
        tensors, parameters, variables = {}, [], []
        for holds, reason in space.conditions(inputs):
            recording.emit(excluded_of(reason), not holds)
        reports = [] if recording.stopped else self.reports(inputs)
        for what, text, recording.stack, values in reports:
            if what == "stage":
                recording.stage = text
            elif what == "tensor":
                tensors[values[0]] = Tensor(values[1], values[2:6], values[6:])
            elif what == "parameter":
                parameters.append(values[0])
            elif what == "variable":
                variables.append(text)
            elif what == "missing":
                recording.emit(Gap(f"a call to {text[1:]}, which has no model"))
            elif what in ("overflow", "crash"):
                recording.emit(OVERFLOW if what == "overflow" else INVALID_ACCESS)
            else:
                recorder.report(recording, what, text, values)
        trace = Trace(Frame("", tuple(recording.steps)), inputs, constants)
        return Run(point, trace, recording.routes, tensors, parameters, variables)
