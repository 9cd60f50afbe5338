"""Decides, for each architecture, whether some input reaches a goal.

Only Z3 can say no, and only a run of the target's own code can say yes. A question starts with
what holds at the step itself. Each input that meets it, and yet would not get there, shows a fact
that the question must heed as well.
"""

import itertools
from collections import deque
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cache

from kernspec.proofs.solving.climb import Climber, fitted
from kernspec.proofs.solving.encoding import (
    COARSE,
    EXACT,
    GLANCING,
    INTEGERS,
    LOGARITHMS,
    MIXED,
    MONOMIALS,
    REALS,
    RESIDUES,
    THOROUGH,
    Method,
)
from kernspec.proofs.solving.goals import Goal, Occasion, site_of
from kernspec.proofs.solving.reach import Facts, Origin, Reach, way_of
from kernspec.proofs.solving.refuting import refuted_part
from kernspec.proofs.solving.search import Searcher
from kernspec.proofs.solving.smt import Outcome, needed, solve
from kernspec.proofs.solving.space import ARCHITECTURE, Point
from kernspec.spec.terms import Bool, Int, Variable, all_of, any_of, both
from kernspec.spec.terms.logic import conjuncts
from kernspec.spec.terms.nodes import Node, Valuation, nodes_under
from kernspec.spec.trace import Trace

Input = Mapping[str, int]
LARGEST_BATCH = 1500  # terms; Z3 is quicker on two halves of a larger query
SMALL_QUERY, LARGEST_QUERY = 1300, 5000
LARGEST_GLANCE = 2500
MOST_AT_ONCE = 1024  # questions in a batch
MANY_OCCASIONS = 100  # for which it pays to heed as little as can be
FEW_OCCASIONS = 12  # if their queries are small too, all facts are heeded at once
MOST_NEW_TERMS = 12  # that a fact may bring to a question, to count as being about the same things
# For a question that a short climb does not answer, each with the steps of a climb from its lead.
QUICK = ((REALS, 40), (LOGARITHMS, 120), (INTEGERS, 0), (RESIDUES, 0))
BEFORE_ALGEBRA = 2  # of those attempts
LAST_RESORTS = ((MIXED, 80), (THOROUGH, 80), (EXACT, 600))
SHORT_CLIMB = 80
MOST_ROUNDS = 40  # for one occasion
FACTS_A_ROUND = 2
ROUNDS_OF_A_RUSH, MOST_RUSHES = 8, 3  # the second is for one goal
HUNTS = 2  # for each line
INFLATIONS = 4  # for each hunt
RUNS_A_LEAD = 45  # around an input that the trace wrongly allows
MOST_FAILURES = 2  # occasions of one goal; then the rest get little effort
HURRIED_QUERIES = 300
NO_REPLAY = "Z3 cannot rule it out, and no input that it suggests replays"
GAVE_UP = "Z3 can neither rule it out nor find an input within its limit on work"


@cache
def terms_of(condition: Bool) -> frozenset[Node]:
    return frozenset(nodes_under(condition))


@cache
def topics(fact: Bool) -> frozenset[str]:
    """The inputs that it depends on."""
    variables = (each for each in terms_of(fact) if isinstance(each, Variable))
    return frozenset(each.name for each in variables if each.name[0] != "?")


@cache
def is_loose(term: Int | Bool) -> bool:
    """Whether it depends on a value that no input gives, such as a long loop's variable."""
    if isinstance(term, Variable):
        return term.name[0] == "?"
    return not isinstance(term, int) and any(map(is_loose, term.operands()))


@cache
def is_among(term: Int, values: tuple[int, ...]) -> Bool:
    return any_of(term == each for each in values)


def size(condition: Bool) -> int:
    return len(terms_of(condition))


def is_within(condition: Bool, most: int) -> bool:
    return len(nodes_under(condition, most=most)) <= most


class Prover:
    def __init__(
        self, trace: Trace, searcher: Searcher, settled: Mapping[Goal, set[int]] | None = None
    ) -> None:
        """`settled` has the architectures on which a goal was reached by other inputs."""
        self.trace, self.searcher, self.settled = trace, searcher, settled or {}
        self.reach = Reach(trace)
        self.favourite = (0, REALS)  # which question and method gave the last hard proof
        self.refuted: list[Bool] = []  # conditions that algebra has ruled out
        self.given: Bool = True  # a summary of the further facts
        inputs = nodes_under(*trace.inputs.values())
        self.variables = [each for each in inputs if isinstance(each, Variable)]
        self.answers: dict[tuple[Bool, Method], Valuation | Outcome] = {}

    def decide(self, goal: Goal, occasions: Sequence[Occasion]) -> dict[int, str]:
        """Adds witnesses to the searcher's. Returns the undecided architectures, with reasons."""
        return Attempt(self, goal).decide(occasions)

    def is_likely_hopeless(self, goal: Goal) -> bool:
        """Then it gets fewer queries, and no last resort."""
        return False

    def further_facts(self, goal: Goal, occasion: Occasion) -> list[Bool]:
        """What else must hold of an input for it to count."""
        return []

    def excuse(self, goal: Goal, occasion: Occasion, value: Valuation) -> Bool:
        """True if an input that gets there counts, and otherwise a fact that it breaks."""
        return True

    def solve(self, condition: Bool, method: Method) -> Valuation | Outcome:
        if (condition, method) not in self.answers:
            self.answers[condition, method] = solve(condition, method)
        return self.answers[condition, method]

    def refute(self, condition: Bool, fault: Bool) -> Valuation | Outcome:
        if (condition, MONOMIALS) not in self.answers:
            core = refuted_part(condition, fault)
            self.refuted += [] if core is None else [core]
            found = Outcome.UNDECIDED if core is None else Outcome.IMPOSSIBLE
            self.answers[condition, MONOMIALS] = found
        return self.answers[condition, MONOMIALS]

    def was_refuted(self, condition: Bool) -> bool:
        return any(both(condition, core) is condition for core in self.refuted)

    def on(self, architectures: tuple[int, ...]) -> Bool:
        return is_among(self.trace.inputs[ARCHITECTURE], architectures)


class Attempt:
    """The work on one goal."""

    def __init__(self, prover: Prover, goal: Goal) -> None:
        self.prover, self.searcher, self.goal = prover, prover.searcher, goal
        self.heeded: set[Bool] = set()
        # Where the facts that proofs have needed are from, and their topics.
        self.heeded_kinds: dict[Origin, set[frozenset[str]]] = {}
        self.heeds_all = self.is_rare = False
        self.yields_to_algebra: bool | None = None  # as the last hard occasion did, or did not
        self.few: Sequence[Occasion] = ()  # all the occasions, if they are rare
        self.method = COARSE  # which gave the last proof
        self.undecided: dict[int, str] = {}
        self.excuses: dict[object, list[Bool]] = {}  # by occasion
        self.rushes, self.failures = 0, int(prover.is_likely_hopeless(goal))
        self.open = self.without_witness()

    def without_witness(self) -> list[int]:
        everywhere = range(len(self.searcher.space.architectures))
        settled = self.prover.settled.get(self.goal, ())
        if len(settled) < len(everywhere):
            self.searcher.spread(self.goal)
        found = self.searcher.witnesses.get(self.goal, {})
        return [each for each in everywhere if each not in found and each not in settled]

    def decide(self, occasions: Sequence[Occasion]) -> dict[int, str]:
        """Takes ever more occasions at once for as long as what is heeded rules them out."""
        claims = list(dict.fromkeys(each.condition for each in occasions))
        if not self.open or (claims[1:] == [] and self.is_impossible(claims[0], COARSE)):
            return {}
        if len(occasions) > FEW_OCCASIONS or self.prover.given is not True:
            occasions = self.glance(occasions)
        for each in occasions:
            self.excuses[each[:3]] = self.prover.further_facts(self.goal, each)
        occasions = [each for each in occasions if not self.is_excused(each)]
        if len(occasions) > FEW_OCCASIONS:
            self.hunt(occasions)
        # A witness spares all further work, and is easiest to find outside a summarised loop.
        waiting = deque(sorted(occasions, key=lambda each: is_loose(way_of(each))))
        count = len(waiting)
        self.is_rare, closed = count <= FEW_OCCASIONS, set[Bool]([False])
        self.few = occasions if self.is_rare else ()
        is_hurried, asked = self.prover.is_likely_hopeless(self.goal), len(self.prover.answers)
        while waiting and self.cards() is not False:
            if is_hurried and len(self.prover.answers) > asked + HURRIED_QUERIES:
                return dict.fromkeys(self.open, GAVE_UP)
            batch: dict[Bool, list[Occasion]] = {}
            while waiting and len(batch) < min(count, MOST_AT_ONCE):
                if (question := self.question(occasion := waiting.popleft())) not in closed:
                    batch.setdefault(question, []).append(occasion)
            together, count = one_of(list(batch)), len(batch)
            fits = count > 1 and is_within(together, LARGEST_BATCH)
            if fits and self.is_impossible(together, self.method):
                closed.update(batch)
                count *= 2
                continue
            waiting.extendleft(reversed([each for same in batch.values() for each in same]))
            if count > 1 and not fits:
                count //= 2
            elif count:
                first = waiting.popleft()
                if self.resolve(first, len(waiting)):
                    closed.add(self.question(first))
                count = 4 if self.heeds_all or count == 1 else 1
        return {each: self.undecided[each] for each in self.open if each in self.undecided}

    def glance(self, occasions: Sequence[Occasion]) -> Sequence[Occasion]:
        """None, if the branches on the way to them plainly rule them out."""
        ways = self.prover.reach.by_branches(occasions)
        question = all_of([ways, self.cards(), self.prover.given])
        is_hopeless = is_within(question, LARGEST_GLANCE) and self.is_impossible(question, GLANCING)
        return () if is_hopeless else occasions

    def is_excused(self, occasion: Occasion) -> bool:
        """By the branches into its frame, which spares the arithmetic of the fault itself."""
        if not (excuses := self.excuses.get(occasion[:3])):
            return False
        entry = self.prover.reach.entry(occasion.frame).items()
        question = all_of(
            [*excuses, self.cards(), *(f for f, (kind, _) in entry if kind != "past")]
        )
        return is_within(question, LARGEST_GLANCE) and self.is_impossible(question, COARSE)

    def hunt(self, occasions: Sequence[Occasion]) -> None:
        """Climbs to each line from runs that got near, before thousands are ruled out."""
        lines: dict[object, dict[str, list[Occasion]]] = {}
        for each in occasions:
            if each.frame.function in self.searcher.visitors:
                instances = lines.setdefault(site_of(each.frame, each.position), {})
                instances.setdefault(each.frame.function, []).append(each)
        for instances in [*lines.values()] * HUNTS:
            near = [
                (point, alike)
                for name, alike in instances.items()
                for point in self.searcher.visitors[name]
                if point[ARCHITECTURE] in self.open
            ]
            if near:
                point, alike = self.searcher.random.choice(near)
                start = self.searcher.space.tied(point)
                if self.goal in self.searcher.witnesses or self.prover.is_likely_hopeless(
                    self.goal
                ):
                    self.inflate(near)
                occasion = min(alike[:FEW_OCCASIONS], key=lambda o: len(self.wrong_facts(o, start)))
                self.rush(occasion, both(way_of(occasion), self.cards()), start)

    def inflate(self, near: Sequence[tuple[Point, Sequence[Occasion]]]) -> None:
        """What other cards reach, this one may too: by another route, and at larger sizes."""
        searcher = self.searcher
        for point, alike in searcher.random.sample(near, min(len(near), INFLATIONS)):
            if point[ARCHITECTURE] in self.open:
                larger = searcher.inflated(point, alike[0].frame.function)
                any(searcher.reaches(self.goal, each) for each in larger)
                self.open = self.without_witness()

    def cards(self) -> Bool:
        """Those on which it is still worth looking."""
        hopeless = self.undecided if self.failures >= MOST_FAILURES else ()
        return self.prover.on(tuple(each for each in self.open if each not in hopeless))

    def is_impossible(self, condition: Bool, method: Method) -> bool:
        return self.prover.solve(condition, method) is Outcome.IMPOSSIBLE

    def facts(self, occasion: Occasion) -> Facts:
        facts = self.prover.reach.facts(occasion.frame, occasion.position)
        return facts | dict.fromkeys(self.excuses.get(occasion[:3], ()), ("excuse", self.goal.site))

    def heeded_facts(self, occasion: Occasion) -> list[Bool]:
        facts, kinds = (
            self.facts(occasion) if self.heeded or self.heeds_all else {},
            self.heeded_kinds,
        )
        return [
            fact
            for fact, origin in facts.items()
            if self.heeds_all
            or fact in self.heeded
            or (origin in kinds and topics(fact) in kinds[origin])
        ]

    def question(self, occasion: Occasion) -> Bool:
        return all_of([way_of(occasion), self.cards(), *self.heeded_facts(occasion)])

    def resolve(self, occasion: Occasion, others: int) -> bool:
        """Rules the occasion out, or finds witnesses. True if its question now has no answer."""
        starts: list[Input] = []
        useful = set(self.heeded)
        for _ in range(MOST_ROUNDS):
            question = self.question(occasion)
            exact = all_of([question, *self.facts(occasion)])
            if self.prover.was_refuted(exact):
                return False
            if exact is False or self.rules_out(question, (COARSE, self.method)):
                break
            self.heeds_all = self.is_rare and is_within(exact, SMALL_QUERY)
            question = exact if self.heeds_all else self.question(occasion)
            starts = starts[:1] + self.searcher.starts(self.goal.site)
            found = self.search(occasion, question, exact, starts)
            if found is Outcome.IMPOSSIBLE:
                if not self.prover.was_refuted(exact):
                    break
                self.heeded = useful  # what algebra needs is of no use to other methods
                return False
            if isinstance(found, Outcome):
                return self.give_up(occasion, GAVE_UP)
            starts = [found]
            if not (wrong := self.wrong_facts(occasion, found)):
                if not self.replays(occasion, found):
                    return self.give_up(occasion, NO_REPLAY)
            elif self.rushes >= MOST_RUSHES or not self.rush(
                occasion, all_of([question, *wrong]), found
            ):
                self.rushes += 1
                # The outermost facts are those that most other occasions share.
                ranked = wrong if others > MANY_OCCASIONS else sorted(wrong, key=size)
                self.heeded.update(ranked[:FACTS_A_ROUND])
        else:
            return self.give_up(occasion, GAVE_UP)
        if exact is False:
            self.heeded = useful
        elif others and not self.heeds_all and self.heeded != useful:
            facts, self.heeded = self.heeded_facts(occasion), useful
            given = both(way_of(occasion), self.cards())
            self.learn(occasion, needed(given, facts, self.method, least=others > MANY_OCCASIONS))
        return exact is not False

    def rules_out(self, question: Bool, methods: Sequence[Method]) -> bool:
        method = next((each for each in methods if self.is_impossible(question, each)), None)
        self.method = method or self.method
        return method is not None

    def search(
        self, occasion: Occasion, question: Bool, exact: Bool, starts: Sequence[Input]
    ) -> Input | Outcome:
        """With no input to learn from, it heeds the facts about the same things, and then all."""
        if isinstance(question, bool):
            return starts[0] if question else Outcome.IMPOSSIBLE
        is_plain = question is exact and not self.yields_to_algebra
        if is_plain and self.rules_out(question, [REALS]):  # quicker than a climb
            return Outcome.IMPOSSIBLE
        climber = Climber(question, self.searcher.random)
        if (found := climber.search(starts, SHORT_CLIMB)) is not None:
            return found
        related = list(self.related(occasion, question))
        more = {exact: list(self.facts(occasion))} if is_within(exact, LARGEST_QUERY) else {}
        more = {question: [], all_of([question, *related]): related} | more
        for asked, (method, steps) in self.attempts(list(more)):
            if method is MONOMIALS:
                lead = self.refute(occasion, asked)
            else:
                lead = self.prover.solve(asked, method)
            if lead is Outcome.IMPOSSIBLE:
                self.prover.favourite = list(more).index(asked), method
                self.yields_to_algebra = method is MONOMIALS
                self.method = self.method if method is MONOMIALS else method
                self.heeded.update(more[asked])
                return lead
            leads = [{**starts[0], **lead.inputs}] if isinstance(lead, Valuation) else []
            leads += [self.searcher.plain(dict(each)) for each in leads]
            if (found := climber.search([*leads, *starts], steps)) is not None:
                return found
        return Outcome.UNDECIDED

    def refute(self, occasion: Occasion, question: Bool) -> Valuation | Outcome:
        """First with what all instances that make the same claim share, which settles them all."""
        shared = set(conjuncts(question))
        twins = [each for each in self.few if each.condition is occasion.condition]
        for twin in twins:
            shared &= set(conjuncts(both(way_of(twin), self.prover.reach.exactly(twin))))
        lead = self.prover.refute(all_of(shared) if twins[1:] else question, way_of(occasion))
        return (
            lead if lead is Outcome.IMPOSSIBLE else self.prover.refute(question, way_of(occasion))
        )

    def attempts(self, questions: Sequence[Bool]) -> list[tuple[Bool, tuple[Method, int]]]:
        """`questions` heed more and more. Neighbouring faults tend to yield to the same attempt.

        What algebra proves of one occasion seldom helps with others, so with many it comes late.
        """
        quick = [*itertools.product(questions, QUICK)]
        is_early = self.is_rare if self.yields_to_algebra is None else self.yields_to_algebra
        quick.insert(BEFORE_ALGEBRA if is_early else len(quick), (questions[-1], (MONOMIALS, 0)))
        position, method = self.prover.favourite
        if method is not MONOMIALS or is_early:
            liked = questions[-1] if method is MONOMIALS else questions[: position + 1][-1]
            quick.sort(key=lambda each: not (each[0] is liked and each[1][0] is method))
        return [*quick, *itertools.product(questions[-2:], () if self.failures else LAST_RESORTS)]

    def related(self, occasion: Occasion, question: Bool) -> Iterator[Bool]:
        own = terms_of(question)
        for fact in self.facts(occasion):
            if len(nodes_under(fact, most=MOST_NEW_TERMS, known=own)) <= MOST_NEW_TERMS:
                yield from [fact] if own & terms_of(fact) else ()

    def learn(self, occasion: Occasion, core: Container[Bool]) -> None:
        """Other instances of a template are likely to need what this one did."""
        for fact, origin in self.facts(occasion).items():
            if fact in core:
                self.heeded.add(fact)
                self.heeded_kinds.setdefault(origin, set()).add(topics(fact))

    def wrong_facts(self, occasion: Occasion, found: Input) -> list[Bool]:
        """The outermost first."""
        value = Valuation({**found, **fitted(self.prover.variables, found)})
        if wrong := [each for each in self.facts(occasion) if not value.holds(each)]:
            return wrong
        if (excuse := self.prover.excuse(self.goal, occasion, value)) is not True:
            self.excuses.setdefault(occasion[:3], []).append(excuse)
            return [excuse]
        return []

    def rush(self, occasion: Occasion, question: Bool, start: Input) -> bool:
        """Whether a witness is found by climbs alone, each heeding all that the last got wrong."""
        starts = [start]
        for _ in range(ROUNDS_OF_A_RUSH):
            if isinstance(question, bool) or not is_within(question, LARGEST_QUERY):
                break
            found = Climber(question, self.searcher.random).search(starts, SHORT_CLIMB)
            if found is None:
                break
            if not (wrong := self.wrong_facts(occasion, found)):
                return self.replays(occasion, found)
            question, starts = all_of([question, *wrong]), [found, start]
        return False

    def replays(self, occasion: Occasion, found: Input) -> bool:
        searcher, trace = self.searcher, self.prover.trace

        def points() -> Iterator[Point]:
            given = {**found, **fitted(self.prover.variables, found)}
            yield searcher.point_of(Valuation(given), trace)
            if self.goal.kind != "gap":
                point = searcher.point_of(Valuation(self.tidied(occasion, given)), trace)
                yield from searcher.around(point, RUNS_A_LEAD)
                yield from searcher.inflated(point, occasion.frame.function)

        if any(searcher.reaches(self.goal, each) for each in points()):
            before, self.open = self.open, self.without_witness()
            return self.open != before
        return False

    def tidied(self, occasion: Occasion, found: dict[str, int]) -> dict[str, int]:
        """With ordinary values wherever the trace lets them get there too."""
        space, variables = self.searcher.space, self.prover.variables
        ordinary = fitted(variables, space.tied(space.ordinary(found.get(ARCHITECTURE, 0))))
        conditions = [way_of(occasion), *self.facts(occasion)]
        for variable in variables:
            changed = found | {variable.name: ordinary[variable.name]}
            smaller = not variable.limits or changed[variable.name] < found[variable.name]
            if smaller and changed != found and all(map(Valuation(changed).holds, conditions)):
                found = changed
        return found

    def give_up(self, occasion: Occasion, reason: str) -> bool:
        self.failures += 1
        exact = self.prover.reach.exactly(occasion)
        question = exact if is_within(exact, LARGEST_QUERY) else self.question(occasion)
        for each in self.open:
            if each not in self.undecided:
                there = both(question, self.prover.on((each,)))
                if not self.is_impossible(there, COARSE):
                    self.undecided[each] = reason
        return False


def one_of(conditions: Sequence[Bool]) -> Bool:
    """With what they share said once."""
    parts = [conjuncts(each) for each in conditions if each is not False]
    shared = set.intersection(*map(set, parts)) if parts else set()
    return all_of([*shared, any_of(all_of(c for c in each if c not in shared) for each in parts)])
