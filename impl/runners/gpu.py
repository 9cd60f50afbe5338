"""Runs plans on a GPU through CuPy, on CUDA or on ROCm."""

import ctypes
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_int, c_uint, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import cupy
from cupy_backends.cuda.api import driver, runtime

from kernspec.impl.dispatch.interface import Device, Launch, Plan, Pointer, round_up
from kernspec.impl.runners import rtc
from kernspec.impl.runners.guards import POISON
from kernspec.impl.runners.instances import (
    KERNELS,
    Instance,
    argument_values,
    instance_of,
    instances_of,
)
from kernspec.spec.architectures import Architecture, architecture_named, reported

SCRATCH_SPACING = 256  # bytes
MOST_DYNAMIC_SHARED = 8  # CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
STATIC_SHARED = 1  # CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES
EARLY_LAUNCH = 6  # CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
FAULTS = (driver.CUDADriverError, runtime.CUDARuntimeError)

# From a size and a stream, to an object that keeps the memory reserved, and its address.
Allocator = Callable[[int, int], tuple[object, int]]


class _Attribute(ctypes.Structure):
    _fields_ = (("id", c_int), ("padding", c_int), ("value", c_int * 16))


class _Configuration(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared", c_uint),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(_Attribute)),
        ("count", c_uint),
    )


@cache
def _cuda() -> ctypes.CDLL:
    """For the two calls that CuPy does not wrap."""
    return ctypes.CDLL("libcuda.so.1")


_captured: dict[tuple[int, int], list[tuple[int, Any]]] = {}  # by capture and stream; largest last


def pooled(size: int, stream: int) -> tuple[object, int]:
    """From CuPy's pool, for its current stream.

    A graph outlives the call, and CuPy does not say when one is destroyed. So scratch that was
    captured is never freed, and the calls in one capture share it.
    """
    if runtime.is_hip or not stream or not runtime.streamIsCapturing(stream):
        memory = cupy.cuda.alloc(size)
        return memory, memory.ptr
    status, capture = c_int(), ctypes.c_uint64()
    results = (ctypes.byref(status), ctypes.byref(capture), None, None, None)
    if error := _cuda().cuStreamGetCaptureInfo_v2(c_void_p(stream), *results):
        raise driver.CUDADriverError(error)
    held = _captured.setdefault((capture.value, stream), [])
    if not held or held[-1][0] < size:
        held.append((size, cupy.cuda.alloc(size)))
    return None, held[-1][1].ptr


class BoundLaunch:
    """A launch with everything packed but its pointers."""

    def __init__(self, launch: Launch, instance: Instance, function: int) -> None:
        self._function = function
        self._geometry = (*launch.grid, *launch.block, launch.shared)
        self._struct = (ctypes.c_uint64 * -(-instance.layout.size // 8))()
        instance.layout.pack_into(self._struct, 0, *argument_values(launch, defaultdict(int)))
        self._pointers = [
            (offset // 8, argument.buffer, argument.offset)
            for offset, argument in zip(instance.offsets, launch.arguments.values(), strict=True)
            if isinstance(argument, Pointer) and argument.buffer
        ]
        places = instance.offsets if instance.kernel.source else [0]
        start = ctypes.addressof(self._struct)
        self._parameters = (c_void_p * len(places))(*(start + each for each in places))
        self._address = ctypes.addressof(self._parameters)
        self._early = None
        if (
            launch.early
            and instance.architecture.vendor == "cuda"
            and instance.architecture.major >= 9
        ):
            attribute = ctypes.pointer(_Attribute(EARLY_LAUNCH, 0, (1,)))
            self._early = _Configuration(
                launch.grid, launch.block, launch.shared, None, attribute, 1
            )
            self._call = (ctypes.byref(self._early), c_void_p(function), self._parameters, None)

    def start(self, addresses: Mapping[str, int], stream: int) -> None:
        for word, buffer, offset in self._pointers:
            self._struct[word] = addresses[buffer] + offset
        if self._early is None:
            driver.launchKernel(self._function, *self._geometry, stream, self._address, 0)
        else:
            self._early.stream = stream
            if status := _cuda().cuLaunchKernelEx(*self._call):
                raise driver.CUDADriverError(status)


class Program:
    """A plan that is ready to run many times, on any buffers that match its operands."""

    def __init__(self, plan: Plan, launches: list[BoundLaunch]) -> None:
        self._launches = launches
        self._scratch: list[tuple[str, int]] = []  # offsets in one allocation
        self._total = 0
        for name, size in plan.scratch.items():
            offset = round_up(self._total, SCRATCH_SPACING)
            self._scratch.append((name, offset))
            self._total = offset + size
        self._lock = threading.Lock()  # a launch's struct is filled in place

    def start(self, addresses: dict[str, int], stream: int, allocate: Allocator = pooled) -> None:
        """Adds scratch to `addresses`. The allocator must order its reuse by the stream."""
        if self._scratch:
            _owner, address = allocate(self._total, stream)
            for name, offset in self._scratch:
                addresses[name] = address + offset
        self.start_on(addresses, stream)

    def start_on(self, addresses: Mapping[str, int], stream: int) -> None:
        """`addresses` has the scratch too."""
        with self._lock:
            for launch in self._launches:
                launch.start(addresses, stream)


class CupyRunner:
    """For the device that is current when it is made, which must be current when it is used."""

    def __init__(self, *, folder: Path = KERNELS, allocate: Allocator = pooled) -> None:
        properties = runtime.getDeviceProperties(runtime.getDevice())
        self.device = Device(_architecture(properties), properties["multiProcessorCount"])
        self.folder, self.allocate = folder, allocate
        self._functions: dict[Instance, int] = {}

    def prepare(self, plans: Iterable[Plan]) -> None:
        """Compiles in parallel what `bind` would compile on first use."""
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(rtc.compiled, instances_of(plans, self.device.architecture, self.folder)))

    def bind(self, plan: Plan) -> Program:
        launches = []
        for launch in plan.launches:
            instance = instance_of(launch, self.device.architecture, self.folder)
            launches.append(BoundLaunch(launch, instance, self._function(instance)))
        return Program(plan, launches)

    def run(self, plan: Plan, arrays: Mapping[str, Any]) -> None:
        """On CuPy's current stream. `arrays` has each operand, and `OUTPUT`, by name."""
        addresses = {name: array.data.ptr for name, array in arrays.items()}
        self.bind(plan).start(addresses, cupy.cuda.get_current_stream().ptr, self.allocate)

    def _function(self, instance: Instance) -> int:
        if instance not in self._functions:
            code = rtc.compiled(instance)
            runtime.setDevice(runtime.getDevice())  # gives a new thread its context
            function = driver.moduleGetFunction(driver.moduleLoadData(code.image), code.symbol)
            if not runtime.is_hip:
                static = driver.funcGetAttribute(STATIC_SHARED, function)
                most = instance.architecture.shared_most - static
                driver.funcSetAttribute(function, MOST_DYNAMIC_SHARED, most)
            self._functions[instance] = function
        return self._functions[instance]


def _architecture(properties: Mapping[str, Any]) -> Architecture:
    if runtime.is_hip:
        return architecture_named(properties["gcnArchName"].decode().partition(":")[0])
    return reported(properties["major"], properties["minor"], properties["sharedMemPerBlockOptin"])


class Pool:
    """Gives blocks as `guards.Guarded` does, but from CuPy's pool, so with no holes around them."""

    def __init__(self) -> None:
        self.blocks: dict[int, Any] = {}

    def reset(self) -> None:
        self.blocks.clear()

    def allocate(self, size: int, alignment: int, at_start: bool, data: Any = None) -> int:
        block = cupy.full(size, POISON, cupy.uint8) if data is None else cupy.asarray(data)
        self.blocks[block.data.ptr] = block
        return int(block.data.ptr)

    def synchronize(self) -> None:
        runtime.deviceSynchronize()

    def read(self, address: int, size: int) -> Any:
        return self.blocks[address][:size].get()
