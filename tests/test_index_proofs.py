"""Indices that fit only by what a block adds up, or by what its host picks and tests."""

import pytest

from tests.example import SELECTOR, before
from tests.kernel_tree import at_entry, changed
from tests.test_footprint_proofs import BODY, FITS, ONLY_F16, numbered, outcomes_on

pytestmark = pytest.mark.xdist_group("index proofs")
ENTRY, SPLITS = "    __shared__ float sums", "K->ne[1] > 256 ? MOST_SPLITS : 1"
LAUNCH = "    Scratch parts"


def tally(
    writes="threadIdx.x == 0",
    waits="__syncthreads();",
    adds="threadIdx.x + threadIdx.y == 0",
    step=2048,
    weight=1,
):
    return f"""
    __shared__ int parts[2], total;
    if (threadIdx.x + threadIdx.y == 0) total = parts[0] = parts[1] = 0;
    __syncthreads();
    for (int at = 0; at < k.ne[1]; at += {step}) {{
        if ({writes}) parts[threadIdx.y] = __popc(k.data[at * k.nb[1]]);
        {waits}
        if ({adds}) {{
            int all = 0;
            for (int part = 0; part < 2; part++) all += parts[part] = 2 * parts[part] + 1;
            total += {weight} * all;
        }}
        __syncthreads();
    }}
    if (total < 9) out[0] = k.data[total];"""


PICKING = """
template <int enough, int more_waves, int to_beat> static int picked(int tiles, int most) {
    const int slots = ggml_cuda_info().multiprocessors;
    int pick = 1, fullest = 0, its_waves = 0;
    for (int count = 1; count <= most; count++) {
        const int waves = (tiles * count + slots - 1) / slots;
        const int fullness = 64 * tiles * count / (waves * slots);
        if (fullest >= enough && waves > its_waves + more_waves) break;
        if (fullness > fullest + to_beat) fullest = fullness, its_waves = waves, pick = count;
    }
    return pick;
}"""


def picking(enough=60, more_waves=0, to_beat=0):
    return f"picked<{enough}, {more_waves}, {to_beat}>(Q->ne[2] * Q->ne[3], K->ne[1] / 256)"


def only_if_uneven(share=48, otherwise="tiles"):
    return f"""
    const int tiles = (Q->ne[1] + 7) / 8 * Q->ne[2] * Q->ne[3];
    const int slots = ggml_cuda_info().multiprocessors, waves = (tiles + slots - 1) / slots;
    if (tiles % (64 * tiles / (waves * slots) < {share} ? slots : {otherwise}) == 0) return;"""


WIDE = "(((const unsigned *) k.data)[0] >> 1)"
WRAPPED = """
    __shared__ int own;
    if (threadIdx.x + threadIdx.y == 0) own = {};
    __syncthreads();
    const int at = own;
    out[0] = k.data[({}) % 2];"""
WRAPPING = """
    __shared__ int own;
    if (threadIdx.x + threadIdx.y == 0) own = 0;
    __syncthreads();
    for (int turn = 0, at = own; turn < 2; turn++, at = {}) out[0] = k.data[({}) % 2];"""

# Whether it has a proof, and the edit. One with none has a fault or a race.
EDITS = [
    (True, BODY, ""),
    (True, ENTRY, tally()),
    (False, ENTRY, tally(weight=1 << 16)),
    (False, ENTRY, tally(weight=1 << 8, step=8)),
    (False, ENTRY, tally(writes="threadIdx.x + threadIdx.y == 0")),
    (False, ENTRY, tally(writes="threadIdx.x == 0 && at < 4096")),
    (False, ENTRY, tally(writes="at < 4096) if (threadIdx.x == 0")),
    (False, ENTRY, tally(writes="threadIdx.x == 0 && k.data[0]")),
    (False, ENTRY, tally(waits="")),
    (False, ENTRY, tally(waits="if (at == 0) __syncthreads();")),
    (False, ENTRY, tally(waits="__syncwarp();")),
    (False, ENTRY, tally(adds="true")),
    (True, SPLITS, picking()),
    (False, SPLITS, picking(enough=65, to_beat=-1)),
    (False, SPLITS, picking(more_waves=1 << 16, to_beat=-1)),
    (True, LAUNCH, only_if_uneven()),
    (False, LAUNCH, only_if_uneven(share=64)),
    (False, LAUNCH, only_if_uneven(otherwise="7")),
    (False, ENTRY, WRAPPED.format(f"0u - 3u * {WIDE}", "at + 2147483000")),
    (False, ENTRY, WRAPPED.format(f"3u * {WIDE}", "at - 2147483000")),
    (False, ENTRY, WRAPPING.format(f"0u - 3u * {WIDE}", "at + 2147483000")),
    (False, ENTRY, WRAPPING.format(f"3u * {WIDE}", "at - 2147483000")),
]
BY_SPLITS = "out[0] = k.data[int(blockIdx.z) * int(gridDim.y) * 256 % 2];"
BY_TILES = (
    "if (edit >= 15 && edit <= 17) out[0] = k.data[int(blockIdx.x) * int(gridDim.z) * 64 % 2];"
)


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    tree = numbered(
        tmp_path_factory.mktemp("indices"),
        EDITS,
        ONLY_F16,
        at_entry(BY_SPLITS + BY_TILES),
        before(SELECTOR, "static Tensor described", PICKING),
        changed("    if (splits > 1) merge", "    if (false) merge"),
    )
    return outcomes_on(tree, [FITS])[FITS]


@pytest.mark.parametrize("at", range(len(EDITS)))
def test_only_a_sound_instance_is_proved(outcome, at):
    name = f"flash_attn_ext_rows<64, (ggml_type)1, {at}>"
    if EDITS[at][0]:
        assert name in outcome.proved - outcome.failures.keys()
    else:
        assert "may" in outcome.failures[name].reason
