"""The inputs that a check ranges over, as numbers and as terms."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property

from attrs import evolve, field, frozen

from kernspec.spec.architectures import Architecture
from kernspec.spec.ops.vocabulary import (
    LARGEST_TENSOR,
    MACHINE,
    MOST_VALUES,
    ElementType,
    Inputs,
    Op,
    Parameter,
    Shape,
)
from kernspec.spec.terms import Bool, Int, look_up, low, variable
from kernspec.spec.terms.limits import limit_product
from kernspec.spec.where import Where

Point = dict[str, int]  # a value for each axis, and for environment variables that are set
Names = Mapping[str, Mapping[str, int]]  # for each kind of enumeration, its values by name
ARCHITECTURE = "architecture"  # the axis of positions in `Space.architectures`


@frozen
class Axis:
    parameter: Parameter
    values: Sequence[int]  # a range, or the few values of an enumeration
    ordinary: int

    @property
    def name(self) -> str:
        return self.parameter.name

    @property
    def in_words(self) -> str:
        if isinstance(self.parameter.ordinary, str):
            return f"any of {len(self.values)}"
        return "any" if self.parameter.kind == "float" else f"{self.values[0]} to {self.values[-1]}"


@cache
def device_facts(architectures: tuple[Architecture, ...], position: Int) -> dict[str, Int]:
    facts = [each.facts for each in architectures]
    return {name: look_up(dict(enumerate(f[name] for f in facts)), position) for name in facts[0]}


@cache
def variables_for(
    values: tuple[tuple[str, Sequence[int]], ...], limits: tuple[tuple[tuple[str, ...], int], ...]
) -> dict[str, Int]:
    given = {name: variable(name, each) for name, each in values}
    for names, most in limits:
        limit_product(tuple(given[name] for name in names if low(given[name]) > 0), most)
    return given


@frozen(eq=False)
class Space:
    op: Op
    architectures: tuple[Architecture, ...]
    types: Mapping[int, ElementType]
    names: Names
    axes: Mapping[str, Axis]
    where: Callable[[Inputs], Bool]
    shapes: tuple[Shape, ...]
    ties: Mapping[str, str] = field(factory=dict)  # parameters that always equal an axis

    @cached_property
    def machine(self) -> tuple[str, ...]:
        """The axes that are the machine's state."""
        return tuple(name for name, axis in self.axes.items() if axis.parameter in MACHINE)

    def ordinary(self, architecture: int) -> Point:
        point = {name: axis.ordinary for name, axis in self.axes.items()}
        multiprocessors = self.architectures[architecture].multiprocessors
        return {**point, ARCHITECTURE: architecture, "multiprocessors": multiprocessors}

    def with_ordinary(self, point: Point) -> "Space":
        axes = {name: evolve(axis, ordinary=point[name]) for name, axis in self.axes.items()}
        return evolve(self, axes=axes)

    def narrowed(
        self, values: Mapping[str, Sequence[int]], ties: Mapping[str, str] | None = None
    ) -> "Space":
        """`ties` maps axes that go to axes that stay."""
        ties = ties or {}
        axes = {name: axis for name, axis in self.axes.items() if name not in ties}
        for name in values.keys() & axes.keys():
            axis, kept = axes[name], values[name]
            nearest = kept[-1] if axis.ordinary > kept[-1] else kept[0]
            axes[name] = Axis(
                axis.parameter, kept, axis.ordinary if axis.ordinary in kept else nearest
            )
        earlier = {name: ties.get(axis, axis) for name, axis in self.ties.items()}
        return evolve(self, axes=axes, ties={**earlier, **ties})

    def parts(self) -> list["Space"]:
        parts = [self]
        for name, at in self.op.splits:
            values = self.axes[name].values
            if values[0] < at <= values[-1]:
                halves = (range(values[0], at), range(at, values[-1] + 1))
                parts = [part.narrowed({name: half}) for part in parts for half in halves]
        return parts

    def work(self, point: Point) -> int:
        """Roughly, the multiplications that an input takes. A short row takes a tile's."""
        later = {name for each in self.op.companions for name in each[1:]}
        others = {size: point.get(other, 0) for other, size in self.op.also_counts}
        sizes = (p for p in self.op.parameters if p.kind == "size" and p.name not in later)
        return others.get("", 1) * math.prod(
            max(point[p.name], others.get(p.name, 0), int(p.ordinary) // 4) for p in sizes
        )

    def axes_of(self, names: Sequence[str]) -> list[str]:
        return [self.ties.get(name, name) for name in names]

    def most_values(self, shape: Shape, point: Point | None = None) -> int:
        """Of a tensor: with the type that `point` gives it, or else with any that it can have."""
        numbers: Sequence[int]
        if isinstance(shape.type, int):
            numbers = [shape.type]
        elif (name := self.ties.get(shape.type, shape.type)) in self.axes:
            numbers = [point[name]] if point else self.axes[name].values
        elif name in self.names["type"]:
            numbers = [self.names["type"][name]]
        else:
            return MOST_VALUES
        return max(LARGEST_TENSOR // self.types[n].size * self.types[n].block for n in numbers)

    def variables(self) -> dict[str, Int]:
        """One for each axis. Spaces with the same values and limits have the same variables."""
        values = {
            n: (a.ordinary,) if a.parameter.shorthand else a.values for n, a in self.axes.items()
        }
        for shape in self.shapes:
            for name in self.axes_of(shape.sizes):
                if isinstance(old := values[name], range):
                    values[name] = range(old.start, min(old.stop, self.most_values(shape) + 1))
        limits = ((tuple(self.axes_of(each.sizes)), self.most_values(each)) for each in self.shapes)
        spelt = (
            (n, each if isinstance(each, range) else tuple(each)) for n, each in values.items()
        )
        return dict(variables_for(tuple(spelt), tuple(limits)))

    def tied(self, point: Point) -> Point:
        return point | {name: point[axis] for name, axis in self.ties.items()}

    def completed(self, given: Inputs) -> dict[str, Int]:
        """With the inputs that follow from these: the device's facts, and what is quantized."""
        inputs = {**given, **device_facts(self.architectures, given[ARCHITECTURE])}
        inputs |= {name: given[axis] for name, axis in self.ties.items()}
        for name, flag in self.quantized_flags.items():
            inputs[flag] = look_up(self.quantized, inputs[name])
        return inputs

    def concrete(self, point: Point) -> Point:
        """All the inputs of one run."""
        inputs: Point = self.completed(point)  # type: ignore[assignment]
        return inputs | self.op.expand(inputs, self.types) if self.op.expand else inputs

    @cached_property
    def quantized(self) -> dict[int, int]:
        return {number: int(each.quantized) for number, each in self.types.items()}

    @cached_property
    def quantized_flags(self) -> dict[str, str]:
        types = (each.name for each in self.op.parameters if each.kind == "type")
        return {name: f"{name.removeprefix('type_')}_quantized" for name in types}

    @cached_property
    def clauses(self) -> dict[str, Where]:
        """Those of the op's contract that speak only of parameters that it has."""
        read = {text: Where(text, self.op) for text in self.op.clauses}
        return {text: each for text, each in read.items() if not each.strangers}

    def conditions(self, inputs: Inputs) -> Iterator[tuple[Bool, str]]:
        yield from self.op.conditions(inputs, self.types)
        for text, clause in self.clauses.items():
            yield clause.holds(inputs, self.names), f"callers promise that {text}"
        yield self.where(inputs), "it is outside --where"


def space_of(
    op: Op,
    architectures: tuple[Architecture, ...],
    types: Mapping[int, ElementType],
    enumerations: Names,
    absent: set[str],
    where: Where,
    machine: Sequence[Parameter] = MACHINE,
) -> Space:
    """`absent` names the parameters that the target has no way to set."""
    names = {"type": {each.name: n for n, each in types.items()}, **enumerations, **op.enumerations}
    position = Parameter(ARCHITECTURE, "flag", "the card")
    axes = {ARCHITECTURE: Axis(position, tuple(range(len(architectures))), 0)}
    for parameter in (*op.parameters, *machine):
        values: Sequence[int]
        if isinstance(parameter.ordinary, str):
            numbers = names[parameter.kind]
            values = tuple(sorted(set(numbers.values())))
            ordinary = numbers[parameter.ordinary] if parameter.ordinary else values[0]
        else:
            values, ordinary = range(parameter.least, parameter.most + 1), parameter.ordinary
        if parameter.name in absent:
            values = (ordinary,)
        elif values == range(2):
            values = (0, 1)
        axes[parameter.name] = Axis(parameter, values, ordinary)
    return Space(
        op, architectures, types, names, axes, lambda inputs: where.holds(inputs, names), op.shapes
    )
