"""Wall time and peak memory of one command, with all its child processes."""

import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil

SAMPLE_SECONDS = 0.2


def resident_bytes(process):
    """Pages that forked workers share count once for each, so this errs on the high side."""
    total = 0
    with suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                total += each.memory_info().rss
    return total


def measure(label, cache, *arguments):
    command = [sys.executable, "-m", "kernspec", *map(str, arguments)]
    environment = os.environ | {"KERNSPEC_CACHE": str(cache)}
    with (cache / "output.txt").open("w+") as output:
        start, peak = time.perf_counter(), 0
        child = subprocess.Popen(command, env=environment, stdout=output, stderr=subprocess.DEVNULL)
        while child.poll() is None:
            peak = max(peak, resident_bytes(psutil.Process(child.pid)))
            with suppress(subprocess.TimeoutExpired):
                child.wait(SAMPLE_SECONDS)
        seconds = time.perf_counter() - start
        output.seek(0)
        summary = ["", *output.read().splitlines()][-1]
    print(f"| {label} | {seconds:.1f} s | {peak / 1e9:.1f} GB | {child.returncode} | {summary} |")
