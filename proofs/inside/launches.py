"""What a symbolic trace says of a launch: its arguments, and the memory that is there."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from attrs import frozen

from kernspec.proofs.cpp.symbolic.memory import Contents
from kernspec.spec.terms import Bool, Int
from kernspec.spec.trace import Event, Launch, Trace


@cache
def contents_of(size: int, cells: tuple[tuple[int, tuple[int, Int]], ...]) -> Contents:
    return Contents(size, dict(cells), None)


class Window(NamedTuple):
    """Bytes that a kernel may touch."""

    start: Int
    size: Int
    is_writable: bool = True
    holds_key_limits: Bool = False  # see `spec.dependence.key_limit`


@frozen(eq=False)
class Entered(Event):
    launch: Launch
    arguments: Contents  # each starts at a multiple of eight bytes
    windows: tuple[Window, ...]  # besides the operands


class Operand(NamedTuple):
    when: Bool  # the op has it
    address: Int
    type: Int
    sizes: tuple[Int, ...]
    strides: tuple[Int, ...]
    reserved: Int  # bytes from its address


class Launching(NamedTuple):
    """A trace with `Entered` events."""

    trace: Trace
    tensors: Mapping[int, Operand]  # by source number; -1 is the result
