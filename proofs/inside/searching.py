"""Looks for inputs whose kernels break a rule, where a proof has failed."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from random import Random
from typing import NamedTuple

from kernspec.impl.workers import Progress
from kernspec.proofs.inside.choosing import Chooser, Kernels
from kernspec.proofs.inside.footprints import Running
from kernspec.proofs.inside.outcomes import Lead, line_of
from kernspec.proofs.solving.climb import Climber
from kernspec.proofs.solving.goals import Goal
from kernspec.proofs.solving.search import Reached, Searcher
from kernspec.proofs.solving.space import ARCHITECTURE, Point, Space
from kernspec.proofs.solving.start import with_supported_ordinary
from kernspec.proofs.witnesses import Witnesses
from kernspec.spec.rules import Rule
from kernspec.spec.terms.nodes import Valuation
from kernspec.spec.trace import Location, Misread

EXPLORING_RUNS = (3000, 1000)  # of the host: for the first card, and for each other
FIRST_BATCH, LARGEST_BATCH = 8, 48  # sets of kernels that are compiled together
MORE_TURNS = 100  # awkward inputs for a family, besides one for each set of kernels
TURNS_A_WALK, WALKS = 4, 10  # to large inputs


class Effort(NamedTuple):
    code: float  # bytes of machine code
    steps: float  # accesses to memory
    seconds: float


class Open(NamedTuple):
    """What proofs have left on one card."""

    has: Callable[[str], bool]  # whether some rule is not proved for a kernel
    leads: Sequence[Lead]


MOST_STARTS, CLIMB = 200, 400  # steps
CODE_A_CARD, STEPS_A_CARD = 5_000_000, 600_000_000
LATER_PART = 0.25  # of those, for kernels whose proofs fail after a card's first turn


class Search:
    def __init__(
        self,
        subject: Running,
        rules: Sequence[Rule],
        options: Mapping[str, str],
        reached: Callable[[Space], Reached] | None = None,
    ) -> None:
        host = subject.host
        valid, self.supported = host.spaces()
        scout = Searcher(valid, (), partial(host.run, space=valid))
        if self.supported:
            scout = with_supported_ordinary(scout, host.follow(valid, None).traces[0])
        self.subject, self.chooser = subject, Chooser(host, scout, self.supported or valid)
        # A format goes with an instance and shows on any input, so small inputs will do, and
        # each template argument has its turn whatever the effort.
        self.is_broad = any(Misread in each.needs for each in rules)
        self.walks = 0 if all(Misread in each.needs for each in rules) else WALKS
        self.followed: set[object] = set()  # leads, each with its card
        run = partial(subject.run, space=valid)
        self.searcher = Searcher(scout.space, rules, run, reached(valid) if reached else None)
        self.shown = cache(Witnesses(subject, self.searcher, options).of)
        self.weighed: dict[int, set[str]] = {}  # the open kernels, of each card that has had a turn

    def spent(self, card: int) -> Effort:
        code = sum(self.subject.libraries[card].loaded.values())
        return Effort(code, self.subject.steps, time.monotonic())

    def led_to(self, card: int, leads: Iterable[Lead], seed: int) -> Iterator[Point]:
        """Inputs that meet their conditions, as near to known ones as can be."""
        scout = self.chooser.searcher
        starts = [
            scout.space.tied(p[0])
            for p in [[scout.space.ordinary(card)], *self.chooser.found[card].values()]
        ]
        for trace, condition, *_ in leads:
            if not isinstance(condition, bool) and (
                found := Climber(condition, Random(seed)).search(starts[:MOST_STARTS], CLIMB)
            ):
                point = scout.point_of(Valuation(found | {ARCHITECTURE: card}), trace)
                if self.chooser.kernels(point):
                    yield point

    def follow(self, card: int, leads: Sequence[Lead], end: float) -> None:
        """Runs the ordinary input, and those that lead to lines where no run has shown a fault."""
        new = [each for each in leads if (card, each) not in self.followed]
        self.followed.update((card, each) for each in new)
        for turn in range(max((each.tries for each in new), default=1)):
            shown = {(rule, line_of(at)) for rule, own, at in self.faulty_lines() if own == card}
            new = [e for e in new if turn < e.tries and (e.rule, e.line) not in shown]
            points = [self.searcher.space.ordinary(card)]
            points += self.led_to(card, new, turn) if time.monotonic() < end else ()
            kernels = (name for each in points for name in self.chooser.kernels(each))
            self.subject.libraries[card].load(kernels)
            for each in points:
                self.chooser.keep(each)
                self.searcher.examine(each)

    def faulty_lines(self) -> Iterator[tuple[str, int, Location]]:
        """For each fault of each run: the rule, the card, and the innermost line."""
        for run, reached in self.searcher.runs.values():
            for goal, occasion in reached.items():
                if goal.kind == "breaks":
                    yield goal.rule, run.point[ARCHITECTURE], run.routes[occasion.position][-1]

    def run(self, end: float, progress: Progress, open_on: Callable[[int], Open | None]) -> None:
        """`end` is a reading of the monotonic clock. Small families leave the others their rest.
        A further call is for the leads and kernels that have come up since."""
        cards = self.searcher.space.architectures if self.supported else ()
        for at, card in enumerate(cards):
            if (own := open_on(at)) is None:
                continue
            progress(f"running kernels for {card.name}", at / len(cards))
            if at not in self.weighed:
                self.chooser.explore(at, EXPLORING_RUNS[bool(self.weighed)])
                if self.is_broad:
                    self.chooser.broaden(at)
            found = self.chooser.families(at).values()
            self.follow(at, own.leads, end)
            code, steps, now = self.spent(at)
            part = LATER_PART if self.weighed.get(at) else 1
            seconds = now + (end - now) / len(cards[at:])
            limit = Effort(code + part * CODE_A_CARD, steps + part * STEPS_A_CARD, seconds)
            weighed = self.weighed.setdefault(at, set())
            kept = (
                [k for k in each if any(own.has(name) and name not in weighed for name in k)]
                for each in found
            )
            families = sorted(filter(None, kept), key=len)
            weighed.update(name for k in self.chooser.found[at] for name in k if own.has(name))
            for done, family in enumerate(families):
                pairs = zip(self.spent(at), limit, strict=True)
                share = Effort(*(own + (most - own) / len(families[done:]) for own, most in pairs))
                self.vary(at, self.take_in(at, family, share), share)
            self.spread(end)  # which saves the next cards their leads
            self.subject.libraries[at].close()

    def faults(self) -> list[Goal]:
        return [each for each in self.searcher.witnesses if each.kind == "breaks"]

    def spread(self, end: float) -> None:
        """Tries each witness on the other cards."""
        for goal in self.faults():
            if time.monotonic() < end:
                self.searcher.spread(goal)

    def settle(self, end: float) -> None:
        self.spread(end)
        for goal in self.faults():
            self.shown(goal)  # making one witness small often shows other faults
        self.spread(end)

    def take_in(self, card: int, family: Sequence[Kernels], limit: Effort) -> list[Kernels]:
        """Runs sets of kernels on their cheapest inputs, with half of the steps and the time."""
        start, taken, count = self.spent(card), list[Kernels](), FIRST_BATCH
        waiting = self.chooser.in_order(card, family)
        while waiting and count and time.monotonic() < limit.seconds:
            batch, waiting = waiting[:count], waiting[count:]
            self.subject.libraries[card].load(name for kernels in batch for name in kernels)
            for kernels in batch:
                if self.is_broad:
                    self.chooser.cheapen(card, kernels)
                self.searcher.examine(self.chooser.found[card][kernels][0])
            taken += batch
            efforts = zip(start, self.spent(card), limit, (1, 2, 2), strict=True)
            used = max(parts * (now - at) / max(most - at, 1) for at, now, most, parts in efforts)
            count = int(min(max(1 - used, 0) / max(used, 1e-9) * len(taken), LARGEST_BATCH))
            count *= count >= min(FIRST_BATCH // 2, len(waiting))
            if self.is_broad and self.chooser.have_news(waiting, taken):
                count = max(count, FIRST_BATCH)
        return taken

    def vary(self, card: int, taken: Sequence[Kernels], limit: Effort) -> None:
        """Runs the same kernels on awkward inputs, and on large ones."""
        chooser, loaded = self.chooser, self.subject.libraries[card].loaded
        for turn in range(len(taken) + MORE_TURNS if taken else 0):
            _, steps, now = self.spent(card)
            if now > limit.seconds or (steps > limit.steps and turn > TURNS_A_WALK):
                return
            point = chooser.awkward(chooser.found[card][taken[turn % len(taken)]][-1], loaded)
            is_walk = turn % TURNS_A_WALK == 0 and turn < TURNS_A_WALK * self.walks
            for each in (point, *(chooser.large(point, loaded) if is_walk else ())):
                self.searcher.examine(each)
