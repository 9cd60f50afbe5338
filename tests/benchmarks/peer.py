"""The fuzzer's workers beside test-backend-ops, on the attention cases of its own list.

Usage: python -m tests.benchmarks.peer GGML_LIB PATH_OF_TEST_BACKEND_OPS [WORKERS [PATTERN]]

The pattern is test-backend-ops' -p. Only the cases that the backend supports count. Our guard
pages precede the buffers: some releases read past their masks, and a fault would cost a worker.
"""

import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from kernspec.fuzzing.domain import domains_for
from kernspec.fuzzing.lanes import Lane
from kernspec.fuzzing.protocol import Single
from kernspec.fuzzing.results import Setup
from kernspec.proofs.ggml.names import MAIN_KERNEL
from kernspec.spec.errors import InputError

OP = "FLASH_ATTN_EXT"


def theirs(program, mode, *options):
    command = [program, mode, "-o", OP, *options]
    return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout


def points_of(domain, listing):
    for case in re.findall(rf"({OP}\(.*\)): \S*(?<!NOT )SUPPORTED", listing):
        try:
            yield domain.point(case, 0) | {"backwards": 1}
        except InputError as error:
            print(f"left out of ours: {error}", file=sys.stderr)


def ours(setup, points):
    with closing(Lane(setup)) as lane:
        return [lane.run(Single(OP, point)) for point in points]


def main(library, program, workers="1", pattern=""):
    setup, count = Setup(ggml_lib=library, ops=(OP,)), int(workers)
    with closing(Lane(setup)) as lane:
        machine = lane.machine()
    options = ["-b", machine.backend, *["-p", pattern] * bool(pattern)]
    points = list(points_of(domains_for(setup, machine)[OP], theirs(program, "support", *options)))
    began = time.perf_counter()
    with ThreadPoolExecutor(count) as pool:
        shares = pool.map(ours, [setup] * count, (points[at::count] for at in range(count)))
        tallies = [each for share in shares for each in share]
    seconds, cases = time.perf_counter() - began, sum(each.cases for each in tallies)
    kernels = {name for each in tallies for name in each.kernels if MAIN_KERNEL.match(name)}
    print(f"ours: {cases} cases in {seconds:.1f} s, on {len(kernels)} attention instances")
    print(*{cause for each in tallies for cause in each.failures}, sep="\n", flush=True)
    began = time.perf_counter()
    output = theirs(program, "test", *options, *["-j", workers] * (count > 1))
    passed = re.findall(r"\d+/\d+ tests passed", output)
    print(f"theirs: {', '.join(passed)} in {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
