"""Host memory: objects at fixed, far-apart addresses, with contents that are never changed in
place. So paths share what they have not written, and `is` tells that an object is unchanged."""

from __future__ import annotations

import itertools
from functools import cache

from kernspec.proofs.cpp.ir.syntax import NotUnderstood
from kernspec.proofs.cpp.symbolic.integers import unsigned
from kernspec.spec.terms import Bool, Int, Variable, add, both, choose, divide, multiply
from kernspec.spec.terms.nodes import Choice, same

OFFSET_BITS = 32  # an address is an object's number, then an offset of this many bits
WIDEST_CELL = 8
Cells = dict[int, tuple[int, Int]]  # offset -> (size, value); cells do not overlap

unknown_numbers = itertools.count()


def arbitrary(bits: int) -> Int:
    """A new variable, for a value that could be anything."""
    return Variable(f"?{next(unknown_numbers)}", 0, (1 << bits) - 1)


@cache
def unwritten(origin: object, offset: int, size: int) -> Int:
    return arbitrary(8 * size)


class Contents:
    __slots__ = ("origin", "size", "written")

    def __init__(self, size: int, written: Cells | None, origin: object) -> None:
        self.size = size
        self.written = written
        self.origin = origin  # None if unwritten bytes are zero; else what tells them apart

    def cells(self) -> Cells:
        assert self.written is not None
        return self.written

    def load(self, offset: int, size: int) -> Int:
        cells = self.cells()
        cell = cells.get(offset)
        if cell is not None and cell[0] >= size:
            return cell[1]
        value: Int = 0
        for start, length, piece in self.pieces(offset, size):
            value = add(value, multiply(unsigned(piece, 8 * length), 1 << 8 * (start - offset)))
        return value

    def overlapping(self, offset: int, size: int) -> list[int]:
        cells, end = self.cells(), offset + size
        starts = sorted(cells) if len(cells) < size + 8 else range(offset - WIDEST_CELL + 1, end)
        return [at for at in starts if at in cells and at < end and at + cells[at][0] > offset]

    def pieces(self, offset: int, size: int) -> list[tuple[int, int, Int]]:
        """(start, length, value) for pieces that tile the range."""
        cells, end, position = self.cells(), offset + size, offset
        found: list[tuple[int, int, Int]] = []
        for start in [*self.overlapping(offset, size), end]:
            while position < start:
                length = min(start - position, WIDEST_CELL - position % WIDEST_CELL)
                blank = 0 if self.origin is None else unwritten(self.origin, position, length)
                found.append((position, length, blank))
                position += length
            if start < end:
                stop = min(start + cells[start][0], end)
                value = cells[start][1]
                if start < position:
                    value = divide(value, 1 << 8 * (position - start))
                found.append((position, stop - position, value))
                position = stop
        return found

    def stored(self, offset: int, size: int, pieces: Cells) -> Contents:
        """New contents, in which `pieces` tile the given range. Their offsets count from it."""
        cells = self.cells().copy()
        if offset not in cells or cells[offset][0] != size:
            end = offset + size
            for start in self.overlapping(offset, size):
                length, value = cells.pop(start)
                if start < offset:
                    cells[start] = (offset - start, value)
                if start + length > end:
                    cells[end] = (start + length - end, divide(value, 1 << 8 * (end - start)))
        for at, cell in pieces.items():
            cells[offset + at] = cell
        return Contents(self.size, cells, self.origin)


class Joined(Contents):
    """The contents after a branch. Most are never read again, so the work is put off."""

    __slots__ = ("condition", "otherwise", "then")

    def __init__(self, condition: Bool, then: Contents, otherwise: Contents) -> None:
        origin = then.origin if then.origin is otherwise.origin else object()
        super().__init__(then.size, None, origin)
        self.condition = condition
        self.then = then
        self.otherwise = otherwise

    def cells(self) -> Cells:
        if self.written is None:
            then, otherwise = self.then.cells(), self.otherwise.cells()
            merged = {at: cell for at, cell in then.items() if otherwise.get(at) is cell}
            differing = [
                range(at, at + cell[0])
                for side in (then, otherwise)
                for at, cell in side.items()
                if at not in merged
            ]
            covered = set().union(*differing)
            edges = sorted({edge for span in differing for edge in (span.start, span.stop)})
            for start, stop in itertools.pairwise(edges):
                if start in covered:
                    size = stop - start
                    values = self.then.load(start, size), self.otherwise.load(start, size)
                    merged[start] = (size, chosen(self.condition, *values))
            self.written = merged
        return self.written


def chosen(condition: Bool, then: Int, otherwise: Int) -> Int:
    """A store under `a && b` is one choice, though the paths join twice."""
    if isinstance(then, Choice) and same(then.otherwise, otherwise):
        return choose(both(condition, then.condition), then.then, otherwise)
    return choose(condition, then, otherwise)


@cache
def holding(value: Int) -> Contents:
    return Contents(WIDEST_CELL, {0: (WIDEST_CELL, value)}, None)


@cache
def text_in(contents: Contents | None, start: int) -> str:
    found = bytearray()
    for offset in range(start, contents.size) if contents else ():
        byte = unsigned(contents.load(offset, 1), 8) if contents else 0
        if not isinstance(byte, int):
            break
        if byte == 0:
            return found.decode(errors="replace")
        found.append(byte)
    raise NotUnderstood("text that depends on the input, or has no end")
