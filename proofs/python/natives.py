"""The C functions that traced code may call. Any other is a gap, as it may not be pure."""

import math
from collections.abc import Callable
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

from kernspec.proofs.python import access, models
from kernspec.proofs.python.joining import for_each, value_by_value
from kernspec.proofs.python.objects import ATOMS, MAPPINGS, is_plain
from kernspec.proofs.python.operators import looked_up, run_natively, truth, understood
from kernspec.proofs.python.paths import Untraceable, current
from kernspec.proofs.python.values import (
    Number,
    OneOf,
    Real,
    Span,
    Stream,
    Symbolic,
    lifted,
    merged,
    picked,
    settled,
    term_of,
)
from kernspec.spec.terms import negate

MODELLED: dict[Any, Any] = {
    min: models.least,
    max: models.greatest,
    sum: models.total,
    all: models.every,
    any: models.some,
    abs: models.magnitude,
    divmod: models.quotient_and_remainder,
    map: models.mapped,
    filter: models.filtered,
    sorted: models.in_order,
    math.prod: models.product,
}
PURE = {
    *(int, float, str, round, pow, repr, format, chr, ord, bin, hex, issubclass),
    *(each for each in vars(math).values() if callable(each)),
}
# Methods that move items about and never look at them, but for the hash of a key.
CHANGING = {"append", "extend", "insert", "pop", "reverse", "clear", "update", "setdefault", "add"}
SHOWING = {"items", "keys", "values"}
READING = {"index", "count", "union", "intersection", "difference", "issubset", "isdisjoint"}


def purely(function: Any, *arguments: Any, **options: Any) -> Any:
    name = function.__name__

    def on_plain(*plain: Any) -> Any:
        if not is_plain(plain) or FunctionType in map(type, plain):
            raise Untraceable(f"{name}() of something with symbolic values or code in it")
        named = dict(zip(options, plain[len(arguments) :], strict=True))
        return run_natively(partial(function, **named), *plain[: len(arguments)])

    return value_by_value(f"{name}() of", on_plain, *arguments, *options.values())


def collected(kind: Any, *sources: Any, **entries: Any) -> Any:
    sources = tuple(map(picked, sources))
    items = (x if kind is dict and type(x) in MAPPINGS else access.each(x) for x in sources)
    result = kind(*items, **entries)
    return result if kind is tuple else current().own(result)


def whole_range(*ends: Any) -> Any:
    if is_plain(ends) or not 1 <= len(ends) <= 3:
        return range(*ends)
    start, stop, step = (0, *ends, 1) if len(ends) == 1 else (*ends, 1)[:3]
    step, first, last = settled(step, "a step that is"), term_of(start), term_of(stop)
    if first is None or last is None or type(step) is not int or step == 0:
        return purely(range, *ends)
    return Span(first, last, step)


def length(value: Any, /) -> Any:
    if type(value) is OneOf:
        return for_each(length, value)
    return len(understood(settled(value, "the length of")))


def type_test(test: Callable[..., Any], value: Any, /, *kinds: Any) -> Any:
    if type(value) is OneOf:
        return for_each(partial(type_test, test), value, *kinds)
    value = 0 if type(value) is Number else value  # any int has the same type
    if isinstance(value, Symbolic) or not is_plain(kinds) or len(kinds) > 1:
        raise Untraceable("a test of the type of a symbolic value")
    return test(value, *kinds)


def as_integer(*arguments: Any, **options: Any) -> Any:
    term = term_of(arguments[0]) if len(arguments) == 1 and not options else None
    return purely(int, *arguments, **options) if term is None else lifted(term)


def as_text(function: Any, *arguments: Any) -> Any:
    if len(arguments) != 1:
        return purely(function, *arguments)
    return access.formatted(arguments[0], ord(function.__name__[0]), "")


def is_finite(number: Any, /) -> Any:
    known = type(number) is Real and number.bits is not None
    return known or purely(math.isfinite, number)


def following(items: Any, /, *default: Any) -> Any:
    if type(items) is not Stream:
        raise Untraceable("next() of an iterator that the call has not made")
    return next(items, *default)


def backwards(items: Any, /) -> Stream:
    return Stream(reversed(understood(settled(items, "the reverse of"))))


def numbered(items: Any, /, start: Any = 0) -> Stream:
    return Stream(enumerate(access.each(items), settled(start, "a count from")))


def zipped(*columns: Any, strict: Any = False) -> Stream:
    return Stream(zip(*map(access.each, columns), strict=bool(strict)))


HANDLED: dict[Any, Callable[..., Any]] = {
    **{each: partial(purely, each) for each in PURE},
    **{kind: partial(collected, kind) for kind in (tuple, list, dict, set, frozenset)},
    **{function: partial(as_text, function) for function in (str, repr)},
    **{test: partial(type_test, test) for test in (type, isinstance)},
    bool: lambda value=False, /: truth(value),
    int: as_integer,
    len: length,
    range: whole_range,
    iter: access.each,
    partial: partial,
    next: following,
    reversed: backwards,
    enumerate: numbered,
    zip: zipped,
    math.isfinite: is_finite,
}


def call_method(method: Any, *arguments: Any, **options: Any) -> Any:
    """Of a built-in object."""
    owner, name = method.__self__, method.__name__
    kind = type(owner)
    if kind in MAPPINGS and name == "get" and 1 <= len(arguments) <= 2 and not options:
        return got(owner, *arguments)
    if kind in MAPPINGS and name in SHOWING:
        return method(*arguments, **options)
    if kind in (list, dict, set) and name == "copy":
        return current().own(method(*arguments, **options))
    if kind in (list, dict, set) and name in CHANGING:
        current().change(owner)
        if name in ("extend", "update"):
            arguments = tuple(collected(kind, each) for each in arguments)
        return method(*arguments, **options)
    if kind is str and name == "join" and len(arguments) == 1:
        pieces = [part for each in access.each(arguments[0]) for part in (owner, each)]
        return access.text(*pieces[1:])
    if is_plain(owner) and (kind in ATOMS or (kind is not ModuleType and name in READING)):
        understood(owner)
        return purely(method, *arguments, **options)
    raise Untraceable(f"a call to {method.__qualname__}, which is written in C")


def got(mapping: Any, key: Any, default: Any = None) -> Any:
    if is_plain(key):
        return mapping.get(key, default)
    found, value = looked_up(mapping.items(), key)
    return default if found is False else merged([(found, value), (negate(found), default)])
