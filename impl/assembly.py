"""What a kernel takes of an AMD multiprocessor, read from the compiler's assembly."""

import re
from typing import NamedTuple

from kernspec.impl.clang import CompileError
from kernspec.impl.dispatch.interface import divide_up, round_up
from kernspec.spec.architectures import Architecture

# A multiprocessor is a compute unit up to CDNA, and a workgroup processor, two of them, on RDNA.
SIMDS = 4
BARRIERS = 16  # a compute unit; a block of several waves takes one
SHARED_GRANULE = 512  # bytes
FIELDS = (  # of the code object's metadata, in the order of `Usage`
    *("vgpr_count", "sgpr_count", "vgpr_spill_count", "private_segment_fixed_size"),
    *("group_segment_fixed_size", "wavefront_size"),
)


class Usage(NamedTuple):
    vector_registers: int
    scalar_registers: int
    spilled_registers: int
    scratch: int  # bytes a thread
    static_shared: int  # bytes
    warp_size: int
    waves: int  # that fit one SIMD

    def blocks(self, card: Architecture, threads: int, dynamic_shared: int) -> int:
        """That fit a multiprocessor."""
        units, own = 2 if card.major >= 10 else 1, divide_up(threads, self.warp_size)
        shared = round_up(self.static_shared + dynamic_shared, SHARED_GRANULE)
        if shared > card.shared_most:
            return 0
        limits = [SIMDS * self.waves // own, *[units * BARRIERS] * (own > 1)]
        return min(*limits, units * card.shared_most // max(shared, 1))


class Assembly(NamedTuple):
    text: str
    symbol: str  # of the kernel

    def after(self, label: str) -> str:
        return self.text.partition(f"\n{label}:")[2]

    def usage(self) -> Usage:
        entries = self.text.rpartition("amdhsa.kernels:")[2].split("\n  - ")
        named = re.compile(rf"\n    \.name: +{re.escape(self.symbol)}\n")
        if (metadata := next(filter(named.search, entries), None)) is None:
            raise CompileError("the device side has no such kernel")
        needed = [self.symbol]
        for symbol in needed:
            if not (code := self.after(symbol)):
                raise CompileError(f"it needs {symbol}, which has no stand-in")
            mentioned = re.findall(r"([\w.$]+)@(?:gotpc)?rel32@lo", code.partition(".size\t")[0])
            needed += (each for each in dict.fromkeys(mentioned) if each not in needed)
        facts = dict(re.findall(r"(?m)\.(\w+): +(\d+)$", metadata))
        if (
            waves := re.search(r"; Occupancy: (\d*)", self.after(self.symbol))
        ) is None or not waves[1]:
            raise CompileError("the compiler does not tell its occupancy")
        return Usage(*(int(each) for each in (*map(facts.__getitem__, FIELDS), waves[1])))
