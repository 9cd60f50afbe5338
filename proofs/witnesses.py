"""From an input that reaches a goal to a witness that a person can use."""

from collections.abc import Mapping

from kernspec.proofs.cases import Fields
from kernspec.proofs.results import TensorData, Witness
from kernspec.proofs.solving.goals import Goal
from kernspec.proofs.solving.minimise import minimised, values_that_matter
from kernspec.proofs.solving.search import Searcher
from kernspec.proofs.solving.space import ARCHITECTURE, Point
from kernspec.proofs.targets import Subject
from kernspec.proofs.verdicts import Shown
from kernspec.spec.ops.vocabulary import LONGEST_VARIABLE

MOST_STARTS = 3  # witnesses that are minimised in the hope of one that needs no special machine


def environment_of(point: Point) -> dict[str, str]:
    found = {}
    for name in (
        name for name, value in point.items() if value and name[0] == "$" and "[" not in name
    ):
        letters = bytes(point.get(f"{name}[{at}]", 0) for at in range(LONGEST_VARIABLE))
        found[name] = letters.partition(b"\0")[0].decode()
    return found


class Witnesses:
    def __init__(self, subject: Subject, searcher: Searcher, options: Mapping[str, str]) -> None:
        self.subject, self.searcher, self.options = subject, searcher, options
        self.machine = subject.space.machine

    def needs(self, point: Point) -> dict[str, int | str]:
        ordinary = self.subject.space.ordinary(point[ARCHITECTURE])
        unusual = {name: point[name] for name in self.machine if point[name] != ordinary[name]}
        return {**unusual, **environment_of(point)}

    def smallest(self, goal: Goal) -> Point:
        points = []
        for _, start in sorted(self.searcher.witnesses[goal].items())[:MOST_STARTS]:
            points.append(minimised(self.searcher, goal, start))
            if not self.needs(points[-1]):
                return points[-1]
        return points[0]

    def spelt(self, goal: Goal, point: Point) -> tuple[Fields, Point]:
        """The plainest case that still reaches the goal, and the input that it stands for."""
        speller = self.subject.speller
        machine = {name: n for name, n in point.items() if name in self.machine or name[0] == "$"}
        space = self.searcher.space
        for fields in speller.spellings(space.tied(point)):
            again = speller.point(fields, point[ARCHITECTURE]) | machine
            if space.tied(again) == again and self.searcher.reaches(goal, again):
                return fields, again
        return fields, point

    def of(self, goal: Goal, whole_route: bool = False) -> Shown:
        subject, speller, types = self.subject, self.subject.speller, self.subject.space.types
        smallest = self.smallest(goal)
        matters = values_that_matter(self.searcher, goal, smallest)
        fields, point = self.spelt(goal, smallest)
        run, reached = self.searcher.examine(point)
        occasion = reached[goal]
        witness = Witness(
            arch=subject.space.architectures[point[ARCHITECTURE]].name,
            case=speller.case(fields),
            matters={name: speller.text(name, point[name]) for name in matters},
            needs=self.needs(point),
            machine={**{name: point[name] for name in self.machine}, **environment_of(point)},
            build=dict(self.options),
            route=subject.route(run, None if whole_route else occasion.position),
            tensors=tuple(
                TensorData(index if index >= 0 else None, types[t.type].name, t.ne, t.nb)
                for index, t in run.tensors.items()
            ),
            op_params=tuple(run.op_parameters),
            test_line=speller.test_line(fields),
            point=self.searcher.space.tied(point),
            test_file_line=speller.test_file_line(run),
        )
        return Shown(witness, run, occasion)
