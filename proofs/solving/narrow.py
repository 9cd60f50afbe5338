"""Narrows a space to the values that the target can accept, which makes bounds on terms tight."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from kernspec.proofs.solving.implied import allowed, common, equal_pairs
from kernspec.proofs.solving.smt import Outcome, solve
from kernspec.proofs.solving.space import Space
from kernspec.spec.terms import Bool, Int, all_of, both, implies
from kernspec.spec.trace import Abort, Event, Excluded, Frame, Gap, Overflow, Trace


def plainly_narrowed(space: Space, accepted: Bool) -> Space | None:
    """By what the condition plainly implies. None if no input meets it."""
    own = [each.name for each in space.op.parameters if each.name in space.axes]
    values = {name: space.axes[name].values for name in own}
    for variable, kept in allowed(accepted, True).items():
        if variable.name in values:
            values[variable.name] = common(values[variable.name], kept)
    ties: dict[str, str] = {}
    for pair in equal_pairs(accepted):
        names = {ties.get(each, each) for each in pair}
        if len(names) == 2 and names <= values.keys():
            stays, goes = sorted(names, key=own.index)
            ties = {name: stays if axis == goes else axis for name, axis in ties.items()}
            ties[goes], values[stays] = stays, common(values[stays], values[goes])
    if accepted is False or not all(values.values()):
        return None
    changed = {name: each for name, each in values.items() if each != space.axes[name].values}
    return space.narrowed(changed, ties) if changed or ties else space


def narrowed(space: Space, question: Trace, names: Iterable[str]) -> Space | None:
    """Keeps every value that Z3 cannot rule out. None if no input is accepted at all."""
    accepted = passed(question.root, only_telling=True)
    if solve(accepted) is Outcome.IMPOSSIBLE:
        return None
    values: dict[str, Sequence[int]] = {}
    for name in names:
        term, old = question.inputs[name], space.axes[name].values
        if isinstance(old, range):
            least = -greatest(accepted, 0 - term, -old[-1], -old[0])
            values[name] = range(least, greatest(accepted, term, least, old[-1]) + 1)
        else:
            values[name] = possible(accepted, term, old)
    return space.narrowed(values)


def greatest(accepted: Bool, term: Int, least: int, most: int) -> int:
    """A bound that the term never exceeds."""
    attempt = most
    while least < most:
        model = solve(both(accepted, term >= attempt))
        if model is Outcome.IMPOSSIBLE:
            most = attempt - 1
        else:
            least = attempt if isinstance(model, Outcome) else max(attempt, min(model(term), most))
        attempt = (least + most + 1) // 2
    return most


def possible(accepted: Bool, term: Int, values: Sequence[int]) -> tuple[int, ...]:
    found: list[int] = []
    while len(found) < len(values):
        model = solve(all_of([accepted, *(term != value for value in found)]))
        if model is Outcome.IMPOSSIBLE:
            break
        if isinstance(model, Outcome):
            return tuple(values)
        found.append(model(term))
    return tuple(sorted(found))


@cache
def passed(frame: Frame, only_telling: bool = False) -> Bool:
    """That a run is not excluded."""

    def passes(what: Event | Frame) -> Bool:
        if isinstance(what, Frame):
            return passed(what, only_telling)
        return not (isinstance(what, Excluded) and (what.telling or not only_telling))

    return all_of(implies(when, passes(what)) for when, _, what in frame.steps)


def passed_before(frame: Frame, ends: Callable[[Event], bool]) -> Bool:
    """That a run is not excluded before it may first meet an event that `ends` the question."""

    @cache
    def prefix(frame: Frame) -> tuple[Bool, bool]:
        conditions: list[Bool] = []
        for when, _, what in frame.steps:
            if isinstance(what, Frame):
                inner, ended = prefix(what)
            else:
                ended = ends(what)
                inner = ended or not isinstance(what, Excluded)
            conditions.append(implies(when, inner))
            if ended:
                return all_of(conditions), True
        return all_of(conditions), False

    return prefix(frame)[0]


def is_fault(event: Event) -> bool:
    return isinstance(event, Gap | Abort | Overflow)
