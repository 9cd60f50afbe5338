"""From the parameters of each op to its operands and options."""

from typing import Any

from kernspec.impl.dispatch.declaration import padded, strided
from kernspec.impl.dispatch.interface import Operand
from kernspec.spec.formats import F16, F32, I32, BlockFormat
from kernspec.spec.ops.vocabulary import DENSE

BEST = "best"  # of the routes


def layout_of(
    name: str, format: BlockFormat, shape: tuple[int, ...], given: dict[str, Any]
) -> tuple[tuple[int, ...], int]:
    """The strides and offset of an operand of attention, whose parameters count ggml's axes."""
    is_view = given[f"{name}_view"]
    strides: list[int] = []
    dense = format.row_size(shape[3])
    for axis in (1, 2, 3):
        blocks = given[f"{name}_nb{axis}"]
        strides.append(blocks * format.size if is_view and blocks != DENSE else dense)
        dense = dense * shape[3 - axis]
    offset = given[f"{name}_offset"] * format.size if is_view else 0
    return (strides[2], strides[1], strides[0]), offset


def view(name: str, format: BlockFormat, shape: tuple[int, ...], given: dict[str, Any]) -> Operand:
    return strided(format, shape, *layout_of(name, format, shape, given))


def attention_arguments(**given: Any) -> dict[str, Any]:
    sequences, heads, queries = given["sequences"], given["nh"] * given["gqa"], given["nb"]
    cache = (sequences, given["nh"], given["kv"])
    k = view("k", given["type_K"], (*cache, given["hsk"]), given)
    mask_sequences = given["mask_sequences"] if given["mask_sequences"] else sequences
    mask = (mask_sequences, given["mask_heads"], queries + given["mask_padding"], given["kv"])
    return {
        "q": view("q", F32, (sequences, heads, queries, given["hsk"]), given),
        "k": k,
        "v": _values((*cache, given["hsv"]), k, given),
        "mask": padded(F16, mask) if given["mask"] else None,
        "sinks": padded(F32, (heads,)) if given["sinks"] else None,
        "scale": given["scale"],
        "max_bias": given["max_bias"],
        "softcap": given["logit_softcap"],
        "route": None if given["route"] == BEST else given["route"],
    }


def _values(shape: tuple[int, ...], k: Operand, given: dict[str, Any]) -> Operand:
    format = given["type_V"]
    if given["v_is_view_of_k"]:
        blocks = given["v_offset"] + (given["k_offset"] if given["k_view"] else 0)
        return strided(format, shape, k.strides, blocks * format.size)
    return view("v", format, shape, given)


def matvec_arguments(**given: Any) -> dict[str, Any]:
    m, n, k = given["m"], given["n"], given["k"]
    a, b = (given["a_padding"], given["a_offset"]), (given["b_padding"], given["b_offset"])
    if given["n_mats"]:
        weights = padded(given["type_a"], (given["n_mats"], m, k), *a)
        x = padded(given["type_b"], (n, 1 if given["b"] else given["n_used"], k), *b)
        ids = padded(I32, (n, given["n_used"]))
    else:
        weights, x = padded(given["type_a"], (m, k), *a), padded(given["type_b"], (n, k), *b)
        ids = None
    return {
        "weights": weights,
        "x": x,
        "gate": None if given["glu"] == "none" else weights,
        "ids": ids,
        "glu": "geglu" if given["glu"] == "geglu" else "swiglu",
        "route": None if given["route"] == BEST else given["route"],
    }


def convert_arguments(**given: Any) -> dict[str, Any]:
    shape = (given["ne[3]"], given["ne[2]"], given["ne[1]"], given["ne[0]"])
    return {
        name: padded(given[f"type_{x}"], shape, given[f"{x}_padding"], given[f"{x}_offset"])
        for name, x in (("x", "src"), ("out", "dst"))
    }
