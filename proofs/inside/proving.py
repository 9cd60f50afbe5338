"""Proves the rules about footprints for each kernel that an op launches, on each card."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, islice
from typing import NamedTuple

from kernspec.impl.workers import Progress, run_all
from kernspec.proofs.algebra.inequalities import Inequalities
from kernspec.proofs.algebra.literals import Literals
from kernspec.proofs.algebra.unwrapping import unwrapped
from kernspec.proofs.cpp.device.facts import Facts
from kernspec.proofs.cpp.device.footprint import Follower, Threads
from kernspec.proofs.cpp.ir.syntax import NotUnderstood
from kernspec.proofs.inside.bounds import Bounds, Doubt
from kernspec.proofs.inside.covering import Covering
from kernspec.proofs.inside.entries import DeviceCode, launched_on
from kernspec.proofs.inside.launches import Entered, Launching
from kernspec.proofs.inside.locating import Locating, Stage
from kernspec.proofs.inside.outcomes import Failure, Outcome, Outcomes, line_of
from kernspec.proofs.inside.premises import Layout, Premises, is_key_limit, literals_of, regions_of
from kernspec.proofs.inside.stages import Chain, avoids, chains_to, facts_along, work_along
from kernspec.proofs.results import OUT_OF_TIME
from kernspec.proofs.solving.encoding import GLANCING, PATIENT
from kernspec.proofs.solving.prover import is_among
from kernspec.proofs.solving.reach import Reach
from kernspec.proofs.solving.smt import is_impossible
from kernspec.proofs.solving.space import ARCHITECTURE
from kernspec.proofs.targets import Subject
from kernspec.spec.rules import RULES, Rule
from kernspec.spec.terms import Bool, Variable, all_of, both
from kernspec.spec.trace import Frame, Location, without_template_arguments

ROWS = "rows-covered"
BOUNDS: dict[str, Callable[[Bounds], Iterator[Doubt]]] = {
    "reads-in-bounds": Bounds.of_operands,
    "scratch-reserved": Bounds.of_scratch,
    "index-fits": Bounds.of_indices,
}
PROVABLE = (*BOUNDS, ROWS)
OTHER_WORK = "work that is no kernel"  # in place of a family's name
MOST_CHAINS = 8  # of calls to one launch
MANY_LAUNCHES = 60  # for which it pays to start more processes
FEW_INSTANCES = 16  # of a family, which are compiled before it is known whether they are needed
MOST_WORK = 6_000_000  # of algebra for one family on one card, which takes a few minutes
TOO_COSTLY = "its instances would take too long to prove, unless --where narrows them"
MOST_LEADS = 3  # for one family and rule


class Followed(NamedTuple):
    threads: Threads
    places: dict[object, Location | None]


class Proving:
    """Of one trace. A family's first and last instances tell whether the others are tried."""

    def __init__(
        self, subject: Subject, code: DeviceCode, launching: Launching, outcomes: Outcomes
    ) -> None:
        self.subject, self.code, self.outcomes = subject, code, outcomes
        self.trace, self.cards = launching.trace, subject.space.architectures
        self.layout = Layout(launching, subject.dependence)
        self.reach, self.libraries = Reach(self.trace), list(map(code.library, self.cards))
        self.followed, self.known = cache(self._followed), cache(self._known)
        self.may_be_idle, self.shared = cache(self._may_be_idle), cache(self._shared)
        self.inductive = cache(self._inductive)
        self.inductions: set[tuple[str, str]] = set()  # families, with the rules that need them
        self.done: set[tuple[Entered, str, int]] = set()  # with the rule and the card
        self.costs, self.usual_costs = Counter[Entered](), Counter[str]()  # the second by family
        self.ruled_out: dict[tuple[Entered, int], bool] = {}
        self.launched = launched_on(self.trace, len(self.cards))
        self.launches = list(self.trace.events(Entered))
        main = [each for each in self.launches if subject.does_main_work(each.launch.kernel)]
        self.anchors = frozenset(main or self.launches)

    def run(self, rules: Collection[str], end: float, progress: Callable[[float], None]) -> None:
        """`end` is a reading of the monotonic clock. Another call goes on where one has failed,
        if the outcome has been reopened since."""
        for card, names in enumerate(self.launched):
            progress(card / len(self.cards))
            families: dict[str, list[Entered]] = {}
            launched = (each for each in self.launches if each.launch.kernel.name in names)
            for each in sorted(launched, key=lambda each: each not in self.anchors):
                families.setdefault(family_of(each), []).append(each)
            self.prove_families(list(families.values()), card, rules, end)
            if ROWS in rules and self.may_be_idle(card):
                failure = Failure(None, "no kernel of the target's may do the work")
                self.outcomes[ROWS, OTHER_WORK, card] = Outcome(failures={"": failure})

    def prove_families(
        self, families: Sequence[Sequence[Entered]], card: int, rules: Collection[str], end: float
    ) -> None:
        ends = (
            next((each for each in own[::step] if not self.is_ruled_out(card, each)), None)
            for own in families
            for step in (1, -1)
        )
        firsts = [each for each in dict.fromkeys(ends) if each]
        if time.monotonic() < end:  # a proof of rows would have helpers compiled one at a time
            small = (e for own in families if len(names_of(own)) <= FEW_INSTANCES for e in own)
            self.libraries[card].flatten(names_of([*firsts, *small]))
        self.prove_all(firsts, card, rules, end)
        others: list[Entered] = []
        for own in families:
            waiting = [each for each in own if each not in firsts]
            if tried := [each for each in own if each in firsts]:
                self.weigh(card, rules, tried, waiting)
            others += (
                e for e in waiting if self.open_rules(e, card, rules) and self.is_possible(card, e)
            )
        self.prove_all(others, card, rules, end)

    def weigh(
        self, card: int, rules: Iterable[str], tried: Sequence[Entered], waiting: Sequence[Entered]
    ) -> None:
        """Gives a family up where the instances that were tried have failed, or cost too much."""
        family, possible = family_of(tried[0]), partial(self.is_possible, card)
        # A proof that another card has paid for says nothing of the cost of a new one.
        cost = self.usual_costs[family] = max(
            min(self.costs[each] for each in tried), self.usual_costs[family]
        )
        is_dear = cost * len(waiting) > MOST_WORK
        is_dear = is_dear and cost * len(names_of(filter(possible, waiting))) > MOST_WORK
        for outcome in filter(None, (self.outcomes.get((rule, family, card)) for rule in rules)):
            if outcome.failures and not outcome.proved:
                outcome.is_given_up |= any(map(possible, waiting))
            elif is_dear:
                outcome.failures[family] = Failure(outcome.origin, TOO_COSTLY)
                outcome.is_given_up = True

    def _may_be_idle(self, card: int) -> bool:
        is_idle = both(avoids(self.trace.root, self.anchors), self.is_on(card))
        return not is_impossible(is_idle, PATIENT)

    def prove_all(
        self, launches: Sequence[Entered], card: int, rules: Collection[str], end: float
    ) -> None:
        if time.monotonic() < end:
            self.libraries[card].flatten(names_of(launches))
        if launches[MANY_LAUNCHES:] and self.libraries[card].workers > 1:
            self.prove_side_by_side(launches, card, rules, end)
        for each in launches:
            self.prove(each, card, rules, time.monotonic() < end)

    def prove_side_by_side(
        self, launches: Sequence[Entered], card: int, rules: Collection[str], end: float
    ) -> None:
        """Terms cannot leave a process, so each only tells what it has proved."""
        for each in self.subject.space.types.values() if ROWS in rules else ():
            _ = each.quantized and self.code.spare_bytes(each.number)  # the workers share no pipe
        names, workers = names_of(launches), self.libraries[card].workers

        def work(first: int, _: Progress) -> list[tuple[int, str]]:
            own = set(names[first::workers])
            for each in (each for each in launches if each.launch.kernel.name in own):
                self.prove(each, card, rules, time.monotonic() < end)
            return [
                (at, r) for at, e in enumerate(launches) for r in rules if (e, r, card) in self.done
            ]

        jobs = {f"proof {each}": partial(work, each) for each in range(workers)}
        for at, rule in chain(*run_all(jobs, lambda *_: None).values()):
            self.note_proof(launches[at], rule, card)

    def outcome(self, entered: Entered, rule: str, card: int) -> Outcome:
        return self.outcomes.setdefault((rule, family_of(entered), card), Outcome())

    def note_proof(self, entered: Entered, rule: str, card: int) -> None:
        self.outcome(entered, rule, card).proved.add(entered.launch.kernel.name)
        self.done.add((entered, rule, card))

    def is_on(self, card: int) -> Bool:
        return is_among(self.trace.inputs[ARCHITECTURE], (card,))

    def is_possible(self, card: int, entered: Entered) -> bool:
        return not self.ruled_out.get((entered, card)) and any(self.places(entered, card))

    def is_ruled_out(self, card: int, entered: Entered) -> bool:
        """By Z3, which would take too long for every launch."""
        if (entered, card) not in self.ruled_out:
            self.ruled_out[entered, card] = all(
                is_impossible(all_of([*known.plain, *known.open]), GLANCING)
                for _, known in self.places(entered, card)
            )
        return self.ruled_out[entered, card]

    def open_rules(self, entered: Entered, card: int, rules: Collection[str]) -> list[str]:
        name = entered.launch.kernel.name
        own = (each for each in rules if each != ROWS or entered in self.anchors)
        own = (each for each in own if (entered, each, card) not in self.done)
        outcomes = ((rule, self.outcomes.get((rule, family_of(entered), card))) for rule in own)
        return [rule for rule, outcome in outcomes if not (outcome and outcome.has_no_proof(name))]

    def places(self, entered: Entered, card: int) -> Iterator[tuple[tuple[Frame, int], Literals]]:
        for place in self.trace.places[entered]:
            if not (known := self.known(place, card)).is_void:
                yield place, known

    def _known(self, place: tuple[Frame, int], card: int) -> Literals:
        return literals_of([*self.reach.facts(*place), self.is_on(card)])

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

    def prove(self, entered: Entered, card: int, rules: Collection[str], has_time: bool) -> None:
        name = entered.launch.kernel.name
        facts = self.libraries[card].known.get(name)
        if isinstance(facts, Facts) and facts.is_stub and facts.trap != facts.origin:
            return  # every thread traps; a kernel that only does nothing leaves outputs unwritten
        before = Inequalities.work
        for rule in self.open_rules(entered, card, rules):
            outcome = self.outcome(entered, rule, card)
            outcome.origin = facts.origin if isinstance(facts, Facts) else outcome.origin
            followed = self.followed(entered, card, "") if has_time else OUT_OF_TIME
            if isinstance(followed, str):
                outcome.failures[name] = Failure(outcome.origin, followed)
            elif doubts := list(self.doubts(rule, entered, card, followed)):
                at = followed.places.get(doubts[0].about) or outcome.origin
                leads = tuple((self.trace, each.lead) for each in doubts)
                outcome.failures[name] = Failure(at, doubts[0].reason, leads)
            else:
                self.note_proof(entered, rule, card)
        self.costs[entered] = max(self.costs[entered], Inequalities.work - before)

    def doubts(self, rule: str, entered: Entered, card: int, followed: Followed) -> Iterator[Doubt]:
        """Those of the first place that has any."""
        threads, lines = followed.threads, self.outcome(entered, rule, card).faulty
        faulty = {each for each, at in followed.places.items() if line_of(at) in lines}
        for place, known in self.places(entered, card):
            premises, key = self.premises(known, entered, threads), (family_of(entered), rule)
            if rule == ROWS:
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
        facts = all_of([*known.plain, *known.open])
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


def is_provable(rule: Rule) -> bool:
    return rule in RULES and rule.name in PROVABLE


def names_of(launches: Iterable[Entered]) -> list[str]:
    return list(dict.fromkeys(each.launch.kernel.name for each in launches))


def family_of(entered: Entered) -> str:
    return without_template_arguments(entered.launch.kernel.name)


@cache
def handed(entered: Entered) -> frozenset[int | None]:
    words = (value for size, value in entered.arguments.cells().values() if size == 8)
    return frozenset(region for each in words for region in regions_of(each) if region)
