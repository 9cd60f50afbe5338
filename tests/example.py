"""Copies of a small tree that is laid out as ggml is, with small edits."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

EXAMPLE = Path(__file__).with_name("data") / "example"
HEADER = "include/ggml.h"
COMMON = "src/ggml-cuda/common.cuh"
SELECTOR = "src/ggml-cuda/fattn.cu"
LAUNCHER = "src/ggml-cuda/fattn-common.cuh"
CONVERSIONS = "src/ggml-cuda/convert.cu"


class Edit(NamedTuple):
    file: str
    old: str  # occurs exactly once; empty to add to the end of a file, which may be new
    new: str


def before(file: str, anchor: str, code: str) -> Edit:
    return Edit(file, anchor, f"{code}\n{anchor}")


def in_dispatch(code: str) -> Edit:
    """Adds a statement that every supported input reaches. It can use `context`, `dst` and `Q`."""
    return before(SELECTOR, "    GGML_ASSERT(route != Route::none);", code)


def edited_example(folder: Path, edits: Iterable[Edit] = ()) -> Path:
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
    for file, old, new in edits:
        path = folder / file
        text = path.read_text() if path.exists() else ""
        assert not old or text.count(old) == 1, f"{file} must hold {old!r} exactly once"
        path.write_text(text.replace(old, new) if old else f"{text}{new}\n")
    return folder


def place_of(tree: Path, code: str) -> tuple[str, int]:
    """The file and line of the only line that holds this code."""
    (place,) = (
        (str(path.relative_to(tree)), number)
        for path in tree.rglob("*.c*")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if code in line
    )
    return place
