// The two ends of attention: reading queries, and writing results.
//
// A warp takes a strip of a row at a time, which is what turbo rotates as one.
#pragma once

#include "attention/softmax.cuh"
#include "rotation.cuh"

namespace kernspec {

constexpr int STRIP = 128;  // values
constexpr int SHARE = STRIP / WARP;  // consecutive values that a lane holds
using Strip = Vector<float, SHARE>;

// Where in a row this lane's share of a strip begins.
DEVICE int share_of(int strip) { return strip * STRIP + lane_index() * SHARE; }

// Warps take a block's rows in turn. What is known of a row is worked out once, by the lane with
// the number of its turn, and passed round.
template <int WARPS> DEVICE int row_in_turn(int turn) { return turn * WARPS + warp_index(); }

DEVICE i64 shuffle_offset(i64 offset, int from_lane) {
    return i64(u64(shuffle(u32(offset >> 32), from_lane)) << 32 | shuffle(u32(offset), from_lane));
}

// A block's queries on their way from global to shared memory. Fetching and storing are apart, so
// that a kernel can start other loads in between.
template <class K, int SIZE, int ROWS, int WARPS> struct Queries {
    static constexpr int STRIPS = (SIZE + STRIP - 1) / STRIP, TURNS = (ROWS + WARPS - 1) / WARPS;
    static_assert(TURNS <= WARP);
    Strip strips[TURNS][STRIPS] = {};

    template <class AnyWork> DEVICE explicit Queries(const AnyWork& work) {
        const AttentionArguments& a = work.a;
        const i64 offset = work.query_offset(work.row(row_in_turn<WARPS>(lane_index())));
        if ((u64(a.q) | a.q_sequence | a.q_head | a.q_query) % sizeof(Strip) == 0) fetch<SHARE>(a.q, offset);
        else fetch<1>(a.q, offset);
    }

    template <int WIDTH> DEVICE void fetch(const u8* q, i64 offset) {
        UNROLL for (int turn = 0; turn < TURNS; ++turn) {
            const float* query = reinterpret_cast<const float*>(q + shuffle_offset(offset, turn));
            UNROLL for (int i = 0; i < STRIPS * SHARE; i += WIDTH) {
                if (share_of(i / SHARE) >= SIZE) continue;
                const auto values = load<Vector<float, WIDTH>>(query + share_of(i / SHARE) + i % SHARE);
                UNROLL for (int j = 0; j < WIDTH; ++j) strips[turn][i / SHARE].at[i % SHARE + j] = values.at[j];
            }
        }
    }

    // Calls put(row, position, value) for positions below PADDED, with zeros from SIZE on.
    template <int PADDED, class Put> DEVICE void hand_over(Put put) {
        UNROLL for (int turn = 0; turn < TURNS; ++turn) {
            const int row = row_in_turn<WARPS>(turn);
            if (ROWS % WARPS != 0 && row >= ROWS) break;
            UNROLL for (int strip = 0; strip < STRIPS; ++strip) {
                if constexpr (K::rotated) rotate<K>(strips[turn][strip].at);
                if (share_of(strip) >= PADDED) break;
                UNROLL for (int i = 0; i < SHARE; ++i) put(row, share_of(strip) + i, strips[turn][strip].at[i]);
            }
        }
    }
};

// A head's sink as a logit. None weighs as much as a masked key.
template <class Arguments> DEVICE float sink_of(const Arguments& a, int head) {
    return a.sinks ? LOG2_E * a.sinks[head] : -infinity();
}

// From a row's weighted sums over all keys to its output. A fully masked row gives 0.
DEVICE float final_factor(Softmax softmax, float sink) {
    const float factor = softmax.raise(sink), sum = softmax.sum + softmax.weight(sink);
    return sum == 0.0f ? 0.0f : factor * fast_reciprocal(sum);
}

template <class V, int SIZE> DEVICE void write_output(float* row, int index, Strip strip, float factor) {
    if constexpr (V::rotated) unrotate<V>(strip.at);
    if (share_of(index) >= SIZE) return;
    UNROLL for (int i = 0; i < SHARE; ++i) strip.at[i] *= factor;
    float* out = row + share_of(index);
    if (u64(out) % sizeof(Strip) == 0) return store(out, strip);
    UNROLL for (int i = 0; i < SHARE; ++i) out[i] = strip.at[i];
}

// Writes a block's rows, as the output or as partial results, from softmax_of(row) and
// value_of(row, position).
template <class V, int SIZE, int ROWS, int WARPS, class AnyWork, class SoftmaxOf, class ValueOf>
DEVICE void write_rows(const AnyWork& work, SoftmaxOf softmax_of, ValueOf value_of) {
    const AttentionArguments& a = work.a;
    i64 own_place = 0;
    float own_factor = 0.0f;
    if (const int index = row_in_turn<WARPS>(lane_index()); index < work.rows) {
        const Row row = work.row(index);
        const Softmax softmax = softmax_of(index);
        own_place = work.output_row(row) * a.splits + work.split;
        if (a.splits > 1) a.partial_softmax[own_place] = {softmax.reference, softmax.sum};
        else own_factor = final_factor(softmax, sink_of(a, row.head));
    }
    _Pragma("unroll 4") for (int turn = 0; turn * WARPS < ROWS; ++turn) {
        const int index = row_in_turn<WARPS>(turn);
        const i64 start = shuffle_offset(own_place, turn) * SIZE;
        const float factor = shuffle(own_factor, turn);
        if (index >= work.rows) continue;
        UNROLL for (int strip = 0; strip * STRIP < SIZE; ++strip) {
            Strip sums = {};
            if (const int position = share_of(strip); position < SIZE) {
                UNROLL for (int i = 0; i < SHARE; ++i) sums.at[i] = value_of(index, position + i);
                if (a.splits > 1) store(a.partial_values + start + position, sums);
            }
            if (a.splits == 1) write_output<V, SIZE>(a.out + start, strip, sums, factor);
        }
    }
}

}  // namespace kernspec
