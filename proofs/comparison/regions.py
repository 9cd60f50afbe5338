"""A region of inputs in a few words: the simple conditions that Z3 shows all of it to meet."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kernspec.proofs.cases import Speller
from kernspec.proofs.solving.encoding import GLANCING, INTEGERS
from kernspec.proofs.solving.implied import name_of
from kernspec.proofs.solving.smt import Outcome, is_impossible, solve
from kernspec.proofs.solving.space import ARCHITECTURE
from kernspec.spec.terms import Bool, Int, Variable, all_of, any_of, both, negate
from kernspec.spec.terms.arithmetic import linear_form
from kernspec.spec.terms.logic import among
from kernspec.spec.terms.nodes import AtMost, Comparison, Remainder, Valuation, nodes_under


class Guess(NamedTuple):
    subject: str
    relation: str  # "<=", ">=", "!=", "in", or "" if the subject says it all
    value: int = 0


def guesses(region: Bool, inputs: Mapping[str, Int]) -> Iterator[tuple[Guess, Bool]]:
    """From the comparisons that the region's own condition makes."""
    listed: dict[str, list[Bool]] = {}
    for node in nodes_under(region):
        if isinstance(node, Variable) and node.values and node.name != ARCHITECTURE:
            term = inputs.get(node.name, node)
            if node.name[0] == "$" or node.name in inputs:
                for value in node.values:
                    yield Guess(node.name, "!=", value), other_than(node, term, value)
        if not isinstance(node, Comparison):
            continue
        term, bound = node.term, node.bound
        if (name := name_of(term)) and name[0] != "$" and isinstance(node, AtMost):
            yield Guess(name, "<=", bound), node
            yield Guess(name, ">=", bound + 1), negate(node)
            if bound == term.low:  # a test for the least value is written as a bound
                yield Guess(name, "!=", bound), negate(node)
                listed.setdefault(name, []).append(node)
        elif name and name[0] != "$":
            yield Guess(name, "!=", bound), negate(node)
            listed.setdefault(name, []).append(node)
        elif isinstance(term, Remainder) and isinstance(term.divisor, int) and bound == 0:
            if name := name_of(term.dividend):
                yield Guess(f"{name} % {term.divisor} == 0", ""), node
                yield Guess(f"{name} % {term.divisor} != 0", ""), negate(node)
        elif bound == 0 and not isinstance(node, AtMost):
            match [(name_of(part), scale) for part, scale in linear_form(term)[1]]:
                case [(left, 1), (right, -1)] if left and right:
                    yield Guess(f"{left} == {right}", ""), node
                    yield Guess(f"{left} != {right}", ""), negate(node)
    flags = [name for name in inputs if name.endswith("_quantized")]
    if flags[1:]:
        either = f"{' or '.join(name.removesuffix('_quantized') for name in flags)} is quantized"
        yield Guess(f"({either})", ""), any_of(inputs[name] == 1 for name in flags)
    yield from ((Guess(name, "in"), any_of(each)) for name, each in listed.items() if each)


def other_than(variable: Variable, term: Int, value: int) -> Bool:
    if term is variable:  # of the environment, which the inputs do not list
        return among(variable, sum(1 << at for at, n in enumerate(variable.values) if n != value))
    return term != value


def implied(region: Bool, candidates: Mapping[Guess, Bool]) -> dict[Guess, Bool]:
    kept = dict(candidates)
    while kept:
        model = solve(both(region, negate(all_of(kept.values()))), GLANCING)
        if model is Outcome.IMPOSSIBLE:
            break
        held = {} if isinstance(model, Outcome) else {g: c for g, c in kept.items() if model(c)}
        kept = held if len(held) < len(kept) else {}
    return kept


def in_words(
    region: Bool, usual: Bool, example: Valuation, inputs: Mapping[str, Int], speller: Speller
) -> str:
    """What all `usual` inputs meet is left out."""
    offered = dict(guesses(region, inputs))
    held = implied(region, {guess: each for guess, each in offered.items() if example(each)})
    news = held.keys() - implied(usual, held).keys()
    words = []
    subjects = dict.fromkeys(guess.subject for guess in held if guess in news)
    told = {
        name: all_of(held[guess] for guess in held if guess.subject == name) for name in subjects
    }
    for subject in sorted(told, key=lambda name: (Guess(name, "in") in held, name in inputs)):
        others = (each for name, each in told.items() if name != subject)
        if is_impossible(all_of([*others, negate(told[subject])]), INTEGERS):
            del told[subject]
    for subject in told:
        own = [guess for guess in held if guess.subject == subject]
        options = [guess for guess in offered if guess.subject == subject]
        words += about(subject, own, [g for g in own if g in news], options, speller)
    return " and ".join(dict.fromkeys(words)) or "(no simple condition narrows it down)"


def about(
    name: str, held: list[Guess], news: list[Guess], offered: list[Guess], speller: Speller
) -> list[str]:
    if not held[0].relation:
        return [name]
    excluded = {guess.value for guess in held if guess.relation == "!="}
    if name[0] == "$":
        return [f"{name} is {'set' if 0 in excluded else 'unset'}"]
    values = speller.space.axes[name].values
    least = max([values[0], *(guess.value for guess in held if guess.relation == ">=")])
    most = min([values[-1], *(guess.value for guess in held if guess.relation == "<=")])
    if not isinstance(values, range) or Guess(name, "in") in held:
        named = {g.value for g in offered if g.relation == "!="}
        left = sorted(each for each in named - excluded if least <= each <= most)
        texts = [speller.text(name, each) for each in left]
        return [f"{name} in ({', '.join(texts)})" if texts[1:] else f"{name} == {texts[0]}"]
    if least == most:
        return [f"{name} == {speller.text(name, least)}"]
    ends = [Guess(name, ">=", least), Guess(name, "<=", most)]
    shown = [
        *(g for g in ends if g in news),
        *(g for g in news if least <= g.value <= most and g.relation == "!="),
    ]
    return [f"{name} {each.relation} {speller.text(name, each.value)}" for each in shown]
