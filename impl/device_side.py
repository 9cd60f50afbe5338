"""The device side of a source file, for one architecture and only the kernels asked for."""

import re
import zlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from attrs import frozen

from kernspec.impl import clang
from kernspec.impl.assembly import Assembly
from kernspec.impl.cache import cached_bytes, digest
from kernspec.impl.device_bodies import blank_host_bodies
from kernspec.spec.architectures import Architecture

DEVICE_ONLY = ("--cuda-device-only", "-nogpuinc", "-nogpulib", "-fdeclspec", "-Wno-c++11-narrowing")
NVIDIA = (
    "--cuda-path=/nonexistent",
    "-Xclang",
    "-target-sdk-version=12.9",
    "-Xclang",
    "-target-feature",
    "-Xclang",
    "+ptx88",
)
EMIT_IR = (
    *("-S", "-emit-llvm", "-Xclang", "-disable-O0-optnone", "-Xclang", "-disable-llvm-verifier"),
    *("-gline-tables-only", "-fdebug-compilation-dir=/", "-ffp-contract=off"),
)
EMIT_ASSEMBLY = ("-S", "-O3")
WANTED = "kernspec_wanted"  # and a number: a variable that holds the address of a kernel


@frozen(eq=False)
class DeviceSource:
    """Preprocessed text. With the bodies of host functions blanked, it instantiates no kernel."""

    name: str
    text: str
    options: tuple[str, ...]
    included: frozenset[str]  # base names
    has_host_code: bool = True

    @cached_property
    def digest(self) -> str:
        return digest(self.text, *self.options)

    @cached_property
    def blanked(self) -> str:
        return blank_host_bodies(self.text) if self.has_host_code else self.text

    def ir(self, kernels: Sequence[str]) -> str:
        """Unoptimised, with source lines. `kernels` are C++ expressions, each after any lines of
        assertions. If one is a symbol instead, all kernels that the host launches are compiled."""
        text = self.text_with(kernels)
        return clang.compile_text(self.name, text, [*EMIT_IR, *self.options]).decode()

    def assembly(self, kernel: str) -> Assembly:
        """Optimised, for an AMD card. The source must have been made `for_machine`."""
        text, options = self.text_with([kernel]), [*self.options, *EMIT_ASSEMBLY]
        packed = cached_bytes(
            "amd",
            digest(clang.version(), text, *options),
            lambda: zlib.compress(clang.compile_text(self.name, text, options), 1),
        )
        code = zlib.decompress(packed).decode()
        return Assembly(code, kernel[1:] if kernel.startswith("@") else wanted_in(code))

    def text_with(self, kernels: Sequence[str]) -> str:
        wanted = (
            f"namespace {WANTED}_{at} {{\n{assertions}\n}}\n{address_of(each, at)}"
            for at, (assertions, _, each) in enumerate(text.rpartition("\n") for text in kernels)
            if not each.startswith("@")
        )
        text = self.text if any(each.startswith("@") for each in kernels) else self.blanked
        return "\n".join([text, '# 1 "the list of kernels"', *wanted])


def address_of(kernel: str, number: int) -> str:
    variable = f"__attribute__((device, used)) void *{WANTED}{number}"
    return f'extern "C" {{ {variable} = (void *) &{kernel}; }}'


def wanted_in(assembly: str) -> str:
    """The symbol of the first kernel."""
    return "".join(re.findall(rf"\n{WANTED}0:\s+\.quad\s+(\S+)", assembly))


def device_source(
    source: Path,
    flags: clang.Flags,
    architecture: Architecture,
    aliases: Sequence[tuple[Path, str]] = (),
    for_machine: bool = False,
) -> DeviceSource:
    options = (
        *(*clang.COMMON, f"-std={flags.standard}", *clang.CXX, *DEVICE_ONLY, *flags.arguments),
        *(*target_options(architecture), "-x", architecture.vendor),
    )
    first, last = (clang.STANDINS / f"kernspec/{name}.h" for name in ("device", "device_functions"))
    arguments = [
        *["-DKERNSPEC_MACHINE_CODE"] * for_machine,
        *(*options, f"-DKERNSPEC_WARP_SIZE={architecture.warp_size}", "-include", str(first)),
        *(*clang.preprocessor_options("cuda", flags), "-include", str(last)),
    ]
    text = clang.preprocessed(source, arguments, aliases)
    return DeviceSource(
        str(source), text.decode(errors="replace"), options, clang.included_in(text)
    )


def target_options(architecture: Architecture) -> list[str]:
    if architecture.vendor == "hip":
        return [
            f"--offload-arch={architecture.name}",
            "--no-gpu-bundle-output",
            "-fhip-new-launch-api",
        ]
    return [f"--cuda-gpu-arch={architecture.name}", *NVIDIA]
