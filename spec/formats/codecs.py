"""Encoders and decoders for every declared format, on NumPy or CuPy arrays.

Encoders work in float32 and sum in pairs, as the GPU's do, so that both give the same bytes.
"""

import numpy as np

from kernspec.spec.arrays import Array, module_of
from kernspec.spec.errors import InputError
from kernspec.spec.formats.packing import Contents, pack, unpack
from kernspec.spec.formats.vocabulary import BlockFormat, Fit, Meaning, Rotation

SMALLEST_NORM = 1e-10  # a rotated block with less is taken to be zero
SMALLEST_DIVISOR = 2.0**-126  # the reciprocal of less may overflow


def encode(format: BlockFormat, values: Array) -> Array:
    """The last axis becomes bytes. A format that has a rotation applies it."""
    blocks = _split(values.astype(np.float32), format.values, f"values of {format.name}")
    with np.errstate(over="ignore", invalid="ignore"):
        return pack(format, _fit(format, blocks)).reshape(*values.shape[:-1], -1)


def decode(format: BlockFormat, data: Array) -> Array:
    """The float32 values that the bytes hold, still rotated if the format has a rotation."""
    contents = unpack(format, _split(data.view(np.uint8), format.size, f"bytes of {format.name}"))
    if contents.codes is None:
        return contents.numbers[Meaning.VALUE].reshape(*data.shape[:-1], -1)
    scales, minima = _scales_and_minima(contents.numbers)
    values = _levels(format, contents.codes).reshape(len(scales), -1, format.group) * scales
    return (values if minima is None else values + minima).reshape(*data.shape[:-1], -1)


def restore(format: BlockFormat, data: Array) -> Array:
    """What the bytes stand for, in float64: decoded, and rotated back."""
    values = decode(format, data).astype(np.float64)
    return unrotate(format.rotation, values) if format.rotation else values


def stored(format: BlockFormat, values: Array) -> tuple[Array, Array]:
    """The bytes, and what they stand for."""
    data = encode(format, values)
    return data, restore(format, data)


def rotate(rotation: Rotation, values: Array) -> Array:
    return _hadamard(values, rotation.size, rotation.before, rotation.after)


def unrotate(rotation: Rotation, values: Array) -> Array:
    return _hadamard(values, rotation.size, rotation.after, rotation.before)


def _hadamard(values: Array, size: int, before: int, after: int) -> Array:
    def signs(bits: int, magnitude: float) -> Array:
        entries = [-magnitude if bits >> index & 1 else magnitude for index in range(size)]
        diagonal: Array = module_of(values).asarray(entries, dtype=values.dtype)
        return diagonal

    blocks = _split(values, size, "values of a rotation") * signs(before, 1)
    for stage in range(size.bit_length() - 1):
        halves = blocks.reshape(-1, 2, 1 << stage)
        blocks = np.stack([halves[:, 0] + halves[:, 1], halves[:, 0] - halves[:, 1]], axis=1)
    rotated: Array = blocks.reshape(-1, size) * signs(after, size**-0.5)
    return rotated.reshape(values.shape)


def _split(rows: Array, size: int, unit: str) -> Array:
    if rows.ndim == 0 or rows.size == 0 or rows.shape[-1] % size:
        raise InputError(f"shape {rows.shape} does not end in whole blocks of {size} {unit}")
    return rows.reshape(-1, size)


def _levels(format: BlockFormat, codes: Array) -> Array:
    if not format.centroids:
        return (codes - format.zero).astype(np.float32)
    levels: Array = module_of(codes).asarray(format.centroids, dtype=np.float32)[codes]
    return levels


def _scales_and_minima(numbers: dict[Meaning, Array]) -> tuple[Array, Array | None]:
    scales = numbers[Meaning.SCALE] * numbers.get(Meaning.GROUP_SCALE, 1)
    minima = numbers.get(Meaning.MINIMUM)
    if Meaning.GROUP_MINIMUM in numbers:
        minima = -numbers[Meaning.MINIMUM_SCALE] * numbers[Meaning.GROUP_MINIMUM]
    return scales[..., None], None if minima is None else minima[..., None]


def _fit(format: BlockFormat, blocks: Array) -> Contents:
    if format.fit is Fit.NONE:
        return Contents({Meaning.VALUE: blocks})
    if format.fit is Fit.NORM:
        return _fit_centroids(format, blocks)
    groups = blocks.reshape(len(blocks), -1, format.group)
    if format.fit is Fit.MAGNITUDE:
        return _fit_signed_bytes(groups)
    highest = (1 << format.bits) - 1
    if format.fit is Fit.EXTREME:
        extreme = module_of(groups).take_along_axis(groups, abs(groups).argmax(-1)[..., None], -1)
        numbers = {Meaning.SCALE: extreme[..., 0] / -format.zero}
    else:
        least = groups.min(-1)
        if Meaning.MINIMUM_SCALE in format.meanings:
            least = np.minimum(least, 0)  # these minima can only be subtracted
        numbers = {Meaning.SCALE: (groups.max(-1) - least) / highest, Meaning.MINIMUM: least}
    if format.group < format.values:
        numbers = _share_scales(numbers)
    scales, minima = _scales_and_minima(numbers)
    steps = (groups if minima is None else groups - minima) * _reciprocal(scales)
    codes = np.trunc(steps + np.float32(format.zero + 0.5)).clip(0, highest)
    return Contents(numbers, codes.astype(np.int16).reshape(blocks.shape))


def _share_scales(wanted: dict[Meaning, Array]) -> dict[Meaning, Array]:
    """Each group's numbers become small multiples of the block's. ggml searches for better ones."""

    def factor(numbers: Array, most: int) -> tuple[Array, Array]:
        unit = (abs(numbers).max(-1, keepdims=True) / most).astype(np.float16).astype(np.float32)
        return unit, np.rint(numbers * _reciprocal(unit)).clip(-most, most)

    if Meaning.MINIMUM not in wanted:
        scale, multiples = factor(wanted[Meaning.SCALE], 127)
        return {Meaning.SCALE: scale, Meaning.GROUP_SCALE: multiples}
    meanings = (Meaning.SCALE, Meaning.GROUP_SCALE, Meaning.MINIMUM_SCALE, Meaning.GROUP_MINIMUM)
    numbers = (*factor(wanted[Meaning.SCALE], 63), *factor(-wanted[Meaning.MINIMUM], 63))
    return dict(zip(meanings, numbers, strict=True))


def _fit_signed_bytes(groups: Array) -> Contents:
    scales = abs(groups).max(-1) / 127
    steps = groups * _reciprocal(scales)[..., None]
    whole = np.trunc(steps)
    codes = whole + np.trunc(2 * (steps - whole))  # halves go away from zero
    numbers = {
        Meaning.SCALE: scales,
        Meaning.SUM_OF_INPUTS: _sum_in_pairs(groups),
        Meaning.SUM_OF_DECODED: scales.astype(np.float16).astype(np.float32) * codes.sum(-1),
    }
    return Contents(numbers, codes.astype(np.int16).reshape(len(groups), -1))


def _fit_centroids(format: BlockFormat, blocks: Array) -> Contents:
    assert format.rotation is not None
    xp = module_of(blocks)
    norm = np.sqrt(_sum_in_pairs(blocks * blocks))[:, None]
    unit = rotate(format.rotation, blocks * _reciprocal(norm * (norm > SMALLEST_NORM)))
    boundaries = xp.asarray(format.boundaries, dtype=np.float32)
    codes = xp.searchsorted(boundaries, unit, side="right").astype(np.int16)
    levels = _levels(format, codes)
    scale = norm / np.sqrt(_sum_in_pairs(levels * levels))[:, None]
    return Contents({Meaning.SCALE: scale, Meaning.RESERVED: np.zeros_like(scale)}, codes)


def _reciprocal(numbers: Array) -> Array:
    usable = abs(numbers) >= SMALLEST_DIVISOR
    return np.where(usable, 1 / np.where(usable, numbers, 1), 0)


def _sum_in_pairs(numbers: Array) -> Array:
    while numbers.shape[-1] > 1:
        numbers = numbers[..., 0::2] + numbers[..., 1::2]
    return numbers[..., 0]
