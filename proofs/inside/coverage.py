"""Which bytes of its operands each output has drawn on, followed from block to block.

An output is taken to draw on all that its block has read, and on all that those bytes drew on.
That is more than it does, so a row that is found unread really is.
"""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from kernspec.proofs.cpp.device.script import Buffer, Launched
from kernspec.proofs.inside.tensors import RESULT, Placed
from kernspec.spec.arrays import Array
from kernspec.spec.dependence import Dependence, Every, Rows

NOBODY = 0  # in place of a block's number


class Touch(NamedTuple):
    start: int
    end: int
    outermost: int  # the numbers of source locations
    innermost: int


class Block(NamedTuple):
    launch: Launched | None  # None for a memset
    reads: list[Touch]
    writes: list[Touch]


class Gap(NamedTuple):
    """In a row that an output depends on."""

    output: tuple[int, ...]
    operand: str
    row: tuple[int, ...]
    unread: Array  # a truth value for each byte
    launches: list[Launched]  # that have a part in the output, the earliest first
    nearest: tuple[Launched, Touch] | None  # a read of that row


def runs_of(numbers: Array) -> Array:
    """Without each repeat of the one before."""
    return numbers[np.r_[True, numbers[1:] != numbers[:-1]]]


class Coverage:
    def __init__(self, buffers: Sequence[Buffer], blocks: Sequence[Block]) -> None:
        self.blocks = [Block(None, [], []), *blocks]
        self.buffers = buffers
        self.ordered = sorted(buffers, key=attrgetter("start"))
        self.starts = [each.start for each in self.ordered]
        self.writers = {each: np.zeros(each.readable, np.int32) for each in buffers}
        self.sources: list[set[int]] = []  # for each block, those whose results it has read
        written = set[Buffer]()
        for number, block in enumerate(self.blocks):
            reads = (self.span(*each[:2]) for each in block.reads)
            parts = (runs_of(self.writers[home][at]) for home, at in reads if home in written)
            self.sources.append({each for part in parts for each in part.tolist()})
            for home, at in (self.span(*each[:2]) for each in block.writes):
                self.writers[home][at] = number
                written.add(home)

    def span(self, start: int, end: int) -> tuple[Buffer, slice]:
        home = self.ordered[bisect_right(self.starts, start) - 1]
        return home, slice(start - home.start, end - home.start)

    def writers_of(self, result: Placed) -> Array:
        """For each byte of each of its blocks of values."""
        home, at = self.span(result.address, result.address)
        return np.asarray(self.writers[home][at.start + result.byte_offsets()])

    def ancestors(self, number: int) -> list[int]:
        found, waiting = {number}, [number]
        while waiting:
            new = self.sources[waiting.pop()] - found
            found |= new
            waiting += new
        return sorted(found - {NOBODY})

    def gaps(
        self,
        tensors: Mapping[str, Placed],
        dependence: Dependence,
        given: Mapping[str, int],
        spare_bytes: Callable[[int], Collection[int]],
    ) -> Iterator[Gap]:
        """The first for each operand."""
        for name in (each for each in dependence.wholly if each in tensors):
            _, count, *outer = tensors[name].sizes
            indices = np.indices(outer).reshape(2, -1)
            rows = Rows(name, (Every(count), indices[0], indices[1]))
            if gap := self.gap((), rows, tensors[name], self.blocks, spare_bytes):
                yield gap
        if dependence.wholly:
            return
        writers = self.writers_of(tensors[RESULT])[..., 0]
        order = np.argsort(writers, axis=None, kind="stable")
        numbers, firsts = np.unique(writers.ravel()[order], return_index=True)
        sizes, done = {name: each.sizes for name, each in tensors.items()}, set[str]()
        for number, outputs in zip(numbers.tolist(), np.split(order, firsts[1:]), strict=True):
            at = np.unravel_index(outputs, writers.shape)[::-1]
            needs = [e for e in dependence.rows(at, sizes, given) if e.operand not in done]
            blocks = [self.blocks[each] for each in self.ancestors(number)] if needs else []
            for rows in needs if number != NOBODY else ():
                if gap := self.gap(at, rows, tensors[rows.operand], blocks, spare_bytes):
                    done.add(rows.operand)
                    yield gap

    def gap(
        self,
        at: tuple[Array, ...],
        rows: Rows,
        tensor: Placed,
        blocks: Sequence[Block],
        spare_bytes: Callable[[int], Collection[int]],
    ) -> Gap | None:
        home, place = self.span(tensor.address, tensor.address)
        reads = [
            (block.launch, each)
            for block in blocks
            for each in block.reads
            if block.launch and home.start <= each.start < home.start + home.readable
        ]
        is_unread = np.ones(home.readable, bool)
        for _, each in reads:
            is_unread[each.start - home.start : each.end - home.start] = False
        first, *others = rows.indices
        every = np.arange(first.count if isinstance(first, Every) else 1)
        indices = np.broadcast_arrays(0 if isinstance(first, Every) else first, *others, *at[:1])[
            :3
        ]
        starts = sum(index * step for index, step in zip(indices, tensor.strides[1:], strict=True))
        starts, outputs = np.unique(starts, return_index=True)
        starts = place.start + starts[:, None] + every * tensor.strides[1]
        in_row = np.arange(tensor.blocks[0])[:, None] * tensor.strides[0] + np.arange(
            tensor.type.size
        )
        unread = is_unread[starts[..., None, None] + in_row]
        if unread.any() and tensor.type.quantized:
            unread[..., list(spare_bytes(tensor.type.number))] = False
        if not unread.any():
            return None
        which, key = np.argwhere(unread.any((2, 3)))[0]
        row = [int(each[outputs[which]]) for each in indices]
        row[0] += int(every[key])
        start = home.start + starts[which, key]
        missed = start + in_row[unread[which, key]][0]
        near = [each for each in reads if start < each[1].end <= start + in_row.max() + 1]
        return Gap(
            tuple(int(each[outputs[which]]) for each in at),
            rows.operand,
            tuple(row),
            unread[which, key].ravel(),
            list(dict.fromkeys(each.launch for each in blocks if each.launch)),
            min(near, key=lambda each: abs(each[1].end - missed), default=None),
        )
