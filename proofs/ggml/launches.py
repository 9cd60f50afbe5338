"""Symbolic traces of a tree's dispatch that have the arguments of each launch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernspec.proofs.cpp.ir import rewrite
from kernspec.proofs.cpp.ir.module import Module
from kernspec.proofs.cpp.recorder import OUTPUT, SCRATCH, Machine, Recorder, regions
from kernspec.proofs.cpp.symbolic import access
from kernspec.proofs.cpp.symbolic.activation import Activation
from kernspec.proofs.cpp.symbolic.integers import unsigned
from kernspec.proofs.cpp.symbolic.memory import Contents
from kernspec.proofs.ggml.compiled import Compiled
from kernspec.proofs.ggml.lift import Lifter
from kernspec.proofs.ggml.names import KEY_LIMITER
from kernspec.proofs.inside.launches import Entered, Launching, Operand, Window, contents_of
from kernspec.proofs.solving.space import Space
from kernspec.spec.terms import Bool, Int, both, choose
from kernspec.spec.trace import Event, Launch, Trace

if TYPE_CHECKING:
    from kernspec.proofs.ggml.backend import TreeSubject

entered_of = cache(Entered)


class WithArguments:
    """A build whose launches report their arguments."""

    def __init__(self, compiled: Compiled) -> None:
        self.compiled = compiled

    def __getattr__(self, name: str) -> Any:
        return getattr(self.compiled, name)

    def modules(self, wanted: Sequence[Path] | None = None) -> list[Module]:
        modules = self.compiled.modules(wanted)
        for each in modules:
            rewrite.report_argument_bytes(each)
        return modules


class Overhearing:
    """A machine that keeps the launch which it is told of."""

    def __init__(self, machine: Machine) -> None:
        self.machine, self.recall, self.remember = machine, machine.recall, machine.remember
        self.launch: Launch | None = None

    def emit(self, what: Event, when: Bool = True) -> None:
        self.launch = what if isinstance(what, Launch) else self.launch
        self.machine.emit(what, when)


class ArgumentRecorder(Recorder):
    """Adds to what an op's own recorder makes of each report."""

    def __init__(self, inner: Recorder) -> None:
        self.inner, self.ignored_variables = inner, inner.ignored_variables
        self.arguments: Contents | None = None
        self.shapes: dict[int, tuple[Int, ...]] = {}
        self.tensors: dict[int, Operand] = {}

    def take_arguments(self, call: Activation, address: Int, words: Int) -> None:
        """The stub that calls this reports its launch next."""
        assert isinstance(words, int)
        ((_, _, offset, contents),) = access.targets(call, address, 8 * words)
        pieces = contents.pieces(offset, 8 * words)
        cells = tuple((at - offset, (size, value)) for at, size, value in pieces)
        self.arguments = contents_of(8 * words, cells)

    def report(self, machine: Machine, what: str, text: str, numbers: tuple[Int, ...]) -> None:
        if what in ("tensor", "place"):
            assert isinstance(machine, Activation) and isinstance(numbers[0], int)
            self.describe(what, machine.path.when, numbers[0], numbers[1:])
        elif what == "launch":
            self.inner.report(heard := Overhearing(machine), what, text, numbers)
            assert heard.launch
            windows = tuple(dict.fromkeys(windows_of(machine, text, numbers[1:])))
            arguments, self.arguments = self.arguments or contents_of(0, ()), None
            machine.emit(entered_of(heard.launch, arguments, windows))
        elif what != "parameter":
            self.inner.report(machine, what, text, numbers)
        if what == "reserve":
            machine.remember(("key limits", numbers[0]), 0)
        elif what == "conversion":  # the host scope has found that much to be reserved
            for when, region, offset in regions(numbers[1]):
                key = ("converted", region, offset)
                machine.remember(key, choose(when, unsigned(numbers[2], 64), machine.recall(key)))

    def describe(self, what: str, when: Bool, index: int, numbers: tuple[Int, ...]) -> None:
        if what == "tensor":
            self.shapes[index] = numbers
        else:
            kind, *shape = self.shapes[index]
            sizes, strides = tuple(shape[:4]), tuple(shape[4:])
            self.tensors[index] = Operand(when, numbers[0], kind, sizes, strides, numbers[1])


def windows_of(machine: Machine, kernel: str, pointers: Sequence[Int]) -> Iterator[Window]:
    for when, region, offset in (each for pointer in pointers for each in regions(pointer)):
        if not region:
            continue
        kind, key = machine.recall(("kind", region)), ("key limits", region)
        if KEY_LIMITER.match(kernel):
            machine.remember(key, choose(both(when, kind == SCRATCH), 1, machine.recall(key)))
        start, size, result = (machine.recall((e, region)) for e in ("start", "size", "result"))
        yield Window(
            region + start, choose(kind == OUTPUT, result, size), True, machine.recall(key) == 1
        )
        if ((converted := machine.recall(("converted", region, offset))) == 0) is not True:
            yield Window(region + offset, converted)


class LaunchLifter(Lifter):
    def __init__(self, compiled: Compiled, constants: Any) -> None:
        super().__init__(WithArguments(compiled), constants)  # type: ignore[arg-type]
        self.hooks: dict[str, Any] = self.harness.executor.hooks  # type: ignore[assignment]
        self.hooks["kernspec_arguments"] = lambda *given: self.recorder.take_arguments(*given)
        self.described: dict[Trace, Launching] = {}
        # Proofs about entries and about footprints share one lift.
        self.spaces, self.follow = cache(self.spaces), cache(self.follow)  # type: ignore[method-assign]

    def question(self, subject: TreeSubject, space: Space) -> Trace:
        trace = super().question(subject, space)
        self.recorder = self.harness.recorder = ArgumentRecorder(subject.recorder)
        return trace

    def dispatch(self, subject: TreeSubject, space: Space) -> Trace:
        trace = super().dispatch(subject, space)
        self.harness.run("kernspec_describe_tensors")
        self.described[trace] = Launching(trace, self.recorder.tensors)
        return trace
