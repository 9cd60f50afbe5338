"""Quantizing and dequantizing: one launch, which converts rows from one format to another."""

from kernspec.impl.dispatch.interface import (
    OUTPUT,
    WIDEST_LOAD,
    Argument,
    Device,
    Int32,
    Int64,
    Kernel,
    Launch,
    Operand,
    Plan,
    Pointer,
    Region,
    divide_up,
)
from kernspec.spec.errors import InputError
from kernspec.spec.formats import I32

THREADS = 128
SHARE = 8  # values a thread
AXES = 3  # besides the last
MOST_ROWS = 2**30
MOST_BLOCKS = 2**32 // THREADS - 1  # HIP counts a grid's threads in 32 bits
LONGEST_ROW = 2**25  # values


def dispatch_convert(device: Device, x: Operand, out: Operand) -> Plan:
    """`out` may be a view, such as some rows of a cache. Rotations are applied and undone."""
    if x.format is I32 or out.format is I32 or (x.format.quantized and out.format.quantized):
        raise InputError(f"x: cannot convert {x.format.name} to {out.format.name}")
    if len(x.shape) > AXES + 1:
        raise InputError(f"x: has {len(x.shape)} axes, and at most {AXES + 1} are supported")
    if out.shape != x.shape:
        raise InputError(f"out: holds {out.shape} values, but x holds {x.shape}")
    if x.shape[-1] > LONGEST_ROW or _rows(x) > MOST_ROWS:
        raise InputError(f"x: has more than {MOST_ROWS} rows, or {LONGEST_ROW} values in a row")
    return Plan("convert", out, (conversion(device, "x", x, OUTPUT, out),))


def conversion(device: Device, source: str, x: Operand, target: str, out: Operand) -> Launch:
    """The launch that fills the buffer `target` from the buffer `source`."""
    length, rows = x.shape[-1], _rows(x)
    bits, lanes = _lanes_a_row(length)
    blocks = divide_up(rows, THREADS // lanes)
    if blocks > MOST_BLOCKS:
        raise InputError(f"x: has {rows} rows, which are too many at that length")
    _, count1, count2 = _padded(x.shape[:-1], 1)
    wide = _allows_wide(x) and _allows_wide(out)
    kernel = Kernel(
        "convert.cu",
        "convert",
        (x.format, out.format, True) if wide else (x.format, out.format, False),
        device.architecture.warp_size,
        THREADS,
    )
    arguments: dict[str, Argument] = {
        "from": Pointer(source),
        "to": Pointer(target),
        **{f"from_stride{axis}": Int64(each) for axis, each in enumerate(_padded(x.strides, 0))},
        **{f"to_stride{axis}": Int64(each) for axis, each in enumerate(_padded(out.strides, 0))},
        "rows": Int32(rows),
        "count1": Int32(count1),
        "count2": Int32(count2),
        "length": Int32(length),
        "lane_bits": Int32(bits),
    }
    return Launch(
        kernel,
        (blocks, divide_up(length, lanes * SHARE), 1),
        (THREADS, 1, 1),
        0,
        arguments,
        reads=(Region(source, 0, x.extent, x.format),),
        writes=(Region(target, 0, out.extent, out.format, _padded(out.strides, 0)[-1]),),
    )


def _rows(operand: Operand) -> int:
    count0, count1, count2 = _padded(operand.shape[:-1], 1)
    return count0 * count1 * count2


def _padded(outer: tuple[int, ...], filler: int) -> tuple[int, ...]:
    return (filler,) * (AXES - len(outer)) + outer


def _lanes_a_row(length: int) -> tuple[int, int]:
    """A power of two, as its exponent and itself, so that a block's values stay in one warp."""
    for bits in (3, 4, 5, 6):
        if length <= SHARE << bits:
            return bits, 1 << bits
    return 7, THREADS


def _allows_wide(operand: Operand) -> bool:
    whole = operand.alignment >= WIDEST_LOAD and operand.shape[-1] % SHARE == 0
    return operand.format.quantized or whole
