import re
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from kernspec import kernels
from kernspec.kernels import InputError, Quantized
from kernspec.spec import reference
from kernspec.spec.formats import Q4_0, codecs
from tests.kernel_cases import restored

X = np.random.default_rng(0).standard_normal((4, 256), np.float32)
W = Quantized(codecs.encode(Q4_0, X), "q4_0")
Q, KV = np.zeros((1, 2, 1, 64), np.float32), np.zeros((1, 1, 3, 64), np.float16)
IDS = np.zeros((1, 2), np.int32)


class Foreign:
    """A tensor of some other library."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_the_manual_s_example_runs():
    text = (Path(__file__).parents[1] / "docs/kernels.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], names)
    k, v = (restored(names[each][:, :, :100]) for each in "kv")
    expected = reference.attention(names["q"], k, v, scale=128**-0.5)
    assert reference.normalised_error(names["out"], expected) < 1e-5
    expected = reference.matvec(restored(names["weights"]), names["x"])
    assert reference.normalised_error(names["y"], expected) < 1e-4


def test_quantize_fills_only_its_part_of_a_cache():
    cache = Quantized(np.zeros((4, 3, 144), np.uint8), "q4_0")
    kernels.quantize(X, "q4_0", out=cache[:, 1])
    np.testing.assert_array_equal(cache.data[:, 1], W.data)
    assert not cache.data[:, ::2].any()
    assert cache.shape == (4, 3, 256)


def test_dequantize_takes_the_type_of_out():
    out = np.empty((4, 256), np.float16)
    assert kernels.dequantize(W, out=out) is out
    np.testing.assert_array_equal(out, restored(W).astype(np.float16))


def test_a_repeated_call_uses_the_new_arrays_also_through_dlpack():
    first = kernels.matvec(W, X[:1])
    second = kernels.matvec(Quantized(Foreign(W.data), "q4_0"), Foreign(-X[:1]))
    np.testing.assert_array_equal(second, -first)
    assert first[0, 0] == pytest.approx(X[0] @ X[0], rel=0.05)


def read_only(array):
    array.flags.writeable = False
    return array


def out(*shape):
    return np.empty(shape, np.float32)


BAD_CALLS = [
    ("x: is float64", lambda: kernels.matvec(W, X.astype(float))),
    ("x: is >f4", lambda: kernels.matvec(W, X.astype(">f4"))),
    ("x: cannot be used as an array: a list", lambda: kernels.matvec(W, [1.0])),
    ("x: must be an array", lambda: kernels.matvec(W, None)),
    ("x: has length 128", lambda: kernels.matvec(W, X[:, :128])),
    ("x: has shape .256,.", lambda: kernels.matvec(W, X[0])),
    ("x: has shape .0, 256.", lambda: kernels.matvec(W, X[:0])),
    ("x: has 12 columns", lambda: kernels.matvec(W, X.repeat(3, 0))),
    ("x: has strides .4, 16.", lambda: kernels.matvec(W, np.asfortranarray(X))),
    ("x: has strides .-1024", lambda: kernels.matvec(W, X[::-1])),
    ("x: is q4_0", lambda: kernels.matvec(W, W)),
    ("x: has shape .4, 1, 256., but ids", lambda: kernels.matvec(W[None], X[:, None], ids=IDS)),
    ("weights: are f32", lambda: kernels.matvec(X, X)),
    ("weights: is uint8, and must be Quantized", lambda: kernels.matvec(W.data, X)),
    ("weights: holds float32", lambda: kernels.matvec(Quantized(X, "q4_0"), X)),
    ("weights: has rows of 144 bytes", lambda: kernels.matvec(Quantized(W.data, "q8_0"), X)),
    ("weights: .* not aligned to 2", lambda: kernels.matvec(Quantized(W.data[:, 1:19], Q4_0), X)),
    ("weights: have shape", lambda: kernels.matvec(W, X, ids=IDS)),
    ("gate: is q4_0 of .2, 256.", lambda: kernels.matvec(W, X, gate=W[:2])),
    ("gate: has strides", lambda: kernels.matvec(W[:2], X, gate=W[::2])),
    ("ids: is int64", lambda: kernels.matvec(W[None], X[None, :1], ids=IDS.astype(int))),
    ("unknown glu 'relu'", lambda: kernels.matvec(W, X, gate=W, glu="relu")),
    ("route: mma needs", lambda: kernels.matvec(W, X, route="mma")),
    ("route: must be a name", lambda: kernels.matvec(W, X, route=[])),
    ("out: is f32 of .4, 3.", lambda: kernels.matvec(W, X, out=out(4, 3))),
    ("out: .* must be contiguous", lambda: kernels.matvec(W, X, out=out(4, 8)[:, :4])),
    ("out: is read-only", lambda: kernels.matvec(W, X, out=read_only(out(4, 4)))),
    ("out: lies in the same memory as x", lambda: kernels.matvec(W, X[:1], out=X[:1, :4])),
    (
        "out: .* rows overlap",
        lambda: kernels.dequantize(W, out=as_strided(out(4, 256), None, (8, 4))),
    ),
    ("out: is q4_0, but", lambda: kernels.quantize(X, "q8_0", out=W)),
    ("out: holds .2, 256. values", lambda: kernels.quantize(X, "q4_0", out=W[:2])),
    ("x: has rows of 48", lambda: kernels.quantize(X[:, :48], "q4_0")),
    ("x: has 5 axes", lambda: kernels.quantize(X[None, None, None], "q4_0")),
    ("x: cannot convert q4_0 to q8_0", lambda: kernels.quantize(W, "q8_0")),
    ("Did you mean q4_K", lambda: kernels.quantize(X, "Q4_k")),
    ("format: must be a name", lambda: kernels.quantize(X, 4)),
    ("index: the last axis", lambda: W[:, :32]),
    ("scale: must be a finite number", lambda: kernels.attention(Q, KV, KV, scale=np.nan)),
    ("softcap: must be a finite number", lambda: kernels.attention(Q, KV, KV, softcap="30")),
    ("mask: is bool", lambda: kernels.attention(Q, KV, KV, np.ones((1, 1, 1, 3), bool))),
    ("v: ", lambda: kernels.attention(Q, KV, KV[:, :, :2])),
]


@pytest.mark.parametrize(("message", "call"), BAD_CALLS, ids=[each for each, _ in BAD_CALLS])
def test_a_bad_argument_is_named(message, call):
    with pytest.raises(InputError, match=message):
        call()
