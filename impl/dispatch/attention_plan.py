"""What the routes of attention share: the problem, its split along the keys, and the launches."""

from attrs import frozen

from kernspec.impl.dispatch.interface import (
    NULL,
    OUTPUT,
    Argument,
    Device,
    Float32,
    Int32,
    Int64,
    Kernel,
    Launch,
    Operand,
    Plan,
    Pointer,
    Region,
    dense,
    divide_up,
)
from kernspec.spec.formats import F32

PARTIAL_VALUES, PARTIAL_SOFTMAX = "partial_values", "partial_softmax"
MOST_SPLITS = 1024
WAVES = (1, 2, 3, 4)  # of blocks, that a split may make; the last bounds the scratch
STRIP = 128  # values that a warp of the combine step takes
COMBINE_THREADS = 256


@frozen
class Problem:
    """Operands that have been checked. A row is one query of one head."""

    device: Device
    q: Operand
    k: Operand
    v: Operand
    mask: Operand | None
    sinks: Operand | None
    scale: float
    max_bias: float
    softcap: float

    @property
    def sequences(self) -> int:
        return self.q.shape[0]

    @property
    def heads(self) -> int:
        return self.q.shape[1]

    @property
    def queries(self) -> int:
        return self.q.shape[2]

    @property
    def kv_heads(self) -> int:
        return self.k.shape[1]

    @property
    def keys(self) -> int:
        return self.k.shape[2]

    @property
    def key_size(self) -> int:
        return self.k.shape[3]

    @property
    def value_size(self) -> int:
        return self.v.shape[3]

    @property
    def group(self) -> int:
        return self.heads // self.kv_heads

    @property
    def rows(self) -> int:
        """Of one K/V head of one sequence."""
        return self.queries * self.group

    @property
    def output(self) -> Operand:
        return dense(F32, self.sequences, self.queries, self.heads, self.value_size)

    def blocks(self, rows: int) -> int:
        """With that many rows each, before any split."""
        return divide_up(self.rows, rows) * self.kv_heads * self.sequences


@frozen
class Blocks:
    """A route's kernel, and what one of its blocks takes."""

    kernel: Kernel
    shared: int  # bytes
    rows: int
    keys: int  # at a time
    resident: int  # on one multiprocessor
    overhead: int  # the time to start and finish one, in keys
    early: bool = False


def count_splits(problem: Problem, blocks: Blocks) -> int:
    """The split along the keys that should end soonest, and of those the coarsest."""
    places = problem.device.multiprocessors * blocks.resident
    whole, tiles = problem.blocks(blocks.rows), divide_up(problem.keys, blocks.keys)
    if whole > WAVES[-1] * places:
        return 1

    def ranked(wanted: int) -> int:
        own_tiles = divide_up(tiles, max(1, min(wanted, MOST_SPLITS)))
        splits = divide_up(tiles, own_tiles)
        time = divide_up(whole * splits, places) * (own_tiles * blocks.keys + blocks.overhead)
        combining = min(splits - 1, 1) * blocks.overhead
        return (time + combining) * MOST_SPLITS + splits - 1

    return min(ranked(waves * places // whole) for waves in (0, *WAVES)) % MOST_SPLITS + 1


def plan_attention(problem: Problem, blocks: Blocks, splits: int) -> Plan:
    route, output = blocks.kernel.family, problem.output
    written = (Region(OUTPUT, 0, output.extent, F32),)
    if splits == 1:
        return Plan(route, output, (_attention(problem, blocks, _results(problem, 1), 1, written),))
    count = problem.sequences * problem.queries * problem.heads * splits
    values, softmax = F32.row_size(problem.value_size), F32.row_size(2)
    partial = (
        Region(PARTIAL_VALUES, 0, count * values, F32, values),
        Region(PARTIAL_SOFTMAX, 0, count * softmax, F32, softmax),
    )
    results = _results(problem, splits) | {each.buffer: Pointer(each.buffer) for each in partial}
    launches = (
        _attention(problem, blocks, results, splits, partial),
        _combine(problem, results, splits, written),
    )
    return Plan(route, output, launches, {each.buffer: each.end for each in partial})


def _results(problem: Problem, splits: int) -> dict[str, Argument]:
    return {
        "out": Pointer(OUTPUT),
        PARTIAL_VALUES: NULL,
        PARTIAL_SOFTMAX: NULL,
        "sinks": NULL if problem.sinks is None else Pointer("sinks"),
        "heads": Int32(problem.heads),
        "splits": Int32(splits),
    }


def _attention(
    problem: Problem,
    blocks: Blocks,
    results: dict[str, Argument],
    splits: int,
    writes: tuple[Region, ...],
) -> Launch:
    q, k, v, mask = problem.q, problem.k, problem.v, problem.mask
    sizes = (
        ("q", ("sequence", "head", "query"), q.strides),
        ("k", ("sequence", "head", "key", "extent"), (*k.strides, k.extent)),
        ("v", ("sequence", "head", "key", "extent"), (*v.strides, v.extent)),
        ("mask", ("sequence", "head", "query", "extent"), _strides_and_extent(mask)),
    )
    arguments: dict[str, Argument] = {
        **results,
        **{name: Pointer(name) for name in "qkv"},
        "mask": NULL if mask is None else Pointer("mask"),
        **{
            f"{operand}_{name}": Int64(size)
            for operand, names, numbers in sizes
            for name, size in zip(names, numbers, strict=True)
        },
        "queries": Int32(problem.queries),
        "keys": Int32(problem.keys),
        "kv_heads": Int32(problem.kv_heads),
        "group": Int32(problem.group),
        "scale": Float32(problem.scale),
        "max_bias": Float32(problem.max_bias),
        "softcap": Float32(problem.softcap),
    }
    key_format, value_format = blocks.kernel.formats
    return Launch(
        blocks.kernel,
        (divide_up(problem.rows, blocks.rows), problem.kv_heads * problem.sequences, splits),
        (blocks.kernel.most_threads, 1, 1),
        blocks.shared,
        arguments,
        reads=(Region("k", 0, k.extent, key_format), Region("v", 0, v.extent, value_format)),
        writes=writes,
        early=blocks.early,
    )


def _strides_and_extent(mask: Operand | None) -> tuple[int, ...]:
    return (0, 0, 0, 0) if mask is None else (*mask.strides, mask.extent)


def _combine(
    problem: Problem, results: dict[str, Argument], splits: int, writes: tuple[Region, ...]
) -> Launch:
    warp_size, size = problem.device.architecture.warp_size, problem.value_size
    rows = problem.sequences * problem.queries * problem.heads
    warps = COMBINE_THREADS // warp_size
    team = _team(splits, warps)
    template = (problem.v.format, size, warps, team)
    values, softmax = F32.row_size(size), F32.row_size(2)
    return Launch(
        Kernel(
            "attention_combine.cu",
            "attention_combine",
            template,
            warp_size,
            COMBINE_THREADS,
            family="combine",
        ),
        (divide_up(rows * team, warps), divide_up(size, STRIP), 1),
        (COMBINE_THREADS, 1, 1),
        warps * F32.row_size(2 * STRIP),  # each warp's strip, and at most as much for its softmax
        results | {"rows": Int64(rows)},
        reads=(
            Region(PARTIAL_VALUES, 0, rows * splits * values, F32, values),
            Region(PARTIAL_SOFTMAX, 0, rows * splits * softmax, F32, softmax),
        ),
        writes=writes,
        early=True,
    )


def _team(splits: int, warps: int) -> int:
    """Warps that share the splits of one row. One warp loads eight splits at once."""
    return 1 if splits <= 8 else warps
