"""Chooses the inputs whose kernels are run. Host runs are cheap, and compiling a kernel is not."""

import itertools
import math
from collections.abc import Container, Iterator, Sequence

from kernspec.proofs.solving.search import Searcher
from kernspec.proofs.solving.space import ARCHITECTURE, Axis, Point, Space
from kernspec.proofs.targets import Subject
from kernspec.spec.ops.vocabulary import float_bits
from kernspec.spec.trace import Kernel, Launch, without_template_arguments

AWKWARD = (1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 12, 16, 17, 24, 33, 65, 130)
LONG_AXIS = 64  # one whose ordinary value is so large mostly takes multiples of it
GROWTHS = (4, 8, 16, 32, 128)  # of the work, from an input to an awkward one
TRIES = 20  # mutations on the way to it
PATIENCE, PATIENCE_A_FIND = 400, 20  # host runs
KEPT = 3  # inputs for one set of kernels
Kernels = tuple[str, ...]


class Chooser:
    """Mutates supported inputs, and keeps the cheapest for each set of kernels on each card."""

    def __init__(self, subject: Subject, searcher: Searcher, supported: Space) -> None:
        self.subject, self.searcher, self.space = subject, searcher, searcher.space
        self.random = searcher.random
        self.axes = [
            axis
            for axis in supported.axes.values()
            if axis.name in self.space.axes and axis.values[1:]
            if axis.name not in (ARCHITECTURE, *self.space.machine)
            if axis.parameter.kind != "stride"
        ]
        self.sizes = [axis for axis in self.axes if axis.parameter.kind == "size"]
        self.found: list[dict[Kernels, list[Point]]] = [{} for _ in self.space.architectures]
        self.main: dict[Kernels, str] = {}

    def work(self, point: Point) -> int:
        return max(self.space.work(self.space.tied(point)), 1)

    def kernels(self, point: Point) -> Kernels:
        """No kernels, if the host refuses the input or meets a fault."""
        run, _ = self.searcher.examine(point)
        kernels = [each.kernel for each in run.trace.events(Launch)] * (not run.stop)
        names = tuple(dict.fromkeys(each.name for each in kernels))
        if names and names not in self.main:
            self.main[names] = next(filter(self.subject.does_main_work, kernels), kernels[-1]).name
        return names

    def keep(self, point: Point) -> None:
        if kernels := self.kernels(point):
            kept = self.found[point[ARCHITECTURE]].setdefault(kernels, [])
            kept[:] = sorted([*kept, point] if point not in kept else kept, key=self.work)[:KEPT]

    def draw(self, axis: Axis) -> int:
        parameter, pick = axis.parameter, self.random
        if parameter.kind == "float":
            return float_bits(pick.choice((0, *(parameter.usual or [1]))))
        if not isinstance(axis.values, range):
            return pick.choice(axis.values)
        if parameter.kind != "size":
            return pick.choice((axis.ordinary, axis.ordinary, 1, 2, 3, 4, 256))
        if parameter.usual and pick.random() < 0.7:
            return int(pick.choice(parameter.usual))
        if axis.ordinary >= LONG_AXIS and pick.random() < 0.6:
            return pick.choice(AWKWARD[:9]) * axis.ordinary // pick.choice((1, 1, 2, 8))
        return pick.choice(AWKWARD) * (pick.choice((1, -1)) if axis.values[0] < 0 else 1)

    def changed(self, point: Point, axis: Axis, value: int) -> Point:
        groups = self.searcher.together(point, axis.name)
        names = groups[0] if self.random.random() < 0.6 else self.random.choice(groups)
        return self.with_value(point, names, value)

    def with_value(self, point: Point, names: Sequence[str], value: int) -> Point:
        return point | {name: value for name in names if value in self.space.axes[name].values}

    def mutated(self, point: Point, axes: Sequence[Axis]) -> Point:
        for axis in self.random.sample(axes, min(self.random.randint(1, 3), len(axes))):
            point = self.changed(point, axis, self.draw(axis))
        if self.space.op.layouts and self.random.random() < 0.1:
            layout = self.random.choice(self.space.op.layouts)
            point = point | {name: n for name, n in layout.items() if name in point}
        return point

    def sweep(self, point: Point) -> None:
        """Each type and flag in turn."""
        for axis in (each for each in self.axes if not isinstance(each.values, range)):
            for names in self.searcher.together(point, axis.name):
                for value in axis.values:
                    self.keep(self.with_value(point, names, value))

    def explore(self, card: int, runs: int) -> None:
        """Starts from what the other cards have shown, and stops early if nothing new turns up."""
        searcher, found, pick = self.searcher, self.found[card], self.random.choice
        earlier = [kept[0] for each in self.found for kept in each.values()][-runs // 2 :]
        for point in (self.space.ordinary(card), *earlier, *searcher.supported[:1]):
            self.keep(searcher.moved(point, card))
        self.sweep(self.space.ordinary(card))
        telling = [axis for axis in self.axes if axis.parameter.kind not in ("layout", "order")]
        families, last_news = list(self.families(card).values()), 0
        for turn in range(runs if searcher.supported else 0):
            if turn > last_news + PATIENCE + PATIENCE_A_FIND * len(found):
                break
            count = len(found)
            start = pick(found[pick(pick(families))] if found and turn % 8 else searcher.supported)
            self.keep(self.mutated(searcher.moved(start, card), telling if turn % 4 else self.axes))
            if len(found) > count:
                families, last_news = list(self.families(card).values()), turn

    def broaden(self, card: int) -> None:
        """Sweeps from the most ordinary input of each family."""
        ordinary = self.space.ordinary(card)
        for first, *_ in self.families(card).values():
            point = self.found[card][first][0]
            for name in 2 * [axis.name for axis in self.axes]:  # one value may hold another back
                kernels = self.kernels(other := point | {name: ordinary[name]})
                if kernels and self.template(kernels) == self.template(first):
                    point = other
            self.sweep(point)

    def cheapen(self, card: int, kernels: Kernels) -> None:
        """Keeps an input with each size as small as still gives these kernels."""
        point = self.found[card][kernels][0]
        for axis in self.sizes:
            names, value = self.searcher.together(point, axis.name)[0], point[axis.name]
            powers = (1 << bits for bits in range((value - 1).bit_length()))
            others = (self.with_value(point, names, each) for each in powers)
            point = next((each for each in others if self.kernels(each) == kernels), point)
        self.keep(point)

    def template(self, kernels: Kernels) -> str:
        return without_template_arguments(self.main[kernels])

    def families(self, card: int) -> dict[str, list[Kernels]]:
        """By the template of the main kernel. Beside such, all that only help are one family."""
        names = {each: self.template(each) for each in self.found[card]}
        main = {n for n in set(names.values()) if self.subject.does_main_work(Kernel(n))}
        found: dict[str, list[Kernels]] = {}
        for kernels, name in names.items():
            found.setdefault(name if name in main or not main else "", []).append(kernels)
        return found

    def features(self, kernels: Kernels) -> set[tuple[object, ...]]:
        words = list(enumerate(self.main[kernels].partition("<")[2].split(", ")))
        helpers = [(-1, without_template_arguments(name)) for name in kernels]
        return {*((each,) for each in (*words, *helpers)), *itertools.combinations(words, 2)}

    def have_news(self, waiting: Sequence[Kernels], taken: Sequence[Kernels]) -> bool:
        """Whether a template argument has not been taken yet."""
        seen = {each for kernels in taken for each in self.features(kernels)}
        return any(len(each) == 1 for own in waiting for each in self.features(own) - seen)

    def in_order(self, card: int, family: Sequence[Kernels]) -> list[Kernels]:
        """Each next has the most that is new: template arguments, then pairs of them."""
        left = {each: self.features(each) for each in family}
        ordered = []
        while left and any(left.values()):
            best = max(
                left,
                key=lambda k: (
                    sum(len(each) == 1 for each in left[k]),
                    len(left[k]) - math.log2(self.work(self.found[card][k][0])),
                ),
            )
            seen = left.pop(best)
            ordered.append(best)
            left = {kernels: own - seen for kernels, own in left.items()}
        return [*ordered, *left]

    def awkward(self, point: Point, loaded: Container[str]) -> Point:
        """A small input for the same main kernel, with as few ordinary values as chance gives."""
        main = self.main[self.kernels(point)]
        most = self.random.choice(GROWTHS) * self.work(point)
        for _ in range(TRIES):
            other = self.mutated(point, self.axes)
            if self.work(other) <= most and (kernels := self.kernels(other)):
                is_fit = self.main[kernels] == main and all(name in loaded for name in kernels)
                point = other if is_fit else point
        return point

    def large(self, point: Point, loaded: Container[str]) -> Iterator[Point]:
        """Makes one size after another as large as the same main kernel is given."""
        main = self.main[self.kernels(point)]
        for axis in self.random.sample(self.sizes, len(self.sizes)):
            for bits in range(self.random.choice((0, 0, 1, 3)), axis.values[-1].bit_length(), 2):
                if (value := axis.values[-1] >> bits) <= point[axis.name]:
                    break
                kernels = self.kernels(other := self.changed(point, axis, value))
                if kernels and self.main[kernels] == main and all(n in loaded for n in kernels):
                    yield (point := other)
                    break
