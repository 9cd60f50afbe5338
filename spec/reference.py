"""What the ops compute, in float64, on NumPy or CuPy arrays of plain numbers.

`kernspec.spec.formats.codecs.restore` turns a quantized operand into such an array.
"""

import math
from typing import Literal

import numpy as np

from kernspec.spec.arrays import Array, module_of

Glu = Literal["swiglu", "geglu"]
MOST_LOGITS = 2**24  # held at once


def attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None = None,
    sinks: Array | None = None,
    *,
    scale: float,
    max_bias: float = 0.0,
    softcap: float = 0.0,
) -> Array:
    """FLASH_ATTN_EXT: softmax(cap(scale · q·kᵀ) + slope · mask) · v.

    q is (sequences, heads, queries, size), k and v (sequences, KV heads, keys, size), and the
    result (sequences, queries, heads, size of v). The mask is (sequences, heads, queries or more,
    keys), and repeats along its first two axes. A head's sink is one more logit, whose value is
    zero. A row whose keys are all masked gives zeros.
    """
    xp = module_of(q)
    sequences, heads, queries, _ = q.shape
    out: Array = xp.empty((sequences, queries, heads, v.shape[-1]), np.float64)
    keys, values = (each.astype(np.float64, copy=False) for each in (k, v))
    grouped = (sequences, k.shape[1], -1)  # the rows that share a K/V head are multiplied at once
    slopes = xp.asarray([alibi_slope(head, heads, max_bias) for head in range(heads)])
    sink = -math.inf if sinks is None else sinks.astype(np.float64)[:, None, None]
    step = max(1, MOST_LOGITS // (sequences * heads * k.shape[2]))
    for first in range(0, queries, step):
        rows = slice(first, min(first + step, queries))
        scaled = q[:, :, rows].astype(np.float64) * scale
        logits = scaled.reshape(*grouped, q.shape[3]) @ keys.swapaxes(2, 3)
        logits = logits.reshape(sequences, heads, -1, k.shape[2])
        if softcap:
            logits = softcap * xp.tanh(logits / softcap)
        if mask is not None:
            repeats = (sequences // len(mask), heads // mask.shape[1], 1, 1)
            bias = mask[:, :, rows].astype(np.float64, copy=False)
            bias = bias if mask.shape[:2] == (1, 1) else xp.tile(bias, repeats)
            logits += bias * slopes[:, None, None] if max_bias else bias
        top = xp.maximum(logits.max(-1, keepdims=True), sink)
        top = xp.where(top == -math.inf, 0, top)
        weights = xp.exp(logits - top)
        total = weights.sum(-1, keepdims=True) + xp.exp(sink - top)
        sums = (weights.reshape(*grouped, k.shape[2]) @ values).reshape(*total.shape[:3], -1)
        out[:, rows] = (sums / xp.where(total == 0, 1, total)).swapaxes(1, 2)
    return out


def alibi_slope(head: int, heads: int, max_bias: float) -> float:
    """Heads beyond the largest power of two take the slopes between those of the others."""
    power = 1 << heads.bit_length() - 1
    position = head + 1 if head < power else head - power + 0.5
    return math.pow(2, -max_bias * position / power)


def matvec(
    weights: Array,
    x: Array,
    gate: Array | None = None,
    ids: Array | None = None,
    *,
    glu: Glu = "swiglu",
) -> Array:
    """MUL_MAT, or with ids MUL_MAT_ID; with a gate, glu(gate · x) times weights · x.

    Weights are (rows, length), x is (columns, length), and the result (columns, rows).
    With ids of (tokens, slots), weights are (experts, rows, length), x is (tokens, slots or 1,
    length), and the result (tokens, slots, rows).
    """
    xp = module_of(x)
    x = x.astype(np.float64)

    def product(matrix: Array) -> Array:
        if ids is None:
            return x @ matrix.astype(np.float64, copy=False).T
        chosen: Array = matrix[ids].astype(np.float64, copy=False) @ x[..., None]
        return chosen[..., 0]

    if gate is None:
        return product(weights)
    g = product(gate)
    # GELU in its tanh form, as ggml has it. The logistic function of 2z is (1 + tanh z) / 2.
    z = g / 2 if glu == "swiglu" else math.sqrt(2 / math.pi) * (g + 0.044715 * g**3)
    gated: Array = product(weights) * g * (1 + xp.tanh(z)) / 2
    return gated


def normalised_error(result: Array, expected: Array) -> float:
    """Σ(result − expected)² / Σexpected², which test-backend-ops holds to 5e-4. NaN stays NaN."""
    wrong = float(((result.astype(np.float64) - expected) ** 2).sum())
    total = float((expected.astype(np.float64) ** 2).sum())
    return wrong / total if total else wrong
