"""The events that a plan stands for. Any part of a symbolic plan may be one of several."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from kernspec.impl.dispatch.interface import OUTPUT, Int32, Int64, Pointer
from kernspec.proofs.cpp.recorder import DISPATCH, LIMITING_FACTS, limits_on
from kernspec.proofs.python.tracing import MadeAt
from kernspec.proofs.python.values import alternatives, term_of
from kernspec.spec.formats import BlockFormat
from kernspec.spec.terms import Bool, Int, all_of, any_of, both, choose, larger, negate, smaller
from kernspec.spec.trace import (
    Access,
    Buffer,
    Conversion,
    Event,
    Gap,
    Handover,
    Kernel,
    Launch,
    Limit,
    Location,
    Overflow,
    Reserve,
    Step,
    Triple,
)

BITS = {Int32: 32, Int64: 64}


class Outcome(NamedTuple):
    """What a traced call returns. Sizes are worked out in it, where they may be symbolic."""

    plan: Any
    output_size: Any
    operands: Any  # a mapping of names to formats
    tensors: Any = None  # for the kernel scope: the same names, and `OUTPUT`, to their layouts


class Span(NamedTuple):
    """One alternative of a `Region`."""

    when: Bool
    at: Location | None
    buffer: str
    start: Int
    end: Int
    region: Any


class Unreadable(Exception):
    pass


def each(value: Any, when: Bool = True) -> Iterator[tuple[Bool, Any]]:
    for inner, alternative in alternatives(value):
        if (together := both(when, inner)) is not False:
            yield together, alternative


def items(values: Any, when: Bool) -> Iterator[tuple[Bool, Any]]:
    for outer, listed in each(values, when):
        for item in listed:
            yield from each(item, outer)


def number(value: Any) -> Int:
    result: Int | None = None
    for when, alternative in alternatives(value):
        if (term := term_of(alternative)) is None:
            raise Unreadable("a size in a plan that is no whole number")
        result = term if result is None else choose(when, term, result)
    assert result is not None
    return result


def triple(value: Any) -> Triple:
    if type(value) is not tuple or len(value) != 3:
        raise Unreadable("a grid or a block that is not three numbers")
    return number(value[0]), number(value[1]), number(value[2])


class Describer:
    def __init__(
        self, inputs: Mapping[str, Int], numbers: Mapping[BlockFormat, int], made_at: MadeAt
    ) -> None:
        """`numbers` are those of the formats, as `inputs` has them."""
        self.inputs, self.numbers, self.made_at = inputs, numbers, made_at
        self.steps: list[Step] = []
        self.buffers: dict[str, Buffer] = {}
        self.operands: Mapping[str, Any] = {}
        self.written: list[Span] = []

    def add(self, when: Bool, at: Location | None, event: Event) -> None:
        if when is not False:
            self.steps.append(Step(when, at, event))

    def described(self, result: Any) -> list[Step]:
        self.add(True, None, DISPATCH)
        for outer, outcome in each(result):
            size = number(outcome.output_size)
            for inner, self.operands in each(outcome.operands, outer):
                for when, plan in each(outcome.plan, inner):
                    try:
                        self.plan(when, plan, size)
                    except Unreadable as error:
                        self.add(when, self.made_at(plan), Gap(str(error)))
        return self.steps

    def plan(self, outer: Bool, plan: Any, size: Int) -> None:
        for when, scratch in each(plan.scratch, outer):
            self.buffers = {OUTPUT: Buffer("output", size, size)}
            self.buffers |= {name: Buffer("scratch", number(n)) for name, n in scratch.items()}
            self.written = []
            for buffer in self.buffers.values():
                self.add(when, self.made_at(plan), Reserve(buffer))
            for inner, launch in items(plan.launches, when):
                self.launch(inner, launch)

    def buffer(self, name: str) -> Buffer:
        return self.buffers.get(name) or Buffer("scratch", 0)

    def launch(self, when: Bool, launch: Any) -> None:
        at = self.made_at(launch)
        for outer, arguments in each(launch.arguments, when):
            for inner, argument in items(tuple(arguments.values()), outer):
                self.argument(inner, self.made_at(argument) or at, argument)
        for inner, kernel in each(launch.kernel, when):
            self.start(inner, at, launch, kernel)
        for span in self.spans(launch.reads, when):
            self.read(span)
        for span in list(self.spans(launch.writes, when)):
            self.access(span, f"a kernel writes {span.buffer}")
            self.written.append(span)
            for copied, operand in each(span.region.copy_of, span.when):
                formats = each(self.operands[operand]) if operand else ()
                quantized = any_of(chosen for chosen, format in formats if format.quantized)
                self.add(both(copied, bool(operand)), span.at, Conversion(operand, quantized))

    def argument(self, when: Bool, at: Location | None, argument: Any) -> None:
        if bits := BITS.get(type(argument)):
            value, half = number(argument.value), 1 << bits - 1
            self.add(both(when, negate(both(-half <= value, value < half))), at, Overflow())
        elif type(argument) is Pointer:
            offset = number(argument.offset)
            for inner, name in each(argument.buffer, when):
                if name is not None and name not in self.operands:
                    what = f"a kernel is given {name}"
                    self.add(inner, at, Access(self.buffer(name), offset, offset + 1, what))

    def limits(self, grid: Triple, block: Triple, shared: Int, bound: Int) -> tuple[Limit, ...]:
        device = tuple(self.inputs[f"device.{fact}"] for fact in LIMITING_FACTS)
        granted = self.inputs["device.shared_most"] + 1  # the runners opt in to all of it
        threads = block[0] * block[1] * block[2]
        bounds = Limit("threads for its launch bounds", threads, 1, bound)
        return (*limits_on(grid, block, shared, granted, device), bounds)

    def start(self, when: Bool, at: Location | None, launch: Any, kernel: Any) -> None:
        grid, block, shared = triple(launch.grid), triple(launch.block), number(launch.shared)
        limits = self.limits(grid, block, shared, number(kernel.most_threads))
        for outer, family in each(kernel.family, when):
            is_vec = family == "vec"
            decoded = tuple(map(self.number_of, kernel.formats)) if is_vec else ()
            given = tuple(self.number_of(self.operands[name]) for name in "kv" if is_vec)
            for inner, function in each(kernel.function, outer):
                plain = all(isinstance(word, int | BlockFormat) for word in kernel.template)
                name = function if type(function) is str else "a kernel"
                name = kernel.name if plain and name is kernel.function else name
                described = Kernel(name, family, number(kernel.head_size), decoded)
                self.add(inner, at, Launch(described, grid, block, shared, limits, given))

    def number_of(self, format: Any) -> Int:
        result: Int = 0
        for when, alternative in each(format):
            result = choose(when, self.numbers[alternative], result)
        return result

    def spans(self, regions: Any, when: Bool) -> Iterator[Span]:
        for outer, region in items(regions, when):
            start, end = number(region.start), number(region.end)
            for inner, name in each(region.buffer, outer):
                yield Span(inner, self.made_at(region), name, start, end, region)

    def access(self, span: Span, what: str) -> None:
        self.add(span.when, span.at, Access(self.buffer(span.buffer), span.start, span.end, what))

    def read(self, read: Span) -> None:
        if read.buffer in self.operands:
            self.hand_over(read.when, read, self.operands[read.buffer], None)
            return
        self.access(read, f"a kernel reads {read.buffer}")
        writes = [span for span in self.written if span.buffer == read.buffer]
        self.hand_over(
            both(read.when, negate(covers(writes, read.start, read.end))), read, None, None
        )
        for position, write in enumerate(writes):
            start, end = larger(read.start, write.start), smaller(read.end, write.end)
            stands = negate(covers(writes[position + 1 :], start, end))
            when = all_of([read.when, write.when, start < end, stands])
            self.hand_over(when, read, write.region.format, write.region.row_stride)

    def hand_over(self, when: Bool, read: Span, format: Any, stride: Any) -> None:
        region = read.region
        strides = (0, 0) if stride is None else (number(stride), number(region.row_stride))
        for first, written in each(format, when):
            for second, taken in each(region.format, first):
                relied_on = list(items(region.relies_on, True))
                event = Handover(read.buffer, written, taken, *strides, tuple(relied_on))
                self.add(second, read.at, event)


def covers(writes: Sequence[Span], start: Int, end: Int) -> Bool:
    reached = start
    for write in list(writes) * len(writes):  # so that their order does not matter
        joins = both(write.when, write.start <= reached)
        reached = choose(joins, larger(reached, write.end), reached)
    return reached >= end
