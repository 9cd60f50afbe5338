"""The instances that one launch of a symbolic plan stands for."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce
from itertools import islice
from typing import Any, NamedTuple

from kernspec.proofs.algebra.polynomials import variables_in
from kernspec.proofs.algebra.rebuilding import Either, rebuilt
from kernspec.proofs.python.values import Number, OneOf, Truth, lifted, one_of
from kernspec.proofs.solving.prover import one_of as one_of_them
from kernspec.spec.terms import Bool, Condition, Term, Variable, both, negate
from kernspec.spec.terms.nodes import Among, Choice, Node, Not, Table

Decision = tuple[Node, int]  # a variable's value, or a condition's
IsPossible = Callable[[Bool], bool]
WAYS_A_VARIANT = 4  # several may lead to one, and some answers to more than others


class TooMany(Exception):
    pass


class Variant(NamedTuple):
    words: tuple[Any, ...]
    when: Bool
    decisions: tuple[Decision, ...]  # that `when` implies

    def of(self, term: Either) -> Either:
        """The same value where `when` holds."""
        return reduce(lambda each, decision: deciding(*decision)(each), self.decisions, term)


@cache
def deciding(known: Node, value: int) -> Callable[[Any], Any]:
    variables = variables_in(known)

    @cache
    def change(node: Node) -> Any:
        if node is known:
            return value
        if not variables <= variables_in(node):
            return node
        if isinstance(node, Table | Among):
            return node.compute(value) if node.variable is known else node
        return rebuilt(node, change)

    return lambda term: term if isinstance(term, int) else change(term)


def node_of(word: Any) -> Node | None:
    return word.term if type(word) is Number else word.condition if type(word) is Truth else None


def decided(word: Any, change: Callable[[Any], Any]) -> Any:
    if type(word) is OneOf:
        options = [(change(when), each) for when, each in word.alternatives]
        chosen = one_of([each for each in options if each[0] is True][:1] or options)
        return chosen if type(chosen) is OneOf else decided(chosen, change)
    return word if (node := node_of(word)) is None else lifted(change(node))


def question_of(word: Any) -> Node | None:
    """A variable or a condition that a word depends on; None if it is plain."""
    if type(word) is OneOf:
        return next(filter(is_node, (question_in(when) for when, _ in word.alternatives)), None)
    return None if (node := node_of(word)) is None else question_in(node)


def is_node(node: Node | None) -> bool:
    return node is not None


def question_in(node: Node | int) -> Node | None:
    if isinstance(node, Table | Among):
        return node.variable
    if isinstance(node, Not | Choice):
        return question_in(node.operands()[0])
    if isinstance(node, Term) and not isinstance(node, Variable):
        return next(filter(is_node, map(question_in, node.operands())))
    return None if isinstance(node, int) else node


def answers(question: Node, when: Bool, is_possible: IsPossible) -> Iterator[tuple[int, Bool]]:
    def among(values: Sequence[int]) -> Iterator[tuple[int, Bool]]:
        assert isinstance(question, Variable)
        first, last, half = values[0], values[-1], len(values) // 2
        holds = both(first <= question, question <= last) if half else question == first
        if is_possible(holds := both(when, holds)):
            yield from among(values[:half]) if half else [(first, holds)]
            yield from among(values[half:]) if half else ()

    if isinstance(question, Variable):
        yield from among(sorted(question.values) or range(question.low, question.high + 1))
    else:
        assert isinstance(question, Condition)
        sides = ((True, both(when, question)), (False, both(when, negate(question))))
        yield from (each for each in sides if is_possible(each[1]))


def ways_to(start: Variant, is_possible: IsPossible, room: int) -> Iterator[Variant]:
    """The answers to a question share the `room` for ways equally."""
    question = next(filter(is_node, map(question_of, start.words)), None)
    if question is None:
        yield start
        return
    possible = list(islice(answers(question, start.when, is_possible), room + 1))
    if len(possible) > room:
        raise TooMany
    for value, when in possible:
        words = tuple(decided(each, deciding(question, value)) for each in start.words)
        further = Variant(words, when, (*start.decisions, (question, value)))
        yield from ways_to(further, is_possible, room // len(possible))


def variants(words: tuple[Any, ...], is_possible: IsPossible, most: int) -> list[Variant]:
    """One for each tuple of plain values that the words may have."""
    found: dict[str, list[Variant]] = {}
    for way in ways_to(Variant(words, True, ()), is_possible, WAYS_A_VARIANT * most):
        found.setdefault(repr(way.words), []).append(way)
        if len(found) > most:
            raise TooMany
    return [joined(*each) for each in found.values()]


def joined(first: Variant, *others: Variant) -> Variant:
    known = [{(id(node), value) for node, value in each.decisions} for each in others]
    shared = (d for d in first.decisions if all((id(d[0]), d[1]) in each for each in known))
    return Variant(first.words, one_of_them([e.when for e in (first, *others)]), tuple(shared))
