"""Mat-vec: quantized weights times 1 to 8 columns, with a fused gate and expert ids.

PYTEST_DONT_REWRITE: pytest rewrites the assertions of a plugin's package, and the tracer refuses
a function that differs from its source.
"""

from attrs import evolve, frozen

from kernspec.impl.dispatch.convert import conversion
from kernspec.impl.dispatch.interface import (
    NULL,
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
    dense,
    divide_up,
    round_up,
)
from kernspec.impl.dispatch.matvec_checks import check_operands
from kernspec.impl.dispatch.matvec_tuning import MmaTuning, dot_tuning, mma_tuning
from kernspec.spec.architectures import Architecture
from kernspec.spec.errors import InputError, known
from kernspec.spec.formats import F32, Q4_K, Q8_1, Q8_1_X4, BlockFormat, Meaning

ROUTES = ("mma", "dot")
GLUS = {"swiglu": 1, "geglu": 2}
SCRATCH = "activations"
SPAN, TILE = 256, 16  # values and rows that a warp of the mma kernel takes at a time
LEAST_SUMS = 4 * 8 * TILE * F32.size  # bytes of a warp's: four tiles of eight columns
LEAST_PREFETCHED = 10 * 2**20  # bytes of weights; for fewer, asking costs more than it saves
MOST_MMA_THREADS = 512
MOST_FUSED_COLUMNS = 2  # that the mma kernel quantizes by itself


@frozen
class Problem:
    weights: Operand
    gated: bool
    glu: int
    ids: Operand | None
    columns: int
    slots: int
    tokens: int
    out: Operand

    @property
    def rows(self) -> int:
        return self.weights.shape[-2]

    @property
    def length(self) -> int:
        return self.weights.shape[-1]


def dispatch_matvec(
    device: Device,
    weights: Operand,
    x: Operand,
    gate: Operand | None = None,
    ids: Operand | None = None,
    *,
    glu: str = "swiglu",
    route: str | None = None,
) -> Plan:
    """Shapes are those of `kernspec.spec.reference.matvec`. `route` overrules the choice."""
    check_operands(weights, x, gate, ids)
    problem = _problem(weights, x, gate, ids, GLUS[known("glu", glu, GLUS)])
    on_tensor_cores = _takes_mma(device.architecture, problem, x, route)
    if _is_read_in_place(problem, x, on_tensor_cores):
        return _plan(device, problem, on_tensor_cores, "x", x, (), {})
    quantized = _quantized(device.architecture, problem, x, on_tensor_cores)
    quantizer = evolve(conversion(device, "x", x, SCRATCH, quantized), early=True)
    scratch = {SCRATCH: quantized.extent}
    return _plan(device, problem, on_tensor_cores, SCRATCH, quantized, (quantizer,), scratch)


def _problem(
    weights: Operand, x: Operand, gate: Operand | None, ids: Operand | None, glu: int
) -> Problem:
    if gate is not None:
        weights = evolve(weights, alignment=min(weights.alignment, gate.alignment))
    rows, gated = weights.shape[-2], gate is not None
    if ids is None:
        return Problem(weights, gated, glu, None, x.shape[0], 1, 1, dense(F32, x.shape[0], rows))
    tokens, slots = ids.shape
    return Problem(weights, gated, glu, ids, 1, slots, tokens, dense(F32, tokens, slots, rows))


def _takes_mma(architecture: Architecture, problem: Problem, x: Operand, route: str | None) -> bool:
    present = architecture.vendor == "cuda" and architecture.major >= 8
    possible = present and (x.alignment >= WIDEST_LOAD or not x.format.quantized)
    if route is None:
        # Short rows give mma few warps, and from three columns on it needs a quantizer too.
        short = problem.length <= 3 * SPAN and 3 <= problem.columns <= 4 and problem.ids is None
        return possible and not (short and problem.weights.format is not Q4_K)
    if known("route", route, ROUTES) == "mma" and not possible:
        raise InputError("route: mma needs sm_80 or newer, and a quantized x aligned to 16 bytes")
    return route == "mma"


def _is_read_in_place(problem: Problem, x: Operand, on_tensor_cores: bool) -> bool:
    fused = x.format is F32 and problem.columns <= MOST_FUSED_COLUMNS
    return x.format.quantized or (on_tensor_cores and fused and x.alignment >= WIDEST_LOAD)


def _quantized(
    architecture: Architecture, problem: Problem, x: Operand, on_tensor_cores: bool
) -> Operand:
    packed = on_tensor_cores or dot_tuning(architecture, problem.weights.format).packed
    format = Q8_1_X4 if packed and problem.length % Q8_1_X4.values == 0 else Q8_1
    stride = round_up(format.row_size(problem.length), WIDEST_LOAD)
    if problem.ids is None:
        return Operand(format, x.shape, (stride,), WIDEST_LOAD)
    slot_stride = stride * min(x.shape[1] - 1, 1)  # 0 where all slots share one row
    return Operand(format, x.shape, (stride * x.shape[1], slot_stride), WIDEST_LOAD)


def _plan(
    device: Device,
    problem: Problem,
    on_tensor_cores: bool,
    buffer: str,
    x: Operand,
    before: tuple[Launch, ...],
    scratch: dict[str, int],
) -> Plan:
    if on_tensor_cores:
        return Plan("mma", problem.out, (*before, _mma(device, problem, buffer, x)), scratch)
    return Plan("dot", problem.out, (*before, _dot(device, problem, buffer, x)), scratch)


def _dot(device: Device, problem: Problem, buffer: str, x: Operand) -> Launch:
    weights = problem.weights
    tuning = dot_tuning(device.architecture, weights.format)
    columns = _columns_compiled(problem.columns)
    steps = max(1, tuning.steps // columns)  # more columns need the registers
    warp_size = 64 if tuning.wave64 else device.architecture.warp_size
    template = (weights.format, x.format, _run_alignment(weights), columns, steps, tuning.warps)
    kernel = Kernel("matvec_dot.cu", "matvec_dot", template, warp_size, tuning.warps * warp_size)
    block_rows = tuning.warps if problem.gated else 2 * tuning.warps
    meanings = _meanings_used_by_dot(weights.format, x.format)
    return _launch(problem, buffer, x, meanings, kernel, kernel.most_threads, block_rows, 0, 0)


def _columns_compiled(columns: int) -> int:
    for count in (1, 2, 4):
        if columns <= count:
            return count
    return 8


def _run_alignment(weights: Operand) -> int:
    return WIDEST_LOAD if weights.format is Q4_K and weights.alignment >= WIDEST_LOAD else 2


def _meanings_used_by_dot(weights: BlockFormat, x: BlockFormat) -> tuple[Meaning, ...]:
    """q4_K's minima multiply the sum that x4 stores. From a plain block, the kernel adds it up."""
    if weights is Q4_K and x is Q8_1_X4:
        return (Meaning.SCALE, Meaning.SUM_OF_DECODED)
    return (Meaning.SCALE,)


def _mma(device: Device, problem: Problem, buffer: str, x: Operand) -> Launch:
    weights, architecture = problem.weights, device.architecture
    tuning = mma_tuning(architecture)
    aligned = _spans_are_aligned(weights)
    stages = _stages(problem, tuning)
    ring = stages * _slot_size(weights.format, aligned)
    tile_sums = problem.columns * TILE * F32.size  # bytes a warp

    share = max(ring + LEAST_SUMS, architecture.shared_most // tuning.warps)  # bytes a warp
    most_tiles = min(tuning.tiles, (share - ring) // tile_sums)

    # As few warps as take the spans in the fewest turns, so that none idles for long.
    spans = divide_up(problem.length, SPAN)
    most_warps = max(1, min(tuning.warps, architecture.shared_most // share))
    warps = divide_up(spans, divide_up(spans, most_warps))

    # Equal shares of the rows, for a whole number of blocks on each multiprocessor.
    tile_rows = TILE // 2 if problem.gated else TILE
    resident = device.multiprocessors * max(1, tuning.resident_warps // warps)
    blocks = max(1, resident // (problem.slots * problem.tokens))
    waves = divide_up(problem.rows, blocks * most_tiles * tile_rows)
    block_rows = divide_up(problem.rows, blocks * waves)
    tiles = min(divide_up(block_rows, tile_rows), most_tiles)

    template = (weights.format, x.format, aligned, stages)
    kernel = Kernel("matvec_mma.cu", "matvec_mma", template, 32, MOST_MMA_THREADS)
    shared = warps * (ring + tiles * tile_sums)
    prefetch = _prefetch_size(problem, tuning.prefetch * device.multiprocessors)
    meanings = (Meaning.SCALE,) if x.format.quantized else (Meaning.VALUE,)
    return _launch(problem, buffer, x, meanings, kernel, warps * 32, block_rows, shared, prefetch)


def _stages(problem: Problem, tuning: MmaTuning) -> int:
    """More than two repay their later start only where slots are small and rows many."""
    large = problem.ids is None and problem.weights.extent >= 4 * LEAST_PREFETCHED
    return tuning.stages if large and problem.weights.format.bits == 4 else 2


def _spans_are_aligned(weights: Operand) -> bool:
    return weights.alignment >= WIDEST_LOAD and weights.format.row_size(SPAN) % WIDEST_LOAD == 0


def _slot_size(format: BlockFormat, aligned: bool) -> int:
    """As `Staging` in the kernel has it."""
    chunks = divide_up(format.row_size(SPAN) + (0 if aligned else WIDEST_LOAD - 2), WIDEST_LOAD)
    return TILE * (chunks // 2 * 2 + 1) * WIDEST_LOAD


def _prefetch_size(problem: Problem, budget: int) -> int:
    if problem.ids is not None:
        return 0  # the experts are not known until the previous launch ends
    if problem.weights.extent < LEAST_PREFETCHED:
        return 0
    size = budget // (2 if problem.gated else 1) // problem.rows // 128 * 128
    return min(size, problem.weights.row_size)


def _launch(
    problem: Problem,
    buffer: str,
    x: Operand,
    meanings: tuple[Meaning, ...],
    kernel: Kernel,
    threads: int,
    block_rows: int,
    shared: int,
    prefetch_size: int,
) -> Launch:
    weights, ids = problem.weights, problem.ids
    arguments: dict[str, Argument] = {
        "weights": Pointer("weights"),
        "gate": Pointer("gate") if problem.gated else NULL,
        "x": Pointer(buffer),
        "ids": NULL if ids is None else Pointer("ids"),
        "out": Pointer(OUTPUT),
        "weights_size": Int64(weights.extent),
        "expert_stride": Int64(0 if ids is None else weights.strides[0]),
        "x_stride": Int64(x.strides[0]),
        "x_slot_stride": Int64(0 if ids is None else x.strides[1]),
        "ids_stride": Int64(0 if ids is None else ids.strides[0]),
        "row_stride": Int32(weights.strides[-1]),
        "rows": Int32(problem.rows),
        "length": Int32(problem.length),
        "columns": Int32(problem.columns),
        "experts": Int32(1 if ids is None else weights.shape[0]),
        "glu": Int32(problem.glu if problem.gated else 0),
        "block_rows": Int32(block_rows),
        "prefetch_size": Int32(prefetch_size),
    }
    read_as = kernel.template[1]
    assert isinstance(read_as, BlockFormat)
    return Launch(
        kernel,
        (divide_up(problem.rows, block_rows), problem.slots, problem.tokens),
        (threads, 1, 1),
        shared,
        arguments,
        reads=(Region(buffer, 0, x.extent, read_as, x.strides[-1], relies_on=meanings),),
        writes=(Region(OUTPUT, 0, problem.out.extent, F32),),
        early=True,
    )
