"""Symbolic traces of a tree's dispatch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING

from attrs import evolve

from kernspec.proofs.cpp.ir.module import Module
from kernspec.proofs.cpp.recorder import REFUSED, Recorder, excluded_of, gap_of
from kernspec.proofs.cpp.symbolic.harness import Harness
from kernspec.proofs.ggml.compiled import Compiled
from kernspec.proofs.ggml.replay import INVALID
from kernspec.proofs.solving.implied import name_of
from kernspec.proofs.solving.narrow import (
    is_fault,
    narrowed,
    passed,
    passed_before,
    plainly_narrowed,
)
from kernspec.proofs.solving.space import ARCHITECTURE, Space, device_facts
from kernspec.proofs.targets import Lifted
from kernspec.spec.ops.vocabulary import MULTIPROCESSORS, Shape
from kernspec.spec.terms import Bool, Int, negate, shared_variable
from kernspec.spec.trace import Abort, Event, Frame, Gap, Overflow, Step, Trace

if TYPE_CHECKING:
    from kernspec.proofs.ggml.backend import TreeSubject as Subject

MOST_NARROWINGS = 4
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

    def __init__(self, compiled: Compiled, constants: Mapping[str, int]) -> None:
        self.compiled, self.constants = compiled, constants
        self.loaded = len(compiled.units)
        self.harness = Harness(compiled.modules(), Recorder(), compiled.is_hidden, self.modules_for)
        cards = compiled.build.architectures
        position, most = (
            shared_variable(ARCHITECTURE, tuple(range(len(cards)))),
            MULTIPROCESSORS.most,
        )
        self.machine = {
            ARCHITECTURE: position,
            "multiprocessors": shared_variable("multiprocessors", range(1, most + 1)),
        }
        self.harness.give(self.machine)
        self.harness.executor.run_constructors()
        self.harness.run_for_each(
            "kernspec_find_devices", [(position == at, card.facts) for at, card in enumerate(cards)]
        )
        self.harness.give(device_facts(cards, position))
        self.start = list(self.harness.run("kernspec_start_backend"))
        self.started = self.harness.top.path.written.copy()
        self.ignored_variables = self.harness.recorder.ignored_variables

    def modules_for(self, symbol: str = "") -> list[Module]:
        """With those of any other units that the build has gained."""
        compiled = self.compiled
        if symbol:
            compiled.add_sources_for(symbol)
        new, self.loaded = compiled.units[self.loaded :], len(compiled.units)
        return compiled.modules(new)

    def spaces(self, subject: Subject) -> tuple[Space, Space | None]:
        self.harness.executor.add(self.modules_for())
        valid, question = self.settled(subject, subject.space, passed_before_refusal)
        if valid is None:
            return subject.space, None
        supported, _ = self.settled(subject, valid, passed, question)
        if supported and (hard := [*chain(*valid.op.companions), *subject.where.parameters]):
            supported = narrowed(supported, question, dict.fromkeys(supported.axes_of(hard)))
        return valid, supported

    def follow(self, subject: Subject, valid: Space, supported: Space | None) -> Lifted:
        self.harness.executor.add(self.modules_for())
        traces = [self.question(subject, valid)]
        traces += (
            self.dispatch(subject, each) for each in (supported.parts() if supported else ())
        )
        return Lifted(valid, supported, traces)

    def settled(
        self,
        subject: Subject,
        space: Space,
        accepted: Callable[[Frame], Bool],
        question: Trace | None = None,
    ) -> tuple[Space | None, Trace]:
        """Narrows a space for as long as the question, asked of it, shows how."""
        for _ in range(MOST_NARROWINGS):
            question = question or self.question(subject, space)
            narrower = plainly_narrowed(space, accepted(question.root))
            narrower = narrower and self.with_result_limited(narrower)
            if narrower is None or narrower is space:
                return narrower, question
            space, question = narrower, None
        return space, self.question(subject, space)

    def with_result_limited(self, space: Space) -> Space:
        """The limit on a tensor's size also bounds the inputs that are sizes of the result."""
        kind, *sizes = (self.harness.top.recall(("result", at)) for at in range(5))
        named = space.axes_of([name for name in map(name_of, sizes) if name])
        shape = Shape(tuple(named), kind if isinstance(kind, int) else name_of(kind))
        known = (Counter(space.axes_of(each.sizes)) for each in space.shapes)
        if len(named) < 2 or any(Counter(named) <= each for each in known):
            return space
        return evolve(space, shapes=(*space.shapes, shape))

    def question(self, subject: Subject, space: Space) -> Trace:
        """From the start of the process to the tree's answer to whether it supports an input."""
        self.harness.top.path.written = self.started.copy()
        self.harness.recorder = subject.recorder
        inputs = space.completed(space.variables() | self.machine)
        self.harness.give(inputs | subject.given)
        steps = [
            Step(negate(holds), None, excluded_of(reason, True))
            for holds, reason in space.conditions(inputs)
            if holds is not True
        ]
        # Attention's constructor asks little. Any other's says much of what a valid input is.
        invalid = excluded_of(INVALID.reason, bool(subject.form.constructors))
        steps += rewritten(self.harness.run("kernspec_build"), faults_become(invalid))
        steps += self.harness.run("kernspec_ask")
        return self.trace(steps, inputs)

    def dispatch(self, subject: Subject, space: Space) -> Trace:
        """What the tree does with the inputs that it supports. Faults before that are left to
        the trace of the question, so `space` may be narrowed to what can be supported."""
        question = self.question(subject, space)
        before = rewritten(
            question.root.steps,
            lambda old: UNKNOWN_BEFORE if isinstance(old, Abort | Overflow | Gap) else old,
        )
        return self.trace([*before, *self.harness.run("kernspec_compute")], question.inputs)

    def trace(self, steps: Iterable[Step], inputs: Mapping[str, Int]) -> Trace:
        start = [*self.harness.executor.late_steps, *self.start]
        root = Frame("", (*rewritten(start, faults_become(FAILS_TO_START)), *steps))
        return Trace(root, inputs, self.constants)


def passed_before_refusal(frame: Frame) -> Bool:
    return passed_before(
        frame, lambda event: is_fault(event) or event is excluded_of(REFUSED, True)
    )
