"""Attention on quantized K and V, and quantized mat-vec, for CUDA, ROCm and the CPU.

Arguments are CuPy arrays, PyTorch or other DLPack tensors, or NumPy arrays, all on one device.
GPU work is queued on the current stream. A bad argument raises `InputError` before any launch.
"""

import math
from numbers import Real
from typing import Literal

from kernspec.calls import call
from kernspec.impl.dispatch.convert import dispatch_convert
from kernspec.impl.dispatch.interface import OUTPUT, Device, Operand, Plan, dense
from kernspec.impl.dispatch.matvec import dispatch_matvec
from kernspec.spec.errors import InputError
from kernspec.spec.formats import F32, BlockFormat
from kernspec.spec.reference import Glu
from kernspec.tensors import Quantized, Tensor, as_format

__all__ = ["InputError", "Quantized", "attention", "dequantize", "matvec", "quantize"]

Operands = dict[str, Operand]
LARGEST_FLOAT = 3.4028234e38


def quantize(x: Tensor, format: str | BlockFormat, *, out: Tensor = None) -> Tensor:
    """Encodes the rows of an f32, f16 or bf16 array, and returns them as `Quantized`.

    `out` may be a view, such as the next rows of a cache. It is then what is returned.
    """
    if not isinstance(format, str | BlockFormat):
        raise InputError(f"format: must be a name such as 'q4_0', not {format!r}")
    return call(_plan_quantize, {"x": _given("x", x), OUTPUT: out}, as_format(format))


def dequantize(x: Quantized, *, out: Tensor = None) -> Tensor:
    """The values as f32, or as the type of `out`. A turbo format's rotation is undone."""
    return call(_plan_dequantize, {"x": _given("x", x), OUTPUT: out})


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor = None,
    *,
    scale: float | None = None,
    sinks: Tensor = None,
    max_bias: float = 0.0,
    softcap: float = 0.0,
    route: Literal["vec", "mma", "tile"] | None = None,
    out: Tensor = None,
) -> Tensor:
    """softmax(scale · q·kᵀ + mask) · v, as f32 of (sequences, queries, heads, size of v).

    q is f32 of (sequences, heads, queries, size). k and v are (sequences, KV heads, keys, size),
    each f16, bf16 or `Quantized`. The mask is f16 of (sequences or 1, heads or 1, queries, keys),
    and sinks are f32 of (heads,). The scale is 1/√size unless given; `max_bias` is ALiBi's.
    """
    tensors = {"q": _given("q", q), "k": _given("k", k), "v": _given("v", v)}
    tensors |= {"mask": mask, "sinks": sinks, OUTPUT: out}
    scale = None if scale is None else _number("scale", scale)
    numbers = (scale, _number("max_bias", max_bias), _number("softcap", softcap))
    return call(_plan_attention, tensors, *numbers, _word("route", route))


def matvec(
    weights: Quantized,
    x: Tensor,
    *,
    gate: Quantized | None = None,
    glu: Glu = "swiglu",
    ids: Tensor = None,
    route: Literal["mma", "dot"] | None = None,
    out: Tensor = None,
) -> Tensor:
    """x · weightsᵀ, as f32 of (columns, rows); with a gate, times glu(x · gateᵀ).

    Weights are (rows, length) in q4_K, q6_K, q4_0 or q8_0, and x is (1 to 8 columns, length).
    With int32 ids of (tokens, slots), weights are (experts, rows, length), x is (tokens, slots or
    1, length), and the result (tokens, slots, rows). x is rounded to q8_1 unless it already is.
    """
    tensors = {"x": _given("x", x), "weights": _given("weights", weights)}
    tensors |= {"gate": gate, "ids": ids, OUTPUT: out}
    return call(_plan_matvec, tensors, _word("glu", glu), _word("route", route))


def _given(name: str, tensor: Tensor) -> Tensor:
    if tensor is None:
        raise InputError(f"{name}: must be an array, not None")
    return tensor


def _number(name: str, value: float) -> float:
    if not (type(value) is float or isinstance(value, Real)) or not abs(value) <= LARGEST_FLOAT:
        raise InputError(f"{name}: must be a finite number, not {value!r}")
    return float(value)


def _word(name: str, value: str | None) -> str | None:
    if value is not None and not isinstance(value, str):
        raise InputError(f"{name}: must be a name, not {value!r}")
    return value


def _plan_quantize(device: Device, operands: Operands, format: BlockFormat) -> Plan:
    x = operands["x"]
    if x.shape[-1] % format.values:
        raise InputError(
            f"x: has rows of {x.shape[-1]}, but a {format} block holds {format.values}"
        )
    out = operands.get(OUTPUT) or dense(format, *x.shape)
    if out.format is not format:
        raise InputError(f"out: is {out.format}, but the format asked for is {format}")
    return dispatch_convert(device, x, out)


def _plan_dequantize(device: Device, operands: Operands) -> Plan:
    x = operands["x"]
    return dispatch_convert(device, x, operands.get(OUTPUT) or dense(F32, *x.shape))


def _plan_attention(
    device: Device,
    operands: Operands,
    scale: float | None,
    max_bias: float,
    softcap: float,
    route: str | None,
) -> Plan:
    from kernspec.impl.dispatch.attention import dispatch_attention

    return dispatch_attention(
        device,
        operands["q"],
        operands["k"],
        operands["v"],
        operands.get("mask"),
        operands.get("sinks"),
        scale=1 / math.sqrt(operands["q"].shape[-1]) if scale is None else scale,
        max_bias=max_bias,
        softcap=softcap,
        route=route,
    )


def _plan_matvec(device: Device, operands: Operands, glu: str | None, route: str | None) -> Plan:
    weights, x = operands["weights"], operands["x"]
    gate, ids = operands.get("gate"), operands.get("ids")
    return dispatch_matvec(device, weights, x, gate, ids, glu=str(glu), route=route)
