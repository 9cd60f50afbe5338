"""One call in progress: its registers, its paths, and the steps that it adds to the trace.

Nothing here knows the caller's path. A call sees the caller only through its arguments and the
objects that it reads, so the same result serves every caller that agrees on those.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from kernspec.proofs.cpp.ir.syntax import NotUnderstood
from kernspec.proofs.cpp.symbolic import access, loops
from kernspec.proofs.cpp.symbolic.decoding import UNDEFINED, Decoder
from kernspec.proofs.cpp.symbolic.function import Block, Function
from kernspec.proofs.cpp.symbolic.instructions import Branch, Jump, Return, Switch
from kernspec.proofs.cpp.symbolic.integers import are_equal
from kernspec.proofs.cpp.symbolic.memory import OFFSET_BITS, Contents, holding, text_in
from kernspec.proofs.cpp.symbolic.paths import Path, PathEnds, join
from kernspec.proofs.cpp.symbolic.program import FIRST_GLOBAL, Value
from kernspec.spec.terms import Bool, Int, any_of, both, negate
from kernspec.spec.trace import Abort, Event, Frame, Gap, Location, Step

if TYPE_CHECKING:
    from kernspec.proofs.cpp.symbolic.executor import Executor

LOCALS_A_CALL = 1 << 14
UNREACHABLE = Abort("aborts")
Waiting = dict[Block, list[Path]]


class Registers(dict[str, Value]):
    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder

    def __missing__(self, key: str) -> Value:
        value = self.decoder.constant(key)
        if not key.startswith(UNDEFINED):
            self[key] = value
        return value


class Activation:
    function: Function
    registers: Registers

    def __init__(self, executor: Executor, caller: Activation | None, hidden: bool = True) -> None:
        self.executor = executor
        self.caller = caller
        self.hidden = hidden  # what happens in it is reported at the call
        self.depth: int = caller.depth + 1 if caller else 1
        self.path = Path((), {})
        self.steps: list[Step] = []
        self.reads: dict[int, Contents | None] = {}
        self.returned: list[Path] = []
        self.locals = range(self.depth * LOCALS_A_CALL, self.depth * LOCALS_A_CALL)
        self.debug = 0  # the source location number of the current instruction
        self.repeatable = True  # false once it has made a new heap object

    def read(self, number: int) -> Contents | None:
        return self.path.written.get(number) or self.inherited(number)

    def inherited(self, number: int) -> Contents | None:
        if number not in self.reads:
            if self.caller:
                self.reads[number] = self.caller.read(number)
            else:
                self.reads[number] = self.executor.program.initial_contents(number)
        return self.reads[number]

    def allocate(self, size: int) -> int:
        number = self.locals.stop
        if len(self.locals) == LOCALS_A_CALL or number >= FIRST_GLOBAL:
            raise NotUnderstood("too many local variables")
        self.locals = range(self.locals.start, number + 1)
        self.path.written[number] = Contents(size, {}, object())
        return number << OFFSET_BITS

    def recall(self, key: object) -> Int:
        """A value that the model of the runtime keeps between calls; 0 until remembered."""
        contents = self.read(self.executor.slot(key))
        assert contents
        return contents.load(0, 8)

    def remember(self, key: object, value: Int) -> None:
        self.path.written[self.executor.slot(key)] = holding(value)

    def text(self, address: Int) -> str:
        if not isinstance(address, int):
            raise NotUnderstood("text that depends on the input")
        return text_in(self.read(address >> OFFSET_BITS), address % (1 << OFFSET_BITS))

    @property
    def location(self) -> Location | None:
        return None if self.hidden else self.function.decoder.unit.module.location(self.debug)

    def emit(self, what: Event | Frame, when: Bool = True) -> None:
        if when is not False and (when := both(self.path.when, when)) is not False:
            self.steps.append(Step(when, self.location, what))

    @contextmanager
    def ending_path_at_a_gap(self) -> Iterator[None]:
        try:
            yield
        except NotUnderstood as error:
            self.emit(Gap(str(error)))
        except PathEnds:
            pass

    @contextmanager
    def only(self, when: Bool) -> Iterator[None]:
        """Does the body on the part of the current path where `when` holds."""
        if when is True:
            yield
            return
        before = self.path
        paths = [before.taking(negate(when))]
        self.path = before.taking(when)
        with self.ending_path_at_a_gap():
            yield
            paths.append(self.path)
        self.path = join(paths, self.inherited)

    def run(self, function: Function, arguments: tuple[Value, ...]) -> None:
        """Leaves the paths that return in `returned`."""
        self.function = function
        self.registers = Registers(function.decoder)
        self.registers.update(zip(function.parameters, arguments, strict=False))
        if len(arguments) < len(function.parameters):
            raise NotUnderstood(f"a call to {function.name} with too few arguments")
        for parameter, size in function.copied.items():
            original, self.registers[parameter] = self.registers[parameter], self.allocate(size)
            try:
                access.copy(self, self.registers[parameter], original, size)
            except PathEnds:
                return  # the stop is among this call's steps, which must reach the caller
        self.run_blocks(function.order, {function.order[0]: [self.path]}, outermost=True)

    def run_blocks(self, blocks: list[Block], waiting: Waiting, outermost: bool = False) -> None:
        for block in blocks:
            if block in waiting:
                path = join(waiting.pop(block), self.inherited)
                if outermost and not waiting and not self.returned:
                    path.guard, path.conjunction = (), True  # every run that goes on is here
                if block.loop:
                    loops.run_loop(self, block, path, waiting)
                else:
                    self.run_block(block, path, waiting)

    def run_block(self, block: Block, path: Path, waiting: Waiting) -> None:
        self.path, registers = path, self.registers
        if block.decode(self.function.decoder).phis:
            for phi, value in zip(block.phis, path.values, strict=False):
                registers[phi.result] = value
        try:
            for instruction, self.debug in block.body:
                registers[instruction.result] = instruction.run(self)
            self.debug = block.terminator_debug
            self.leave(block, waiting)
        except NotUnderstood as error:
            self.emit(Gap(str(error)))
        except PathEnds:
            pass

    def leave(self, block: Block, waiting: Waiting) -> None:
        terminator, path = block.terminator, self.path
        if isinstance(terminator, Jump):
            self.enter(block, terminator.target, path, waiting)
        elif isinstance(terminator, Branch):
            condition = self.registers[terminator.condition]
            self.fork(block, [(condition, terminator.then)], terminator.otherwise, waiting)
        elif isinstance(terminator, Switch):
            value = self.registers[terminator.value]
            tests: dict[str, list[Bool]] = {}
            for number, label in terminator.cases:
                tests.setdefault(label, []).append(are_equal(value, number, terminator.bits))
            edges = [(any_of(each), label) for label, each in tests.items()]
            self.fork(block, edges, terminator.otherwise, waiting)
        elif isinstance(terminator, Return):
            path.values = (self.registers[terminator.value] if terminator.value else None,)
            self.returned.append(path)
        else:
            self.emit(UNREACHABLE)

    def fork(
        self, block: Block, edges: list[tuple[Bool, str]], last: str, waiting: Waiting
    ) -> None:
        """Follows the first edge whose condition holds, or else goes to `last`.

        A side that can never return is run at once and adds nothing to the other side's guard:
        its stop comes earlier in the trace. That keeps assertions out of every later condition.
        """
        blocks, path = self.function.blocks, self.path
        for index, (condition, label) in enumerate(edges):
            condition = path.knowing(condition)
            if condition is True:
                last = label
                break
            if condition is False:
                continue
            if blocks[label].doomed and not block.doomed:
                self.enter(block, label, path.taking(condition), waiting)
            elif blocks[last].doomed and not block.doomed and index == len(edges) - 1:
                self.enter(block, last, path.taking(negate(condition)), waiting)
                last = label
            else:
                self.enter(block, label, path.taking(condition), waiting)
                path = Path((*path.guard, negate(condition)), path.written)
        self.enter(block, last, path, waiting)

    def enter(self, source: Block, label: str, path: Path, waiting: Waiting) -> None:
        target = self.function.blocks[label].decode(self.function.decoder)
        path.values = tuple([self.registers[phi.incoming[source.label]] for phi in target.phis])
        if target.doomed and not source.doomed:
            self.run_blocks(self.function.order[target.position :], {target: [path]})
        else:
            waiting.setdefault(target, []).append(path)
