"""Finds a plain input that the target supports, for a search to start from."""

from collections.abc import Iterator

from kernspec.proofs.solving.climb import Climber
from kernspec.proofs.solving.encoding import EXACT
from kernspec.proofs.solving.minimise import Minimiser
from kernspec.proofs.solving.narrow import passed
from kernspec.proofs.solving.search import Searcher
from kernspec.proofs.solving.smt import Outcome, solve
from kernspec.proofs.solving.space import Point
from kernspec.spec.terms import Bool, all_of, both, low
from kernspec.spec.terms.nodes import Valuation
from kernspec.spec.trace import Trace

STEPS = 1000
BOUNDS = (4, 256, 2**16)  # on every size; Z3 multiplies small numbers exactly


def with_supported_ordinary(searcher: Searcher, question: Trace) -> Searcher:
    """A searcher whose ordinary input is supported, if one can be found."""
    space = searcher.space

    def is_supported(point: Point) -> bool:
        return searcher.examine(point)[0].supported

    if any(is_supported(space.ordinary(each)) for each in range(len(space.architectures))):
        return searcher
    for lead in leads(searcher, question):
        if is_supported(point := searcher.point_of(lead, question)):
            point = Minimiser(searcher, is_supported, point).run()
            return Searcher(
                space.with_ordinary(point), searcher.rules, searcher.replay, searcher.reached
            )
    return searcher


def leads(searcher: Searcher, question: Trace) -> Iterator[Valuation]:
    accepted, ordinary = passed(question.root), searcher.space.ordinary(0)
    if not isinstance(accepted, bool):
        found = Climber(accepted, searcher.random).search([searcher.space.tied(ordinary)], STEPS)
        yield from [Valuation(found)] if found else ()
    for bound in BOUNDS:
        model = solve(both(accepted, plain(searcher, question, bound)), EXACT)
        if not isinstance(model, Outcome):
            yield model


def plain(searcher: Searcher, question: Trace, bound: int) -> Bool:
    conditions = []
    for name, axis in searcher.space.axes.items():
        term, kind = question.inputs[name], axis.parameter.kind
        if kind in ("layout", "stride", "float"):
            conditions.append(term == axis.ordinary)
        elif kind == "size" and name not in searcher.space.machine:
            conditions += (term >= 0, term <= max(bound, low(term)))
    return all_of(conditions)
