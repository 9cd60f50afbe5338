"""PyTorch's attention as a second reference: in f16, on the values that K and V stand for."""

from typing import Any

import cupy
import numpy as np
import torch
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention

from kernspec.benchmark.problems import Problem, copied
from kernspec.benchmark.results import Timing
from kernspec.benchmark.shapes import Attention
from kernspec.benchmark.timing import Replay, timed

LARGEST_HEAD = 256  # of its fused kernels


def time_pytorch(problem: Problem) -> Timing | None:
    """None for what it has no fused kernel for."""
    shape = problem.shape
    if not isinstance(shape, Attention) or shape.head_size > LARGEST_HEAD:
        return None
    if shape.sinks or shape.max_bias or shape.softcap:
        return None
    halves = {name: problem.values[name].astype(np.float16) for name in "qkv"}
    copies = copied(halves, sum(each.nbytes for each in halves.values()))
    q, k, v = (torch.from_dlpack(copies.operands[name]) for name in "qkv")
    mask = causal_lower_right(shape.queries, shape.keys) if shape.queries > 1 else None

    def call(at: int) -> Any:
        return scaled_dot_product_attention(q[at], k[at], v[at], mask, enable_gqa=True)

    cupy.cuda.runtime.deviceSynchronize()
    call(0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = [call(at % len(q)) for at in range(copies.count)]

    def outputs() -> Any:
        return cupy.from_dlpack(torch.stack(results)).swapaxes(2, 3)

    def poison() -> object:
        return [each.fill_(float("nan")) for each in results]

    return timed(Replay(graph.replay, copies.count, outputs, poison), problem.expected)
