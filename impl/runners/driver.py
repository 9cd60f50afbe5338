"""What a fuzzer needs of NVIDIA's driver: memory between holes, and the names of launches."""

import ctypes
import re
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from kernspec.impl.runners.guards import POISON, Guarded
from kernspec.spec.architectures import Architecture, reported
from kernspec.spec.arrays import Array
from kernspec.spec.errors import InputError

HOLE = 1 << 30  # bytes of addresses on each side
PINNED = ON_DEVICE = 1
READ_WRITE = 3
MULTIPROCESSORS, MAJOR, MINOR, SHARED_MOST = 16, 75, 76, 97  # attributes of a device
DRIVER_CALLS, MOST_CALLS = 1, 2000  # CUPTI's domain, and a bound on its numbers for them


class DeviceFault(Exception):
    """The driver reports an error, after which this process cannot use the card."""


class _Allocation(ctypes.Structure):
    _fields_ = (("kind", c_int * 2), ("location", c_int * 2), ("rest", c_uint64 * 2))


class _Call(ctypes.Structure):
    _fields_ = (("is_return", c_int), ("others", c_void_p * 3), ("symbol", c_char_p))


@cache
def _cuda() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise InputError("NVIDIA's driver is missing: libcuda.so.1 cannot be loaded") from error


def call(name: str, *arguments: Any) -> None:
    if status := getattr(_cuda(), name)(*arguments):
        text = c_char_p()
        _cuda().cuGetErrorString(status, byref(text))
        raise DeviceFault((text.value or b"error %d" % status).decode())


class Card(Guarded):
    """A device, whose primary context becomes current."""

    granule = 2 << 20

    def __init__(self, number: int = 0) -> None:
        super().__init__()
        context = c_void_p()
        try:
            call("cuInit", 0)
            call("cuDevicePrimaryCtxRetain", byref(context), number)
            call("cuCtxSetCurrent", context)
        except DeviceFault as error:
            raise InputError(f"NVIDIA's driver cannot start card {number}: {error}") from error
        self.number = number

    def attribute(self, which: int) -> int:
        value = c_int()
        call("cuDeviceGetAttribute", byref(value), which, self.number)
        return value.value

    @property
    def architecture(self) -> Architecture:
        return reported(*map(self.attribute, (MAJOR, MINOR, SHARED_MOST)))

    def mapped(self, size: int) -> int:
        start, handle, length, zero = c_uint64(), c_uint64(), c_size_t(size), c_uint64(0)
        call("cuMemAddressReserve", byref(start), c_size_t(size + 2 * HOLE), zero, zero, zero)
        properties = _Allocation((PINNED, 0), (ON_DEVICE, self.number))
        call("cuMemCreate", byref(handle), length, byref(properties), zero)
        address = c_uint64(start.value + HOLE)
        call("cuMemMap", address, length, zero, handle, zero)
        access = (c_int * 3)(ON_DEVICE, self.number, READ_WRITE)
        call("cuMemSetAccess", address, length, access, c_size_t(1))
        return address.value

    def fill(self, address: int, size: int, data: Array | None) -> None:
        if data is None:
            call("cuMemsetD8_v2", c_uint64(address), POISON, c_size_t(size))
        else:
            call("cuMemcpyHtoD_v2", c_uint64(address), c_void_p(data.ctypes.data), c_size_t(size))

    def synchronize(self) -> None:
        call("cuCtxSynchronize")

    def read(self, address: int, size: int) -> Array:
        data = np.empty(size, np.uint8)
        call("cuMemcpyDtoH_v2", c_void_p(data.ctypes.data), c_uint64(address), c_size_t(size))
        return data


@cache
def kernel_name(symbol: bytes) -> str:
    """With its template arguments, and without its result and parameters."""
    demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    demangle.restype = c_char_p
    text = (demangle(symbol, None, None, byref(c_int())) or symbol).decode()
    return re.sub(r"^void |\((?:[^()]|\([^()]*\))*\)$", "", text)


def watch_launches(tell: Callable[[str], None]) -> object | None:
    """Through CUPTI, for as long as the result is kept. None if it is absent or in use."""
    if not (find_spec("cuda") and find_spec("cuda.pathfinder")):
        return None
    from cuda import pathfinder

    try:
        cupti = ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("cupti").abs_path)
    except (pathfinder.DynamicLibNotFoundError, ValueError):
        return None

    def note(_: object, domain: int, number: int, details: Any) -> None:
        if not details[0].is_return and details[0].symbol:
            tell(kernel_name(details[0].symbol))

    callback: object = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_int, ctypes.POINTER(_Call))(note)
    subscriber, name = c_void_p(), c_char_p()
    if cupti.cuptiSubscribe(byref(subscriber), callback, None):
        return None
    for number in range(MOST_CALLS):
        is_call = not cupti.cuptiGetCallbackName(DRIVER_CALLS, number, byref(name))
        if is_call and re.match(rb"cuLaunch(Cooperative)?Kernel", name.value or b""):
            cupti.cuptiEnableCallback(1, subscriber, DRIVER_CALLS, number)
    return callback
