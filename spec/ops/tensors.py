"""An operand of any type, shape and layout, as the parameters of an op."""

import itertools
from collections.abc import Iterator, Mapping

from kernspec.spec.ops.vocabulary import (
    DENSE,
    LARGEST_TENSOR,
    MOST_VALUES,
    ElementType,
    Inputs,
    Parameter,
)
from kernspec.spec.terms import Bool, any_of, either, implies, look_up

AXES = range(4)
ORDERS = tuple(itertools.permutations(AXES))  # of the axes in memory, the innermost first
ORDER_NAMES = {f"[{','.join(map(str, order))}]": number for number, order in enumerate(ORDERS)}
ORDINARY_ROW = 256  # a whole number of blocks of every type
CONTRACT = "rows are whole blocks, and a view has the strides that views and permutes can make"


def sizes(operand: str) -> tuple[str, ...]:
    return tuple(f"ne_{operand}[{axis}]" for axis in AXES)


def strides(operand: str) -> tuple[str, ...]:
    return tuple(f"nb_{operand}[{axis}]" for axis in AXES)


def parameters(operand: str) -> Iterator[Parameter]:
    yield Parameter(f"type_{operand}", "type", "its type", "f32")
    for name, ordinary in zip(sizes(operand), (ORDINARY_ROW, 1, 1, 1), strict=True):
        yield Parameter(name, "size", "values along an axis", ordinary, 1, MOST_VALUES)
    yield Parameter(f"view_{operand}", "layout", "whether it is a view of a larger tensor")
    for name in strides(operand):
        meaning = f"a view's stride, in blocks; {DENSE} for the dense stride"
        yield Parameter(name, "stride", meaning, DENSE, DENSE, LARGEST_TENSOR)
    yield Parameter(
        f"offset_{operand}", "layout", "a view's offset, in blocks", most=LARGEST_TENSOR
    )
    order = next(iter(ORDER_NAMES))
    yield Parameter(f"permute_{operand}", "order", "its axes in memory", order, shorthand=True)
    meaning = "spare blocks after each run of the innermost axis"
    yield Parameter(f"padding_{operand}", "layout", meaning, most=1 << 32, shorthand=True)


def conditions(
    operand: str, given: Inputs, types: Mapping[int, ElementType]
) -> Iterator[tuple[Bool, str]]:
    block = look_up({n: each.block for n, each in types.items()}, given[f"type_{operand}"])
    yield given[sizes(operand)[0]] % block == 0, f"{operand}'s rows are not whole blocks"
    first, *others = (given[name] for name in strides(operand))
    rows_are_whole = either(first == DENSE, first == 1)
    is_view = given[f"view_{operand}"] == 1
    yield (
        implies(is_view, any_of([rows_are_whole, *(each == 1 for each in others)])),
        f"no axis of {operand} has a stride of one block",
    )
    yield (
        implies(is_view, either(rows_are_whole, block == 1)),
        f"{operand}'s blocks lie along another axis than its first",
    )
    # A tree counts a view's bytes in 64 bits, so a vast one could pass for small.
    for size, stride in zip(sizes(operand), strides(operand), strict=True):
        reach = (given[size] - 1) * given[stride]
        yield implies(is_view, reach <= MOST_VALUES), f"{operand} is too large"


def usual_layouts(operand: str) -> Iterator[dict[str, int]]:
    yield {f"padding_{operand}": 4}
    for order in ("[0,2,1,3]", "[1,0,2,3]", "[0,1,3,2]"):
        yield {f"permute_{operand}": ORDER_NAMES[order]}


def expanded(
    operand: str, point: Mapping[str, int], types: Mapping[int, ElementType]
) -> dict[str, int]:
    """The strides that an operand's `permute` and `padding` stand for."""
    order, padding = ORDERS[point[f"permute_{operand}"]], point[f"padding_{operand}"]
    if order == ORDERS[0] and not padding:
        return {}
    lengths = [point[name] for name in sizes(operand)]
    lengths[0] //= types[point[f"type_{operand}"]].block
    lengths[order[0]] += padding
    found, stride = {f"view_{operand}": 1}, 1
    for axis in order:
        found[strides(operand)[axis]] = min(stride, LARGEST_TENSOR)
        stride *= lengths[axis]
    return found
