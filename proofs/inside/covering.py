"""Proves `rows-covered` for the runs that pass through one launch.

An output draws on all that its block reads, as in `coverage.py`. One launch may come after, which
gathers partial results, and one before, which converts an operand.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from kernspec.proofs.algebra.cases import Obstacles
from kernspec.proofs.algebra.context import Context
from kernspec.proofs.cpp.device.footprint import Threads, Touch
from kernspec.proofs.inside.bounds import Doubt
from kernspec.proofs.inside.copies import Copies
from kernspec.proofs.inside.launches import Operand
from kernspec.proofs.inside.locating import Locating, Stage, index
from kernspec.proofs.inside.premises import Premises, regions_of
from kernspec.proofs.inside.reaching import Reaching, Stuck, Target, Values, given
from kernspec.proofs.inside.tensors import RESULT
from kernspec.spec.dependence import Every, Rows
from kernspec.spec.terms import Bool, Int, Variable, all_of, both, negate


class Demand(NamedTuple):
    """For all values of its variables where `when` holds."""

    when: Bool
    output: Int | None  # the address of a byte that must be written
    source: Operand | None = None
    address: Int = 0  # of a byte of it that the output must draw on, or else that is read at all
    what: str = "an output may never be written"


class Covering:
    def __init__(
        self,
        locating: Locating,
        stages: Sequence[Stage],
        position: int,
        limits: Sequence[Variable],
        shared: Callable[[], Premises],
    ) -> None:
        """`position` is the launch's among the stages, and `limits` those on keys that it reads.
        `shared` gives the premises that all instances have."""
        self.locating, self.layout, self.premises = locating, locating.layout, locating.premises
        self.stages, self.position, self.limits = stages, position, limits
        self.shared = shared
        main = stages[position].threads()
        assert main
        self.main, self.copies = main, Copies(locating, stages[:position], main)

    def demands(self) -> Iterator[Demand]:
        tensors, dependence = self.layout.tensors, self.layout.dependence
        result = tensors[RESULT]
        at = tuple(index(f"output {axis}", size) for axis, size in enumerate(result.sizes))
        is_in_place = not regions_of(result.address).isdisjoint(self.layout.operand_regions)
        if not is_in_place:
            yield Demand(*self.locating.located(result, at, self.locating.byte))
        for name in (each for each in dependence.wholly if each in tensors):
            own = [index(f"index {axis}", size) for axis, size in enumerate(tensors[name].sizes)]
            when, address = self.locating.located(tensors[name], own, self.locating.byte)
            yield Demand(when, None, tensors[name], address, f"a row of {name} may never be read")
        is_output, output = self.locating.located(result, at, 0)
        sizes = {name: each.sizes for name, each in tensors.items()}
        inputs = {**self.layout.trace.inputs, **dict.fromkeys(dependence.thins_rows, 0)}
        for rows in dependence.rows(at, sizes, inputs):
            when, address = self.row(rows)
            what = f"an output may never read a row of {rows.operand}"
            yield Demand(
                both(is_output, when), output, self.copies.handed(rows.operand), address, what
            )

    def row(self, rows: Rows) -> tuple[Bool, Int]:
        tensor, (first, *others) = self.copies.handed(rows.operand), rows.indices
        at = [index("column", tensor.sizes[0]), first, *others]
        at[1] = index("row", first.count) if isinstance(first, Every) else first
        when, address = self.locating.located(tensor, at, self.locating.byte)
        unmasked = (at[rows.keys_axis] < each for each in self.limits if rows.keys_axis is not None)
        return all_of([when, *unmasked]), address

    def doubts(self) -> Iterator[Doubt]:
        chooser = self.layout.tensors.get(self.layout.dependence.chooses_rows)
        if chooser and not self.premises.cases.holds(
            self.premises.context([chooser.when]), negate(chooser.when)
        ):
            yield Doubt(None, f"its rows depend on {self.layout.dependence.chooses_rows}")
            return
        main = self.main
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
        for name in self.copies.unproved(self.shared):
            yield Doubt(None, f"a row of {name} may never get into its copy")

    def attempt(self, demand: Demand, context: Context) -> Obstacles:
        try:
            if demand.output is None:
                self.is_read(context, self.locating.target(context, demand.source, demand.address))
            elif demand.source is None:
                target = self.locating.target(context, self.layout.tensors[RESULT], demand.output)
                self.writer(context, target._replace(spare=()))
            else:
                self.draws_on(
                    context,
                    demand.output,
                    self.locating.target(context, demand.source, demand.address),
                )
        except Stuck as stuck:
            return stuck.obstacles
        return None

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

    def is_read(self, context: Context, target: Target) -> None:
        everywhere = range(len(self.stages))
        for _, reaching, threads, reads in self.touching(
            context, everywhere, target.address, False
        ):
            self.locating.block_for(reaching, threads, reads, target)
            return
        raise Stuck

    def writer(self, context: Context, target: Target) -> tuple[int, Threads, Values]:
        """The last stage that writes to the buffer, and its block that writes the byte."""
        everywhere = range(len(self.stages))
        for at, reaching, threads, touches in self.touching(
            context, everywhere, target.address, True
        ):
            return at, threads, self.locating.block_for(reaching, threads, touches, target)
        raise Stuck

    def draws_on(self, context: Context, output: Int, target: Target) -> None:
        main = self.main
        at, last, block = self.writer(context, Target(output))
        if at == self.position:
            self.locating.is_read_by(context, main, block, target)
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
                    block = self.locating.block_for(reaching, main, touches, Target(read.address))
                    self.locating.is_read_by(context, main, block, target, read)
                    return
            except Stuck as stuck:
                obstacles = (*stuck.obstacles, *obstacles)
        raise Stuck(*obstacles)  # type: ignore[arg-type]
