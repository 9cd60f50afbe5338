"""NVRTC and hiprtc, whose interfaces differ only in their names. Neither needs a GPU."""

import ctypes
import ctypes.util
import os
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from attrs import frozen

from kernspec.impl.cache import cached_bytes
from kernspec.impl.clang import CompileError
from kernspec.impl.runners.instances import Instance
from kernspec.impl.runners.offline import amd_target
from kernspec.spec.architectures import Vendor
from kernspec.spec.errors import InputError


@frozen
class Compiled:
    symbol: str
    image: bytes  # a cubin, or an AMD code object


@frozen
class Compiler:
    library: ctypes.CDLL
    prefix: str
    product: str  # what its functions call the machine code

    def call(self, name: str, *arguments: Any) -> None:
        if status := self.library[self.prefix + name](*arguments):
            raise CompileError(f"{self.prefix}{name} failed with status {status}")

    def fetch(self, program: c_void_p, what: str) -> bytes:
        size = c_size_t()
        self.call(f"Get{what}Size", program, byref(size))
        data = ctypes.create_string_buffer(size.value)
        self.call(f"Get{what}", program, data)
        return data.raw

    @property
    def version(self) -> str:
        major, minor = c_int(), c_int()
        self.call("Version", byref(major), byref(minor))
        return f"{self.prefix} {major.value}.{minor.value}"

    def compile(self, source: str, function: str, options: list[str]) -> Compiled:
        program, symbol = c_void_p(), c_char_p()
        self.call("CreateProgram", byref(program), source.encode(), b"instance.cu", 0, None, None)
        try:
            self.call("AddNameExpression", program, function.encode())
            words = (c_char_p * len(options))(*map(os.fsencode, options))
            if self.library[f"{self.prefix}CompileProgram"](program, len(options), words):
                log = self.fetch(program, "ProgramLog").rstrip(b"\0\n").decode(errors="replace")
                raise CompileError(f"{function} does not compile:\n{log}")
            self.call("GetLoweredName", program, function.encode(), byref(symbol))
            return Compiled((symbol.value or b"").decode(), self.fetch(program, self.product))
        finally:
            self.call("DestroyProgram", byref(program))


@cache
def compiler_for(vendor: Vendor) -> Compiler:
    if vendor == "hip":
        path = Path(os.environ.get("ROCM_HOME", "/opt/rocm"), "lib/libhiprtc.so")
        name = str(path) if path.exists() else ctypes.util.find_library("hiprtc")
        if name is None:
            raise InputError(f"{path} does not exist: set ROCM_HOME to where ROCm is installed")
        return Compiler(ctypes.CDLL(name), "hiprtc", "Code")
    from cuda.pathfinder import load_nvidia_dynamic_lib

    return Compiler(ctypes.CDLL(load_nvidia_dynamic_lib("nvrtc").abs_path), "nvrtc", "CUBIN")


def compiled(instance: Instance) -> Compiled:
    """Machine code for the instance's architecture, from the cache if it is there."""
    card = instance.architecture
    compiler = compiler_for(card.vendor)
    if card.vendor == "cuda":
        # The "a" allows Hopper's own instructions.
        target = [f"-arch={card.name}{'a' * (card.name == 'sm_90')}", "-default-device"]
    else:
        target = [*amd_target(instance), "-O3", "-fno-strict-aliasing"]
    options = [*target, *instance.options(card.vendor)]

    def build() -> bytes:
        result = compiler.compile(instance.source, instance.function, options + instance.includes())
        return result.symbol.encode() + b"\0" + result.image

    entry = cached_bytes("gpu", instance.key(compiler.version, *options), build)
    symbol, _, image = entry.partition(b"\0")
    return Compiled(symbol.decode(), image)
