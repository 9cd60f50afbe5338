"""Between a block's bytes and the numbers that its declaration says they hold."""

import numpy as np
from attrs import frozen

from kernspec.spec.arrays import Array, module_of
from kernspec.spec.formats.vocabulary import BlockFormat, Meaning, Numbers, NumberType, Plane

STORED_AS = {"f32": "<f4", "f16": "<f2", "bf16": "<u2", "i32": "<i4", "i8": "i1"}


@frozen
class Contents:
    """One row for each block. A number has a column for each group that has its own."""

    numbers: dict[Meaning, Array]  # float32
    codes: Array | None = None  # int16


def unpack(format: BlockFormat, blocks: Array) -> Contents:
    xp = module_of(blocks)
    numbers = {}
    parts = []
    for field in format.fields:
        start = format.offset(field)
        data = xp.ascontiguousarray(blocks[:, start : start + field.size(format.values)])
        if isinstance(field, Numbers):
            columns = _widen(field.type, data.view(STORED_AS[field.type]))
            for index, meaning in enumerate(field.meanings):
                numbers[meaning] = columns[:, index :: len(field.meanings)]
        elif isinstance(field, Plane):
            parts.append(_unpack_plane(field, data) << field.shift)
        else:
            first, last = data[:, :8], xp.concatenate([data[:, 8:] & 15, data[:, 8:] >> 4], axis=1)
            first, last = first & 63, last | first >> 6 << 4
            for meaning, part in (
                (Meaning.GROUP_SCALE, slice(4)),
                (Meaning.GROUP_MINIMUM, slice(4, 8)),
            ):
                both = xp.concatenate([first[:, part], last[:, part]], axis=1)
                numbers[meaning] = both.astype(np.float32)
    return Contents(numbers, sum(parts[1:], parts[0]) if parts else None)


def pack(format: BlockFormat, contents: Contents) -> Array:
    xp = module_of(next(iter(contents.numbers.values())))
    parts: list[Array] = []
    for field in format.fields:
        if isinstance(field, Numbers):
            columns = xp.stack([contents.numbers[each] for each in field.meanings], axis=-1)
            parts.append(_narrow(field.type, columns.reshape(len(columns), -1)).view(np.uint8))
        elif isinstance(field, Plane):
            assert contents.codes is not None
            parts.append(_pack_plane(field, contents.codes >> field.shift))
        else:
            scales = contents.numbers[Meaning.GROUP_SCALE].astype(np.uint8)
            minima = contents.numbers[Meaning.GROUP_MINIMUM].astype(np.uint8)
            parts += [each[:, :4] | each[:, 4:] >> 4 << 6 for each in (scales, minima)]
            parts.append(scales[:, 4:] & 15 | minima[:, 4:] << 4)
    blocks: Array = xp.concatenate(parts, axis=1)
    return blocks


def _widen(type: NumberType, stored: Array) -> Array:
    if type == "bf16":
        return (stored.astype(np.uint32) << 16).view(np.float32)
    return stored.astype(np.float32)


def _narrow(type: NumberType, numbers: Array) -> Array:
    if type == "bf16":
        bits = numbers.view(np.uint32)
        nearest_even = (bits + (0x7FFF + (bits >> 16 & 1))) >> 16
        numbers = np.where(np.isnan(numbers), bits >> 16 | 64, nearest_even)
    return numbers.astype(STORED_AS[type])


def _unpack_plane(plane: Plane, data: Array) -> Array:
    if plane.bits == 8:
        return data.view(np.int8).astype(np.int16)
    runs = data.reshape(len(data), -1, plane.run)
    slots = [runs >> shift & (1 << plane.bits) - 1 for shift in range(0, 8, plane.bits)]
    return np.stack(slots, axis=2).reshape(len(data), -1).astype(np.int16)


def _pack_plane(plane: Plane, codes: Array) -> Array:
    slots = (codes & (1 << plane.bits) - 1).reshape(len(codes), -1, 8 // plane.bits, plane.run)
    data = slots[:, :, 0]
    for slot in range(1, 8 // plane.bits):
        data = data | slots[:, :, slot] << slot * plane.bits
    return data.astype(np.uint8).reshape(len(codes), -1)
