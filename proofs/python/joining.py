"""Joining the paths of a call or an expression, so that they do not multiply with the caller's."""

from collections.abc import Callable, Sequence
from typing import Any

from kernspec.proofs.python.objects import Changeable, key_of
from kernspec.proofs.python.paths import Decision, Ended, Summary, current, explore, here
from kernspec.proofs.python.values import Number, OneOf, Truth, merged, picked, settled
from kernspec.spec.trace import Frame

NOTHING = object()  # what code returns if every input is stopped in it


def result_of(summary: Summary) -> Any:
    def below(returns: Sequence[tuple[tuple[Decision, ...], Any]], depth: int) -> Any:
        if len(returns) == 1:
            return returns[0][1]
        options = returns[0][0][depth].options
        ways: dict[int, list[tuple[tuple[Decision, ...], Any]]] = {}
        for each in returns:
            ways.setdefault(each[0][depth].taken, []).append(each)
        return merged([(options[taken], below(way, depth + 1)) for taken, way in ways.items()])

    return below(summary.returns, 0) if summary.returns else NOTHING


def resumed(frame: Frame, value: Any) -> Any:
    if frame.steps:
        current().record(frame, here())
    if value is NOTHING:
        raise Ended
    return value


def joined(site: object, code: Callable[[], Any]) -> Any:
    path = current()
    if site in path.session.apart:
        return code()
    summary = explore(path.session, site, code, path.known)
    return resumed(summary.frame, result_of(summary))


def joined_call(function: Any, arguments: tuple[Any, ...], code: Callable[[], Any]) -> Any:
    """A call never sees its caller's path, so it is followed once for the same arguments."""
    session = current().session
    session.spend()
    if function in session.apart:
        return code()
    try:
        key = key_of((function, arguments), session)
    except Changeable:
        return code()
    if key not in session.calls:
        summary = explore(session, function, code)
        session.calls[key] = arguments, summary.frame, result_of(summary)
    return resumed(*session.calls[key][1:])


def for_each(operation: Callable[..., Any], *operands: Any) -> Any:
    """The operation on each alternative of the operands that are a `OneOf`."""
    site = getattr(operation, "func", operation)  # the same for every partial application
    return joined(site, lambda: operation(*map(picked, operands)))


def value_by_value(use: str, operation: Callable[..., Any], *operands: Any) -> Any:
    """A pure operation that needs plain operands. It is a gap unless they have few values."""
    if not any(type(each) in (Number, Truth, OneOf) for each in operands):
        return operation(*[settled(each, use) for each in operands])
    return joined(use, lambda: operation(*[settled(each, use) for each in operands]))
