"""Terms as polynomials, simplified by the conditions that are known to hold."""

import math
from functools import cache, lru_cache

from kernspec.proofs.algebra.inequalities import Inequalities
from kernspec.proofs.algebra.literals import Literals, options_of
from kernspec.proofs.algebra.polynomials import (
    ONE,
    ZERO,
    Atom,
    Leaf,
    Part,
    Polynomial,
    excess_of,
    leaf_of,
    level_of,
    multiple_of,
    number,
    parts_of,
    summed,
    with_remainders,
)
from kernspec.spec.terms import Bool, Condition, Int, Term, Variable, low, negate
from kernspec.spec.terms.arithmetic import ADDRESS_LIKE, linear_form, opaque
from kernspec.spec.terms.nodes import (
    All,
    AtMost,
    Choice,
    Clamp,
    Comparison,
    Division,
    Equal,
    Not,
    Opaque,
    Product,
    Remainder,
    Sum,
    Table,
)

LARGE = 1 << 20  # a buffer's size can be more


@cache
def is_address(term: Int) -> bool:
    if isinstance(term, Choice):
        return is_address(term.then) or is_address(term.otherwise)
    constant, parts = linear_form(term)
    return constant >= ADDRESS_LIKE or any(is_address(p) for p, _ in parts if isinstance(p, Choice))


@cache
def choice_of(choice: Choice) -> Atom:
    """An arm is often positive just because it was chosen, which its own bounds do not show."""
    arms = ((choice.condition, choice.then), (negate(choice.condition), choice.otherwise))
    contexts = ((context_of(frozenset([when])), arm) for when, arm in arms if low(arm) < 0)
    if choice.low < 0 and all(each.inequalities.shows(each.of(arm)) for each, arm in contexts):
        return Leaf(choice, 0)
    return leaf_of(choice)


class Context:
    """Terms must be `unwrapped`, so that each clamp is a divisor's."""

    def __init__(self, conditions: frozenset[Bool]) -> None:
        self.conditions, self.literals = conditions, Literals(conditions)
        self.inequalities = Inequalities()
        self.values: dict[Atom, Polynomial] = {}  # of the atoms that equations define
        self.polynomials: dict[Term, Polynomial] = {}
        self.truths: dict[Bool, bool | None] = {}
        plain = [] if self.literals.is_void else self.literals.plain
        comparisons = [each for each in plain if isinstance(unnegated(each), Comparison)]
        comparisons.sort(key=lambda each: unnegated(each).serial)
        equations = [
            each for each in comparisons if isinstance(each, Comparison) and is_equation(each)
        ]
        # Facts settle choices, so those of one round give the terms their form for the next.
        for _ in range(2):
            for equation in sorted(equations, key=lambda each: complexity(each.term)):
                self.solve(self.of(equation.term) - equation.bound)
            facts = [fact for each in comparisons for fact in self.facts_of(each)]
            for atom, value in list(self.values.items()):
                facts += (self.resolved(value) - atom.low, -self.resolved(value) + atom.high)
            for fact in facts:
                self.inequalities.add(fact)
            stated = set(facts)
            for fact in facts:
                self.pin(fact, -fact in stated)
            self.forget()

    @property
    def is_void(self) -> bool:
        return self.literals.is_void or self.inequalities.is_void

    def rules_out(self, condition: Bool) -> bool:
        """By what would follow for the other conditions, which may be about higher atoms."""
        other = self.assuming(condition)
        disjunctions = map(options_of, other.literals.open)
        return other.is_void or any(all(other.truth(e) is False for e in d) for d in disjunctions)

    def assuming(self, *conditions: Bool) -> "Context":
        return context_of(self.conditions.union(conditions) - {True})

    def pin(self, fact: Polynomial, is_zero: bool) -> None:
        """Defines an atom that a fact leaves one value, as in a loop that runs once."""
        if (atom := fact.top) is None or atom in self.values:
            return
        scale, rest = fact.split(atom)
        if (fact.high == 0 and len(fact.atoms) == 1) or (is_zero and atom.level):
            self.solve(fact)
        elif atom.level and scale.high <= 0 and scale.top is not atom:
            second = scale * (atom.low + 1) + rest
            if self.inequalities.shows(-second - 1):
                self.solve(atom.alone - atom.low)

    def forget(self) -> None:
        self.polynomials.clear()
        self.truths.clear()

    def facts_of(self, condition: Condition) -> list[Polynomial]:
        comparison = unnegated(condition)
        assert isinstance(comparison, Comparison)
        excess = self.of(comparison.term) - comparison.bound
        if isinstance(comparison, AtMost):
            return [-excess if comparison is condition else excess - 1]
        if comparison is not condition:
            return [each - 1 for each in (excess, -excess) if self.inequalities.shows(each)]
        if excess.terms and excess not in self.inequalities.equations:
            self.inequalities.equations.append(excess)
        return [excess, -excess]

    def solve(self, zero: Polynomial) -> None:
        """Defines the highest atom of an equation by the others, if that can be done."""
        atom = (zero := zero.reduced() if zero.constant == 0 else zero).top
        if atom is None:
            return
        scale, rest = zero.split(atom)
        value = None if scale.top else (-rest).exactly_over(scale)
        if value is None:
            return
        self.values[atom] = value
        if isinstance(atom, Part) and atom.is_remainder and not value.terms:
            self.make_multiple(atom.dividend, atom.divisor)
        self.forget()

    def make_multiple(self, dividend: Polynomial, divisor: Polynomial) -> None:
        atom = dividend.top
        if atom is None or dividend != atom.alone or atom in divisor.all_atoms():
            zero = dividend - divisor * parts_of(dividend, divisor)[0].alone
            self.inequalities.add(-zero)
        elif divisor.low >= 1 and not is_address(atom.term):
            self.values[atom] = multiple_of(atom, divisor).alone * divisor

    def resolved(self, polynomial: Polynomial) -> Polynomial:
        for atom in polynomial.atoms if self.values else ():
            if atom in self.values:
                polynomial = polynomial.replaced(atom, self.resolved(self.values[atom]))
        return polynomial

    def of(self, term: Int) -> Polynomial:
        if isinstance(term, int):
            return number(term)
        if (found := self.polynomials.get(term)) is None:
            found = self.polynomials[term] = self.translated(term)
        return found

    def divided(self, dividend: Polynomial, divisor: Polynomial) -> tuple[Polynomial, Polynomial]:
        divided = self.inequalities.divided
        if self.values and dividend.constant and not divisor.top:
            quotient, remainder = divided(dividend - dividend.constant, divisor)
            if not self.resolved(remainder).terms:  # a whole number of units is rounded up
                more, remainder = divided(number(dividend.constant), divisor)
                return self.resolved(quotient) + more, remainder
        quotient, remainder = divided(dividend, divisor)
        return self.resolved(quotient), self.resolved(remainder)

    def translated(self, term: Term) -> Polynomial:
        match term:
            case Sum():
                parts = ((self.of(part).terms.items(), scale) for part, scale in term.parts)
                total = summed((m, n * scale) for own, scale in parts for m, n in own)
                shorter = self.resolved(with_remainders(total))
                return min(total, shorter, key=lambda each: len(each.terms)) + term.constant
            case Product():
                return math.prod(map(self.of, term.factors), start=ONE)
            case Clamp():
                return self.of(term.inner)
            case Division():
                both = self.divided(self.of(term.dividend), self.of(term.divisor))
                return both[isinstance(term, Remainder)]
            case Choice():
                if (truth := self.truth(term.condition)) is not None:
                    return self.of(term.then if truth else term.otherwise)
                return self.unsettled(term)
            case Table():
                mask = self.literals.masks.get(term.variable, -1)
                entries = {n for at, n in enumerate(term.entries) if mask >> at & 1}
                if len(entries) == 1:
                    return number(entries.pop())
            case Opaque():
                given = [self.of(each) for each in term.arguments]
                if not any(each.top for each in given):
                    numbers = tuple(each.constant for each in given)
                    return self.of(opaque(term.function, numbers, term.low, term.high))
        return self.resolved(leaf_of(term).alone)

    def unsettled(self, choice: Choice) -> Polynomial:
        """A choice between a size and that size with more is at least the size, which often saves
        splitting at it."""
        least = ZERO if level_of(choice) else self.least(choice)
        if not least.top or least.top is choice_of(choice):
            return self.resolved(choice_of(choice).alone)
        return least + self.resolved(excess_of(choice, least).alone)

    def least(self, term: Int) -> Polynomial:
        if not isinstance(term, Choice):
            return self.of(term)
        if (truth := self.truth(term.condition)) is not None:
            return self.least(term.then if truth else term.otherwise)
        if term.high < LARGE or is_address(term):
            return choice_of(term).alone
        a, b = self.least(term.then), self.least(term.otherwise)
        return b if (a - b).low >= 0 else a if (b - a).low >= 0 else choice_of(term).alone

    def truth(self, condition: Bool) -> bool | None:
        if condition not in self.truths:
            simpler = self.literals.simplified(condition)
            self.truths[condition] = simpler if isinstance(simpler, bool) else self.judged(simpler)
        return self.truths[condition]

    def judged(self, condition: Condition) -> bool | None:
        if isinstance(condition, Not):
            inner = self.truth(condition.inner)
            return None if inner is None else not inner
        if isinstance(condition, All):
            if any(self.truth(each) is False for each in condition.parts):
                return False
            return all(map(self.truth, condition.parts)) or None
        if not isinstance(condition, Comparison):
            return None
        excess, shows = self.of(condition.term) - condition.bound, self.inequalities.shows
        if isinstance(condition, AtMost):
            return True if shows(-excess) else False if shows(excess - 1) else None
        return (
            True if excess == ZERO else False if shows(excess - 1) or shows(-excess - 1) else None
        )


def unnegated(condition: Condition) -> Condition:
    return condition.inner if isinstance(condition, Not) else condition


def complexity(term: Term) -> tuple[bool, int]:
    """An equation that is solved first decides the form of the others."""
    is_linear = all(isinstance(part, Variable) for part, _ in linear_form(term)[1])
    return not is_linear, isinstance(term, Remainder) and not isinstance(term.divisor, int)


def is_equation(condition: Condition) -> bool:
    """An equation with the least value of a term is written as a bound."""
    is_at_end = isinstance(condition, AtMost) and condition.bound == condition.term.low
    return is_at_end or isinstance(condition, Equal)


context_of = lru_cache(maxsize=4096)(Context)
