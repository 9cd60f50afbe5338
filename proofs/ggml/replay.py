"""Runs one input through a tree's machine code, and records what happens as a concrete trace."""

from collections.abc import Mapping

from kernspec.proofs.cpp.native.recording import Recording
from kernspec.proofs.cpp.native.replay import Replayer, Report
from kernspec.proofs.cpp.recorder import Recorder, excluded_of, gap_of
from kernspec.proofs.ggml.compiled import Compiled
from kernspec.proofs.solving.run import Run, Tensor
from kernspec.proofs.solving.space import Point, Space
from kernspec.spec.trace import Frame, Trace

INVALID = excluded_of("ggml's constructors reject it")
FAULTS_BECOME = {"start": gap_of("the backend fails to start"), "build": INVALID, "ask": None}


class Replay:
    def __init__(self, compiled: Compiled, with_arguments: bool = False) -> None:
        self.compiled, self.with_arguments = compiled, with_arguments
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
                self.replayer = Replayer(self.compiled.objects(self.with_arguments))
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
        recording.faults_become = FAULTS_BECOME["start"]
        tensors, parameters = {}, []
        for holds, reason in space.conditions(inputs):
            recording.emit(excluded_of(reason), not holds)
        for report in [] if recording.stopped else self.reports(inputs):
            values = report.numbers
            if report.what == "stage":
                recording.faults_become = FAULTS_BECOME[report.text]
            elif report.what == "tensor":
                tensors[values[0]] = Tensor(values[1], values[2:6], values[6:])
            elif report.what == "parameter":
                parameters.append(values[0])
            else:
                recording.take(report, recorder)
        trace = Trace(Frame("", tuple(recording.steps)), inputs, constants)
        return Run(point, trace, recording.routes, tensors, parameters, recording.variables)
