"""Runs plans on the CPU, as a chosen architecture would, and holds kernels to what they declare."""

import ctypes
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from kernspec.impl.dispatch.interface import OUTPUT, Device, Launch, Plan, Region
from kernspec.impl.runners import offline
from kernspec.impl.runners.guards import POISON, guarded_bytes
from kernspec.impl.runners.instances import (
    KERNELS,
    Instance,
    argument_values,
    instance_of,
    instances_of,
)
from kernspec.spec.architectures import Architecture
from kernspec.spec.arrays import Array
from kernspec.spec.errors import InputError

MOST_THREADS = 1024
SHARED_ALIGNMENT = 1024  # bytes, as on CUDA
_ONE_LAUNCH = threading.Lock()  # the scheduler and each kernel's shared memory are global


class KernelFault(Exception):
    """A launch did something that is undefined on a GPU, or that it did not declare."""

    def __init__(self, launch: Launch, what: str) -> None:
        super().__init__(f"{launch.kernel.name} {what}")
        self.kernel = launch.kernel.name


class _Launch(ctypes.Structure):
    _fields_ = (
        ("kernel", ctypes.c_void_p),
        ("arguments", ctypes.c_char_p),
        ("static_shared", ctypes.c_void_p),
        ("dynamic_shared", ctypes.c_void_p),
        ("dynamic_size", ctypes.c_int),
        ("warp_size", ctypes.c_int),
        ("backwards", ctypes.c_int),
        ("blocks", ctypes.c_int * 3),
        ("threads", ctypes.c_int * 3),
    )


class CpuRunner:
    """`allocate` gives scratch. `backwards` reverses the order of blocks, warps and lanes."""

    def __init__(
        self,
        architecture: Architecture,
        multiprocessors: int = 4,
        *,
        folder: Path = KERNELS,
        allocate: Callable[[int], Array] = guarded_bytes,
        backwards: bool = False,
    ) -> None:
        self.device = Device(architecture, multiprocessors)
        self.folder, self.allocate, self.backwards = folder, allocate, backwards
        self._libraries: dict[Instance, ctypes.CDLL] = {}

    def prepare(self, plans: Iterable[Plan]) -> None:
        """Compiles in parallel what `run` would compile on first use."""
        _scheduler()
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(
                pool.map(self._library, instances_of(plans, self.device.architecture, self.folder))
            )

    def load(self, plan: Plan) -> None:
        """Likewise, in this thread."""
        for instance in instances_of([plan], self.device.architecture, self.folder):
            self._library(instance)

    def run(self, plan: Plan, arrays: Mapping[str, Array]) -> None:
        """`arrays` has each operand, and `OUTPUT`, by name."""
        self.run_at(plan, {name: array.ctypes.data for name, array in arrays.items()})

    def run_at(self, plan: Plan, addresses: Mapping[str, int]) -> None:
        scratch = {name: self.allocate(size) for name, size in plan.scratch.items()}
        addresses = {**addresses, **{name: each.ctypes.data for name, each in scratch.items()}}
        output = (ctypes.c_uint8 * plan.output.extent).from_address(addresses[OUTPUT])
        for launch in plan.launches:
            with _held_to_regions(launch, scratch, np.ctypeslib.as_array(output)):
                self._launch(launch, addresses)

    def _library(self, instance: Instance) -> ctypes.CDLL:
        if instance not in self._libraries:
            _scheduler()
            self._libraries[instance] = ctypes.CDLL(str(offline.cpu_library(instance)))
        return self._libraries[instance]

    def _launch(self, launch: Launch, addresses: Mapping[str, int]) -> None:
        instance = instance_of(launch, self.device.architecture, self.folder)
        library = self._library(instance)
        x, y, z = launch.block
        if min(*launch.grid, x, y, z) < 1 or x * y * z > min(
            launch.kernel.most_threads, MOST_THREADS
        ):
            raise KernelFault(launch, f"is launched with grid {launch.grid}, block {launch.block}")
        if launch.shared > self.device.architecture.shared_most:
            raise KernelFault(launch, f"asks for {launch.shared} B of shared memory")
        shared = guarded_bytes(launch.shared, SHARED_ALIGNMENT)
        description = _Launch(
            ctypes.cast(library.simt_kernel, ctypes.c_void_p),
            instance.layout.pack(*argument_values(launch, addresses)),
            ctypes.cast(library.simt_shared_bounds, ctypes.c_void_p),
            *(shared.ctypes.data, launch.shared, instance.warp_size, self.backwards),
            *(launch.grid, launch.block),
        )
        with _ONE_LAUNCH:
            if failure := _scheduler().simt_launch(ctypes.byref(description)):
                block = tuple((ctypes.c_int * 6).in_dll(_scheduler(), "simt")[3:])
                raise KernelFault(launch, f"in block {block}: {failure.decode()}")


@cache
def _scheduler() -> ctypes.CDLL:
    if not {"avx2", "f16c", "fma"} <= set(Path("/proc/cpuinfo").read_text().split()):
        raise InputError("running kernels on the CPU needs an x86-64 processor with AVX2")
    library = ctypes.CDLL(str(offline.scheduler_library()), ctypes.RTLD_GLOBAL)
    library.simt_launch.restype = ctypes.c_char_p
    return library


@contextmanager
def _held_to_regions(launch: Launch, scratch: Mapping[str, Array], output: Array) -> Iterator[None]:
    """Poisons the scratch that a launch does not declare, and sees that it writes nowhere else."""

    def outside(name: str, size: int, regions: Iterable[Region]) -> list[slice]:
        gaps, reached = [], 0
        for start, end in sorted((each.start, each.end) for each in regions if each.buffer == name):
            if not 0 <= start <= end <= size:
                declared = f"bytes {start} to {end} of {name}, which has {size}"
                raise KernelFault(launch, f"declares {declared}")
            gaps.append(slice(reached, max(start, reached)))
            reached = max(reached, end)
        return [*gaps, slice(reached, size)]

    hidden = [
        (data[gap], data[gap].copy())
        for name, data in scratch.items()
        for gap in outside(name, len(data), (*launch.reads, *launch.writes))
    ]
    for part, _ in hidden:
        part[:] = POISON
    kept = [
        (name, gap.start, data[gap], data[gap].copy())
        for name, data in {**scratch, OUTPUT: output}.items()
        for gap in outside(name, len(data), launch.writes)
    ]
    yield
    for name, start, part, before in kept:
        if len(changed := np.flatnonzero(part != before)):
            where = f"byte {start + changed[0]} of {name}"
            raise KernelFault(launch, f"writes {where}, which it does not declare")
    for part, before in hidden:
        part[:] = before
