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

// A block's queries on their way from global to shared memory. Fetching and storing are apart, so
// that a kernel can start other loads in between.
template <class K, int SIZE, int ROWS, int WARPS> struct Queries {
    static constexpr int STRIPS = (SIZE + STRIP - 1) / STRIP, TURNS = (ROWS + WARPS - 1) / WARPS;
    Strip strips[TURNS][STRIPS] = {};

    template <class AnyWork> DEVICE explicit Queries(const AnyWork& work) {
        const AttentionArguments& a = work.a;
        if ((u64(a.q) | a.q_sequence | a.q_head | a.q_query) % sizeof(Strip) == 0) fetch<SHARE>(work);
        else fetch<1>(work);
    }

    template <int WIDTH, class AnyWork> DEVICE void fetch(const AnyWork& work) {
        UNROLL for (int turn = 0; turn < TURNS; ++turn) {
            const float* query = work.query(work.row(turn * WARPS + warp_index()));
            UNROLL for (int strip = 0; strip < STRIPS; ++strip) {
                if (share_of(strip) >= SIZE) break;
                UNROLL for (int i = 0; i < SHARE; i += WIDTH) {
                    const auto values = load<Vector<float, WIDTH>>(query + share_of(strip) + i);
                    UNROLL for (int j = 0; j < WIDTH; ++j) strips[turn][strip].at[i + j] = values.at[j];
                }
            }
        }
    }

    // Calls put(row, position, value) for positions below PADDED, with zeros from SIZE on.
    template <int PADDED, class Put> DEVICE void hand_over(Put put) {
        UNROLL for (int turn = 0; turn < TURNS; ++turn) {
            const int row = turn * WARPS + warp_index();
            if (ROWS % WARPS != 0 && row >= ROWS) break;
            UNROLL for (int strip = 0; strip < STRIPS; ++strip) {
                if constexpr (K::rotated) rotate<K>(strips[turn][strip].at);
                if (share_of(strip) >= PADDED) break;
                UNROLL for (int i = 0; i < SHARE; ++i) put(row, share_of(strip) + i, strips[turn][strip].at[i]);
            }
        }
    }
};

// Writes a strip of the output from its weighted sum over all keys. A fully masked row gives 0.
template <class V, int SIZE, class Arguments>
DEVICE void finish(const Arguments& a, i64 row, int head, int index, Strip strip, Softmax softmax) {
    float factor = 1.0f;
    if (a.sinks) {
        const float sink = LOG2_E * a.sinks[head];
        factor = softmax.raise(sink);
        softmax.sum += softmax.weight(sink);
    }
    factor = softmax.sum == 0.0f ? 0.0f : factor * fast_reciprocal(softmax.sum);
    if constexpr (V::rotated) unrotate<V>(strip.at);
    if (share_of(index) >= SIZE) return;
    UNROLL for (int i = 0; i < SHARE; ++i) strip.at[i] *= factor;
    float* out = a.out + row * SIZE + share_of(index);
    if (u64(a.out) % sizeof(Strip) == 0) return store(out, strip);
    UNROLL for (int i = 0; i < SHARE; ++i) out[i] = strip.at[i];
}

// Writes a block's rows, as the output or as partial results, from softmax_of(row) and
// value_of(row, position).
template <class V, int SIZE, int WARPS, class AnyWork, class SoftmaxOf, class ValueOf>
DEVICE void write_rows(const AnyWork& work, SoftmaxOf softmax_of, ValueOf value_of) {
    const AttentionArguments& a = work.a;
    for (int index = warp_index(); index < work.rows; index += WARPS) {
        const Row row = work.row(index);
        const Softmax softmax = softmax_of(index);
        const i64 output_row = work.output_row(row), partial = output_row * a.splits + work.split;
        if (a.splits > 1 && lane_index() == 0) {
            a.partial_softmax[partial] = {softmax.reference, softmax.sum};
        }
        UNROLL for (int strip = 0; strip * STRIP < SIZE; ++strip) {
            Strip sums = {};
            if (const int position = share_of(strip); position < SIZE) {
                UNROLL for (int i = 0; i < SHARE; ++i) sums.at[i] = value_of(index, position + i);
                if (a.splits > 1) store(a.partial_values + partial * SIZE + position, sums);
            }
            if (a.splits == 1) finish<V, SIZE>(a, output_row, row.head, strip, sums, softmax);
        }
    }
}

}  // namespace kernspec
