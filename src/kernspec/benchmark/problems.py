"""Random operands for a shape on the GPU, in enough copies to keep L2 cold, and the result."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import cupy
import numpy as np
from attrs import frozen

from kernspec.benchmark.shapes import Attention, MatVec, Shape
from kernspec.impl.dispatch.interface import divide_up, round_up
from kernspec.spec import reference
from kernspec.spec.formats import BlockFormat, codecs

CACHES_BETWEEN_USES = 3  # so many times the size of L2 is read before a copy is used again
FEWEST_COPIES, FEWEST_CALLS = 2, 16
POOL = 2**20  # random values that are encoded on the host
LONGEST_RUN = 256  # values that are drawn from the pool together
PADDING = 1024  # bytes of zeros after an operand: ggml reads a row on to a multiple of 512 values
MASK_ROWS = 64  # a multiple of this many exist, as some versions of ggml ask

Array = Any  # CuPy's


@cache
def pool(format: BlockFormat) -> tuple[Array, Array]:
    """Encoded normal values, and what they stand for, by the host's codecs and not our kernels."""
    data = codecs.encode(format, np.random.default_rng(0).standard_normal(POOL))
    return cupy.asarray(data), cupy.asarray(codecs.restore(format, data))


def drawn(
    format: BlockFormat, shape: tuple[int, ...], pick: np.random.Generator
) -> tuple[Array, Array]:
    run = math.gcd(shape[-1], LONGEST_RUN)
    chosen = cupy.asarray(pick.integers(POOL // run, size=math.prod(shape) // run, dtype=np.int32))
    data, values = (each.reshape(POOL // run, -1)[chosen] for each in pool(format))
    return data.reshape(*shape[:-1], -1), values.reshape(shape)


@frozen(eq=False)
class Copies:
    """Dense operands at many addresses. `memory` has a row of bytes for each copy."""

    memory: Array
    operands: dict[str, Array]  # views of it, with the copy as their first axis
    read: int  # bytes of one copy that the op must read

    @property
    def count(self) -> int:
        """Calls in a replay, which use the copies in turn."""
        return round_up(FEWEST_CALLS, len(self.memory))

    def calls(self) -> Iterator[dict[str, Array]]:
        for at in range(self.count):
            yield {name: each[at % len(each)] for name, each in self.operands.items()}


def copied(operands: dict[str, Array], read: int) -> Copies:
    level_2 = cupy.cuda.Device().attributes["L2CacheSize"]
    count = max(FEWEST_COPIES, 1 + divide_up(CACHES_BETWEEN_USES * level_2, read))
    sizes = [round_up(each.nbytes + PADDING, PADDING) for each in operands.values()]
    memory, views = cupy.zeros((count, sum(sizes)), np.uint8), {}
    for at, (name, each) in enumerate(operands.items()):
        each, start = cupy.ascontiguousarray(each), sum(sizes[:at])
        memory[:, start : start + each.nbytes] = each.reshape(-1).view(np.uint8)
        strides = (sum(sizes), *each.strides)
        views[name] = cupy.ndarray((count, *each.shape), each.dtype, memory.data + start, strides)
    return Copies(memory, views, read)


@frozen(eq=False)
class Problem:
    shape: Shape
    copies: Copies
    expected: Array  # float64
    values: dict[str, Array]  # what the operands of attention stand for


def problem_of(shape: Shape, seed: int) -> Problem:
    pick = np.random.default_rng(seed)
    return attention(shape, pick) if isinstance(shape, Attention) else matvec(shape, pick)


def normal(pick: np.random.Generator, *shape: int) -> Array:
    return cupy.asarray(pick.standard_normal(shape, np.float32))


def attention(shape: Attention, pick: np.random.Generator) -> Problem:
    heads = shape.kv_heads * shape.gqa
    values = {"q": normal(pick, shape.sequences, heads, shape.queries, shape.head_size)}
    operands = {}
    caches = (("k", shape.k_format, shape.head_size), ("v", shape.v_format, shape.value_size))
    for name, format, size in caches[: 1 if shape.latent else 2]:
        sizes = (shape.sequences, shape.kv_heads, shape.keys, size)
        data, values[name] = drawn(format, sizes, pick)
        operands[name] = data.swapaxes(1, 2) if shape.interleaved else data
    values.setdefault("v", values["k"][..., : shape.value_size])
    operands["q"] = values["q"]
    if shape.sinks:
        operands["sinks"] = values["sinks"] = normal(pick, heads)
    read = sum(each.nbytes for each in operands.values()) + 2 * shape.queries * shape.keys
    mask = np.zeros((1, 1, round_up(shape.queries, MASK_ROWS), shape.keys), np.float16)
    for query in range(shape.queries):
        mask[..., query, shape.keys - shape.queries + query + 1 :] = -np.inf
    operands["mask"] = values["mask"] = cupy.asarray(mask)
    expected = reference.attention(**values, **options_of(shape))
    return Problem(shape, copied(operands, read), expected, values)


def caches_of(shape: Attention, operands: dict[str, Array]) -> tuple[Array, Array]:
    """The bytes of K and V, as (sequences, heads, keys, row)."""
    v = operands.get("v", operands["k"][..., : shape.v_format.row_size(shape.value_size)])
    k = operands["k"]
    return (k.swapaxes(1, 2), v.swapaxes(1, 2)) if shape.interleaved else (k, v)


def options_of(shape: Attention) -> dict[str, Any]:
    return {"scale": shape.head_size**-0.5, "max_bias": shape.max_bias, "softcap": shape.softcap}


def matvec(shape: MatVec, pick: np.random.Generator) -> Problem:
    operands, values, share = {}, {}, 1.0
    sizes = (*[shape.experts] * bool(shape.experts), shape.rows, shape.length)
    for name in ("weights", "gate") if shape.glu else ("weights",):
        operands[name], values[name] = drawn(shape.format, sizes, pick)
    weights = sum(each.nbytes for each in operands.values())
    x = normal(pick, shape.columns, *[1] * bool(shape.experts), shape.length)
    operands["x"] = values["x"] = x * np.float32(shape.length**-0.5)  # so that gates are near 1
    if shape.experts:
        ids = np.array(
            [pick.permutation(shape.experts)[: shape.slots] for _ in range(len(x))], np.int32
        )
        operands["ids"] = values["ids"] = cupy.asarray(ids)
        share = len(np.unique(ids)) / shape.experts
    expected = reference.matvec(**values, glu=shape.glu or "swiglu")
    return Problem(shape, copied(operands, round(weights * share) + x.nbytes), expected, {})
