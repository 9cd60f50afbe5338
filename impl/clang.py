"""Host code to LLVM IR, with the clang, C library and linker that the ziglang package holds."""

import os
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from attrs import frozen

from kernspec.impl import process
from kernspec.impl.cache import cached_bytes, digest, scratch
from kernspec.impl.device_bodies import UnbalancedError, blank_device_bodies
from kernspec.spec.architectures import Vendor
from kernspec.spec.errors import InputError

STANDINS = Path(__file__).resolve().parent / "standins"

COMMON = (
    *("--target=x86_64-linux-musl", "-O0", "-fPIC", "-fno-stack-protector", "-w"),
    *("-fno-color-diagnostics", "-fno-caret-diagnostics", "-ferror-limit=1"),
)
# `try` and `throw` parse, but nothing unwinds: the IR has no invoke, and a throw is a plain call of
# __cxa_throw. Without the macro, libc++ aborts where it would throw.
CXX = (
    *("-fignore-exceptions", "-U__cpp_exceptions", "-U__EXCEPTIONS"),
    *("-fno-threadsafe-statics", "-Wno-invalid-constexpr"),
)
# nvcc only warns of a narrowing in braces, so code that was never built for HIP may hold one.
CUDA = (
    *("--cuda-host-only", "-nogpuinc", "-nogpulib", "--cuda-path=/nonexistent"),
    *("-Xclang", "-target-sdk-version=12.9", "-Wno-c++11-narrowing"),
)
EMIT_IR = (
    *("-S", "-emit-llvm", "-Xclang", "-disable-O0-optnone", "-ftrivial-auto-var-init=pattern"),
    *("-gline-tables-only", "-fdebug-compilation-dir=/"),
)
VENDOR_DEFINES = {
    "cuda": (
        *("__CUDACC__", "__NVCC__"),
        *("__CUDACC_VER_MAJOR__=12", "__CUDACC_VER_MINOR__=9", "__CUDACC_VER_BUILD__=86"),
    ),
    "hip": ("__HIPCC__", "__HIP__", "__HIP_PLATFORM_AMD__"),
}
# zig's libc++ has no __config_site header; `zig c++` passes these in its place.
LIBCXX_DEFINES = (
    "_LIBCPP_ABI_NAMESPACE=__1",
    "_LIBCPP_ABI_VERSION=1",
    "_LIBCPP_ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
    "_LIBCPP_DISABLE_VISIBILITY_ANNOTATIONS",
    "_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
    "_LIBCPP_HAS_FILESYSTEM",
    "_LIBCPP_HAS_LOCALIZATION",
    "_LIBCPP_HAS_MONOTONIC_CLOCK",
    "_LIBCPP_HAS_MUSL_LIBC",
    "_LIBCPP_HAS_RANDOM_DEVICE",
    "_LIBCPP_HAS_TERMINAL",
    "_LIBCPP_HAS_THREADS",
    "_LIBCPP_HAS_TIME_ZONE_DATABASE",
    "_LIBCPP_HAS_UNICODE",
    "_LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0",
    "_LIBCPP_HAS_WIDE_CHARACTERS",
    "_LIBCPP_PSTL_BACKEND_SERIAL",
)
CXX_HEADERS = ("libcxx/include", "libcxxabi/include")
C_HEADERS = (
    *("include", "libc/include/x86_64-linux-musl", "libc/include/generic-musl"),
    *("libc/include/x86-linux-any", "libc/include/any-linux-any"),
)
ENTERED_FILE = re.compile(rb'\n# 1 "(?:[^"\n]*/)?([^"/\n]*)"')
FIRST_ERROR = re.compile(r"^(?:(.+?:\d+):\d+: )?.*?\berror: (.*)", re.MULTILINE)


class CompileError(InputError):
    """A file does not compile. The message is the first error, as `file:line: message`."""


@frozen
class Flags:
    defines: tuple[str, ...] = ()  # NAME or NAME=VALUE
    includes: tuple[Path, ...] = ()
    vendor: Vendor | None = None  # a .cu file with no vendor is CUDA
    standard: str = "gnu++17"
    c_standard: str = "gnu11"
    arguments: tuple[str, ...] = ()  # any others, as clang spells them


def host_ir(source: Path, flags: Flags, aliases: Sequence[tuple[Path, str]] = ()) -> str:
    return host_unit(source, flags, aliases)[0]


def host_unit(
    source: Path, flags: Flags, aliases: Sequence[tuple[Path, str]] = ()
) -> tuple[str, frozenset[str]]:
    """Unoptimised textual IR, with source lines, for the host side of a .cu, .cpp or .c file, and
    the base names of the files that went into it.

    HIP is compiled as CUDA too, so that a launch has one form: __cudaPushCallConfiguration, then
    a call of the kernel's __device_stub__, which calls cudaLaunchKernel.

    `aliases` gives folders other names in the IR, so that copies of a tree share cache entries.
    """
    source = source.absolute()
    language = {".c": "c", ".cu": "cuda"}.get(source.suffix, "c++")
    options = _language_options(language, flags)
    search = preprocessor_options(language, flags)
    text = preprocessed(source, [*options, *search, "-x", language], aliases)
    if language == "cuda":
        # Left as it is, unbalanced text gets clang's own message. Latin-1 keeps every byte.
        with suppress(UnbalancedError):
            text = blank_device_bodies(text.decode("latin-1")).encode("latin-1")
    kind = "cpp-output" if language == "c" else f"{language}-cpp-output"
    arguments = [*EMIT_IR, *options, "-x", kind, "-", "-o", "-"]
    try:
        packed = cached_bytes(
            "ir",
            digest(version(), *arguments, text),
            lambda: zlib.compress(_clang(source, arguments, text), level=1),
        )
    except CompileError as error:
        message = str(error)
        for folder, alias in aliases:
            message = message.replace(f"{alias}/", f"{folder}/", int(message.startswith(alias)))
        raise CompileError(message) from None
    return zlib.decompress(packed).decode(), included_in(text)


def included_in(text: bytes) -> frozenset[str]:
    return frozenset(name.decode("latin-1") for name in ENTERED_FILE.findall(text))


def preprocessed(
    source: Path, arguments: Sequence[str], aliases: Sequence[tuple[Path, str]]
) -> bytes:
    text = _clang(source, ["-E", *arguments, str(source)])
    for folder, alias in aliases:
        text = text.replace(b'"%s/' % _as_in_line_markers(folder), f'"{alias}/'.encode())
    return text


def _as_in_line_markers(path: Path) -> bytes:
    special = {b"\\": b"\\\\", b'"': b'\\"', b"\t": b"\\t", b"\n": b"\\n"}
    return re.sub(
        rb'[^ -~]|["\\]', lambda m: special.get(m[0]) or b"\\%03o" % m[0][0], os.fsencode(path)
    )


def compile_text(name: str, text: str, arguments: Sequence[str]) -> bytes:
    """What clang writes for this source. `name` is for an error that has no place."""
    return _clang(Path(name), ["-fno-color-diagnostics", *arguments, "-", "-o", "-"], text.encode())


def system_includes(*folders: str) -> list[str]:
    return [f"-isystem{_zig().parent / 'lib' / folder}" for folder in folders]


def link_shared(objects: Sequence[bytes], *extra_args: str) -> bytes:
    """A shared library made of these ELF objects alone. Symbols may stay undefined."""
    with scratch() as folder:
        names = [f"{index}.o" for index in range(len(objects))]
        for name, content in zip(names, objects, strict=True):
            (folder / name).write_bytes(content)
        command = [str(_zig()), "ld.lld", "-shared", "--threads=1", "-o", "linked.so"]
        result = process.run([*command, *names, *extra_args], folder=folder, environment={})
        if result.returncode != 0:
            raise CompileError(_first_error("linking", result.stderr, result.returncode))
        return (folder / "linked.so").read_bytes()


def _language_options(language: str, flags: Flags) -> list[str]:
    if language == "c":
        return [*COMMON, f"-std={flags.c_standard}", *flags.arguments]
    cuda = CUDA if language == "cuda" else ()
    return [*COMMON, f"-std={flags.standard}", *CXX, *cuda, *flags.arguments]


def preprocessor_options(language: str, flags: Flags) -> list[str]:
    options = ["-nostdinc", *(f"-I{folder}" for folder in flags.includes), f"-isystem{STANDINS}"]
    if language == "cuda":
        # Only clang's CUDA mode defines __CUDA__: neither nvcc nor a HIP compiler does.
        options += ["-U__CUDA__", "-include", str(STANDINS / "cuda_runtime.h")]
        options += [f"-D{define}" for define in VENDOR_DEFINES[flags.vendor or "cuda"]]
        options += ["-U__CUDA_ARCH_LIST__"] * (flags.vendor == "hip")  # that mode says 520
    elif flags.vendor == "hip":
        options.append("-D__HIP_PLATFORM_AMD__")
    if language != "c":
        options += [f"-D{define}" for define in LIBCXX_DEFINES]
    headers = C_HEADERS if language == "c" else CXX_HEADERS + C_HEADERS
    options += system_includes(*headers)
    return options + [f"-D{define}" for define in flags.defines]


def _clang(source: Path, arguments: Sequence[str], stdin: bytes = b"") -> bytes:
    # An empty environment keeps CPATH and its like from adding this machine's headers.
    result = process.run([_zig(), "clang", *arguments], stdin=stdin, environment={})
    if result.returncode != 0:
        raise CompileError(_first_error(str(source), result.stderr, result.returncode))
    return result.stdout


def _first_error(subject: str, output: bytes, status: int) -> str:
    if error := FIRST_ERROR.search(output.decode(errors="replace")):
        return f"{os.path.normpath(error[1] or subject)}: {error[2]}"
    return f"{subject}: the compiler stopped with status {status}"


@cache
def _zig() -> Path:
    package = find_spec("ziglang")
    if package is None or package.origin is None:
        raise InputError("reading C++ needs the ziglang package, which is not installed")
    return Path(package.origin).with_name("zig")


@cache
def version() -> str:
    from importlib import metadata

    return metadata.version("ziglang")
