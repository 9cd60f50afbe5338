"""A dispatcher that is written in CUDA C++, and the device code of its file."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from attrs import frozen

from kernspec.impl.dispatch.interface import Operand
from kernspec.impl.dispatch.plain import Use

TOKEN = re.compile(
    r"""//.*|/\*(?s:.*?)\*/|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)'"""
    r"|^[ \t]*\#(?:.*\\\n)*.*|[{};]|[^/\"'{};\n]+|(?s:.)",
    re.MULTILINE,
)
WRAPPER = re.compile(r'\s*(namespace\b[\w\s:]*|extern\s*"C"\s*)\{')
FOR_THE_DEVICE = re.compile(r"\b__(global|device|constant)__\b|^\s*(static\s+)?constexpr\b")
DECLARATION = re.compile(r"\s*(static\s+)?(const\b[^(]*=|typedef|using\s+\w+\s*=|struct|enum)\b")
OWN_INCLUDE = re.compile(r'\s*#\s*include\s*"(.+)"')


class Geometry(NamedTuple):
    grid: tuple[Any, ...]
    block: tuple[Any, ...]


@frozen(eq=False)
class Launcher:
    file: Path
    call: str  # a C++ statement
    supported: str  # a C++ condition
    scratch: Mapping[str, str]  # C++ expressions for the bytes of each
    output: Callable[..., Operand]  # from the op's parameters
    # For each kernel, from a launch's `Geometry` and its arguments to all that it touches.
    kernels: Mapping[str, Callable[..., Iterable[Use]]]


def declarations(text: str) -> Iterator[str]:
    """Those at the top level, each with the blank lines and comments before it. Namespaces go."""
    current, depth = "", 0
    for token in TOKEN.findall(text):
        current += "\n" * token.count("\n") + " " if token[:2] in ("//", "/*") else token
        depth += {"{": 1, "}": -1}.get(token, 0)
        is_function = token == "}" and not DECLARATION.match(current)
        if (token == "{" and depth == 1 and WRAPPER.fullmatch(current)) or depth < 0:
            yield "\n" * current.count("\n")
            current, depth = "", 0
        elif depth == 0 and (token == ";" or is_function or token.lstrip()[:1] == "#"):
            yield current
            current = ""


def device_code(file: Path, seen: set[Path] | None = None) -> str:
    """With its own headers in place, and without host code, which no device compiler takes."""
    seen, kept = set() if seen is None else seen, []
    seen.add(file.resolve())
    for each in declarations(file.read_text("utf-8-sig", errors="replace")):
        blank = "\n" * each.count("\n")
        if (own := OWN_INCLUDE.match(each)) and (header := file.parent / own[1]).is_file():
            kept.append(blank + ("" if header.resolve() in seen else device_code(header, seen)))
        elif each.lstrip().startswith("#"):
            kept.append(blank if re.match(r"\s*#\s*(include|pragma\s+once)", each) else each)
        else:
            kept.append(
                each
                if FOR_THE_DEVICE.search(each.partition("{")[0]) or DECLARATION.match(each)
                else blank
            )
    return "".join(kept)
