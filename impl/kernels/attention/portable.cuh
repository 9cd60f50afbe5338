// The loop over tiles of keys that VEC and TILE share. They differ in how they multiply.
#pragma once

#include "attention/rows.cuh"

namespace kernspec {

constexpr int PORTABLE_THREADS = 256, PORTABLE_WARPS = PORTABLE_THREADS / WARP;

// What the two products of a tile hand to each other.
template <int ROWS, int KEYS> struct alignas(16) Weights {
    float at[ROWS][KEYS + 4];  // dot products, which become weights; 4 more avoids conflicts
    Floats2 softmax[ROWS];     // the reference and the sum
    float factors[ROWS];       // on what each row has summed before this tile
};

// `Products` has
//   ROWS, KEYS, Shared        its shared memory holds `weights`
//   take_queries()
//   multiply_keys(first)      writes a dot product for every row and key of the tile
//   multiply_values(first)    rescales its sums by the factors, and adds the weighted values
//   gather(), sum(row, i)     leaves its sums in shared memory, and reads them
// Keys past the end get a weight of 0.
template <class V, int V_SIZE, bool CAPPED, class Products> DEVICE void attend(const AttentionArguments& a) {
    constexpr int ROWS = Products::ROWS, KEYS = Products::KEYS, OWN_KEYS = (KEYS + WARP - 1) / WARP;
    const Work<ROWS, KEYS> work(a);
    const Logits<CAPPED> logits(a);
    auto& shared = *dynamic_shared<typename Products::Shared>();
    auto& weights = shared.weights;
    Products products{work, shared};

    const auto weigh_row = [&](int index, int first_key) {
        const Row row = work.row(index);
        const float slope = mask_slope(a, row.head);
        float own[OWN_KEYS], most = -infinity();
        UNROLL for (int i = 0; i < OWN_KEYS; ++i) {
            const int key = i * WARP + lane_index();
            own[i] = -infinity();
            if (key >= least(KEYS, a.keys - first_key)) continue;
            const i64 offset = work.mask_offset(row) + 2 * i64(first_key + key);
            own[i] = logits.of(weights.at[index][key], 0.0f, a.mask ? load<half>(a.mask + offset) : half{0}, slope);
            most = maximum(most, own[i]);
        }
        Softmax softmax{weights.softmax[index].at[0], weights.softmax[index].at[1]};
        const float factor = softmax.raise(warp_max(most));
        float sum = 0.0f;
        UNROLL for (int i = 0; i < OWN_KEYS; ++i) {
            const float weight = softmax.weight(own[i]);
            if (const int key = i * WARP + lane_index(); key < KEYS) weights.at[index][key] = weight;
            sum += weight;
        }
        softmax.sum += warp_sum(sum);
        sync_warp();
        if (lane_index() == 0) {
            weights.softmax[index] = {softmax.reference, softmax.sum};
            weights.factors[index] = factor;
        }
    };

    products.take_queries();
    if (thread_x() < ROWS) weights.softmax[thread_x()] = {Softmax{}.reference, 0.0f};
    for (int first_key = work.first_key(); first_key < a.keys; first_key += work.key_step()) {
        sync_block();
        products.multiply_keys(first_key);
        sync_block();
        for (int row = warp_index(); row < ROWS; row += PORTABLE_WARPS) weigh_row(row, first_key);
        sync_block();
        products.multiply_values(first_key);
    }
    sync_block();
    products.gather();
    sync_block();
    write_rows<V, V_SIZE, ROWS, PORTABLE_WARPS>(
        work, [&](int row) { return Softmax{weights.softmax[row].at[0], weights.softmax[row].at[1]}; },
        [&](int row, int position) { return products.sum(row, position); });
}

}  // namespace kernspec
