"""Which rows of its operands each result of an op depends on, and what integer operands hold.

Axes are in ggml's order, the innermost first. An op that is not listed here only has to write all
of its result. Indices and sizes are terms in a proof, and numbers or arrays in a run. There an
operand that is given no contents is all zeros.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from attrs import field, frozen

from kernspec.spec.arrays import Array
from kernspec.spec.terms import Bool, Int, all_of, choose

Sizes = Mapping[str, tuple[Any, ...]]  # of each operand that is there
Inputs = Mapping[str, Any]
# For an operand, a function that gives values which broadcast to it, in NumPy's order of axes.
Contents = dict[str, Callable[[], Array]]


class Every(NamedTuple):
    """Stands for all the indices below a count."""

    count: Any


class Rows(NamedTuple):
    """Each index has an entry for each output."""

    operand: str
    indices: tuple[Any, Any, Any]  # along axes 1 to 3; the first may be `Every`
    keys_axis: int | None = None  # on which masked keys need not be read


class Factors(NamedTuple):
    """Operands whose rows count only through their dot products with each other."""

    stored: str  # in blocks, if it is quantized
    given: str
    weighted: tuple[str, ...] = ()  # operands without which the products do not show


@frozen
class Dependence:
    operands: tuple[str, ...] = ()
    # Given the outputs' indices along the four axes.
    rows: Callable[[tuple[Any, ...], Sizes, Inputs], Iterator[Rows]] = lambda *_: iter(())
    contents: Callable[[Sizes, Inputs], Contents] = lambda *_: {}
    wholly: tuple[str, ...] = ()  # operands of which some output or other needs each row
    # Callers promise that the values of an operand are indices along an axis of another.
    indexes: Mapping[str, tuple[str, int]] = field(factory=dict)
    chooses_rows: str = ""  # an operand whose values decide the rows, which no proof follows
    thins_rows: tuple[str, ...] = ()  # inputs that only say which rows a run's contents mask
    factors: Factors | None = None


def key_limit(value: Int, given: Inputs, stride: int) -> Bool:
    """What holds of the limits that a scan of the mask leaves for an attention kernel."""
    keys = choose(given["kv_rows"] > 0, given["kv_rows"], given["kv"])
    return all_of([value >= 0, value <= keys, value % stride == 0])


def attention_rows(at: tuple[Any, ...], sizes: Sizes, given: Inputs) -> Iterator[Rows]:
    _, head, query, sequence = at
    keys = given["kv"]
    for bound in filter(None, (given["kv_rows"], given["n_kv_max"] if "mask" in sizes else 0)):
        keys = min(keys, bound)
    yield Rows("Q", (query, head, sequence))
    for name in "KV":
        yield Rows(name, (Every(keys), head // given["gqa"], sequence % sizes[name][3]), 1)
    if "mask" in sizes and not given["n_kv_max"]:
        yield Rows("mask", (query, head % sizes["mask"][2], sequence % sizes["mask"][3]), 0)


def attention_contents(sizes: Sizes, given: Inputs) -> Contents:
    """The first keys are listed in order, and as many of them unmasked as the op allows."""

    def mask() -> Array:
        is_seen = np.arange(sizes["mask"][0]) < given["n_kv_max"]
        return np.where(is_seen, 0, -np.inf).astype(np.float16)

    found: Contents = {"mask": mask} if "mask" in sizes and given["n_kv_max"] else {}
    if "the row list" in sizes:
        found["the row list"] = lambda: np.arange(given["kv_rows"], dtype=np.int32) % given["kv"]
    return found


def product_rows(at: tuple[Any, ...], sizes: Sizes, _: Inputs) -> Iterator[Rows]:
    row, column, *batch = at
    outer, outermost = (
        index // (sizes["b"][axis] // sizes["a"][axis]) for axis, index in enumerate(batch, 2)
    )
    yield Rows("a", (row, outer, outermost))
    yield Rows("b", (column, batch[0], batch[1]))


def expert(slot: Array, token: Array, sizes: Sizes) -> Array:
    """A token's experts all differ."""
    return np.asarray((slot + token) % sizes["as"][2])


def expert_rows(at: tuple[Any, ...], sizes: Sizes, _: Inputs) -> Iterator[Rows]:
    row, slot, token, _outermost = at
    yield Rows("as", (row, expert(slot, token, sizes), 0))
    yield Rows("b", (slot % sizes["b"][1], token, 0))


def expert_contents(sizes: Sizes, _: Inputs) -> Contents:
    def ids() -> Array:
        tokens, slots = np.ogrid[: sizes["ids"][1], : sizes["ids"][0]]
        return expert(slots, tokens, sizes).astype(np.int32)

    return {"ids": ids}


def needing_all_of(operands: str, ops: str) -> dict[str, Dependence]:
    names = tuple(operands.split())
    return dict.fromkeys(ops.split(), Dependence(names, wholly=names))


DEPENDENCES = {
    **needing_all_of("a", "SQR SQRT LOG SIN COS UNARY LEAKY_RELU SCALE CLAMP ROLL PAD DIAG"),
    **needing_all_of("a", "DUP CONT CPY REPEAT REPEAT_BACK SUM SUM_ROWS CUMSUM MEAN SOFT_MAX"),
    **needing_all_of("a", "NORM RMS_NORM L2_NORM GROUP_NORM"),
    **needing_all_of("a b", "ADD ADD1 SUB MUL DIV CONCAT GLU COUNT_EQUAL SSM_CONV"),
    **needing_all_of("a b", "SILU_BACK RMS_NORM_BACK SOFT_MAX_BACK"),
    "FLASH_ATTN_EXT": Dependence(
        ("Q", "K", "V", "mask", "sinks", "the row list"),
        attention_rows,
        attention_contents,
        indexes={"the row list": ("K", 1)},
        chooses_rows="the row list",
        thins_rows=("kv_rows", "n_kv_max"),
        factors=Factors("K", "Q", ("V",)),
    ),
    "MUL_MAT": Dependence(("a", "b"), product_rows, factors=Factors("a", "b")),
    "MUL_MAT_ID": Dependence(
        ("as", "b", "ids"),
        expert_rows,
        expert_contents,
        indexes={"ids": ("as", 2)},
        chooses_rows="ids",
        factors=Factors("as", "b"),
    ),
    "GET_ROWS": Dependence(("a", "b"), wholly=("b",), indexes={"b": ("a", 1)}),
    "ADD_ID": Dependence(("a", "b", "ids"), wholly=("a",), indexes={"ids": ("b", 1)}),
}
