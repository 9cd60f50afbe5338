"""The MMA route of attention: how a block is shaped, and what it takes."""

from attrs import frozen

from kernspec.impl.dispatch.attention_plan import Blocks, Problem
from kernspec.impl.dispatch.interface import WIDEST_LOAD, Kernel, Operand, divide_up
from kernspec.spec.formats import Q4_0, Q8_0, TURBO_FORMATS

SQUAD_THREADS, SQUAD_KEYS = 128, 64
UNIT = 32  # values
HURRIED = (Q4_0, Q8_0, *TURBO_FORMATS)  # the formats that long contexts are kept in
BLOCK_RESERVE = 1024  # bytes of shared memory that the system takes for each block


@frozen
class Tiling:
    """kernels/attention_mma.cu says what these mean."""

    rows: int
    terms: int
    squads: int
    sides: int
    stages: int
    resident: int


def has_tensor_cores(problem: Problem) -> bool:
    card = problem.device.architecture
    return card.vendor == "cuda" and 10 * card.major + card.minor >= 75


def choose_tiling(problem: Problem) -> Tiling:
    """The best that fits, or else one that does not. The order was measured on sm_90."""
    *preferred, last = _tilings(problem)
    for tiling in preferred:
        if fits(problem, tiling):
            return tiling
    return last


def _tilings(problem: Problem) -> tuple[Tiling, ...]:
    """A block of many rows decodes less for each, but is slow to start: it needs enough work."""
    size, card = problem.value_size, problem.device.multiprocessors
    steps = problem.blocks(32) * divide_up(problem.keys, 2 * SQUAD_KEYS)
    if problem.rows <= 32:
        return _few_rows(problem, next((each for each in (8, 16, 24) if problem.rows <= each), 32))
    plain = Tiling(32, 1, 1, 1, 1, 1)
    if size > 128:
        if steps <= 4 * card:
            return _few_rows(problem, 32)
        many = size <= 256 and problem.rows > 64 and steps > 64 * card
        return Tiling(96 if many else 48 if problem.rows <= 48 else 64, 1, 2, 2, 1, 1), plain
    if 2 * steps <= 3 * card:
        return _few_rows(problem, 16)
    if steps <= 12 * card:
        return Tiling(64, 1, 2, 1, 1, 1), plain
    rows, resident = (128, 2) if problem.rows > 64 and steps > 64 * card else (64, 3)
    return Tiling(rows, 1, 1, 1, 1, resident), Tiling(64, 1, 1, 1, 1, 1), plain


def _few_rows(problem: Problem, rows: int) -> tuple[Tiling, ...]:
    # The second term costs 3 to 15% where decoding limits the speed, and nothing where memory does.
    hurried = problem.k.format in HURRIED and problem.v.format in HURRIED
    terms = 2 if rows == 8 and not hurried else 1
    plain = Tiling(rows, terms, 1, 1, 1, 1)
    if problem.value_size > 256:
        return Tiling(rows, terms, 2, 2, 1, 1), plain
    best = (
        Tiling(8, terms, 1, 1, 1, 4)
        if rows == 8 and problem.value_size <= 128
        else Tiling(rows, terms, 2, 1, 1, 2)
    )
    return best, Tiling(rows, terms, 2, 1, 1, 1), plain


def fits(problem: Problem, tiling: Tiling) -> bool:
    each = shared_bytes(problem, tiling) + BLOCK_RESERVE
    return tiling.resident * each <= problem.device.architecture.shared_most + BLOCK_RESERVE


def mma_blocks(problem: Problem, tiling: Tiling) -> Blocks:
    k, v = problem.k, problem.v
    template = (
        *(k.format, v.format, problem.key_size, problem.value_size, k.alignment, v.alignment),
        *(_mask_alignment(problem), problem.softcap != 0),
        *(tiling.rows, tiling.terms, tiling.squads, tiling.sides, tiling.stages, tiling.resident),
        _fixed_bytes(problem, tiling),
    )
    kernel = Kernel(
        "attention_mma.cu",
        "attention_mma",
        template,
        32,
        tiling.squads * SQUAD_THREADS,
        family="mma",
        head_size=problem.key_size,
        formats=(k.format, v.format),
    )
    keys = tiling.squads * SQUAD_KEYS
    shared = shared_bytes(problem, tiling)
    return Blocks(kernel, shared, tiling.rows, keys, tiling.resident, 256, early=True)


def shared_bytes(problem: Problem, tiling: Tiling) -> int:
    pitch = _pitch(2 * tiling.squads * SQUAD_KEYS, max(2, _mask_alignment(problem)))
    return _fixed_bytes(problem, tiling) + tiling.stages * _mask_lines(problem, tiling.rows) * pitch


def _fixed_bytes(problem: Problem, tiling: Tiling) -> int:
    """`MmaBlock::Shared`, whose kernel asserts that this is its size."""
    panels = divide_up(problem.key_size, 64) + tiling.squads
    staged = SQUAD_KEYS * (_row_pitch(problem.k) + _row_pitch(problem.v))
    loop = 128 * tiling.rows * tiling.terms * panels + tiling.stages * tiling.squads * staged
    slots = divide_up(problem.value_size, UNIT) * UNIT + 4
    output = 4 * (tiling.squads // tiling.sides) * tiling.rows * slots
    return max(loop, output) + 4 * tiling.rows * (4 + 4 * tiling.squads)


def _row_pitch(cache: Operand) -> int:
    return _pitch(cache.row_size, cache.alignment)


def _pitch(size: int, alignment: int) -> int:
    chunks = divide_up(size + WIDEST_LOAD - alignment, WIDEST_LOAD)
    return (chunks // 2 * 2 + 1) * WIDEST_LOAD


def _mask_alignment(problem: Problem) -> int:
    if problem.mask is None:
        return 0
    return WIDEST_LOAD if problem.mask.alignment == WIDEST_LOAD else 2


def _mask_lines(problem: Problem, rows: int) -> int:
    """The most rows of the mask that a block needs."""
    if problem.mask is None:
        return 0
    if problem.mask.strides[1] != 0:
        return rows
    return min(rows, problem.queries, divide_up(rows - 1, problem.group) + 1)
