"""Which rows of their operands the results of our own ops depend on."""

from collections.abc import Iterator
from typing import Any

from kernspec.spec.dependence import (
    Contents,
    Dependence,
    Inputs,
    Rows,
    Sizes,
    attention_rows,
    expert_contents,
)


def rows_of_attention(at: tuple[Any, ...], sizes: Sizes, given: Inputs) -> Iterator[Rows]:
    return attention_rows(at, sizes, {**given, "kv_rows": 0, "n_kv_max": 0})


def rows_of_product(at: tuple[Any, ...], sizes: Sizes, _: Inputs) -> Iterator[Rows]:
    """With no ids there is one expert and one token, and a slot is a column."""
    row, slot, token, _outermost = at
    for name in (each for each in ("weights", "gate") if each in sizes):
        yield Rows(name, (row, (slot + token) % sizes[name][2], 0))
    yield Rows("x", (slot % sizes["x"][1], token, 0))


def ids_of_product(sizes: Sizes, given: Inputs) -> Contents:
    return expert_contents({**sizes, "as": sizes["weights"]}, given) if "ids" in sizes else {}


ATTENTION = Dependence(("Q", "K", "V", "mask", "sinks"), rows_of_attention)
PRODUCT = Dependence(
    ("weights", "x", "gate", "ids"), rows_of_product, ids_of_product, chooses_rows="ids"
)
CONVERSION = Dependence(("x",), wholly=("x",))
