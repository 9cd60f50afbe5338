"""Reads from CMake's answer what a build compiles and how, in a form that holds anywhere."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

from kernspec.proofs.ggml.cmake import Evaluation, Json, Workspace
from kernspec.spec.errors import InputError

# What nvcc 12.9 means by these words.
ARCHITECTURE_SETS = {
    "all": (50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 120, 121),
    "all-major": (50, 60, 70, 80, 90, 100, 120),
}
SPELLINGS = {
    "--define-macro": "-D",
    "--undefine-macro": "-U",
    "--include-path": "-I",
    "--system-include": "-I",
    "-isystem": "-I",
    "-iquote": "-I",
    "--pre-include": "-include",
    "--std": "-std",
}
# Of the other options, only these change what host code means.
MEANINGFUL = ("-fwrapv", "-funsigned-char", "-fsigned-char", "-fshort-enums")


@frozen
class Options:
    """Paths start with tree/ or build/, or are absolute."""

    defines: tuple[str, ...]
    includes: tuple[str, ...]
    forced_includes: tuple[str, ...]
    arguments: tuple[str, ...]


@frozen
class Library:
    sources: tuple[str, ...]
    options: Options
    standard: str
    c_standard: str


@frozen
class Recipe:
    backend: Library
    base: Library
    generated: tuple[tuple[str, bytes], ...]
    compiled_architectures: tuple[int, ...] | None  # None: that of the card, or HIP
    absent_packages: tuple[str, ...]


def read_recipe(space: Workspace, evaluation: Evaluation, native: int | None) -> Recipe:
    """`native` is the card that a CUDA build was configured for, as in 890."""
    backend = _groups(evaluation, "ggml-cuda.cu")
    compiled = _compiled_architectures(" ".join(_words(backend[0])), native)
    generated = ((_portable(space, path), data) for path, data in evaluation.generated.items())
    return Recipe(
        _library(space, backend),
        _library(space, _groups(evaluation, "ggml.c")),
        tuple(sorted(generated)),
        None if compiled in ((), (native,)) else compiled,
        tuple(evaluation.absent_packages),
    )


def _groups(evaluation: Evaluation, member: str) -> list[Json]:
    """The groups of equally compiled sources in the target with this file, the file's own first.

    Where one target holds everything, the base is its C and C++ and the backend is the rest.
    """
    for target in evaluation.targets:
        groups = [
            group | {"paths": [target["sources"][at]["path"] for at in group["sourceIndexes"]]}
            for group in target.get("compileGroups", [])
        ]
        for own in groups:
            if any(Path(path).name == member for path in own["paths"]):
                device = own["language"] in ("CUDA", "HIP")
                others = (group for group in groups if group is not own)
                if any(Path(path).name == "ggml.c" for each in groups for path in each["paths"]):
                    others = (g for g in others if (g["language"] in ("CUDA", "HIP")) == device)
                return [own, *others]
    raise InputError(f"with these options, the tree's CMake code does not build {member}")


def _library(space: Workspace, groups: list[Json]) -> Library:
    options = _options(space, groups[0])
    for group in groups[1:]:
        if _options(space, group) != options:
            raise InputError(
                f"the build gives {Path(group['paths'][0]).name} other defines or include folders "
                f"than {Path(groups[0]['paths'][0]).name}; kernspec needs one set for each library"
            )
    standards = [value for each in groups for flag, value in _pairs(each) if flag == "-std"]
    return Library(
        tuple(_portable(space, space.copy / path) for each in groups for path in each["paths"]),
        options,
        standard=["gnu++17", *(each for each in standards if "++" in each)][-1],
        c_standard=["gnu11", *(each for each in standards if "++" not in each)][-1],
    )


def _options(space: Workspace, group: Json) -> Options:
    pairs = [("-D", each["define"]) for each in group.get("defines", [])]
    pairs += [("-I", each["path"]) for each in group.get("includes", [])]
    pairs += _pairs(group)
    defines: dict[str, str] = {}
    for flag, value in pairs:
        if flag == "-D":
            defines[value.partition("=")[0]] = value.replace(str(space.folder), "")
        elif flag == "-U":
            defines.pop(value, None)
    return Options(
        tuple(sorted(defines.values())),
        tuple(_portable(space, Path(value)) for flag, value in pairs if flag == "-I"),
        tuple(_portable(space, Path(value)) for flag, value in pairs if flag == "-include"),
        tuple(flag for flag, _ in pairs if flag in MEANINGFUL),
    )


def _words(group: Json) -> Iterator[str]:
    """The group's options, with those that nvcc hands to the host compiler unwrapped."""
    fragments = (each["fragment"] for each in group.get("compileCommandFragments", []))
    words = iter(shlex.split(" ".join(fragments)))
    for word in words:
        flag, _, value = word.partition("=")
        if flag in ("-Xcompiler", "--compiler-options"):
            yield from (value or next(words, "")).replace(",", " ").split()
        elif flag == "-Xarch_device":
            next(words, "")
        else:
            yield word


def _pairs(group: Json) -> Iterator[tuple[str, str]]:
    words = _words(group)
    for word in words:
        flag, _, value = word.partition("=")
        if word[:2] in ("-D", "-U", "-I"):
            yield word[:2], word[2:] or next(words, "")
        elif flag in SPELLINGS or flag in ("-include", "-std"):
            yield SPELLINGS.get(flag, flag), value or next(words, "")
        else:
            yield word, ""


def _compiled_architectures(command: str, native: int | None) -> tuple[int, ...]:
    numbers = {10 * int(each) for each in re.findall(r"arch[= ](?:compute|sm)_(\d+)", command)}
    for word in re.findall(r"-arch=([a-z-]+)(?!\S)", command):
        numbers.update(10 * each for each in ARCHITECTURE_SETS.get(word, ()))
        numbers.update([native] if word == "native" and native else [])
    return tuple(sorted(numbers))


def _portable(space: Workspace, path: Path) -> str:
    return os.path.normpath(path).removeprefix(f"{space.folder}/")
