"""Chooses which launches of an op get an attempt at a proof, and keeps what comes of each."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from itertools import chain

from kernspec.impl.workers import Progress, run_all
from kernspec.proofs.algebra.inequalities import Inequalities
from kernspec.proofs.cpp.device.facts import Facts
from kernspec.proofs.inside.doubting import BOUNDS, ROWS, Doubting, family_of
from kernspec.proofs.inside.entries import DeviceCode, launched_on
from kernspec.proofs.inside.launches import Entered, Launching
from kernspec.proofs.inside.outcomes import Failure, Outcome, Outcomes
from kernspec.proofs.results import OUT_OF_TIME
from kernspec.proofs.targets import Subject
from kernspec.spec.rules import RULES, Rule

PROVABLE = (*BOUNDS, ROWS)
OTHER_WORK = "work that is no kernel"  # in place of a family's name
MANY_LAUNCHES = 60  # for which it pays to start more processes, and to free memory afterwards
FEW_INSTANCES = 16  # of a family, which are compiled before it is known whether they are needed
MOST_WORK = 6_000_000  # of algebra for one family on one card, which takes a few minutes
TOO_COSTLY = "its instances would take too long to prove, unless --where narrows them"


class Proving:
    """Of one trace. A family's first and last instances tell whether the others are tried."""

    def __init__(
        self, subject: Subject, code: DeviceCode, launching: Launching, outcomes: Outcomes
    ) -> None:
        self.subject, self.code, self.outcomes = subject, code, outcomes
        self.doubting = Doubting(subject, code, launching)
        self.launches, self.anchors = self.doubting.launches, self.doubting.anchors
        self.libraries = self.doubting.libraries
        self.launched = launched_on(launching.trace, len(self.libraries))
        self.done: set[tuple[Entered, str, int]] = set()  # with the rule and the card
        self.costs, self.usual_costs = Counter[Entered](), Counter[str]()  # the second by family

    def run(self, rules: Collection[str], end: float, progress: Callable[[float], None]) -> None:
        """`end` is a reading of the monotonic clock. Another call goes on where one has failed,
        if the outcome has been reopened since."""
        for card, names in enumerate(self.launched):
            progress(card / len(self.launched))
            families: dict[str, list[Entered]] = {}
            launched = (each for each in self.launches if each.launch.kernel.name in names)
            for each in sorted(launched, key=lambda each: each not in self.anchors):
                families.setdefault(family_of(each), []).append(each)
            self.prove_families(list(families.values()), card, rules, end)
            if len(names) > MANY_LAUNCHES:
                self.doubting.forget(card)
            if ROWS in rules and self.doubting.may_be_idle(card):
                failure = Failure(None, "no kernel of the target's may do the work")
                self.outcomes[ROWS, OTHER_WORK, card] = Outcome(failures={"": failure})

    def prove_families(
        self, families: Sequence[Sequence[Entered]], card: int, rules: Collection[str], end: float
    ) -> None:
        ends = (
            next((each for each in own[::step] if not self.doubting.is_ruled_out(card, each)), None)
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
                e
                for e in waiting
                if self.open_rules(e, card, rules) and self.doubting.is_possible(card, e)
            )
        self.prove_all(others, card, rules, end)

    def weigh(
        self, card: int, rules: Iterable[str], tried: Sequence[Entered], waiting: Sequence[Entered]
    ) -> None:
        """Gives a family up where the instances that were tried have failed, or cost too much."""
        family, possible = family_of(tried[0]), partial(self.doubting.is_possible, card)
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

    def open_rules(self, entered: Entered, card: int, rules: Collection[str]) -> list[str]:
        name = entered.launch.kernel.name
        own = (each for each in rules if each != ROWS or entered in self.anchors)
        own = (each for each in own if (entered, each, card) not in self.done)
        outcomes = ((rule, self.outcomes.get((rule, family_of(entered), card))) for rule in own)
        return [rule for rule, outcome in outcomes if not (outcome and outcome.has_no_proof(name))]

    def prove(self, entered: Entered, card: int, rules: Collection[str], has_time: bool) -> None:
        name = entered.launch.kernel.name
        facts = self.libraries[card].known.get(name)
        if isinstance(facts, Facts) and facts.is_stub and facts.trap != facts.origin:
            return  # every thread traps; a kernel that only does nothing leaves outputs unwritten
        before = Inequalities.work
        for rule in self.open_rules(entered, card, rules):
            outcome = self.outcome(entered, rule, card)
            outcome.origin = facts.origin if isinstance(facts, Facts) else outcome.origin
            followed = self.doubting.followed(entered, card, "") if has_time else OUT_OF_TIME
            if isinstance(followed, str):
                outcome.failures[name] = Failure(outcome.origin, followed)
            elif doubts := list(
                self.doubting.doubts(rule, entered, card, followed, outcome.faulty)
            ):
                at = followed.places.get(doubts[0].about) or outcome.origin
                leads = tuple((self.doubting.trace, each.lead) for each in doubts)
                outcome.failures[name] = Failure(at, doubts[0].reason, leads)
            else:
                self.note_proof(entered, rule, card)
        self.costs[entered] = max(self.costs[entered], Inequalities.work - before)


def is_provable(rule: Rule) -> bool:
    return rule in RULES and rule.name in PROVABLE


def names_of(launches: Iterable[Entered]) -> list[str]:
    return list(dict.fromkeys(each.launch.kernel.name for each in launches))
