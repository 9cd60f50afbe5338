"""The cases of each batch, which follow from the seed, the plan and the batch's number alone.

A batch starts from cases of the solver's, or from a random one, and walks on from there. Compiling
a kernel takes as long as hundreds of cases, so a walk keeps to the few instances of its start.
"""

import random
from collections.abc import Hashable, Iterator, Mapping
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from kernspec.fuzzing.domain import LARGEST_OPERAND, ORDER, Domain
from kernspec.fuzzing.rigs import Rig
from kernspec.fuzzing.strategies import changes_of, drawn
from kernspec.proofs.cases import Speller
from kernspec.proofs.results import OpPlan, PlannedCase
from kernspec.proofs.solving.space import ARCHITECTURE, Point
from kernspec.spec.errors import InputError

NO_PLAN = OpPlan((), {}, {})
STEPS_TO_A_START, STEPS_A_CASE = 160, 2
PACK, BATCHES_A_PACK = 280, 12  # changes that are drawn at once, and how soon a pack is replaced
SPREAD = 3  # a walk chooses among so many times the packs that it needs
SPARE_INSTANCES = 1  # that a walk may compile
LEAST_ROOM = 2**18  # bytes that an operand may always take


class Pace(NamedTuple):
    changes: int  # that a walk tries
    works: tuple[int, ...]  # the most for a case of a walk; each batch takes one, as a power of two
    most_work: int  # of a planned case
    planned: int  # instances in one batch
    turn: int  # batches


ON_CPU = Pace(680, (15, 16, 17, 17, 18, 18, 19, 20, 22), 2**26, 1, 3)
ON_GPU = Pace(4000, (16, 17, 18, 19, 19, 20, 20, 21, 23), 2**32, 1, 3)
COMPILED = Pace(400, (16, 17, 18, 19, 20, 21, 22, 23), 2**32, 6, 8)


class Case(NamedTuple):
    point: Point
    predicted: tuple[str, ...] = ()
    is_retry: bool = False  # of a planned case that was skipped as a likely crash, or crashed early


class Schedule:
    def __init__(
        self, rig: Rig, domains: Mapping[str, Domain], plans: Mapping[str, OpPlan], seed: int
    ) -> None:
        self.rig, self.domains, self.seed = rig, domains, seed
        machine = rig.machine
        self.pace = (
            COMPILED if machine.catalogue else ON_CPU if machine.backend == "cpu" else ON_GPU
        )
        self.cards = [card.name for card in machine.cards]
        self.changes = {
            op: changes_of(domain, plans.get(op, NO_PLAN).boundaries)
            for op, domain in domains.items()
        }
        self.packs_a_walk = -(-(self.pace.changes + STEPS_TO_A_START) // PACK)
        self.pack = lru_cache(2 * SPREAD * self.packs_a_walk * len(domains))(self.new_pack)
        groups = (self.groups(op, plans.get(op, NO_PLAN)) for op in domains)
        self.planned = [each for turn in zip_longest(*groups) for each in turn if each]
        # An op with more parameters has more to go wrong.
        most = (len(each.operation.op.parameters) // 8 + 1 for each in domains.values())
        turns = zip_longest(*([op] * count for op, count in zip(domains, most, strict=True)))
        self.ops = [op for turn in turns for op in turn if op]

    def new_pack(self, op: str, number: int) -> list[Point]:
        return drawn(self.changes[op], hash((self.seed, number)), PACK)

    def groups(self, op: str, plan: OpPlan) -> list[tuple[str, list[PlannedCase]]]:
        """Those that have a kernel in common go together. Each route comes before any repeats."""
        alike: dict[object, list[PlannedCase]] = {}
        for case in (each for each in plan.cases if each.arch in self.cards):
            alike.setdefault((case.arch, case.kernels), []).append(case)
        routes: dict[object, list[list[PlannedCase]]] = {}
        for group in random.Random(self.seed).sample(list(alike.values()), len(alike)):
            names = tuple(each.partition("<")[0] for each in group[0].kernels)
            routes.setdefault(names, []).append(group)
        listed = [each for turn in zip_longest(*routes.values()) for each in turn if each]
        step = self.pace.planned
        parts = (listed[at : at + step] for at in range(0, len(listed), step))
        return [(op, [case for group in part for case in group]) for part in parts]

    def batch(self, number: int) -> tuple[Domain, Iterator[Case]]:
        """Until the plan is done, all but one in each turn are from it. Where crashes cost a
        worker and launches are seen, two more passes take up what the first has not launched:
        one with the guards at each end, since an earlier kernel's fault may be in the way."""
        turn = self.pace.turn
        passes = 3 if self.pace is COMPILED and self.rig.machine.sees_launches else 1
        position = number - number // turn
        if number % turn == turn - 1 or position >= passes * len(self.planned):
            domain = self.domains[self.ops[(number + number // turn) % len(self.ops)]]
            return domain, Walk(self, domain, number).cases([])
        retries, at = divmod(position, len(self.planned))
        op, planned = self.planned[at]
        walk = Walk(self, self.domains[op], number)
        if self.pace is not COMPILED:
            return walk.domain, walk.cases(planned)
        cases = (case for each in planned for case in walk.planned(each))
        if retries:
            guards = {ORDER.name: retries % 2}
            cases = (Case(each.point | guards, each.predicted, is_retry=True) for each in cases)
        return walk.domain, cases


class Walk:
    def __init__(self, schedule: Schedule, domain: Domain, number: int) -> None:
        self.schedule, self.domain, self.number, self.pace = schedule, domain, number, schedule.pace
        self.pick = pick = random.Random(f"{schedule.seed} {number}")
        self.point = domain.ordinary(pick.randrange(len(schedule.cards)))
        self.resolved: Point | None = None
        self.most_work = 1 << pick.choice(self.pace.works)
        self.most_bytes = max(2 * self.most_work, LEAST_ROOM)
        self.compiled: frozenset[Hashable] = frozenset()
        self.most_compiled: int | None = None
        self.sizes = [p.name for p in domain.operation.op.parameters if p.kind == "size"]
        self.sizes += (other for other, _ in domain.space.op.also_counts if other in self.point)

    def cases(self, planned: list[PlannedCase]) -> Iterator[Case]:
        for each in planned:
            yield from self.planned(each)
        steps = 0
        for tried, change in enumerate(self.changes()):
            is_started = self.resolved and (planned or tried >= STEPS_TO_A_START)
            if is_started and self.most_compiled is None:
                self.most_compiled = len(self.compiled) + SPARE_INSTANCES
            if self.step(self.fitted(self.point | change, change), self.most_bytes) and is_started:
                steps += 1
                yield from [Case(self.with_conditions())] if steps % STEPS_A_CASE else ()

    def changes(self) -> list[Point]:
        """Drawing a change costs more than trying it, so nearby batches share packs of them."""
        first, count = self.number // BATCHES_A_PACK, self.schedule.packs_a_walk
        packs = self.pick.sample(range(first, first + SPREAD * count), count)
        found = [each for pack in packs for each in self.schedule.pack(self.domain.name, pack)]
        self.pick.shuffle(found)
        return found

    def planned(self, case: PlannedCase) -> Iterator[Case]:
        domain, card = self.domain, self.schedule.cards.index(case.arch)
        try:
            point = domain.point(case.case, card, Speller(domain.plain))
        except InputError:  # a type or an argument that this build lacks
            return
        point["multiprocessors"] = domain.machine.multiprocessors or case.multiprocessors
        if domain.space.work(point) <= self.pace.most_work and self.step(point, LARGEST_OPERAND):
            is_same = self.resolved == point and (
                domain.machine.catalogue or point["multiprocessors"] == case.multiprocessors
            )
            yield Case(self.with_conditions(), case.kernels if is_same else ())

    def fitted(self, point: Point, change: Point) -> Point:
        """Makes room for a change by halving other sizes, which keeps round ones round."""
        space = self.domain.space
        fixed = {name for each in space.op.companions for name in each}
        while space.work(point) > self.most_work:
            able = [n for n in self.sizes if n not in fixed and point[n] > 1]
            above = [n for n in able if point[n] > space.axes[n].ordinary]
            if not able:
                break
            name = self.pick.choice([n for n in above if n not in change] or above or able)
            point[name] = (point[name] + 1) // 2
        return point

    def step(self, point: Point, most_bytes: int) -> bool:
        """Until a valid input has been found, invalid steps are taken too."""
        resolved = None if point == self.point and self.resolved else self.domain.resolved(point)
        needed = self.schedule.rig.compiles(self.domain, resolved, most_bytes) if resolved else None
        if needed is None:
            if self.resolved is None:
                self.point = self.wandered(point)
            return False
        is_settled = self.most_compiled is not None
        needed |= self.compiled if is_settled else frozenset()
        if is_settled and len(needed) > (self.most_compiled or 0):
            return False
        self.point, self.resolved, self.compiled = point, resolved, needed
        return True

    def wandered(self, point: Point) -> Point:
        """Keeps what it has met of `where`. Most else is ordinary, which most subjects take."""
        if len(met := self.domain.met(point)) < len(self.domain.met(self.point)):
            return self.point
        needed = {name for each in met for name in each.parameters}
        ordinary = self.domain.ordinary(point[ARCHITECTURE])
        unusual = [name for name in point if point[name] != ordinary[name] and name not in needed]
        forgotten = self.pick.sample(unusual, max(len(unusual) - 3, 0))
        return point | {name: ordinary[name] for name in forgotten}

    def with_conditions(self) -> Point:
        assert self.resolved
        axes = (self.domain.space.axes[name] for name in self.domain.conditions)
        own = (each for each in axes if each.parameter.kind != "arrangement")
        return self.resolved | {each.name: self.pick.choice(each.values) for each in own}
