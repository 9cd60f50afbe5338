"""Chooses which launches of an op get an attempt at a proof, and in which process."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial

from kernspec.impl.workers import Progress, run_all
from kernspec.proofs.inside.attempts import Attempts, Proved
from kernspec.proofs.inside.doubting import BOUNDS, ROWS, Doubting, family_of
from kernspec.proofs.inside.entries import DeviceCode, launched_on
from kernspec.proofs.inside.launches import Entered, Launching
from kernspec.proofs.inside.outcomes import Failure, Outcome, Outcomes
from kernspec.proofs.targets import Subject
from kernspec.spec.rules import RULES, Rule
from kernspec.spec.trace import without_template_arguments

PROVABLE = (*BOUNDS, ROWS)
OTHER_WORK = "work that is no kernel"  # in place of a family's name
MANY_LAUNCHES = 60  # for which it pays to start more processes, and to free memory afterwards
FEW_INSTANCES = 16  # of a family, which are compiled before it is known whether they are needed
MOST_WORK = 6_000_000  # of algebra for one family on one card, which takes a few minutes
TOO_COSTLY = "its instances would take too long to prove, unless --where narrows them"


class Proving:
    """Of one trace. Each `end` is a reading of the monotonic clock. A further call goes on where
    one has failed, if the outcome has been reopened since."""

    def __init__(
        self,
        subject: Subject,
        code: DeviceCode,
        launching: Launching,
        rules: Collection[str],
        outcomes: Outcomes,
    ) -> None:
        self.subject, self.code, self.rules, self.outcomes = subject, code, rules, outcomes
        self.doubting = Doubting(subject, code, launching)
        self.attempts, self.libraries = Attempts(self.doubting, outcomes), self.doubting.libraries
        self.launched = launched_on(launching.trace, len(self.libraries))
        self.usual_costs = Counter[str]()  # by family

    def cards(self, progress: Callable[[float], None]) -> Iterator[int]:
        for card, names in enumerate(self.launched):
            progress(card / len(self.launched))
            yield card
            if len(names) > MANY_LAUNCHES and self.libraries[1:] and self.libraries[card].flat:
                self.doubting.forget(card)

    def families(self, card: int) -> list[list[Entered]]:
        """Those that have work left, the main ones first."""
        found, impossible = dict[str, list[Entered]](), self.doubting.impossible
        own = (e for e in self.doubting.launches if e.launch.kernel.name in self.launched[card])
        for each in sorted(own, key=lambda each: each not in self.doubting.anchors):
            if not (self.attempts.always_traps(each, card) or (each, card) in impossible):
                found.setdefault(family_of(each), []).append(each)
        return [own for own in found.values() if any(map(partial(self.is_open, card), own))]

    def is_open(self, card: int, entered: Entered) -> bool:
        return bool(self.attempts.open_rules(entered, card, self.rules))

    def probe(self, end: float, progress: Callable[[float], None]) -> None:
        """A family's first and last instances tell whether the others are tried."""
        for card in self.cards(progress):
            families = self.families(card)
            ends = (self.first_of(card, own[::step]) for own in families for step in (1, -1))
            firsts = [each for each in dict.fromkeys(ends) if each]
            self.compile(firsts, card, end)
            self.prove(firsts, card, end)
            for own in families:
                if tried := [each for each in own if each in firsts]:
                    self.weigh(card, tried, [each for each in own if each not in firsts])
            if ROWS in self.rules and self.doubting.may_be_idle(card):
                failure = Failure(None, "no kernel of the target's may do the work")
                self.outcomes[ROWS, OTHER_WORK, card] = Outcome(failures={"": failure})

    def first_of(self, card: int, launches: Sequence[Entered]) -> Entered | None:
        is_ruled_out = partial(self.doubting.is_ruled_out, card)
        return next((e for e in launches if not (self.is_open(card, e) and is_ruled_out(e))), None)

    def weigh(self, card: int, tried: Sequence[Entered], waiting: Sequence[Entered]) -> None:
        """Gives a family up where the instances that were tried have failed, or cost too much."""
        family, possible = family_of(tried[0]), partial(self.doubting.is_possible, card)
        # A proof that another card has paid for says nothing of the cost of a new one.
        cost = self.usual_costs[family] = max(
            min(self.attempts.costs[each] for each in tried), self.usual_costs[family]
        )
        is_dear = cost * len(waiting) > MOST_WORK
        is_dear = is_dear and cost * len(names_of(filter(possible, waiting))) > MOST_WORK
        for outcome in filter(None, (self.outcomes.get((r, family, card)) for r in self.rules)):
            if outcome.failures and not outcome.proved:
                outcome.is_given_up |= any(map(possible, waiting))
            elif is_dear:
                outcome.failures[family] = Failure(outcome.origin, TOO_COSTLY)
                outcome.is_given_up = True

    def waiting(self, card: int) -> list[Entered]:
        own = (each for family in self.families(card) for each in family)
        return [e for e in own if self.is_open(card, e) and self.doubting.is_possible(card, e)]

    def finish(self, end: float, progress: Callable[[float], None]) -> None:
        for card in self.cards(progress):
            self.compile(launches := self.waiting(card), card, end)
            if launches[MANY_LAUNCHES:] and (workers := self.libraries[card].workers) > 1:
                self.apart(partial(self.prove, card=card, end=end), launches, workers)
            self.prove(launches, card, end)

    def go_on_beside(self, meanwhile: Callable[[], None], end: float) -> None:
        """Has spare cores take the first card's launches. What a probe has failed for can wait,
        as a run may soon show a fault there."""

        def prove(launches: Sequence[Entered]) -> None:
            for outcome in self.outcomes.values():
                outcome.is_given_up = bool(outcome.failures)
            self.prove(launches, 0, end)

        if (spare := self.libraries[0].workers - 1) and (own := self.waiting(0))[MANY_LAUNCHES:]:
            self.compile(own, 0, end)
            self.apart(prove, own, spare, meanwhile)
        else:
            meanwhile()

    def apart(
        self,
        prove: Callable[[Sequence[Entered]], None],
        launches: Sequence[Entered],
        workers: int,
        meanwhile: Callable[[], None] | None = None,
    ) -> None:
        """Only proofs come back, so a launch that has failed is still open."""
        for each in self.subject.space.types.values() if ROWS in self.rules else ():
            _ = each.quantized and self.code.spare_bytes(each.number)  # the workers share no pipe

        def work(names: Collection[str], _: Progress) -> Proved:
            prove([each for each in launches if each.launch.kernel.name in names])
            return self.attempts.proved

        names = names_of(launches)
        jobs = {f"proof {at}": partial(work, set(names[at::workers])) for at in range(workers)}
        for proved in run_all(jobs, lambda *_: None, meanwhile=meanwhile).values():
            self.attempts.learn(proved)

    def compile(self, launches: Sequence[Entered], card: int, end: float) -> None:
        """A proof of rows would have its helpers compiled one at a time."""
        names = names_of(launches)
        if any(self.attempts.open_rules(each, card, {ROWS} & {*self.rules}) for each in launches):
            sizes = Counter(map(without_template_arguments, own := self.launched[card]))
            names += (e for e in own if sizes[without_template_arguments(e)] <= FEW_INSTANCES)
        if time.monotonic() < end:
            self.libraries[card].flatten(names)

    def prove(self, launches: Sequence[Entered], card: int, end: float) -> None:
        for each in launches:
            self.attempts.prove(each, card, self.rules, time.monotonic() < end)


def is_provable(rule: Rule) -> bool:
    return rule in RULES and rule.name in PROVABLE


def names_of(launches: Iterable[Entered]) -> list[str]:
    return list(dict.fromkeys(each.launch.kernel.name for each in launches))
