"""Bugs to plant in a copy of our kernels and dispatchers, to see that the tools find them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import kernspec

PACKAGE = Path(kernspec.__file__).parent


class Bug(NamedTuple):
    op: str
    file: str  # under impl/
    old: str  # occurs exactly once
    new: str
    rule: str = ""  # that `check` finds broken, if it can see the bug


ATTENTION, MATVEC, CONVERT = "FLASH_ATTN_EXT", "MUL_MAT", "CPY"
PLAN, PORTABLE = "dispatch/attention_plan.py", "dispatch/attention_portable.py"

DISPATCH_BUGS = {
    "incident 2: the minimum term is given Σx": Bug(
        MATVEC,
        "dispatch/matvec.py",
        "if weights is Q4_K and x is Q8_1_X4:",
        "if weights is Q4_K:",
        "layout-agrees",
    ),
    "incident 4: scratch written, none reserved at 3 or 4 queries": Bug(
        ATTENTION,
        PLAN,
        "{each.buffer: each.end for each in partial})",
        "{e.buffer: 0 if 3 <= problem.queries <= 4 else e.end for e in partial})",
        "scratch-reserved",
    ),
    "x4 activations read as plain ones": Bug(
        MATVEC,
        "dispatch/matvec.py",
        "template = (weights.format, x.format, _run_alignment",
        "template = (weights.format, Q8_1, _run_alignment",
        "layout-agrees",
    ),
    "scratch for one sequence only": Bug(
        ATTENTION,
        PLAN,
        "count = problem.sequences * problem.queries",
        "count = problem.queries",
        "scratch-reserved",
    ),
    "VEC at head size 320": Bug(ATTENTION, PORTABLE, "size <= 256", "size <= 320", "vec-eligible"),
    "TILE over the limit on shared memory": Bug(
        ATTENTION, PORTABLE, "TILE_SHARED = 48 * 1024", "TILE_SHARED = 96 * 1024", "launch-limits"
    ),
    "no split at all when the card is full": Bug(
        ATTENTION, PLAN, "max(1, min(wanted, MOST_SPLITS))", "wanted", "supported-runs"
    ),
    "a row stride beyond 32 bits": Bug(
        MATVEC, "dispatch/matvec_checks.py", "STRIDE = 2**31 - 1", "STRIDE = 2**32", "no-overflow"
    ),
    "more threads than HIP counts": Bug(
        CONVERT, "dispatch/convert.py", "2**32 // THREADS - 1", "2**31 - 1", "launch-limits"
    ),
}


def run_with(bug, folder, *arguments):
    """The JSON of a command of a copy of kernspec that has the bug."""
    copy = folder / "kernspec"
    if not copy.exists():
        shutil.copytree(PACKAGE, copy)
        text = (path := copy / "impl" / bug.file).read_text()
        assert text.count(bug.old) == 1, f"{bug.file} must hold {bug.old!r} exactly once"
        path.write_text(text.replace(bug.old, bug.new))
    # Without the site module, no editable install can take the copy's place.
    paths = [str(folder), *filter(os.path.isdir, sys.path)]
    finished = subprocess.run(
        [sys.executable, "-S", "-m", "kernspec", *arguments, "--op", bug.op, "--format", "json"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert finished.stdout, finished.stderr
    return json.loads(finished.stdout)
