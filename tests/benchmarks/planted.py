"""Which tool finds each planted bug, and how soon. Kernels that were compiled stay cached."""

import sys
import tempfile
import time
from pathlib import Path

from tests.planted import BUGS, DISPATCH_BUGS, INCIDENT_2, run_with

SECONDS, SEEDS = 60, 20


def fuzzed(bug, folder, seed, seconds=SECONDS):
    limits = ("--time", str(seconds), "--findings", "1", "--shrink", "0", "--seed", str(seed))
    findings = run_with(bug, folder, "fuzz", "--backend", "cpu", *limits)["findings"]
    return min(findings, key=lambda each: each["seconds"], default=None)


def proved(bug, folder):
    began = time.perf_counter()
    inside = ("--scope", "kernel", "--arch", "sm_61", "--where", bug.where) if bug.where else ()
    results = run_with(bug, folder, "check", "--rule", bug.rule, *inside)["results"]
    found = any(each["verdict"] == "violated" for each in results)
    return f"`{bug.rule}`, {time.perf_counter() - began:.1f} s" if found else "missed"


def table(names):
    print("| bug | prover | fuzzer |\n|---|---|---|")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            bug = BUGS[name]
            proof = proved(bug, Path(folder)) if bug.rule else "-"
            finding = fuzzed(
                bug, Path(folder), 1, SECONDS // 4 if name in DISPATCH_BUGS else SECONDS
            )
        seen = f"`{finding['oracle']}`, {finding['seconds']} s" if finding else "missed"
        print(f"| {name} | {proof} | {seen} |")


def seeds():
    with tempfile.TemporaryDirectory() as folder:
        findings = [fuzzed(BUGS[INCIDENT_2], Path(folder), seed) for seed in range(SEEDS)]
    times = sorted(each["seconds"] for each in findings if each)
    print(f"{INCIDENT_2}: {len(times)} of {SEEDS} seeds, in {times} s")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    if sys.argv[1:] == ["seeds"]:
        seeds()
    else:
        table([name for name in BUGS if any(word in name for word in sys.argv[1:] or [""])])
