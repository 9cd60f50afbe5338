"""An op's tensors in device memory."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from kernspec.proofs.cpp.device.kinds import INTEGER, KINDS
from kernspec.proofs.cpp.device.script import Buffer, region_of
from kernspec.proofs.cpp.native.replay import Report
from kernspec.proofs.solving.run import Run
from kernspec.spec.arrays import Array
from kernspec.spec.dependence import Dependence
from kernspec.spec.ops.vocabulary import ElementType

RESULT = "the result"
INTEGERS = ("i8", "i16", "i32", "i64")


class Placed(NamedTuple):
    address: int
    type: ElementType
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    reserved: int  # bytes from its address
    alignment: int

    @property
    def blocks(self) -> tuple[int, ...]:
        return self.sizes[0] // self.type.block, *self.sizes[1:]

    @property
    def extent(self) -> int:
        """Bytes from its address to the end of its last block."""
        steps = zip(self.blocks, self.strides, strict=True)
        return self.type.size + sum((count - 1) * step for count, step in steps)

    @property
    def kind(self) -> int:
        """Of its numbers. The bytes of a quantized block have none."""
        name = self.type.name
        return KINDS.index(name) if name in KINDS else INTEGER * (name in INTEGERS)

    def offsets(self) -> Array:
        """Of each block, with the axes in NumPy's order."""
        indices = np.ogrid[tuple(map(slice, self.blocks[::-1]))]
        return np.asarray(
            sum(i * step for i, step in zip(indices, self.strides[::-1], strict=True))
        )

    def byte_offsets(self) -> Array:
        """With one more axis, along each block."""
        return np.asarray(self.offsets()[..., None] + np.arange(self.type.size))

    def holding(self, values: Array) -> bytes:
        data = np.zeros(self.reserved // values.itemsize, values.dtype)
        data[self.offsets() // values.itemsize] = values
        return data.tobytes()


def placed_in(
    run: Run, reports: Iterable[Report], dependence: Dependence, types: Mapping[int, ElementType]
) -> dict[str, Placed]:
    names = {-1: RESULT, **dict(enumerate(dependence.operands))}
    found = {}
    for index, address, reserved, alignment in (e.numbers for e in reports if e.what == "place"):
        tensor = run.tensors[index]
        found[names.get(index, f"source {index}")] = Placed(
            address, types[tensor.type], tensor.ne, tensor.nb, reserved, alignment
        )
    return found


def buffers_of(tensors: Mapping[str, Placed]) -> Iterator[Buffer]:
    """Tensors that are views of one another share a buffer, which has the first one's name."""
    regions: dict[int, list[str]] = {}
    for name in sorted(tensors, key=lambda name: name == RESULT):
        regions.setdefault(region_of(tensors[name].address), []).append(name)
    for names in regions.values():
        own = [tensors[name] for name in names]
        start = min(each.address for each in own)
        end = max(each.address + each.reserved for each in own)
        readable = end + -end % own[0].alignment - start
        yield Buffer(
            names[0], start, end - start, readable, start % own[0].alignment, names[0] != RESULT
        )


def typed_operands(tensors: Mapping[str, Placed]) -> Iterator[Placed]:
    """But for those that share their buffer with a view of another type."""
    for name, own in tensors.items():
        views = (e for e in tensors.values() if region_of(e.address) == region_of(own.address))
        if name != RESULT and own.kind and all(each.type == own.type for each in views):
            yield own
