import shutil
import zipfile
from pathlib import Path

import pytest

from kernspec.proofs.ggml.tree import open_tree
from kernspec.spec.errors import InputError

FILES = {
    "CMakeLists.txt": "add_subdirectory(ggml)",
    "cmake/flags.cmake": "",
    "common/shared.h": "",
    "ggml/CMakeLists.txt": "",
    "ggml/include/ggml.h": "",
    "ggml/src/ggml-cuda/fattn.cu": '#include "../../../common/shared.h"',
    "tests/test-backend-ops.cpp": "",
}


def project(root: Path) -> Path:
    for name, text in {**FILES, "README.md": ""}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def packed(tmp_path: Path, form: str) -> Path:
    project(tmp_path / "top/vendor/llama.cpp")
    return Path(shutil.make_archive(str(tmp_path / "source"), form, tmp_path, "top"))


def test_ggml_is_found_below_the_target(tmp_path: Path) -> None:
    root = project(tmp_path / "third party/llama.cpp")
    project(tmp_path / "third party/llama.cpp/examples/deeper")
    tree = open_tree(tmp_path)
    assert (tree.root, tree.ggml) == (root, root / "ggml")
    assert tree.tests == root / "tests/test-backend-ops.cpp"


def test_ggml_itself_is_its_own_root(tmp_path: Path) -> None:
    tree = open_tree(project(tmp_path) / "ggml")
    assert (tree.root, tree.ggml, tree.tests) == (tmp_path / "ggml", tmp_path / "ggml", None)


@pytest.mark.parametrize("name", [*FILES, "README.md"])
def test_the_digest_follows_what_a_build_reads(tmp_path: Path, name: str) -> None:
    before, after = project(tmp_path / "before"), project(tmp_path / "after")
    (after / name).write_text("changed")
    assert (open_tree(before).digest != open_tree(after).digest) == (name in FILES)


def test_only_different_copies_are_ambiguous(tmp_path: Path) -> None:
    first, second = project(tmp_path / "a"), project(tmp_path / "b")
    assert open_tree(tmp_path).root == first
    (second / "ggml/include/ggml.h").write_text("changed")
    with pytest.raises(InputError, match="a/ggml, b/ggml"):
        open_tree(tmp_path)


def test_targets_without_ggml_are_refused(tmp_path: Path) -> None:
    (tmp_path / "notes.txt").touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    for name, message in [("", "no ggml in"), ("absent", "not exist"), ("notes.txt", "neither")]:
        with pytest.raises(InputError, match=message):
            open_tree(tmp_path / name)


@pytest.mark.parametrize("form", ["gztar", "xztar", "zip"])
def test_an_archive_reads_as_its_folder(tmp_path: Path, form: str) -> None:
    archive = packed(tmp_path, form)
    tree = open_tree(archive)
    assert tree.digest == open_tree(tmp_path / "top").digest
    assert not (tree.root / "README.md").exists()


@pytest.mark.usefixtures("empty_cache")
def test_a_damaged_unpacked_copy_is_repaired(tmp_path: Path) -> None:
    archive = packed(tmp_path, "gztar")
    tree = open_tree(archive)
    (tree.ggml / "include/ggml.h").write_text("damage")
    assert open_tree(archive) == tree


@pytest.mark.parametrize("form", ["gztar", "xztar", "zip"])
@pytest.mark.parametrize("keep", [0, 100, -6])
def test_a_cut_archive_is_refused(tmp_path: Path, form: str, keep: int) -> None:
    archive = packed(tmp_path, form)
    archive.write_bytes(archive.read_bytes()[:keep])
    with pytest.raises(InputError, match="damaged"):
        open_tree(archive)


def test_a_path_that_leaves_the_archive_is_refused(tmp_path: Path) -> None:
    with zipfile.ZipFile(tmp_path / "source.zip", "w") as bundle:
        bundle.writestr("../ggml/include/ggml.h", "")
    with pytest.raises(InputError, match="leads outside"):
        open_tree(tmp_path / "source.zip")
