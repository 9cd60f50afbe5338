"""Each benchmark starts with an empty cache, and prints rows of a Markdown table."""

import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measure import measure
from tests.releases import release

CASE = "FLASH_ATTN_EXT(hsk=256,hsv=256,nh=4,nr23=[6,1],kv=16384,nb=3,type_KV=q4_0)"


def attention(cache):
    tree = release("0.3.38")
    for state in ("cold", "unchanged"):
        measure(f"check, {state}", cache, "check", tree, "--op", "FLASH_ATTN_EXT")
    for state in ("first", "again"):
        measure(f"explain, {state}", cache, "explain", tree, "--arch", "sm_90", CASE)


BENCHMARKS = {each.__name__: each for each in (attention,)}

if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    print("| command | time | memory | status | last line |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or BENCHMARKS:
        with tempfile.TemporaryDirectory() as folder:
            BENCHMARKS[name](Path(folder))
