"""Makes a failing case small with Hypothesis' shrinker. Each try runs in a worker."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import combinations, islice

import hypothesis
from hypothesis import strategies as st
from hypothesis.database import InMemoryExampleDatabase

from kernspec.fuzzing.domain import Domain
from kernspec.fuzzing.protocol import Failed
from kernspec.fuzzing.strategies import quiet_settings
from kernspec.proofs.solving.space import ARCHITECTURE, Point

MOST_ROUNDS, MOST_LEAPS = 4, 700


class StillFails(Exception):
    pass


def simpler(domain: Domain, name: str, value: int) -> list[int]:
    """The best first."""
    axis = domain.space.axes[name]
    if value == axis.ordinary:
        return []
    if axis.parameter.kind not in ("size", "layout"):
        return [axis.ordinary]
    powers = [1 << bits for bits in range(value.bit_length())]
    near = (value // 2, value - powers[-1] // 4, value - 1) if value > 4 else ()
    steps = (*powers, *(each + 1 for each in powers), *near, *map(int, axis.parameter.usual))
    lower = sorted(each for each in set(steps) if each < value and each in axis.values)
    return list(dict.fromkeys([axis.ordinary, *lower]))


def ladders(domain: Domain, point: Point) -> Iterator[list[Point]]:
    """For each group of parameters, changes from the simplest up to none at all."""
    space = domain.space
    seen = {ARCHITECTURE, *["multiprocessors"] * bool(domain.machine.multiprocessors)}
    groups = [*space.op.companions]
    groups += (tuple(n for n in space.axes if n.startswith(f"{view}_")) for view in domain.views)
    ordinary = domain.ordinary(point[ARCHITECTURE])
    for name in (each for each in reversed(list(space.axes)) if each not in seen):
        group = next((each for each in groups if name in each), (name,))
        seen.update(group)
        steps = [{each: ordinary[each] for each in group}]
        if group in space.op.companions:
            values = [*simpler(domain, name, point[name]), *(point[each] for each in group)]
            steps += (dict.fromkeys(group, value) for value in values)
            steps += ({each: ordinary[each]} for each in group)
        elif not group[1:] and name not in space.machine:
            steps += ({name: value} for value in simpler(domain, name, point[name]))
        kept = []
        for step in steps:
            if point | step == point:
                break
            kept += [step] * (step not in kept)
        if kept:
            yield [*kept, {}]


def leaps(point: Point, rungs: list[list[Point]]) -> Iterator[Point]:
    """With all but a few things as simple as can be. A crash costs as much as hundreds of passes,
    so many bold tries are cheaper than the shrinker's many small successes."""
    choices = (each for count in range(len(rungs)) for each in combinations(rungs[::-1], count))
    for kept in islice(choices, MOST_LEAPS):
        simplest = (ladder[0] for ladder in rungs if ladder not in kept)
        yield point | {name: value for each in simplest for name, value in each.items()}


def one_round(point: Point, rungs: list[list[Point]], fails: Callable[[Point], bool]) -> Point:
    """A case is a byte for each ladder. The failing one is all ones, from a fuzzer's buffer."""
    smallest, extra = point, 1
    phases = [hypothesis.Phase.reuse, hypothesis.Phase.shrink]

    @quiet_settings(database=InMemoryExampleDatabase(), phases=phases)
    @hypothesis.given(st.data())
    def passes(data: st.DataObject) -> None:
        nonlocal smallest
        tried = dict(point)
        for ladder in rungs:
            tried |= ladder[min(data.draw(st.integers(0, 255)), len(ladder) - 1)]
        # A saved example that replays exactly would be taken to be shrunk already.
        data.draw(st.tuples(*[st.integers(0, 255)] * extra))
        if fails(tried):
            smallest = tried
            raise StillFails

    with suppress(StillFails):
        passes.hypothesis.fuzz_one_input(b"\xff" * (len(rungs) + 1))  # type: ignore[attr-defined]
    extra = 0
    with suppress(StillFails):
        passes()
    return smallest


def shrunk(
    domain: Domain, failed: Failed, fails: Callable[[Point], bool], seconds: float
) -> tuple[Point, bool]:
    """Also whether it is as small as it gets."""
    point = failed.point
    end, known = time.monotonic() + seconds, {tuple(point.items()): True}

    def remembered(tried: Point) -> bool:
        if (resolved := domain.resolved(tried)) is None:
            return False
        if (key := tuple(resolved.items())) not in known:
            known[key] = time.monotonic() < end and fails(resolved)
        return known[key]

    if failed.failure.is_fatal:
        leap = next(filter(remembered, leaps(point, list(ladders(domain, point)))), point)
        point = domain.resolved(leap) or point
    for _ in range(MOST_ROUNDS):
        before = point
        point = domain.resolved(one_round(point, list(ladders(domain, point)), remembered)) or point
        if point == before:
            break
    return point, time.monotonic() < end
