"""Loads, stores and copies through pointers that may have several targets."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from kernspec.proofs.cpp.ir.syntax import NotUnderstood
from kernspec.proofs.cpp.ir.types import Scalar, Type, members
from kernspec.proofs.cpp.symbolic.integers import unsigned
from kernspec.proofs.cpp.symbolic.memory import (
    OFFSET_BITS,
    WIDEST_CELL,
    Cells,
    Contents,
    Joined,
)
from kernspec.proofs.cpp.symbolic.paths import PathEnds
from kernspec.proofs.cpp.symbolic.program import Value
from kernspec.spec.terms import Bool, Int, both, choose, either, equal, low, multiply, negate
from kernspec.spec.terms.arithmetic import alignment, linear_form
from kernspec.spec.terms.cases import cases
from kernspec.spec.trace import Abort, Gap

if TYPE_CHECKING:
    from kernspec.proofs.cpp.symbolic.activation import Activation

MOST_VALUES = 512  # of one index or length
LARGEST_INDEXED = 4096  # bytes of an object for which an index with no bounds is followed
LONGEST_COPY = 1 << 20
INVALID_ACCESS = Abort("makes an invalid access")
OUTSIDE = Gap("host code reaches outside an object")


@cache
def constants(term: Int, within: range | None = None) -> list[tuple[Bool, Int]]:
    """Each value that a term can have, and when. Where there are too many, a term stands for them.
    Values that are not `within` a range are left out."""
    found: list[tuple[Bool, Int]] = []
    for when, case in cases(term):
        if isinstance(case, int):
            found.append((when, case))
            continue
        least, most = (within[0], within[-1]) if within else (case.low, case.high)
        step = alignment(case - linear_form(case)[0]) or 1
        first = least + (linear_form(case)[0] - least) % step
        if (most - first) // step >= MOST_VALUES:
            found.append((when, case))
        else:
            values = range(first, most + 1, step)
            found += [(both(when, equal(case, value)), value) for value in values]
    return found


def each_value(
    call: Activation, term: Int, what: str, is_address: bool = False
) -> Iterator[tuple[Bool, int]]:
    for when, value in constants(term):
        if call.path.knowing(when) is False:
            continue
        if isinstance(value, int):
            yield when, value
        elif is_address and (inside := small_object_of(call, value)):
            # Often an assertion has bounded the index, which the term does not show.
            call.emit(OUTSIDE, both(when, either(value < inside.start, value >= inside.stop)))
            yield from ((both(when, there), low(at)) for there, at in constants(value, inside))
        else:
            call.emit(Gap(f"{what} that has too many possible values"), when)


def small_object_of(call: Activation, address: Int) -> range | None:
    """The addresses of the object that the constant part of an address lies in."""
    number = linear_form(address)[0] >> OFFSET_BITS
    contents = call.read(number) if number > 0 else None
    if contents is None or not 0 < contents.size <= LARGEST_INDEXED:
        return None
    inside = range(number << OFFSET_BITS, (number << OFFSET_BITS) + contents.size)
    return inside if all(isinstance(at, int) for _, at in constants(address, inside)) else None


def targets(call: Activation, address: Int, size: int) -> list[tuple[Bool, int, int, Contents]]:
    """(when, object number, offset, contents) for each valid target. The others stop the run."""
    if type(address) is int:  # by far the most common, and worth a short cut
        number, offset = divmod(address, 1 << OFFSET_BITS)
        contents = call.path.written.get(number) or call.inherited(number)
        if contents is not None and offset + size <= contents.size:
            return [(True, number, offset, contents)]
    found = []
    for when, value in each_value(call, address, "an address", is_address=True):
        number, offset = divmod(value, 1 << OFFSET_BITS)
        contents = call.read(number) if number else None
        if contents is not None and offset + size <= contents.size:
            found.append((when, number, offset, contents))
        else:
            call.emit(INVALID_ACCESS if 0 <= value < 1 << 16 else OUTSIDE, when)
    if not found:
        raise PathEnds
    return found


def load(call: Activation, address: Int, size: int) -> Int:
    found = targets(call, address, size)
    _, _, offset, contents = found.pop()
    value = contents.load(offset, size)
    while found:
        when, _, offset, contents = found.pop()
        value = choose(when, contents.load(offset, size), value)
    return value


def store(call: Activation, address: Int, size: int, pieces: Cells, when: Bool = True) -> None:
    """Writes `pieces`, whose offsets count from the address."""
    found = targets(call, address, size)
    for there, number, offset, contents in found:
        old = call.path.written.get(number, contents)
        new = old.stored(offset, size, pieces)
        condition = both(there, when) if len(found) > 1 else when
        call.path.written[number] = new if condition is True else Joined(condition, new, old)


def load_value(call: Activation, address: Int, kind: Type) -> Value:
    if not isinstance(kind, Scalar):
        return tuple(load_value(call, address + at, member) for at, member in members(kind))
    value = load(call, address, cell_size(kind))
    return negate(equal(unsigned(value, 1), 0)) if kind.bits == 1 else value


def store_value(call: Activation, address: Int, kind: Type, value: Value) -> None:
    if isinstance(kind, Scalar):
        size = cell_size(kind)
        store(call, address, size, {0: (size, choose(value, 1, 0) if kind.bits == 1 else value)})
    else:
        for (at, member), part in zip(members(kind), value, strict=True):
            store_value(call, address + at, member, part)


def cell_size(kind: Scalar) -> int:
    if kind.stored > WIDEST_CELL:
        raise NotUnderstood(f"a {kind.bits}-bit value in memory")
    return kind.stored


def lengths(call: Activation, length: Int) -> Iterator[tuple[Bool, int]]:
    for when, size in each_value(call, unsigned(length, 64), "a length"):
        if size > LONGEST_COPY:
            call.emit(Gap(f"host code copies more than {LONGEST_COPY} bytes"), when)
        elif size:
            yield when, size


def copy(call: Activation, destination: Int, source: Int, length: Int) -> None:
    for when, size in lengths(call, length):
        with call.only(when):
            loaded = [
                (there, {at - offset: (n, value) for at, n, value in old.pieces(offset, size)})
                for there, _, offset, old in targets(call, source, size)
            ]
            for there, pieces in loaded:
                store(call, destination, size, pieces, there if len(loaded) > 1 else True)


def fill(call: Activation, destination: Int, byte: Int, length: Int) -> None:
    word = multiply(unsigned(byte, 8), 0x0101_0101_0101_0101)
    for when, size in lengths(call, length):
        with call.only(when):
            pieces = {at: (min(WIDEST_CELL, size - at), word) for at in range(0, size, WIDEST_CELL)}
            store(call, destination, size, pieces)
