"""Following every path through some code, by running it once for each.

A run repeats the decisions of an earlier one, and then takes a way that none has taken. No
handler is ever traced, so an exception ends the whole dispatch. It therefore needs no fork: it is
a step under its condition, and the run goes on for the other inputs.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from attrs import define, field

from kernspec.proofs.python.places import ending, innermost, raised_at
from kernspec.spec.terms import Bool, both, negate
from kernspec.spec.trace import Event, Frame, Gap, Location, Step

MOST_DECISIONS = 128  # on one path through one call
MOST_PATHS = 4096  # through one call
MOST_DEPTH = 60  # of calls and conditional expressions
MOST_WORK = 500_000  # calls, runs and rounds of loops in a whole trace
STRAYED = "code that does not act alike each time it is run"


class Untraceable(BaseException):
    """The code does something whose outcome cannot be told. The message names it."""


class Abandoned(BaseException):
    """Nothing of the trace can be trusted or finished. The message says why."""


class Ended(BaseException):
    """No input gets further on this path, and its steps say why."""


class CannotJoin(BaseException):
    """The paths of a call or an expression must stay apart, as an object of theirs is changed."""

    def __init__(self, site: object) -> None:
        self.site = site


class Decision(NamedTuple):
    options: tuple[Bool, ...]
    taken: int


class Summary(NamedTuple):
    frame: Frame  # where runs stop
    returns: list[tuple[tuple[Decision, ...], Any]]


@define
class Session:
    """What all runs of one trace share. Tables by `id` hold their objects, so no id is reused."""

    refusal: type[Exception]
    apart: set[object]  # sites whose paths are not joined
    owners: dict[int, tuple[object, Path]] = field(factory=dict)  # of what can be changed
    records: dict[int, tuple[object, Location | None]] = field(factory=dict)  # and where made
    calls: dict[object, tuple[object, Frame, Any]] = field(factory=dict)
    work: int = 0

    def spend(self) -> None:
        self.work += 1
        if self.work > MOST_WORK:
            raise Abandoned(f"a loop or a dispatch of more than {MOST_WORK} steps")


@define(eq=False)
class Path:
    session: Session
    site: object  # the function or the expression that is explored
    depth: int
    known: Bool  # what holds on entry and since, as far as it may be used to drop ways
    planned: Sequence[Decision]
    waiting: list[tuple[Decision, ...]]
    steps: list[Step]
    decisions: list[Decision] = field(factory=list)
    condition: Bool = True  # since entry
    active: bool = True

    def record(self, what: Event | Frame, at: Location | None, when: Bool = True) -> None:
        if len(self.decisions) >= len(self.planned):  # or else an earlier run has recorded it
            self.steps.append(Step(both(self.condition, when), at, what))

    def choose(self, conditions: Sequence[Bool]) -> int:
        """Forks among conditions of which one holds, for any input that has not been stopped."""
        possible = [at for at, each in enumerate(conditions) if both(self.known, each) is not False]
        if not possible:
            raise Ended
        if len(possible) == 1:
            return possible[0]
        options, position = tuple(conditions), len(self.decisions)
        if position < len(self.planned):
            decision = self.planned[position]
            if list(map(id, decision.options)) != list(map(id, options)):
                raise Abandoned(STRAYED)
        elif position == MOST_DECISIONS:
            raise Untraceable(f"a loop or a path with more than {MOST_DECISIONS} decisions")
        else:
            decision = Decision(options, possible[0])
            others = reversed(possible[1:])
            self.waiting += ((*self.decisions, Decision(options, each)) for each in others)
        self.decisions.append(decision)
        self.condition = both(self.condition, options[decision.taken])
        self.known = both(self.known, options[decision.taken])
        return decision.taken

    def decide(self, condition: Bool) -> bool:
        if isinstance(condition, bool):
            return condition
        return self.choose((condition, negate(condition))) == 0

    def raise_if(self, condition: Bool, error: type[Exception]) -> None:
        if condition is True:
            raise error
        if both(self.known, condition) is not False:
            self.record(ending(error, self.session.refusal), here(), condition)

    def own(self, made: Any) -> Any:
        self.session.owners[id(made)] = made, self
        return made

    def change(self, target: object) -> None:
        """Runs are repeated and results are shared, so a run may change only what it has made."""
        _, owner = self.session.owners.get(id(target), (None, None))
        if owner is None:
            raise Untraceable(f"a change to a {type(target).__name__} that outlives the call")
        if owner is not self:
            raise CannotJoin(self.site if owner.active else owner.site)


running: ContextVar[Path] = ContextVar("running")
current = running.get


def here() -> Location | None:
    return innermost(sys._getframe())


def explore(session: Session, site: object, code: Callable[[], Any], known: Bool = True) -> Summary:
    outer = running.get(None)
    depth = outer.depth + 1 if outer else 0
    if depth > MOST_DEPTH:
        raise Untraceable(f"calls that nest more than {MOST_DEPTH} deep")
    waiting: list[tuple[Decision, ...]] = [()]
    steps: list[Step] = []
    returns, runs = [], 0
    while waiting:
        session.spend()
        runs += 1
        if runs > MOST_PATHS:
            raise Untraceable(f"more than {MOST_PATHS} paths through one call")
        path = Path(session, site, depth, known, waiting.pop(), waiting, steps)
        token = running.set(path)
        try:
            value = code()
            returns.append((tuple(path.decisions), value))
        except Ended:
            pass
        except Untraceable as gap:
            steps.append(Step(path.condition, raised_at(gap) or here(), Gap(str(gap))))
        except (Exception, SystemExit) as error:
            event = ending(type(error), session.refusal)
            steps.append(Step(path.condition, raised_at(error) or here(), event))
        finally:
            path.active = False
            running.reset(token)
        if len(path.decisions) < len(path.planned):
            raise Abandoned(STRAYED)
    return Summary(Frame("", tuple(steps)), returns)
