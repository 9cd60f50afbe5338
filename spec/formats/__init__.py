"""The block formats. Sizes, the NumPy codecs and the kernels' structs all follow from these."""

from kernspec.spec.errors import known
from kernspec.spec.formats.vocabulary import (
    BlockFormat,
    Field,
    Fit,
    Meaning,
    Numbers,
    NumberType,
    Plane,
    Rotation,
    SixBitPairs,
)

__all__ = ["FORMATS", "BlockFormat", "Meaning", "format_named"]


def plain(name: NumberType) -> BlockFormat:
    return BlockFormat(name, 1, (Numbers("x", name, (Meaning.VALUE,)),))


def half(name: str, meaning: Meaning) -> Numbers:
    return Numbers(name, "f16", (meaning,))


F32, F16, BF16, I32 = plain("f32"), plain("f16"), plain("bf16"), plain("i32")

SCALE, MINIMUM = half("d", Meaning.SCALE), half("m", Meaning.MINIMUM)
BYTES, NIBBLES, FIFTH_BITS = Plane("qs", 8), Plane("qs", 4, run=16), Plane("qh", 1, shift=4)

Q8_0 = BlockFormat("q8_0", 32, (SCALE, BYTES), Fit.MAGNITUDE)
Q4_0 = BlockFormat("q4_0", 32, (SCALE, NIBBLES), Fit.EXTREME, zero=8)
Q4_1 = BlockFormat("q4_1", 32, (SCALE, MINIMUM, NIBBLES), Fit.RANGE)
Q5_0 = BlockFormat("q5_0", 32, (SCALE, FIFTH_BITS, NIBBLES), Fit.EXTREME, zero=16)
Q5_1 = BlockFormat("q5_1", 32, (SCALE, MINIMUM, FIFTH_BITS, NIBBLES), Fit.RANGE)

Q4_K = BlockFormat(
    "q4_K",
    256,
    (SCALE, half("dmin", Meaning.MINIMUM_SCALE), SixBitPairs("scales"), Plane("qs", 4, run=32)),
    Fit.RANGE,
)
Q6_K = BlockFormat(
    "q6_K",
    256,
    (
        Plane("ql", 4, run=64),
        Plane("qh", 2, run=32, shift=4),
        Numbers("scales", "i8", (Meaning.GROUP_SCALE,), groups=16),
        SCALE,
    ),
    Fit.EXTREME,
    zero=32,
)

# Activations. The plain block is that of ggml's GPU backends; its CPU backend stores d·Σq there.
Q8_1 = BlockFormat("q8_1", 32, (SCALE, half("s", Meaning.SUM_OF_INPUTS), BYTES), Fit.MAGNITUDE)
Q8_1_X4 = BlockFormat(
    "q8_1_x4",
    128,
    (Numbers("ds", "f16", (Meaning.SCALE, Meaning.SUM_OF_DECODED), groups=4), BYTES),
    Fit.MAGNITUDE,
)

TURBO_ROTATION = Rotation(
    128,
    before=0x49F2_50A9_A4C6_3BBB_42F8_5949_E46A_0359,
    after=0xBEA5_6562_B7A5_357A_3F62_8FDC_16AC_EE90,
)
NORM = half("norm", Meaning.SCALE)


def turbo(name: str, fields: tuple[Field, ...], millionths: str) -> BlockFormat:
    """The positive centroids, with the boundaries between them as the fork rounded them."""
    positive = [int(each) / 1e6 for each in millionths.split()]
    ladder = (*(-each for each in reversed(positive)), 0.0, *positive)
    return BlockFormat(name, 128, fields, Fit.NORM, 0, ladder[::2], ladder[1::2], TURBO_ROTATION)


# As in TheTom/llama-cpp-turboquant at 69d8e4be (May 2026).
TURBO2 = turbo("turbo2", (NORM, Plane("qs", 2)), "39994 86728 133462")
TURBO3 = turbo(
    "turbo3",
    (NORM, Plane("qs", 2), Plane("signs", 1, shift=2)),
    "21460 43589 65717 91775 117832 154259 190685",
)
TURBO4 = turbo(
    "turbo4",
    (NORM, half("rnorm", Meaning.RESERVED), Plane("qs", 4)),
    "6938 13963 20989 28293 35597 43430 51262 60009 68756 79142 89527 103361 117195 145560 173926",
)
# In June 2026 that fork refitted the centroids of these two, and dropped the reserved field.
TURBO3_V2 = turbo("turbo3_v2", TURBO3.fields, "21663 44243 66822 92804 118786 154496 190207")
TURBO4_V2 = turbo(
    "turbo4_v2",
    (NORM, Plane("qs", 4)),
    "11349 22824 34299 46174 58050 70671 83292 97164 111036 127026 143016 162947 182877 212203 "
    "241529",
)

TURBO_FORMATS = (TURBO2, TURBO3, TURBO4, TURBO3_V2, TURBO4_V2)
CACHE_FORMATS = (F16, BF16, Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, *TURBO_FORMATS)
WEIGHT_FORMATS = (Q4_K, Q6_K, Q4_0, Q8_0)
ACTIVATION_FORMATS = (Q8_1, Q8_1_X4)
FORMATS = {each.name: each for each in (F32, I32, *CACHE_FORMATS, Q4_K, Q6_K, *ACTIVATION_FORMATS)}


def format_named(name: str) -> BlockFormat:
    return FORMATS[known("format", name, FORMATS)]
