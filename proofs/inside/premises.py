"""What a proof about a launch may take for granted: the host's conditions, and contracts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cache
from itertools import chain, filterfalse

from kernspec.proofs.algebra.cases import Cases
from kernspec.proofs.algebra.context import Context, context_of
from kernspec.proofs.algebra.literals import Literals, is_disjunction
from kernspec.proofs.algebra.polynomials import level_of, variables_in
from kernspec.proofs.algebra.tiles import limit_from, limits_on_factors, side_from
from kernspec.proofs.algebra.unwrapping import narrow_wraps, unwrapped
from kernspec.proofs.cpp.device.footprint import Threads, Touch
from kernspec.proofs.cpp.device.signs import Duty, Guess
from kernspec.proofs.cpp.recorder import regions
from kernspec.proofs.cpp.symbolic.invariants import is_unknown
from kernspec.proofs.inside.launches import Entered, Launching, Operand, Window
from kernspec.proofs.inside.picks import limits_on
from kernspec.proofs.inside.tensors import RESULT
from kernspec.proofs.solving.encoding import GLANCING
from kernspec.proofs.solving.smt import Outcome, is_impossible, solve
from kernspec.spec.dependence import Dependence, key_limit
from kernspec.spec.terms import (
    Bool,
    Condition,
    Int,
    Variable,
    all_of,
    any_of,
    both,
    implies,
    negate,
)
from kernspec.spec.terms.choices import table
from kernspec.spec.terms.logic import conjuncts
from kernspec.spec.terms.nodes import Equal, Node, nodes_under

# Terms that a condition may bring to a claim, to count as being about the same things.
NEW_TERMS, NEW_TERMS_OF_A_DISJUNCTION = 5, 24
CASES_OF_A_DUTY = 6


@cache
def terms_in(term: Int | Bool) -> frozenset[Node]:
    return frozenset(nodes_under(term))


@cache
def regions_of(address: Int, given: Bool = True) -> frozenset[int | None]:
    return frozenset(at for when, at, _ in regions(address) if both(when, given) is not False)


def lies_with(address: Int, start: Int) -> Bool:
    """That two addresses are derived from the same buffer."""
    pairs = ((a, b) for a in regions(address) for b in regions(start))
    return any_of(both(a[0], b[0]) for a, b in pairs if a[1] and a[1] == b[1])


class Layout:
    """An op's tensors by name, in plain arithmetic."""

    def __init__(self, launching: Launching, dependence: Dependence) -> None:
        self.trace, self.dependence = launching.trace, dependence
        names = {-1: RESULT, **dict(enumerate(dependence.operands))}
        self.tensors: Mapping[str, Operand] = {
            names.get(index, f"source {index}"): Operand(
                unwrapped(each.when),
                unwrapped(each.address),
                each.type,
                tuple(map(unwrapped, each.sizes)),
                tuple(map(unwrapped, each.strides)),
                unwrapped(each.reserved) if index >= 0 else 0,
            )
            for index, each in launching.tensors.items()
        }
        operands = [each for name, each in self.tensors.items() if name != RESULT]
        self.windows = [Window(each.address, each.reserved, False) for each in operands]
        self.operand_regions = {r for each in operands for r in regions_of(each.address)} - {0}

    def key_limit(self, value: Int) -> Bool:
        return key_limit(value, self.trace.inputs, self.trace.constants["kv_stride"])

    def contracts(self, entered: Entered, threads: Threads) -> Iterator[Bool]:
        """On the integers that a launch reads."""
        for touch in threads.touches:
            if isinstance(value := touch.value, Variable) and not touch.writes:
                if (is_limit := is_key_limit(entered, touch)) is not False:
                    yield implies(is_limit, self.key_limit(value))
                for name, (other, axis) in self.dependence.indexes.items():
                    if name in self.tensors:
                        is_index = both(value >= 0, value < self.tensors[other].sizes[axis])
                        own = self.tensors[name]
                        yield implies(
                            both(own.when, lies_with(touch.address, own.address)), is_index
                        )


def is_key_limit(entered: Entered, touch: Touch) -> Bool:
    return any_of(
        both(unwrapped(each.holds_key_limits), lies_with(touch.address, unwrapped(each.start)))
        for each in entered.windows
        if each.holds_key_limits is not False
    )


class Premises:
    """Of the runs that get to one launch."""

    def __init__(self, literals: Literals, arguments: Sequence[Int], more: Iterable[Bool]) -> None:
        """A condition that rests on a narrowing is dropped, unless an argument does too: the host
        may well test whether a value fits. `more` are about the kernel's own variables."""
        self.cases, self.arguments = self.new_cases(), arguments
        assumed = frozenset().union(*map(narrow_wraps, arguments))
        kept = (e for e in literals.parts if narrow_wraps(e) <= assumed)
        self.known: list[Bool] = [each for each in map(unwrapped, kept) if each is not True]
        self.picks: dict[Variable, list[Bool]] = {}  # limits, by a variable of a host's loop
        self.more: list[Bool] = [each for each in more if each is not True]

    @property
    def all(self) -> list[Bool]:
        return [*self.known, *self.more, *chain(*self.picks.values())]

    def context(self, about: Iterable[Int | Bool], *given: Bool) -> Context:
        """With the conditions that speak of the same things."""
        own = set[Node]().union(*map(terms_in, (*about, *given)))
        for _ in range(2):  # a loop's bound may be a value that has a contract
            chosen = {each for each in self.more if any(map(level_of, variables_in(each) & own))}
            own.update(*map(terms_in, chosen))
        chosen.update(*(limits for each, limits in self.picks.items() if each in own))
        for _ in range(2):
            for each in filterfalse(chosen.__contains__, self.known):
                terms = terms_in(each)
                most = NEW_TERMS_OF_A_DISJUNCTION if is_disjunction(each) else NEW_TERMS
                if (new := len(terms - own)) <= most and new < len(terms):
                    chosen.add(each)
            own.update(*(terms_in(each) for each in chosen if not is_disjunction(each)))
        return context_of(frozenset(chosen.union(given) - {True}))

    def widened(self, context: Context) -> Context:
        """With each equation about the same variables, such as that a tensor is contiguous."""
        variables = frozenset().union(*map(variables_in, context.conditions))
        equations = (each for each in self.known if isinstance(each, Equal))
        return context.assuming(*(each for each in equations if variables_in(each) <= variables))

    def add_limits(self) -> None:
        """Those on sizes that follow from the host's tests and loops, but not by elimination."""
        limits = (find(each) for each in self.known for find in (limit_from, limits_on_factors))
        self.known += conjuncts(all_of(limits))
        ranges = Literals(filterfalse(is_disjunction, self.known)).ranges.items()
        self.known += (term == least for term, (least, most) in ranges if least == most)
        unknowns = filter(
            is_unknown, frozenset[Variable]().union(*map(variables_in, self.arguments))
        )
        self.picks = {each: limits_on(each) for each in unknowns}

    def limits_by_choices(self) -> frozenset[Bool]:
        """Those that follow once it is known which way the host's choices must have gone."""
        sides = [each for each in map(side_from, self.known) if each is not True]
        facts = set(Literals([*self.known, *sides]).plain if sides else ()) - set(self.known)
        return frozenset(map(limit_from, facts)) - {True}

    def only_about(self, variables: frozenset[Variable]) -> "Premises":
        kept = Premises(Literals(()), (), ())
        kept.known = [each for each in self.known if variables_in(each) <= variables]
        return kept

    def inductive(self, guesses: Sequence[Guess], in_grid: Bool) -> list[Bool]:
        """The facts of the largest set of them that holds by induction."""
        kept, trial = list(guesses), copy(self)

        def does(duty: Duty, assumed: Iterable[Guess]) -> bool:
            trial.more = [*self.more, *(each.fact for each in assumed)]
            context = trial.context([duty.holds], duty.when, in_grid)
            return context.rules_out(negate(duty.holds)) or Cases(most=CASES_OF_A_DUTY).holds(
                context, duty.holds
            )

        def holds(guess: Guess) -> bool:
            earlier = (each for each in kept if each.order < guess.order)
            return does(guess.start, earlier) and all(does(each, kept) for each in guess.steps)

        while len(left := list(filter(holds, kept))) < len(kept):
            kept = left
        return [each.fact for each in kept]

    def new_cases(self) -> Cases:
        return Cases(cache(self.is_ruled_out))

    def is_ruled_out(self, conditions: frozenset[Bool]) -> bool:
        return False in conditions or is_impossible(all_of([*self.known, *conditions]), GLANCING)


def literals_of(facts: Iterable[Bool]) -> Literals:
    """Without those that are only about the environment."""
    literals = Literals(
        f for f in facts if f is False or any(v.name[0] != "$" for v in variables_in(f))
    )
    pinned = list(single_values(literals))
    return Literals([*literals.parts, *pinned]) if pinned else literals


@cache
def is_plain(node: Node | int) -> bool:
    """Whether a condition only compares inputs with constants."""
    if isinstance(node, Variable):
        return node.name[0] not in "$?"
    return isinstance(node, Condition) and all(map(is_plain, node.operands()))


def single_values(literals: Literals) -> Iterator[Bool]:
    """The last arm of a switch is told only by what the others are not."""
    disjunctions = list(filter(is_plain, literals.open))
    if not disjunctions[1:] or literals.is_void:
        return
    model = solve(known := all_of([*filter(is_plain, literals.plain), *disjunctions]))
    if isinstance(model, Outcome):
        yield from [False] * (model is Outcome.IMPOSSIBLE)
        return
    counts = Counter(variable for each in disjunctions for variable in variables_in(each))
    for variable in (each for each, count in counts.items() if count > 1):
        term = table(variable, variable.values) if variable.values else variable
        if is_impossible(both(known, term != model(variable))):
            yield term == model(variable)
