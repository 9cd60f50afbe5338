"""Chooses the translation units to compile: as few as will do."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from kernspec.impl.cache import folder_with
from kernspec.proofs.ggml.build import Build

NOT_CODE = re.compile(r"""//.*|/\*(?s:.*?)\*/|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)'""")
COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"]+)"', re.MULTILINE)
# A line that only instantiates a template, or selects among such lines.
INSTANCE_LINE = re.compile(
    r"""\s*(
        \#\s*(if|ifdef|ifndef|elif|else|endif)\b.*
      | DECL_\w+\s*\([^(){};]*\)\s*;?
      | template\s+[^<{}][^{}]*;
    )\s*""",
    re.VERBOSE,
)
MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)((?:.*\\\n)*.*)", re.MULTILINE)
PARAMETERS = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"


def unity(sources: Sequence[Path], headers: Iterable[Path]) -> Path:
    """One file with the text of all these, at their own lines. `group` knows when that is safe.

    ggml's attention headers have no include guards, so each is included once, at the top.
    """
    parts = [f'#include "{header}"' for header in headers]
    for source in sources:
        quoted = re.sub(r'["\\]', r"\\\g<0>", str(source.absolute()))
        parts += [f'#line 1 "{quoted}"', INCLUDE.sub("", _text(source))]
    return folder_with("units", {"unity.cu": os.fsencode("\n".join(parts))}) / "unity.cu"


def group(sources: Iterable[Path]) -> list[Path]:
    """Units that together hold these sources.

    Files that only instantiate templates share a unit with those that include the same headers.
    All of them share one if some other source begins by including all their headers: then C++'s
    one-definition rule already asks that each header means the same in the others' company.
    """
    units = []
    alike: dict[tuple[Path, ...], list[Path]] = {}
    for source in dict.fromkeys(sources):
        if _only_instantiates(source):
            alike.setdefault(tuple(_included(source)), []).append(source)
        else:
            units.append(source)
    needed = {header for headers in alike for header in headers}
    for source in units if len(alike) > 1 else ():
        leading = _included(source)[: len(INCLUDE.findall(_leading_includes(source)))]
        if needed.issubset(leading):
            instances = [each for files in alike.values() for each in files]
            return [unity(instances, (each for each in leading if each in needed)), *units]
    return units + [
        unity(files, headers) if len(files) > 1 else files[0] for headers, files in alike.items()
    ]


def _leading_includes(source: Path) -> str:
    leading = re.match(r"(?:\s*#\s*include.*)*", COMMENT.sub("", _text(source)))
    return leading[0] if leading else ""


def defining(build: Build, name: str) -> list[Path]:
    """The sources that may define a function or variable with this unqualified name.

    This is a search of the text: the caller compiles them to see. Sources that seem to define or
    instantiate the name are given if there are any, and otherwise all that mention it.
    """
    word = re.compile(rf"\b{re.escape(name)}\b")
    sources = dict.fromkeys(build.backend_sources + build.base_sources)
    headers = {header for source in sources for header in _included(source)}
    macros = _macros_that_mention(name, headers)
    mentioning = [each for each in sources if name in _text(each) and word.search(_code(each))]
    likely = {source for source in mentioning if _seems_to_define(_code(source), name)}
    if macros:
        expands = re.compile(rf"^[ \t]*({'|'.join(macros)})\b", re.MULTILINE)
        likely.update(
            source
            for source in sources
            if any(macro in _text(source) for macro in macros) and expands.search(_code(source))
        )
    return [source for source in sources if source in likely] or mentioning


def _seems_to_define(code: str, name: str) -> bool:
    name = re.escape(name)
    function = rf"\b{name}\s*(<[^;{{}}()]*>\s*)?{PARAMETERS}[\s\w]*(->[^;{{}}]*|:[^;]*)?\{{"
    variable = rf"^(?!extern\b|#)\w[^=;(){{}}\n]*\b{name}\s*(\[[^\]]*\]\s*)*[=;{{]"
    instance = rf"^\s*template\s+[^<;][^;{{}}]*\b{name}\b"
    return any(re.search(each, code, re.MULTILINE) for each in (function, variable, instance))


def _macros_that_mention(name: str, headers: Iterable[Path]) -> list[str]:
    """The macros that define or instantiate the name, directly or through one another."""
    macros = [macro for header in headers for macro in MACRO.findall(_text(header))]
    found: set[str] = set()
    new = {
        macro
        for macro, body in macros
        if name in body and _seems_to_define(re.sub(r"^\(.*?\)|\\$", "", body, flags=re.M), name)
    }
    while new:
        found |= new
        uses = re.compile(rf"\b({'|'.join(new)})\b")
        new = {macro for macro, body in macros if uses.search(body)} - found
    return sorted(found)


def _only_instantiates(source: Path) -> bool:
    """Whether the file is headers from beside it, then instances, and nothing else."""
    lines = [line for line in COMMENT.sub("", _text(source)).splitlines() if line.strip()]
    headers = _included(source)
    return (
        source.suffix == ".cu"
        and all(header.is_file() for header in headers)
        and len(headers) <= len(lines)
        and all(map(INCLUDE.match, lines[: len(headers)]))
        and all(map(INSTANCE_LINE.fullmatch, lines[len(headers) :]))
    )


def _included(source: Path) -> list[Path]:
    folder = source.absolute().parent
    return [Path(os.path.normpath(folder / name)) for name in INCLUDE.findall(_text(source))]


def _code(source: Path) -> str:
    return NOT_CODE.sub(" ", _text(source))


def _text(path: Path) -> str:
    """The file's text, or none for a header that lies in some other include folder."""
    return _text_at(path, path.stat().st_ctime_ns) if path.is_file() else ""


@lru_cache(maxsize=2048)
def _text_at(path: Path, _changed: int) -> str:
    return path.read_text("utf-8-sig", errors="replace")
