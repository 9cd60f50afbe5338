"""Narrows a space to the values that the target can accept, which makes bounds on terms tight."""

from collections.abc import Iterable, Sequence

from kernspec.proofs.solving.reach import Graph
from kernspec.proofs.solving.smt import Outcome, solve_coarsely
from kernspec.proofs.solving.space import Space
from kernspec.spec.terms import Bool, Int, all_of, both
from kernspec.spec.trace import Trace


def narrowed(space: Space, question: Trace, names: Iterable[str]) -> Space | None:
    """Keeps every value that Z3 cannot rule out. None if no input is accepted at all."""
    accepted = Graph(question).heeding(()).valid()
    if solve_coarsely(accepted) is Outcome.IMPOSSIBLE:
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
        model = solve_coarsely(both(accepted, term >= attempt))
        if model is Outcome.IMPOSSIBLE:
            most = attempt - 1
        else:
            least = attempt if isinstance(model, Outcome) else max(attempt, min(model(term), most))
        attempt = (least + most + 1) // 2
    return most


def possible(accepted: Bool, term: Int, values: Sequence[int]) -> tuple[int, ...]:
    found: list[int] = []
    while len(found) < len(values):
        model = solve_coarsely(all_of([accepted, *(term != value for value in found)]))
        if model is Outcome.IMPOSSIBLE:
            break
        if isinstance(model, Outcome):
            return tuple(values)
        found.append(model(term))
    return tuple(sorted(found))
