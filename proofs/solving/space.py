"""The inputs that a check ranges over, as numbers and as terms."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from attrs import evolve, frozen

from kernspec.spec.architectures import Architecture
from kernspec.spec.ops.vocabulary import (
    LARGEST_TENSOR,
    MACHINE,
    ElementType,
    Inputs,
    Op,
    Parameter,
)
from kernspec.spec.terms import Bool, Int, look_up, variable
from kernspec.spec.terms.limits import limit_product

Point = dict[str, int]  # a value for each axis, and for environment variables that are set
ARCHITECTURE = "architecture"  # the axis of positions in `Space.architectures`


@frozen
class Axis:
    parameter: Parameter
    values: Sequence[int]  # a range, or the few values of an enumeration
    ordinary: int

    @property
    def name(self) -> str:
        return self.parameter.name


@frozen
class Space:
    op: Op
    architectures: tuple[Architecture, ...]
    types: Mapping[int, ElementType]
    axes: Mapping[str, Axis]
    where: Callable[[Inputs], Bool]

    def ordinary(self, architecture: int) -> Point:
        point = {name: axis.ordinary for name, axis in self.axes.items()}
        multiprocessors = self.architectures[architecture].multiprocessors
        return {**point, ARCHITECTURE: architecture, "multiprocessors": multiprocessors}

    def narrowed(self, values: Mapping[str, Sequence[int]]) -> "Space":
        changed = {name: evolve(self.axes[name], values=each) for name, each in values.items()}
        return evolve(self, axes={**self.axes, **changed})

    def parts(self) -> list["Space"]:
        parts = [self]
        for name, at in self.op.splits:
            values = self.axes[name].values
            if values[0] < at <= values[-1]:
                halves = (range(values[0], at), range(at, values[-1] + 1))
                parts = [part.narrowed({name: half}) for part in parts for half in halves]
        return parts

    def variables(self) -> dict[str, Int]:
        """New variables, one for each axis."""
        given = {name: variable(name, axis.values) for name, axis in self.axes.items()}
        for shape in self.op.f32_shapes:
            limit_product(tuple(given[name] for name in shape), LARGEST_TENSOR // 4)
        return given

    def completed(self, given: Inputs) -> dict[str, Int]:
        """With the inputs that follow from these: the device's facts, and what is quantized."""
        facts = [each.facts for each in self.architectures]
        inputs = dict(given)
        for name in facts[0]:
            inputs[name] = look_up(
                dict(enumerate(each[name] for each in facts)), given[ARCHITECTURE]
            )
        quantized = {number: int(each.quantized) for number, each in self.types.items()}
        for name, axis in self.axes.items():
            if axis.parameter.kind == "type":
                inputs[f"{name.removeprefix('type_')}_quantized"] = look_up(quantized, given[name])
        return inputs

    def conditions(self, inputs: Inputs) -> Iterator[tuple[Bool, str]]:
        yield from self.op.conditions(inputs, self.types)
        yield self.where(inputs), "it is outside --where"


def space_of(
    op: Op,
    architectures: tuple[Architecture, ...],
    types: Mapping[int, ElementType],
    precisions: Mapping[str, int],
    absent: set[str],
    where: Callable[[Inputs], Bool],
) -> Space:
    """`absent` names the parameters that the target has no way to set."""
    named = {"type": {each.name: n for n, each in types.items()}, "precision": precisions}
    position = Parameter(ARCHITECTURE, "flag", "the card")
    axes = {ARCHITECTURE: Axis(position, tuple(range(len(architectures))), 0)}
    for parameter in (*op.parameters, *MACHINE):
        values: Sequence[int]
        if isinstance(parameter.ordinary, str):
            numbers = named[parameter.kind]
            values, ordinary = tuple(sorted(set(numbers.values()))), numbers[parameter.ordinary]
        else:
            values, ordinary = range(parameter.least, parameter.most + 1), parameter.ordinary
        if parameter.name in absent or parameter.kind == "flag":
            values = (ordinary,) if parameter.name in absent else (0, 1)
        axes[parameter.name] = Axis(parameter, values, ordinary)
    return Space(op, architectures, types, axes, where)
