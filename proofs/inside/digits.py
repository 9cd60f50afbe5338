"""Guesses which block and iteration touch a given address. Nothing here needs to be right: each
guess is put into the kernel's own terms, and proved there."""

from collections.abc import Collection, Mapping

from kernspec.proofs.algebra.context import Context
from kernspec.proofs.algebra.polynomials import (
    ATOMS,
    ZERO,
    Atom,
    Monomial,
    Part,
    Polynomial,
    over,
    parts_of,
    variables_in,
    with_remainders,
)
from kernspec.spec.terms import Int, Variable

SMALL = 1 << 15  # values of what is left for a block's threads to cover


def of_inputs(monomial: Monomial) -> Monomial:
    return tuple(rank for rank in monomial if not ATOMS[rank].level)


def along(whole: Polynomial, stride: Monomial) -> Polynomial:
    """What it multiplies a stride by."""
    own = ((m, n) for m, n in whole.terms.items() if of_inputs(m) == stride)
    return Polynomial({m[: len(m) - len(stride)]: n for m, n in own})


def depends_on(atom: Atom, variables: Collection[Variable]) -> bool:
    return bool(atom.level) and not variables_in(atom.term).isdisjoint(variables)


def apart(whole: Polynomial, variables: Collection[Variable]) -> tuple[Polynomial, Polynomial]:
    """The part that depends on some variables, and the rest."""
    ranks = {each.rank for each in whole.atoms if depends_on(each, variables)}
    own = Polynomial({m: n for m, n in whole.terms.items() if not ranks.isdisjoint(m)})
    return own, whole - own


def recombined(whole: Polynomial) -> Polynomial:
    """With n for d·(n / d) + n % d."""
    for atom in whole.atoms:
        if isinstance(atom, Part) and atom.is_remainder:
            quotient = parts_of(atom.dividend, atom.divisor)[0]
            other = whole.replaced(atom, atom.dividend - atom.divisor * quotient.alone)
            if quotient in whole.atoms and quotient not in other.atoms:
                return recombined(other)
    return whole


def guessed(
    context: Context,
    address: Polynomial,
    target: Polynomial,
    unknowns: Collection[Variable],
    others: Collection[Variable],
) -> dict[Variable, Int]:
    """Values of `unknowns` that take an address to the target, or so near that `others` can."""
    values: dict[Atom, Polynomial] = {}

    def solve(whole: Polynomial, wanted: Polynomial) -> None:
        own, rest = apart(whole, unknowns)
        inner, rest = apart(rest, others)
        left_to_others = {own: along(inner, own).high for own in map(of_inputs, inner.terms)}
        rest -= (
            (rest.constant + SMALL) % (2 * SMALL) - SMALL if inner.terms else 0
        )  # a field's offset
        wanted = with_remainders(recombined(wanted - rest))
        steps = [(atom, own.split(atom)[0]) for atom in own.atoms if depends_on(atom, unknowns)]
        for atom, step in sorted(steps, key=lambda e: (weight(e[1]), -e[0].level), reverse=True):
            digit = digit_of(context, wanted, step, left_to_others) if step.high > 0 else ZERO
            values.setdefault(atom, digit)
            wanted = with_remainders(wanted - digit * step)

    solve(address, target)
    done: set[Atom] = set()
    while parts := [each for each in values if isinstance(each, Part) and each not in done]:
        part = max(parts, key=lambda each: each.rank)
        quotient, remainder = parts_of(part.dividend, part.divisor)
        done |= {quotient, remainder}
        whole = part.divisor * values.get(quotient, ZERO) + values.get(remainder, ZERO)
        solve(part.dividend, whole)
    found = {atom.term: value for atom, value in values.items() if not isinstance(atom, Part)}
    return {each: recombined(found.get(each, ZERO)).term for each in unknowns}


def weight(step: Polynomial) -> tuple[int, int]:
    """Of two steps, the longer has more factors as a rule."""
    monomial = max(step.terms, key=len)
    return len(monomial), abs(step.terms[monomial])


def digit_of(
    context: Context, wanted: Polynomial, step: Polynomial, left_to_others: Mapping[Monomial, int]
) -> Polynomial:
    """A stride is any number, so only multiples of it count towards a step that has it."""
    lead = max(step.terms)
    usable = {
        monomial: n
        for monomial, n in wanted.terms.items()
        if (own := of_inputs(monomial)) == lead
        or not context.inequalities.shows(
            -along(Polynomial({monomial: n}), own) + left_to_others.get(own, -1)
        )
    }
    whole, rest = divmod(Polynomial(usable), step)
    units = (of_inputs(each) for each in rest.terms if over(lead, of_inputs(each)) is not None)
    unit = max(units, key=len, default=None)
    if unit is None:
        return whole
    own_terms = {m: n for m, n in rest.terms.items() if over(m, unit) is not None}
    return whole + context.divided(Polynomial(own_terms), step)[0]
