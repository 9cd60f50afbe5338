"""Built-in functions that compare, add or call back, in Python that is traced in their place."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

Key = Callable[[Any], Any] | None


def extreme(sign: str, given: tuple[Any, ...], key: Key, default: Any) -> Any:
    if not given or (len(given) > 1 and default):
        raise TypeError
    items = tuple(given[0]) if len(given) == 1 else given
    if not items:
        if not default:
            raise ValueError
        return default[0]
    best, best_rank = items[0], items[0] if key is None else key(items[0])
    for item in items[1:]:
        rank = item if key is None else key(item)
        better = rank < best_rank if sign == "<" else rank > best_rank
        best, best_rank = (item, rank) if better else (best, best_rank)
    return best


def given_default(options: dict[str, Any]) -> tuple[Any, ...]:
    if any(name != "default" for name in options):
        raise TypeError
    return tuple(options.values())


def least(*given: Any, key: Key = None, **options: Any) -> Any:
    return extreme("<", given, key, given_default(options) if options else ())


def greatest(*given: Any, key: Key = None, **options: Any) -> Any:
    return extreme(">", given, key, given_default(options) if options else ())


def total(items: Iterable[Any], /, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


def product(items: Iterable[Any], /, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


def every(items: Iterable[Any], /) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def some(items: Iterable[Any], /) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def magnitude(number: Any, /) -> Any:
    return -number if number < 0 else number + 0


def quotient_and_remainder(dividend: Any, divisor: Any, /) -> tuple[Any, Any]:
    return dividend // divisor, dividend % divisor


def mapped(function: Callable[..., Any], items: Any, /, *others: Any) -> Iterator[Any]:
    return (function(*row) for row in zip(items, *others, strict=False))


def filtered(test: Key, items: Iterable[Any], /) -> Iterator[Any]:
    return (item for item in items if (item if test is None else test(item)))


def in_order(items: Iterable[Any], /, *, key: Key = None, reverse: bool = False) -> list[Any]:
    ranked: list[tuple[Any, Any]] = []
    for item in tuple(items):
        rank, at = item if key is None else key(item), len(ranked)
        while at and (ranked[at - 1][0] < rank if reverse else rank < ranked[at - 1][0]):
            at -= 1
        ranked.insert(at, (rank, item))
    return [item for _, item in ranked]
