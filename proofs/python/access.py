"""Items, iteration and text, on values of which some may be symbolic."""

import math
import operator
from collections.abc import Callable
from enum import EnumType
from functools import partial
from itertools import islice
from typing import Any

from kernspec.proofs.python.joining import for_each, value_by_value
from kernspec.proofs.python.objects import MAPPINGS, is_plain
from kernspec.proofs.python.operators import looked_up, run_natively, understood
from kernspec.proofs.python.paths import Untraceable, current
from kernspec.proofs.python.values import (
    Number,
    OneOf,
    Real,
    Span,
    Stream,
    Symbolic,
    Text,
    Truth,
    alternatives,
    has_few_values,
    picked,
    settled,
)
from kernspec.spec.terms import low, negate
from kernspec.spec.terms.cases import cases

CONVERSIONS: dict[int, Callable[[object], str]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
FEW_CHOICES, FEW_TEXTS = 8, 64  # of one number, and of a whole text that stays exact
EXAMPLES = {Number: 0, Truth: False, Real: 0.0, Text: ""}  # to try a format on


def item(collection: Any, key: Any) -> Any:
    kind = type(collection)
    if kind is OneOf:
        return for_each(partial(item, key=key), collection)
    if isinstance(collection, Symbolic):
        raise Untraceable(f"an item of {collection.described}")
    if type(key) is slice:
        ends = (key.start, key.stop, key.step)
        return value_by_value("a slice that ends at", partial(sliced, collection), *ends)
    if is_plain(key):
        return understood(collection)[key]
    if kind in MAPPINGS:
        found, value = looked_up(collection.items(), key)
        current().raise_if(negate(found), KeyError)
        return value
    if isinstance(understood(collection), tuple | list) and type(key) is Number:
        positions = range(-len(collection) if low(key.term) < 0 else 0, len(collection))
        found, value = looked_up([(at, collection[at]) for at in positions], key)
        current().raise_if(negate(found), IndexError)
        return value
    return value_by_value("an index that is", partial(operator.getitem, collection), key)


def sliced(collection: Any, *ends: Any) -> Any:
    return run_natively(operator.getitem, collection, slice(*ends))


def changed(target: Any) -> Any:
    """The object whose attribute or item is about to be set."""
    target = settled(target, "a change to")
    current().change(target)
    return target


def plain_key(key: Any) -> Any:
    return settled(key, "a hash or an index of")


def each(iterable: Any) -> Any:
    iterable = picked(iterable)
    if type(iterable) is Stream or type(iterable) is Span:
        return iter(iterable)
    if not isinstance(iterable, Symbolic | EnumType):
        understood(iterable)
    return Stream(iter(iterable))


def next_round(test: Any) -> Any:
    """Of a `while` loop."""
    current().session.spend()
    return test


def subject(value: Any) -> Any:
    """Of a `match`, whose patterns test types and identity."""
    value = settled(value, "a match on")
    if not is_plain(value):
        raise Untraceable("a match on something with symbolic values in it")
    return value


def has_few_choices(value: Any) -> bool:
    if type(value) is Number and has_few_values(value.term):
        return len(list(islice(cases(value.term), FEW_CHOICES + 1))) <= FEW_CHOICES
    return type(value) is Truth


def formatted(value: Any, conversion: int, specification: Any) -> Any:
    """One field of an f-string."""
    specification = settled(specification, "a format made of")
    if is_plain(value):
        shown = CONVERSIONS[conversion](value) if conversion in CONVERSIONS else value
        return format(shown, specification)
    if type(value) is OneOf:
        return for_each(formatted, value, conversion, specification)
    if has_few_choices(value):
        spell = partial(formatted, conversion=conversion, specification=specification)
        return value_by_value("text made of", spell, value)
    if specification.endswith("c"):
        raise Untraceable("a character made of a symbolic value")
    format("" if conversion in CONVERSIONS else EXAMPLES.get(type(value), ()), specification)
    return Text()


def text(*pieces: Any) -> Any:
    """The pieces, joined. A choice among plain texts stays exact, as it may name something."""
    choices = [piece for piece in pieces if type(piece) is not str]
    if not choices:
        return "".join(pieces)
    options = [option for piece in choices for _, option in alternatives(piece)]
    if not all(type(option) in (str, Text) for option in options):
        raise Untraceable("a join of things that may not be texts")
    is_few = len(choices) == 1 or math.prod(len(alternatives(e)) for e in choices) <= FEW_TEXTS
    if is_few and all(type(option) is str for option in options):
        return for_each(text, *pieces)
    return Text()
