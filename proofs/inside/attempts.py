"""Tries to prove rules for one launch on one card, and keeps what comes of it."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from kernspec.proofs.algebra.inequalities import Inequalities
from kernspec.proofs.cpp.device.facts import Facts
from kernspec.proofs.inside.bounds import Doubt
from kernspec.proofs.inside.doubting import FITS, ROWS, Doubting, Followed, family_of
from kernspec.proofs.inside.launches import Entered
from kernspec.proofs.inside.outcomes import Failure, Lead, Line, Outcome, Outcomes, line_of
from kernspec.proofs.results import OUT_OF_TIME
from kernspec.spec.terms import Bool

MOST_FAILURES = 8  # of a family's instances, after which the others are not tried
TRIES_AT_AN_INDEX = 5  # inputs


class Anywhere(NamedTuple):
    """A claim for all cards that run the same code."""

    launch: int  # its position
    rule: str
    code: str
    warp_size: int


class Proviso(NamedTuple):
    """Of a proof of such a claim."""

    faulty: frozenset[Line]  # lines that it leaves out
    limits: frozenset[Bool]  # that it rests on


# By a launch's position, a rule and a card: the faulty lines of a proof that serves other cards.
# As terms cannot leave a process, this is all that one can tell another.
Proved = dict[tuple[int, str, int], frozenset[Line] | None]


class Attempts:
    def __init__(self, doubting: Doubting, outcomes: Outcomes) -> None:
        self.doubting, self.outcomes, self.libraries = doubting, outcomes, doubting.libraries
        self.positions = {each: at for at, each in enumerate(doubting.launches)}
        self.proved: Proved = {}
        self.anywhere: dict[Anywhere, set[Proviso]] = {}
        self.footprints: set[object] = set()  # proved for any card, which other code may have too
        self.by_card: set[tuple[str, str]] = set()  # families and rules whose proofs need a card
        self.costs = Counter[Entered]()

    def outcome(self, entered: Entered, rule: str, card: int) -> Outcome:
        return self.outcomes.setdefault((rule, family_of(entered), card), Outcome())

    def note_proof(
        self, entered: Entered, rule: str, card: int, faulty: frozenset[Line] | None = None
    ) -> None:
        self.outcome(entered, rule, card).proved.add(entered.launch.kernel.name)
        self.proved[self.positions[entered], rule, card] = faulty
        if faulty is not None and (claim := self.claim(entered, rule, card)):
            proviso = Proviso(faulty, self.doubting.limits(entered, rule, card))
            self.anywhere.setdefault(claim, set()).add(proviso)

    def learn(self, proved: Proved) -> None:
        for at, rule, card in proved.keys() - self.proved.keys():
            self.note_proof(self.doubting.launches[at], rule, card, proved[at, rule, card])

    def open_rules(self, entered: Entered, card: int, rules: Collection[str]) -> list[str]:
        """That are still to be tried. It takes over the proofs that other cards have left."""
        found = []
        for rule in (each for each in rules if each != ROWS or entered in self.doubting.anchors):
            outcome = self.outcomes.get((rule, family_of(entered), card), Outcome())
            is_done = (self.positions[entered], rule, card) in self.proved
            if is_done or outcome.has_no_proof(entered.launch.kernel.name):
                continue
            claim = self.claim(entered, rule, card)
            if any(
                faulty <= outcome.faulty
                and (not limits or limits <= self.doubting.limits(entered, rule, card))
                for faulty, limits in (self.anywhere.get(claim, ()) if claim else ())
            ):
                self.note_proof(entered, rule, card)
            else:
                found.append(rule)
        return found

    def claim(self, entered: Entered, rule: str, card: int) -> Anywhere | None:
        """Rows have none, as they also rest on the launches before and after."""
        facts = self.libraries[card].known.get(entered.launch.kernel.name)
        if rule == ROWS or not (self.libraries[1:] and isinstance(facts, Facts) and facts.code):
            return None
        warp_size = self.doubting.cards[card].warp_size
        return Anywhere(self.positions[entered], rule, facts.code, warp_size)

    def holds_anywhere(self, entered: Entered, rule: str, card: int, followed: Followed) -> bool:
        claim, lines = self.claim(entered, rule, card), self.outcome(entered, rule, card).faulty
        if not claim or (family_of(entered), rule) in self.by_card:
            return False
        limits = self.doubting.limits(entered, rule, card)
        footprint = (entered, rule, followed.threads, followed.at(lines), limits)
        if footprint not in self.footprints:
            if any(self.doubting.doubts(rule, entered, None, followed, lines, limits)):
                return False
            self.footprints.add(footprint)
        return True

    def doubts(self, entered: Entered, rule: str, card: int, followed: Followed) -> list[Doubt]:
        lines, limits = (
            self.outcome(entered, rule, card).faulty,
            self.doubting.limits(entered, rule, card),
        )
        return list(self.doubting.doubts(rule, entered, card, followed, lines, limits))

    def leads(self, rule: str, doubts: Sequence[Doubt], followed: Followed) -> Iterator[Lead]:
        """The first doubt is the one that stands in the way. If it is about an index, it is
        often a fault that one of a run's other faults has hidden."""
        for each in doubts:
            tries = TRIES_AT_AN_INDEX if each is doubts[0] and rule == FITS else 1
            line = line_of(followed.places.get(each.about))
            yield Lead(self.doubting.trace, each.lead, rule, line, tries)

    def always_traps(self, entered: Entered, card: int) -> bool:
        """Then it needs no proof. A kernel that only does nothing leaves outputs unwritten."""
        facts = self.libraries[card].known.get(entered.launch.kernel.name)
        return isinstance(facts, Facts) and facts.is_stub and facts.trap != facts.origin

    def prove(self, entered: Entered, card: int, rules: Collection[str], has_time: bool) -> None:
        name = entered.launch.kernel.name
        facts = self.libraries[card].known.get(name)
        if self.always_traps(entered, card):
            return
        before = Inequalities.work
        for rule in self.open_rules(entered, card, rules):
            outcome = self.outcome(entered, rule, card)
            outcome.origin = facts.origin if isinstance(facts, Facts) else outcome.origin
            followed = self.doubting.followed(entered, card, "") if has_time else OUT_OF_TIME
            if isinstance(followed, str):
                outcome.failures[name] = Failure(outcome.origin, followed)
            elif self.holds_anywhere(entered, rule, card, followed):
                own = outcome.faulty.intersection(map(line_of, followed.places.values()))
                self.note_proof(entered, rule, card, frozenset(own))
            elif doubts := self.doubts(entered, rule, card, followed):
                at = followed.places.get(doubts[0].about) or outcome.origin
                leads = tuple(self.leads(rule, doubts, followed))
                outcome.failures[name] = Failure(at, doubts[0].reason, leads)
                outcome.is_given_up |= len(outcome.failures) >= MOST_FAILURES
            else:
                self.by_card.add((family_of(entered), rule))
                self.note_proof(entered, rule, card)
        self.costs[entered] = max(self.costs[entered], Inequalities.work - before)
