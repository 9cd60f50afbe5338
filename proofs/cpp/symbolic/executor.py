"""Calls: finding the callee, running it or reusing an earlier run, and passing on its effects."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

from attrs import frozen

from kernspec.proofs.cpp.ir.module import Module
from kernspec.proofs.cpp.ir.syntax import NotUnderstood
from kernspec.proofs.cpp.symbolic import access, intrinsics
from kernspec.proofs.cpp.symbolic.activation import Activation
from kernspec.proofs.cpp.symbolic.decoding import Decoder
from kernspec.proofs.cpp.symbolic.function import Function
from kernspec.proofs.cpp.symbolic.loops import LoopMemory
from kernspec.proofs.cpp.symbolic.memory import OFFSET_BITS, Contents
from kernspec.proofs.cpp.symbolic.paths import Path, PathEnds, join
from kernspec.proofs.cpp.symbolic.program import FIRST_GLOBAL, Program, Symbol, Value
from kernspec.spec.terms import Bool, Int, negate
from kernspec.spec.trace import Frame, Location, Step

DEEPEST_CALL = 200
SUMMARIES_KEPT = 4  # for one function and the same arguments

Hook = Callable[..., Value]  # takes the calling activation, then the call's arguments


@frozen(eq=False)
class Summary:
    """What a call did, which holds for any call with the same arguments and `reads`."""

    reads: dict[int, Contents | None]
    end: Path | None  # None if it never returns
    steps: tuple[Step, ...]
    frame: Frame | None  # None if its steps are reported at the call


class Executor:
    def __init__(
        self,
        program: Program,
        hooks: Mapping[str, Hook],
        is_hidden: Callable[[Location | None], bool],
        modules_for: Callable[[str], Sequence[Module]] = lambda _: (),
    ) -> None:
        """`modules_for` gives further modules that may define a symbol."""
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 100_000))  # terms nest deeply
        self.program = program
        self.hooks = hooks
        self.is_hidden = is_hidden
        self.decoder_of = cache(Decoder)
        program.on_missing = lambda symbol: self.add(modules_for(symbol))
        self.callees: dict[int, Callable[[Activation, tuple[Value, ...]], Value]] = {}
        self.summaries: dict[object, deque[Summary]] = {}
        self.slots: dict[object, int] = {}
        self.loops = LoopMemory()
        self.late_steps: list[
            Step
        ] = []  # of constructors in added modules: they precede all others
        self.top = Activation(self, None)

    def slot(self, key: object) -> int:
        if key not in self.slots:
            self.slots[key] = self.program.new_object(Contents(8, {}, None))
        return self.slots[key]

    def run(self, symbol: str, *arguments: Value) -> Value:
        """Calls a function from outside. Its steps are added to `top.steps`."""
        return self.run_at(self.program.address("@" + symbol), arguments)

    def run_at(self, address: int, arguments: tuple[Value, ...] = ()) -> Value:
        with self.top.ending_path_at_a_gap():
            return self.call(self.top, address, arguments)
        return None

    def run_constructors(self) -> None:
        for unit in list(self.program.units):
            for symbol in unit.module.constructors:
                self.run_at(self.program.address(symbol, unit))

    def add(self, modules: Sequence[Module]) -> None:
        """What their constructors write becomes memory as it was when the program started."""
        start = Activation(self, None)
        for unit in [self.program.add(module) for module in modules]:
            for symbol in unit.module.constructors:
                with start.ending_path_at_a_gap():
                    self.call(start, self.program.address(symbol, unit), ())
        for number, contents in start.path.written.items():
            self.program.objects[number - FIRST_GLOBAL] = contents
        self.late_steps += start.steps

    def call(self, caller: Activation, callee: Int, arguments: tuple[Value, ...]) -> Value:
        if not isinstance(callee, int):

            def through_pointer(call: Activation) -> None:
                self.each_of(
                    call,
                    [
                        (when, partial(self.call, call, target, arguments))
                        for when, target in access.each_value(call, callee, "a function pointer")
                    ],
                )

            return self.summarised(caller, (callee, arguments), through_pointer, None)
        if callee not in self.callees:
            self.callees[callee] = self.resolve(callee)
        return self.callees[callee](caller, arguments)

    def each_of(
        self, call: Activation, options: Sequence[tuple[Bool, Callable[[], Value]]]
    ) -> None:
        """Runs exclusive options that cover the path. Their ends are added to `call.returned`."""
        rest = call.path
        for index, (when, option) in enumerate(options):
            call.path = rest if index == len(options) - 1 else rest.taking(when)
            rest = rest.taking(negate(when))
            with call.ending_path_at_a_gap():
                value = option()
                call.path.values = (value,)
                call.returned.append(call.path)

    def resolve(self, address: int) -> Callable[[Activation, tuple[Value, ...]], Value]:
        if address == 0:
            return self.resolve(self.program.address("@kernspec_null_call"))
        symbol = self.program.at(address >> OFFSET_BITS)
        if not isinstance(symbol, Symbol) or address % (1 << OFFSET_BITS):
            raise NotUnderstood("a call to something that is not a function")
        definition = symbol.definition
        if symbol.unit is None or definition is None:
            hook = self.hooks.get(symbol.name[1:]) or intrinsics.model_of(symbol.name[1:])
            if hook is None:
                self.program.on_missing(symbol.name)
                if symbol.unit is None and self.program.address(symbol.name) != address:
                    return self.resolve(self.program.address(symbol.name))  # it is an alias
                if self.program.at(address >> OFFSET_BITS) is not symbol:
                    return self.resolve(address)
                raise NotUnderstood(f"a call to {symbol.name[1:]}, which has no model")
            return lambda caller, arguments: hook(caller, *arguments)
        function = Function(definition, self.decoder_of(symbol.unit))
        name = None if self.is_hidden(function.origin) else function.name
        return lambda caller, arguments: self.summarised(
            caller, (function, arguments), lambda call: call.run(function, arguments), name
        )

    def summarised(
        self, caller: Activation, key: object, body: Callable[[Activation], None], name: str | None
    ) -> Value:
        earlier = self.summaries.get(key)
        for summary in earlier or ():
            if all(caller.read(number) is read for number, read in summary.reads.items()):
                return apply(summary, caller)
        if caller.depth > DEEPEST_CALL:
            raise NotUnderstood(f"calls nested more than {DEEPEST_CALL} deep")
        call = Activation(self, caller, hidden=name is None)
        body(call)
        end = join(call.returned, call.inherited) if call.returned else None
        if end:
            for number in call.locals:
                end.written.pop(number, None)
        steps = tuple(call.steps)
        summary = Summary(call.reads, end, steps, Frame(name, steps) if name and steps else None)
        if call.repeatable:
            self.summaries.setdefault(key, deque(maxlen=SUMMARIES_KEPT)).appendleft(summary)
        else:
            caller.repeatable = False
        return apply(summary, caller)


def apply(summary: Summary, caller: Activation) -> Value:
    if summary.frame:
        caller.emit(summary.frame)
    else:
        for step in summary.steps:
            caller.emit(step.what, step.when)
    if summary.end is None:
        raise PathEnds
    caller.path.written.update(summary.end.written)
    return summary.end.values[0]
