"""Lets the real CMake evaluate a copy of a tree, against toolkits that are not there."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from attrs import frozen

from kernspec.impl import process
from kernspec.impl.cache import scratch
from kernspec.proofs.ggml.tree import Tree
from kernspec.spec.errors import InputError

TOOLKIT = Path(__file__).resolve().parent / "toolkit"
LANGUAGES = ("C", "CXX", "ASM", "CUDA", "HIP")
# Every compiler, and make. A build asks them for nothing but a version.
PROGRAM = "#!/bin/sh\necho 13.3.0\n"
OTHER_BACKEND = re.compile(
    r"src/ggml-(blas|cann|cpu|et|hexagon|metal|musa|opencl|openvino|rpc|sycl|virtgpu|vulkan"
    r"|webgpu|zdnn|zendnn)/"
)
ADDS_GGML = re.compile(r'add_subdirectory\s*\(\s*"?(\S*/)?ggml/?["\s)]', re.IGNORECASE)
NAMES_GGML_TARGET = re.compile(
    r"(?<![\w/.-])ggml-(cuda|hip|base)(?![\w/.-])|TARGET_DIRECTORY\s+ggml"
)
WRAPPER = (
    "cmake_minimum_required(VERSION 3.28)\nproject(wrapper C CXX)\nadd_subdirectory([[{}]] ggml)\n"
)
ERROR = re.compile(
    r"^CMake Error(?: at (.+?:\d+) \(\w+\)| in (.+?))?:\s*(.*?)(?:\n\n\n|\n\S|\Z)", re.M | re.S
)

Json = dict[str, Any]


class CMakeError(InputError):
    """The tree cannot be configured with these options."""


@frozen
class Evaluation:
    """What CMake made of a tree. Its paths lie in the workspace."""

    targets: list[Json]  # as CMake's file API describes them
    generated: dict[Path, bytes]
    absent_packages: list[str]
    probes: list[str]  # variables that hold the result of a test compilation


@frozen
class Workspace:
    tree: Tree
    folder: Path
    originals: dict[Path, bytes]

    @property
    def copy(self) -> Path:
        """Stands for the tree's root, so that nothing CMake writes can reach the checkout."""
        return self.folder / "tree"

    @property
    def output(self) -> Path:
        return self.folder / "build"

    def evaluate(self, options: Mapping[str, str]) -> Evaluation:
        from cmake import CMAKE_BIN_DIR

        shutil.rmtree(self.output, ignore_errors=True)
        _write(self.output / ".cmake/api/v1/query/codemodel-v2", b"")
        settings = {
            "CMAKE_TOOLCHAIN_FILE": TOOLKIT / "toolchain.cmake",
            "CMAKE_MAKE_PROGRAM": self.folder / "program",
            "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
            "KERNSPEC_PROGRAM": self.folder / "program",
            "KERNSPEC_MODULES": self.folder / "modules",
            "KERNSPEC_READ_TO_THE_END": _changes_ggml_targets(self.tree),
            **options,
        }
        project = self.copy if _builds_ggml(self.tree) else self.folder / "wrapper"
        command = [f"{CMAKE_BIN_DIR}/cmake", "-S", str(project), "-B", str(self.output)]
        command += ["-GUnix Makefiles", *(f"-D{name}={value}" for name, value in settings.items())]
        result = process.run(
            command, seconds=120, environment={"PATH": os.defpath}, folder=self.folder
        )
        written = self._take_from_copy()
        if result.returncode != 0:
            raise CMakeError(self._failure(result.stderr.decode(errors="replace")))
        replies = sorted((self.output / ".cmake/api/v1/reply").glob("target-*.json"))
        return Evaluation(
            targets=[json.loads(reply.read_bytes()) for reply in replies],
            generated=written | self._generated_in_output(),
            absent_packages=self._notes("absent"),
            probes=self._notes("probes"),
        )

    def _failure(self, output: str) -> str:
        output = output.replace(f"{self.copy}/", "")
        error = ERROR.search(output)
        place = error and (error[1] or error[2])
        message = " ".join((error[3] if error else output or "it was stopped").split())
        if place and place.startswith("CMakeLists.txt") and self.tree.root != self.tree.ggml:
            message += f" (To leave out the project around ggml, check {self.tree.ggml}.)"
        return f"CMake cannot configure {self.tree.root}: {f'{place}: ' if place else ''}{message}"

    def _notes(self, topic: str) -> list[str]:
        notes = self.output / f"kernspec-{topic}.txt"
        return sorted(set(notes.read_text().split())) if notes.exists() else []

    def _take_from_copy(self) -> dict[Path, bytes]:
        """The files that CMake wrote into the source folder, which is put back as it was."""
        paths = (Path(top, name) for top, _, names in os.walk(self.copy) for name in names)
        written = {path: path.read_bytes() for path in paths if path.stat().st_mtime != 0}
        for path in written:
            path.unlink()
            if path in self.originals:
                _write(path, self.originals[path])
        return {path: new for path, new in written.items() if new != self.originals.get(path)}

    def _generated_in_output(self) -> dict[Path, bytes]:
        generated = {}
        for top, folders, names in os.walk(self.output):
            folders[:] = set(folders) - {"CMakeFiles", ".cmake"}
            for path in (Path(top, name) for name in names):
                if path.suffix not in ("", ".cmake", ".txt", ".json", ".pc"):
                    generated[path] = path.read_bytes()
        return generated


@contextmanager
def workspace(tree: Tree) -> Iterator[Workspace]:
    with scratch() as folder:
        space = Workspace(tree, folder, {})
        for path in tree.files:
            if path.is_relative_to(tree.root) and not OTHER_BACKEND.search(str(path)):
                copied = space.copy / path.relative_to(tree.root)
                space.originals[copied] = path.read_bytes()
                _write(copied, space.originals[copied])
        ggml = space.copy / tree.ggml.relative_to(tree.root)
        _write(folder / "wrapper/CMakeLists.txt", WRAPPER.format(ggml).encode())
        _write(folder / "program", PROGRAM.encode())
        (folder / "program").chmod(0o700)
        for language in LANGUAGES:
            determine = f"kernspec_describe_compiler({language})\n".encode()
            _write(folder / f"modules/CMakeDetermine{language}Compiler.cmake", determine)
            _write(folder / f"modules/CMakeTest{language}Compiler.cmake", b"")
        yield space


def declared_options(tree: Tree) -> set[str]:
    lists = (path for path in tree.files if path.parent == tree.ggml and path.suffix == ".txt")
    return set(re.findall(r"(?i:option)\s*\(\s*(\w+)", _code(lists)))


def option_names(tree: Tree) -> set[str]:
    """The variables that the tree's CMake code declares as options, or reads."""
    text = _code(path for path in tree.files if path.suffix in (".cmake", ".txt"))
    names = re.findall(r"(?i:option)\s*\(\s*(\w+)", text)
    names += re.findall(r"(?i:set)\s*\(\s*(\w+)\s[^()]*\bCACHE\b", text)
    names += re.findall(r"\$\{(\w+)\}", text)
    for condition in re.findall(r"(?i:if|llama_option_depr)\s*\((.*?)\)\s*$", text, re.M | re.S):
        names += re.findall(r"\b[A-Za-z]+_\w+", condition)
    return set(names)


def _builds_ggml(tree: Tree) -> bool:
    """Whether the project around ggml builds it, and so has a say in how."""
    top = tree.root / "CMakeLists.txt"
    return tree.root != tree.ggml and top.is_file() and bool(ADDS_GGML.search(_code([top])))


def _changes_ggml_targets(tree: Tree) -> bool:
    files = [*tree.root.glob("CMakeLists.txt"), *tree.root.glob("cmake/**/*.cmake")]
    return bool(NAMES_GGML_TARGET.search(_code(files)))


def _code(files: Iterable[Path]) -> str:
    text = "\n".join(path.read_text(errors="replace") for path in files)
    return re.sub(r"(?m)(^|\s)#.*", "", text)


def _write(path: Path, content: bytes) -> None:
    """Writes a file with the time 0, by which a later write to it shows."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    os.utime(path, (0, 0))
