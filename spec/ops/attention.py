"""FLASH_ATTN_EXT. Parameters that test-backend-ops has keep its names."""

from collections.abc import Iterator, Mapping

from kernspec.spec.ops.vocabulary import (
    DENSE,
    LARGEST_FLOAT,
    LARGEST_TENSOR,
    ElementType,
    Inputs,
    Op,
    Parameter,
    Shape,
    float_bits,
)
from kernspec.spec.terms import Bool, both, implies, look_up

MOST_BLOCKS = LARGEST_TENSOR  # a block has at least one byte
MOST_REACH = 2**64 - 2**48  # bytes; the rest is for dense axes and the offset. Q's cannot get here
HEAD_SIZES = (64, 80, 96, 112, 128, 192, 256, 512, 576)


def layout(operand: str) -> Iterator[Parameter]:
    name = operand.upper()
    yield Parameter(f"{operand}_view", "flag", f"whether {name} is a view of a larger tensor")
    for axis in (1, 2, 3):
        meaning = f"a view's stride along axis {axis}, in blocks; {DENSE} for the dense stride"
        yield Parameter(f"{operand}_nb{axis}", "stride", meaning, DENSE, DENSE, MOST_BLOCKS)
    yield Parameter(f"{operand}_offset", "layout", "a view's offset, in blocks", 0, 0, MOST_BLOCKS)


def conditions(given: Inputs, types: Mapping[int, ElementType]) -> Iterator[tuple[Bool, str]]:
    blocks = {number: each.block for number, each in types.items()}
    k_block, v_block = look_up(blocks, given["type_K"]), look_up(blocks, given["type_V"])
    yield given["hsk"] % k_block == 0, "hsk is not a whole number of type_K's blocks"
    yield given["hsv"] % v_block == 0, "hsv is not a whole number of type_V's blocks"
    inside_k = given["hsv"] + given["v_offset"] * k_block <= given["hsk"]
    yield (
        implies(given["v_is_view_of_k"] == 1, both(given["type_V"] == given["type_K"], inside_k)),
        "a V that is a view of K needs K's type, and rows that fit inside K's",
    )
    # A tree counts a view's bytes in 64 bits, so a vast one could pass for small.
    sizes = {number: each.size for number, each in types.items()}
    for operand in "kv":
        lengths = enumerate((given["kv"], given["nh"], given["sequences"]), 1)
        reach = sum((length - 1) * given[f"{operand}_nb{axis}"] for axis, length in lengths)
        is_counted = reach * look_up(sizes, given[f"type_{operand.upper()}"]) < MOST_REACH
        yield implies(given[f"{operand}_view"] == 1, is_counted), f"{operand.upper()} is too large"


FLASH_ATTN_EXT = Op(
    "FLASH_ATTN_EXT",
    parameters=(
        Parameter("hsk", "size", "head size of Q and K", 128, 1, 1024, usual=HEAD_SIZES),
        Parameter("hsv", "size", "head size of V", 128, 1, 1024, usual=HEAD_SIZES),
        Parameter("nh", "size", "K/V heads", 1, 1, 128),
        Parameter("gqa", "size", "Q heads for each K/V head, nr23[0]", 1, 1, 128),
        Parameter("sequences", "size", "sequences, nr23[1]", 1, 1, 64),
        Parameter("kv", "size", "keys", 256, 1, 2**20, usual=(256, 512, 768, 1024, 2048, 4096)),
        Parameter("nb", "size", "queries", 1, 1, 16384),
        Parameter("mask", "flag", "whether there is a mask", 1),
        Parameter("sinks", "flag", "whether there are attention sinks"),
        Parameter("scale", "float", "scale of the logits", float_bits(0.125), 0, LARGEST_FLOAT),
        Parameter("max_bias", "float", "ALiBi's largest bias", 0, 0, LARGEST_FLOAT, usual=(4, 8)),
        Parameter("logit_softcap", "float", "soft cap", 0, 0, LARGEST_FLOAT, usual=(10, 30, 50)),
        Parameter("prec", "precision", "precision asked for", "f32"),
        Parameter("type_K", "type", "type of K", "f16"),
        Parameter("type_V", "type", "type of V", "f16"),
        Parameter("v_is_view_of_k", "flag", "whether V is a part of each of K's rows"),
        Parameter("n_kv_max", "layout", "most unmasked keys in a row; 0 for no bound", 0, 0, 2**20),
        Parameter("kv_rows", "layout", "keys in each sequence's row list; 0 for none", 0, 0, 2**20),
        Parameter("mask_heads", "layout", "heads of the mask", 1, 1, 128 * 128),
        Parameter("mask_sequences", "layout", "sequences of the mask; 0 for all", 0, 0, 64),
        Parameter("mask_padding", "layout", "spare rows of the mask", 0, 0, 16384),
        *layout("q"),
        *layout("k"),
        *layout("v"),
    ),
    contract=(
        "Q is f32, the mask f16, and every tensor's innermost stride is its type's size",
        "K and V have the same length, heads and sequences, and rows of whole blocks",
        "the mask has a column for each key and a row for each query, padded as the tree asks",
        "a V that is a view of K has K's strides, and its rows lie inside K's",
        "scale, max_bias and logit_softcap are finite and not negative",
    ),
    conditions=conditions,
    shapes=tuple(Shape((row, "nb", "gqa", "nh", "sequences")) for row in ("hsk", "hsv")),
    layouts=(
        {f"{x}_{name}": value for x in "kv" for name, value in (("view", 1), ("nb1", 2048))},
        {f"{x}_{name}": 1 for x in "kv" for name in ("view", "offset")},
    ),
    splits=(("hsk", 32),),  # with shorter rows, a count of rows may not fit an int
    companions=(("hsk", "hsv"), ("type_K", "type_V")),
    also_counts=(("kv_rows", "kv"),),
    aliases={"nr23[0]": "gqa", "nr23[1]": "sequences"},
)
