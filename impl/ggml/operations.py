"""The ops that run on a built ggml: their operands, and the nodes that they are made of."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Protocol

from attrs import evolve, frozen

from kernspec.impl.dispatch.declaration import Operation, padded
from kernspec.impl.dispatch.interface import Operand, round_up
from kernspec.impl.dispatch.operands import BEST, attention_arguments, layout_of, matvec_arguments
from kernspec.impl.ggml.graph import Graph, Tensor
from kernspec.spec import semantics
from kernspec.spec.formats import F16, I32, BlockFormat
from kernspec.spec.ops import FLASH_ATTN_EXT
from kernspec.spec.ops.products import MUL_MAT

# The functions without which a build has no way to set a parameter.
SETTERS = {
    "sinks": "ggml_flash_attn_ext_add_sinks",
    "kv_rows": "ggml_flash_attn_ext_rows",
    "n_kv_max": "ggml_flash_attn_ext_set_n_kv_max",
}
PADDING_STEP = 8  # blocks, which keeps rows as aligned as those of a real tensor


class Source(Protocol):
    def __call__(self, name: str, shape: tuple[int, ...], offset: int = 0) -> Tensor:
        """A dense tensor that holds an operand from `offset` on."""


@frozen(eq=False)
class GraphOperation(Operation):
    build: Callable[[Graph, Source, dict[str, Any], dict[str, Any]], Tensor]  # given, arguments


def attention_operands(mask_step: int, **given: Any) -> dict[str, Any]:
    arguments, listed = attention_arguments(**given, route=BEST) | {"rows": None}, given["kv_rows"]
    if listed:
        shared = attention_arguments(**given | {"sequences": 1}, route=BEST)
        arguments |= {"k": shared["k"], "v": shared["v"]}
        arguments["rows"] = padded(I32, (given["sequences"], listed))
    if mask := arguments["mask"]:
        rows = round_up(given["nb"], mask_step) + given["mask_padding"]
        arguments["mask"] = padded(F16, (*mask.shape[:2], rows, listed or given["kv"]))
    return arguments


def attention(graph: Graph, source: Source, given: dict[str, Any], args: dict[str, Any]) -> Tensor:
    def placed(name: str) -> Tensor:
        operand: Operand = args[name]
        format, shape = operand.format, operand.shape
        if not given[f"{name}_view"]:
            return source(name, shape)
        strides, offset = layout_of(name, format, shape, given)
        size = offset + max(operand.extent, padded(format, shape).extent)  # ggml asks for both
        whole = source(name, (size // format.size * format.values,), offset)
        return graph.view(whole, shape, strides, offset)

    def optional(name: str) -> Tensor | None:
        return source(name, args[name].shape) if args[name] else None

    q, k, format = placed("q"), placed("k"), args["k"].format
    if given["v_is_view_of_k"]:
        strides, _ = layout_of("k", format, args["k"].shape, given)
        v = graph.view(k, args["v"].shape, strides, given["v_offset"] * format.size)
    else:
        v = placed("v")
    return graph.attention(
        *(q, k, v, optional("mask"), optional("sinks"), optional("rows")),
        **{name: args[name] for name in ("scale", "max_bias", "softcap")},
        precision=given["prec"],
        most_unmasked=given["n_kv_max"],
    )


def product(graph: Graph, source: Source, given: dict[str, Any], args: dict[str, Any]) -> Tensor:
    def placed(name: str, padding: int) -> Tensor:
        operand: Operand = args[name]
        format, shape = operand.format, operand.shape
        whole = padded(format, (*shape[:-1], shape[-1] + padding * format.values))
        tensor = source(name, whole.shape)
        strides = graph.ggml.fields(tensor).nb[len(shape) - 1 : 0 : -1]
        return graph.view(tensor, shape, strides) if padding else tensor

    x = placed("x", given["b_padding"])
    ids = source("ids", args["ids"].shape) if args["ids"] else None
    up = graph.product(placed("weights", given["a_padding"]), x, ids)
    if args["gate"] is None:
        return up
    return graph.gated(args["glu"], graph.product(placed("gate", given["a_padding"]), x, ids), up)


def tidy_product(point: Mapping[str, int]) -> dict[str, int]:
    paddings = {name: round_up(point[name], PADDING_STEP) for name in ("a_padding", "b_padding")}
    return {**semantics.PRODUCT.tidy(point), **paddings}


def operations(formats: tuple[BlockFormat, ...], mask_step: int) -> tuple[GraphOperation, ...]:
    return (
        GraphOperation(
            FLASH_ATTN_EXT,
            partial(attention_operands, mask_step),
            ("q", "k", "v", "mask", "sinks", "rows"),
            attention,
            formats=formats,
            semantics=semantics.ATTENTION,
        ),
        GraphOperation(
            evolve(MUL_MAT, clauses=("type_b in (f32, f16, bf16)",)),
            partial(matvec_arguments, route=BEST),
            ("weights", "x", "gate", "ids"),
            product,
            formats=formats,
            semantics=evolve(semantics.PRODUCT, tidy=tidy_product),
        ),
    )
