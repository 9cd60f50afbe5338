"""Upper bounds on the counts that a block adds up in shared memory and in loops.

The block is run once on bounds in place of values, with its threads in step and each loop for as
long as it can go. That stands for every real run if all accesses to an array are ordered.
That no count wraps is claimed by `signs.py`, which has met the same stores and variables.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from kernspec.proofs.algebra.polynomials import DATA, Inner, variables_in
from kernspec.proofs.algebra.unwrapping import unwrapped
from kernspec.proofs.cpp.device.flow import Place
from kernspec.proofs.cpp.device.phases import Phases
from kernspec.proofs.cpp.device.signs import shared_array, uses
from kernspec.proofs.cpp.device.thread import Thread
from kernspec.proofs.cpp.symbolic import instructions as made
from kernspec.proofs.cpp.symbolic.function import Block
from kernspec.spec.terms import Bool, Int, Term, high
from kernspec.spec.terms.arithmetic import linear_form
from kernspec.spec.terms.logic import conjuncts

MOST_STEPS = 200_000  # blocks of code that are run
UNWRITTEN = -1 << 31


class Access(NamedTuple):
    array: str
    place: Place
    value: Int
    writes: bool


class Stepping(NamedTuple):
    """A loop's variable that has no formula."""

    variable: Term
    first: Int
    following: Int


class TooLong(Exception):
    pass


def limits_on_tallies(thread: Thread, indices: Sequence[Int], sizes: Sequence[Int]) -> list[Bool]:
    """About the registers that have been asked for, if some come from shared memory."""
    flow, fixed = thread.flow, [each for each in sizes if isinstance(each, int)]
    asked = (each for each in thread.registers if each in flow.definitions)
    loads = [each for each in asked if " = load i32" in flow.definitions[each][1][0]]
    arrays = dict.fromkeys(filter(None, (shared_array(flow, each) for each in loads)))
    if not arrays or len(fixed) < len(sizes):
        return []
    tallying = Tallying(thread, Phases(thread, indices, fixed), list(arrays))
    try:
        tallying.run(flow.order, 0)
    except TooLong:
        return []
    # A lower bound could contradict what `signs.py` says of a value that is never read.
    return [each <= max(most, 1) for each, most in tallying.highest.items() if most < each.high]


class Tallying:
    def __init__(self, thread: Thread, phases: Phases, arrays: Sequence[str]) -> None:
        self.thread, self.flow, self.phases, self.steps = thread, thread.flow, phases, 0
        self.accesses: dict[Block, list[Access]] = {}
        # For each load, the stores since which it can tell its array's bound; None is the start.
        self.since: dict[Place, list[Place | None]] = {}
        self.contents: dict[str, dict[Place | None, int]] = {}
        for array in arrays:
            self.take_in(array, list(self.accesses_to(array)))
        self.stepping = {header: list(self.variables_of(header)) for header in self.flow.latches}
        self.bounds: dict[Term, int] = {}  # since the loops around each were entered
        self.highest: dict[Term, int] = {}

    def accesses_to(self, array: str) -> Iterator[Access]:
        for place, text in uses(self.flow, array):
            access = self.thread.decoder.decode(text)
            if isinstance(access, made.Store):
                yield Access(array, place, self.thread.plain(access.value), True)
            elif isinstance(access, made.Load):
                yield Access(array, place, self.thread.registers[access.result], False)

    def take_in(self, array: str, own: Sequence[Access]) -> None:
        pairs = ((a.place, b.place) for a, b in combinations(own, 2) if a.writes or b.writes)
        if not all(self.phases.are_ordered(*each) for each in pairs):
            return
        whole = [each.place for each in own if each.writes and self.fills(each)]
        self.contents[array] = dict.fromkeys([None, *whole], UNWRITTEN)
        for each in own:
            self.accesses.setdefault(each.place[0], []).append(each)
            self.accesses[each.place[0]].sort(key=lambda each: each.place[1])
            self.since[each.place] = [None, *(e for e in whole if self.follows(each.place, e))]

    def fills(self, store: Access) -> bool:
        """Whether its threads write the whole array, each time that they get to the test for it."""
        thread, phases, (block, at) = self.thread, self.phases, store.place
        test = self.flow.dominators.get(block)
        if not (
            test and self.flow.loops[test] == self.flow.loops[block] and phases.is_uniform(test)
        ):
            return False
        decoded = thread.decoder.decode(self.flow.lines[block][at][0])
        assert isinstance(decoded, made.Store)
        _, start = thread.decoder.typed(f"ptr {store.array}")
        offset = thread.plain(decoded.address) - thread.registers[start]
        own = set(conjuncts(thread.guard(block))) - set(conjuncts(thread.guard(test)))
        if not all(variables_in(each) <= phases.indices for each in (offset, *own)):
            return False
        return {each(offset) for each in phases.runners(block)} >= {
            *range(0, self.size(store.array), 4)
        }

    def size(self, array: str) -> int:
        module = self.thread.decoder.unit.module
        return module.types.typed(module.globals[array].partition(" global ")[2])[0].size

    def follows(self, load: Place, store: Place) -> bool:
        """Whether it always comes after the test for that store, in the same iteration."""
        flow, block, loops = self.flow, load[0], self.flow.loops[store[0]]
        if block.position <= store[0].position or flow.loops[block][: len(loops)] != loops:
            return False
        while block.position > flow.dominators[store[0]].position:
            block = flow.dominators[block]
        return block is flow.dominators[store[0]]

    def variables_of(self, header: Block) -> Iterator[Stepping]:
        thread, flow = self.thread, self.flow
        for text, _ in flow.lines[header]:
            if " = phi i" in text and isinstance(phi := thread.decoder.decode(text), made.Phi):
                value = thread.registers.get(phi.result)
                if (
                    isinstance(value, Inner)
                    and value.level == DATA
                    and thread.homes[value] is header
                ):
                    ways = (flow.earlier[header], flow.latches[header])
                    yield Stepping(value, *(thread.merged(phi, header, each) for each in ways))

    def most(self, value: Int) -> int:
        constant, parts = linear_form(unwrapped(value))
        return constant + sum(
            scale * (self.bounds.get(part, part.high) if scale > 0 else part.low)
            for part, scale in parts
        )

    def raise_bound(self, variable: Term, most: int) -> None:
        for table in (self.bounds, self.highest):
            table[variable] = min(max(table.get(variable, most), most), variable.high)

    def run(self, blocks: Sequence[Block], depth: int) -> None:
        """The blocks of one iteration, which lies inside so many loops."""
        for block in blocks:
            if len(loops := self.flow.loops[block]) == depth:
                self.run_block(block)
            elif loops[depth] is block:
                self.run_loop(block, depth + 1)

    def run_block(self, block: Block) -> None:
        if (steps := self.steps + 1) > MOST_STEPS:
            raise TooLong
        self.steps = steps
        for array, place, value, writes in self.accesses.get(block, ()):
            contents = self.contents[array]
            if writes:
                most = self.most(value)
                contents |= {
                    at: most if at == place else max(n, most) for at, n in contents.items()
                }
            elif isinstance(value, Term):
                self.raise_bound(value, min(contents[each] for each in self.since[place]))

    def run_loop(self, header: Block, depth: int) -> None:
        assert header.loop
        inside, stepping, homes = set(header.loop), self.stepping[header], self.thread.homes
        self.bounds = {
            e: n
            for e, n in self.bounds.items()
            if inside.isdisjoint(map(homes.get, variables_in(e)))
        }
        for each in stepping:
            self.raise_bound(each.variable, self.most(each.first))
        for _ in range(high(self.thread.counter(header)) + 1):
            before = self.state()
            self.run(header.loop, depth)
            for each in stepping:
                self.raise_bound(each.variable, self.most(each.following))
            if self.state() == before:
                break

    def state(self) -> object:
        return dict(self.bounds), [dict(each) for each in self.contents.values()]
