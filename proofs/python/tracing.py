"""A function's trace: for all inputs at once, or for one by simply calling it."""

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from types import FrameType
from typing import Any, NamedTuple

from kernspec.proofs.python.calls import call
from kernspec.proofs.python.joining import NOTHING, result_of
from kernspec.proofs.python.paths import (
    MOST_WORK,
    Abandoned,
    CannotJoin,
    Session,
    explore,
)
from kernspec.proofs.python.places import ending, enter, raised_at, stack, unwound
from kernspec.spec.errors import InputError
from kernspec.spec.terms import Int
from kernspec.spec.trace import Event, Frame, Gap, Location, Step, Trace

MadeAt = Callable[[object], Location | None]  # where the function made an object
Route = tuple[Location, ...]  # calls, the outermost first


class Target(NamedTuple):
    """`describe` gives the events that a result stands for. In a symbolic result, any part may be
    one of `values`, which `alternatives` and `term_of` take apart."""

    function: Callable[..., object]
    describe: Callable[[Any, MadeAt], Iterable[Step]]
    refusal: type[Exception] = InputError  # any other exception is an abort

    @property
    def place(self) -> Location | None:
        code = getattr(self.function, "__code__", None)
        return code and Location(code.co_filename, code.co_firstlineno, code.co_qualname)


def trace(target: Target, arguments: Mapping[str, Any], inputs: Mapping[str, Int]) -> Trace:
    """`arguments` are the function's, made from `inputs` with `values.lifted` and `values.real`."""
    apart: set[object] = set()
    while True:
        session = Session(target.refusal, apart)
        try:
            summary = enter(
                partial(explore, session, None, partial(call, target.function, **arguments))
            )
            break
        except CannotJoin as error:
            if error.site in apart or error.site is None:
                return only_a_gap(target, "a change to an object that paths share", inputs)
            apart.add(error.site)
        except Abandoned as error:
            return only_a_gap(target, str(error), inputs)
    steps = [step._replace(at=step.at or target.place) for step in summary.frame.steps]
    if (result := result_of(summary)) is not NOTHING:
        steps += target.describe(result, lambda made: session.records.get(id(made), (0, None))[1])
    return Trace(Frame("", tuple(steps)), inputs)


def only_a_gap(target: Target, reason: str, inputs: Mapping[str, Int]) -> Trace:
    return Trace(Frame("", (Step(True, target.place, Gap(reason)),)), inputs)


class Watcher:
    """Notes where a plain run makes its objects, and stops one that does not end."""

    def __init__(self) -> None:
        self.routes: dict[int, tuple[object, Route]] = {}
        self.lines = 0

    def __call__(self, frame: FrameType, event: str, result: object) -> Any:
        code = frame.f_code
        if event == "line":
            self.lines += 1
            if self.lines > MOST_WORK:
                raise Abandoned(f"a run of more than {MOST_WORK} lines")
        elif event == "return" and code.co_name in ("__init__", "<lambda>") and code.co_varnames:
            # A NamedTuple is made by a lambda, whose first parameter is the class.
            first = frame.f_locals.get(code.co_varnames[0])
            made = first if code.co_name == "__init__" else result
            if code.co_name == "__init__" or first is type(result):
                self.routes[id(made)] = made, tuple(stack(frame.f_back))[::-1]
        return self


def run(
    target: Target, arguments: Mapping[str, Any], inputs: Mapping[str, Int]
) -> tuple[Trace, list[Route]]:
    """Calls the function itself. The trace ends at its first stop, and each step has a route."""
    watcher, previous = Watcher(), sys.gettrace()
    routes: dict[Location | None, Route] = {}

    def made_at(made: object) -> Location | None:
        route = watcher.routes.get(id(made), (None, ()))[1]
        routes[route[-1] if route else None] = route
        return route[-1] if route else None

    sys.settrace(watcher)
    try:
        result = enter(partial(target.function, **arguments))
    except (Exception, SystemExit, Abandoned) as error:
        sys.settrace(previous)
        abandoned = isinstance(error, Abandoned)
        event = Gap(str(error)) if abandoned else ending(type(error), target.refusal)
        step = Step(True, raised_at(error) or target.place, event)
        return Trace(Frame("", (step,)), inputs), [unwound(error)]
    finally:
        sys.settrace(previous)
    steps, taken = [], []
    for step in target.describe(result, made_at):
        if step.when:
            steps.append(step)
            taken.append(routes.get(step.at, ()))
            if isinstance(step.what, Event) and step.what.stops:
                break
    return Trace(Frame("", tuple(steps)), inputs), taken
