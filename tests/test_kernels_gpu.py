"""What only a card can show: fragment layouts, streams, graphs and other libraries' tensors."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import kernspec
from kernspec import kernels
from kernspec.kernels import InputError, Quantized
from kernspec.spec import reference
from kernspec.spec.formats import FORMATS, Q8_1, WEIGHT_FORMATS, codecs
from tests.attention_cases import CASES, TOLERANCE, Inputs, sized
from tests.kernel_cases import restored, varied_values
from tests.test_declarations import EXAMPLES, FIXES, edit

cupy = pytest.importorskip("cupy")
if not cupy.is_available():
    pytest.skip("needs a GPU", allow_module_level=True)


def normal(*shape):
    return np.random.default_rng(shape).normal(0.2, 1, shape).astype(np.float32)


def on_gpu(format, values):
    """In an allocation of its exact size, so that compute-sanitizer sees any overrun."""
    data = codecs.encode(format, values) if format else values
    array = cupy.ndarray(
        data.shape, data.dtype, cupy.cuda.MemoryPointer(cupy.cuda.Memory(data.nbytes), 0)
    )
    array.set(data)
    return Quantized(array, format) if format else array


def on_host(tensor):
    if type(tensor) is Quantized:
        return restored(Quantized(tensor.data.get(), tensor.format))
    return tensor.get()


@pytest.mark.parametrize("name", [name for name in FORMATS if name not in ("f32", "i32")])
def test_converters_agree_with_the_codecs(name):
    format, values = FORMATS[name], varied_values(3, 41, 768)
    encoded = kernels.quantize(on_gpu(None, values), format)
    np.testing.assert_array_equal(encoded.data.get(), codecs.encode(format, values))
    assert reference.normalised_error(kernels.dequantize(encoded).get(), on_host(encoded)) < 1e-13


@pytest.mark.parametrize("format", WEIGHT_FORMATS)
@pytest.mark.parametrize("route", [None, "dot"])
@pytest.mark.parametrize(
    ("rows", "length", "columns", "gated", "ids"),
    [
        (2999, 5376, 1, False, None),
        (700, 8704, 7, True, None),
        (77, 512, 1, True, [[2, 0], [1, 2]]),
    ],
)
def test_matvec(format, route, rows, length, columns, gated, ids):
    length += 3 * format.values * (columns > 1)
    experts, tokens = ((3,), (len(ids),)) if ids else ((), ())
    weights = normal(*experts, rows, length) / 30
    tensors = {"weights": on_gpu(format, weights)}
    tensors |= {"gate": on_gpu(format, weights[..., ::-1])} if gated else {}
    tensors |= {"ids": on_gpu(None, np.array(ids, np.int32))} if ids else {}
    x = normal(*tokens, columns, length)
    out = kernels.matvec(x=on_gpu(None, x), route=route, **tensors).get()
    rounded = codecs.decode(Q8_1, codecs.encode(Q8_1, x))
    expected = reference.matvec(x=rounded, **{n: on_host(t) for n, t in tensors.items()})
    assert reference.normalised_error(out, expected) < (1e-5 if route else 1e-9)


def chain(values, x):
    """Each launch needs the whole result of the one before it, as weights or as activations."""
    weights = kernels.quantize(values, "q4_K")
    for _ in range(6):
        x = kernels.matvec(weights, x)
    return x


@pytest.mark.skipif(cupy.cuda.runtime.is_hip, reason="CuPy captures graphs only on CUDA")
@pytest.mark.parametrize("columns", [1, 5])
def test_a_graph_replays_on_new_values_and_keeps_its_scratch(columns):
    values, x = normal(2048, 2048) / 400, normal(columns, 2048)
    weights = restored(Quantized(codecs.encode(FORMATS["q4_K"], values), "q4_K"))
    with cupy.cuda.Stream(non_blocking=True) as stream:
        inputs = cupy.zeros_like(cupy.asarray(values)), cupy.asarray(x)
        stream.begin_capture()
        out = chain(*inputs)
        graph = stream.end_capture()
        inputs[0].set(values)
        graph.launch()
        replayed = out.get()
        np.testing.assert_array_equal(replayed, chain(*inputs).get())

        encoded = kernels.quantize(inputs[0], "q4_K")
        stream.begin_capture()
        kernels.matvec(encoded, inputs[1], out=out)
        graph = stream.end_capture()
        bystanders = [cupy.zeros(columns * 2304, np.uint8) for _ in range(64)]
        graph.launch()
        assert not any(each.any() for each in bystanders)
    expected = x @ np.linalg.matrix_power(weights.T, 6)
    assert reference.normalised_error(replayed, expected) < 1e-3


def test_torch_tensors_use_torch_s_stream_and_graphs():
    torch = pytest.importorskip("torch")
    values, x = normal(512, 512) / 100, normal(3, 512)
    expected = chain(cupy.asarray(values), cupy.asarray(x)).get()
    inputs = torch.zeros(512, 512, device="cuda"), torch.tensor(x, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = chain(*inputs)
    inputs[0].copy_(torch.tensor(values))
    graph.replay()
    np.testing.assert_array_equal(out.cpu().numpy(), expected)


def test_other_tensors_come_through_dlpack():
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    x = cupy.asarray(normal(2, 64))
    assert (kernels.quantize(Foreign(x), "q8_0").data == kernels.quantize(x, "q8_0").data).all()


def test_arguments_must_share_a_device():
    with pytest.raises(InputError, match=r"weights: is on GPU \d, but x is on the CPU"):
        kernels.matvec(on_gpu(WEIGHT_FORMATS[0], normal(2, 256)), normal(1, 256))


def copied_to_gpu(array):
    """With its strides, gaps and alignment, at the end of an allocation."""
    extent = 1 + sum((n - 1) * s for n, s in zip(array.shape, array.strides, strict=True))
    skew = array.ctypes.data % 16
    memory = on_gpu(None, np.zeros(skew + extent, np.uint8))
    memory[skew:].set(np.lib.stride_tricks.as_strided(array, (extent,), (1,)))
    return cupy.ndarray(array.shape, np.uint8, memory.data + skew, array.strides)


@pytest.mark.parametrize("route", ["mma", "tile", "vec"])
@pytest.mark.parametrize(
    "case",
    [
        *CASES,
        sized(128, "q8_0", keys=5000, queries=200, group=4, kv_heads=2, mask="causal"),
        sized(256, "f16", keys=3000, queries=100, group=6, spread=5.0),
        sized(256, "q4_0", keys=40000, queries=4, group=6, spread=5.0),
    ],
)
def test_attention(case, route):
    inputs = Inputs(case)
    tensors = {n: Quantized(copied_to_gpu(a), inputs.formats[n]) for n, a in inputs.arrays.items()}
    try:
        out = kernels.attention(**tensors, **inputs.options, route=route).get()
    except InputError as error:
        if not str(error).startswith("route:"):
            raise
        pytest.skip(str(error))
    assert reference.normalised_error(out, inputs.expected()) < TOLERANCE


@pytest.mark.parametrize("name", FIXES)
def test_the_manuals_kernels_pass_a_campaign_on_the_card(tmp_path, name):
    edit(folder := Path(shutil.copytree(EXAMPLES, tmp_path / "examples")), *FIXES[name])
    if name == "norms.py":
        pytest.importorskip("ziglang")
    campaign = kernspec.fuzz(folder / name, cases=200, workers=1)
    assert campaign.status == 0 and "CuPy" in campaign.subject
