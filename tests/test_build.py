import re
from pathlib import Path

import pytest

from kernspec.impl.clang import host_ir
from kernspec.proofs.ggml.build import Build, configure
from kernspec.proofs.ggml.tree import open_tree
from kernspec.proofs.ggml.units import defining, group
from kernspec.spec.architectures import ARCHITECTURES
from kernspec.spec.errors import InputError
from tests.releases import edited, release

CUDA_LISTS = "ggml/src/ggml-cuda/CMakeLists.txt"


def builds(root: Path, *names: str, **options: str) -> list[Build]:
    return configure(open_tree(root), [ARCHITECTURES[name] for name in names], options)


def with_cmake(tmp_path: Path, code: str, lists: str = CUDA_LISTS) -> Path:
    """The release, with this code run once the backend's target exists."""
    line = "if (NOT GGML_CUDA_FA)"
    return edited("0.3.38", tmp_path, {lists: (line, f"{code}\n{line}")})


def names(paths: list[Path] | tuple[Path, ...]) -> list[str]:
    return [path.name for path in paths]


@pytest.mark.parametrize("version", ["0.3.16", "0.3.38"])
def test_each_vendor_gets_one_build_that_compiles(version: str) -> None:
    cuda, hip = builds(release(version), "sm_61", "gfx906", "sm_120", "gfx1100")
    assert [each.name for each in cuda.architectures] == ["sm_61", "sm_120"]
    assert "GGML_CUDA_USE_GRAPHS" in cuda.backend_flags.defines, "llama.cpp turns it on"
    assert "GGML_USE_HIP" in hip.backend_flags.defines
    for build in (cuda, hip):
        assert "NDEBUG" in build.backend_flags.defines
        assert build.compiled_architectures is None
        (source,) = defining(build, "ggml_cuda_flash_attn_ext")
        ir = host_ir(source, build.backend_flags)
        assert ("@kernspec_compiled_architecture" in ir) == (build is cuda)
    (source,) = defining(cuda, "ggml_flash_attn_ext")
    assert "@ggml_flash_attn_ext(" in host_ir(source, cuda.base_flags)


def test_options_reach_defines_and_sources() -> None:
    (build,) = builds(
        release("0.3.38"),
        "sm_75",
        "sm_86",
        CMAKE_CUDA_ARCHITECTURES="75-real;61;120",
        GGML_CUDA_FA_QUANTS="q8_0-q4_0",
        CMAKE_CUDA_FLAGS="-DEXTRA=1 -Xcompiler -DHOST,-Wall",
    )
    assert build.compiled_architectures == (610, 750, 1200)
    expected = {"__CUDA_ARCH_LIST__=610,750,1200", "GGML_CUDA_FA_Q8_0_Q4_0=1", "EXTRA=1", "HOST"}
    assert expected <= set(build.backend_flags.defines)
    assert "fattn-vec-instance-q8_0-q4_0.cu" in names(build.backend_sources)
    assert "fattn-vec-instance-q4_0-q4_0.cu" not in names(build.backend_sources)


def test_a_portable_build_has_the_trees_own_architectures() -> None:
    (build,) = builds(release("0.3.16"), "sm_90", GGML_NATIVE="OFF")
    assert build.compiled_architectures == (500, 610, 700, 750, 800, 860, 890)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("GGML_CUDA_FORCE_MQ", "ON", "Did you mean GGML_CUDA_FORCE_MMQ"),
        ("GGML_CUDA_NO_FA", "ON", "unknown CMake option"),
        ("GGML_MUSA", "on", "does not analyse MUSA"),
        ("GGML_CUDA", "OFF", "sm_89 cannot be checked"),
        ("GGML_CUDA_FA_QUANTS", "q9-q9", r"ggml/cmake/common\.cmake:\d+: .*unknown type \"q9\""),
    ],
)
def test_bad_options_are_refused(name: str, value: str, message: str) -> None:
    with pytest.raises(InputError, match=message):
        builds(release("0.3.38"), "sm_89", **{name: value})


def test_ggml_configures_without_a_project_around_it() -> None:
    (build,) = builds(release("0.3.38") / "ggml", "sm_89")
    assert "GGML_CUDA_USE_GRAPHS" not in build.backend_flags.defines
    assert all(path.is_file() for path in build.backend_sources + build.base_sources)


def test_a_define_for_one_card_gives_it_its_own_build(tmp_path: Path) -> None:
    code = 'if ("gfx906" IN_LIST GPU_TARGETS)\nadd_compile_definitions(VEGA)\nendif()'
    root = with_cmake(tmp_path, code, "ggml/src/ggml-hip/CMakeLists.txt")
    others, vega = builds(root, "gfx908", "gfx906", "gfx1030")
    assert [each.name for each in vega.architectures] == ["gfx906"]
    assert set(vega.backend_flags.defines) - set(others.backend_flags.defines) == {"VEGA"}


def test_the_project_may_change_the_backend_afterwards(tmp_path: Path) -> None:
    line = "add_subdirectory(vendor)"
    change = (line, f"{line}\ntarget_compile_definitions(ggml-cuda PRIVATE LATE)")
    (build,) = builds(edited("0.3.38", tmp_path, {"CMakeLists.txt": change}), "sm_89")
    assert "LATE" in build.backend_flags.defines


def test_files_written_into_the_source_reach_clang_and_not_the_checkout(tmp_path: Path) -> None:
    code = """
        file(WRITE ${CMAKE_CURRENT_SOURCE_DIR}/../fresh.h "#define FRESH 40")
        configure_file(../fresh.h ${CMAKE_CURRENT_SOURCE_DIR}/../stale.h)
        file(APPEND ${CMAKE_CURRENT_SOURCE_DIR}/../stale.h "#define STALE 2")"""
    (tmp_path / "a space").mkdir()
    root = with_cmake(tmp_path / "a space", code)
    (root / "ggml/src/stale.h").write_text("#define STALE 0")
    source = root / "ggml/src/sum.c"
    source.write_text('#include "fresh.h"\n#include "stale.h"\nint f() { return FRESH + STALE; }')
    before = open_tree(root)
    (build,) = builds(root, "sm_80", "sm_89")
    assert "ret i32 42" in host_ir(source, build.backend_flags)
    assert open_tree(root) == before


def test_a_test_compilation_that_matters_must_be_answered(tmp_path: Path) -> None:
    code = """
        check_cxx_compiler_flag(-Wnovel HAS_WARNING)
        check_include_file_cxx(needed.h HAS_NEEDED)
        if (NOT HAS_NEEDED)
            message(FATAL_ERROR "no needed.h")
        endif()
        check_cxx_compiler_flag(-fnovel HAS_FEATURE)
        if (HAS_FEATURE)
            add_compile_definitions(FEATURE)
        endif()"""
    root = with_cmake(tmp_path, code)
    with pytest.raises(InputError, match="-D HAS_FEATURE=ON"):
        builds(root, "sm_89")
    assert "FEATURE" in builds(root, "sm_89", HAS_FEATURE="ON")[0].backend_flags.defines


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("set_property(SOURCE fattn.cu PROPERTY COMPILE_DEFINITIONS OWN)", r"gives fattn\.cu"),
        ("find_package(Novel REQUIRED)", "needs the package Novel"),
        ("include_directories(../../../tests)", "outside ggml"),
    ],
)
def test_what_cannot_be_followed_is_refused(tmp_path: Path, code: str, message: str) -> None:
    with pytest.raises(InputError, match=message):
        builds(with_cmake(tmp_path, code), "sm_89")


def test_instances_are_found_through_their_macro_and_share_a_unit() -> None:
    (build,) = builds(release("0.3.38"), "sm_89")
    sources = defining(build, "ggml_cuda_flash_attn_ext_vec_case")
    assert sources == [each for each in build.backend_sources if "fattn-vec-inst" in each.name]
    (unit,) = group(sources)
    ir = host_ir(unit, build.backend_flags)
    instances = re.findall(r"^define weak_odr .*ggml_cuda_flash_attn_ext_vec_case", ir, re.M)
    assert len(instances) == 3 * len(sources), "each file holds three head sizes"


def test_files_with_code_of_their_own_stay_apart(tmp_path: Path) -> None:
    (tmp_path / "case.cuh").touch()
    texts = ["DECL_CASE(1);", "DECL_CASE(2);", "#define N 1\nDECL_CASE(N);", "static int own;"]
    sources = [tmp_path / f"{index}.cu" for index in range(len(texts))]
    for source, text in zip(sources, texts, strict=True):
        source.write_text(f'#include "case.cuh"\n{text}')
    assert names(group(sources)) == ["2.cu", "3.cu", "unity.cu"]
