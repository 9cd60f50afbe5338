"""The operands that mat-vec accepts."""

from kernspec.impl.dispatch.interface import WIDEST_LOAD, Operand
from kernspec.spec.errors import InputError
from kernspec.spec.formats import (
    ACTIVATION_FORMATS,
    BF16,
    F16,
    F32,
    I32,
    Q8_1,
    Q8_1_X4,
    WEIGHT_FORMATS,
)

X_FORMATS = (F32, F16, BF16, *ACTIVATION_FORMATS)
MOST_COLUMNS = 8
MOST_ROWS = 2**24  # and experts, and values in a row
MOST_TOKENS, MOST_SLOTS = 65535, 1024
LARGEST_ROW_STRIDE = 2**31 - 1


def check_operands(weights: Operand, x: Operand, gate: Operand | None, ids: Operand | None) -> None:
    axes = 2 if ids is None else 3
    _check_weights(weights, axes)
    _check_x(x, weights, axes)
    if gate is not None:
        _check_gate(gate, weights)
    if ids is not None:
        _check_ids(ids, x)
    elif x.shape[0] > MOST_COLUMNS:
        raise InputError(f"x: has {x.shape[0]} columns, and mat-vec takes at most {MOST_COLUMNS}")


def _check_weights(weights: Operand, axes: int) -> None:
    if weights.format not in WEIGHT_FORMATS:
        raise InputError(f"weights: are {weights.format.name}, and must be one of {WEIGHT_FORMATS}")
    if len(weights.shape) != axes:
        wanted = "(rows, length), or (experts, rows, length) with ids"
        raise InputError(f"weights: have shape {weights.shape}, and must be {wanted}")
    if any(each > MOST_ROWS for each in weights.shape):
        raise InputError(f"weights: have shape {weights.shape}, and no axis may pass {MOST_ROWS}")
    if weights.strides[-1] > LARGEST_ROW_STRIDE:
        raise InputError("weights: have rows that lie 2 GiB or more apart")


def _check_x(x: Operand, weights: Operand, axes: int) -> None:
    if x.format not in X_FORMATS:
        raise InputError(f"x: is {x.format.name}, and must be one of {X_FORMATS}")
    if len(x.shape) != axes:
        wanted = "(columns, length), or (tokens, slots or 1, length) with ids"
        raise InputError(f"x: has shape {x.shape}, and must be {wanted}")
    if x.shape[-1] != weights.shape[-1]:
        raise InputError(f"x: has length {x.shape[-1]}, but the weights have {weights.shape[-1]}")
    if (x.format is Q8_1_X4 and x.alignment < WIDEST_LOAD) or (
        x.format is Q8_1 and x.alignment < 4
    ):
        raise InputError("x: needs rows aligned to 4 bytes as q8_1, and to 16 as q8_1_x4")


def _check_gate(gate: Operand, weights: Operand) -> None:
    if gate.format is not weights.format or gate.shape != weights.shape:
        given, wanted = (f"{each.format.name} of {each.shape}" for each in (gate, weights))
        raise InputError(f"gate: is {given}, but the weights are {wanted}")
    if gate.strides != weights.strides:
        raise InputError(f"gate: has strides {gate.strides}, but the weights {weights.strides}")


def _check_ids(ids: Operand, x: Operand) -> None:
    if ids.format is not I32 or len(ids.shape) != 2:
        raise InputError(f"ids: are {ids.format.name} of {ids.shape}, not i32 of (tokens, slots)")
    tokens, slots = ids.shape
    if tokens > MOST_TOKENS or slots > MOST_SLOTS:
        raise InputError(f"ids: have more than {MOST_TOKENS} tokens or {MOST_SLOTS} slots")
    if x.shape[0] != tokens or (x.shape[1] != slots and x.shape[1] != 1):
        raise InputError(f"x: has shape {x.shape}, but ids have {tokens} tokens and {slots} slots")
