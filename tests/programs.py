"""Runs small C++ functions both symbolically and as machine code, and compares the two."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from attrs import frozen

from kernspec.impl import clang
from kernspec.impl.cache import digest, scratch
from kernspec.proofs.cpp.ir import rewrite
from kernspec.proofs.cpp.ir.module import Module
from kernspec.proofs.cpp.native.instrument import Object, instrumented
from kernspec.proofs.cpp.native.replay import RUNTIME, Replayer
from kernspec.proofs.cpp.recorder import Machine, Recorder
from kernspec.proofs.cpp.symbolic.harness import Harness
from kernspec.proofs.cpp.symbolic.integers import signed
from kernspec.proofs.solving.encoding import INTEGERS
from kernspec.proofs.solving.goals import Occasion
from kernspec.proofs.solving.reach import Reach, survives
from kernspec.proofs.solving.smt import is_impossible
from kernspec.spec.terms import Bool, Int, Variable, all_of, any_of, equal, variable
from kernspec.spec.terms.nodes import Valuation, nodes_under
from kernspec.spec.trace import Abort, Event, Frame, Gap, Location, Overflow, Trace

sys.setrecursionlimit(100_000)  # as the executor does; Hypothesis objects to it inside a test

FILE = "program.cpp"
PRELUDE = """#include "kernspec.h"
#include <stdlib.h>
#include <string.h>
#define SHOW(value) kernspec::report("value", nullptr, value)
"""
INPUTS = "".join(f'const int64_t {name} = kernspec_input("{name}"); ' for name in "abc")
Point = Mapping[str, int]


@frozen(eq=False)
class Shown(Event):
    value: Int


class Showing(Recorder):
    def on_value(self, machine: Machine, _: str, value: Int) -> None:
        machine.emit(Shown(signed(value, 64)))


class Seen(NamedTuple):
    what: int | str  # a value that is shown, or why the run stops
    line: int


def is_hidden(origin: Location | None) -> bool:
    return origin is None or not origin.file.endswith(FILE)


def built(source: Path) -> tuple[Module, Object]:
    text = rewrite.simplified(Module(clang.host_ir(source, clang.Flags(includes=(RUNTIME,)))))
    module = Module(text)
    return module, instrumented(module, int(digest(text)[:9], 16), is_hidden)


@cache
def library() -> tuple[Module, Object]:
    return built(RUNTIME / "library.cpp")


class Programs:
    """One unit, with a function for each body. A body sees the inputs `a`, `b` and `c`."""

    def __init__(self, declarations: str, bodies: Sequence[str]) -> None:
        functions = (
            f'extern "C" void case{n}() {{ {INPUTS}\n{body}\n}}\n' for n, body in enumerate(bodies)
        )
        calls = "".join(f"case {n}: return case{n}();" for n in range(len(bodies)))
        main = f'extern "C" void kernspec_main() {{ switch (kernspec_input("case")) {{{calls}}} }}'
        self.source = "".join([PRELUDE, declarations, "\n", *functions, main])
        with scratch() as folder:
            (folder / FILE).write_text(self.source)
            self.modules, objects = zip(built(folder / FILE), library(), strict=True)
        self.replayer = Replayer(objects)

    def __enter__(self) -> "Programs":
        return self

    def __exit__(self, *_: object) -> None:
        self.replayer.close()

    def trace(self, case: int, domain: Mapping[str, Sequence[int]]) -> Trace:
        harness = Harness(self.modules, Showing(), is_hidden)
        inputs = {name: variable(name, values) for name, values in domain.items()}
        harness.give(inputs)
        harness.executor.run_constructors()
        return Trace(Frame("", harness.run(f"case{case}")), inputs)

    def native(self, case: int, point: Point) -> list[Seen]:
        seen = []
        for what, text, stack, numbers in self.replayer.run({"case": case, **point}):
            line = stack[-1].line if stack else 0
            if what == "crash":
                seen.append(Seen("makes an invalid access", line))
            elif what != "variable":
                seen.append(Seen(numbers[0] if what == "value" else text or what, line))
        return seen


def label(event: Event) -> str:
    if isinstance(event, Gap):
        return f"gap: {event.reason}"
    if isinstance(event, Abort):
        return event.cause
    return "overflow" if isinstance(event, Overflow) else type(event).__name__


def line_of(at: Location | None) -> int:
    return at.line if at else 0


def predicted(trace: Trace, point: Point) -> list[Seen]:
    """What the trace says of one input, up to its first stop."""
    value = Valuation(point)

    def events(frame: Frame) -> Iterator[tuple[Event, Location | None]]:
        for when, at, what in frame.steps:
            if value(when):
                yield from events(what) if isinstance(what, Frame) else [(what, at)]

    seen = []
    for event, at in events(trace.root):
        what = value(event.value) if isinstance(event, Shown) else label(event)
        seen.append(Seen(what, line_of(at)))
        if event.stops:
            break
    return seen


def variables_of(trace: Trace) -> list[Variable]:
    conditions = (step.when for frame in trace.frames for step in frame.steps)
    values = (event.value for event in trace.events(Shown))
    return [each for each in nodes_under(*conditions, *values) if isinstance(each, Variable)]


def is_exact(trace: Trace) -> bool:
    return not any(each.name.startswith("?") for each in variables_of(trace))


class Behaviours:
    """What a trace allows for one input, to a prover that heeds every stop."""

    def __init__(self, trace: Trace, point: Point) -> None:
        self.trace, self.reach = trace, Reach(trace)
        known = [each for each in variables_of(trace) if not each.name.startswith("?")]
        self.pinned = [equal(each, point.get(each.name, each.low)) for each in known]

    def possible(self, condition: Bool) -> bool:
        return not is_impossible(all_of([condition, *self.pinned]), INTEGERS)

    def reaches(self, occasions: Iterator[Occasion]) -> bool:
        return self.possible(any_of(map(self.reach.exactly, occasions)))

    def meets(self, wanted: Callable[[Event], bool]) -> bool:
        places = self.trace.places
        return self.reaches(Occasion(*at, True) for e in places if wanted(e) for at in places[e])

    def has_gap(self) -> bool:
        return self.meets(lambda event: isinstance(event, Gap))

    def allows(self, seen: Seen) -> bool:
        def occasions() -> Iterator[Occasion]:
            for event, places in self.trace.places.items():
                for frame, position in places:
                    if line_of(frame.steps[position].at) != seen.line:
                        continue
                    if isinstance(event, Shown) and isinstance(seen.what, int):
                        yield Occasion(frame, position, equal(event.value, seen.what))
                    elif label(event) == seen.what:
                        yield Occasion(frame, position, True)

        return self.reaches(occasions())


def compare(programs: Programs, case: int, trace: Trace, point: Point) -> bool:
    """Asserts that the trace covers the native run. False if it does so only by a gap."""
    native = programs.native(case, point)
    if is_exact(trace):
        expected = predicted(trace, point)
        understood = not (expected and str(expected[-1].what).startswith("gap: "))
        if understood:
            assert expected == native, point
        else:
            assert expected[:-1] == native[: len(expected) - 1], point
        return understood
    behaviours = Behaviours(trace, point)
    if behaviours.has_gap():
        return False
    for seen in {*native[len(native) // 2 :][:1], *native[-2:]}:
        assert behaviours.allows(seen), (point, seen)
    if not native or isinstance(native[-1].what, int):
        assert behaviours.possible(survives(behaviours.trace.root)), point
    return True
