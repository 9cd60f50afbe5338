"""Whether a kernel multiplies each value of one row with the value at the same place in the other.

One factor is given values only in some blocks of its rows, and the other only in the rest. Every
product is then exactly zero, so the result is what it is with no values in the first at all.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from kernspec.proofs.cpp.device.script import region_of
from kernspec.proofs.inside.tensors import RESULT, Placed
from kernspec.spec.arrays import Array
from kernspec.spec.dependence import Factors

FILLING = 0x3C  # each byte of a block that has values; up to 0x3F, any float of them is modest
# A block has values if an odd number of these bits is set in its index.
SPLITS = tuple(0o1111111111 << bit for bit in range(3))
Data = Mapping[int, bytes]  # by address


class Mismatch(NamedTuple):
    output: tuple[int, ...]
    places: range  # in a row of the stored factor


def filled(tensor: Placed, fillings: Array) -> bytes | None:
    """`fillings` broadcasts to its blocks. None if they overlap, so that they cannot all be so."""
    places, data = tensor.byte_offsets(), np.zeros(tensor.extent, np.uint8)
    data[places] = wanted = fillings[..., None]
    return data.tobytes() if (data[places] == wanted).all() else None


def in_even_rows(tensor: Placed, chosen: Array) -> bytes | None:
    """A softmax shows only how keys differ."""
    return filled(tensor, FILLING * ((np.arange(tensor.sizes[1]) % 2 == 0)[:, None] & chosen))


class Pairing:
    """`result_of` runs the op, and gives the bytes of its result unless the run was cut short."""

    def __init__(
        self,
        tensors: Mapping[str, Placed],
        factors: Factors,
        result_of: Callable[[Data], bytes | None],
    ) -> None:
        self.tensors, self.factors, self.result_of = tensors, factors, result_of
        self.stored, self.given = tensors[factors.stored], tensors[factors.given]
        self.blocks = np.arange(self.stored.blocks[0])

    def mismatch(self) -> Mismatch | None:
        regions = {region_of(each.address) for each in self.tensors.values()}
        is_plain = self.given.type.block == 1 and self.tensors[RESULT].type.name == "f32"
        if len(regions) < len(self.tensors) or not is_plain:
            return None
        splits = [[at for at in self.blocks.tolist() if (at & e).bit_count() % 2] for e in SPLITS]
        splits = list(filter(None, splits))
        plain = self.outputs([], splits[0]) if splits else None
        for split in splits if plain is not None else ():
            # One plain result serves for all, but a finding must rest on the stored factor alone.
            if differing(self.outputs(split, split), plain):
                return self.narrowed(split, split, self.outputs([], split))
        return None

    def narrowed(self, blocks: list[int], split: list[int], plain: Array | None) -> Mismatch | None:
        """To as few of the blocks as change an output."""
        if not (output := differing(self.outputs(blocks, split), plain)):
            return None
        middle, size = len(blocks) // 2, self.stored.type.block
        halves = (blocks[:middle], blocks[middle:]) if middle else ()
        own = Mismatch(output, range(blocks[0] * size, (blocks[-1] + 1) * size))
        return next(filter(None, (self.narrowed(each, split, plain) for each in halves)), own)

    def outputs(self, blocks: list[int], split: list[int]) -> Array | None:
        """With values in these blocks of the stored factor, and outside the split in the other."""
        stored, given, result = self.stored, self.given, self.tensors[RESULT]
        weighted = (self.tensors[each] for each in self.factors.weighted)
        data = {each.address: in_even_rows(each, np.array(True)) for each in weighted}
        data[stored.address] = in_even_rows(stored, np.isin(self.blocks, blocks))
        has_values = np.repeat(~np.isin(self.blocks, split), stored.type.block)
        uneven = np.random.default_rng(0).integers(4, size=len(has_values))  # so no sum cancels
        data[given.address] = filled(given, (FILLING + uneven) * has_values)
        whole = {address: own for address, own in data.items() if own}
        if len(whole) < len(data) or (made := self.result_of(whole)) is None:
            return None
        return np.asarray(np.frombuffer(made, np.uint8)[result.byte_offsets()].view(np.float32))


def differing(one: Array | None, other: Array | None) -> tuple[int, ...]:
    """The first output that is finite in both and not the same, if any."""
    if one is None or other is None:
        return ()
    found = np.argwhere((one != other) & np.isfinite(one) & np.isfinite(other))
    return tuple(found[:1, 3::-1].ravel().tolist())
