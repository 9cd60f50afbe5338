"""The steps of a native run."""

from collections.abc import Mapping

from kernspec.proofs.cpp.native.replay import Report
from kernspec.proofs.cpp.recorder import Recorder
from kernspec.proofs.cpp.symbolic.access import INVALID_ACCESS
from kernspec.proofs.cpp.symbolic.instructions import OVERFLOW
from kernspec.spec.terms import Bool, Int
from kernspec.spec.trace import Abort, Event, Gap, Location, Overflow, Step


class Recording:
    """The recorder's machine for a concrete run."""

    def __init__(self, inputs: Mapping[str, int]) -> None:
        self.memory: dict[object, Int] = dict(inputs.items())
        self.steps: list[Step] = []
        self.routes: list[tuple[Location, ...]] = []
        self.variables: list[str] = []  # of the environment, that it read
        self.stack: tuple[Location, ...] = ()
        self.faults_become: Event | None = None  # while they are not the dispatcher's
        self.stopped = False

    def take(self, report: Report, recorder: Recorder) -> None:
        what, text, self.stack, values = report
        if what == "variable":
            self.variables.append(text)
        elif what == "missing":
            self.emit(Gap(f"a call to {text[1:]}, which has no model"))
        elif what in ("overflow", "crash"):
            self.emit(OVERFLOW if what == "overflow" else INVALID_ACCESS)
        else:
            recorder.report(self, what, text, values)

    def emit(self, what: Event, when: Bool = True) -> None:
        if when and not self.stopped:
            if isinstance(what, Abort | Overflow):
                what = self.faults_become or what
            self.steps.append(Step(True, self.stack[-1] if self.stack else None, what))
            self.routes.append(self.stack)
            self.stopped = bool(what.stops)

    def recall(self, key: object) -> Int:
        return self.memory.get(key, 0)

    def remember(self, key: object, value: Int) -> None:
        self.memory[key] = value
