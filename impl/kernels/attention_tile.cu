// Attention for any head size and any number of rows, without tensor cores.
//
// K and V are decoded to f16 a slab at a time, into shared memory, where all of a block's rows use
// them. That slab is all the f16 scratch there is, whatever the number of keys and the head size.
#include "attention/portable.cuh"
#include "decode.cuh"

namespace kernspec {

template <class K, class V, int K_SIZE, int V_SIZE, int BLOCK_ROWS> struct TileProducts {
    static constexpr int ROWS = BLOCK_ROWS, KEYS = 64;
    static constexpr int SLAB = 64, V_SLABS = (V_SIZE + SLAB - 1) / SLAB;  // values of each key
    // Threads form a square. One takes every 16th row, and every 16th key or 4 values of a slab.
    static constexpr int SIDE = 16, OWN_ROWS = ROWS / SIDE, OWN_KEYS = KEYS / SIDE;
    using Eight = Vector<half2, 4>;

    // impl/dispatch/attention_portable.py adds up the same sizes. The 8 avoid bank conflicts.
    struct Shared {
        union alignas(16) {
            struct {
                half queries[ROWS][K_SIZE + 8], slab[KEYS][SLAB + 8];
            } loop;
            float sums[ROWS][V_SIZE];
        };
        Weights<ROWS, KEYS> weights;
    };

    const Work<ROWS, KEYS>& work;
    Shared& shared;
    const int down = thread_x() / SIDE, across = thread_x() % SIDE;
    float sums[V_SLABS][OWN_ROWS][4] = {};

    DEVICE void take_queries() const {
        Queries<K, K_SIZE, ROWS, PORTABLE_WARPS>(work).template hand_over<K_SIZE>(
            [&](int row, int position, float value) { shared.loop.queries[row][position] = to_half(value); });
    }

    // Values from `first` on of a tile's keys, with zeros past the end of either.
    template <class F, int SIZE> DEVICE void fill_slab(const u8* rows, i64 stride, int first_key, int first) const {
        if (first > 0) sync_block();
        UNROLL for (int turn = 0; turn < KEYS * SLAB / 8 / PORTABLE_THREADS; ++turn) {
            const int index = turn * PORTABLE_THREADS + thread_x();
            const int key = index / (SLAB / 8), position = index % (SLAB / 8) * 8;
            Eight eight = {};
            if (key < work.a.keys - first_key && first + position < SIZE) {
                decode<F>(rows + key * stride, first + position, eight.at);
            }
            store(&shared.loop.slab[key][position], eight);
        }
        sync_block();
    }

    DEVICE void multiply_keys(int first_key) const {
        float dots[OWN_ROWS][OWN_KEYS] = {};
        NO_UNROLL for (int first = 0; first < K_SIZE; first += SLAB) {
            fill_slab<K, K_SIZE>(work.a.k + work.key_offset(first_key), work.a.k_key, first_key, first);
            NO_UNROLL for (int position = 0; position < least(SLAB, K_SIZE - first); position += 8) {
                UNROLL for (int i = 0; i < OWN_ROWS * OWN_KEYS; ++i) {
                    const int row = i / OWN_KEYS, key = i % OWN_KEYS;
                    const auto q = load<Eight>(&shared.loop.queries[row * SIDE + down][first + position]);
                    const auto k = load<Eight>(&shared.loop.slab[key * SIDE + across][position]);
                    UNROLL for (int j = 0; j < 4; ++j) dots[row][key] = dot2(q.at[j], k.at[j], dots[row][key]);
                }
            }
        }
        UNROLL for (int i = 0; i < OWN_ROWS * OWN_KEYS; ++i) {
            const int row = i / OWN_KEYS, key = i % OWN_KEYS;
            shared.weights.at[row * SIDE + down][key * SIDE + across] = dots[row][key];
        }
    }

    DEVICE void multiply_values(int first_key) {
        UNROLL for (int slab = 0; slab < V_SLABS; ++slab) {
            fill_slab<V, V_SIZE>(work.a.v + work.value_offset(first_key), work.a.v_key, first_key, slab * SLAB);
            auto& own = sums[slab];
            UNROLL for (int i = 0; i < 4 * OWN_ROWS; ++i) own[i / 4][i % 4] *= shared.weights.factors[i / 4 * SIDE + down];
            NO_UNROLL for (int key = 0; key < KEYS; key += 4) {
                UNROLL for (int i = 0; i < 4 * OWN_ROWS; ++i) {
                    const int row = i / 4, step = i % 4;
                    const float weight = load<Floats4>(&shared.weights.at[row * SIDE + down][key]).at[step];
                    const auto values = load<Vector<half, 4>>(&shared.loop.slab[key + step][4 * across]);
                    UNROLL for (int j = 0; j < 4; ++j) own[row][j] = multiply_add(weight, to_float(values.at[j]), own[row][j]);
                }
            }
        }
    }

    DEVICE void gather() const {
        UNROLL for (int slab = 0; slab < V_SLABS; ++slab) {
            const int position = slab * SLAB + 4 * across;
            if (position >= V_SIZE) break;
            UNROLL for (int i = 0; i < 4 * OWN_ROWS; ++i) {
                shared.sums[i / 4 * SIDE + down][position + i % 4] = sums[slab][i / 4][i % 4];
            }
        }
    }

    DEVICE float sum(int row, int position) const { return shared.sums[row][position]; }
};

template <class K, class V, int K_SIZE, int V_SIZE, bool CAPPED, int ROWS, int SHARED_BYTES>
KERNEL(PORTABLE_THREADS, 2) attention_tile(const AttentionArguments a) {
    using Products = TileProducts<K, V, K_SIZE, V_SIZE, ROWS>;
    static_assert(sizeof(typename Products::Shared) == SHARED_BYTES);
    attend<V, V_SIZE, CAPPED, Products>(a);
}

}  // namespace kernspec
