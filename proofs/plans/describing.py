"""From a plan to the events of the kernel scope: its tensors, and its launches' arguments."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from kernspec.impl.dispatch import interface
from kernspec.impl.dispatch.declaration import Dispatcher
from kernspec.impl.dispatch.interface import OUTPUT, Device, Float32, Pointer
from kernspec.impl.runners.instances import CODES
from kernspec.proofs.cpp.recorder import FIRST_REGION, REGION_SIZE
from kernspec.proofs.cpp.symbolic.memory import arbitrary, unwritten
from kernspec.proofs.inside.launches import Operand, Window
from kernspec.proofs.plans.events import Describer, Outcome, Unreadable, each, number, triple
from kernspec.proofs.plans.inputs import formats_of
from kernspec.proofs.plans.launches import Pending, Tensors
from kernspec.proofs.python.tracing import MadeAt
from kernspec.proofs.python.values import Real, Text
from kernspec.spec.architectures import Architecture
from kernspec.spec.formats import BlockFormat
from kernspec.spec.ops.vocabulary import float_bits
from kernspec.spec.terms import Bool, Int, any_of, both, choose, smaller
from kernspec.spec.trace import Gap, Kernel, Launch, Location, Step

AXES = 4
RESULT = -1  # among the numbers of operands


class Laid(NamedTuple):
    """An `interface.Operand`, with the sizes that only traced code can work out."""

    format: Any
    shape: Any
    strides: Any
    extent: Any
    alignment: Any


def laid_out(
    dispatcher: Dispatcher, architecture: Architecture, multiprocessors: int, given: dict[str, Any]
) -> Outcome:
    """The function that is traced."""
    arguments = dispatcher.arguments(**given)
    plan = dispatcher.function(Device(architecture, multiprocessors), **arguments)
    tensors = {name: laid(arguments.get(name)) for name in dispatcher.operands}
    tensors[OUTPUT] = laid(plan.output)
    return Outcome(plan, plan.output.extent, formats_of(arguments, dispatcher.operands), tensors)


def laid(operand: interface.Operand | None) -> Laid | None:
    if operand is None:
        return None
    return Laid(operand.format, operand.shape, operand.strides, operand.extent, operand.alignment)


def merged(options: Sequence[tuple[Bool, Int]]) -> Int:
    *others, (_, value) = options
    for when, other in others:
        value = choose(when, other, value)
    return value


class KernelDescriber(Describer):
    """What a launch declares that it touches is left out: the kernel's own code says."""

    def __init__(
        self,
        inputs: Mapping[str, Int],
        numbers: Mapping[BlockFormat, int],
        made_at: MadeAt,
        names: Sequence[str],
    ) -> None:
        """`names` are those of the operands."""
        super().__init__(inputs, numbers, made_at)
        self.indices = {name: at for at, name in enumerate(names)} | {OUTPUT: RESULT}
        self.is_symbolic = not all(isinstance(each, int) for each in inputs.values())
        self.addresses: dict[str, Int] = {}

    def address(self, name: str, alignment: Int = interface.SCRATCH_ALIGNMENT) -> Int:
        """Any at all in a proof, and in a run one that is no more aligned than it must be."""
        if name not in self.addresses:
            offset = unwritten(name, 0, 4) if self.is_symbolic else alignment
            self.addresses[name] = FIRST_REGION + len(self.addresses) * REGION_SIZE + offset
        return self.addresses[name]

    def described(self, result: Any) -> list[Step]:
        try:
            tensors = {at: self.tensor(name, result) for name, at in self.indices.items()}
        except Unreadable as error:
            return [Step(True, None, Gap(str(error)))]
        self.add(True, None, Tensors(tuple((at, e) for at, e in tensors.items() if e)))
        return super().described(result)

    def tensor(self, name: str, result: Any) -> Operand | None:
        given = [
            own
            for outer, outcome in each(result)
            for inner, tensors in each(outcome.tensors, outer)
            for own in each(tensors[name], inner)
        ]
        options = [
            (when, (self.number_of(own.format), number(own.extent), number(own.alignment), *axes))
            for there, own in given
            for when, axes in (self.axes(own, there) if own else ())
        ]
        if not options:
            return None
        columns = ([(when, own[at]) for when, own in options] for at in range(3 + 2 * AXES))
        kind, extent, alignment, *axes = map(merged, columns)
        when = all(own for _, own in given) or any_of(when for when, _ in options)
        sizes, strides = tuple(axes[:AXES]), tuple(axes[AXES:])
        address = self.address(name, alignment)
        return Operand(when, address, kind, sizes, strides, choose(when, extent, 0))

    def axes(self, own: Laid, outer: Bool) -> Iterator[tuple[Bool, list[Int]]]:
        """Four sizes and four strides, in ggml's order."""
        block = merged([(when, format.size) for when, format in each(own.format)])
        for inner, shape in each(own.shape, outer):
            for when, steps in each(own.strides, inner):
                sizes, strides = [*map(number, shape[::-1])], [block, *map(number, steps[::-1])]
                if len(sizes) != len(strides):
                    continue
                for at in range(AXES, len(sizes)):
                    if (strides[at] == strides[at - 1] * sizes[at - 1]) is not True:
                        raise Unreadable(f"a tensor of more than {AXES} axes that is not dense")
                sizes = [*[*sizes, 1, 1][: AXES - 1], math.prod(sizes[AXES - 1 :])]
                yield when, [*sizes, *[*strides, 0, 0, 0][:AXES]]

    def number_of(self, format: Any) -> Int:
        if any(own not in self.numbers for _, own in each(format)):
            raise Unreadable("a format that no ordinary input has")
        return super().number_of(format)

    def launch(self, outer: Bool, launch: Any) -> None:
        if any(e.kind == "scratch" and name in self.indices for name, e in self.buffers.items()):
            raise Unreadable("scratch that has the name of an operand or of the output")
        at = self.made_at(launch)
        windows = tuple(Window(self.address(name), e.size) for name, e in self.buffers.items())
        writes_result = any(span.buffer == OUTPUT for span in self.spans(launch.writes, outer))
        for inner, arguments in each(launch.arguments, outer):
            members = tuple((name, self.code(inner, at, e)) for name, e in arguments.items())
            values = tuple(self.chosen_value(inner, e) for e in arguments.values())
            for there, kernel in each(launch.kernel, inner):
                families = {family for _, family in each(kernel.family)}
                is_main = writes_result if families == {""} else families != {"combine"}
                for named, function in each(kernel.function, there):
                    started = self.started(launch, function, number(kernel.most_threads))
                    for when, template in each(kernel.template, named):
                        words = (kernel.file, function, kernel.source, kernel.warp_size, *template)
                        if any(type(e) in (Text, Real) for word in words for _, e in each(word)):
                            raise Unreadable("a kernel whose name or source is made of sizes")
                        self.add(
                            when, at, Pending(words, members, values, started, windows, is_main)
                        )

    def started(self, launch: Any, function: str, bound: Int) -> Launch:
        grid, block, shared = triple(launch.grid), triple(launch.block), number(launch.shared)
        usual, most = (self.inputs[f"device.shared_{each}"] for each in ("default", "most"))
        most = smaller(most, usual + shared)  # only dynamic shared memory can be opted in to
        limits = self.limits(grid, block, shared, bound)
        return Launch(Kernel(function), grid, block, shared, limits, most_shared=most)

    def code(self, outer: Bool, at: Location | None, argument: Any) -> str:
        """Of an argument's type. A number that does not fit it ends the run."""
        codes = set()
        for when, own in each(argument, outer):
            codes.add(CODES.get(type(own)))
            if type(own) is not Pointer:
                self.argument(when, self.made_at(own) or at, own)
        if len(codes) != 1 or not (code := codes.pop()):
            raise Unreadable("an argument of a kernel that has no one type")
        return code

    def chosen_value(self, outer: Bool, argument: Any) -> Int:
        possible = (own for own in each(argument) if both(outer, own[0]) is not False)
        return merged([(when, self.value(own)) for when, own in possible])

    def value(self, argument: Any) -> Int:
        if type(argument) is Float32:
            return arbitrary(32) if self.is_symbolic else float_bits(argument.value)
        if type(argument) is not Pointer:
            return number(argument.value)
        offset, names = number(argument.offset), each(argument.buffer)
        return merged([(when, self.address(n) + offset if n else 0) for when, n in names])
