"""Terms made again from other operands."""

from collections.abc import Callable, Mapping
from functools import cache, reduce
from typing import Any, TypeVar

from kernspec.proofs.algebra.polynomials import variables_in
from kernspec.spec.terms import (
    Bool,
    Int,
    add,
    all_of,
    at_most,
    choose,
    clamp,
    divide,
    equal,
    multiply,
    negate,
    remainder,
)
from kernspec.spec.terms.arithmetic import opaque
from kernspec.spec.terms.nodes import (
    All,
    AtMost,
    Choice,
    Clamp,
    Equal,
    Node,
    Not,
    Opaque,
    Product,
    Quotient,
    Remainder,
    Sum,
)

Either = TypeVar("Either", Int, Bool)


def rebuilt(node: Node, change: Callable[[Any], Any]) -> Any:
    """With each operand changed. An enumeration is left as it is."""
    old = node.operands()
    new: list[Any] = [each if isinstance(each, int) else change(each) for each in old]
    if all(a is b for a, b in zip(old, new, strict=True)):
        return node
    match node:
        case Sum():
            scaled = (multiply(part, n) for part, (_, n) in zip(new, node.parts, strict=True))
            return reduce(add, [node.constant, *scaled])
        case Product():
            return reduce(multiply, new)
        case Quotient() | Remainder():
            return (divide if isinstance(node, Quotient) else remainder)(*new)
        case Clamp():
            return clamp(new[0], node.low, node.high)
        case Choice():
            return choose(*new)
        case Opaque():
            return opaque(node.function, tuple(new), node.low, node.high)
        case AtMost() | Equal():
            return (at_most if isinstance(node, AtMost) else equal)(new[0], node.bound)
        case Not():
            return negate(new[0])
    assert isinstance(node, All)
    return all_of(new)


def substituted(term: Either, values: Mapping[Any, Int]) -> Either:
    """The result means the same only where each value lies in the range of what it replaces."""
    variables = frozenset().union(*map(variables_in, values))

    def changed(node: Node) -> Any:
        if variables_in(node).isdisjoint(variables):
            return node
        return values[node] if node in values else rebuilt(node, change)

    change: Callable[[Node], Any] = cache(changed)
    return term if isinstance(term, int) else change(term)
