"""Files of cases, as people come by them: typed, pasted from a test log, or as JSON lines."""

import re
from pathlib import Path

from kernspec.spec.errors import InputError

CASE = re.compile(r"\b[A-Za-z_]\w*\s*\([^()]*\)")
UNCLOSED = re.compile(r"\b[A-Z_]+\([^()]*$")
# What test-backend-ops prints around its cases.
LOG_LINE = re.compile(
    r"Testing \d+ devices|Backend \S+: |Device (description|memory|\d+):|ggml_\w+: |load_backend: "
    r"|\d+/\d+ (tests|backends) passed|Skipping|Failing tests:|(OK|FAIL)$"
)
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
        content = line.partition("#")[0].strip()
        if content and not LOG_LINE.match(content):
            if UNCLOSED.search(content):
                raise InputError(f"{path}:{number}: a case is cut off before its closing bracket")
            if not (found := CASE.findall(content)):
                raise InputError(
                    f"{path}:{number}: no case, such as FLASH_ATTN_EXT(kv=512), is here"
                )
            cases += found
    return cases
