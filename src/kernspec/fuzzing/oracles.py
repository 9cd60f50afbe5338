"""Judges a result by the float64 reference, and by the rounding that explains an error."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

import numpy as np

from kernspec.fuzzing.results import Failure
from kernspec.spec.arrays import Array, module_of
from kernspec.spec.errors import InputError
from kernspec.spec.reference import normalised_error
from kernspec.spec.semantics import Allowance, Precision, Semantics

Value = TypeVar("Value")
OUT_OF_LINE = 2.5  # times the usual error
FEWEST_RESULTS = 16  # whose errors say anything as a sum


@cache
def parameters_of(function: Callable[..., object]) -> frozenset[str] | None:
    """None if it takes any."""
    parameters = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return None if takes_any else frozenset(parameters)


def called(function: Callable[..., Value], offered: Mapping[str, Any]) -> Value:
    names = parameters_of(function)
    return function(**{name: x for name, x in offered.items() if names is None or name in names})


def judged(
    result: Array, semantics: Semantics, precision: Precision, arguments: Mapping[str, Any]
) -> Failure | None:
    """The result and the operands are all NumPy's arrays, or all CuPy's."""
    xp = module_of(result)
    expected = xp.atleast_1d(xp.asarray(called(semantics.reference, arguments), np.float64))
    if expected.size != result.size:
        raise InputError(f"the reference has shape {expected.shape}, and the output {result.shape}")
    result = result.reshape(expected.shape).astype(np.float64)
    errors = np.where(result == expected, 0, abs(result - expected))
    typical = np.sqrt((expected**2).mean(-1, keepdims=True))
    if (errors <= np.nan_to_num(semantics.negligible * precision.inputs * typical, posinf=0)).all():
        return None
    if semantics.rounding is None:
        allowance = Allowance(np.sqrt(semantics.tolerance) * (abs(expected) + abs(expected).mean()))
    else:
        offered = {**arguments, "precision": precision, "expected": expected}
        allowance = called(semantics.rounding, offered)
    # A card's NaN must not excuse anything: the host looks again at what fails here.
    counts = np.isfinite(allowance.limit) if xp is np else ~np.isinf(allowance.limit)
    beyond = counts & ~(errors <= allowance.limit)
    if beyond.any():
        error = normalised_error(result[counts], expected[counts])
        position = int(np.where(beyond, np.nan_to_num(errors, nan=np.inf), 0).argmax())
        at = tuple(map(int, np.unravel_index(position, beyond.shape)))
        worst = f"{float(result[at]):.5g} for {float(expected[at]):.5g} at {at}"
        found = f"{beyond.sum()} of {beyond.size} results are wrong, such as {worst}"
        oracle = "accuracy" if error <= semantics.tolerance else "reference"
        return Failure(oracle, f"{found}; normalised error {error:.2g}")
    if allowance.usual and result.size >= FEWEST_RESULTS:
        ratio = float((errors**2).sum()) / allowance.usual
        if ratio > OUT_OF_LINE:
            error = normalised_error(result[counts], expected[counts])
            text = f"normalised error {error:.2g} is {ratio:.1f} times what rounding explains"
            return Failure("accuracy", text)
    return None
