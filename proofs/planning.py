"""Chooses cases for a fuzzer: one for each kernel instance, and pairs across each boundary."""

import random
from collections.abc import Iterator

from kernspec.impl.workers import Progress
from kernspec.proofs.analysis import searcher_of
from kernspec.proofs.cases import Speller
from kernspec.proofs.results import OpPlan, PlannedCase
from kernspec.proofs.solving.goals import goals_of
from kernspec.proofs.solving.implied import name_of
from kernspec.proofs.solving.minimise import Minimiser
from kernspec.proofs.solving.prover import Prover
from kernspec.proofs.solving.search import Searcher
from kernspec.proofs.solving.space import ARCHITECTURE, Point
from kernspec.proofs.targets import Lifted, Subject
from kernspec.spec.rules import Claim, rule
from kernspec.spec.terms.nodes import Comparison, Remainder, nodes_under
from kernspec.spec.trace import Launch, Trace, without_template_arguments

EXPLORING_RUNS = 600
SMALL_WORK = 2**22  # of a case that is not worth making smaller
LARGEST_BOUNDARY = 2**16
TRIES_A_BOUNDARY = 4  # for each card and family of kernels
MOST_WORDS = 16  # values of a template argument that are each worth a case


@rule("launched")
def nothing_is_launched(trace: Trace) -> Iterator[Claim]:
    """A witness against this is a case for a kernel."""
    for launch in trace.events(Launch):
        name = launch.kernel.name
        yield from (Claim(False, launch, each) for each in {name, without_template_arguments(name)})


class Planner:
    def __init__(self, subject: Subject, lifted: Lifted, searcher: Searcher) -> None:
        self.subject, self.lifted, self.searcher = subject, lifted, searcher
        self.space = searcher.space
        self.unplanned: dict[str, str] = {}

    def kernels(self, point: Point) -> tuple[str, ...]:
        run, _ = self.searcher.examine(point)
        return tuple(each.kernel.name for each in run.trace.events(Launch))

    def main(self, point: Point) -> tuple[str, ...]:
        launches = self.searcher.examine(point)[0].trace.events(Launch)
        return tuple(e.kernel.name for e in launches if self.subject.does_main_work(e.kernel))

    def solve(self, progress: Progress) -> set[str]:
        """Gives the names that the traces have."""
        names = set()
        for trace in self.lifted.traces:
            prover, goals = Prover(trace, self.searcher), goals_of(trace, [nothing_is_launched])
            for done, (goal, occasions) in enumerate(goals.items()):
                progress("finding a case for each kernel", done / len(goals))
                if goal.kind == "breaks":
                    names.add(goal.text)
                    undecided = prover.decide(goal, occasions)
                    self.unplanned |= dict.fromkeys([goal.text] * bool(undecided), "undecided")
        return names

    def features(self, point: Point, named: set[str]) -> Iterator[tuple[object, ...]]:
        """An instance that a trace names, or else each of its template arguments."""
        for name in self.kernels(point):
            function, _, words = name.rstrip(">").partition("<")
            if name in named:
                yield (name,)
            else:
                yield from ((function, *each) for each in enumerate(words.split(", ")))

    def anchors(self, named: set[str]) -> list[Point]:
        """The cheapest plain input for each feature."""

        def rank(point: Point) -> tuple[bool, int]:
            return not self.is_plain(point), self.space.work(self.space.tied(point))

        best: dict[tuple[object, ...], Point] = {}
        for point in sorted(self.searcher.supported, key=rank):
            for feature in self.features(point, named):
                card = (point[ARCHITECTURE],) if feature[2:] in ((), ("",)) else ()
                best.setdefault((*feature, *card), point)
        places = [each[:2] for each in best]
        found = {}
        for feature, point in best.items():
            if feature[2:] and places.count(feature[:2]) > MOST_WORDS:
                continue
            if rank(point) > (False, SMALL_WORK):
                own = feature if feature[2:] else feature[:1]
                point = self.smaller(point, own, named)
            if self.needs_nothing(point):
                found[tuple(sorted(point.items()))] = point
            else:
                self.unplanned[str(feature[0])] = "it needs an environment variable"
        return list(found.values())

    def smaller(self, point: Point, feature: tuple[object, ...], named: set[str]) -> Point:
        def keeps(other: Point) -> bool:
            return feature in self.features(other, named)

        return Minimiser(self.searcher, keeps, point).run()

    def needs_nothing(self, point: Point) -> bool:
        return not any(name[0] == "$" and value for name, value in point.items())

    def is_plain(self, point: Point) -> bool:
        run, _ = self.searcher.examine(point)
        axes = self.space.axes.values()
        options = (
            a for a in axes if a.parameter.kind not in ("size", "type") and a.name != ARCHITECTURE
        )
        is_ordinary = all(point[each.name] == each.ordinary for each in options)
        return is_ordinary and not run.stop and self.needs_nothing(point)

    def boundaries(self) -> dict[str, list[int]]:
        """Sizes that dispatch compares with, or divides by."""
        steps = (s for trace in self.lifted.traces for frame in trace.frames for s in frame.steps)
        conditions = set()
        for when, _, what in steps:
            conditions |= {when, *((*what.grid, what.shared) if isinstance(what, Launch) else ())}
        found: dict[str, set[int]] = {}
        for node in nodes_under(*conditions):
            if isinstance(node, Comparison):
                found.setdefault(name_of(node.term), set()).add(node.bound)
            elif isinstance(node, Remainder) and isinstance(node.divisor, int):
                found.setdefault(name_of(node.dividend), set()).add(node.divisor)
        return {
            name: sorted(n for n in found[name] if 0 < n <= LARGEST_BOUNDARY)
            for name, axis in self.space.axes.items()
            if name in found and axis.parameter.kind == "size" and name not in self.space.machine
        }

    def crossings(self, anchors: list[Point], boundaries: dict[str, list[int]]) -> Iterator[Point]:
        """Neighbours that are both supported, and launch other kernels."""
        families: dict[object, list[Point]] = {}
        for point in anchors:
            names = tuple(map(without_template_arguments, self.main(point)))
            families.setdefault((point[ARCHITECTURE], names), []).append(point)
        pick = random.Random(0)
        for family in families.values():
            for name, value in ((size, n) for size in boundaries for n in boundaries[size]):
                values = [n for n in (value, value + 1) if n in self.space.axes[name].values]
                for point in pick.sample(family, min(len(family), TRIES_A_BOUNDARY)):
                    pair = [point | {name: each} for each in values]
                    if len(launched := set(map(self.kernels, pair))) == 2 and all(launched):
                        yield from pair
                        break


def plan_of(subject: Subject, progress: Progress) -> OpPlan:
    progress("following dispatch", 0.0)
    lifted = subject.lift()
    if lifted.supported is None:
        return OpPlan((), {}, {})
    searcher = searcher_of(subject, lifted, [nothing_is_launched])
    searcher.explore(lifted.supported, EXPLORING_RUNS)
    planner, speller = Planner(subject, lifted, searcher), Speller(subject.space)
    named = planner.solve(progress)
    progress("making cases small", 0.9)
    anchors, boundaries = planner.anchors(named), planner.boundaries()
    cases = (
        PlannedCase(
            searcher.space.architectures[point[ARCHITECTURE]].name,
            point["multiprocessors"],
            speller.exact_case(searcher.space.tied(point)),
            planner.main(point) or planner.kernels(point),
        )
        for point in (*anchors, *planner.crossings(anchors, boundaries))
    )
    return OpPlan(tuple(dict.fromkeys(cases)), boundaries, planner.unplanned)
