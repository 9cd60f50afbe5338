// A small kernel with one mistake to choose, for tests of the CPU runner itself.
#include "platform.cuh"

namespace kernspec {

enum Mistake { NONE, NO_BARRIER, DIVERGES, LEAVES_A_SHUFFLE, READS_PAST, MISALIGNED, PAST_SHARED, PAST_ARRAY, STRAYS };

struct Probe { float* scratch; float* out; int mistake; };

// Each thread gives the sum over its warp of the reversed indices of the block, plus scratch[0].
KERNEL(128, 1) probe(Probe p) {
    SHARED float reversed[128];
    const int me = thread_x();
    reversed[127 - me + (p.mistake == PAST_ARRAY)] = me;
    dynamic_shared<float>()[me + (p.mistake == PAST_SHARED)] = me;
    if (p.mistake == DIVERGES && me >= 64) return;
    if (p.mistake != NO_BARRIER) sync_block();
    if (p.mistake == LEAVES_A_SHUFFLE && me == 5) return;
    float sum = warp_sum(reversed[me]);
    if (p.mistake == READS_PAST) sum += p.scratch[4];
    if (p.mistake == MISALIGNED) sum += load<Floats2>(p.scratch + 1).at[0];
    if (p.mistake == STRAYS) p.scratch[3] = 1;
    p.out[me] = sum + p.scratch[0];
}

}  // namespace kernspec
