"""Our kernels as a contender, through the public API."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import cupy
import numpy as np

from kernspec import kernels
from kernspec.benchmark.problems import MASK_ROWS, Array, Problem, caches_of, options_of, problem_of
from kernspec.benchmark.results import Timing
from kernspec.benchmark.shapes import Attention, MatVec, Shape
from kernspec.benchmark.timing import SAMPLES, captured, timed, writing
from kernspec.impl.dispatch.attention import dispatch_attention
from kernspec.impl.dispatch.interface import Device, Operand, Plan, round_up
from kernspec.impl.dispatch.matvec import dispatch_matvec
from kernspec.spec.formats import F16, F32, I32, Q4_0, Q4_K, BlockFormat
from kernspec.tensors import Quantized, inspect

CALLS_A_SAMPLE = 100  # too few to fill the driver's queue, so Python never waits for the GPU


def plan_of(device: Device, shape: Shape) -> Plan:
    """What the API will do, told before there is any data, so that all compile at once."""

    def operand(format: BlockFormat, *sizes: int, swap: bool = False) -> Operand:
        order = (0, 2, 1) if swap else range(len(sizes) - 1)
        untouched = np.empty([*(sizes[at] for at in order), format.row_size(sizes[-1])], np.uint8)
        tensor = Quantized(untouched.transpose(*order, -1), format)
        return inspect(format.name, tensor, [])[1].operand(format.name)

    if isinstance(shape, Attention):
        heads, cache = shape.kv_heads * shape.gqa, (shape.sequences, shape.kv_heads, shape.keys)
        return dispatch_attention(
            device,
            operand(F32, shape.sequences, heads, shape.queries, shape.head_size),
            operand(shape.k_format, *cache, shape.head_size, swap=shape.interleaved),
            operand(shape.v_format, *cache, shape.value_size, swap=shape.interleaved),
            operand(F16, 1, 1, round_up(shape.queries, MASK_ROWS), shape.keys),
            operand(F32, heads) if shape.sinks else None,
            **options_of(shape),
        )
    routed = bool(shape.experts)
    weights = operand(shape.format, *[shape.experts] * routed, shape.rows, shape.length)
    return dispatch_matvec(
        device,
        weights,
        operand(F32, shape.columns, *[1] * routed, shape.length),
        weights if shape.glu else None,
        operand(I32, shape.columns, shape.slots) if routed else None,
        glu=shape.glu or "swiglu",
    )


def call_of(shape: Shape, operands: dict[str, Array]) -> Callable[..., Array]:
    if isinstance(shape, Attention):
        k, v = caches_of(shape, operands)
        caches: dict[str, Array] = {
            "k": Quantized(k, shape.k_format),
            "v": Quantized(v, shape.v_format),
        }
        return partial(kernels.attention, **operands | caches, **options_of(shape))
    matrices = operands.keys() & {"weights", "gate"}
    quantized: dict[str, Array] = {
        name: Quantized(operands[name], shape.format) for name in matrices
    }
    return partial(kernels.matvec, **operands | quantized, glu=shape.glu or "swiglu")


def time_ours(problem: Problem) -> Timing:
    calls = [call_of(problem.shape, each) for each in problem.copies.calls()]
    step = round_up(problem.expected.size, 64)  # values, so that all outputs are aligned alike
    memory = cupy.empty((len(calls), step), np.float32)
    outputs = memory[:, : problem.expected.size].reshape(len(calls), *problem.expected.shape)
    calls[0](out=outputs[0])  # loads the kernels, which a capture cannot do

    def all_calls() -> None:
        for call, out in zip(calls, outputs, strict=True):
            call(out=out)

    return timed(writing(captured(all_calls), outputs), problem.expected)


def overheads() -> dict[str, float]:
    """On shapes so small that the GPU keeps up."""
    small: dict[str, Shape] = {
        "attention": Attention(128, 128, 2, 4, 1024, 1, Q4_0, Q4_0),
        "mat-vec": MatVec(Q4_K, 256, 1024),
    }
    return {op: overhead(problem_of(shape, 0)) for op, shape in small.items()}


def overhead(problem: Problem) -> float:
    """Microseconds until a call returns, with its launches queued and its output allocated."""
    call = call_of(problem.shape, next(problem.copies.calls()))

    def sample() -> float:
        cupy.cuda.runtime.deviceSynchronize()
        start = time.perf_counter()
        for _ in range(CALLS_A_SAMPLE):
            call()
        return 1e6 * (time.perf_counter() - start) / CALLS_A_SAMPLE

    return statistics.median(sample() for _ in range(SAMPLES))
