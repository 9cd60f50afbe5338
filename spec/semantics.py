"""What an op must compute, how far rounding may take a result from that, and its special inputs."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from attrs import field, frozen

from kernspec.spec import reference
from kernspec.spec.arrays import Array
from kernspec.spec.formats import BF16, F32, BlockFormat, codecs

TOLERANCE = 5e-4  # of the normalised error, as in test-backend-ops
F16_ROUNDING, BF16_ROUNDING, F32_ROUNDING = 2.0**-11, 2.0**-8, 2.0**-24  # the largest, relative
CODE_GROUP, HIGHEST_CODE = 32, 127  # of activations that are rounded to 8 bits
DEVIATIONS = 7  # that a sum of many rounding errors never strays by
MASKINGS = ("random", "causal", "holes", "dead")
Given = Mapping[str, Any]  # an op's parameters by name


@frozen
class Precision:
    """The rounding that an implementation is allowed."""

    inputs: float = F16_ROUNDING
    sums: float = F32_ROUNDING  # at each step of a running sum
    group: int = CODE_GROUP  # the most activations that share a scale
    is_known: bool = True  # if not, any activation may be rounded, and a dead row be anything


class Allowance(NamedTuple):
    limit: Array  # for the error of each result; infinite where any result will do
    usual: float | None = None  # the sum of squared errors that the declared rounding makes


class Drawing(NamedTuple):
    """What the contents of a special operand are made from."""

    random: np.random.Generator
    shape: tuple[int, ...]
    given: Given


@frozen(eq=False)
class Semantics:
    """Functions take those operands (as float64) and other arguments that they name."""

    reference: Callable[..., Array]
    tolerance: float = TOLERANCE
    rounding: Callable[..., Allowance] | None = None  # may also name `precision` and `expected`
    # Errors below so many roundings of an input, on a row's typical size, need no closer look.
    negligible: float = 0
    takes_cupy: bool = False  # the reference and the rounding work on its arrays too
    contents: Mapping[str, Callable[[Drawing], Array]] = field(factory=dict)  # not just numbers
    # For a kind of data, the operands that get it. The others are normal. By default, all get it.
    only: Mapping[str, tuple[str, ...]] = field(factory=dict)
    # Changes that make an input meet what callers promise, where random ones seldom would.
    tidy: Callable[[Mapping[str, int]], Mapping[str, int]] = lambda _: {}
    # Operands that lie inside another, with that one's name and their offset in blocks.
    inside: Callable[[Given], Mapping[str, tuple[str, int]]] = lambda _: {}


def mask_contents(drawing: Drawing) -> Array:
    random, shape, given = drawing
    queries, keys, masking = given["nb"], shape[-1], given["masking"]
    mask = random.uniform(-2, 1, shape)
    if masking == "causal":
        last = np.maximum(np.arange(shape[-2]) + keys - queries, 0)[:, None]
        mask = np.where(np.arange(keys) > last, -np.inf, mask * (given["max_bias"] > 0))
    elif masking == "holes":  # whole tiles at both ends
        mask[..., : keys // 2] = mask[..., keys * 3 // 4 + 1 :] = -np.inf
    else:
        mask[..., 1:][mask[..., 1:] < -1.7] = -np.inf
    if masking == "dead":
        mask[..., random.integers(queries), :] = -np.inf
    if most := given.get("n_kv_max"):
        ranks = np.where(np.isinf(mask), 2, random.random(shape)).argsort(-1).argsort(-1)
        mask[ranks >= most] = -np.inf
    return mask


def listed(cache: Array, rows: Array | None) -> Array:
    """Each sequence's own keys or values."""
    return cache if rows is None else cache[0][:, rows.astype(int)].swapaxes(0, 1)


def attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None,
    sinks: Array | None,
    scale: float,
    max_bias: float,
    softcap: float,
    rows: Array | None = None,
) -> Array:
    k, v = listed(k, rows), listed(v, rows)
    return reference.attention(
        q, k, v, mask, sinks, scale=scale, max_bias=max_bias, softcap=softcap
    )


def attention_rounding(precision: Precision, expected: Array, **given: Any) -> Allowance:
    """If no logit is off by more than δ, no weight is off by more than a factor e^2δ."""
    q, k, v = given["q"], given["k"], given["v"]
    largest = (k**2).max((0, 1, 2))
    error = precision.inputs * abs(q)
    if not precision.is_known:
        error = error + abs(q).max(-1, keepdims=True) / (2 * HIGHEST_CODE)
    # A rotation spreads each rounding error over the whole row.
    spread = np.sqrt(error**2 @ (largest + largest.mean()))
    delta = 1.5 * abs(given["scale"]) * spread + 2 * F16_ROUNDING * given["softcap"]
    keys = k.shape[2] if given.get("rows") is None else given["rows"].shape[-1]
    factor = np.expm1(np.minimum(2 * delta, 50)) + 4 * precision.inputs + keys * precision.sums
    names = ("q", "k", "mask", "sinks", "scale", "max_bias", "softcap", "rows")
    sizes = abs(v) + np.sqrt((v**2).mean(-1, keepdims=True))
    weighted = partial(attention, **{name: given[name] for name in names if name in given})
    size = weighted(v=sizes)
    lost = keys * 2.0**-24 * sizes.max()  # with weights that f16 flushes to zero
    limit = factor.swapaxes(1, 2)[..., None] * (size + abs(expected) + lost) + lost
    if rotation := given["formats"]["v"].rotation:
        # A level is rounded twice, and alike wherever it occurs. Rotating back may gather those
        # errors in one value, up to the length of their vector.
        lengths = np.sqrt((v**2).reshape(*v.shape[:-1], -1, rotation.size).sum(-1))
        limit = limit + 2 * precision.inputs * weighted(v=lengths).repeat(rotation.size, -1)
    return Allowance(limit if precision.is_known else np.where(size == 0, np.inf, limit))


def tidy_attention(point: Mapping[str, int]) -> dict[str, int]:
    heads, own = point["nh"] * point["gqa"], point["mask_sequences"]
    needs_mask = point["max_bias"] or point.get("n_kv_max") or point.get("kv_rows")
    return {
        "mask": int(bool(point["mask"] or needs_mask)),
        "mask_heads": heads if heads % point["mask_heads"] else point["mask_heads"],
        "mask_sequences": 1 if own and point["sequences"] % own else own,
    }


ATTENTION = Semantics(
    attention,
    rounding=attention_rounding,
    negligible=2,
    takes_cupy=True,
    contents={
        "mask": mask_contents,
        "rows": lambda drawing: drawing.random.integers(drawing.given["kv"], size=drawing.shape),
    },
    only={"small": ("q",), "large": ("v",), "flat": ("q",), "peaked": ("q", "sinks")},
    tidy=tidy_attention,
    inside=lambda given: {"v": ("k", given["v_offset"])} if given["v_is_view_of_k"] else {},
)


def product(weights: Array, x: Array, gate: Array | None, ids: Array | None, glu: Any) -> Array:
    return reference.matvec(weights, x, gate, None if ids is None else ids.astype(int), glu=glu)


def product_rounding(
    precision: Precision,
    weights: Array,
    x: Array,
    gate: Array | None,
    ids: Array | None,
    formats: Mapping[str, BlockFormat],
) -> Allowance:
    def times(matrix: Array, columns: Array) -> Array:
        return product(matrix, columns, None, ids, None)

    def by_group(how: np.ufunc, rows: Array, size: int = CODE_GROUP) -> Array:
        return how.reduceat(rows, np.arange(0, rows.shape[-1], size), axis=-1)

    length, group = x.shape[-1], precision.group
    steps = by_group(np.maximum, abs(x), group).repeat(group, -1)[..., :length] / HIGHEST_CODE
    steps *= not formats["x"].quantized
    # A group's scale and its sum are rounded, and so move all of its terms one way.
    sums = abs(by_group(np.add, x)) + np.sqrt(by_group(np.add, x**2))

    def variance(matrix: Array) -> Array:
        largest = by_group(np.maximum, abs(matrix))
        shared = times(largest**2, (precision.inputs * sums) ** 2)
        running = length * (precision.sums * times(largest, sums)) ** 2
        if precision.is_known:
            return times(matrix**2, steps**2 / 12) + shared + running  # type: ignore[no-any-return]
        # A format's minimum may be multiplied by Σx, and its codes by the rounded x.
        return times(largest**2, by_group(np.add, steps**2 / 3)) + shared + running  # type: ignore[no-any-return]

    own = variance(weights)
    limit = DEVIATIONS * np.sqrt(own)
    if gate is not None:
        gate_limit = 1.2 * DEVIATIONS * np.sqrt(variance(gate))  # neither function is steeper
        up, opening = abs(times(weights, x)), abs(times(gate, x))
        return Allowance(
            (limit + up) * (gate_limit + 4 * precision.inputs * opening) + limit * opening
        )
    if not precision.is_known:
        return Allowance(limit)
    rounded = np.rint(x / np.where(steps, steps, 1)) * steps
    realised = (times(weights, np.where(steps, rounded - x, 0)) ** 2).sum()
    return Allowance(limit, float(max(realised, own.sum())))


def expert_ids(drawing: Drawing) -> Array:
    """A token uses no expert twice."""
    tokens, slots = drawing.shape
    return drawing.random.random((tokens, drawing.given["n_mats"])).argsort(-1)[:, :slots]


PRODUCT = Semantics(
    product,
    rounding=product_rounding,
    negligible=1,
    contents={"ids": expert_ids},
    only={"small": ("x",), "large": ("x",), "flat": ("x",), "peaked": ("x",)},
    tidy=lambda point: {"n_used": min(point["n_used"], max(point["n_mats"], 1))},
)


def conversion(x: Array, formats: Mapping[str, BlockFormat]) -> Array:
    return codecs.restore(formats["out"], codecs.encode(formats["out"], x))


def conversion_rounding(expected: Array, formats: Mapping[str, BlockFormat]) -> Allowance:
    """Encoders give the same bytes. A decoder's last bit may differ before it is rounded."""
    out = formats["out"]
    last_bit = 0 if out.quantized or out is F32 else BF16_ROUNDING if out is BF16 else F16_ROUNDING
    return Allowance(2 * last_bit * abs(expected) + 2.0**-20 * abs(expected).max() + 2.0**-24)


CONVERSION = Semantics(conversion, rounding=conversion_rounding)
