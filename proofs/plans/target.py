"""Dispatchers in Python, as a target."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernspec.impl.dispatch.declaration import Dispatcher
from kernspec.proofs.cases import Speller, op_of
from kernspec.proofs.plans.events import Describer
from kernspec.proofs.plans.inputs import CONSTANTS, conditions_of, dispatched, plan_space
from kernspec.proofs.python import tracing
from kernspec.proofs.python.values import lifted, one_of, real
from kernspec.proofs.solving.narrow import is_fault, passed_before, plainly_narrowed
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.space import ARCHITECTURE, Point, Space
from kernspec.proofs.targets import Backend, Cards, Lifted, Subject, Target
from kernspec.spec.errors import InputError, known
from kernspec.spec.ops.vocabulary import Inputs, Op
from kernspec.spec.terms import negate
from kernspec.spec.trace import Excluded, Frame, Kernel, Location, Step, Trace

if TYPE_CHECKING:
    from kernspec.proofs.inside.analysis import Inside

PACKAGE = Path(__file__).resolve().parents[2]
ASSUMPTIONS = (
    "Host scope: a kernel reads and writes the regions that its launch declares, in the formats"
    " declared, and has the launch bounds declared. `fuzz` holds kernels to that.",
    "A run ends at its first fault, so a rule says nothing of what would follow another rule's"
    " violation. A refusal, by InputError, is no fault.",
)


def python_values(dispatcher: Dispatcher, space: Space, inputs: Inputs) -> dict[str, Any]:
    """The op's parameters as the dispatcher's code sees them."""
    values = {}
    for parameter in space.op.parameters:
        term, names = inputs[parameter.name], space.names.get(parameter.kind)
        if parameter.kind == "type":
            value = one_of((term == n, each) for n, each in enumerate(dispatcher.formats))
        elif names:
            value = one_of((term == number, name) for name, number in names.items())
        else:
            value = real(term) if parameter.kind == "float" else lifted(term)
        values[parameter.name] = value
    return values


class PlanSubject(Subject):
    def __init__(self, dispatcher: Dispatcher, cards: Cards, where: str = "") -> None:
        self.dispatcher, self.space = dispatcher, plan_space(dispatcher, cards, where)
        self.speller = Speller(self.space)
        self.numbers = {format: number for number, format in enumerate(dispatcher.formats)}

    def call(self, inputs: Inputs) -> tuple[tracing.Target, dict[str, Any], Inputs]:
        cards = enumerate(self.space.architectures)
        arguments = {
            "dispatcher": self.dispatcher,
            "architecture": one_of((inputs[ARCHITECTURE] == at, card) for at, card in cards),
            "multiprocessors": lifted(inputs["multiprocessors"]),
            "given": python_values(self.dispatcher, self.space, inputs),
        }
        return self.target(inputs), arguments, inputs

    def target(self, inputs: Inputs) -> tracing.Target:
        def describe(result: Any, made_at: tracing.MadeAt) -> list[Step]:
            return Describer(inputs, self.numbers, made_at).described(result)

        return tracing.Target(dispatched, describe)

    def exclusions(self, inputs: Inputs) -> list[Step]:
        conditions = conditions_of(self.space, inputs)
        steps = (Step(negate(holds), None, Excluded(why, True)) for holds, why in conditions)
        return [step for step in steps if step.when is not False]

    def run(self, point: Point, space: Space | None = None) -> Run:
        inputs = (space or self.space).concrete(point)
        if excluded := self.exclusions(inputs)[:1]:
            return Run(point, Trace(Frame("", tuple(excluded)), inputs), [()])
        trace, routes = tracing.run(*self.call(inputs))
        return Run(point, Trace(trace.root, inputs, CONSTANTS), [each[1:] for each in routes])

    def spaces(self) -> tuple[Space, Space | None]:
        """What is refused before any fault can happen need not be followed."""
        narrower = plainly_narrowed(
            self.space, passed_before(self.trace(self.space).root, is_fault)
        )
        return narrower or self.space, narrower

    def follow(self, valid: Space, supported: Space | None) -> Lifted:
        return Lifted(valid, supported, [self.trace(valid)])

    def trace(self, space: Space, fixed: Point | None = None) -> Trace:
        inputs = space.completed(space.variables() | (fixed or {}))
        steps = (*self.exclusions(inputs), *tracing.trace(*self.call(inputs)).root.steps)
        return Trace(Frame("", steps), inputs, CONSTANTS)

    def does_main_work(self, kernel: Kernel) -> bool:
        return kernel.family not in ("", "combine")


class PlanBackend(Backend):
    granted: Sequence[str] = ASSUMPTIONS

    def __init__(self, dispatchers: Mapping[str, Dispatcher], cards: Cards, home: Path) -> None:
        self.dispatchers, self.architectures, self.home = dispatchers, cards, home

    def subjects(self, op: str, where: str = "") -> Iterator[Subject]:
        if op in self.dispatchers:
            yield self.subject(self.dispatchers[op], where)

    def subject(self, dispatcher: Dispatcher, where: str) -> Subject:
        return PlanSubject(dispatcher, self.architectures, where)

    def subject_of(self, case: str) -> Subject:
        return next(self.subjects(known("op", op_of(case), self.dispatchers)))

    def inside(self) -> "Inside | None":
        return self.device_side

    @cached_property
    def device_side(self) -> "Inside":
        from kernspec.proofs.inside.analysis import Inside
        from kernspec.proofs.plans.inside import KernelBackend

        backend = KernelBackend(self.dispatchers, self.architectures, self.home)
        return Inside(backend, backend.code)

    def __exit__(self, *_: object) -> None:
        if "device_side" in vars(self):
            self.device_side.host.__exit__()

    def file(self, location: Location | None) -> str:
        """What has no place of its own is put down to the dispatchers."""
        codes = (getattr(each.function, "__code__", None) for each in self.dispatchers.values())
        files = [os.path.realpath(each.co_filename) for each in codes if each] or [__file__]
        path = Path((location and location.file) or os.path.commonpath(files)).resolve()
        if path.is_relative_to(PACKAGE / "impl") or path.is_relative_to(PACKAGE / "proofs"):
            return str(path.relative_to(PACKAGE))
        return os.path.relpath(path, self.home)

    def assumptions(self, subjects: Sequence[Subject]) -> Iterator[str]:
        for op in (each.space.op for each in subjects):
            if promises := [*op.contract, *op.clauses]:
                yield f"Callers of {op.name} promise that {'; '.join(promises)}."
        yield from self.granted


class PlanTarget(Target):
    def __init__(
        self, dispatchers: Sequence[Dispatcher], digest: str | None, home: Path = PACKAGE
    ) -> None:
        """Results name files as seen from `home`."""
        self.home = home
        self.dispatchers, self.digest = {each.op.name: each for each in dispatchers}, digest

    @property
    def ops(self) -> Mapping[str, Sequence[Op]]:
        return {name: [each.op] for name, each in self.dispatchers.items()}

    def path(self, file: str) -> Path:
        return PACKAGE / file if (PACKAGE / file).is_file() else self.home / file

    def backends(self, cards: Cards, options: Mapping[str, str], workers: int) -> Iterator[Backend]:
        if options:
            raise InputError("-D gives CMake options, and a Python dispatcher has none")
        yield self.backend(cards)

    def backend(self, cards: Cards) -> Backend:
        return PlanBackend(self.dispatchers, cards, self.home)
