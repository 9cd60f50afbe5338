"""The events of a plan for the kernel scope: each instance's launch, with its arguments."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from attrs import frozen

from kernspec.impl.dispatch import interface
from kernspec.impl.dispatch.declaration import Dispatcher
from kernspec.impl.dispatch.interface import OUTPUT, Device, Float32, Pointer
from kernspec.impl.runners.instances import CODES, Instance
from kernspec.proofs.cpp.recorder import FIRST_REGION, REGION_SIZE
from kernspec.proofs.cpp.symbolic.memory import Contents, arbitrary, unwritten
from kernspec.proofs.inside.launches import Entered, Operand, Window
from kernspec.proofs.plans.events import Describer, Outcome, Unreadable, each, number, triple
from kernspec.proofs.plans.inputs import formats_of
from kernspec.proofs.plans.variants import Variant
from kernspec.proofs.python.tracing import MadeAt
from kernspec.spec.architectures import Architecture
from kernspec.spec.formats import BlockFormat
from kernspec.spec.ops.vocabulary import float_bits
from kernspec.spec.terms import Bool, Int, any_of, choose, smaller
from kernspec.spec.trace import Event, Gap, Kernel, Launch, Step

AXES = 4
RESULT = -1  # among the numbers of operands


class Laid(NamedTuple):
    """An `interface.Operand`, with the sizes that only traced code can work out."""

    format: Any
    shape: Any
    strides: Any
    extent: Any
    alignment: Any


@frozen(eq=False)
class Tensors(Event):
    operands: Mapping[int, Operand]


@frozen(eq=False)
class Pending(Event):
    """A launch whose kernel may be any of several instances."""

    words: tuple[Any, ...]  # an `interface.Kernel`'s first fields, then its template arguments
    members: tuple[tuple[str, str], ...]
    values: tuple[Int, ...]
    launch: Launch  # with the name of the template
    windows: tuple[Window, ...]
    is_main: bool

    def instance(self, variant: Variant, card: Architecture) -> Instance:
        file, function, source, warp_size, *template = variant.words
        kernel = interface.Kernel(file, function, tuple(template), warp_size, 0, source=source)
        return Instance(kernel, self.members, card)

    def entered(self, variant: Variant, instance: Instance, name: str) -> Entered:
        of, own = variant.of, self.launch
        launch = Launch(
            Kernel(name),
            triple_of(of, own.grid),
            triple_of(of, own.block),
            of(own.shared),
            own.limits,
            most_shared=own.most_shared,
        )
        # An ordinary kernel has a slot for each argument, and ours one struct.
        is_plain = bool(instance.kernel.source)
        offsets = range(0, 8 * len(self.members), 8) if is_plain else instance.offsets
        sizes = (4 if code in "if" else 8 for _, code in self.members)
        cells = dict(zip(offsets, zip(sizes, map(of, self.values), strict=True), strict=True))
        size = interface.round_up(max((at + n for at, (n, _) in cells.items()), default=0), 8)
        windows = tuple(Window(each.start, of(each.size)) for each in self.windows)
        return Entered(launch, Contents(size, cells, None), windows)


def triple_of(change: Callable[[Int], Int], sizes: Sequence[Int]) -> tuple[Int, Int, Int]:
    return change(sizes[0]), change(sizes[1]), change(sizes[2])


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
        self.indices = {OUTPUT: RESULT} | {name: at for at, name in enumerate(names)}
        self.is_symbolic = not all(isinstance(each, int) for each in inputs.values())
        self.addresses: dict[str, Int] = {}

    def address(self, name: str, alignment: Int = interface.SCRATCH_ALIGNMENT) -> Int:
        """Any at all in a proof, and in a run one that is no more aligned than it must be."""
        if name not in self.addresses:
            region = FIRST_REGION + len(self.addresses) * REGION_SIZE
            self.addresses[name] = region + (
                unwritten(name, 0, 4) if self.is_symbolic else alignment
            )
        return self.addresses[name]

    def described(self, result: Any) -> list[Step]:
        try:
            tensors = {at: self.tensor(name, result) for name, at in self.indices.items()}
        except Unreadable as error:
            return [Step(True, None, Gap(str(error)))]
        self.add(True, None, Tensors({at: each for at, each in tensors.items() if each}))
        return super().described(result)

    def tensor(self, name: str, result: Any) -> Operand | None:
        options = [
            (when, (self.number_of(own.format), number(own.extent), number(own.alignment), *axes))
            for outer, outcome in each(result)
            for inner, tensors in each(outcome.tensors, outer)
            for there, own in each(tensors[name], inner)
            if own is not None
            for when, axes in self.axes(own, there)
        ]
        if not options:
            return None
        columns = ([(when, own[at]) for when, own in options] for at in range(3 + 2 * AXES))
        kind, extent, alignment, *axes = map(merged, columns)
        is_always = not any(
            own is None
            for outer, outcome in each(result)
            for inner, tensors in each(outcome.tensors, outer)
            for _, own in each(tensors[name], inner)
        )
        when = is_always or any_of(when for when, _ in options)
        address = self.address(name, alignment)
        return Operand(when, address, kind, tuple(axes[:AXES]), tuple(axes[AXES:]), extent)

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
        at = self.made_at(launch)
        grid, block, shared = triple(launch.grid), triple(launch.block), number(launch.shared)
        # Only dynamic shared memory can be opted in to.
        most = smaller(
            self.inputs["device.shared_most"], self.inputs["device.shared_default"] + shared
        )
        windows = tuple(Window(self.address(n), e.size) for n, e in self.buffers.items())
        writes_result = any(span.buffer == OUTPUT for span in self.spans(launch.writes, outer))
        for inner, arguments in each(launch.arguments, outer):
            members, values = {}, []
            for name, argument in arguments.items():
                options = list(each(argument, inner))
                for when, own in (e for e in options if type(e[1]) is not Pointer):
                    self.argument(when, self.made_at(own) or at, own)
                codes = {CODES.get(type(own)) for _, own in options}
                if len(codes) != 1 or not (code := codes.pop()):
                    raise Unreadable("an argument of a kernel that has no one type")
                members[name] = code
                values.append(merged([(w, self.value(e)) for w, e in each(argument)]))
            for when, kernel in each(launch.kernel, inner):
                limits = self.limits(grid, block, shared, number(kernel.most_threads))
                families = {family for _, family in each(kernel.family)}
                is_main = writes_result if families == {""} else families != {"combine"}
                for named, function in each(kernel.function, when):
                    started = Launch(Kernel(function), grid, block, shared, limits, (), most)
                    for given, template in each(kernel.template, named):
                        words = (kernel.file, function, kernel.source, kernel.warp_size, *template)
                        own = (tuple(members.items()), tuple(values), started, windows, is_main)
                        self.add(given, at, Pending(words, *own))

    def value(self, argument: Any) -> Int:
        if type(argument) is Float32:
            return arbitrary(32) if self.is_symbolic else float_bits(argument.value)
        if type(argument) is not Pointer:
            return number(argument.value)
        offset, names = number(argument.offset), each(argument.buffer)
        return merged([(when, self.address(n) + offset if n else 0) for when, n in names])
