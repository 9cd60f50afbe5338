"""Makes an input small and ordinary, and finds which of its values matter. Every step is a run."""

from collections.abc import Callable, Sequence

from kernspec.proofs.solving.goals import Goal
from kernspec.proofs.solving.search import Searcher
from kernspec.proofs.solving.space import ARCHITECTURE, Axis, Point
from kernspec.spec.ops.vocabulary import float_bits

MOST_PASSES = 4
PLAIN_LETTERS = b"01a"  # for a character of a variable, where any of several would do
SMALL = 16  # every smaller value is tried


class Minimiser:
    def __init__(self, searcher: Searcher, keeps: Callable[[Point], bool], point: Point) -> None:
        self.searcher, self.keeps, self.point = searcher, keeps, point
        self.ordinary = searcher.space.ordinary(point[ARCHITECTURE])

    def attempt(self, changes: Point) -> bool:
        changed = {name: n for name, n in (self.point | changes).items() if n or name[0] != "$"}
        if self.keeps(changed):
            self.point = changed
        return self.point is changed

    def run(self) -> Point:
        searcher = self.searcher
        self.environment()
        self.attempt({name: self.ordinary[name] for name in searcher.space.machine})
        for _ in range(MOST_PASSES):
            before, plain = self.point, searcher.plain(self.point)
            any(self.attempt({**plain, **each}) for each in ({}, *searcher.space.op.layouts))
            for axis in reversed([*searcher.space.axes.values()]):
                for names in searcher.together(self.point, axis.name):
                    if any(self.point[name] != self.ordinary[name] for name in names):
                        self.simplify(axis, names)
            if self.point == before:
                break
        return self.point

    def environment(self) -> None:
        names = [name for name in self.point if name[0] == "$"]
        self.attempt(dict.fromkeys(names, 0))
        for name in names:
            if name in self.point and not self.attempt({name: 0}) and "[" in name:
                plainer = PLAIN_LETTERS.partition(bytes([self.point[name]]))[0]
                any(self.attempt({name: each}) for each in plainer)

    def simplify(self, axis: Axis, names: Sequence[str]) -> None:
        """Tries values that a person would rather see, the best first."""

        def takes(value: int) -> bool:
            return value in axis.values and self.attempt(dict.fromkeys(names, value))

        def takes_least(values: Sequence[int]) -> None:
            """By halving, as if every value above one that will do would do."""
            while values:
                middle = len(values) // 2
                values = values[:middle] if takes(values[middle]) else values[middle + 1 :]

        value = self.point[axis.name]
        if takes(self.ordinary[axis.name]) or value == self.ordinary[axis.name]:
            return
        if axis.parameter.kind == "float":
            any(map(takes, map(float_bits, (1.0, 0.0, -1.0))))
        elif not isinstance(axis.values, range):
            any(takes(each) for each in axis.values if each < value)
        elif value < 0:
            any(map(takes, (0, -1)))
        elif not any(map(takes, least_values(axis, value))):
            takes_least([1 << bits for bits in range(2, (value - 1).bit_length())])
            value = self.point[axis.name]
            unit = 1 << max((value - 1).bit_length() - 4, 0)
            if value <= SMALL:
                any(map(takes, range(4, value)))
            elif takes((value - 1) // unit * unit):
                takes_least(range(value // 2 // unit * unit + unit, self.point[axis.name], unit))


def least_values(axis: Axis, value: int) -> range:
    """A stride of 0 is rare in graphs, and test-backend-ops cannot make a tensor with one."""
    if axis.parameter.kind == "stride":
        return range(1, min(value, 4) if value else 4)
    return range(min(value, 4))


def minimised(searcher: Searcher, goal: Goal, point: Point) -> Point:
    return Minimiser(searcher, lambda each: searcher.reaches(goal, each), point).run()


def values_that_matter(searcher: Searcher, goal: Goal, point: Point) -> list[str]:
    """The parameters that are unusual, or for which a small change was seen to lose the fault."""
    space, found = searcher.space, []
    ordinary = space.ordinary(point[ARCHITECTURE])
    for parameter in (each for each in space.op.parameters if each.name in space.axes):
        name, value = parameter.name, point[parameter.name]
        others = {"flag": [1 - value], "size": [value + 1, 2 * value], "float": [float_bits(1.0)]}
        changed = [
            point | dict.fromkeys(searcher.companions(name), other)
            for other in others.get(parameter.kind, ())
            if other in space.axes[name].values
        ]
        lost = (
            searcher.examine(each)[0].supported and not searcher.reaches(goal, each)
            for each in changed
        )
        if value != ordinary[name] or any(lost):
            found.append(name)
    return found
