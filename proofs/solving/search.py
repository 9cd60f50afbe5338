"""Looking for witnesses by running the target's own code: at random, and near a solver's lead."""

import math
import random
from collections.abc import Callable, Iterator, Sequence

from kernspec.proofs.solving.goals import NOWHERE, Goal, Occasion, occasions
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.space import ARCHITECTURE, Axis, Point, Space
from kernspec.spec.ops.vocabulary import LARGEST_TENSOR, MACHINE
from kernspec.spec.rules import Rule
from kernspec.spec.trace import Location

MACHINE_NAMES = tuple(each.name for each in MACHINE)
SWELLING_STEPS = 6


def between(small: int, large: int) -> int:
    """A value between two, as round as may be: dispatch tends to ask for round lengths."""
    if large >= 4 * small:
        return 1 << math.isqrt(small * large).bit_length() - 1
    return (small + large) // 2


class Searcher:
    """Remembers every goal that a run has reached, whatever it was run for."""

    def __init__(self, space: Space, rules: Sequence[Rule], replay: Callable[[Point], Run]) -> None:
        self.space, self.rules, self.replay = space, rules, replay
        self.random = random.Random(0)
        self.runs: dict[tuple[tuple[str, int], ...], tuple[Run, dict[Goal, Occasion]]] = {}
        self.witnesses: dict[Goal, dict[int, Point]] = {}  # by architecture
        self.supported: list[Point] = []
        self.starts: dict[object, list[Point]] = {}  # inputs by their course
        sizes = [axis for axis in space.axes.values() if axis.parameter.kind == "size"]
        self.machine = [axis for axis in sizes if axis.name in MACHINE_NAMES]
        self.shape = [
            a for a in sizes if a not in self.machine and len(self.companions(a.name)) == 1
        ]

    def examine(self, point: Point) -> tuple[Run, dict[Goal, Occasion]]:
        key = tuple(sorted(point.items()))
        if key not in self.runs:
            run = self.replay(point)
            reached = dict(reversed(list(occasions(run.trace, self.rules))))
            self.runs[key] = run, reached
            for goal in reached:
                self.witnesses.setdefault(goal, {}).setdefault(point[ARCHITECTURE], point)
            if run.supported:
                self.supported.append(point)
        return self.runs[key]

    def reaches(self, goal: Goal, point: Point) -> bool:
        return goal in self.examine(point)[1]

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

    def plain(self, point: Point, kinds: Sequence[str] = ("layout", "stride")) -> Point:
        """With dense tensors and nothing unusual, which the solver has no reason to prefer."""
        axes = (each for each in self.space.axes.values() if each.parameter.kind in kinds)
        return {**point, **{axis.name: axis.ordinary for axis in axes}}

    def near(self, lead: Point, count: int, site: Location) -> Iterator[Point]:
        """The lead, and then the lead with other sizes: its products are seldom right."""
        layouts = [self.plain(lead), self.plain(lead, ["stride"]), lead]
        layouts += ({**self.plain(lead), **each} for each in self.space.op.layouts)
        yield from layouts
        for attempt in range(count):
            point = dict(layouts[attempt % len(layouts)])
            if attempt % (3 * len(layouts)) < len(layouts):
                yield from self.swelling(point, site)
                continue
            for axis in self.random.sample(self.shape, attempt % len(self.shape)):
                point[axis.name] = self.draw(axis)
            for axis in self.machine if attempt % 2 else ():
                point[axis.name] = axis.values[-1] if attempt % 4 == 1 else self.draw(axis)
            yield self.fitted(point)

    def swelling(self, point: Point, site: Location = NOWHERE) -> Iterator[Point]:
        """Makes one size after another as large as it can be while the run still passes `site`,
        or else keeps its course. Most faults of arithmetic grow with the sizes."""
        course, passes = self.course(point), self.passes(point, site)
        shape = self.random.sample(self.shape, len(self.shape))
        machine_at = self.random.choice((0, len(shape)))
        for axis in (*shape[:machine_at], *self.machine[:2], *shape[machine_at:]) if course else ():
            value = too_large = axis.values[-1]
            for _ in range(SWELLING_STEPS):
                if value <= point[axis.name]:
                    break
                larger = {**point, axis.name: value}
                fits = self.fitted(dict(larger)) == larger
                if fits:
                    yield larger
                if fits and (
                    self.passes(larger, site) if passes else self.course(larger) == course
                ):
                    point = larger
                else:
                    too_large = value
                value = between(point[axis.name], too_large)

    def passes(self, point: Point, site: Location) -> bool:
        return any(step.at and step.at.site == site for step in self.examine(point)[0].steps)

    def fitted(self, point: Point) -> Point:
        """Shrinks sizes at random until the tensors that the op's declaration knows of fit."""
        for shape in self.space.op.f32_shapes:
            while 4 * math.prod(point[name] for name in shape) > LARGEST_TENSOR:
                name = self.random.choice([each for each in shape if not self.companions(each)[1:]])
                point[name] = max(point[name] // 2, 1)
        return point

    def companions(self, name: str) -> tuple[str, ...]:
        return next((each for each in self.space.op.companions if name in each), (name,))

    def draw(self, axis: Axis) -> int:
        values, pick = axis.values, self.random
        if not isinstance(values, range):
            return pick.choice(values)
        most = values[-1]
        power = 1 << pick.randrange(most.bit_length())
        value = pick.choice((axis.ordinary, most, most, power, power * pick.randrange(1, 8)))
        return min(max(value, values[0]), most)

    def explore(self, space: Space, count: int) -> None:
        """Varies supported inputs at random. It settles the common goals with no solving."""
        for architecture in range(len(space.architectures)):
            self.examine(space.ordinary(architecture))
        axes = [
            axis
            for axis in space.axes.values()
            if axis.parameter.kind in ("size", "type") and axis.name not in MACHINE_NAMES
        ]
        for _ in range(count if self.supported else 0):
            architecture = self.random.randrange(len(space.architectures))
            point = self.moved(self.random.choice(self.supported), architecture)
            for axis in self.random.sample(axes, 3):
                point.update(dict.fromkeys(self.companions(axis.name), self.draw(axis)))
            self.examine(self.fitted(point))
        for point in self.supported:
            self.starts.setdefault(self.course(point), []).append(point)
        for architecture in range(len(space.architectures)):
            for point in self.extremes(architecture, rounds=1):
                self.examine(point)

    def extremes(self, architecture: int, rounds: int) -> Iterator[Point]:
        """Large inputs on each course that exploring has found on this card."""
        courses = [each for each in self.starts.values() if each[0][ARCHITECTURE] == architecture]
        for starts in courses * rounds:
            yield from self.swelling(self.random.choice(starts))

    def course(self, point: Point) -> tuple[int, str] | None:
        """The card, and the function that dispatch hands an input to. None if it is excluded."""
        run = self.examine(point)[0]
        if not run.supported:
            return None
        route = max(run.routes, key=len)
        return point[ARCHITECTURE], route[2].site.function if len(route) > 2 else ""
