"""Loops: unrolled while that is cheap, and otherwise summarised by a checked invariant.

A summary runs the body once, on loop variables that stand for any one iteration. For what comes
after the loop, that iteration is the last. So it is exact in nothing and misses nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from attrs import define, field

from kernspec.proofs.cpp.ir.types import Scalar
from kernspec.proofs.cpp.recorder import REGION_SIZE, regions
from kernspec.proofs.cpp.symbolic.function import Block
from kernspec.proofs.cpp.symbolic.integers import signed
from kernspec.proofs.cpp.symbolic.invariants import Guess, Recurrence, any_iteration
from kernspec.proofs.cpp.symbolic.memory import Contents, unknown_numbers
from kernspec.proofs.cpp.symbolic.paths import Path, join
from kernspec.proofs.cpp.symbolic.program import Value
from kernspec.proofs.solving.smt import is_impossible
from kernspec.spec.terms import Int, Variable, add, all_of, choose, equal
from kernspec.spec.terms.arithmetic import congruent, from_linear_form, linear_form
from kernspec.spec.terms.cases import cases
from kernspec.spec.terms.logic import conjuncts
from kernspec.spec.terms.nodes import same
from kernspec.spec.trace import Event, Frame, Gap, Unfinished

if TYPE_CHECKING:
    from kernspec.proofs.cpp.symbolic.activation import Activation, Waiting

MOST_ITERATIONS = 20_000
MOST_UNDECIDED_ITERATIONS = 66  # enough for a loop over the bits of a 64-bit word
# For a loop with no variable that counts in constants, or with a long loop inside it.
MOST_UNCOUNTED_ITERATIONS = 9
MOST_CELLS = 4  # of one object
UNFINISHED = Unfinished()
# By recurrence and events, for all programs, which may be compared.
LOOP_VARIABLES: dict[tuple[Recurrence, object], tuple[Int, ...]] = {}


@define
class LoopMemory:
    """What earlier loops have taught. It only saves time: every invariant is checked."""

    too_long: set[object] = field(factory=set)
    bounds_that_held: dict[object, list[frozenset[Guess]]] = field(factory=dict)
    nesting: int = 0
    summaries: int = 0  # so far


class Loop:
    def __init__(self, call: Activation, header: Block, entry: Path) -> None:
        assert header.loop
        self.call, self.header, self.body, self.entry = call, header, header.loop[1:], entry
        self.marks = len(call.steps), len(call.returned)
        origin = call.function.origin
        # The same loop in each instance of a template.
        self.place = (origin.site if origin else call.function, len(header.loop), len(header.phis))
        self.exits: Waiting = {}
        self.register_bits = [phi.kind.bits for phi in header.phis if isinstance(phi.kind, Scalar)]
        self.cells: list[tuple[int, int, int]] = []  # (object, offset, size) of variables in memory
        self.scrambled: set[int] = set()  # objects that the body changes too much to follow

    def contents(self, path: Path, number: int) -> Contents | None:
        return path.written.get(number) or self.call.inherited(number)

    def start(self, state: Sequence[Int] | None = None) -> Path:
        """Forgets all that the loop has done, and gives a path at its header."""
        del self.call.steps[self.marks[0] :], self.call.returned[self.marks[1] :]
        self.exits = {}
        path = Path(self.entry.guard, self.entry.written.copy())
        path.values = self.entry.values
        if state is not None:
            path.values = tuple(map(as_value, state, self.register_bits))
            for number in self.scrambled:
                if old := self.contents(path, number):
                    path.written[number] = Contents(old.size, {}, object())
            for (number, at, size), value in zip(
                self.cells, state[len(path.values) :], strict=True
            ):
                if old := self.contents(path, number):
                    path.written[number] = old.stored(at, size, {0: (size, value)})
        return path

    def state(self, path: Path) -> tuple[Int, ...]:
        """The loop's variables: the header's phis, and then the cells that the body writes."""
        state = list(map(as_number, path.values, self.register_bits))
        for number, at, size in self.cells:
            contents = self.contents(path, number)
            assert contents
            state.append(signed(contents.load(at, size), 8 * size))
        return tuple(state)

    def note_changes(self, before: Path, after: Path) -> bool:
        """Makes variables of the cells that an iteration writes. False if there is no new one."""
        known = len(self.scrambled), len(self.cells)
        for number, new in after.written.items():
            old = self.contents(before, number)
            if old is None or old is new or number in self.scrambled:
                continue
            cells = {
                (number, at, cell[0])
                for at, cell in new.cells().items()
                if old.cells().get(at) is not cell and not same(old.load(at, cell[0]), cell[1])
            }
            cells = {*cells, *(cell for cell in self.cells if cell[0] == number)}
            spans = [range(at, at + size) for _, at, size in cells]
            apart = len(set().union(*spans)) == sum(map(len, spans))
            if apart and len(cells) <= MOST_CELLS and old.origin is new.origin:
                self.cells += sorted(cells.difference(self.cells))
            else:
                self.scrambled.add(number)
                self.cells = [cell for cell in self.cells if cell[0] != number]
        return (len(self.scrambled), len(self.cells)) != known

    def iterate(self, path: Path) -> Path | None:
        """Runs the body once, and returns the path that comes back to the header."""
        self.call.run_block(self.header, path, self.exits)
        self.call.run_blocks(self.body, self.exits)
        again = self.exits.pop(self.header, None)
        return join(again, self.call.inherited) if again else None

    def counters(self, path: Path) -> dict[int, Value]:
        """The header's phis, and the function's objects of one word, such as iterators."""
        own = ((number, path.written.get(number)) for number in self.call.locals)
        words = {number: each.load(0, 8) for number, each in own if each and each.size == 8}
        return {-at: value for at, value in enumerate(path.values)} | words

    def unroll(self, patiently: bool = False) -> bool:
        path, memory = self.start(), self.call.executor.loops
        undecided = uncounted = 0
        is_asked = False
        for _ in range(MOST_ITERATIONS):
            before, guard, summaries = self.counters(path), path.guard, memory.summaries
            following = self.iterate(path)
            if following is None:
                return True
            path = following
            if path.guard != guard:
                undecided += 1
                uncounted += memory.summaries > summaries or not any(
                    isinstance(new, int) and not same(before.get(key, new), new)
                    for key, new in self.counters(path).items()
                )
                too_long = self.place in memory.too_long
                if undecided > MOST_UNDECIDED_ITERATIONS:
                    break
                if not patiently and (too_long or uncounted > MOST_UNCOUNTED_ITERATIONS):
                    break
            elif undecided > MOST_UNCOUNTED_ITERATIONS and not is_asked:
                # A test such as `at != end` always passes beyond the last end that there can be.
                if is_impossible(all_of(guard[len(self.entry.guard) :])):
                    return True
                is_asked = True
        return False

    def summarise(self) -> None:
        memory = self.call.executor.loops
        memory.too_long.add(self.place)
        memory.summaries += 1
        if len(self.register_bits) < len(self.header.phis):
            self.call.path = self.start()
            self.call.emit(Gap("a long loop that carries a structure in registers"))
            return
        wandering: set[int] = set()  # addresses that may leave the buffer that they start in
        while True:
            widths = [*self.register_bits, *(8 * size for _, _, size in self.cells)]
            probes = tuple(probe(memory.nesting, *each) for each in enumerate(widths))
            entry = self.state(self.entry)
            bases = tuple(0 if at in wandering else base_of(each) for at, each in enumerate(entry))
            path = self.start(tuple(map(add, bases, probes)))
            before = Path((), path.written.copy())
            memory.nesting += 1
            following = self.iterate(path)
            memory.nesting -= 1
            if following is None:
                break
            after = self.state(following)
            steps = {
                at: step_of(after[at], base + probes[at])
                for at, base in enumerate(bases)
                if not same(base, 0)
            }
            leaving = {at for at, step in steps.items() if may_change_buffer(step)}
            wandering |= leaving
            if not (self.note_changes(before, following) or leaving):
                break
        state = entry
        if any(has_gap(step.what) for step in self.call.steps[self.marks[0] :]):
            # What the body does past a gap is unknown. Narrower variables could avoid the gap,
            # and so hide that they and the list of written cells rest on part of the body only.
            if self.unroll(patiently=True):
                return
            state = tuple(Variable(f"?{next(unknown_numbers)}", p.low, p.high) for p in probes)
        elif following:
            repeats = all_of(following.guard[len(self.entry.guard) :])
            initial = tuple(0 if at in steps else each for at, each in enumerate(entry))
            after = tuple(
                signed(probes[at] + steps[at], 64) if at in steps else each
                for at, each in enumerate(after)
            )
            recurrence = Recurrence(
                probes, initial, after, repeats, tuple(steps.items()), self.slots()
            )
            state = tuple(map(add, bases, self.variables(recurrence)))
        if following := self.iterate(self.start(state)):
            self.call.path = following
            self.call.emit(UNFINISHED)

    def slots(self) -> frozenset[int]:
        """The variables that the model of the runtime keeps."""
        kept, first = set(self.call.executor.slots.values()), len(self.register_bits)
        return frozenset(at for at, cell in enumerate(self.cells, first) if cell[0] in kept)

    def variables(self, recurrence: Recurrence) -> tuple[Int, ...]:
        """Shared with an earlier loop only if each iteration also has the same events.

        A run that gets past one loop has its variables at the last iteration. So a second loop
        with the same variables shows no other, and the first must have shown all that it could.
        """
        memory, on_entry = self.call.executor.loops, frozenset(conjuncts(self.entry.when))
        steps = self.call.steps[self.marks[0] :]
        events = tuple((frozenset(conjuncts(step.when)) - on_entry, step.what) for step in steps)
        key = (recurrence, events)
        if key not in LOOP_VARIABLES:
            hints = memory.bounds_that_held.setdefault(self.place, [])
            LOOP_VARIABLES[key] = any_iteration(recurrence, hints)
        return LOOP_VARIABLES[key]


def base_of(value: Int) -> Int:
    """A device address is followed as an offset from where it starts, which tells its buffer."""
    return value if all(0 < (region or 0) < 1 << 63 for _, region, _ in regions(value)) else 0


def step_of(after: Int, before: Int) -> Int:
    constant, parts = linear_form(congruent(after - before, 1 << 64))
    return from_linear_form(0, parts) + signed(constant, 64)


def may_change_buffer(step: Int) -> bool:
    far = REGION_SIZE // 2
    return any(abs(linear_form(case)[0]) >= far for _, case in cases(step, at_least=far))


@cache
def has_gap(what: Event | Frame) -> bool:
    if isinstance(what, Frame):
        return any(has_gap(step.what) for step in what.steps)
    return isinstance(what, Gap)


@cache
def probe(nesting: int, index: int, bits: int) -> Variable:
    """A loop variable that could be anything. Shared, so that equal loops give equal terms."""
    least, most = (0, 1) if bits == 1 else (-1 << bits - 1, (1 << bits - 1) - 1)
    return Variable(f"?loop{nesting}.{index}.{bits}", least, most)


def as_value(number: Int, bits: int) -> Value:
    return equal(number, 1) if bits == 1 else number


def as_number(value: Value, bits: int) -> Int:
    return choose(value, 1, 0) if bits == 1 else signed(value, bits)


def run_loop(call: Activation, header: Block, entry: Path, waiting: Waiting) -> None:
    loop = Loop(call, header, entry)
    if not loop.unroll():
        loop.summarise()
    for block, paths in loop.exits.items():
        waiting.setdefault(block, []).extend(paths)
