"""FLASH_ATTN_EXT: checks the operands, and chooses the route. docs/kernels.md describes both."""

from kernspec.impl.dispatch.attention_mma import choose_tiling, fits, has_tensor_cores, mma_blocks
from kernspec.impl.dispatch.attention_plan import Blocks, Problem, count_splits, plan_attention
from kernspec.impl.dispatch.attention_portable import suits_vec, tile_blocks, vec_blocks
from kernspec.impl.dispatch.interface import WIDEST_LOAD, Device, Operand, Plan, dense
from kernspec.spec.errors import InputError
from kernspec.spec.formats import CACHE_FORMATS, F16, F32, BlockFormat, format_named

ROUTES = ("vec", "mma", "tile")
LARGEST_HEAD = 576
MOST_KEYS = MOST_ROWS = 2**30  # so that a key or a row, and one tile more, fits 32 bits
MOST_KV_HEADS = 65535  # of all sequences: the grid's limit
LARGEST_FLOAT = 3.4e38
MOST_VEC_ROWS = 16  # beyond two blocks of VEC, TILE decodes less


def dispatch_attention(
    device: Device,
    q: Operand,
    k: Operand,
    v: Operand,
    mask: Operand | None = None,
    sinks: Operand | None = None,
    *,
    scale: float,
    max_bias: float = 0.0,
    softcap: float = 0.0,
    route: str | None = None,
) -> Plan:
    """Shapes are those of `spec.reference.attention`. `route` insists on one of `ROUTES`."""
    problem = checked(Problem(device, q, k, v, mask, sinks, scale, max_bias, softcap))
    blocks = _best_blocks(problem) if route is None else _blocks_of(problem, route)
    return plan_attention(problem, blocks, count_splits(problem, blocks))


def _best_blocks(problem: Problem) -> Blocks:
    if has_tensor_cores(problem):
        tiling = choose_tiling(problem)
        if fits(problem, tiling):
            return mma_blocks(problem, tiling)
    if suits_vec(problem) and problem.rows <= MOST_VEC_ROWS:
        return vec_blocks(problem)
    return tile_blocks(problem)


def _blocks_of(problem: Problem, route: str) -> Blocks:
    card = problem.device.architecture
    if route == "mma":
        if not has_tensor_cores(problem):
            raise InputError(f"route: mma needs sm_75 or newer, and this is {card.name}")
        tiling = choose_tiling(problem)
        if not fits(problem, tiling):
            raise InputError(f"route: mma needs more shared memory for this than {card.name} has")
        return mma_blocks(problem, tiling)
    if route == "vec":
        if not suits_vec(problem):
            raise InputError("route: vec needs one head size for K and V: 64, 128, 192 or 256")
        return vec_blocks(problem)
    if route == "tile":
        return tile_blocks(problem)
    raise InputError(f"route: is {route!r}, but must be one of {', '.join(ROUTES)}, or None")


def checked(problem: Problem) -> Problem:
    _check_operand("q", problem.q, (F32,), "sequences, heads, queries, head size")
    _check_cache("k", problem.k)
    _check_cache("v", problem.v)
    _check_shapes(problem)
    if problem.mask is not None:
        _check_mask(problem, problem.mask)
    if problem.sinks is not None:
        _check_sinks(problem, problem.sinks)
    _check_number("scale", problem.scale, -LARGEST_FLOAT)
    _check_number("max_bias", problem.max_bias, 0.0)
    _check_number("softcap", problem.softcap, 0.0)
    return problem


def _check_operand(
    name: str, operand: Operand, formats: tuple[BlockFormat, ...], axes: str
) -> None:
    if operand.format not in formats:
        names = ", ".join(each.name for each in formats)
        raise InputError(f"{name}: is {operand.format.name}, but must be {names}")
    if len(operand.shape) != len(axes.split(",")):
        raise InputError(f"{name}: has shape {operand.shape}, but must be ({axes})")


def _check_cache(name: str, cache: Operand) -> None:
    _check_operand(name, cache, CACHE_FORMATS, "sequences, KV heads, keys, head size")
    size = cache.shape[3]
    if size % 8 != 0 or size > LARGEST_HEAD:
        raise InputError(
            f"{name}: has head size {size}, but it must be a multiple of 8 up to {LARGEST_HEAD}"
        )
    if size % cache.format.values != 0:
        raise InputError(f"{name}: has head size {size}, which is not whole {cache.format} blocks")


def _check_shapes(problem: Problem) -> None:
    q, k, v = problem.q.shape, problem.k.shape, problem.v.shape
    if k[3] != q[3]:
        raise InputError(f"k: has head size {k[3]}, but q has {q[3]}")
    if k[0] != q[0] and k[0] != 1:
        raise InputError(f"k: has {k[0]} sequences, but must have 1 or q's {q[0]}")
    if q[1] % k[1] != 0:
        raise InputError(f"k: has {k[1]} heads, which does not divide q's {q[1]}")
    if v[0] != k[0] or v[1] != k[1] or v[2] != k[2]:
        raise InputError(f"v: has {v[:3]} sequences, heads and keys, but k has {k[:3]}")
    if problem.keys > MOST_KEYS:
        raise InputError(f"k: has {problem.keys} keys, and at most {MOST_KEYS} are supported")
    if problem.sequences * problem.kv_heads > MOST_KV_HEADS:
        raise InputError(f"k: has more than {MOST_KV_HEADS} heads in all sequences together")
    if problem.rows > MOST_ROWS or problem.heads > MOST_ROWS:
        raise InputError(f"q: has more than {MOST_ROWS} heads, or queries × heads for a KV head")


def _check_mask(problem: Problem, mask: Operand) -> None:
    _check_operand("mask", mask, (F16,), "sequences or 1, heads or 1, queries or more, keys")
    sequences, heads, queries, keys = mask.shape
    if sequences != 1 and sequences != problem.sequences:
        raise InputError(f"mask: has {sequences} sequences, but must have 1 or {problem.sequences}")
    if heads != 1 and heads != problem.heads:
        raise InputError(f"mask: has {heads} heads, but must have 1 or {problem.heads}")
    if queries < problem.queries:
        raise InputError(f"mask: has {queries} rows, but q has {problem.queries} queries")
    if keys != problem.keys:
        raise InputError(f"mask: has {keys} columns, but k has {problem.keys} keys")


def _check_sinks(problem: Problem, sinks: Operand) -> None:
    _check_operand("sinks", sinks, (F32,), "heads")
    if sinks.shape[0] != problem.heads:
        raise InputError(f"sinks: has {sinks.shape[0]} values, but q has {problem.heads} heads")


def _check_number(name: str, number: float, least: float) -> None:
    if not least <= number <= LARGEST_FLOAT:
        raise InputError(f"{name}: is {number}, but must be from {least} to {LARGEST_FLOAT}")


def example_plans(device: Device) -> list[Plan]:
    """Plans that reach the typical and the heaviest instances, for checks of their resources."""

    def operand(format: str, *shape: int) -> Operand:
        packed = dense(format_named(format), *shape)
        strides = tuple(s * (n > 1) for s, n in zip(packed.strides, shape, strict=False))
        alignment = min(packed.row_size & -packed.row_size, WIDEST_LOAD)
        return Operand(packed.format, shape, strides, alignment)

    def plan(formats: tuple[str, str], sizes: tuple[int, int], group: int, queries: int) -> Plan:
        q, mask = (
            operand("f32", 1, 4 * group, queries, sizes[0]),
            operand("f16", 1, 1, queries, 8192),
        )
        k, v = (operand(each, 1, 4, 8192, size) for each, size in zip(formats, sizes, strict=True))
        return dispatch_attention(device, q, k, v, mask, scale=1.0)

    return [
        plan(("q4_0", "q4_0"), (256, 256), 6, 1),
        plan(("turbo4", "turbo3"), (256, 256), 4, 1),
        plan(("q8_0", "q8_0"), (128, 128), 4, 512),
        plan(("f16", "f16"), (576, 512), 16, 4),
    ]
