"""The floor: a kernel that only reads as many bytes as the op must."""

import cupy
import numpy as np

from kernspec.benchmark.problems import Copies
from kernspec.benchmark.results import Timing
from kernspec.benchmark.timing import Replay, captured, timed
from kernspec.impl.dispatch.interface import divide_up

THREADS, LOADS = 256, 4  # loads of 16 bytes that a thread has in flight
BLOCKS_A_MULTIPROCESSOR = (4, 8, 1024)  # the best counts
READ = cupy.RawKernel(
    f"""
extern "C" __global__ void read_all(const uint4* data, long long count, unsigned* sink) {{
    unsigned folded = 0;
    for (long long first = blockIdx.x * {THREADS * LOADS}LL + threadIdx.x; first < count;
         first += gridDim.x * {THREADS * LOADS}LL) {{
        uint4 words[{LOADS}] = {{}};
        for (int i = 0; i < {LOADS}; ++i)
            if (first + i * {THREADS} < count) words[i] = data[first + i * {THREADS}];
        for (const uint4& word : words) folded ^= word.x ^ word.y ^ word.z ^ word.w;
    }}
    if (folded == 0x9e3779b9) *sink = folded;  // keeps the loads, and almost never writes
}}""",
    "read_all",
)


def floor_of(copies: Copies) -> Timing:
    sink, count = cupy.empty(1, np.uint32), copies.read // 16
    rows = [copies.memory[at % len(copies.memory)] for at in range(copies.count)]
    multiprocessors = cupy.cuda.Device().attributes["MultiProcessorCount"]
    needed = divide_up(count, THREADS * LOADS)
    READ.compile()

    def with_grid(blocks: int) -> Timing:
        def calls() -> None:
            for row in rows:
                READ((blocks,), (THREADS,), (row, np.int64(count), sink))

        return timed(Replay(captured(calls), len(rows)))

    grids = {min(needed, each * multiprocessors) for each in BLOCKS_A_MULTIPROCESSOR}
    return min(map(with_grid, grids), key=lambda timing: timing.microseconds)
