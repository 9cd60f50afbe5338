"""A dispatcher with all that `check` and `fuzz` need to know of it."""

from collections.abc import Callable
from typing import Any

from attrs import field, frozen

from kernspec.impl.dispatch.interface import WIDEST_LOAD, Operand, Plan
from kernspec.impl.dispatch.launchers import Launcher
from kernspec.spec.dependence import Dependence
from kernspec.spec.errors import InputError
from kernspec.spec.formats import FORMATS, BlockFormat
from kernspec.spec.ops.vocabulary import LARGEST_TENSOR, Op
from kernspec.spec.semantics import Semantics


@frozen(eq=False)
class Operation:
    op: Op
    # From the op's parameters to the function's arguments, both by name. A type is given as its
    # `BlockFormat`, and any other enumeration as a name. It is traced like the function.
    arguments: Callable[..., dict[str, Any]]
    operands: tuple[str, ...]  # those of the arguments that are an `Operand`, or None
    formats: tuple[BlockFormat, ...] = field(default=tuple(FORMATS.values()), kw_only=True)
    semantics: Semantics | None = field(default=None, kw_only=True)  # which `fuzz` needs


@frozen(eq=False)
class Dispatcher(Operation):
    function: Callable[..., Plan]  # which takes a `Device` first
    launcher: Launcher | None = field(default=None, kw_only=True)  # that the function runs
    # For `rows-covered`. Its operands are the same, under any names.
    dependence: Dependence | None = field(default=None, kw_only=True)


def strided(
    format: BlockFormat, shape: tuple[int, ...], strides: tuple[int, ...], offset: int = 0
) -> Operand:
    """What the API makes of an array with these strides and this address, both in bytes."""
    used = tuple(each if length > 1 else 0 for length, each in zip(shape, strides, strict=False))
    operand = Operand(format, shape, used, _alignment((offset, *used)))
    if any(each > LARGEST_TENSOR for each in (operand.extent, *used)):
        raise InputError("a tensor is too large")
    return operand


def padded(
    format: BlockFormat, shape: tuple[int, ...], padding: int = 0, offset: int = 0
) -> Operand:
    """With spare blocks after each row, and before the first."""
    strides: tuple[int, ...] = ()
    stride = format.row_size(shape[-1]) + padding * format.size
    for length in reversed(shape[:-1]):
        strides, stride = (stride, *strides), stride * length
    return strided(format, shape, strides, offset * format.size)


def _alignment(sizes: tuple[int, ...]) -> int:
    for alignment in (WIDEST_LOAD, 8, 4):
        if sum(each % alignment for each in sizes) == 0:
            return alignment
    return 2
