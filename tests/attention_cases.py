"""Attention problems with random data, for the CPU runner and for a GPU."""

import math

import numpy as np
from attrs import frozen

from kernspec.impl.dispatch.attention import checked
from kernspec.impl.dispatch.attention_plan import Problem
from kernspec.impl.dispatch.interface import Operand
from kernspec.impl.runners.guards import guarded_bytes
from kernspec.spec import reference
from kernspec.spec.formats import F16, F32, codecs, format_named

TOLERANCE = 2e-5  # of the normalised error; Q and the weights are rounded to f16


@frozen
class Case:
    k: str = "f16"
    v: str = "f16"
    key_size: int = 64
    value_size: int = 64
    keys: int = 150
    queries: int = 1
    group: int = 1
    kv_heads: int = 1
    sequences: int = 1
    mask: str | None = "random"  # or "causal", "by head" or "holes"
    sinks: bool = False
    max_bias: float = 0.0
    softcap: float = 0.0
    spread: float = 1.0  # of the logits
    view: bool = False  # heads inside keys, as in llama.cpp's cache, with poisoned gaps
    offset: int = 0  # elements by which operands miss their alignment
    at_start: bool = False  # which end of an operand touches a guard page


def operand(format, array, address):
    """`array` has a row's bytes on its last axis."""
    shape = (*array.shape[:-1], array.shape[-1] // format.size * format.values)
    strides = tuple(s * (n > 1) for s, n in zip(array.strides[:-1], shape, strict=False))
    return Operand(format, shape, strides, math.gcd(16, address, *strides))


class Inputs:
    def __init__(self, case, seed=0):
        self.case, self.random = case, np.random.default_rng(seed)
        self.formats = {"q": F32, "k": format_named(case.k), "v": format_named(case.v)}
        heads, normal = case.kv_heads * case.group, self.random.standard_normal
        cache = (case.sequences, case.kv_heads, case.keys)
        values = {
            "q": normal((case.sequences, heads, case.queries, case.key_size)) * case.spread,
            "k": normal((*cache, case.key_size)),
            "v": normal((*cache, case.value_size)) + 0.25,
        }
        if case.mask:
            values["mask"], self.formats["mask"] = self._mask(heads), F16
        if case.sinks:
            values["sinks"], self.formats["sinks"] = 3 * normal(heads), F32
        self.options = {
            "scale": case.key_size**-0.5,
            "max_bias": case.max_bias,
            "softcap": case.softcap,
        }
        self.arrays = {name: self._stored(self.formats[name], x) for name, x in values.items()}
        self.output_shape = (case.sequences, case.queries, heads, case.value_size)

    def _mask(self, heads):
        case = self.case
        shape = (case.sequences, heads) if case.mask == "by head" else (1, 1)
        mask = self.random.uniform(-2, 1, (*shape, case.queries, case.keys))
        mask[self.random.random(mask.shape) < 0.1] = -np.inf
        if case.mask == "causal":
            ahead = np.arange(case.keys) - np.arange(case.keys - case.queries, case.keys)[:, None]
            mask[:] = np.where(ahead > 0, -np.inf, ahead * (case.max_bias > 0))
        if case.mask == "holes":  # whole tiles at both ends, and a whole row
            mask[..., : case.keys // 2] = mask[..., case.keys * 3 // 4 :] = -np.inf
            mask[..., 1:2, :] = -np.inf
        return mask

    def _stored(self, format, values):
        data = codecs.encode(format, values)
        strides = data.strides
        if self.case.view and data.ndim == 4:
            _, heads, length, size = data.shape
            pitch = heads * size + 16
            strides = ((length + 3) * pitch, size, pitch, 1)
        extent = 1 + sum((n - 1) * s for n, s in zip(data.shape, strides, strict=True))
        offset = self.case.offset * format.alignment
        memory = guarded_bytes(offset + extent, at_start=self.case.at_start)[offset:]
        array = np.lib.stride_tricks.as_strided(memory, data.shape, strides)
        array[...] = data
        return array

    def operands(self):
        return {
            name: operand(self.formats[name], array, array.ctypes.data)
            for name, array in self.arrays.items()
        }

    def problem(self, device):
        operands = {"mask": None, "sinks": None} | self.operands()
        return checked(Problem(device, **operands, **self.options))

    def expected(self):
        plain = {
            name: codecs.restore(self.formats[name], np.ascontiguousarray(array))
            for name, array in self.arrays.items()
        }
        return reference.attention(**plain, **self.options)

    def run_on_cpu(self, runner, plan):
        offset = 4 * self.case.offset
        out = guarded_bytes(offset + plan.output.extent)[offset:].view(np.float32)
        runner.run(plan, {**self.arrays, "out": out})
        return out.reshape(self.output_shape)


def sized(size, k, v=None, **others):
    return Case(k, v or k, size, min(size, 512), **others)


# Between them: every format as K and as V, every feature, and each end of every loop.
CASES = [
    sized(64, "f16", keys=1, mask=None),
    sized(256, "q4_0", keys=700, group=6, mask="causal"),
    sized(128, "q8_0", "turbo4", keys=257, queries=3, group=4, kv_heads=2, sinks=True, view=True),
    sized(128, "turbo3", "turbo2", queries=2, sequences=2, mask="holes", keys=600),
    sized(64, "q4_1", "q5_1", queries=37, group=3, mask="causal", max_bias=8.0, offset=1),
    sized(192, "q5_0", "bf16", queries=5, softcap=10.0, spread=8.0, mask="by head", group=2),
    sized(80, "bf16", "f16", queries=9, keys=65, offset=3, at_start=True, spread=30.0),
    sized(128, "turbo4_v2", "turbo3_v2", keys=3, group=2, at_start=True),
    sized(576, "f16", keys=130, group=16, queries=2, view=True),
    sized(512, "q8_0", "q4_0", keys=300, group=2, sinks=True, mask="holes", queries=2),
]
