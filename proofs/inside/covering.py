"""Proves `rows-covered` for the runs that pass through one launch.

An output draws on all that its block reads, as in `coverage.py`. One launch may come after, which
gathers partial results. An operand that is converted first is left to the search.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from kernspec.proofs.algebra.cases import Obstacles
from kernspec.proofs.algebra.context import Context
from kernspec.proofs.algebra.polynomials import DATA, ONE, inner_variable
from kernspec.proofs.cpp.device.footprint import Threads, Touch
from kernspec.proofs.inside.bounds import Doubt
from kernspec.proofs.inside.launches import Operand
from kernspec.proofs.inside.premises import Layout, Premises, regions_of
from kernspec.proofs.inside.reaching import SHORT, Reaching, Stuck, Target, Values, given
from kernspec.proofs.inside.tensors import RESULT
from kernspec.spec.dependence import Every, Rows
from kernspec.spec.ops.vocabulary import ElementType
from kernspec.spec.terms import Bool, Int, Variable, all_of, both, high, look_up, negate

proved: set[object] = set()


class Stage(NamedTuple):
    """A launch of the same run, or other work on the device."""

    when: Bool
    regions: frozenset[int | None]  # that it is handed
    threads: Callable[[], Threads | None]  # None if they cannot be followed


class Demand(NamedTuple):
    """For all values of its variables where `when` holds."""

    when: Bool
    output: Int | None  # the address of a byte that must be written
    source: Operand | None = None
    address: Int = 0  # of a byte of it that the output must draw on, or else that is read at all
    what: str = "an output may never be written"


def index(name: str, size: Int) -> Int:
    return inner_variable(name, 0, high(size) - 1, DATA) if high(size) > 1 else 0


class Covering:
    def __init__(
        self,
        layout: Layout,
        stages: Sequence[Stage],
        position: int,  # of the launch among them
        premises: Premises,
        limits: Sequence[Variable],  # on the keys, that it reads
        types: dict[int, ElementType],
        spare_bytes: Callable[[int], Collection[int]],
    ) -> None:
        self.layout, self.stages, self.position, self.premises = layout, stages, position, premises
        self.limits, self.types, self.spare_bytes = limits, types, spare_bytes
        self.byte = inner_variable("byte", 0, max(each.size for each in types.values()) - 1, DATA)

    def located(self, tensor: Operand, at: Sequence[Int], byte: Int) -> tuple[Bool, Int]:
        """The first index counts blocks of values."""
        block, size = (
            look_up({n: getattr(each, fact) for n, each in self.types.items()}, tensor.type)
            for fact in ("block", "size")
        )
        sizes = (tensor.sizes[0] // block, *tensor.sizes[1:], size)
        own = ((i, n) for i, n in zip((*at, byte), sizes, strict=True) if isinstance(i, Variable))
        offset = sum(i * step for i, step in zip(at, tensor.strides, strict=True))
        return all_of([tensor.when, *(i < n for i, n in own)]), tensor.address + offset + byte

    def demands(self) -> Iterator[Demand]:
        tensors, dependence = self.layout.tensors, self.layout.dependence
        result = tensors[RESULT]
        at = tuple(index(f"output {axis}", size) for axis, size in enumerate(result.sizes))
        is_in_place = not regions_of(result.address).isdisjoint(self.layout.operand_regions)
        if not is_in_place:
            yield Demand(*self.located(result, at, self.byte))
        for name in (each for each in dependence.wholly if each in tensors):
            own = [index(f"index {axis}", size) for axis, size in enumerate(tensors[name].sizes)]
            when, address = self.located(tensors[name], own, self.byte)
            yield Demand(when, None, tensors[name], address, f"a row of {name} may never be read")
        is_output, output = self.located(result, at, 0)
        sizes = {name: each.sizes for name, each in tensors.items()}
        inputs = {**self.layout.trace.inputs, **dict.fromkeys(dependence.thins_rows, 0)}
        for rows in dependence.rows(at, sizes, inputs):
            when, address = self.row(rows)
            what = f"an output may never read a row of {rows.operand}"
            yield Demand(both(is_output, when), output, tensors[rows.operand], address, what)

    def row(self, rows: Rows) -> tuple[Bool, Int]:
        tensor, (first, *others) = self.layout.tensors[rows.operand], rows.indices
        at = [index("column", tensor.sizes[0]), first, *others]
        at[1] = index("row", first.count) if isinstance(first, Every) else first
        when, address = self.located(tensor, at, self.byte)
        unmasked = (at[rows.keys_axis] < each for each in self.limits if rows.keys_axis is not None)
        return all_of([when, *unmasked]), address

    def doubts(self) -> Iterator[Doubt]:
        chooser = self.layout.tensors.get(self.layout.dependence.chooses_rows)
        if chooser and not self.premises.cases.holds(
            self.premises.context([chooser.when]), negate(chooser.when)
        ):
            yield Doubt(None, f"its rows depend on {self.layout.dependence.chooses_rows}")
            return
        main = self.stages[self.position].threads()
        assert main
        for demand in self.demands():
            own = regions_of(demand.address) - {0}
            touches = tuple(t for t in main.touches if t.writes or own & regions_of(t.address))
            about: list[Int | Bool] = [
                demand.address,
                0 if demand.output is None else demand.output,
            ]
            about += (term for touch in touches for term in (touch.address, touch.when))
            context = self.premises.context([*about, *(s.when for s in self.stages)], demand.when)
            if not self.premises.cases.proves(context, partial(self.attempt, demand)):
                yield Doubt(None, demand.what)

    def attempt(self, demand: Demand, context: Context) -> Obstacles:
        try:
            if demand.output is None:
                self.is_read(context, self.target(context, demand.source, demand.address))
            elif demand.source is None:
                target = self.target(context, self.layout.tensors[RESULT], demand.output)
                self.writer(context, target._replace(spare=()))
            else:
                self.draws_on(
                    context, demand.output, self.target(context, demand.source, demand.address)
                )
        except Stuck as stuck:
            return stuck.obstacles
        return None

    def target(self, context: Context, tensor: Operand | None, address: Int) -> Target:
        assert tensor
        kind = context.of(tensor.type)
        if kind.top:
            raise Stuck(kind)
        is_quantized = self.types[kind.constant].quantized
        return Target(
            address, self.byte, tuple(self.spare_bytes(kind.constant)) if is_quantized else ()
        )

    def touching(
        self, context: Context, positions: range, address: Int, writes: bool
    ) -> Iterator[tuple[int, Reaching, Threads, list[Touch]]]:
        """The stages that touch the buffer of an address, the last first."""
        own = regions_of(context.of(address).term) - {0}
        for at in reversed(positions):
            stage = self.stages[at]
            if (
                not (own & stage.regions or None in stage.regions)
                or context.truth(stage.when) is False
            ):
                continue
            if (threads := stage.threads()) is None:
                raise Stuck(stage.when)
            touches = [
                t for t in threads.touches if t.writes == writes and own & regions_of(t.address)
            ]
            if touches and not context.truth(stage.when):
                raise Stuck(stage.when)
            reaching = Reaching(context, self.premises.cases, threads.threads)
            if touches := reaching.near(touches, address):
                yield at, reaching, threads, touches

    def block_for(
        self, reaching: Reaching, threads: Threads, touches: Sequence[Touch], target: Target
    ) -> Values:
        """Also the iterations of its long loops."""
        sizes = zip(threads.blocks, map(reaching.context.of, threads.grid), strict=True)
        single: dict[Variable, Int] = {each: 0 for each, size in sizes if size == ONE}
        blocks = [each for each in threads.blocks if each not in single]
        touches = [given(each, single) for each in touches]
        try:
            values = reaching.together(touches, target, blocks)
        except Stuck as stuck:
            try:
                values = reaching.exactly(touches, target.address, blocks)[1]
            except Stuck as also:
                raise Stuck(*stuck.obstacles, *also.obstacles) from None
        kept = {*blocks, *(c for touch in touches for c in touch.counters if c.high > SHORT)}
        return single | {each: value for each, value in values.items() if each in kept}

    def is_read(self, context: Context, target: Target) -> None:
        everywhere = range(len(self.stages))
        for _, reaching, threads, reads in self.touching(
            context, everywhere, target.address, False
        ):
            self.block_for(reaching, threads, reads, target)
            return
        raise Stuck

    def writer(self, context: Context, target: Target) -> tuple[int, Threads, Values]:
        """The last stage that writes to the buffer, and its block that writes the byte."""
        everywhere = range(len(self.stages))
        for at, reaching, threads, touches in self.touching(
            context, everywhere, target.address, True
        ):
            return at, threads, self.block_for(reaching, threads, touches, target)
        raise Stuck

    def draws_on(self, context: Context, output: Int, target: Target) -> None:
        main = self.stages[self.position].threads()
        assert main
        at, last, block = self.writer(context, Target(output))
        if at == self.position:
            self.is_read_by(context, main, block, target)
            return
        # Any one thread of the last block will do, in whichever iteration suits the row.
        obstacles: tuple[object, ...] = ()
        first = {**block, **dict.fromkeys(last.threads, 0)}
        reads = (given(each, first) for each in last.touches if not each.writes)
        for read in list(reads)[::-1]:
            try:
                during, own = context.assuming(read.surely), range(self.position, at)
                for position, reaching, _, touches in self.touching(
                    during, own, read.address, True
                ):
                    if position != self.position:
                        break
                    block = self.block_for(reaching, main, touches, Target(read.address))
                    self.is_read_by(context, main, block, target, read)
                    return
            except Stuck as stuck:
                obstacles = (*stuck.obstacles, *obstacles)
        raise Stuck(*obstacles)  # type: ignore[arg-type]

    def is_read_by(
        self,
        context: Context,
        main: Threads,
        block: Values,
        target: Target,
        via: Touch | None = None,
    ) -> None:
        own = regions_of(context.of(target.address).term)
        reads = (t for t in main.touches if not t.writes and own & regions_of(t.address))
        reaching = Reaching(context, self.premises.cases, main.threads)
        touches = reaching.near([given(each, block) for each in reads], target.address)
        reaching.together(touches, target, via.counters if via else (), via.surely if via else True)
