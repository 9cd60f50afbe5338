// Mat-vec on tensor cores, from sm_80 on. One product serves 1 to 8 columns at the same cost.
//
// The warps of a block take turns along the rows, a span each. A warp keeps its span of the
// activations in registers while it goes down the block's rows in tiles of 16. Both arrive through
// a ring of slots that is the warp's own, so warps meet only once, to add their sums.
// With a gate, a tile is 8 rows of the weights over the same 8 rows of the gate.
#include "encode.cuh"
#include "matvec/span.cuh"
#include "matvec/staging.cuh"

namespace kernspec {

constexpr int MOST_WARPS = 16, TILE = 16, HALF_TILE = STAGED_ROWS;

// Turns a slot's one or two columns of f32 into q8_1_x4, in place.
DEVICE void quantize_in_place(u8* slot, int columns) {
    using A = q8_1_x4;
    const int first = lane_index() * SHARE;
    NO_UNROLL for (int column = 0; column < columns; ++column) {
        float x[SHARE];
        UNROLL for (int i = 0; i < SHARE; i += 4) {
            const Floats4 four = load<Floats4>(slot + column * SPAN_SIZE<f32> + (first + i) * f32::size);
            UNROLL for (int j = 0; j < 4; ++j) x[i + j] = four.at[j];
        }
        const Fitted fitted = fit_signed_bytes<q8_0>(x);  // the same codes and scale, with no sum
        Vector<i8, SHARE> codes;
        UNROLL for (int i = 0; i < SHARE; ++i) codes.at[i] = fitted.codes[i];
        sync_warp();
        u8* row = slot + column * SPAN_SIZE<A>;
        store(row + code_offset<A>(first), codes);
        if (first % A::group == 0) A::Scale::write(row + block_offset<A>(first), first % A::values / A::group, to_half(fitted.scale));
    }
    sync_warp();
}

// A warp's work in order: for each of its spans, the activations (tile -1) and then each tile.
struct Cursor {
    int span, tile = -1, slot = 0;

    template <int STAGES> DEVICE void advance(int tiles, int warps) {
        slot = slot == STAGES - 1 ? 0 : slot + 1;
        if (++tile == tiles) tile = -1, span += warps;
    }
};

// `partial` has a sum for each warp, column and row of a tile, in that order.
DEVICE void write_sums(const MatVec& p, const Product& product, const float* partial, int tiles, int first_row, int rows) {
    const int warp_pitch = p.columns * tiles * TILE;
    NO_UNROLL for (int index = thread_x(); index < rows * p.columns; index += threads_x()) {
        const int column = u32(index) / rows, row = index - column * rows;
        const float* sum = partial + column * tiles * TILE + (p.gate ? row + row / HALF_TILE * HALF_TILE : row);
        float value = 0.0f, gate = 0.0f;
        UNROLL for (int warp = 0; warp < MOST_WARPS; ++warp) {
            const bool exists = warp * WARP < threads_x();
            value += exists ? sum[warp * warp_pitch] : 0.0f;
            gate += exists && p.gate ? sum[warp * warp_pitch + HALF_TILE] : 0.0f;
        }
        write_result(p, product, column, first_row + row, p.gate ? gated(p.glu, value, gate) : value);
    }
}

// A is q8_1 or q8_1_x4, or f32 for up to two columns. Its rows are aligned to 16 bytes.
// ALIGNED: so are the spans of the weights.
template <class W, class A, bool ALIGNED, int STAGES> KERNEL(MOST_WARPS * WARP, 1) matvec_mma(MatVec p) {
    using Weights = Staging<SPAN_SIZE<W>, ALIGNED, true>;
    using Activations = Staging<SPAN_SIZE<A>, true, false>;
    constexpr int SLOT = TILE * Weights::PITCH;
    static_assert(SLOT >= 8 * SPAN_SIZE<q8_1_x4> && SLOT >= 2 * SPAN_SIZE<f32>);

    const int warps = threads_x() / WARP, warp = shuffle(warp_index(), 0);  // now known to be uniform
    const int g = lane_index() / 4, t = lane_index() % 4;
    const int first_row = block_x() * p.block_rows, rows = least(p.block_rows, p.rows - first_row);
    const int tile_rows = p.gate ? HALF_TILE : TILE, tiles = p.gate ? divide_up(rows, HALF_TILE) : divide_up(rows, TILE);

    if (p.prefetch_size && lane_index() == 0) {
        NO_UNROLL for (int row = first_row + warp; row < first_row + rows; row += warps) {
            prefetch(p.weights + i64(row) * p.row_stride, p.prefetch_size);
            if (p.gate) prefetch(p.gate + i64(row) * p.row_stride, p.prefetch_size);
        }
    }
    wait_for_previous_launch();
    const Product product = product_of(p);
    const Extent tensors[2] = {{p.weights, p.weights_size}, {p.gate ? p.gate : p.weights, p.weights_size}};
    const i64 start = i64(first_row) * p.row_stride;
    const u8* halves[2] = {product.weights + start, p.gate ? product.gate + start : product.weights + start + i64(HALF_TILE) * p.row_stride};
    const auto source = [&](const Cursor& at, int half) {
        return halves[half] + (u64(u32(at.tile * tile_rows)) * u32(p.row_stride) + u32(at.span * SPAN_SIZE<W>));
    };
    u8* ring = dynamic_shared<u8>(warp * STAGES * SLOT);
    float* partial = dynamic_shared<float>(warps * STAGES * SLOT);
    CopyQueue queue;
    Columns x = {};

    const auto fill = [&](const Cursor& at) {
        u8* slot = ring + at.slot * SLOT;
        const int values_left = p.length - at.span * SPAN;
        if (values_left <= 0) {
            let_next_launch_start();  // no sooner, or what it prefetches may be evicted unread
        } else if (at.tile < 0) {
            Activations::copy(queue, slot, product.x + at.span * SPAN_SIZE<A>, p.x_stride, p.columns, block_offset<A>(values_left),
                              {product.x, (p.columns - 1) * p.x_stride + block_offset<A>(p.length)});
        } else {
            UNROLL for (int half = 0; half < 2; ++half) {
                const int rows_left = rows - at.tile * tile_rows - (p.gate ? 0 : half * HALF_TILE);
                Weights::copy(queue, slot + half * HALF_TILE * Weights::PITCH, source(at, half), u32(p.row_stride), rows_left,
                              block_offset<W>(values_left), tensors[half]);
            }
        }
        queue.end_batch();
    };

    const auto use = [&](const Cursor& at) {
        u8* slot = ring + at.slot * SLOT;
        if (at.tile < 0) {
            if constexpr (!A::quantized) quantize_in_place(slot, p.columns);
            if constexpr (A::quantized) x.read<A, W::Pairs::present>(slot);
            else x.read<q8_1_x4, W::Pairs::present>(slot);
            return;
        }
        const u8* tile[2];
        UNROLL for (int half = 0; half < 2; ++half) {
            tile[half] = slot + (half * HALF_TILE + g) * Weights::PITCH + Weights::skew(source(at, half) + i64(g) * p.row_stride);
        }
        float sums[4] = {};
        multiply_span<W, ALIGNED>(sums, tile, x);
        float* own = partial + ((warp * p.columns + 2 * t) * tiles + at.tile) * TILE + g;
        UNROLL for (int i = 0; i < 4; ++i) {
            float* sum = own + i % 2 * tiles * TILE + i / 2 * HALF_TILE;
            if (2 * t + i % 2 < p.columns) *sum = at.span == warp ? sums[i] : *sum + sums[i];
        }
    };

    Cursor filling = {warp}, at = {warp};
    NO_UNROLL for (int ahead = 0; at.span * SPAN < p.length;) {
        fill(filling);
        filling.advance<STAGES>(tiles, warps);
        if (ahead < STAGES - 1) {
            ++ahead;
            continue;
        }
        queue.wait<STAGES - 1>();
        sync_warp();
        use(at);
        sync_warp();
        at.advance<STAGES>(tiles, warps);
    }
    sync_block();
    write_sums(p, product, partial, tiles, first_row, rows);
}

}  // namespace kernspec
