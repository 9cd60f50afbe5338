"""The runs that get to a launch: each chain of calls, with the device work before and after it."""

from collections.abc import Callable, Iterator
from functools import cache

from kernspec.proofs.algebra.literals import Literals
from kernspec.proofs.inside.launches import Entered
from kernspec.proofs.solving.reach import Reach, within
from kernspec.spec.terms import Bool, all_of, both, implies
from kernspec.spec.trace import Access, Event, Frame, Stop

Chain = tuple[tuple[Frame, int], ...]  # positions of steps, the outermost first
Work = Entered | Access
HANDED = "a kernel's argument"


def chains_to(reach: Reach, frame: Frame, position: int) -> Iterator[Chain]:
    if frame is reach.root:
        yield ((frame, position),)
    for caller in reach.callers.get(frame, ()):
        yield from ((*chain, (frame, position)) for chain in chains_to(reach, *caller))


def facts_along(chain: Chain) -> list[Bool]:
    return [fact for frame, position in chain for fact, _ in within(frame, position)]


@cache
def has_work(what: Event | Frame) -> bool:
    if isinstance(what, Frame):
        return any(has_work(step.what) for step in what.steps)
    return isinstance(what, Entered) or (isinstance(what, Access) and what.what != HANDED)


def work_along(
    chain: Chain, known: Literals, is_ruled_out: Callable[[Bool], bool]
) -> tuple[list[tuple[Bool, Work]], int]:
    """In order, each with its condition. Also the position of the launch that ends the chain."""

    def work(frame: Frame, positions: range, given: Bool = True) -> Iterator[tuple[Bool, Work]]:
        for when, _, what in (frame.steps[at] for at in positions):
            if has_work(what) and (when := both(given, known.simplified(when))) is not False:
                if isinstance(what, Frame):
                    yield from work(what, range(len(what.steps)), when)
                elif isinstance(what, Entered | Access):
                    yield when, what

    # What a conversion is said to write, its own launch then does.
    before = [e for frame, at in chain for e in work(frame, range(at)) if isinstance(e[1], Entered)]
    after: list[tuple[Bool, Work]] = []
    for frame, position in chain[::-1]:
        for at in range(position + 1, len(frame.steps)):
            own = list(work(frame, range(at, at + 1)))
            # The default of a long switch is told from its last arm only by a solver.
            after += () if own[1:] and is_ruled_out(frame.steps[at].when) else own
    launch = chain[-1][0].steps[chain[-1][1]].what
    assert isinstance(launch, Entered)
    return [*before, (True, launch), *after], len(before)


def avoids(frame: Frame, launches: frozenset[Entered]) -> Bool:
    """That a run ends well, and without any of these launches."""

    @cache
    def passes(what: Event | Frame) -> Bool:
        if isinstance(what, Frame):
            return all_of(implies(when, passes(inner)) for when, _, inner in what.steps)
        return not (isinstance(what, Stop) or what in launches)

    return passes(frame)
