"""The plan of one native run of a launcher, so that its kernels can be run as any others."""

from functools import cached_property
from typing import Any

from kernspec.impl.dispatch import plain
from kernspec.impl.dispatch.interface import (
    NULL,
    Argument,
    Device,
    Float32,
    Int32,
    Int64,
    Launch,
    Plan,
    Pointer,
    Region,
    divide_up,
)
from kernspec.impl.dispatch.launchers import Launcher, device_code
from kernspec.proofs.cpp.native.recording import Recording
from kernspec.proofs.cpp.recorder import Machine, regions
from kernspec.proofs.launchers.program import OUTPUT_SIZE, Program
from kernspec.proofs.launchers.recorder import ContractRecorder
from kernspec.spec.errors import InputError
from kernspec.spec.formats import F32
from kernspec.spec.ops.vocabulary import MACHINE, Op, bits_float, float_bits
from kernspec.spec.terms import Int, low
from kernspec.spec.trace import Abort, Excluded, Gap, Overflow

FILL = plain.kernel(
    "__global__ void fill(char *to, long long size, int byte) {"
    " if (long long at = blockIdx.x * 256ll + threadIdx.x; at < size) to[at] = byte; }",
    "fill",
)


class CannotRun(Exception):
    """The launcher faults, or does what a plan cannot say."""


class PlanRecorder(ContractRecorder):
    def __init__(self, launcher: Launcher, source: str) -> None:
        super().__init__(launcher)
        self.source, self.launches = source, list[Launch]()
        self.buffers: dict[int | None, tuple[str, int]] = {}  # by region: a name, and its start
        self.scratch: dict[str, int] = {}

    def pointer(self, address: Int) -> Pointer:
        ((_, region, offset),) = regions(address)
        if not region:
            return NULL
        name, start = self.buffers[region]
        return Pointer(name, low(offset) - start)

    def region(self, use: plain.Use) -> Region:
        at = self.pointer(use.buffer)
        return Region(at.buffer or "", at.offset, at.offset + use.size, use.format)

    def on_named(self, machine: Machine, name: str, pointer: Int) -> None:
        ((_, region, offset),) = regions(pointer)
        if region in self.buffers:
            self.scratch[name] = self.scratch.pop(self.buffers[region][0])
        self.buffers[region] = name, low(offset)

    def on_reserve(self, machine: Machine, text: str, region: Int, start: Int, size: Int) -> None:
        super().on_reserve(machine, text, region, start, size)
        self.buffers[low(region)] = (name := f"allocation {len(self.scratch)}"), low(start)
        self.scratch[name] = low(size)

    def on_memset(self, machine: Machine, what: str, pointer: Int, size: Int, byte: Int) -> None:
        if length := low(size):
            given: dict[str, Argument] = {"to": self.pointer(pointer), "size": Int64(length)}
            given["byte"] = Int32(low(byte) % 256)
            written = self.region(plain.Use(pointer, length, F32, False, True))
            grid = (divide_up(length, 256), 1, 1)
            self.launches.append(Launch(FILL, grid, (256, 1, 1), 0, given, writes=(written,)))

    def on_write(self, machine: Machine, what: str, pointer: Int, size: Int) -> None:
        raise CannotRun(f"only launches and cudaMemset can be run, and this has {what}")

    def argument(self, code: str, value: Int) -> Argument:
        if code == "?":
            raise CannotRun("only pointers, floats and 32- or 64-bit integers can be passed")
        if code in "Qf":
            return self.pointer(value) if code == "Q" else Float32(bits_float(low(value)))
        return (Int32 if code == "i" else Int64)(low(value))

    def on_launch(self, machine: Machine, name: str, stub: Int, *pointers: Int) -> None:
        if (uses := self.uses(machine, name)) is None:
            raise CannotRun(f"the kernel {name} has no contract")
        grid, block = map(plain.as_triple, self.geometry(machine))
        given = map(self.argument, self.codes, self.arguments)
        self.launches.append(
            Launch(
                *(plain.kernel(self.source, name), grid, block),
                low(machine.recall(("configuration", 6))),
                {f"argument {at}": each for at, each in enumerate(given)},
                tuple(self.region(each) for each in uses if each.is_read),
                tuple(self.region(each) for each in uses if each.is_written),
            )
        )


class Planner:
    """Serves as a dispatcher's function."""

    def __init__(self, op: Op, operands: tuple[str, ...], launcher: Launcher) -> None:
        self.op, self.launcher, self.program = op, launcher, Program(op, operands, launcher)

    @cached_property
    def source(self) -> str:
        return device_code(self.launcher.file)

    def __call__(self, device: Device, parameters: dict[str, Any], **_: object) -> Plan:
        output = self.launcher.output(**parameters)
        inputs = {each.name: int(each.ordinary) for each in MACHINE} | device.architecture.facts
        inputs |= {n: float_bits(x) if type(x) is float else x for n, x in parameters.items()}
        inputs |= {"multiprocessors": device.multiprocessors, OUTPUT_SIZE: output.extent}
        recording, recorder = Recording(inputs), PlanRecorder(self.launcher, self.source)
        for report in self.program.run(inputs):
            recording.take(report, recorder)
        for _when, at, what in recording.steps:
            if isinstance(what, Excluded):
                raise InputError("the launcher does not support this input")
            if isinstance(what, Abort | Overflow | Gap):
                place = f"{at.file}:{at.line}: " if at else ""
                raise CannotRun(f"{place}{getattr(what, 'reason', type(what).__name__.lower())}")
        return Plan("launcher", output, tuple(recorder.launches), recorder.scratch)
