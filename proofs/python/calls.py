"""Calls, new objects and attributes in traced code."""

import inspect
from enum import EnumType
from functools import cache, cached_property, partial
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import attrs

from kernspec.proofs.python import natives
from kernspec.proofs.python.joining import for_each, joined, joined_call, value_by_value
from kernspec.proofs.python.objects import (
    by_class,
    is_generated,
    is_plain,
    is_understood,
    record_of,
    special_methods,
    was_made,
)
from kernspec.proofs.python.paths import CannotJoin, Untraceable, current, here
from kernspec.proofs.python.rewriting import traceable
from kernspec.proofs.python.values import OneOf, Stream, Symbolic, merged, picked

CachedFunction = type(cache(int))
ASYNCHRONOUS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def call(function: Any, /, *arguments: Any, **options: Any) -> Any:
    kind = type(function)
    if kind is FunctionType:
        return call_python(function, arguments, options)
    if kind is MethodType:
        return call(function.__func__, function.__self__, *arguments, **options)
    if kind is OneOf:
        return joined(call, lambda: call(picked(function), *arguments, **options))
    if isinstance(function, Symbolic):
        raise Untraceable(f"a call to {function.described}")
    if kind is BuiltinFunctionType or kind is type:
        if function in natives.MODELLED:
            return traceable(natives.MODELLED[function])(*arguments, **options)
        if function in natives.HANDLED:
            return natives.HANDLED[function](*arguments, **options)
        if function is getattr and len(arguments) == 2:
            return for_each(attribute, *arguments)
    if kind is BuiltinFunctionType:
        return natives.call_method(function, *arguments, **options)
    if isinstance(function, type):
        return construct(function, arguments, options)
    if kind is partial:
        return call(function.func, *function.args, *arguments, **function.keywords | options)
    if kind is CachedFunction:
        result = call(function.__wrapped__, *arguments, **options)
        if current().session.owners.get(id(result), (None, None))[1] is current():
            raise Untraceable("a cached result that can be changed")
        return result
    if type(method := member_of(kind, "__call__")) is FunctionType:
        return call(method, function, *arguments, **options)
    raise Untraceable(f"a call to a {kind.__name__}")


def call_python(function: FunctionType, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if function is attrs.evolve or (function.__name__ == "_replace" and is_generated(function)):
        return evolved(*arguments, **options)
    flags, twin = function.__code__.co_flags, traceable(function)
    if flags & ASYNCHRONOUS:
        raise Untraceable("an asynchronous function")
    if flags & inspect.CO_GENERATOR:
        return Stream(twin(*arguments, **options))
    given = (arguments, tuple(options.items()))
    return joined_call(function, given, lambda: twin(*arguments, **options))


def evolved(original: Any, /, **changes: Any) -> Any:
    if type(original) is OneOf:
        return for_each(partial(evolved, **changes), original)
    record = None if isinstance(original, Symbolic) else record_of(type(original))
    if record is None:
        raise Untraceable("a copy of something that is not a plain record")
    fields = {name: getattr(original, name) for name in record.fields}
    return construct(type(original), (), fields | changes)


def construct(kind: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    path, record = current(), record_of(kind)
    if isinstance(kind, EnumType):
        return natives.purely(kind, *arguments, **options)
    if issubclass(kind, BaseException) and not special_methods(kind) & {"__init__", "__new__"}:
        return kind(*arguments, **options)
    initialiser = member_of(kind, "__init__")
    by_hand = type(kind) is type and not is_generated(initialiser)
    if not is_understood(kind) or not (record or (by_hand and kind.__new__ is object.__new__)):
        raise Untraceable(f"a new {kind.__name__}, whose class is not a plain one")
    if (record is None or record.compared is None) and path.depth:
        raise CannotJoin(path.site)  # a shared result would make two such objects one
    made = kind(*arguments, **options) if record else object.__new__(kind)
    path.session.records[id(made)] = made, here()
    if record is None or record.compared is None or not record.frozen:
        path.own(made)
    if record is None:
        call(initialiser, made, *arguments, **options)
    return made


@by_class
def member_of(kind: type, name: str) -> Any:
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)


@by_class
def is_stored(kind: type, name: str) -> bool:
    """Whether getting the attribute runs no code that the target has written."""
    getter = member_of(type(member_of(kind, name)), "__get__")
    looks_up = special_methods(kind) & {"__getattr__", "__getattribute__"}
    computed = isinstance(member_of(kind, name), property | cached_property)
    return not looks_up and not computed and is_generated(getter)


def attribute(value: Any, name: str) -> Any:
    kind = type(value)
    if kind is OneOf:
        return attribute_of_each(value, name)
    if isinstance(value, Symbolic):
        return value_by_value(f".{name} of", partial(attribute, name=name), value)
    if name.startswith("__") and name != "__name__":
        raise Untraceable(f"the attribute {name}")
    member = member_of(kind, name)
    if type(member) is property:
        return call(member.fget, value)
    if type(member) is cached_property:
        return call(member.func, value) if was_made(value) else getattr(value, name)
    # attrs computes a cached property of a class with slots in a __getattr__ of its own.
    if is_stored(kind, name) and (member_of(kind, "__getattr__") is None or is_plain(value)):
        return getattr(value, name)
    raise Untraceable(f"the attribute {name}, which a {kind.__name__} computes in its own way")


def attribute_of_each(choice: OneOf, name: str) -> Any:
    """A method is followed once, for all the alternatives together."""
    values = [value for _, value in choice.alternatives]
    kind = type(values[0])
    if all(type(each) is kind for each in values) and not issubclass(kind, Symbolic | type):
        member = member_of(kind, name)
        shadowed = any(name in getattr(each, "__dict__", ()) for each in values)
        if type(member) is FunctionType and not shadowed and is_stored(kind, name):
            return MethodType(member, choice)
        if is_stored(kind, name) and all(hasattr(each, name) for each in values):
            return merged([(when, attribute(each, name)) for when, each in choice.alternatives])
    return for_each(partial(attribute, name=name), choice)
