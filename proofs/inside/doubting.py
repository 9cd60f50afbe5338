"""What stands in the way of a proof about the footprint of one launch on one card."""

import gc
from collections.abc import Callable, Container, Iterator
from functools import cache, partial
from itertools import chain, islice
from typing import NamedTuple

from kernspec.proofs.algebra.context import context_of
from kernspec.proofs.algebra.literals import Literals
from kernspec.proofs.algebra.unwrapping import unwrapped
from kernspec.proofs.cpp.device.footprint import Follower, Threads
from kernspec.proofs.cpp.ir.syntax import NotUnderstood
from kernspec.proofs.inside.bounds import Bounds, Doubt
from kernspec.proofs.inside.covering import Covering
from kernspec.proofs.inside.entries import DeviceCode
from kernspec.proofs.inside.launches import Entered, Launching
from kernspec.proofs.inside.locating import Locating, Stage
from kernspec.proofs.inside.outcomes import Line, line_of
from kernspec.proofs.inside.premises import Layout, Premises, is_key_limit, literals_of, regions_of
from kernspec.proofs.inside.stages import Chain, avoids, chains_to, facts_along, work_along
from kernspec.proofs.solving.encoding import GLANCING, PATIENT
from kernspec.proofs.solving.prover import is_among
from kernspec.proofs.solving.reach import Reach
from kernspec.proofs.solving.smt import is_impossible
from kernspec.proofs.solving.space import ARCHITECTURE
from kernspec.proofs.targets import Subject
from kernspec.spec.terms import Bool, Variable, all_of, both
from kernspec.spec.trace import Frame, Location, without_template_arguments

ROWS, FITS = "rows-covered", "index-fits"
BOUNDS: dict[str, Callable[[Bounds], Iterator[Doubt]]] = {
    "reads-in-bounds": Bounds.of_operands,
    "scratch-reserved": Bounds.of_scratch,
    FITS: Bounds.of_indices,
}
MOST_CHAINS = 8  # of calls to one launch
MOST_LEADS = 10  # for one instance and rule


class Followed(NamedTuple):
    threads: Threads
    places: dict[object, Location | None]

    def at(self, lines: Container[Line | None]) -> frozenset[object]:
        return frozenset(each for each, at in self.places.items() if line_of(at) in lines)


class Doubting:
    """Of one trace. Its anchors are the launches that do the main work."""

    def __init__(self, subject: Subject, code: DeviceCode, launching: Launching) -> None:
        self.subject, self.code = subject, code
        self.trace, self.cards = launching.trace, subject.space.architectures
        self.layout = Layout(launching, subject.dependence)
        self.reach, self.libraries = Reach(self.trace), list(map(code.library, self.cards))
        self.followed, self.known = cache(self._followed), cache(self._known)
        self.may_be_idle, self.shared = cache(self._may_be_idle), cache(self._shared)
        self.inductive, self.limits = cache(self._inductive), cache(self._limits)
        self.inductions: set[tuple[str, str]] = set()  # families, with the rules that need them
        self.impossible: set[tuple[Entered, int]] = set()  # launches, each with a card
        self.is_ruled_out = cache(self._is_ruled_out)
        self.launches = list(self.trace.events(Entered))
        main = [each for each in self.launches if subject.does_main_work(each.launch.kernel)]
        self.anchors = frozenset(main or self.launches)

    def forget(self, card: int) -> None:
        """Frees the hundreds of megabytes that a card's proofs leave, much of it in cycles."""
        for each in (self.followed, self.known, self.shared, self.inductive, context_of):
            each.cache_clear()
        self.libraries[card].flat.clear()
        gc.collect()
        gc.freeze()  # so that the next time is quick

    def is_on(self, card: int) -> Bool:
        return is_among(self.trace.inputs[ARCHITECTURE], (card,))

    def _may_be_idle(self, card: int) -> bool:
        is_idle = both(avoids(self.trace.root, self.anchors), self.is_on(card))
        return not is_impossible(is_idle, PATIENT)

    def is_possible(self, card: int, entered: Entered) -> bool:
        if not any(self.places(entered, card)):
            self.impossible.add((entered, card))
        return (entered, card) not in self.impossible

    def _is_ruled_out(self, card: int, entered: Entered) -> bool:
        """By Z3, which would take too long for every launch."""
        conditions = (all_of(known.parts) for _, known in self.places(entered, card))
        if all(is_impossible(each, GLANCING) for each in conditions):
            self.impossible.add((entered, card))
        return (entered, card) in self.impossible

    def places(
        self, entered: Entered, card: int | None
    ) -> Iterator[tuple[tuple[Frame, int], Literals]]:
        for place in self.trace.places[entered]:
            if not (known := self.known(place, card)).is_void:
                yield place, known

    def _known(self, place: tuple[Frame, int], card: int | None) -> Literals:
        return literals_of([*self.reach.facts(*place), card is None or self.is_on(card)])

    def _limits(self, entered: Entered, rule: str, card: int) -> frozenset[Bool]:
        """On sizes. They are all that most proofs need to know of a card."""
        places = self.places(entered, card) if rule == FITS else ()
        own = [Premises(known, (), ()).limits_by_choices() for _, known in places]
        return frozenset.intersection(*own) if own else frozenset()

    def _followed(self, entered: Entered, card: int, role: str) -> Followed | str:
        name, library = entered.launch.kernel.name, self.libraries[card]
        library.flatten([name])
        if isinstance(facts := library.known[name], str):
            return facts
        try:
            flow, definition = library.flow(name)
            warp_size = self.cards[card].warp_size
            follower = Follower(
                flow, definition, entered.launch, entered.arguments, warp_size, role
            )
            sets_limits = any(each.holds_key_limits is not False for each in entered.windows)
            return Followed(follower.follow(sets_limits), dict(follower.places))  # type: ignore[arg-type]
        except NotUnderstood as error:
            return str(error)

    def doubts(
        self,
        rule: str,
        entered: Entered,
        card: int | None,
        followed: Followed,
        lines: Container[Line | None],
        limits: frozenset[Bool],
    ) -> Iterator[Doubt]:
        """Those of the first place that has any. Runs have shown faults at the `lines`. With no
        card, a proof of bounds holds on each that has the same code and these `limits`."""
        threads, faulty = followed.threads, followed.at(lines)
        for place, known in self.places(entered, card):
            premises, key = self.premises(known, entered, threads), (family_of(entered), rule)
            premises.known += limits
            if rule == ROWS:
                assert card is not None
                found = islice(self.uncovered(entered, place, card, threads), 1)
            else:
                bounds = Bounds(self.layout, entered, threads, premises, faulty)
                if threads.guesses and (key in self.inductions or any(BOUNDS[rule](bounds))):
                    self.inductions.add(key)
                    premises.more += self.inductive(known, entered, threads)
                    premises.cases = premises.new_cases()
                found = islice(BOUNDS[rule](bounds), MOST_LEADS)
            if first := next(found, None):
                premises.cases.give_up()  # further doubts are only leads
                facts = all_of(premises.all)
                yield from (e._replace(lead=both(facts, e.lead)) for e in chain([first], found))
                return

    def premises(self, known: Literals, entered: Entered, threads: Threads) -> Premises:
        more = [*threads.invariants, *self.layout.contracts(entered, threads)]
        return Premises(known, threads.arguments, more)

    def _inductive(self, known: Literals, entered: Entered, threads: Threads) -> list[Bool]:
        return self.premises(known, entered, threads).inductive(threads.guesses, threads.in_grid)

    def uncovered(
        self, entered: Entered, place: tuple[Frame, int], card: int, threads: Threads
    ) -> Iterator[Doubt]:
        ways = list(islice(chains_to(self.reach, *place), MOST_CHAINS + 1))
        if ways[MOST_CHAINS:]:
            yield Doubt(None, "too many calls lead to it")
        for way in ways[:MOST_CHAINS]:
            known = (
                literals_of([*facts_along(way), self.is_on(card)])
                if ways[1:]
                else self.known(place, card)
            )
            if not known.is_void:
                yield from self.covering(entered, way, known, card, threads).doubts()

    def covering(
        self, entered: Entered, way: Chain, known: Literals, card: int, threads: Threads
    ) -> Covering:
        premises = self.premises(known, entered, threads)
        facts = all_of(known.parts)
        work, position = work_along(
            way, known, lambda when: is_impossible(both(facts, when), GLANCING)
        )
        stages = [
            Stage(unwrapped(when), handed(each), partial(self.stage, each, card, at - position))
            if isinstance(each, Entered)
            else Stage(unwrapped(when), frozenset([None]), lambda: None)
            for at, (when, each) in enumerate(work)
        ]
        limits = [
            touch.value
            for touch in threads.touches
            if isinstance(touch.value, Variable) and is_key_limit(entered, touch) is not False
        ]
        types = dict(self.subject.space.types)
        locating = Locating(self.layout, premises, types, self.code.spare_bytes)
        return Covering(
            locating, stages, position, limits, partial(self.shared, family_of(entered), card)
        )

    def _shared(self, family: str, card: int) -> Premises:
        """What holds at every launch of a family."""
        own = (each for each in self.launches if family_of(each) == family)
        known = (literals.true for each in own for _, literals in self.places(each, card))
        return Premises(Literals(set.intersection(*known)), (), ())

    def stage(self, entered: Entered, card: int, distance: int) -> Threads | None:
        role = "" if distance == 0 else "earlier " if distance < 0 else "later "
        followed = self.followed(entered, card, role)
        return None if isinstance(followed, str) else followed.threads


def family_of(entered: Entered) -> str:
    return without_template_arguments(entered.launch.kernel.name)


@cache
def handed(entered: Entered) -> frozenset[int | None]:
    words = (value for size, value in entered.arguments.cells().values() if size == 8)
    return frozenset(region for each in words for region in regions_of(each) if region)
