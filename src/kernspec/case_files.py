"""Files of cases, as people come by them: typed, pasted from a test log, or as JSON lines."""

import re
from pathlib import Path

from kernspec.spec.errors import InputError

CASE = re.compile(r"\b[A-Za-z_]\w*\s*\([^()]*\)")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
LARGEST_FILE = 64 << 20


def read_cases(path: Path) -> list[str]:
    """The case on each line. What stands around it, such as `: OK`, is ignored."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from error
    if len(text) > LARGEST_FILE:
        raise InputError(f"{path} is larger than {LARGEST_FILE >> 20} MiB")
    cases = []
    for number, line in enumerate(COLOUR.sub("", text).splitlines(), 1):
        if content := line.partition("#")[0].strip():
            if not (found := CASE.findall(content)):
                raise InputError(
                    f"{path}:{number}: no case, such as FLASH_ATTN_EXT(kv=512), is here"
                )
            cases += found
    return cases
