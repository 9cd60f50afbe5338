"""Real bugs that one release has and a later one has not: which of them does `check` find?

Usage: python -m tests.benchmarks.scoreboard [PART_OF_A_NAME ...]

A check is told only the op, the rule and the card. An entry scores when the bad release has a
replayed finding that fits it, and the good release has none.
"""

import re
import sys
import time
from typing import NamedTuple

import kernspec
from tests.releases import release

ATTENTION = "FLASH_ATTN_EXT"


class Bug(NamedTuple):
    bad: str
    good: str
    op: str
    rule: str
    fits: str  # a pattern for the finding's file, source line, message and case
    card: str = "sm_89"
    seconds: int = 90


BUGS = {
    "head size 512 with a GQA ratio of 2 has no case": Bug(
        "0.3.28", "0.3.38", ATTENTION, "supported-runs", r"fattn\.cu.*hsk=512"
    ),
    "REPEAT accepts types that it lacks": Bug(
        "0.3.28", "0.3.38", "REPEAT", "supported-runs", r"binbcast\.cu.*aborts.*type_a=(?!f32|f16)"
    ),
    "CPY asserts that tensors are under 2 GiB": Bug(
        "0.3.16", "0.3.38", "CPY", "supported-runs", r"ggml_nbytes\(src.\) <= INT_MAX"
    ),
    "ARGSORT has a thread for each column": Bug(
        "0.3.16", "0.3.38", "ARGSORT", "launch-limits", r"argsort\.cu.*threads a block"
    ),
    "a broadcast puts rows in grid y": Bug(
        "0.3.16", "0.3.38", "ADD", "launch-limits", r"binbcast\.cu.*grid y"
    ),
    "a strided conversion puts rows in grid y": Bug(
        "0.3.16", "0.3.38", ATTENTION, "launch-limits", r"convert\.cu.*grid y"
    ),
    "a norm puts channels in grid y": Bug(
        "0.3.28", "0.3.38", "RMS_NORM", "launch-limits", r"norm\.cu.*grid y \d{5,9},"
    ),
    "MMQ's activations lack their padding with experts": Bug(
        "0.3.35",
        "0.3.38",
        "MUL_MAT_ID",
        "scratch-reserved",
        r"mmq\.cuh.*reads .* of its scratch.*, at .*mmq",
        seconds=300,  # following its dispatch takes a minute, before any kernel runs
    ),
    "ROLL ignores strides": Bug(
        "0.3.28", "0.3.38", "ROLL", "rows-covered", r"roll\.cu.*never reads"
    ),
    "stream-k multiplies in 32 bits": Bug(
        "0.3.16",
        "0.3.38",
        ATTENTION,
        "index-fits",
        r"kbc\w* *=.*cut to 32 bits",
        "sm_86",
        seconds=240,
    ),
}


def findings(version, bug):
    tree = release(version)
    scope = "kernel" if bug.rule == "scratch-reserved" else None
    asked = {"ops": [bug.op], "rules": [bug.rule], "architectures": [bug.card], "scope": scope}
    for each in kernspec.check(tree, seconds=bug.seconds, **asked).results:
        if each.verdict == "violated" and each.replayed:
            line = (tree / each.file).read_text().split("\n")[each.line - 1]
            if re.search(bug.fits, f"{each.file} {line} {each.message} {each.witness.case}"):
                yield each.witness.case


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    print("| bug | rule | bad release | good release | time |\n|---|---|---|---|---|")
    for name, bug in BUGS.items():
        if any(word in name for word in sys.argv[1:] or [""]):
            began = time.perf_counter()
            found = next(findings(bug.bad, bug), None)
            seconds = time.perf_counter() - began
            left = next(findings(bug.good, bug), None)
            bad = f"{bug.bad}: {'found' if found else 'missed'}"
            good = f"{bug.good}: {f'still there: {left}' if left else 'gone'}"
            print(f"| {name} | `{bug.rule}` | {bad} | {good} | {seconds:.0f} s |")
