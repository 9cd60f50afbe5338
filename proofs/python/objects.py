"""What the front end can know of an object: its parts, and whether it can change."""

import dataclasses
from collections.abc import Callable, Iterable
from enum import Enum
from functools import cache, partial
from types import BuiltinFunctionType, FunctionType, MappingProxyType, MethodType
from typing import Any, Generic, NamedTuple, TypeVar, cast

import attrs

from kernspec.proofs.python.paths import Session, current
from kernspec.proofs.python.values import Number, OneOf, Real, Span, Symbolic, Text, Truth

ATOMS = frozenset({int, bool, float, str, bytes, type(None), range, slice})
MAPPINGS = frozenset({dict, MappingProxyType})
COLLECTIONS = frozenset({tuple, list, set, frozenset})
VIEWS = frozenset(map(type, ({}.keys(), {}.values(), {}.items())))
BUILT_IN = {object, type, FunctionType, Generic, *ATOMS, *MAPPINGS, *COLLECTIONS, *VIEWS}
IMMUTABLE_TYPE = 1 << 8  # the flag of a class that is written in C
FACTORIES = (dict, list, set, tuple, frozenset)
# Special methods that cannot bear on what a dispatcher decides, or that are traced.
HARMLESS = frozenset(
    {"__init__", "__call__", "__repr__", "__str__", "__getstate__", "__annotate_func__"}
)


Function = TypeVar("Function", bound=Callable[..., Any])


def by_class(function: Function) -> Function:
    """`functools.cache`, whose own signature does not admit classes."""
    return cast(Function, cache(function))


class Record(NamedTuple):
    """A class whose generated constructor does nothing but store its arguments."""

    fields: tuple[str, ...]
    frozen: bool
    compared: tuple[str, ...] | None  # None if it is compared by identity


def is_generated(function: object) -> bool:
    code = getattr(function, "__code__", None)
    library = getattr(function, "__globals__", {}).get("__name__", "").partition(".")[0]
    return (
        code is None
        or code.co_filename.startswith(("<attrs", "<string>"))
        or library in ("attr", "collections", "dataclasses", "enum", "typing")
    )


@by_class
def special_methods(kind: type) -> frozenset[str]:
    """Those written by hand, which Python would call without the front end seeing it."""
    members = (each for base in kind.__mro__ for each in vars(base).items())
    return frozenset(
        name
        for name, member in members
        if (isinstance(member, property) and member.fset)
        or (name.startswith("__") and not is_generated(getattr(member, "__func__", member)))
    )


@by_class
def is_understood(kind: type) -> bool:
    """Whether what Python does with such an object by itself is pure, and blind to its fields."""
    built_in = (base for base in kind.__mro__ if base.__flags__ & IMMUTABLE_TYPE)
    return special_methods(kind) <= HARMLESS and all(base in BUILT_IN for base in built_in)


@by_class
def record_of(kind: Any) -> Record | None:
    if special_methods(kind) & {"__init__", "__new__", "__attrs_post_init__", "__post_init__"}:
        return None
    if issubclass(kind, tuple):
        return Record(kind._fields, True, kind._fields) if hasattr(kind, "_fields") else None
    if attrs.has(kind):
        fields: Any = attrs.fields(kind)
        factories = [getattr(each.default, "factory", dict) for each in fields]
        plain = not any(each.validator or each.converter or each.eq_key for each in fields)
        compared = tuple(each.name for each in fields if each.eq)
        frozen = kind.__setattr__.__name__ == "_frozen_setattrs"
    elif dataclasses.is_dataclass(kind):
        fields = dataclasses.fields(kind)
        factories = [f.default_factory for f in fields if callable(f.default_factory)]
        plain, frozen = True, vars(kind).get("__dataclass_params__").frozen  # type: ignore[union-attr]
        compared = tuple(each.name for each in fields if each.compare)
    else:
        return None
    if not plain or any(each not in FACTORIES for each in factories):
        return None
    by_identity = equals_only_itself(kind)
    return Record(tuple(each.name for each in fields), frozen, None if by_identity else compared)


def equals_only_itself(kind: Any) -> bool:
    return kind.__eq__ is object.__eq__


def was_made(value: object) -> bool:
    """By the traced code, or as its input. No other object can hold a symbolic value."""
    session = current().session
    return id(value) in session.records or id(value) in session.owners


def parts(value: Any) -> Iterable[Any]:
    kind = type(value)
    if kind in COLLECTIONS or kind in VIEWS or isinstance(value, tuple):
        return value  # type: ignore[no-any-return]
    if kind in MAPPINGS:
        return value.values()  # type: ignore[no-any-return]
    if kind is slice:
        return value.start, value.stop, value.step
    if kind is MethodType or kind is BuiltinFunctionType:
        return (value.__self__,)
    if kind is partial:
        return value.func, value.args, value.keywords
    if kind in ATOMS or not was_made(value):
        return ()
    slots = (name for base in kind.__mro__ for name in getattr(base, "__slots__", ()))
    held = [getattr(value, name, None) for name in slots if not name.startswith("__")]
    return [*held, *getattr(value, "__dict__", {}).values()]


def is_plain(value: Any) -> bool:
    """Whether no symbolic value is in it."""
    return not isinstance(value, Symbolic) and all(map(is_plain, parts(value)))


def has_identity(value: object) -> bool:
    """Whether `is` tells the same of it in a trace as in a plain run."""
    if value is None or isinstance(value, bool | Enum | type):
        return True
    copied = type(value) in ATOMS or isinstance(value, Symbolic | tuple | MethodType)
    return not copied and not was_made(value)


class Changeable(Exception):
    """A value has no key."""


def key_of(value: Any, session: Session) -> object:
    """Equal for values that no traced code can tell apart, now or later."""
    kind = type(value)
    if kind is Number:
        return "number", value.term.serial
    if kind is int or kind is str or value is None:
        return value
    if kind is tuple:
        return kind, *[key_of(each, session) for each in value]
    if kind is Truth:
        return "truth", value.condition.serial
    if kind is OneOf:
        return kind, *[(id(when), key_of(each, session)) for when, each in value.alternatives]
    if kind is bool or kind is float:
        return kind, repr(value)
    if kind is Real:
        return kind, value.bits is None or id(value.bits)
    if kind is MethodType:
        return kind, key_of(value.__func__, session), key_of(value.__self__, session)
    if kind is Text or kind is Span:
        return "object", id(value)
    owned = session.owners.get(id(value))
    if (owned and owned[1].active) or kind in VIEWS or (owned and kind is FunctionType):
        raise Changeable
    if id(value) in session.records and not owned and (record := record_of(kind)):
        return kind, *[key_of(getattr(value, name), session) for name in record.fields]
    for part in parts(value):
        key_of(part, session)
    return "object", id(value)
