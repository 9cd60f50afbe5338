"""Runs a dispatcher's plan on the CPU, with every operand against a guard page."""

import numpy as np

from kernspec.impl.dispatch.interface import OUTPUT
from kernspec.impl.runners.guards import guarded_bytes
from kernspec.spec.formats import codecs
from kernspec.tensors import Quantized, inspect


def placed(array, *, alignment=16, padding=0):
    """A copy whose rows are `padding` bytes apart, and aligned to `alignment` and no more."""
    *outer, length = array.shape
    size, rows = length * array.itemsize, int(np.prod(outer))
    extent = rows * (size + padding) - padding
    data = guarded_bytes(extent + alignment % 16)[alignment % 16 :]
    strides = np.empty((*outer, size + padding), np.uint8).strides[:-1]
    copy = np.ndarray(array.shape, array.dtype, data, strides=(*strides, array.itemsize))
    copy[...] = array
    return copy


def encoded(format, values, **placement):
    return Quantized(placed(codecs.encode(format, values), **placement), format)


def restored(tensor):
    return codecs.restore(tensor.format, tensor.data) if type(tensor) is Quantized else tensor


def operand(name, tensor):
    return inspect(name, tensor, [])[1].operand(name)


def run(runner, dispatcher, tensors, **options):
    """The plan, and its f32 result."""
    plan = dispatcher(runner.device, **{n: operand(n, t) for n, t in tensors.items()}, **options)
    arrays = {n: t.data if type(t) is Quantized else t for n, t in tensors.items()}
    out = guarded_bytes(plan.output.extent, 4).view(np.float32).reshape(plan.output.shape)
    runner.run(plan, {**arrays, OUTPUT: out})
    return plan, out


def varied_values(*shape):
    """Rows of many magnitudes and means. The first are zeros, a constant, and ties."""
    random = np.random.default_rng(shape)
    rows = (int(np.prod(shape[:-1])), 1)
    values = random.normal(random.normal(0, 1, rows), 1, (rows[0], shape[-1]))
    values *= 10 ** random.uniform(-5, 2, rows)
    values[0], values[1] = 0, -3
    values[2] = random.integers(-254, 255, shape[-1]) / 2
    return values.astype(np.float32).reshape(shape)
