"""All that a file needs to declare its own ops, dispatchers, formats and rules."""

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import evolve

from kernspec.impl.dispatch.declaration import Dispatcher
from kernspec.impl.dispatch.interface import (
    OUTPUT,
    Device,
    Float32,
    Int32,
    Int64,
    Operand,
    Plan,
    dense,
    divide_up,
    round_up,
)
from kernspec.impl.dispatch.launchers import Launcher
from kernspec.impl.dispatch.plain import Use, kernel, launch, reads, updates, writes
from kernspec.spec import trace
from kernspec.spec.dependence import Dependence
from kernspec.spec.errors import InputError, known
from kernspec.spec.formats import BF16, F16, F32, FORMATS, I32, BlockFormat
from kernspec.spec.formats.vocabulary import Fit, Meaning, Numbers, Plane
from kernspec.spec.ops.vocabulary import LARGEST_FLOAT, Op, Parameter, Shape, float_bits
from kernspec.spec.rules import Claim, rule
from kernspec.spec.semantics import TOLERANCE, Semantics
from kernspec.spec.where import Where

if TYPE_CHECKING:
    from kernspec.tensors import Tensor

__all__ = [
    "BF16",
    "F16",
    "F32",
    "FORMATS",
    "I32",
    "OUTPUT",
    "BlockFormat",
    "Claim",
    "Device",
    "Fit",
    "Float32",
    "InputError",
    "Int32",
    "Int64",
    "Meaning",
    "Numbers",
    "Operand",
    "Plan",
    "Plane",
    "dense",
    "dispatcher",
    "divide_up",
    "flag",
    "kernel",
    "launch",
    "launcher",
    "number",
    "op",
    "reads",
    "round_up",
    "rule",
    "run",
    "size",
    "trace",
    "updates",
    "writes",
]
Arguments = Callable[..., dict[str, Any]]


def size(least: int, most: int, ordinary: int | None = None, meaning: str = "") -> Parameter:
    """A whole number. A witness has the `ordinary` value wherever the value does not matter."""
    ordinary = least if ordinary is None else ordinary
    if not 1 <= least <= ordinary <= most:
        raise InputError(f"size({least}, {most}, {ordinary}) needs 1 ≤ least ≤ ordinary ≤ most")
    return Parameter("", "size", meaning, ordinary, least, most)


def flag(meaning: str = "") -> Parameter:
    return Parameter("", "flag", meaning)


def number(ordinary: float = 1.0, meaning: str = "") -> Parameter:
    """Any finite float that is not negative."""
    return Parameter("", "float", meaning, float_bits(ordinary), 0, LARGEST_FLOAT)


def op(name: str, /, *promises: str, **parameters: Parameter) -> Op:
    """`promises` are conditions that callers keep, written as for `--where`."""
    for key, each in parameters.items():
        if not isinstance(each, Parameter):
            raise InputError(f"the parameter {key} of {name} must be a size, a flag or a number")
    named = tuple(evolve(each, name=key) for key, each in parameters.items())
    made = Op(name, named, (), lambda *_: iter(()), tuple[Shape, ...](), clauses=promises)
    for stranger in (each for text in promises for each in Where(text, made).strangers):
        raise InputError(f"{name} promises something of {stranger}, which is no parameter of it")
    return made


def _examples(op: Op, arguments: Arguments) -> dict[str, Operand]:
    """The operands for ordinary values, with all flags off or on."""
    ends = ({p.name: end(p) for p in op.parameters} for end in (_ordinary, _with_flags))
    return {n: x for given in ends for n, x in arguments(**given).items() if type(x) is Operand}


def _formats(operands: Mapping[str, Operand]) -> tuple[BlockFormat, ...]:
    return tuple(dict.fromkeys((F32, *(each.format for each in operands.values()))))


def _ordinary(parameter: Parameter) -> Any:
    return 1.0 if parameter.kind == "float" else parameter.ordinary


def _with_flags(parameter: Parameter) -> Any:
    return 1 if parameter.kind == "flag" else _ordinary(parameter)


def _semantics(reference: Callable[..., Any] | None, tolerance: float) -> Semantics | None:
    return None if reference is None else Semantics(reference, tolerance)


def dispatcher(
    op: Op,
    arguments: Arguments,
    reference: Callable[..., Any] | None = None,
    tolerance: float = TOLERANCE,
    needs: Iterable[str] = (),
) -> Callable[[Callable[..., Plan]], Dispatcher]:
    """Declares a function from a `Device` and the arguments to a `Plan`.

    `arguments` goes from the op's parameters to those arguments, both by name. `reference` takes
    any of them, with float64 arrays for operands, and gives the result that `fuzz` expects.
    `needs` names the operands of which every value counts, so that `rows-covered` has them read.
    """
    semantics = _semantics(reference, tolerance)
    examples = _examples(op, arguments)
    operands, formats = tuple(examples), _formats(examples)
    whole = tuple(known("operand", each, operands) for each in needs)
    declared = partial(Dispatcher, op, arguments, operands, formats=formats, semantics=semantics)
    return partial(declared, dependence=Dependence(operands, wholly=whole))


def launcher(
    op: Op,
    file: str,
    call: str,
    *,
    arguments: Arguments,
    output: Callable[..., Operand],
    kernels: Mapping[str, Callable[..., Iterable[Use]]],
    scratch: Mapping[str, str] | None = None,
    supported: str = "true",
    reference: Callable[..., Any] | None = None,
    tolerance: float = TOLERANCE,
) -> Dispatcher:
    """Declares a C++ statement that launches kernels. `file` lies beside the declaring file.

    The C++ can name the op's parameters, the operands, `out` and the `scratch`, whose sizes in
    bytes are C++ expressions. `kernels` says what each launch touches, from its grid and block
    and its arguments.
    """
    from kernspec.proofs.launchers.plans import Planner

    source = (Path(sys._getframe(1).f_code.co_filename).parent / file).resolve()
    if not source.is_file():
        raise InputError(f"{source} does not exist")
    described = Launcher(source, call, supported, scratch or {}, output, kernels)
    operands = tuple(examples := _examples(op, arguments))
    return Dispatcher(
        op,
        lambda **given: {**arguments(**given), "parameters": given},
        operands,
        Planner(op, operands, described),
        formats=_formats(examples),
        semantics=_semantics(reference, tolerance),
        launcher=described,
    )


def _planned(
    device: Device, operands: dict[str, Operand], chosen: Dispatcher, *options: tuple[str, Any]
) -> Plan:
    inputs = {name: each for name, each in operands.items() if name != OUTPUT}
    for name, each in inputs.items():
        packed = zip(
            each.shape, each.strides, dense(each.format, *each.shape).strides, strict=False
        )
        if any(length > 1 and stride != wanted for length, stride, wanted in packed):
            raise InputError(f"{name}: must be contiguous")
    return chosen.function(device, **inputs, **dict(options))


def run(chosen: Dispatcher, /, **arguments: Any) -> "Tensor":
    """Runs a Python dispatcher's kernels on contiguous CuPy, PyTorch or NumPy arrays."""
    from kernspec.calls import call

    if chosen.launcher:
        raise InputError("a launcher in C++ is called from C++")
    tensors = {name: arguments.pop(name, None) for name in (*chosen.operands, OUTPUT)}
    return call(_planned, tensors, chosen, *arguments.items())
