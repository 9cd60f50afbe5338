"""Makes a witness small and ordinary, and finds which of its values matter. Every step is a run."""

from collections.abc import Iterator

from kernspec.proofs.solving.goals import Goal
from kernspec.proofs.solving.search import MACHINE_NAMES, Searcher
from kernspec.proofs.solving.space import ARCHITECTURE, Axis, Point
from kernspec.spec.ops.vocabulary import float_bits

MOST_PASSES = 4
PLAIN_LETTERS = b"01a"  # for a character of a variable, where any of several would do
SMALL = 16  # every smaller value is tried


def minimised(searcher: Searcher, goal: Goal, point: Point) -> Point:
    ordinary = searcher.space.ordinary(point[ARCHITECTURE])

    def attempt(changes: Point) -> bool:
        nonlocal point
        changed = {
            name: value for name, value in (point | changes).items() if value or name[0] != "$"
        }
        if searcher.reaches(goal, changed):
            point = changed
        return point is changed

    axes = [axis for axis in searcher.space.axes.values() if axis.name != ARCHITECTURE]
    attempt({name: 0 for name in point if name[0] == "$"})
    attempt({name: ordinary[name] for name in MACHINE_NAMES})
    attempt(searcher.plain(point))
    for _ in range(MOST_PASSES):
        before = point
        for name in [name for name in point if name[0] == "$"]:
            attempt({name: 0})
        for name in [name for name in point if name[0] == "$" and "[" in name]:
            any(attempt({name: each}) for each in PLAIN_LETTERS.partition(bytes([point[name]]))[0])
        for axis in reversed(axes):
            together = searcher.companions(axis.name)
            for names in dict.fromkeys((together, (axis.name,))):
                if any(point[name] != ordinary[name] for name in names):
                    values = simpler(axis, point[axis.name], ordinary[axis.name])
                    any(attempt(dict.fromkeys(names, value)) for value in values)
        if point == before:
            break
    return point


def simpler(axis: Axis, value: int, ordinary: int) -> Iterator[int]:
    """Values that a person would rather see, the best first."""
    yield ordinary
    if value == ordinary:
        return
    if axis.parameter.kind == "float":
        yield float_bits(1.0)
    elif not isinstance(axis.values, range):
        yield from (each for each in axis.values if each < value)
    else:
        powers = [1 << bits for bits in range(SMALL.bit_length(), value.bit_length())]
        unit = 1 << max(value.bit_length() - 4, 0)
        below = range(value // 2 // unit * unit + unit, value, unit)
        candidates = sorted({*range(axis.values[0], SMALL + 1), *powers, *below})
        yield from (each for each in candidates if each < value)


def values_that_matter(searcher: Searcher, goal: Goal, point: Point) -> list[str]:
    """The op's parameters for which a small change was seen to lose the fault."""
    ordinary = searcher.space.ordinary(point[ARCHITECTURE])
    found = []
    for parameter in searcher.space.op.parameters:
        name, value = parameter.name, point[parameter.name]
        others = {"flag": [1 - value], "size": [value + 1, 2 * value], "float": [float_bits(1.0)]}
        changed = [
            point | dict.fromkeys(searcher.companions(name), other)
            for other in others.get(parameter.kind, ())
            if other in searcher.space.axes[name].values
        ]
        lost = (
            searcher.examine(each)[0].supported and not searcher.reaches(goal, each)
            for each in changed
        )
        if value != ordinary[name] or any(lost):
            found.append(name)
    return found
