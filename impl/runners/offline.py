"""Compiles kernels with ziglang's clang: for the CPU runner, and for AMD cards with no ROCm."""

from collections.abc import Sequence
from pathlib import Path

from kernspec.impl import clang
from kernspec.impl.assembly import Assembly
from kernspec.impl.cache import cached_bytes, cached_file, digest
from kernspec.impl.device_side import address_of, wanted_in
from kernspec.impl.runners.instances import KERNELS, Instance

SCHEDULER, FIBERS = (Path(__file__).with_name(each) for each in ("simt.cpp", "fibers.h"))
CPU = (
    *("-x", "c++", "--target=x86_64-linux-gnu", "-march=x86-64-v3", "-fPIC", "-c"),
    *("-fno-exceptions", "-fno-stack-protector", "-fvisibility-inlines-hidden", "-nostdinc"),
)
# Nearly all of a test's time goes to compiling, so loops stay rolled. Kernels read bytes as words.
CPU_KERNEL = (
    *("-O1", "-DUNROLL=", "-fno-unroll-loops", "-fno-strict-aliasing", "-ffp-contract=off"),
    *("-fno-math-errno", "-fsanitize=alignment,array-bounds", "-fsanitize-trap=all"),
)
CPU_ENTRY = """
extern "C" void simt_kernel(const void* arguments) {{
    {call};
}}
SHARED __attribute__((used)) char never_empty;
extern char __start_simt_shared[] __attribute__((visibility("hidden")));
extern char __stop_simt_shared[] __attribute__((visibility("hidden")));
extern "C" char* const simt_shared_bounds[2] = {{__start_simt_shared, __stop_simt_shared}};
"""
AMD = (
    *("-x", "hip", "--cuda-device-only", "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib"),
    *("-nostdinc", "-O3", "-fno-strict-aliasing", "-S"),
)
GLIBC = ("include", "libc/include/x86-linux-gnu", "libc/include/generic-glibc")
LINUX = ("libc/include/x86-linux-any", "libc/include/any-linux-any")


def scheduler_library() -> Path:
    code = runtime_object(SCHEDULER, [KERNELS / "platform/simt.h"], [KERNELS])
    return cached_file("cpu", digest(code), lambda: clang.link_shared([code], "-Bsymbolic"), ".so")


def runtime_object(source: Path, headers: Sequence[Path], folders: Sequence[Path]) -> bytes:
    """Of a file that runs a kernel's threads on fibers. `headers` are those that it includes."""
    text, options = source.read_text(), [*CPU, "-O2", "-std=c++17", "-D__GLIBC_MINOR__=17"]
    key = digest(clang.version(), text, *(h.read_text() for h in (FIBERS, *headers)), *options)
    options += (f"-I{each}" for each in (FIBERS.parent, *folders))
    options += clang.system_includes(*GLIBC, *LINUX)
    return cached_bytes("cpu", key, lambda: clang.compile_text(source.name, text, options))


def cpu_library(instance: Instance) -> Path:
    entry = CPU_ENTRY.format(call=instance.call)
    options = [*CPU, *CPU_KERNEL, *instance.options("cpu")]

    def build() -> bytes:
        source, arguments = instance.source + entry, options + instance.includes()
        code = clang.compile_text(instance.kernel.name, source, arguments)
        return clang.link_shared([code], "-Bsymbolic")

    return cached_file("cpu", instance.key(clang.version(), entry, *options), build, ".so")


def amd_assembly(instance: Instance) -> Assembly:
    """Of one of our own kernels, which need no headers."""
    source = f"{instance.source}{address_of(instance.function, 0)}\n"
    options = [*AMD, *amd_target(instance), *instance.options("hip")]

    def build() -> bytes:
        return clang.compile_text(instance.kernel.name, source, options + instance.includes())

    text = cached_bytes("amd", instance.key(clang.version(), source, *options), build).decode()
    return Assembly(text, wanted_in(text))


def amd_target(instance: Instance) -> list[str]:
    wide = instance.warp_size > instance.architecture.warp_size
    return [f"--offload-arch={instance.architecture.name}", *(["-mwavefrontsize64"] * wide)]
