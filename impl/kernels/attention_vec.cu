// Attention for a few rows, which decodes K and V in registers, straight from global memory.
#include "attention/pairs.cuh"
#include "attention/portable.cuh"
#include "decode.cuh"

namespace kernspec {

// A decoder has
//   Key     8 values of a key, which `dot` multiplies with the same part of a query
//   Values  4 values of each of two keys, which `add` weighs and adds to 4 sums
// and says where `put` stores a value of a query, and where among the sums a value ends up.

// To f32, with no half arithmetic, which some cards lack or are slow at.
template <class K, class V, int SIZE, int K_ALIGNMENT> struct ManualDecoder {
    using Query = float;
    static DEVICE void put(Query* query, int position, float value) { query[position] = value; }
    static DEVICE int place_of(int position) { return position; }

    struct Key {
        float at[8];
        DEVICE Key(const u8* row, int part) { decode<K>(row, 8 * part, at); }
        DEVICE float dot(const Query* query, float sum) const {
            UNROLL for (int i = 0; i < 8; ++i) sum = multiply_add(at[i], query[i], sum);
            return sum;
        }
    };
    struct Values {
        float first[4], second[4];
        DEVICE Values(const u8* row, const u8* other_row, int piece) {
            decode<V>(row, 4 * piece, first);
            decode<V>(other_row, 4 * piece, second);
        }
        DEVICE void add(Floats2 weights, float (&sums)[4]) const {
            UNROLL for (int i = 0; i < 4; ++i) sums[i] += weights.at[0] * first[i] + weights.at[1] * second[i];
        }
    };
};

// To pairs of halves, for cards that multiply two of them and add in f32 with one instruction.
template <class K, class V, int SIZE, int K_ALIGNMENT> struct Dot2Decoder {
    using Query = half;
    static DEVICE void put(Query* query, int position, float value) {
        const int slot = slot_of<K>(position), piece = slot % 8;
        query[slot / UNIT * UNIT + piece / 2 * 8 + slot % UNIT / 8 * 2 + piece % 2] = to_half(value);
    }
    static DEVICE int place_of(int position) {
        const int slot = slot_of<V>(position);
        return slot / UNIT * UNIT + slot % 8 * 4 + slot % UNIT / 8;
    }

    struct Key {
        half2 at[4];
        DEVICE Key(const u8* row, u32 part) {
            // Only f16 and bf16 have all their units aligned alike.
            const Along<K::quantized ? 2 : K_ALIGNMENT> pieces{row, part % 4 * 2};
            expand<K>(read_pairs<K, SIZE>(pieces, part / 4), at);
        }
        DEVICE float dot(const Query* query, float sum) const {
            const auto pairs = load<Vector<half2, 4>>(query);
            UNROLL for (int i = 0; i < 4; ++i) sum = dot2(at[i], pairs.at[i], sum);
            return sum;
        }
    };
    struct Values {
        half2 at[4];
        DEVICE Values(const u8* row, const u8* other_row, u32 piece) {
            expand<V>(read_pairs<V, SIZE>(Across{row, other_row, piece % 8}, piece / 8), at);
        }
        DEVICE void add(Floats2 weights, float (&sums)[4]) const {
            const half2 pair = to_half2(weights.at[0], weights.at[1]);
            UNROLL for (int i = 0; i < 4; ++i) sums[i] = dot2(at[i], pair, sums[i]);
        }
    };
};

template <class Decoder, class K, int SIZE, int BLOCK_ROWS> struct VecProducts {
    static constexpr int ROWS = BLOCK_ROWS, KEYS = 128;
    static constexpr int TEAM = 8;                              // lanes that share a key
    static constexpr int PIECES = SIZE / 4;                     // threads that share a pair of values
    static constexpr int PAIRS = PORTABLE_THREADS / PIECES;  // pairs of values taken at once

    // impl/dispatch/attention_portable.py adds up the same sizes.
    struct Shared {
        union alignas(16) {
            typename Decoder::Query queries[ROWS][SIZE];
            float sums[PAIRS][ROWS][SIZE];
        };
        Weights<ROWS, KEYS> weights;
    };

    const Work<ROWS, KEYS>& work;
    Shared& shared;
    const int piece = thread_x() % PIECES, pair = thread_x() / PIECES;
    float sums[ROWS][4] = {};

    DEVICE void take_queries() const {
        Queries<K, SIZE, ROWS, PORTABLE_WARPS>(work).template hand_over<SIZE>(
            [&](int row, int position, float value) { Decoder::put(shared.queries[row], position, value); });
    }

    // Keys past the end read the last one again.
    DEVICE int clamped(int key) const { return least(key, work.a.keys - 1); }

    DEVICE void multiply_keys(int first_key) const {
        const int member = thread_x() % TEAM;
        for (int key = thread_x() / TEAM; key < KEYS; key += PORTABLE_THREADS / TEAM) {
            const u8* stored = work.a.k + work.key_offset(clamped(first_key + key));
            float dots[ROWS] = {};
            UNROLL for (int turn = 0; turn < SIZE / 8 / TEAM; ++turn) {
                const int part = turn * TEAM + member;
                const typename Decoder::Key decoded(stored, part);
                UNROLL for (int row = 0; row < ROWS; ++row) dots[row] = decoded.dot(shared.queries[row] + 8 * part, dots[row]);
            }
            UNROLL for (int row = 0; row < ROWS; ++row) {
                const float dot = warp_sum<TEAM>(dots[row]);
                if (member == 0) shared.weights.at[row][key] = dot;
            }
        }
    }

    DEVICE void multiply_values(int first_key) {
        if (pair >= PAIRS) return;
        UNROLL for (int i = 0; i < 4 * ROWS; ++i) sums[i / 4][i % 4] *= shared.weights.factors[i / 4];
        const auto stored = [&](int key) { return work.a.v + work.value_offset(clamped(first_key + key)); };
        _Pragma("unroll 4") for (int key = 2 * pair; key < KEYS; key += 2 * PAIRS) {
            const typename Decoder::Values decoded(stored(key), stored(key + 1), piece);
            UNROLL for (int row = 0; row < ROWS; ++row) decoded.add(load<Floats2>(&shared.weights.at[row][key]), sums[row]);
        }
    }

    DEVICE void gather() const {
        if (pair >= PAIRS) return;
        UNROLL for (int i = 0; i < 4 * ROWS; ++i) shared.sums[pair][i / 4][4 * piece + i % 4] = sums[i / 4][i % 4];
    }

    DEVICE float sum(int row, int position) const {
        float total = 0.0f;
        UNROLL for (int i = 0; i < PAIRS; ++i) total += shared.sums[i][row][Decoder::place_of(position)];
        return total;
    }
};

template <class K, class V, int SIZE, int K_ALIGNMENT, bool CAPPED, int ROWS, int SHARED_BYTES>
KERNEL(PORTABLE_THREADS, 2) attention_vec(const AttentionArguments a) {
    static_assert(SIZE % 64 == 0 && SIZE <= 256);
    const auto run = [&](auto decoder) {
        using Products = VecProducts<decltype(decoder), K, SIZE, ROWS>;
        static_assert(sizeof(typename Products::Shared) == SHARED_BYTES);
        attend<V, SIZE, CAPPED, Products>(a);
    };
    if constexpr (HAS_DOT2) run(Dot2Decoder<K, V, SIZE, K_ALIGNMENT>{});
    else run(ManualDecoder<K, V, SIZE, K_ALIGNMENT>{});
}

}  // namespace kernspec
