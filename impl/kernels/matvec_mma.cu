// Mat-vec on tensor cores, from sm_80 on. One product serves 1 to 8 columns at the same cost.
//
// The warps of a block take turns along the rows, a span each. A warp keeps its span of the
// activations in registers while it goes down the block's rows in tiles of 16. Both arrive through
// a ring of slots that is the warp's own, so warps meet only once, to add their sums.
// With a gate, a tile is 8 rows of the weights over the same 8 rows of the gate.
#include "encode.cuh"
#include "matvec/span.cuh"
#include "platform/copies.cuh"

namespace kernspec {

constexpr int MOST_WARPS = 16, TILE = 16, HALF_TILE = 8;

// Rows that may start at any even address are copied as the aligned chunks around them.
template <class W, bool ALIGNED> struct Slot {
    static constexpr int CHUNKS = divide_up(SPAN_SIZE<W> + (ALIGNED ? 0 : CHUNK - 2), CHUNK);
    static constexpr int PITCH = (CHUNKS | 1) * CHUNK;  // odd, which spreads rows over the banks
    static constexpr int SIZE = TILE * PITCH;
    static_assert(SIZE >= 8 * SPAN_SIZE<q8_1_x4> && SIZE >= 2 * SPAN_SIZE<f32>);
};

template <bool ALIGNED> DEVICE int skew_of(const u8* address) { return ALIGNED ? 0 : u32(u64(address)) % CHUNK; }

// Up to ROWS rows, of which `size` bytes are left. What lies beyond becomes zeros, unless the
// caller knows the span to be WHOLE. Nothing below `lowest` is read.
template <int ROWS, int CHUNKS, int PITCH, bool ALIGNED, bool WHOLE, class Stride>
DEVICE void copy_rows(CopyQueue& queue, u8* to, const u8* from, Stride stride, int rows, int size, const u8* lowest) {
    UNROLL for (int pass = 0; pass < divide_up(ROWS * CHUNKS, WARP); ++pass) {
        const u32 index = pass * WARP + lane_index(), row = index / CHUNKS, chunk = index % CHUNKS * CHUNK;
        if (int(row) >= least(rows, ROWS)) continue;
        const u8* start = from + i64(int(row)) * stride;
        const int offset = chunk - skew_of<ALIGNED>(start), left = greatest(0, least(CHUNK, size - offset));
        u8* target = to + row * PITCH + chunk;
        if (!ALIGNED && start + offset < lowest) store(target, load_part(start + offset, -offset, left));
        else if (WHOLE) queue.start(target, start + offset);
        else queue.start(target, start + offset, left);
    }
}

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

// A is q8_1 or q8_1_x4, or f32 for up to two columns. Its rows are aligned to 16 bytes.
// ALIGNED: so are the spans of the weights.
template <class W, class A, bool ALIGNED, int STAGES> KERNEL(MOST_WARPS * WARP, 1) matvec_mma(MatVec p) {
    using S = Slot<W, ALIGNED>;
    const int warps = threads_x() / WARP, warp = shuffle(warp_index(), 0);  // now known to be uniform
    const int g = lane_index() / 4, t = lane_index() % 4;
    const int first_row = block_x() * p.block_rows, rows = least(p.block_rows, p.rows - first_row);
    const int tile_rows = p.gate ? HALF_TILE : TILE, tiles = p.gate ? divide_up(rows, HALF_TILE) : divide_up(rows, TILE);
    const int spans = divide_up(p.length, SPAN);
    const i64 start = i64(first_row) * p.row_stride;

    if (p.prefetch_size && lane_index() == 0) {
        NO_UNROLL for (int row = warp; row < rows; row += warps) {
            prefetch(p.weights + start + i64(row) * p.row_stride, p.prefetch_size);
            if (p.gate) prefetch(p.gate + start + i64(row) * p.row_stride, p.prefetch_size);
        }
    }
    wait_for_previous_launch();
    const Product product = product_of(p);
    const u8* halves[2] = {product.weights + start, p.gate ? product.gate + start : product.weights + start + i64(HALF_TILE) * p.row_stride};
    const auto source = [&](const Cursor& at, int half) {
        return halves[half] + i64(at.tile * tile_rows) * p.row_stride + at.span * SPAN_SIZE<W>;
    };

    u8* ring = dynamic_shared<u8>(warp * STAGES * S::SIZE);
    CopyQueue queue;
    Cursor loading = {warp};
    const auto load_next = [&] {
        u8* slot = ring + loading.slot * S::SIZE;
        const int values_left = p.length - loading.span * SPAN;
        if (values_left <= 0) {
            let_next_launch_start();
        } else if (loading.tile < 0) {
            copy_rows<A::quantized ? 8 : 2, SPAN_SIZE<A> / CHUNK, SPAN_SIZE<A>, true, W::values == SPAN>(
                queue, slot, product.x + loading.span * SPAN_SIZE<A>, p.x_stride, p.columns, block_offset<A>(values_left), nullptr);
        } else {
            UNROLL for (int half = 0; half < 2; ++half) {
                copy_rows<HALF_TILE, S::CHUNKS, S::PITCH, ALIGNED, ALIGNED && W::values == SPAN>(
                    queue, slot + half * HALF_TILE * S::PITCH, source(loading, half), p.row_stride,
                    rows - loading.tile * tile_rows - (p.gate ? 0 : half * HALF_TILE), block_offset<W>(values_left),
                    half && p.gate ? p.gate : p.weights);
            }
        }
        queue.end_batch();
        loading.advance<STAGES>(tiles, warps);
    };

    // For each warp and column, the sum of each row of each tile.
    float* partial = dynamic_shared<float>(warps * STAGES * S::SIZE);
    const int column_pitch = tiles * TILE, warp_pitch = p.columns * column_pitch;

    NO_UNROLL for (int stage = 0; stage < STAGES; ++stage) load_next();
    Columns x = {};
    NO_UNROLL for (Cursor at = {warp}; at.span < spans; at.advance<STAGES>(tiles, warps)) {
        u8* slot = ring + at.slot * S::SIZE;
        queue.wait<STAGES - 1>();
        sync_warp();
        if (at.tile >= 0) {
            const u8* tile[2];
            UNROLL for (int half = 0; half < 2; ++half) {
                tile[half] = slot + (half * HALF_TILE + g) * S::PITCH + skew_of<ALIGNED>(source(at, half) + i64(g) * p.row_stride);
            }
            float sums[4] = {};
            multiply_span<W, ALIGNED>(sums, tile, x);
            float* own = partial + warp * warp_pitch + 2 * t * column_pitch + at.tile * TILE + g;
            UNROLL for (int i = 0; i < 4; ++i) {
                float* sum = own + i % 2 * column_pitch + i / 2 * HALF_TILE;
                if (2 * t + i % 2 < p.columns) *sum = at.span == warp ? sums[i] : *sum + sums[i];
            }
        } else if constexpr (A::quantized) {
            x.read<A, W::Pairs::present>(slot);
        } else {
            quantize_in_place(slot, p.columns);
            x.read<q8_1_x4, W::Pairs::present>(slot);
        }
        sync_warp();
        load_next();
    }

    sync_block();
    NO_UNROLL for (int index = thread_x(); index < rows * p.columns; index += threads_x()) {
        const int column = u32(index) / rows, row = index - column * rows;
        const float* sum = partial + column * column_pitch + (p.gate ? row + row / HALF_TILE * HALF_TILE : row);
        float value = 0.0f, gate = 0.0f;
        for (int other = 0; other < warps; ++other) {
            value += sum[other * warp_pitch];
            if (p.gate) gate += sum[other * warp_pitch + HALF_TILE];
        }
        write_result(p, product, column, first_row + row, p.gate ? gated(p.glu, value, gate) : value);
    }
}

}  // namespace kernspec
