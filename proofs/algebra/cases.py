"""Proves a claim case by case, splitting at the choices that a failed proof has come down to."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from kernspec.proofs.algebra.context import Context, context_of
from kernspec.proofs.algebra.inequalities import Inequalities
from kernspec.proofs.algebra.literals import is_disjunction, options_of
from kernspec.proofs.algebra.polynomials import (
    Excess,
    Leaf,
    Multiple,
    Polynomial,
    level_of,
    variables_in,
)
from kernspec.spec.terms import Bool, Term, negate
from kernspec.spec.terms.cases import arms
from kernspec.spec.terms.logic import conjuncts
from kernspec.spec.terms.nodes import (
    AtMost,
    Choice,
    Comparison,
    Equal,
    Node,
    Not,
    Table,
)

MOST_CASES, DEEPEST, MOST_WORK = 400, 12, 2_500_000
# What stands in the way of a proof, the most telling first. None for a proof.
Obstacles = Sequence[Polynomial | Bool] | None
Attempt = Callable[[Context], Obstacles]


class Cases:
    def __init__(
        self,
        is_impossible: Callable[[frozenset[Bool]], bool] = lambda _: False,
        most: int = MOST_CASES,
    ) -> None:
        """`is_impossible` has the last word on a case that cannot be proved."""
        self.is_impossible, self.left = is_impossible, most
        self.dismissed = 0  # cases, by that word
        self.successes = Counter[Table | Bool]()  # how often a split was the last that was needed
        self.end = Inequalities.work + MOST_WORK

    def give_up(self) -> None:
        """From now on no claim is split."""
        self.left = 0

    def proves(self, context: Context, attempt: Attempt, depth: int = 0) -> bool:
        if context.is_void:
            return True
        while (obstacles := attempt(context)) and self.has_lemma(context, obstacles[0]):
            pass
        if obstacles is None:
            return True
        self.left = self.left - 1 if Inequalities.work < self.end else 0
        found = deciders(context, obstacles) if self.left > 0 and depth <= DEEPEST else ()
        if (decider := max(found, key=self.successes.__getitem__, default=None)) is None:
            is_impossible = self.is_impossible(context.conditions)
            self.dismissed += is_impossible
            return is_impossible
        left = self.left
        is_proved = all(
            self.proves(context.assuming(e), attempt, depth + 1) for e in sides(context, decider)
        )
        self.successes[decider] += self.left == left
        return is_proved

    def has_lemma(self, context: Context, leftover: Polynomial | Bool) -> bool:
        """Proves what a claim about a thread has come down to, if that is about inputs alone.
        Its cases are then small, and serve every access and instance with the same extent."""
        if not isinstance(leftover, Polynomial) or leftover.level or self.left <= 0:
            return False
        claims = (
            claim for claim, left in context.inequalities.outcomes.items() if left is leftover
        )
        if not any(each.level for each in claims):
            return False
        variables = variables_in(claim := leftover.term >= 0)
        known = context.literals.parts
        if is_proved := is_lemma(
            frozenset(e for e in known if variables_in(e) <= variables), claim
        ):
            context.inequalities.accept(leftover)
        return is_proved

    def holds(self, context: Context, claim: Bool) -> bool:
        for part in conjuncts(claim):
            if context.is_void or context.truth(part):
                continue
            if is_disjunction(part):
                *others, last = options_of(part)
                is_proved = self.holds(context.assuming(*map(negate, others)), last)
            else:
                is_proved = self.proves(context, lambda own, part=part: against(own, part))  # type: ignore[misc]
            if not is_proved:
                return False
        return True


@cache
def is_lemma(conditions: frozenset[Bool], claim: Bool) -> bool:
    return Cases().holds(context_of(conditions), claim)


def against(context: Context, claim: Bool) -> Obstacles:
    """Of a claim that is neither a conjunction nor a disjunction."""
    if context.truth(claim):
        return None
    comparison = claim.inner if isinstance(claim, Not) else claim
    if not isinstance(comparison, Comparison):
        return [claim]
    excess = context.of(comparison.term) - comparison.bound
    if comparison is not claim:
        return unproved(context, excess - 1) if isinstance(comparison, AtMost) else [excess]
    return unproved(context, -excess, *[excess] * isinstance(comparison, Equal))


def unproved(context: Context, *claims: Polynomial) -> Obstacles:
    """None if none of them is ever negative."""
    for claim in claims:
        if (leftover := context.inequalities.leftover(claim)) is not None:
            return [leftover, claim]
    return None


def sides(context: Context, decider: Table | Bool) -> list[Bool]:
    """One of them must hold."""
    if isinstance(decider, Table):
        return [when for when, _ in arms(decider) if context.literals.simplified(when) is not False]
    truth = context.truth(decider)
    return [decider, negate(decider)] if truth is None else [decider if truth else negate(decider)]


def deciders(context: Context, obstacles: Sequence[Polynomial | Bool]) -> Iterator[Table | Bool]:
    for obstacle in obstacles:
        if not isinstance(obstacle, Polynomial):
            yield from [obstacle] if is_open(context, obstacle) else ()
            continue
        nodes = leaves_of(obstacle)
        of_data = (each for each in nodes if isinstance(each, Choice) and level_of(each))
        yield from (each.condition for each in of_data if is_open(context, each.condition))
        yield from (each for each in nodes if isinstance(each, Table) and sides(context, each)[1:])
        choices = [each for each in nodes if isinstance(each, Choice)]
        yield from options_about(context, set(choices), Equal)
        yield from (each.condition for each in choices if is_open(context, each.condition))
    for obstacle in (each for each in obstacles if isinstance(each, Polynomial)):
        inner = [atom for atom in obstacle.all_atoms() if atom.level]
        facts = (fact for atom in inner for fact in context.inequalities.facts.get(atom, ()))
        choices = [each for fact in facts for each in leaves_of(fact) if isinstance(each, Choice)]
        yield from (each.condition for each in choices if is_open(context, each.condition))
        yield from options_about(
            context, {a.node for a in inner if isinstance(a, Leaf)}, Comparison
        )


def leaves_of(polynomial: Polynomial) -> list[Term]:
    """Those that are made last come first: both sides of a claim share the earlier ones."""
    atoms = (e.whole if isinstance(e, Multiple) else e for e in polynomial.all_atoms())
    leaves = {each for each in atoms if isinstance(each, Leaf)}
    return [each.node for each in sorted(leaves, key=lambda e: (isinstance(e, Excess), -e.rank))]


def options_about(context: Context, nodes: set[Node], kind: type[Comparison]) -> Iterator[Bool]:
    """The first option of each disjunction that compares one of the nodes, and is not settled."""
    for disjunction in context.literals.open if nodes else ():
        options = options_of(disjunction)
        inner = (p for each in options for p in conjuncts(each))
        compared = (
            c.term
            for c in (each.inner if isinstance(each, Not) else each for each in inner)
            if isinstance(c, kind)
        )
        is_about = any(not nodes.isdisjoint((term, *term.operands())) for term in compared)
        if is_about and not any(map(context.truth, options)):
            yield from (each for each in options[:1] if is_open(context, each))


def is_open(context: Context, condition: Bool) -> bool:
    return not isinstance(context.literals.simplified(condition), bool)
