"""Which threads of a block run an instruction, and between which barriers."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import product

from kernspec.proofs.algebra.polynomials import Inner, variables_in
from kernspec.proofs.cpp.device.flow import Place
from kernspec.proofs.cpp.device.thread import BLOCK, Thread
from kernspec.proofs.cpp.symbolic.function import Block
from kernspec.spec.terms import Bool, Int, Variable, all_of
from kernspec.spec.terms.logic import conjuncts
from kernspec.spec.terms.nodes import Valuation

BARRIER = " @kernspec_barrier("


class Phases:
    def __init__(self, thread: Thread, indices: Sequence[Int], sizes: Sequence[int]) -> None:
        """Of a thread in its block, and of that block."""
        self.thread, self.flow = thread, thread.flow
        self.indices = {each for each in indices if isinstance(each, Variable)}
        names = [getattr(each, "name", "") for each in indices]
        self.everyone = [
            Valuation(dict(zip(names, each, strict=True))) for each in product(*map(range, sizes))
        ]
        self.runners = cache(self._runners)

    def is_uniform(self, block: Block) -> bool:
        """Whether all threads get there in the same iterations, if any does."""
        loops = self.flow.loops[block]
        ways = all_of([self.thread.guard(block), *map(self.thread.goes_on, loops)])
        counters = set(map(self.thread.counter, loops))
        inner = (each for each in variables_in(ways) if isinstance(each, Inner))
        return all(each.level in (0, BLOCK) or each in counters for each in inner)

    def of_threads(self, parts: Iterable[Bool]) -> Bool:
        return all_of(each for each in parts if variables_in(each) <= self.indices)

    def _runners(self, block: Block) -> list[Valuation]:
        """The threads that may get there."""
        own = self.of_threads(conjuncts(self.thread.guard(block)))
        return [each for each in self.everyone if each(own)]

    def barriers_in(self, block: Block, end: int | None = None) -> Iterator[Place]:
        for at, (text, _) in enumerate(self.flow.lines[block][:end]):
            if BARRIER in text and self.is_uniform(block):
                yield block, at

    @cached_property
    def on_entry(self) -> dict[Block, set[Place | None]]:
        """The barriers that may be the latest. None stands for the kernel's start."""
        last = {block: each for block in self.flow.order for each in self.barriers_in(block)}
        found: dict[Block, set[Place | None]] = {block: set() for block in self.flow.order}
        waiting: list[tuple[Block, Place | None]] = [(self.flow.order[0], None)]
        while waiting:
            block, barrier = waiting.pop()
            if barrier not in found[block]:
                found[block].add(barrier)
                waiting += product(self.flow.successors(block), [last.get(block, barrier)])
        return found

    def latest(self, place: Place) -> set[Place | None]:
        own = [*self.barriers_in(*place)]
        return {own[-1]} if own else self.on_entry[place[0]]

    def are_ordered(self, one: Place, other: Place) -> bool:
        """By barriers, or as one and the same thread runs both."""
        runners = {*self.runners(one[0]), *self.runners(other[0])}
        return len(runners) <= 1 or self.latest(one).isdisjoint(self.latest(other))
