"""The inputs that break a rule at some site now, and did not at the base."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

from attrs import evolve

from kernspec.impl.workers import Progress
from kernspec.proofs.analysis import check_of, searcher_of
from kernspec.proofs.comparison.pairs import Pair, paired, partner
from kernspec.proofs.comparison.sites import Place, Sites
from kernspec.proofs.comparison.structure import Comparer
from kernspec.proofs.results import MAY_HAVE_GROWN, Check, Result
from kernspec.proofs.solving.goals import NOWHERE, Goal, Occasion, goals_of, occasions
from kernspec.proofs.solving.prover import Prover
from kernspec.proofs.solving.reach import Reach, way_of
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.search import Searcher
from kernspec.proofs.solving.space import Point
from kernspec.proofs.targets import Backend, Lifted, Subject
from kernspec.proofs.verdicts import Tally
from kernspec.proofs.witnesses import Witnesses
from kernspec.spec.rules import RULES, Rule
from kernspec.spec.terms import Bool, all_of, negate
from kernspec.spec.terms.logic import conjuncts
from kernspec.spec.terms.nodes import Valuation
from kernspec.spec.trace import Trace

NEAREST = 2  # occasions of the base that each of the head is compared with from the start
INCOMPARABLE = "the op's inputs are built differently at the base, which also has a fault here"


class Versions(NamedTuple):
    base: Backend
    head: Backend
    sites: Sites

    def place(self, backend: Backend, goal: Goal, occasion: Occasion) -> Place:
        at = occasion.frame.steps[occasion.position].at or NOWHERE
        return Place(backend.file(at), at.line, "" if goal.site.line else goal.site.function)

    def are_same(self, old: tuple[Goal, Occasion], new: tuple[Goal, Occasion]) -> bool:
        return cause_of(old[0]) == cause_of(new[0]) and self.sites.are_same(
            self.place(self.base, *old), self.place(self.head, *new)
        )

    def new_faults(
        self, rules: Sequence[Rule], at_base: Callable[[Point], Run | None], run: Run
    ) -> Iterator[tuple[Goal, Occasion]]:
        """What a run of the head reaches, and the same run of the base does not."""
        faults = [each for each in occasions(run.trace, rules) if is_fault(each[0])]
        before = at_base(run.point) if faults else None
        olds = list(occasions(before.trace, rules)) if before else []
        return (new for new in faults if not any(self.are_same(old, new) for old in olds))


def cause_of(goal: Goal) -> tuple[str, str, str]:
    return goal.kind, goal.rule, goal.text


def place_of(result: Result) -> Place:
    own = (each for each in RULES if (each.name, each.scope) == (result.rule, result.scope))
    whole = any(each.finding_per == "function" for each in own)
    return Place(result.file or "", result.line or 0, (result.function or "") if whole else "")


def is_fault(goal: Goal) -> bool:
    return goal.kind in ("breaks", "gap")


class NewOnly(Prover):
    """Asks of each goal for an input that does not reach it at the base too."""

    def __init__(
        self,
        old: Trace,
        new: Trace,
        searcher: Searcher,
        given: Bool,
        versions: Versions,
        base: Check,
    ) -> None:
        super().__init__(new, searcher)
        self.faults = [each for each in base.results if each.verdict == "violated"]
        self.doubted = {each.rule for each in base.results if each.verdict == "unknown"}
        self.old, self.given, self.versions = old, given, versions
        self.old_reach, self.old_parts = Reach(old), cache(self._old_parts)
        self.counterparts, self.was_reached = cache(self._counterparts), cache(self._was_reached)

    @cached_property
    def old_goals(self) -> dict[Goal, list[Occasion]]:
        return goals_of(self.old, self.searcher.rules)

    def _counterparts(self, goal: Goal, place: Place) -> dict[str, list[Occasion]]:
        """By the instance that they are in."""
        found: dict[str, list[Occasion]] = {}
        is_same = cache(lambda old: self.versions.sites.are_same(old, place))
        for other, olds in self.old_goals.items():
            for each in olds if cause_of(other) == cause_of(goal) else ():
                if is_same(self.versions.place(self.versions.base, other, each)):
                    found.setdefault(arguments_of(each), []).append(each)
        return found

    def _old_parts(self, occasion: Occasion) -> frozenset[Bool]:
        facts = self.old_reach.facts(occasion.frame, occasion.position)
        return frozenset((*facts, *conjuncts(occasion.condition)))

    def olds(self, goal: Goal, occasion: Occasion) -> dict[str, list[Occasion]]:
        return self.counterparts(goal, self.versions.place(self.versions.head, goal, occasion))

    def known(self, occasion: Occasion) -> set[Bool]:
        return {
            *self.reach.facts(occasion.frame, occasion.position),
            *conjuncts(occasion.condition),
        }

    def _was_reached(self, goal: Goal) -> bool:
        """If not, a plain proof is the quickest: the base had one."""
        if goal.kind == "gap" or goal.rule in self.doubted:
            return True
        site = goal.site
        place = Place(self.versions.head.file(site), site.line, "" if site.line else site.function)
        alike = (r for r in self.faults if (r.rule, r.cause[-1]) == (goal.rule, goal.text))
        return any(self.versions.sites.are_same(place_of(each), place) for each in alike)

    def is_likely_hopeless(self, goal: Goal) -> bool:
        """At the base, one witness stood for a whole function, and spared all other proofs."""
        return goal.kind == "breaks" and not goal.site.line and self.was_reached(goal)

    def further_facts(self, goal: Goal, occasion: Occasion) -> list[Bool]:
        if not self.was_reached(goal):
            return []
        olds = self.olds(goal, occasion).get(arguments_of(occasion), [])
        known = self.known(occasion) if olds else set()
        rests = sorted((self.old_parts(each) - known for each in olds), key=len)[:NEAREST]
        return [self.given, *(negate(all_of(each)) for each in rests)]

    def excuse(self, goal: Goal, occasion: Occasion, value: Valuation) -> Bool:
        for old in (each for olds in self.olds(goal, occasion).values() for each in olds):
            if value.holds(way_of(old)) and all(map(value.holds, self.old_parts(old))):
                return negate(all_of(self.old_parts(old) - self.known(occasion)))
        return True


def arguments_of(occasion: Occasion) -> str:
    """Of the template, which outlast its name."""
    return occasion.frame.function.partition("<")[2]


class Regressions:
    """Of one op in one build."""

    def __init__(self, versions: Versions, op: str, rules: Sequence[Rule], where: str) -> None:
        self.versions, self.op, self.rules = versions, op, rules
        base, head = versions.base, versions.head
        olds = base.checked_subjects(op, where)
        self.pairs: list[Pair] = []
        self.alone: list[tuple[Subject, Lifted]] = []  # inputs that the base cannot be given
        self.incomparable = False
        self.subjects = head.checked_subjects(op, where)
        for subject in self.subjects:
            if before := partner(subject, olds):
                self.pairs.append(pair := paired(before, subject))
                self.alone += ((subject, subject.follow(each, each)) for each in pair.extras)
            else:
                self.alone.append((subject, subject.lift()))
                self.incomparable |= bool(olds)
        self.doubts = [each for each in head.doubts(op) if each not in list(base.doubts(op))]
        comparer = Comparer()
        self.differences = [
            [comparer.difference(old.root, new.root) for old, new in traces_of(pair)]
            for pair in self.pairs
        ]

    @property
    def has_changed(self) -> bool:
        differ = any(each is not False for found in self.differences for each in found)
        return differ or bool(self.alone or self.doubts)

    def new_faults(self, base: Check, progress: Progress) -> Iterator[Result]:
        head = self.versions.head
        tally = Tally(self.op, head.architectures, head.file)
        for reason in self.doubts:
            tally.doubt(reason)
        for pair, differences in zip(self.pairs, self.differences, strict=True):
            at_base = partial(pair.before.run, space=pair.old.valid)
            newly = partial(self.versions.new_faults, self.rules, at_base)
            searcher = searcher_of(pair.after, pair.new, self.rules, newly)
            for (old, new), given in zip(traces_of(pair), differences, strict=True):
                if given is not False:
                    prover = NewOnly(old, new, searcher, given, self.versions, base)
                    tally.decide(prover, partial(progress, "proving"), is_fault)
            tally.gather(searcher, Witnesses(pair.after, searcher, head.options).of)
        for subject, lifted in self.alone:
            searcher = searcher_of(subject, lifted, self.rules)
            for trace in lifted.traces:
                tally.decide(Prover(trace, searcher), wanted=is_fault)
            tally.gather(searcher, Witnesses(subject, searcher, head.options).of)
        has_contract = all(each.has_contract for each in self.subjects)
        for rule in self.rules:
            for result in tally.results(rule):
                if result.verdict in ("violated", "unknown"):
                    yield evolve(result, has_contract=has_contract)

    def is_gone(self, old: Result) -> bool:
        """Whether no input reaches any longer what the base's check found."""
        versions, rules = self.versions, [each for each in self.rules if each.name == old.rule]

        def matching(trace: Trace) -> Iterator[tuple[Goal, Occasion]]:
            is_same = cache(partial(versions.sites.are_same, place_of(old)))
            for goal, occasion in occasions(trace, rules):
                is_alike = goal.kind == "breaks" and goal.text == old.cause[-1]
                if goal.kind == "gap" or (
                    is_alike and is_same(versions.place(versions.head, goal, occasion))
                ):
                    yield goal, occasion

        for pair in self.pairs:
            point = old.witness.point if old.witness else {}
            if point.keys() >= pair.new.valid.axes.keys() and any(
                matching(pair.after.run(point, pair.new.valid).trace)
            ):
                return False
        for subject, lifted in (*((pair.after, pair.new) for pair in self.pairs), *self.alone):
            searcher = searcher_of(subject, lifted, rules)
            for trace in lifted.traces:
                prover, goals = Prover(trace, searcher), dict[Goal, list[Occasion]]()
                for goal, occasion in matching(trace):
                    goals.setdefault(goal, []).append(occasion)
                if any(prover.decide(g, o) or g in searcher.witnesses for g, o in goals.items()):
                    return False
        return True

    def check(self, base: Check, progress: Progress) -> Check:
        head, results = self.versions.head, list(self.results(base, progress))
        for rule in self.rules:
            spoilt = {card for r in results if r.new and r.rule == rule.name for card in r.archs}
            if clean := tuple(card.name for card in head.architectures if card.name not in spoilt):
                claim = "No input breaks it that did not at the base."
                results.append(
                    Result(rule.name, self.op, rule.scope, "proved", clean, claim, new=False)
                )
        return check_of(head, self.subjects, results)

    def results(self, base: Check, progress: Progress) -> Iterator[Result]:
        """Each fault and unknown of either version, with what has become of it."""
        sites = self.versions.sites
        olds = [each for each in base.results if each.verdict in ("violated", "unknown")]
        for result in self.new_faults(base, progress):
            alike = [
                each
                for each in olds
                if each.rule == result.rule and sites.are_same(place_of(each), place_of(result))
            ]
            if result.verdict == "unknown":
                if not any(each.verdict == "unknown" for each in alike):
                    reason = f"{MAY_HAVE_GROWN}: {result.message}" if alike else result.message
                    doubt = evolve(result, message=reason, reason=reason)
                    yield evolve(doubt, new=True, change="newly unknown")
            elif not any(each.cause[-1] == result.cause[-1] for each in alike):
                yield evolve(result, new=True, change="new site")
            elif self.incomparable:
                doubt = evolve(result, verdict="unknown", witness=None, replayed=False)
                yield evolve(
                    doubt,
                    message=INCOMPARABLE,
                    reason=INCOMPARABLE,
                    new=True,
                    change="newly unknown",
                )
            else:
                yield evolve(result, new=True, change="more inputs")
        for old in olds:
            if old.verdict == "violated" and self.is_gone(old):
                yield evolve(old, new=False, change="fixed")
            else:
                line = old.line and sites.now(old.file or "", old.line)
                yield evolve(old, line=line, new=False, change="unchanged")


def traces_of(pair: Pair) -> Iterator[tuple[Trace, Trace]]:
    return zip(pair.old.traces, pair.new.traces, strict=True)
