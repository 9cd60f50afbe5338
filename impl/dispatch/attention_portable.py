"""The VEC and TILE routes of attention, which need no tensor cores."""

from kernspec.impl.dispatch.attention_plan import Blocks, Problem
from kernspec.impl.dispatch.interface import Kernel, round_up
from kernspec.spec.formats import BlockFormat

Template = tuple[int | bool | BlockFormat, ...]

THREADS = 256
RESIDENT = 2  # blocks on a multiprocessor, as their launch bounds promise
VEC_ROWS, VEC_KEYS = 8, 128  # the most rows of a block, and the keys of a tile
TILE_KEYS = 64
TILE_SHARED = 48 * 1024  # bytes that every card gives a block


def suits_vec(problem: Problem) -> bool:
    size = problem.key_size
    return size == problem.value_size and size % 64 == 0 and size <= 256


def vec_blocks(problem: Problem) -> Blocks:
    k, v, rows = problem.k, problem.v, _vec_rows(problem)
    size = next((each for each in (64, 128, 192) if problem.key_size == each), 256)
    # Each thread has four sums a row, and queries lie where those are gathered in the end.
    pairs = THREADS // (size // 4)
    shared = 4 * pairs * rows * size + _weights_bytes(rows, VEC_KEYS)
    alignment = min(k.alignment, 4)
    template = (k.format, v.format, size, alignment, problem.softcap != 0, rows, shared)
    return Blocks(_kernel(problem, "vec", template), shared, rows, VEC_KEYS, RESIDENT, VEC_KEYS)


def tile_blocks(problem: Problem) -> Blocks:
    rows = _tile_rows(problem)
    shared = _tile_bytes(problem, rows)
    sizes = (problem.key_size, problem.value_size)
    template = (problem.k.format, problem.v.format, *sizes, problem.softcap != 0, rows, shared)
    return Blocks(_kernel(problem, "tile", template), shared, rows, TILE_KEYS, RESIDENT, TILE_KEYS)


def _kernel(problem: Problem, route: str, template: Template) -> Kernel:
    return Kernel(
        f"attention_{route}.cu",
        f"attention_{route}",
        template,
        problem.device.architecture.warp_size,
        THREADS,
        family=route,
        head_size=problem.key_size,
        formats=(problem.k.format, problem.v.format),
    )


def _vec_rows(problem: Problem) -> int:
    return next((rows for rows in (1, 2, 4) if problem.rows <= rows), VEC_ROWS)


def _tile_rows(problem: Problem) -> int:
    for rows in (64, 32):
        if problem.rows > rows // 2 and _tile_bytes(problem, rows) <= TILE_SHARED:
            return rows
    return 16


def _tile_bytes(problem: Problem, rows: int) -> int:
    """`TileProducts::Shared`, whose kernel asserts that this is its size."""
    loop = 2 * (rows * (problem.key_size + 8) + TILE_KEYS * (64 + 8))
    return max(loop, 4 * rows * problem.value_size) + _weights_bytes(rows, TILE_KEYS)


def _weights_bytes(rows: int, keys: int) -> int:
    return round_up(4 * rows * (keys + 4 + 3), 16)
