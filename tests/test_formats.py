from functools import cache
from statistics import NormalDist

import numpy as np
import pytest

from kernspec.impl.dispatch.convert import dispatch_convert
from kernspec.impl.runners.cpu import CpuRunner
from kernspec.spec.architectures import ARCHITECTURES
from kernspec.spec.errors import InputError
from kernspec.spec.formats import FORMATS, TURBO_ROTATION, Meaning, codecs, packing
from kernspec.spec.reference import normalised_error
from kernspec.tensors import Quantized
from tests.kernel_cases import operand, placed, varied_values

gguf = pytest.importorskip("gguf")

# Bytes a block, and the error that rounding to so many levels leaves in normal values.
EXPECTED = {
    **{"f16": (2, 1e-7), "bf16": (2, 4e-6), "q8_0": (34, 4e-5), "q8_1": (36, 4e-5)},
    **{"q4_0": (18, 9e-3), "q4_1": (20, 7e-3), "q5_0": (22, 3e-3), "q5_1": (24, 2e-3)},
    **{"q4_K": (144, 7e-3), "q6_K": (210, 5e-4), "q8_1_x4": (144, 4e-5)},
    **{"turbo2": (34, 0.13), "turbo3": (50, 0.04), "turbo4": (68, 0.02)},
    **{"turbo3_v2": (50, 0.04), "turbo4_v2": (66, 0.01)},
}
ENCODED_BY_GGUF = ["f16", "bf16", "q8_0", "q4_0", "q4_1", "q5_0", "q5_1"]


def gguf_type(name):
    return gguf.GGMLQuantizationType[name.upper()]


@pytest.mark.parametrize("name", EXPECTED)
def test_size_and_round_trip(name):
    format, (size, error) = FORMATS[name], EXPECTED[name]
    values = np.random.default_rng(0).standard_normal((64, 512))
    assert format.size == size
    assert normalised_error(codecs.restore(format, codecs.encode(format, values)), values) < error


@pytest.mark.parametrize("name", ENCODED_BY_GGUF)
def test_encodes_the_same_bytes_as_gguf(name):
    values = varied_values(40, 256)
    theirs = gguf.quantize(values, gguf_type(name)).view(np.uint8)
    np.testing.assert_array_equal(codecs.encode(FORMATS[name], values), theirs)


@pytest.mark.parametrize("name", [*ENCODED_BY_GGUF, "q4_K", "q6_K"])
def test_decodes_any_bytes_as_gguf_does(name):
    format = FORMATS[name]
    data = np.random.default_rng(1).integers(0, 256, (50, format.row_size(512)), np.uint8)
    with np.errstate(invalid="ignore"):
        theirs = gguf.dequantize(data, gguf_type(name))
        np.testing.assert_array_equal(codecs.decode(format, data), theirs)


def test_the_two_activation_formats_hold_different_sums():
    values = np.random.default_rng(2).normal(0, 1, (1, 128)).astype(np.float32)
    plain, packed = FORMATS["q8_1"], FORMATS["q8_1_x4"]
    decoded = codecs.restore(packed, codecs.encode(packed, values))
    for format, meaning, summed in (
        (plain, Meaning.SUM_OF_INPUTS, values),
        (packed, Meaning.SUM_OF_DECODED, decoded),
    ):
        blocks = codecs.encode(format, values).reshape(-1, format.size)
        stored = packing.unpack(format, blocks).numbers[meaning].ravel()
        np.testing.assert_array_equal(stored, summed.reshape(4, 32).sum(-1).astype(np.float16))


def test_the_rotation_is_orthogonal():
    matrix = codecs.rotate(TURBO_ROTATION, np.eye(128))
    np.testing.assert_allclose(matrix @ matrix.T, np.eye(128), atol=1e-14)
    np.testing.assert_allclose(codecs.unrotate(TURBO_ROTATION, matrix), np.eye(128), atol=1e-14)


@pytest.mark.parametrize("name", [name for name in EXPECTED if "turbo" in name])
def test_boundaries_are_midpoints(name):
    centroids = np.array(FORMATS[name].centroids)
    np.testing.assert_allclose(
        FORMATS[name].boundaries, np.convolve(centroids, [0.5, 0.5], "valid"), atol=6e-7
    )


@pytest.mark.parametrize("name", ["turbo3_v2", "turbo4_v2"])
def test_refitted_centroids_are_the_means_of_their_cells(name):
    normal, edges = NormalDist(0, 128**-0.5), (-1, *FORMATS[name].boundaries, 1)
    density, mass = (np.diff([f(edge) for edge in edges]) for f in (normal.pdf, normal.cdf))
    np.testing.assert_allclose(FORMATS[name].centroids, -density / mass / 128, atol=5e-6)


def test_rows_must_be_whole_blocks():
    with pytest.raises(InputError, match="whole blocks of 32 values of q4_0"):
        codecs.encode(FORMATS["q4_0"], np.zeros((2, 48)))


@cache
def runner(card):
    return CpuRunner(ARCHITECTURES[card])


def convert(card, x, out):
    plan = dispatch_convert(runner(card).device, operand("x", x), operand("out", out))
    arrays = (each.data if type(each) is Quantized else each for each in (x, out))
    runner(card).run(plan, dict(zip(("x", "out"), arrays, strict=True)))


@pytest.mark.parametrize(("index", "name"), list(enumerate(EXPECTED)))
def test_kernels_agree_with_the_codecs(index, name):
    format, card = FORMATS[name], ("sm_90", "gfx942")[index % 2]
    alignment = 4 if index % 3 == 0 else 16
    for shape in (2, 3, 5, format.values), (7, 1280), (11, 13 * format.values):
        values = placed(varied_values(*shape), alignment=alignment, padding=16)
        expected = codecs.encode(format, values)
        data = placed(np.zeros_like(expected), padding=2)
        convert(card, values, Quantized(data, format))
        np.testing.assert_array_equal(data, expected)

        convert(card, Quantized(data, format), values)
        assert normalised_error(values, codecs.restore(format, expected)) < 1e-13
