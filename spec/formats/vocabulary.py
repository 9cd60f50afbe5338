"""What a block format's declaration is made of.

A block holds `values` numbers. Each is `scale * level + minimum`, where the level comes from an
integer code whose bits lie in one or two planes. Fields follow one another with no padding.
"""

from enum import Enum
from functools import cached_property
from typing import Literal

from attrs import frozen

NumberType = Literal["f32", "f16", "bf16", "i32", "i8"]
NUMBER_SIZES: dict[NumberType, int] = {"f32": 4, "f16": 2, "bf16": 2, "i32": 4, "i8": 1}


class Meaning(Enum):
    VALUE = "x"
    SCALE = "d"
    MINIMUM = "m, added to each value"
    GROUP_SCALE = "a group's factor on d"
    GROUP_MINIMUM = "a group's minimum, which is scaled and subtracted"
    MINIMUM_SCALE = "the factor on each group's minimum"
    SUM_OF_INPUTS = "Σx"  # before rounding, so not the sum of what the block decodes to
    SUM_OF_DECODED = "d·Σq"
    RESERVED = "reserved, written as zero"


class Fit(Enum):
    """How an encoder chooses the scale and the minimum."""

    NONE = "values are stored as they are"
    MAGNITUDE = "the largest magnitude gets the highest level"
    EXTREME = "the value of largest magnitude gets the lowest level"
    RANGE = "the least value gets the lowest level, and the greatest the highest"
    NORM = "rotated values go to the nearest centroid, and the scale restores their norm"


@frozen
class Numbers:
    """One number for each meaning, for each of `groups` equal parts of the block in turn."""

    name: str
    type: NumberType
    meanings: tuple[Meaning, ...]
    groups: int = 1

    def size(self, values: int) -> int:
        return NUMBER_SIZES[self.type] * len(self.meanings) * self.groups


@frozen
class Plane:
    """`bits` bits of each code, from bit `shift` up.

    `run` consecutive codes take the lowest bits of `run` consecutive bytes, the next `run` codes
    the next bits of the same bytes, and so on until those bytes are full. 8-bit codes are signed.
    """

    name: str
    bits: int
    run: int = 1
    shift: int = 0

    def size(self, values: int) -> int:
        return values * self.bits // 8


@frozen
class SixBitPairs:
    """A 6-bit scale and a 6-bit minimum for each of eight groups, in 12 bytes.

    Bytes 0-3 hold scales 0-3, and bytes 4-7 minima 0-3, under the top two bits of scales and of
    minima 4-7. Bytes 8-11 hold the low four bits of scales 4-7, under those of minima 4-7.
    """

    name: str
    groups = 8

    def size(self, values: int) -> int:
        return 12


Field = Numbers | Plane | SixBitPairs


@frozen
class Rotation:
    """y = after · H · before · x / √n, with H the Walsh-Hadamard matrix in natural order."""

    size: int
    before: int  # bit i is set where the diagonal's entry i is −1
    after: int


@frozen(eq=False, repr=False, slots=False)
class BlockFormat:
    name: str  # also the name of its struct in the kernels
    values: int
    fields: tuple[Field, ...]
    fit: Fit = Fit.NONE
    zero: int = 0  # level = code − zero
    centroids: tuple[float, ...] = ()  # if there are any, level = centroids[code]
    boundaries: tuple[float, ...] = ()  # between centroids; a value on one gets the higher
    rotation: Rotation | None = None  # applied before encoding; decoded values stay rotated

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def size(self) -> int:
        """Bytes a block."""
        return sum(field.size(self.values) for field in self.fields)

    @cached_property
    def alignment(self) -> int:
        """Bytes that a block's address must be a multiple of."""
        return max(NUMBER_SIZES[each.type] for each in self.fields if isinstance(each, Numbers))

    @cached_property
    def planes(self) -> tuple[Plane, ...]:
        return tuple(field for field in self.fields if isinstance(field, Plane))

    @cached_property
    def bits(self) -> int:
        """Bits a code."""
        return sum(plane.bits for plane in self.planes)

    @cached_property
    def quantized(self) -> bool:
        return bool(self.planes)

    @cached_property
    def group(self) -> int:
        """Consecutive values that share a scale and a minimum."""
        return self.values // max(f.groups for f in self.fields if not isinstance(f, Plane))

    @cached_property
    def meanings(self) -> frozenset[Meaning]:
        numbers = (field for field in self.fields if isinstance(field, Numbers))
        return frozenset(meaning for field in numbers for meaning in field.meanings)

    def offset(self, field: Field) -> int:
        return sum(each.size(self.values) for each in self.fields[: self.fields.index(field)])

    def row_size(self, values: int) -> int:
        """Bytes of `values` values, which are a whole number of blocks."""
        return values // self.values * self.size
