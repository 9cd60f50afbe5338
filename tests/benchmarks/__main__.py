"""Each benchmark starts with an empty cache, and prints rows of a Markdown table."""

import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measure import measure
from tests.releases import edited, release
from tests.test_incidents import SELECTOR, VEC_UP_TO_GQA_4

CASE = "FLASH_ATTN_EXT(hsk=256,hsv=256,nh=4,nr23=[6,1],kv=16384,nb=3,type_KV=q4_0)"
EDITS = {
    "outside the backend": {
        "ggml/src/ggml-alloc.c": ("#include <assert.h>", "#include <assert.h>\n")
    },
    "a kernel's header": {
        "ggml/src/ggml-cuda/fattn-vec.cuh": ("__syncthreads();", "__syncthreads();;")
    },
    "incident 5": {SELECTOR: VEC_UP_TO_GQA_4},
}
NARROW_BOUNDS = {
    "FLASH_ATTN_EXT": {"kv": 104_857, "nb": 1638, "nh": 12, "gqa": 12, "sequences": 6},
    "RMS_NORM": {f"ne_a[{axis}]": 10_000 for axis in range(4)},
}


def attention(cache):
    tree = release("0.3.38")
    for state in ("cold", "unchanged"):
        measure(f"check, {state}", cache, "check", tree, "--op", "FLASH_ATTN_EXT")
    for state in ("first", "again"):
        measure(f"explain, {state}", cache, "explain", tree, "--arch", "sm_90", CASE)


def five_rules(cache):
    rules = ("supported-runs", "scratch-reserved", "vec-eligible", "launch-limits")
    named = [f"--rule={each}" for each in (*rules, "quantized-kv-in-place")]
    measure(
        "check without no-overflow, cold",
        cache,
        "check",
        release("0.3.38"),
        "--op=FLASH_ATTN_EXT",
        *named,
    )


def premerge(cache):
    """After `attention`, so that the base is cached."""
    attention(cache)
    base, options = release("0.3.38"), ("--op", "FLASH_ATTN_EXT")
    measure("docs, after a check", cache, "docs", base, "-o", cache / "site")
    for label, edit in EDITS.items():
        head = edited("0.3.38", cache, edit)
        measure(f"check --base, {label}", cache, "check", head, "--base", base, *options)
    measure("diff, incident 5", cache, "diff", base, head, *options)


def survey(cache):
    for state in ("cold", "unchanged"):
        measure(f"check of every op, {state}", cache, "check", release("0.3.38"))


def widths(cache):
    """Each op with bounds on its sizes, and then with bounds ten times as wide."""
    for op, bounds in NARROW_BOUNDS.items():
        for scale in (1, 10):
            where = " and ".join(f"{name} <= {most * scale}" for name, most in bounds.items())
            (own := cache / f"{op}-{scale}").mkdir()
            asked = ("--op", op, "--arch", "sm_89", "--where", where)
            measure(f"{op}, bounds times {scale}", own, "check", release("0.3.38"), *asked)


def kernels(cache):
    arguments = ("check", release("0.3.38"), "--op", "FLASH_ATTN_EXT", "--scope", "kernel")
    for state in ("cold", "unchanged"):
        measure(f"kernel scope, sm_89, {state}", cache, *arguments, "--arch", "sm_89")
    (empty := cache / "all cards").mkdir()
    measure("kernel scope, all cards, cold", empty, *arguments)


def own(cache):
    measure("--help", cache, "--help")
    measure("check of our kernels, cold", cache, "check")


BENCHMARKS = {
    each.__name__: each for each in (attention, five_rules, premerge, survey, widths, kernels, own)
}

if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    print("| command | time | memory | status | last line |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or ("own", "premerge"):
        with tempfile.TemporaryDirectory() as folder:
            BENCHMARKS[name](Path(folder))
