"""The fuzzer beside test-backend-ops, one worker each, on the same cases.

Usage: python -m tests.benchmarks.peer GGML_LIB PATH_OF_TEST_BACKEND_OPS
"""

import subprocess
import sys
import tempfile
import time
from contextlib import closing

from kernspec.fuzzing.lanes import Lane, Process
from kernspec.fuzzing.protocol import BEGUN, Batch, Single
from kernspec.fuzzing.results import Setup

CASES = 600
# What --test-file can say, without the inputs that crash 0.3.38.
WHERE = (
    "logit_softcap == 0 and sequences == 1 and nb < 1024 and kv_rows == 0 and n_kv_max == 0"
    " and sinks == 0 and mask == 1 and not (q_view or k_view or v_view or v_is_view_of_k)"
    " and hsk in (64, 128, 256) and prec == f32"
)


def main(library, program):
    points, receive = [], Process.receive

    def overhear(process, seconds):
        kind, content = receive(process, seconds)
        points.extend([content[1:3]] if kind == BEGUN else ())
        return kind, content

    Process.receive = overhear
    with closing(Lane(Setup(ggml_lib=library, ops=("FLASH_ATTN_EXT",), where=WHERE))) as lane:
        began, number = time.perf_counter(), 0
        while len(points) < CASES:
            lane.run(Batch(number, 0, 600, CASES - len(points), (), frozenset(), 600))
            number += 1
        ours, device = time.perf_counter() - began, lane.machine().backend
        lines = [lane.run(Single(*each, runs=False)).test_file_line for each in points]
    with tempfile.NamedTemporaryFile("w") as file:
        print(*lines, sep="\n", file=file, flush=True)
        began = time.perf_counter()
        command = [program, "test", "-b", device, "--test-file", file.name]
        output = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
        theirs = time.perf_counter() - began
    print(f"{len(lines)} cases, start-up included: ours {ours:.1f} s, theirs {theirs:.1f} s")
    print(*(line.strip() for line in output.splitlines() if "tests passed" in line))


if __name__ == "__main__":
    main(*sys.argv[1:])
