"""Paths through one call, and how they join again."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from kernspec.proofs.cpp.symbolic.memory import Contents, Joined
from kernspec.spec.terms import Bool, Condition, all_of, choose, negate
from kernspec.spec.terms.logic import branch
from kernspec.spec.terms.nodes import Among, Clamp, Equal, Sum, Variable

Inherited = Callable[[int], Contents | None]


class PathEnds(Exception):
    """Every input on the current path has stopped."""


class Path:
    __slots__ = ("conjunction", "guard", "values", "written")

    def __init__(self, guard: tuple[Bool, ...], written: dict[int, Contents]) -> None:
        self.guard = guard  # the branches taken since the call began
        self.written = written  # the objects changed since then, by number
        self.values: tuple[Any, ...] = ()  # what it carries to a block's phis, or returns
        self.conjunction: Bool | None = None

    @property
    def when(self) -> Bool:
        if self.conjunction is None:
            self.conjunction = all_of(self.guard)
        return self.conjunction

    def taking(self, condition: Bool) -> Path:
        return Path((*self.guard, condition), self.written.copy())

    def knowing(self, condition: Bool) -> Bool:
        """The condition, or its value if the branches taken plainly settle it."""
        if isinstance(condition, Among):
            possible = -1
            for taken in self.guard:
                if isinstance(taken, Among) and taken.variable is condition.variable:
                    possible &= taken.mask
            if not possible & condition.mask or not possible & ~condition.mask:
                return bool(possible & condition.mask)
        elif isinstance(condition, Condition):
            if condition in self.guard:
                return True
            if condition.negation in self.guard:
                return False
        return condition

    def pinned(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        """With a constant for each that the branches taken plainly leave one value.

        A callee does not see the path, so it would take an index to reach all of an object.
        """
        for taken in self.guard:
            if type(taken) is Equal and type(taken.term) is Variable:
                values = tuple(given(taken, each) for each in values)
        return values


def given(equation: Equal, value: Any) -> Any:
    if value is equation.term:
        return equation.bound
    if isinstance(value, Clamp | Sum) and len(operands := value.operands()) == 1:
        inner = given(equation, operands[0])
        return value.compute(inner) if isinstance(inner, int) else value
    return value


def select(condition: Bool, then: Any, otherwise: Any) -> Any:
    if then is otherwise:
        return then
    if isinstance(then, tuple):
        return tuple([select(condition, *pair) for pair in zip(then, otherwise, strict=True)])
    if isinstance(then, bool | Condition):
        return branch(condition, then, otherwise)
    return choose(condition, then, otherwise)


def join(paths: list[Path], inherited: Inherited, depth: int = 0) -> Path:
    """One path for several exclusive ones, whose guards agree up to `depth`."""
    if len(paths) == 1:
        return paths[0]
    first = paths[0].guard
    shortest = min(len(path.guard) for path in paths)
    while depth < shortest and all(path.guard[depth] is first[depth] for path in paths):
        depth += 1
    groups: dict[object, list[Path]] = {}
    for path in paths:
        groups.setdefault(path.guard[depth] if depth < len(path.guard) else path, []).append(path)
    joined = [join(group, inherited, depth + 1) for group in groups.values()]
    while len(joined) > 1:
        left, right = opposite_pair(joined, depth) or (len(joined) - 2, len(joined) - 1)
        joined[left] = join_two(joined[left], joined.pop(right), inherited, depth)
    return joined[0]


def opposite_pair(paths: list[Path], depth: int) -> tuple[int, int] | None:
    seen: dict[Bool, int] = {}
    for index, path in enumerate(paths):
        if depth < len(path.guard):
            if negate(path.guard[depth]) in seen:
                return seen[negate(path.guard[depth])], index
            seen[path.guard[depth]] = index
    return None


def join_two(left: Path, right: Path, inherited: Inherited, depth: int) -> Path:
    lefts, rights = left.guard[depth:], right.guard[depth:]
    if lefts and rights and lefts[0] is negate(rights[0]):
        is_left = lefts[0]
        rest = branch(is_left, all_of(lefts[1:]), all_of(rights[1:]))
    else:
        is_left, is_right = all_of(lefts), all_of(rights)
        rest = branch(is_left, True, is_right)
    written = left.written
    for number in written.keys() | right.written.keys():
        then, otherwise = written.get(number), right.written.get(number)
        if then is not otherwise:
            then, otherwise = then or inherited(number), otherwise or inherited(number)
            if then and otherwise and then is not otherwise:
                written[number] = Joined(is_left, then, otherwise)
            elif only := then or otherwise:  # made on one side, so unreachable on the other
                written[number] = only
    path = Path(left.guard[:depth] + (() if rest is True else (rest,)), written)
    path.values = select(is_left, left.values, right.values)
    return path
