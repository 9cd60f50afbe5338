"""Finds ggml in a target, and names its content."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from attrs import field, frozen

from kernspec.impl.cache import digest
from kernspec.proofs.ggml.includes import upward_includes
from kernspec.spec.errors import InputError

TESTS = "tests/test-backend-ops.cpp"
GGML_FOLDERS = ("cmake", "include", "src")
# What CMake may read from the top folder of a project.
BUILD_FILE = re.compile(r"CMakeLists\.txt|.*\.(cmake|in)|(LICENSE|VERSION).*")


@frozen
class Tree:
    root: Path  # reported paths are relative to it
    ggml: Path
    digest: str  # of the names and contents of `files`, wherever the tree lies
    tests: Path | None
    files: Mapping[Path, str] = field(repr=False, eq=False)  # all that a build may read, digested


def open_tree(target: Path) -> Tree:
    """The one ggml in or below a folder, or in a source archive."""
    try:
        if not target.exists():
            raise InputError(f"{target} does not exist")
        if target.is_dir():
            return _only_tree(target.resolve(), target)
        from kernspec.proofs.ggml.archive import unpacked

        return _only_tree(unpacked(target).resolve(), target)
    except OSError as error:
        raise InputError(f"cannot read {error.filename or target}: {error.strerror}") from error


def _only_tree(folder: Path, target: Path) -> Tree:
    trees = [_tree(ggml, folder) for ggml in _shallowest_copies(folder)]
    if not trees:
        raise InputError(
            f"no ggml in {target}: no folder in or below it has include/ggml.h and src/ggml-cuda"
        )
    if len({tree.digest for tree in trees}) > 1:
        listing = ", ".join(str(tree.ggml.relative_to(folder)) for tree in trees)
        raise InputError(f"{target} holds different copies of ggml: {listing}. Name one of them.")
    return trees[0]


def _shallowest_copies(folder: Path) -> list[Path]:
    level = [folder]
    while level:
        if copies := [each for each in level if _is_ggml(each)]:
            return copies
        # A link may be a copy, but is not searched: it can lead anywhere.
        parents = (each for each in level if not each.is_symlink())
        level = sorted(child for each in parents for child in _subfolders(each))
    return []


def _is_ggml(folder: Path) -> bool:
    return os.access(folder / "include/ggml.h", os.F_OK) and (folder / "src/ggml-cuda").is_dir()


def _subfolders(folder: Path) -> list[Path]:
    _, names, _ = next(os.walk(folder), ("", [], []))
    return [folder / name for name in names if not name.startswith(".")]


def _tree(ggml: Path, target: Path) -> Tree:
    # An archive of ggml's own repository has one top folder, with the version in its name.
    root = ggml.parent if ggml != target and ggml.name == "ggml" else ggml
    tests = next((top / TESTS for top in (root, ggml) if (top / TESTS).is_file()), None)
    paths = {path for name in GGML_FOLDERS for path in _files_below(ggml / name)}
    paths.update(_files_below(root / "cmake"), [str(tests)] if tests else [])
    for top in {root, ggml}:
        named = (path for path in top.iterdir() if BUILD_FILE.fullmatch(path.name))
        paths.update(str(path) for path in named if path.is_file())
    digests = _digests_with_includes(paths)
    files = sorted(digests)
    parts = (f"{name.removeprefix(str(root))} {digests[name]}" for name in files)
    return Tree(root, ggml, digest(*parts), tests, {Path(name): digests[name] for name in files})


def _files_below(folder: Path) -> Iterator[str]:
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [] if real in seen else [name for name in folders if name[0] != "."]
        seen.add(real)
        paths = (f"{parent}/{name}" for name in names if name[0] != ".")
        yield from filter(os.path.isfile, paths)


def _digests_with_includes(paths: set[str]) -> dict[str, str]:
    """The digest of each file, and of those outside ggml that they reach by `#include "../"`."""
    digests: dict[str, str] = {}
    waiting = list(paths)
    while waiting:
        path = waiting.pop()
        content = Path(path).read_bytes()
        digests[path] = digest(content)
        for included in upward_includes(path, content):
            if included not in paths and Path(included).is_file():
                paths.add(included)
                waiting.append(included)
    return digests
