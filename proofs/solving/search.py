"""Running the target's own code, and remembering what the runs have reached."""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence

from kernspec.proofs.solving.goals import Goal, Occasion, occasions
from kernspec.proofs.solving.implied import name_of
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.space import ARCHITECTURE, Axis, Point, Space
from kernspec.spec.rules import Rule
from kernspec.spec.terms import high, low
from kernspec.spec.terms.nodes import Valuation
from kernspec.spec.trace import Location, Trace, without_template_arguments

Reached = Callable[[Run], Iterable[tuple[Goal, Occasion]]]
STARTS_A_SITE, OTHER_STARTS = 6, 10


class Searcher:
    """Remembers every goal that a run has reached, whatever it was run for."""

    def __init__(
        self,
        space: Space,
        rules: Sequence[Rule],
        replay: Callable[[Point], Run],
        reached: Reached | None = None,
    ) -> None:
        """`reached` tells what a run counts for, where that is not just what the rules say."""
        self.space, self.rules, self.replay = space, rules, replay
        self.reached = reached or (lambda run: occasions(run.trace, rules))
        self.random = random.Random(0)
        self.runs: dict[tuple[tuple[str, int], ...], tuple[Run, dict[Goal, Occasion]]] = {}
        self.witnesses: dict[Goal, dict[int, Point]] = {}  # by architecture
        self.supported: list[Point] = []
        self.visitors: dict[str, list[Point]] = {}  # inputs that got into each function or instance

    def examine(self, point: Point) -> tuple[Run, dict[Goal, Occasion]]:
        key = tuple(sorted(point.items()))
        if key not in self.runs:
            run = self.replay(point)
            reached = dict(reversed(list(self.reached(run))))
            self.runs[key] = run, reached
            for goal in reached:
                self.witnesses.setdefault(goal, {}).setdefault(point[ARCHITECTURE], point)
            if run.supported:
                self.supported.append(point)
                names = {call.function for route in run.routes for call in route[-2:]}
                for name in names | set(map(without_template_arguments, names)):
                    self.visitors.setdefault(name, []).append(point)
        return self.runs[key]

    def reaches(self, goal: Goal, point: Point) -> bool:
        return goal in self.examine(point)[1]

    def starts(self, site: Location) -> list[Point]:
        """Inputs to climb from: the ordinary one, some that got near the site, and some others."""
        near = self.visitors.get(site.function, [])
        chosen = self.random.sample(near, min(len(near), STARTS_A_SITE))
        chosen += self.random.sample(self.supported, min(len(self.supported), OTHER_STARTS))
        return list(map(self.space.tied, (self.space.ordinary(0), *chosen)))

    def moved(self, point: Point, architecture: int) -> Point:
        """The same input on another card."""
        moved = {**point, ARCHITECTURE: architecture}
        if point["multiprocessors"] == self.space.ordinary(point[ARCHITECTURE])["multiprocessors"]:
            moved["multiprocessors"] = self.space.ordinary(architecture)["multiprocessors"]
        return moved

    def spread(self, goal: Goal) -> None:
        """Tries each witness on the architectures that have none."""
        found = self.witnesses.get(goal, {})
        for architecture in range(len(self.space.architectures)):
            for point in list(found.values()) if architecture not in found else ():
                if self.reaches(goal, self.moved(point, architecture)):
                    break

    def inflated(self, point: Point, function: str) -> Iterator[Point]:
        """Makes one size after another as large as it can be while the run still gets there."""
        point = point | self.largest_machine()
        sizes = [axis for axis in self.space.axes.values() if axis.parameter.kind == "size"]
        for axis in sorted(sizes, key=lambda each: each.values[-1]):
            for value in (
                n for part in (1, 4, 32) if (n := axis.values[-1] // part) in axis.values
            ):
                if value <= point[axis.name]:
                    break
                larger = point | {axis.name: value}
                yield larger
                run, _ = self.examine(larger)
                if any(call.function == function for route in run.routes for call in route):
                    point = larger
                    break

    def largest_machine(self) -> Point:
        axes = (self.space.axes[name] for name in self.space.machine)
        return {axis.name: axis.values[-1] for axis in axes if axis.parameter.kind == "size"}

    def plain(self, point: Point) -> Point:
        """With dense tensors and nothing unusual, which the solver has no reason to prefer."""
        kinds = ("layout", "stride", "order")
        axes = (each for each in self.space.axes.values() if each.parameter.kind in kinds)
        return {**point, **{axis.name: axis.ordinary for axis in axes}}

    def together(self, point: Point, name: str) -> list[tuple[str, ...]]:
        """The sets of axes that it makes sense to give one new value, the largest first."""
        kin = (self.space.axes_of(each) for each in self.space.op.kin)
        equal = (
            other for each in kin if name in each for other in each if point[other] == point[name]
        )
        groups = (self.companions(name), tuple(dict.fromkeys((name, *equal))), (name,))
        return [] if name == ARCHITECTURE else sorted(dict.fromkeys(groups), key=len, reverse=True)

    def companions(self, name: str) -> tuple[str, ...]:
        groups = (self.space.axes_of(each) for each in self.space.op.companions)
        return tuple(next((each for each in groups if name in each), (name,)))

    def point_of(self, model: Valuation, trace: Trace) -> Point:
        """Inputs that a model does not mention keep their ordinary values, as far as they can."""
        point = self.space.ordinary(model(trace.inputs[ARCHITECTURE]))
        for name, value in point.items():
            term = trace.inputs[name]
            unmentioned = min(max(value, low(term)), high(term))
            point[name] = model.inputs.get(name_of(term), unmentioned)  # it may be tied to another
        return point | {name: value for name, value in model.inputs.items() if name[0] == "$"}

    def around(self, point: Point, count: int) -> Iterator[Point]:
        """With some sizes at an extreme. A trace only bounds what a long loop computes, so an input
        that it allows may need more to get a real run there."""
        sizes = [axis for axis in self.space.axes.values() if axis.parameter.kind == "size"]
        own = [axis for axis in sizes if axis.name not in self.space.machine]
        for axis, part in itertools.product(own, (1, 8)):
            if (value := axis.values[-1] // part) > point[axis.name]:
                yield point | self.largest_machine() | {axis.name: value}
        for turn in range(count):
            changed = point | (self.largest_machine() if turn % 3 < 2 else {})
            for axis in self.random.sample(sizes, min(turn // 3 % 5, len(sizes))):
                value = self.random.choice((axis.values[-1], axis.ordinary, self.draw(axis)))
                changed |= dict.fromkeys(self.companions(axis.name), value)
            if all(
                n in self.space.axes[name].values for name, n in changed.items() if name[0] != "$"
            ):
                yield changed

    def draw(self, axis: Axis) -> int:
        values, pick = axis.values, self.random
        if not isinstance(values, range):
            return pick.choice(values)
        power = 1 << pick.randrange(max(min(values[-1].bit_length(), 13), 1))
        value = pick.choice((axis.ordinary, values[-1], power, power, power * pick.randrange(1, 8)))
        return min(max(value, values[0]), values[-1])

    def explore(self, space: Space, count: int) -> None:
        """Varies supported inputs at random. It settles the common goals with no solving."""
        for architecture in range(len(space.architectures)):
            self.examine(space.tied(space.ordinary(architecture)))
        axes = [
            axis
            for axis in space.axes.values()
            if axis.parameter.kind not in ("layout", "stride", "order", "float")
            and axis.name in self.space.axes
            and axis.name not in (ARCHITECTURE, *space.machine)
            and axis.values[1:]
        ]
        for _ in range(count if self.supported else 0):
            architecture = self.random.randrange(len(space.architectures))
            point = self.moved(self.random.choice(self.supported), architecture)
            for axis in self.random.sample(axes, min(self.random.randint(1, 3), len(axes))):
                groups, value = self.together(point, axis.name), self.draw(axis)
                names = groups[0] if self.companions(axis.name)[1:] else self.random.choice(groups)
                point |= {name: value for name in names if value in self.space.axes[name].values}
            self.examine(point)
