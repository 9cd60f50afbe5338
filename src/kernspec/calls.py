"""One call of an op. Checks and dispatch happen once for each new layout of its arguments."""

from collections.abc import Callable
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from kernspec.impl.dispatch.interface import OUTPUT, Operand, Plan
from kernspec.spec.architectures import ARCHITECTURES
from kernspec.spec.errors import InputError
from kernspec.spec.formats import F32
from kernspec.tensors import CPU, Layout, Quantized, Tensor, inspect

if TYPE_CHECKING:
    from kernspec.impl.runners.cpu import CpuRunner
    from kernspec.impl.runners.gpu import CupyRunner

# From a device, the operands by name (with the output, if it was given) and the op's options.
Planner = Callable[..., Plan]
IMITATED = "sm_70"  # its routes need no tensor cores, which the CPU is slow to imitate
REMEMBERED_CALLS = 4096


def call(planner: Planner, tensors: dict[str, Tensor], *options: Any) -> Tensor:
    """The first tensor's library gives the stream, and the output if none is given."""
    borrowed: list[Tensor] = []
    addresses, layouts = {}, []
    for name, tensor in tensors.items():
        if tensor is not None:
            addresses[name], layout = inspect(name, tensor, borrowed)
            layouts.append(layout)
    prepared = _prepare(planner, tuple(addresses), tuple(layouts), options)
    return prepared.run(addresses, tensors[OUTPUT])


class Prepared:
    def __init__(self, planner: Planner, layouts: dict[str, Layout], options: tuple[Any, ...]):
        first_name, first = next(iter(layouts.items()))
        self.device, self.library = first.device, first.library
        for name, layout in layouts.items():
            if layout.device != self.device:
                here, there = _place(layout.device), _place(self.device)
                raise InputError(f"{name}: is on {here}, but {first_name} is on {there}")
        operands = {name: layout.operand(name) for name, layout in layouts.items()}
        self.extents = {name: each.extent for name, each in operands.items() if name != OUTPUT}
        if self.device == CPU:
            self.plan = planner(cpu_runner().device, operands, *options)
        else:
            self._cuda = _cupy(first_name).cuda
            with self._cuda.Device(self.device):
                self.plan = planner(gpu_runner(self.device).device, operands, *options)
                self.program = gpu_runner(self.device).bind(self.plan)
        output = self.plan.output
        if OUTPUT in operands:
            _check_output(operands[OUTPUT], output)
        self.output_size = output.extent
        self.as_bytes = output.format is not F32
        self.shape = (*output.shape[:-1], output.row_size) if self.as_bytes else output.shape

    def run(self, addresses: dict[str, int], out: Tensor) -> Tensor:
        if self.device != CPU and self._cuda.runtime.getDevice() != self.device:
            with self._cuda.Device(self.device):
                return self.run(addresses, out)
        if out is None:
            dtype = "uint8" if self.as_bytes else "float32"
            out, addresses[OUTPUT] = self.library.empty(self.shape, dtype, self.device)
            out = Quantized(out, self.plan.output.format) if self.as_bytes else out
        else:
            self._check_writable(addresses, out)
        if self.device == CPU:
            cpu_runner().run_at(self.plan, addresses)
        else:
            self.program.start(addresses, self.library.stream(self.device), self.library.scratch)
        return out

    def _check_writable(self, addresses: dict[str, int], out: Tensor) -> None:
        start = addresses[OUTPUT]
        for name, extent in self.extents.items():
            if start - extent < addresses[name] < start + self.output_size:
                raise InputError(f"out: lies in the same memory as {name}")
        array = out.data if type(out) is Quantized else out
        if isinstance(array, np.ndarray) and not array.flags.writeable:
            raise InputError("out: is read-only")


@lru_cache(maxsize=REMEMBERED_CALLS)
def _prepare(
    planner: Planner, names: tuple[str, ...], layouts: tuple[Layout, ...], options: tuple[Any, ...]
) -> Prepared:
    return Prepared(planner, dict(zip(names, layouts, strict=True)), options)


def _check_output(given: Operand, wanted: Operand) -> None:
    if (given.format, given.shape) != (wanted.format, wanted.shape):
        raise InputError(
            f"out: is {given.format} of {given.shape}, but the result is {wanted.format} of "
            f"{wanted.shape}"
        )
    reached = given.row_size
    for stride, needed, length in sorted(
        zip(given.strides, wanted.strides, given.shape, strict=False)
    ):
        if length > 1 and stride != needed:
            raise InputError(f"out: has strides {given.strides} in bytes, and must be contiguous")
        if length > 1 and stride < reached:
            raise InputError(f"out: has strides {given.strides} in bytes, so its rows overlap")
        reached += stride * (length - 1)
    if given.alignment < wanted.alignment:
        raise InputError(f"out: must be aligned to {wanted.alignment} bytes")


def _place(device: int) -> str:
    return "the CPU" if device == CPU else f"GPU {device}"


@cache
def _cupy(name: str) -> Any:
    if find_spec("cupy") is None:
        raise InputError(f"{name}: is on a GPU, which needs CuPy: install kernspec[cuda13]")
    import cupy

    return cupy


@cache
def cpu_runner() -> "CpuRunner":
    from kernspec.impl.runners.cpu import CpuRunner

    return CpuRunner(ARCHITECTURES[IMITATED])


@cache
def gpu_runner(device: int) -> "CupyRunner":
    """That device must be the current one."""
    from kernspec.impl.runners.gpu import CupyRunner

    return CupyRunner()
