"""Decides, for each architecture, whether some input reaches a goal.

Only Z3 can say no, and only a run of the target's own code can say yes. A question starts with
what holds at the step itself. Each input that meets it, and yet would not get there, shows a fact
that the question must heed as well.
"""

import itertools
from collections import deque
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cache
from random import Random

from kernspec.proofs.solving.answers import Answers, Input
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
from kernspec.proofs.solving.relevance import (
    bears_on,
    crux_of,
    is_loose,
    is_of_environment,
    is_within,
    quantities,
    size,
    terms_of,
    topics,
)
from kernspec.proofs.solving.search import Searcher
from kernspec.proofs.solving.smt import Outcome, needed
from kernspec.proofs.solving.space import ARCHITECTURE, Point
from kernspec.proofs.solving.specialising import specialised
from kernspec.spec.terms import Bool, Int, Variable, all_of, any_of, both
from kernspec.spec.terms.logic import conjuncts
from kernspec.spec.terms.nodes import Valuation, nodes_under
from kernspec.spec.trace import Trace

LARGEST_BATCH = 1500  # terms; Z3 is quicker on two halves of a larger query
LARGEST_QUERY = 5000
LARGEST_GLANCE = 2500
MOST_AT_ONCE = 1024  # questions in a batch
MANY_OCCASIONS = 100  # for which it pays to heed as little as can be
FEW_OCCASIONS = 12  # for which it pays to compare their facts, and to heed many at once
MOST_NEW_TERMS = 12  # that a fact may bring to a question, to count as being about the same things
# For a question that a short climb does not answer, each with the steps of a climb from its lead.
QUICK = ((REALS, 40), (LOGARITHMS, 120), (INTEGERS, 0), (RESIDUES, 0))
ALGEBRA, BEFORE_ALGEBRA = (MONOMIALS, 0), 2  # of those attempts
LAST_RESORTS = ((MIXED, 80), (THOROUGH, 80), (EXACT, 600))
SHORT_CLIMB = 80
MOST_ROUNDS = 40  # for one occasion
FACTS_A_ROUND = 2
ROUNDS_OF_A_RUSH, MOST_RUSHES = 8, 3  # the second is for one goal
HUNTS, LATE_HUNTS = 2, 6  # for each line; the second, where other cards have a witness
INFLATIONS = 4  # for each hunt
RUNS_A_LEAD = 45  # around an input that the trace wrongly allows
MOST_FAILURES = 2  # occasions of one goal; then the rest get little effort
HURRIED_QUERIES = 300
NO_REPLAY = "Z3 cannot rule it out, and no input that it suggests replays"
GAVE_UP = "Z3 can neither rule it out nor find an input within its limit on work"


@cache
def is_among(term: Int, values: tuple[int, ...]) -> Bool:
    return any_of(term == each for each in values)


class Prover:
    def __init__(
        self, trace: Trace, searcher: Searcher, settled: Mapping[Goal, set[int]] | None = None
    ) -> None:
        """`settled` has the architectures on which a goal was reached by other inputs."""
        self.trace, self.searcher, self.settled = trace, searcher, settled or {}
        self.reach = Reach(trace)
        # For each rule, which question and method gave the last hard proof.
        self.favourites: dict[str, tuple[int, Method]] = {}
        self.given: Bool = True  # a summary of the further facts
        inputs = nodes_under(*trace.inputs.values())
        self.variables = [each for each in inputs if isinstance(each, Variable)]
        self.answers = Answers()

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

    def on(self, architectures: tuple[int, ...]) -> Bool:
        return is_among(self.trace.inputs[ARCHITECTURE], architectures)


class Attempt:
    """The work on one goal."""

    def __init__(self, prover: Prover, goal: Goal) -> None:
        self.prover, self.searcher, self.goal = prover, prover.searcher, goal
        self.heeded: set[Bool] = set()
        # Where the facts that proofs have needed are from, and their topics.
        self.heeded_kinds: dict[Origin, set[frozenset[str]]] = {}
        self.answers = prover.answers
        self.yields_to_algebra = False  # as the last hard occasion did
        self.occasions: Sequence[Occasion] = ()
        self.is_rare = False
        self.shared_facts: dict[Bool, set[Bool]] = {}
        self.method = COARSE  # which gave the last proof
        self.undecided: dict[int, str] = {}
        self.excuses: dict[object, list[Bool]] = {}  # by occasion
        self.late_hunts = LATE_HUNTS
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
            self.hunt(occasions, HUNTS)
        # A witness spares all further work, and is easiest to find outside a summarised loop.
        waiting = deque(sorted(occasions, key=lambda each: is_loose(way_of(each))))
        count, most = len(waiting), MOST_AT_ONCE
        self.is_rare, closed = count <= FEW_OCCASIONS, set[Bool]([False])
        self.occasions = occasions
        is_hurried, asked = self.prover.is_likely_hopeless(self.goal), len(self.answers.known)
        while waiting and self.cards() is not False:
            if is_hurried and len(self.answers.known) > asked + HURRIED_QUERIES:
                return dict.fromkeys(self.open, GAVE_UP)
            batch: dict[Bool, list[Occasion]] = {}
            while waiting and len(batch) < min(count, most):
                if (question := self.question(occasion := waiting.popleft())) not in closed:
                    batch.setdefault(question, []).append(occasion)
            together, count = one_of(list(batch)), len(batch)
            fits = count > 1 and is_within(together, LARGEST_BATCH)
            answer = fits and self.answers.solve(together, self.method)
            most = count // 2 if answer is Outcome.UNDECIDED and not self.method.coarse else most
            if answer is Outcome.IMPOSSIBLE:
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
                count = 4 if self.is_rare or count == 1 else 1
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

    def hunt(self, occasions: Sequence[Occasion], times: int) -> None:
        """Climbs to each line from runs that got near, before thousands are ruled out."""
        lines: dict[object, dict[str, list[Occasion]]] = {}
        for each in occasions:
            if each.frame.function in self.searcher.visitors:
                instances = lines.setdefault(site_of(each.frame, each.position), {})
                instances.setdefault(each.frame.function, []).append(each)
        for instances in [*lines.values()] * times:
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

    def hunts_again(self) -> bool:
        """Whether it finds a witness. A fault of some cards is more often missed on the others
        than absent, and a hunt costs far less than the last resorts."""
        before = self.open
        while self.late_hunts and self.open == before and self.goal in self.searcher.witnesses:
            self.late_hunts -= 1
            self.hunt(self.occasions, 1)
        return self.open != before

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
        return self.answers.solve(condition, method) is Outcome.IMPOSSIBLE

    def facts(self, occasion: Occasion) -> Facts:
        facts = self.prover.reach.facts(occasion.frame, occasion.position)
        return facts | dict.fromkeys(self.excuses.get(occasion[:3], ()), ("excuse", self.goal.site))

    def heeded_facts(self, occasion: Occasion) -> list[Bool]:
        """With few occasions, those that bear on the crux are heeded from the start."""
        facts, kinds = (
            self.facts(occasion) if self.heeded or self.is_rare else {},
            self.heeded_kinds,
        )
        crux, shared = crux_of(occasion), self.shared(occasion) if self.is_rare else ()
        return [
            fact
            for fact, origin in facts.items()
            if fact in self.heeded
            or (fact in shared and bears_on(fact, crux))
            or (origin in kinds and topics(fact) in kinds[origin])
        ]

    def question(self, occasion: Occasion) -> Bool:
        own = crux_of(occasion) if self.is_rare else way_of(occasion)
        return all_of([own, self.cards(), *self.heeded_facts(occasion)])

    def shared(self, occasion: Occasion) -> set[Bool]:
        """The facts of all occasions with the same crux. A proof from these settles them all."""
        if (crux := crux_of(occasion)) not in self.shared_facts:
            twins = (set(self.facts(each)) for each in self.occasions if crux_of(each) is crux)
            self.shared_facts[crux] = set.intersection(*twins)
        return self.shared_facts[crux]

    def most_telling(self, occasion: Occasion, wrong: Sequence[Bool]) -> list[Bool]:
        shared, own = self.shared(occasion), quantities(self.question(occasion))
        ranks = {each: (each in shared, not own.isdisjoint(quantities(each))) for each in wrong}
        return [each for each in wrong if ranks[each] == max(ranks.values())]

    def is_plainly_ruled_out(self, occasion: Occasion) -> bool:
        whole = all_of([way_of(occasion), self.cards(), *self.weighty_facts(occasion)])
        return is_within(whole, LARGEST_QUERY) and specialised(whole)[0] is False

    def weighty_facts(self, occasion: Occasion) -> list[Bool]:
        return [each for each in self.facts(occasion) if not is_of_environment(each)]

    def resolve(self, occasion: Occasion, others: int) -> bool:
        """Rules the occasion out, or finds witnesses. True if its question now has no answer."""
        if others <= MANY_OCCASIONS and self.is_plainly_ruled_out(occasion):
            return False
        starts: list[Input] = []
        useful = set(self.heeded)
        for turn in range(MOST_ROUNDS):
            question = self.question(occasion)
            exact = all_of([question, *self.facts(occasion)])
            # With few occasions, climbs gather the facts, and Z3 is asked when they fail.
            methods = [self.method] * (turn == 0) if self.is_rare else [COARSE, self.method]
            if exact is False or self.rules_out(question, methods):
                break
            starts = starts[:1] + self.searcher.starts(self.goal.site)
            found = self.search(occasion, question, starts)
            if found is None:
                continue
            if found is Outcome.IMPOSSIBLE:
                if not self.yields_to_algebra:
                    break
                self.heeded = useful  # what algebra needs is of no use to other methods
                return False
            if isinstance(found, Outcome):
                return self.give_up(occasion, GAVE_UP)
            starts = [found]
            if not (wrong := self.wrong_facts(occasion, found)):
                if not self.replays(occasion, found):
                    return self.give_up(occasion, NO_REPLAY)
            elif self.is_rare:
                self.heeded.update(self.most_telling(occasion, wrong))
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
        elif self.is_rare:
            self.learn(occasion, self.heeded - self.shared(occasion))
        elif others and self.heeded != useful:
            facts, self.heeded = self.heeded_facts(occasion), useful
            given = both(way_of(occasion), self.cards())
            self.learn(occasion, needed(given, facts, self.method, least=others > MANY_OCCASIONS))
        return exact is not False

    def rules_out(self, question: Bool, methods: Sequence[Method]) -> bool:
        method = next((each for each in methods if self.is_impossible(question, each)), None)
        self.method = method or self.method
        return method is not None

    def search(
        self, occasion: Occasion, question: Bool, starts: Sequence[Input]
    ) -> Input | Outcome | None:
        """With no input to learn from, it heeds the facts about the same things, and then all.

        None if a witness has turned up, so that fewer cards are left to ask about.
        """
        if isinstance(question, bool):
            return starts[0] if question else Outcome.IMPOSSIBLE
        # Its own random numbers, so that what follows is the same if the climbs are spared.
        pick = Random(self.searcher.random.random())
        is_hopeless = self.answers.was_ruled_out(question, dict(QUICK))
        climber = None if is_hopeless else Climber(question, pick)
        if climber and (found := climber.search(starts, SHORT_CLIMB)) is not None:
            return found
        facts = self.weighty_facts(occasion)
        if self.is_rare:
            related = [each for each in facts if each in self.shared(occasion)]
        else:
            related = list(self.related(occasion, question))
        more: dict[Bool, list[Bool]] = {question: []}
        for some in (related, facts):
            if is_within(larger := all_of([question, *some]), LARGEST_QUERY):
                more.setdefault(larger, some)
        for asked, (method, steps) in self.attempts(list(more)):
            if method not in (REALS, LOGARITHMS) and self.hunts_again():
                return None
            if method is MONOMIALS:
                lead = self.answers.refute(asked, crux_of(occasion))
            else:
                lead = self.answers.solve(asked, method)
            if lead is Outcome.IMPOSSIBLE:
                self.prover.favourites[self.goal.rule] = list(more).index(asked), method
                self.yields_to_algebra = method is MONOMIALS
                self.method = self.method if method is MONOMIALS else method
                self.heeded.update(more[asked])
                return lead
            leads = [] if isinstance(lead, Outcome) else [{**starts[0], **lead}]
            leads += [self.searcher.plain(dict(each)) for each in leads]
            if climber and (found := climber.search([*leads, *starts], steps)) is not None:
                return found
        return Outcome.UNDECIDED

    def attempts(self, questions: Sequence[Bool]) -> list[tuple[Bool, tuple[Method, int]]]:
        """`questions` heed more and more. Neighbouring faults tend to yield to the same attempt.

        What algebra proves of one occasion seldom helps with others, so with many it comes late.
        """
        position, method = self.prover.favourites.get(self.goal.rule, (0, REALS))
        quick, liked = [*itertools.product(questions, QUICK)], questions[: position + 1][-1]
        if self.is_rare:
            quick.append((questions[-1], ALGEBRA))
            quick.sort(key=lambda each: each[1] in QUICK[BEFORE_ALGEBRA:])
            liked = questions[-1] if method is MONOMIALS else questions[0]
        else:
            quick.insert(0 if self.yields_to_algebra else len(quick), (questions[-1], ALGEBRA))
        if method is not MONOMIALS or self.is_rare:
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
