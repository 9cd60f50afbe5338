"""Python dispatchers in the kernel scope, where each launch is of one instance."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from attrs import evolve

from kernspec.impl.dispatch.declaration import Dispatcher
from kernspec.proofs.inside.launches import Entered, contents_of
from kernspec.proofs.plans.describing import KernelDescriber, laid_out
from kernspec.proofs.plans.kernels import PlanKernels
from kernspec.proofs.plans.launches import Pending, tensors_of
from kernspec.proofs.plans.target import ASSUMPTIONS, PlanBackend, PlanSubject
from kernspec.proofs.plans.variants import IsPossible, TooMany, Variant, variants
from kernspec.proofs.python import tracing
from kernspec.proofs.solving.reach import within
from kernspec.proofs.solving.run import Run, Tensor
from kernspec.proofs.solving.smt import Outcome, solve
from kernspec.proofs.solving.space import ARCHITECTURE, Point, Space
from kernspec.proofs.targets import Cards, Lifted, Subject
from kernspec.spec.architectures import Architecture
from kernspec.spec.dependence import Dependence
from kernspec.spec.formats import FORMATS
from kernspec.spec.ops.vocabulary import Inputs
from kernspec.spec.terms import Bool, all_of, both, low
from kernspec.spec.terms.nodes import Valuation
from kernspec.spec.trace import (
    Dispatch,
    Frame,
    Gap,
    Kernel,
    Step,
    Trace,
    without_template_arguments,
)

MOST_INSTANCES = 200  # of one template on one card
TOO_MANY = f"it has too many instances here: --where must narrow them to {MOST_INSTANCES}"


class KernelSubject(PlanSubject):
    def __init__(self, dispatcher: Dispatcher, cards: Cards, where: str, code: PlanKernels) -> None:
        super().__init__(dispatcher, cards, where)
        self.code, self.main = code, set[str]()
        self.dependence = dispatcher.dependence or Dependence(dispatcher.operands)
        self.spaces = cache(PlanSubject(dispatcher, cards, where).spaces)  # type: ignore[method-assign]
        self.on_card = cache(self._on_card)

    def target(self, inputs: Inputs) -> tracing.Target:
        def describe(result: Any, made_at: tracing.MadeAt) -> list[Step]:
            describer = KernelDescriber(inputs, self.numbers, made_at, self.dispatcher.operands)
            steps = describer.described(result)
            if describer.is_symbolic:
                return steps
            card = self.space.architectures[low(inputs[ARCHITECTURE])]
            return [own for each in steps for own in self.expanded(each, card)]

        return tracing.Target(laid_out, describe)

    def does_main_work(self, kernel: Kernel) -> bool:
        return without_template_arguments(kernel.name) in self.main

    def run(self, point: Point, space: Space | None = None) -> Run:
        run = super().run(point, space)
        tensors = {
            at: Tensor(low(each.type), tuple(map(low, each.sizes)), tuple(map(low, each.strides)))
            for at, each in tensors_of(run.trace).items()
        }
        return evolve(run, tensors=tensors)

    def follow(self, valid: Space, supported: Space | None) -> Lifted:
        """The first trace has no launches, and each other is of one card."""
        whole = self.trace(valid)
        steps = tuple(each for each in whole.root.steps if not isinstance(each.what, Pending))
        cards = range(len(valid.architectures) if supported else 0)
        others = (each for at in cards for each in self.on_card(valid, at))
        return Lifted(valid, supported, [evolve(whole, root=Frame("", steps)), *others])

    def _on_card(self, valid: Space, at: int) -> list[Trace]:
        """One for each choice of types, as proofs are far easier with plain sizes of blocks."""
        trace, card = self.trace(valid, {ARCHITECTURE: at}), valid.architectures[at]
        families = families_of(trace.root)
        left_out = {name for name, own in families.items() if has_too_many(trace.root, own)}
        for name in left_out:
            self.code.leave_out(card, name, TOO_MANY)
        types = {n: e.values for n, e in valid.axes.items() if e.parameter.kind == "type"}
        choices = (dict(zip(types, each, strict=True)) for each in product(*types.values()))
        parts = (self.trace(valid, {ARCHITECTURE: at, **each}) for each in choices)
        supported = (each for each in parts if any(each.events(Dispatch)) or any(each.events(Gap)))
        traces = supported if types and families.keys() - left_out else [trace]
        return [
            evolve(each, root=Frame("", tuple(self.steps_of(each.root, card, left_out))))
            for each in traces
        ]

    def steps_of(self, root: Frame, card: Architecture, left_out: set[str]) -> Iterator[Step]:
        for position, step in enumerate(root.steps):
            if not isinstance(pending := step.what, Pending):
                yield step
                continue
            try:
                found = None if pending.family in left_out else variants_at(root, position)
            except TooMany:
                self.code.leave_out(card, pending.family, TOO_MANY)
                found = None
            if found is None:
                self.main |= {pending.family} if pending.is_main else set()
                entered = Entered(pending.launch, contents_of(0, ()), ())
                yield from (step._replace(what=each) for each in (pending.launch, entered))
            else:
                yield from self.expanded(step, card, found)

    def expanded(
        self, step: Step, card: Architecture, found: Iterable[Variant] | None = None
    ) -> Iterator[Step]:
        if not isinstance(pending := step.what, Pending):
            yield step
            return
        for variant in [Variant(pending.words, True, ())] if found is None else found:
            name = self.code.name(instance := pending.instance(variant, card))
            self.main |= {without_template_arguments(name)} if pending.is_main else set()
            entered, when = pending.entered(variant, instance, name), both(step.when, variant.when)
            yield from (Step(when, step.at, each) for each in (entered.launch, entered))


@cache
def possibility(facts: Bool) -> IsPossible:
    """False only for a condition that Z3 has ruled out."""
    models: list[Valuation] = []

    @cache
    def is_possible(when: Bool) -> bool:
        if any(each.holds(when) for each in reversed(models)):
            return True
        model = solve(both(facts, when))
        models.extend([] if isinstance(model, Outcome) else [model])
        return model is not Outcome.IMPOSSIBLE

    return is_possible


def families_of(root: Frame) -> dict[str, list[int]]:
    """The positions of each template's launches."""
    families: dict[str, list[int]] = {}
    for position, step in enumerate(root.steps):
        if isinstance(step.what, Pending):
            families.setdefault(step.what.family, []).append(position)
    return families


@cache
def variants_at(root: Frame, position: int) -> list[Variant]:
    pending = root.steps[position].what
    assert isinstance(pending, Pending)
    facts = all_of(fact for fact, _ in within(root, position))
    return variants(pending.words, possibility(facts), MOST_INSTANCES)


def has_too_many(root: Frame, positions: Sequence[int]) -> bool:
    try:
        found = {repr(each.words) for at in positions for each in variants_at(root, at)}
    except TooMany:
        return True
    return len(found) > MOST_INSTANCES


class KernelBackend(PlanBackend):
    granted = ASSUMPTIONS[1:]

    def __init__(self, dispatchers: Mapping[str, Dispatcher], cards: Cards, home: Path) -> None:
        own = (format for each in dispatchers.values() for format in each.formats)
        formats = tuple(dict.fromkeys((*own, *FORMATS.values())))
        alike = {name: evolve(each, formats=formats) for name, each in dispatchers.items()}
        super().__init__(alike, cards, home)
        self.code = PlanKernels(cards, formats, home)
        self.subject = cache(self.subject)  # type: ignore[method-assign]

    def __exit__(self, *_: object) -> None:
        self.code.close()

    def subject(self, dispatcher: Dispatcher, where: str) -> Subject:
        return KernelSubject(dispatcher, self.architectures, where, self.code)
