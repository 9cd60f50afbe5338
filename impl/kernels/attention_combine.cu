// Joins the partial results of attention that was split along the keys.
#include "attention/rows.cuh"

namespace kernspec {

// A weighted sum of values over some of the keys.
struct Partial {
    Softmax softmax;
    Strip strip = {};

    DEVICE void add(const Partial& other) {
        const float mine = softmax.raise(other.softmax.reference);
        const float theirs = softmax.weight(other.softmax.reference);
        softmax.sum += theirs * other.softmax.sum;
        UNROLL for (int i = 0; i < SHARE; ++i) {
            strip.at[i] = mine * strip.at[i] + theirs * other.strip.at[i];
        }
    }
};

// A team of warps takes one strip of one row, and its members share out the splits. The grid is
// (rows / teams in a block, strips).
template <class V, int SIZE, int WARPS, int TEAM>
KERNEL(WARPS * WARP, 1) attention_combine(const CombineArguments a) {
    constexpr int BATCH = 8;  // splits whose loads are in flight together
    const int member = warp_index() % TEAM, strip = block_y();
    const i64 wanted = i64(block_x()) * (WARPS / TEAM) + warp_index() / TEAM;
    const i64 row = least(wanted, a.rows - 1);
    const int head = a.sinks ? row % a.heads : 0;
    let_next_launch_start();
    wait_for_previous_launch();

    const float sink = sink_of(a, head);
    Partial total;
    for (int first = member; first < a.splits; first += BATCH * TEAM) {
        Partial batch[BATCH];
        UNROLL for (int turn = 0; turn < BATCH; ++turn) {
            const int split = first + turn * TEAM;
            if (split >= a.splits) continue;
            const i64 index = row * a.splits + split;
            const Floats2 softmax = a.partial_softmax[index];
            batch[turn].softmax = {softmax.at[0], softmax.at[1]};
            if (share_of(strip) < SIZE) batch[turn].strip = load<Strip>(a.partial_values + index * SIZE + share_of(strip));
        }
        UNROLL for (int turn = 0; turn < BATCH; ++turn) total.add(batch[turn]);
    }

    if constexpr (TEAM > 1) {
        Partial* totals = dynamic_shared<Partial>();
        totals[thread_x()] = total;
        sync_block();
        if (member != 0) return;
        UNROLL for (int other = 1; other < TEAM; ++other) total.add(totals[thread_x() + other * WARP]);
    }
    if (wanted != row) return;
    write_output<V, SIZE>(a.out + row * SIZE, strip, total.strip, final_factor(total.softmax, sink));
}

}  // namespace kernspec
