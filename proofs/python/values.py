"""The values that stand for many, and how the results of several paths become one.

Traced code works on them through `operations`. Anything else that tries to look at one, such as
a C function, meets the methods of `Symbolic`, and that is a gap.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn

from kernspec.proofs.python.paths import Untraceable, current
from kernspec.spec.ops.vocabulary import bits_float
from kernspec.spec.terms import Bool, Condition, Int, Term, any_of, both, choose, negate
from kernspec.spec.terms.cases import cases
from kernspec.spec.terms.logic import branch
from kernspec.spec.terms.nodes import Choice, Table

Alternatives = list[tuple[Bool, Any]]  # at most one condition holds


def refusing(what: str) -> Callable[..., NoReturn]:
    def method(self: Symbolic, *_: object) -> NoReturn:
        raise Untraceable(f"{what} {self.described}")

    return method


class Symbolic:
    __slots__ = ()
    described = "a symbolic value"
    __bool__ = refusing("the truth of")
    __hash__ = refusing("a hash of")
    __index__ = __int__ = refusing("an index or a plain int made of")
    __float__ = refusing("a float made of")
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = refusing("a C function that compares")
    __repr__ = __str__ = __format__ = refusing("text made of")
    __contains__ = __getitem__ = __call__ = refusing("this use of")

    def __iter__(self) -> Iterator[Any]:
        raise Untraceable(f"iteration over {self.described}")


class Number(Symbolic):
    """An `int`, and never a `bool`."""

    __slots__ = ("term",)
    described = "a symbolic integer"

    def __init__(self, term: Term) -> None:
        self.term = term

    def __bool__(self) -> bool:  # type: ignore[override]
        return current().decide(self.term != 0)


class Truth(Symbolic):
    __slots__ = ("condition",)
    described = "a symbolic bool"

    def __init__(self, condition: Condition) -> None:
        self.condition = condition

    def __bool__(self) -> bool:  # type: ignore[override]
        return current().decide(self.condition)


class Real(Symbolic):
    """A `float`. With `bits` it is that finite, non-negative f32; without, any float at all."""

    __slots__ = ("bits",)
    described = "a symbolic float"

    def __init__(self, bits: Int | None = None) -> None:
        self.bits = bits

    def __bool__(self) -> bool:  # type: ignore[override]
        if self.bits is None:
            raise Untraceable("a test of a float that was computed from symbolic values")
        return current().decide(self.bits != 0)


class Text(Symbolic):
    """Some `str`: enough for the message of a refusal."""

    __slots__ = ()
    described = "a text with symbolic values in it"


class OneOf(Symbolic):
    """One of some objects, none of which is a `OneOf`."""

    __slots__ = ("alternatives",)

    def __init__(self, alternatives: Alternatives) -> None:
        self.alternatives = alternatives

    def __bool__(self) -> bool:  # type: ignore[override]
        return bool(picked(self))

    def __iter__(self) -> Iterator[Any]:
        items: Iterator[Any] = iter(picked(self))
        return items


class Span(Symbolic):
    """A `range`. A loop over it forks at every round."""

    __slots__ = ("start", "step", "stop")
    described = "a range with symbolic ends"

    def __init__(self, start: Int, stop: Int, step: int) -> None:
        self.start, self.stop, self.step = start, stop, step

    def __iter__(self) -> Iterator[Any]:
        return Stream(self.rounds())

    def rounds(self) -> Iterator[Any]:
        at = self.start
        while current().decide(at < self.stop if self.step > 0 else at > self.stop):
            yield lifted(at)
            at = at + self.step


class Stream(Symbolic):
    """An iterator. To take an item is to change it."""

    __slots__ = ("items",)
    described = "an iterator"

    def __init__(self, items: Iterator[Any]) -> None:
        self.items = items
        current().own(self)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        path = current()
        path.change(self)
        path.session.spend()
        return next(self.items)


def lifted(term: Int | Bool) -> Any:
    """A term as traced code sees it."""
    if isinstance(term, int):
        return term
    return Number(term) if isinstance(term, Term) else Truth(term)


def real(bits: Int) -> Any:
    """The non-negative f32 with these bits, as traced code sees it."""
    return bits_float(bits) if isinstance(bits, int) else Real(bits)


def term_of(value: Any) -> Int | None:
    """Of an integer or a bool."""
    kind = type(value)
    if kind is Number:
        return value.term  # type: ignore[no-any-return]
    if kind is int or kind is bool:
        return int(value)
    return choose(value.condition, 1, 0) if kind is Truth else None


def condition_of(value: Truth | bool) -> Bool:
    return value if isinstance(value, bool) else value.condition


def alternatives(value: Any) -> Alternatives:
    return value.alternatives if type(value) is OneOf else [(True, value)]


def picked(value: Any) -> Any:
    """Forks among the alternatives of a `OneOf`."""
    if type(value) is not OneOf:
        return value
    return value.alternatives[current().choose([when for when, _ in value.alternatives])][1]


def settled(value: Any, use: str) -> Any:
    """Forks until the value is a plain one. `use` names what needs that, should it have many."""
    value = picked(value)
    if type(value) is Truth:
        return bool(value)
    if type(value) is Number and has_few_values(value.term):
        options = list(cases(value.term))
        return options[current().choose([when for when, _ in options])][1]
    if isinstance(value, Symbolic):
        raise Untraceable(f"{use} {value.described}")
    return value


def has_few_values(term: Int) -> bool:
    if isinstance(term, Choice):
        return has_few_values(term.then) and has_few_values(term.otherwise)
    return isinstance(term, int | Table)


def merged(options: Sequence[tuple[Bool, Any]]) -> Any:
    """One value for several. One of the conditions must hold wherever the value is used."""
    *others, (_, last) = options
    if all(value is last for _, value in others):
        return last
    kinds = {type(value) for _, value in options}
    if kinds <= {int, Number}:
        term: Any = term_of(last)
        for when, value in reversed(others):
            term = choose(when, value.term if type(value) is Number else value, term)
        return lifted(term)
    if kinds <= {bool, Truth}:
        condition = condition_of(last)
        for when, value in reversed(others):
            condition = branch(when, condition_of(value), condition)
        return lifted(condition)
    if kinds == {tuple} and all(len(value) == len(last) for _, value in others):
        columns = ([(when, value[at]) for when, value in options] for at in range(len(last)))
        return tuple(map(merged, columns))
    return one_of(
        (both(when, inner), each) for when, value in options for inner, each in alternatives(value)
    )


def one_of(options: Iterable[tuple[Bool, Any]]) -> Any:
    groups: dict[object, tuple[list[Bool], Any]] = {}
    for when, value in options:
        key = (type(value), value) if type(value) in (str, int) else id(value)
        groups.setdefault(key, ([], value))[0].append(when)
    found = [(any_of(conditions), value) for conditions, value in groups.values()]
    possible = [each for each in found if each[0] is not False] or found[:1]
    return OneOf(possible) if possible[1:] else possible[0][1]


def opposite(value: Truth | bool) -> Any:
    return lifted(negate(condition_of(value)))
