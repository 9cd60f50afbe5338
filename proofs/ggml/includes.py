"""The includes by which a file can reach beyond ggml's own folders."""

import os
import re

UPWARD_INCLUDE = re.compile(rb'include[ \t]*["<](\.\./[^">\n]+)')


def upward_includes(path: str, content: bytes) -> list[str]:
    """The paths that a file names by `#include "../…"`, whether or not they exist."""
    names = UPWARD_INCLUDE.findall(content)
    return [os.path.normpath(f"{path}/../{os.fsdecode(name)}") for name in names]
