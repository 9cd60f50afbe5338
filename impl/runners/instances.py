"""A kernel instance as compilers see it: its source, its macros and its struct of arguments."""

import json
import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

from attrs import frozen

from kernspec.impl.cache import digest, folder_with
from kernspec.impl.dispatch.interface import Float32, Int32, Int64, Kernel, Launch, Plan, Pointer
from kernspec.impl.runners import structs
from kernspec.spec.architectures import Architecture
from kernspec.spec.errors import InputError

KERNELS = Path(__file__).resolve().parents[1] / "kernels"
INCLUDE = re.compile(r'^\s*#\s*include\s+"(.+?)"', re.MULTILINE)
# As the struct module spells them.
CODES: dict[type, str] = {Pointer: "Q", Int32: "i", Int64: "q", Float32: "f"}
KINDS = {"Q": "pointer", "i": "32-bit integer", "q": "64-bit integer", "f": "float"}
DYNAMIC_SHARED = re.compile(r"extern\s+__shared__\s+([\w\s]+?)\s+(\w+)\s*\[\s*\]")
DECLARED_SHARED = r"\1* const \2 = kernspec::dynamic_shared<\1>()"
WITHOUT_DOT2 = ("gfx803", "gfx900", "gfx1010")

Backend = Literal["cuda", "hip", "cpu"]


@frozen(cache_hash=True)
class Instance:
    kernel: Kernel
    members: tuple[tuple[str, str], ...]  # of its struct: names, and codes from CODES
    architecture: Architecture
    folder: Path = KERNELS

    @property
    def function(self) -> str:
        """An expression for it that is valid outside the namespace."""
        if self.kernel.source:
            return self.kernel.name
        return re.sub(r"\b(?!true|false)(?=[A-Za-z_])", "kernspec::", self.kernel.name)

    @property
    def warp_size(self) -> int:
        return self.kernel.warp_size or self.architecture.warp_size

    @cached_property
    def layout(self) -> struct.Struct:
        codes = "".join(code for _, code in self.members)
        return struct.Struct(f"@{codes}0{max(codes or 'Q', key=struct.calcsize)}")

    @cached_property
    def offsets(self) -> list[int]:
        codes = "".join(code for _, code in self.members)
        return [struct.calcsize(f"@{codes[:at]}0{code}") for at, code in enumerate(codes)]

    @property
    def source(self) -> str:
        """The kernel's file, and assertions that its struct is what the dispatcher fills."""
        return f"{self.text(self.kernel.file)}\n{self.assertions}\n"

    def text(self, file: str, line: int = 1) -> str:
        """An ordinary kernel's source is taken to start at that place."""
        if not self.kernel.source:
            return f'#include "{self.kernel.file}"'
        source = DYNAMIC_SHARED.sub(DECLARED_SHARED, self.kernel.source)
        return (
            f'#include "plain.cuh"\n#line {line} {json.dumps(file, ensure_ascii=False)}\n{source}'
        )

    @property
    def assertions(self) -> str:
        if not self.kernel.source:
            return "\n".join(self._assertions())
        codes = "".join(code for _, code in self.members)
        wanted = ", ".join(KINDS[each] for each in codes)
        return (
            f'static_assert(kernspec::takes(decltype(&{self.function})(), "{codes}"), '
            f'"{self.function} is given other arguments than it takes: {wanted}");'
        )

    @property
    def call(self) -> str:
        """C++ that runs it on the bytes at `arguments`."""
        if self.kernel.source:
            return f"kernspec::call({self.function}, arguments)"
        return f"{self.function}(*static_cast<const Parameter*>(arguments))"

    def _assertions(self) -> Iterator[str]:
        yield "template <class T> T parameter_of(void (*)(T));"
        yield f"using Parameter = decltype(parameter_of(&{self.function}));"
        yield f'static_assert(sizeof(Parameter) == {self.layout.size}, "arguments differ");'
        yield "#if !ON_CUDA"  # NVRTC has no offsetof
        for (name, code), offset in zip(self.members, self.offsets, strict=True):
            member = f"decltype(Parameter::{name})"
            yield (
                f"static_assert(__builtin_offsetof(Parameter, {name}) == {offset}"
                f" && sizeof({member}) == {struct.calcsize(code)}"
                f" && __is_pointer({member}) == {int(code == 'Q')}"
                f" && __is_floating_point({member}) == {int(code == 'f')},"
                f' "the argument {name} differs in place or type");'
            )
        yield "#endif"

    def options(self, backend: Backend) -> list[str]:
        return ["-std=c++17", *(f"-D{each}" for each in self.defines(backend))]

    def defines(self, backend: Backend) -> tuple[str, ...]:
        """The macros that platform.cuh asks for."""
        card = self.architecture
        macros = {f"ON_{each.upper()}": each == backend for each in ("cuda", "hip", "cpu")} | {
            "WARP": self.warp_size,
            "NVIDIA_SM": card.major * 10 + card.minor if card.vendor == "cuda" else 0,
            "HAS_DOT2": card.vendor == "hip" and card.name not in WITHOUT_DOT2,
        }
        return tuple(f"{name}={int(value)}" for name, value in macros.items())

    def includes(self) -> list[str]:
        return [f"-I{each}" for each in self.folders()]

    def folders(self) -> tuple[Path, Path]:
        return self.folder, folder_with("formats", {"formats.cuh": structs.header().encode()})

    def key(self, *more: str) -> str:
        """Changes with any text that the instance is compiled from."""
        texts = {"formats.cuh": structs.header()}
        waiting = ["plain.cuh" if self.kernel.source else self.kernel.file, "layout.cuh"]
        while waiting:
            name = waiting.pop()
            if name not in texts:
                texts[name] = (self.folder / name).read_text()
                waiting += INCLUDE.findall(texts[name])
        return digest(self.source, *texts.values(), *more)


def instance_of(launch: Launch, architecture: Architecture, folder: Path = KERNELS) -> Instance:
    types = tuple(map(type, launch.arguments.values()))
    return _instance(launch.kernel, tuple(launch.arguments), types, architecture, folder)


@cache
def _instance(
    kernel: Kernel,
    names: tuple[str, ...],
    types: tuple[type, ...],
    architecture: Architecture,
    folder: Path,
) -> Instance:
    """Kept, because a decoding loop brings a new plan for the same instance at every step."""
    members = tuple(zip(names, (CODES[each] for each in types), strict=True))
    return Instance(kernel, members, architecture, folder)


def instances_of(
    plans: Iterable[Plan], architecture: Architecture, folder: Path = KERNELS
) -> list[Instance]:
    """Each once."""
    launches = (launch for plan in plans for launch in plan.launches)
    return list(dict.fromkeys(instance_of(each, architecture, folder) for each in launches))


def argument_values(launch: Launch, addresses: Mapping[str, int]) -> list[int | float]:
    """What `Instance.layout` packs, given the address of each buffer."""
    values: list[int | float] = []
    for name, argument in launch.arguments.items():
        if isinstance(argument, Pointer):
            values.append(addresses[argument.buffer] + argument.offset if argument.buffer else 0)
        elif isinstance(argument, Int32) and not -(2**31) <= argument.value < 2**31:
            raise InputError(f"{launch.kernel.name}: {name} is {argument.value}, beyond 32 bits")
        else:
            values.append(argument.value)
    return values
