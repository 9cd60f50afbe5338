"""How mat-vec is tuned for each architecture. Only sm_90's row was measured."""

from attrs import frozen

from kernspec.spec.architectures import KIB, Architecture
from kernspec.spec.formats import Q4_K, BlockFormat


@frozen
class DotTuning:
    warps: int  # a block
    steps: int  # of the K loop that are unrolled, with their loads ahead of a scheduling barrier
    packed: bool  # whether activations become q8_1_x4, which allows 128-bit loads
    wave64: bool = False  # on a card whose default is 32


@frozen
class MmaTuning:
    warps: int  # most in a block
    resident_warps: int  # wanted on a multiprocessor
    stages: int  # most slots in a warp's ring
    tiles: int  # most in a block
    prefetch: int = 0  # bytes that each multiprocessor asks for while the previous launch ends


NVIDIA_DOT = DotTuning(warps=4, steps=2, packed=True)
AMD_DOT = DotTuning(warps=4, steps=2, packed=False)
# The settings that were reported to be fastest for q4_K on that card.
Q4_K_DOT = {"gfx1151": DotTuning(warps=2, steps=4, packed=True, wave64=True)}

AMPERE_MMA = MmaTuning(warps=8, resident_warps=8, stages=3, tiles=6)
MMA = {"sm_90": MmaTuning(warps=16, resident_warps=16, stages=3, tiles=12, prefetch=64 * KIB)}


def dot_tuning(architecture: Architecture, weights: BlockFormat) -> DotTuning:
    usual = NVIDIA_DOT if architecture.vendor == "cuda" else AMD_DOT
    return Q4_K_DOT.get(architecture.name, usual) if weights is Q4_K else usual


def mma_tuning(architecture: Architecture) -> MmaTuning:
    return MMA.get(architecture.name, AMPERE_MMA)
