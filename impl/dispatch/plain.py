"""Launches of ordinary CUDA kernels, and what they do with their pointers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from kernspec.impl.dispatch.interface import Argument, Kernel, Launch, Pointer, Region, Triple
from kernspec.spec.formats import F32, BlockFormat

MOST_THREADS = 1024
REPORTS_AT_CALLER = True  # a finding names the line that calls these functions


class Use(NamedTuple):
    buffer: Any  # a name; in a launcher's contract, a pointer
    size: int  # bytes
    format: BlockFormat
    is_read: bool
    is_written: bool


def reads(buffer: Any, values: int, format: BlockFormat = F32) -> Use:
    """The kernel reads no more than so many values from the start of the buffer."""
    return Use(buffer, format.row_size(values), format, True, False)


def writes(buffer: Any, values: int, format: BlockFormat = F32) -> Use:
    return Use(buffer, format.row_size(values), format, False, True)


def updates(buffer: Any, values: int, format: BlockFormat = F32) -> Use:
    """It reads and writes them, as with atomicAdd."""
    return Use(buffer, format.row_size(values), format, True, True)


def kernel(source: str, name: str, most_threads: int = MOST_THREADS) -> Kernel:
    """A `__global__` function of CUDA C++ text. `name` may have template arguments."""
    return Kernel("kernel.cu", name, (), 0, most_threads, source=source)


def as_triple(size: int | tuple[int, ...]) -> Triple:
    x, y, z = (*size, 1, 1)[:3] if isinstance(size, tuple) else (size, 1, 1)
    return x, y, z


def launch(
    kernel: Kernel,
    grid: int | tuple[int, ...],
    block: int | tuple[int, ...],
    *arguments: Use | Argument,
    shared: int = 0,
) -> Launch:
    """Each argument is a `reads`, `writes` or `updates`, or an `Int32`, `Int64` or `Float32`."""
    uses = [each for each in arguments if isinstance(each, Use)]
    given: Mapping[str, Argument] = {
        f"argument {at}": Pointer(each.buffer) if isinstance(each, Use) else each
        for at, each in enumerate(arguments)
    }
    return Launch(
        kernel,
        as_triple(grid),
        as_triple(block),
        shared,
        given,
        reads=tuple(Region(e.buffer, 0, e.size, e.format) for e in uses if e.is_read),
        writes=tuple(Region(e.buffer, 0, e.size, e.format) for e in uses if e.is_written),
    )
