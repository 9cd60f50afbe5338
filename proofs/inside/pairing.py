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


def mismatch(
    tensors: Mapping[str, Placed], factors: Factors, result_of: Callable[[Data], bytes | None]
) -> Mismatch | None:
    """`result_of` runs the op, and gives the bytes of its result unless the run was cut short."""
    stored, given, result = tensors[factors.stored], tensors[factors.given], tensors[RESULT]
    are_apart = len({region_of(each.address) for each in tensors.values()}) == len(tensors)
    if not are_apart or given.type.block > 1 or result.type.name != "f32":
        return None
    weighted = {tensors[each]: np.array(True) for each in factors.weighted}
    uneven = FILLING + np.random.default_rng(0).integers(
        4, size=given.sizes[0]
    )  # so no sum cancels

    def outputs(chosen: Array, others: Array) -> Array | None:
        data = {each.address: in_even_rows(each, own) for each, own in weighted.items()}
        data[stored.address] = in_even_rows(stored, chosen)
        data[given.address] = filled(given, uneven * np.repeat(others, stored.type.block))
        whole = {address: own for address, own in data.items() if own}
        if len(whole) < len(data) or (made := result_of(whole)) is None:
            return None
        return np.asarray(np.frombuffer(made, np.uint8)[result.byte_offsets()].view(np.float32))

    indices = range(stored.blocks[0])
    splits = [np.array([(at & bits).bit_count() % 2 == 1 for at in indices]) for bits in SPLITS]
    splits = [each for each in splits if each.any()]
    plain = outputs(np.zeros_like(splits[0]), ~splits[0]) if splits else None

    def changed_by(blocks: Array, chosen: Array) -> Mismatch | None:
        """Narrowed down to as few of the blocks as change an output."""
        if plain is None or (seen := outputs(np.isin(indices, blocks), ~chosen)) is None:
            return None
        if not (differs := (seen != plain) & np.isfinite(seen) & np.isfinite(plain)).any():
            return None
        halves = np.array_split(blocks, 2) if len(blocks) > 1 else ()
        start, end = (stored.type.block * int(each) for each in (blocks[0], blocks[-1] + 1))
        own = Mismatch(tuple(np.argwhere(differs)[0, 3::-1].tolist()), range(start, end))
        return next(filter(None, (changed_by(each, chosen) for each in halves)), own)

    return next(filter(None, (changed_by(np.flatnonzero(each), each) for each in splits)), None)
