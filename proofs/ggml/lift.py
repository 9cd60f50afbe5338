"""Symbolic traces of a tree's dispatch."""

from collections.abc import Callable, Iterable
from functools import cache

from kernspec.proofs.cpp.recorder import excluded_of, gap_of
from kernspec.proofs.cpp.symbolic.harness import Harness
from kernspec.proofs.ggml.catalogue import Catalogue
from kernspec.proofs.ggml.compiled import Compiled
from kernspec.proofs.ggml.recorder import AttentionRecorder
from kernspec.proofs.ggml.replay import INVALID
from kernspec.proofs.solving.space import ARCHITECTURE, Space
from kernspec.spec.terms import negate
from kernspec.spec.trace import Abort, Event, Frame, Gap, Overflow, Step, Trace

FAILS_TO_START = gap_of("the backend fails to start")
UNKNOWN_BEFORE = excluded_of("not understood")


def rewritten(steps: Iterable[Step], change: Callable[[Event], Event]) -> list[Step]:
    @cache
    def changed(what: Event | Frame) -> Event | Frame:
        if isinstance(what, Event):
            return change(what)
        return Frame(
            what.function, tuple(step._replace(what=changed(step.what)) for step in what.steps)
        )

    return [step._replace(what=changed(step.what)) for step in steps]


def faults_become(event: Event) -> Callable[[Event], Event]:
    return lambda old: event if isinstance(old, Abort | Overflow) else old


class Lifter:
    """A backend that has started, on any of the build's architectures."""

    def __init__(self, compiled: Compiled, catalogue: Catalogue, space: Space) -> None:
        self.catalogue = catalogue
        self.recorder = AttentionRecorder(catalogue.names["type"])
        self.harness = Harness(compiled.modules(), self.recorder, compiled.is_hidden)
        variables = space.variables()
        self.machine = {name: variables[name] for name in (ARCHITECTURE, "multiprocessors")}
        self.harness.give(space.completed(variables))
        self.harness.executor.run_constructors()
        cards = enumerate(space.architectures)
        self.harness.run_for_each(
            "kernspec_find_devices",
            [(variables[ARCHITECTURE] == position, card.facts) for position, card in cards],
        )
        steps = self.harness.run("kernspec_start_backend")
        self.start = rewritten(steps, faults_become(FAILS_TO_START))
        self.started = self.harness.top.path.written.copy()

    def question(self, space: Space) -> Trace:
        """From the start of the process to the tree's answer to whether it supports an input."""
        self.harness.top.path.written = self.started.copy()
        inputs = space.completed(space.variables() | self.machine)
        self.harness.give(inputs)
        steps = [
            Step(negate(holds), None, excluded_of(reason, True))
            for holds, reason in space.conditions(inputs)
        ]
        steps += self.start
        steps += rewritten(self.harness.run("kernspec_build"), faults_become(INVALID))
        steps += self.harness.run("kernspec_ask")
        return Trace(Frame("", tuple(steps)), inputs, self.catalogue.constants)

    def dispatch(self, space: Space) -> Trace:
        """What the tree does with the inputs that it supports. Faults before that are left to
        the trace of the question, so `space` may be narrowed to what can be supported."""
        question = self.question(space)
        before = rewritten(
            question.root.steps,
            lambda old: UNKNOWN_BEFORE if isinstance(old, Abort | Overflow | Gap) else old,
        )
        steps = (*before, *self.harness.run("kernspec_compute"))
        return Trace(Frame("", steps), question.inputs, question.constants)
