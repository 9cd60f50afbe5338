import ctypes
import re
from pathlib import Path

import pytest

from kernspec.impl.clang import STANDINS, CompileError, Flags, host_ir, link_shared
from kernspec.impl.device_bodies import blank_device_bodies
from kernspec.spec.architectures import Vendor


def expanded(text: str) -> str:
    return re.sub(r"__(host|device|global)__", r"__attribute__((\1))", text)


def ir_of(path: Path, text: str, flags: Flags | None = None) -> str:
    path.write_text(text)
    return host_ir(path, flags or Flags())


@pytest.mark.parametrize(
    "text",
    [
        "__global__ void k(int n) {@ body(); @}",
        "constexpr int a = 1; static __device__ int f() {@ if (a) { body(); } @} int g() { h(); }",
        """__device__ void f() {@ g("}\\"", '}', '\\'', R"x(}")x", 1'000, u8'{'); @} S g{h};""",
        "__device__ void f(S s = {1}, int (&a)[2] = b) {@ body(); @}",
        "struct S { __device__ S() : a{1}, b(2), c<int>{} {@ body(); @} int f() { return 1; } };",
        "struct S { __device__ S &operator=(S) {@ a; @} __device__ S operator()() & {@ b; @} };",
        "__device__ auto f() -> int {@ body(); @}",
        "template <int N = 2> __global__ __attribute__((launch_bounds(N))) void k() {@ body(); @}",
        "__host__ __device__ int f() { return 1; } __device__ __host__ int g() { return 1; }",
        "constexpr __device__ int f() { return 1; } __device__ constexpr int g() { return 1; }",
        "__device__ auto f() { return 1; } auto __device__ g() { return 1; }",
        "__device__ decltype(auto) f() { return 1; }",
        "auto f = [&] __device__ (int n) { return n; };",
        "__device__ int table[2] = {1, 2}; __device__ __attribute__((aligned(8))) int x{1};",
        "__device__ void declared(); int host() { return 1; }",
        'const char *s = "__device__ void f() { body(); }";',
    ],
)
def test_only_what_lies_between_the_at_signs_is_blanked(text: str) -> None:
    text = expanded(text)
    assert blank_device_bodies(text.replace("@", "")) == re.sub("@.*?@", "", text)


def test_blanking_keeps_lines_and_their_markers() -> None:
    text = expanded('__device__ void f() {\n#pragma unroll\n# 40 "it\'s {.cu"\nbody();\n}')
    assert blank_device_bodies(text).endswith('{\n\n# 40 "it\'s {.cu"\n\n}')


@pytest.mark.parametrize("vendor", ["cuda", "hip"])
def test_both_vendors_launch_and_link_alike(tmp_path: Path, vendor: Vendor) -> None:
    headers = sorted(path for path in STANDINS.rglob("*.*") if path.parent.name != "kernspec")
    source = "".join(f'#include "{header}"\n' for header in headers)
    source += f"""
        __global__ void kernel(float *) {{ an_intrinsic_never_declared(); }}
        void run(float *data) {{
            {vendor}Malloc(&data, min(4, 8));
            kernel<<<dim3(1, 2), 32>>>(data);
        }}"""
    ir = ir_of(tmp_path / "launch.cu", source, Flags(vendor=vendor))
    called = set(re.findall(r"call [^@\n]*@(?!llvm)(\w+)", ir))
    assert called == {
        *("cudaMalloc", "_Z21__device_stub__kernelPf", "cudaLaunchKernel"),
        *("__cudaPushCallConfiguration", "__cudaPopCallConfiguration"),
    }


def test_awkward_text_and_paths_keep_their_lines(tmp_path: Path) -> None:
    source = tmp_path / "a folder" / "it's.cu"
    source.parent.mkdir()
    lines = [b"\xef\xbb\xbf// caf\xe9", b"__global__ void k() {", b"}", b"int f() { return 1; }"]
    source.write_bytes(b"\r\n".join(lines))
    ir = host_ir(source, Flags())
    assert f'filename: "{source}"' in ir
    assert re.search(r'DISubprogram\(name: "f".* line: 4,', ir)


def test_exceptions_compile_without_unwinding(tmp_path: Path) -> None:
    source = """
        struct Guard { ~Guard(); };
        void g();
        void f() { Guard guard; try { g(); } catch (...) { } throw 1; }"""
    ir = ir_of(tmp_path / "f.cu", source)
    assert "@__cxa_throw" in ir
    assert not re.search(r"\b(invoke|landingpad)\b", ir)


def test_the_cache_sees_headers_and_defines(tmp_path: Path) -> None:
    source = '#include "value.h"\nint f(void) { return A + B; }'
    for a, b in [(1, 10), (2, 10), (2, 20)]:
        (tmp_path / "value.h").write_text(f"#define A {a}")
        assert f"ret i32 {a + b}" in ir_of(tmp_path / "f.c", source, Flags(defines=(f"B={b}",)))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.cpp", "\nint f() { return missing; }", r"a\.cpp:2: use of undeclared identifier"),
        ("a.c", "#include <absent.h>", r"a\.c:1: 'absent.h' file not found"),
        ("a.cu", "__global__ void k() { {", r"a\.cu:1: expected '}'"),
    ],
)
def test_the_first_error_is_the_message(tmp_path: Path, name: str, text: str, message: str) -> None:
    with pytest.raises(CompileError, match=message):
        ir_of(tmp_path / name, text)


def test_a_linked_library_runs(tmp_path: Path) -> None:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    ir = ir_of(tmp_path / "f.c", "int atoi(const char *); int f(char *s) { return atoi(s) + 1; }")
    machine = llvm.Target.from_default_triple().create_target_machine(
        reloc="pic", codemodel="small"
    )
    (tmp_path / "f.so").write_bytes(link_shared([machine.emit_object(llvm.parse_assembly(ir))]))
    assert ctypes.CDLL(str(tmp_path / "f.so")).f(b"41") == 42
    with pytest.raises(CompileError, match="linking: "):
        link_shared([b"not an object"])
