"""A Python dispatcher's inputs, and the call that they stand for. It needs no solver."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kernspec.impl.dispatch.declaration import Dispatcher, Operation
from kernspec.impl.dispatch.interface import Device, Operand
from kernspec.proofs.plans.events import Outcome
from kernspec.proofs.solving.space import Space, space_of
from kernspec.proofs.targets import Cards
from kernspec.spec.architectures import Architecture
from kernspec.spec.ops.vocabulary import MULTIPROCESSORS, ElementType, Inputs
from kernspec.spec.terms import Bool, Int, look_up
from kernspec.spec.where import Where

CONSTANTS = {"kv_stride": 1}  # a plan's kernels take any number of keys


def dispatched(
    dispatcher: Dispatcher, architecture: Architecture, multiprocessors: int, given: dict[str, Any]
) -> Outcome:
    """The function that is traced."""
    arguments = dispatcher.arguments(**given)
    plan = dispatcher.function(Device(architecture, multiprocessors), **arguments)
    return Outcome(plan, plan.output.extent, formats_of(arguments, dispatcher.operands))


def formats_of(arguments: Mapping[str, Operand | None], names: Sequence[str]) -> dict[str, Any]:
    return {name: format_of(arguments.get(name)) for name in names}


def format_of(operand: Operand | None) -> Any:
    return None if operand is None else operand.format


def plan_space(dispatcher: Operation, cards: Cards, where: str = "") -> Space:
    formats = enumerate(dispatcher.formats)
    types = {n: ElementType(f.name, n, f.values, f.size, f.quantized) for n, f in formats}
    op = dispatcher.op
    return space_of(op, cards, types, {}, set(), Where(where, op), (MULTIPROCESSORS,))


def conditions_of(space: Space, inputs: Inputs) -> Iterator[tuple[Bool, str]]:
    yield from space.conditions(inputs)
    for shape in space.shapes:
        most: Int = space.most_values(shape)
        if shape.type in space.axes:
            limits = {n: space.most_values(shape, {str(shape.type): n}) for n in space.types}
            most = look_up(limits, inputs[str(shape.type)])
        yield math.prod(inputs[name] for name in shape.sizes) <= most, "a tensor is too large"
