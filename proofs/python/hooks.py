"""All that rewritten code calls. A thunk stands for an operand that Python may not evaluate."""

from collections.abc import Callable
from typing import Any, NoReturn

from kernspec.proofs.python.access import (
    changed,
    each,
    formatted,
    item,
    next_round,
    plain_key,
    subject,
    text,
)
from kernspec.proofs.python.calls import attribute, call
from kernspec.proofs.python.joining import joined
from kernspec.proofs.python.operators import (
    arithmetic,
    compared,
    contained,
    identical,
    truth,
    unary,
    updated,
)
from kernspec.proofs.python.paths import Untraceable, current
from kernspec.proofs.python.values import Stream, Truth, opposite, picked

__all__ = [
    "Stream",
    "arithmetic",
    "attribute",
    "call",
    "changed",
    "each",
    "formatted",
    "item",
    "joined",
    "next_round",
    "picked",
    "plain_key",
    "subject",
    "text",
    "truth",
    "unary",
    "updated",
]
Thunk = Callable[[], Any]


def gap(reason: str) -> NoReturn:
    raise Untraceable(reason)


def own(made: Any) -> Any:
    return current().own(made)


def comparison(name: str, left: Any, right: Any) -> Any:
    if name in ("is", "is not", "in", "not in"):
        result = (identical if name.startswith("is") else contained)(left, right)
        return opposite(result) if "not" in name else result
    return compared(name, left, right)


def chain(site: object, left: Any, name: str, operand: Thunk, *rest: Any) -> Any:
    right = operand()
    result = comparison(name, left, right)
    return both(site, result, lambda: chain(site, right, *rest)) if rest else result


def conditional(site: object, test: Any, then: Thunk, otherwise: Thunk) -> Any:
    test = truth(test)
    if type(test) is not Truth:
        return then() if test else otherwise()
    return joined(site, lambda: then() if test else otherwise())


def both(site: object, left: Any, right: Thunk) -> Any:
    return conditional(site, left, right, lambda: False if type(left) is Truth else left)


def either(site: object, left: Any, right: Thunk) -> Any:
    return conditional(site, left, lambda: True if type(left) is Truth else left, right)
