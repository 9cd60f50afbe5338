// Between plain numbers and any declared format, over up to three strided axes of rows.
#include "decode.cuh"
#include "encode.cuh"

namespace kernspec {

constexpr int CONVERT_THREADS = 128;

struct Conversion {
    const u8* from;
    u8* to;
    i64 from_stride0, from_stride1, from_stride2;  // bytes, outermost first
    i64 to_stride0, to_stride1, to_stride2;
    int rows, count1, count2;  // rows in all, and the lengths of the two inner axes
    int length;                // values a row
    int lane_bits;             // 2^lane_bits consecutive threads of the grid work on one row
};

// A thread's SHARE values. One that lies past the end works on real ones, and stores nothing.
struct Share {
    const u8* from;
    u8* to;
    int first;
    bool real;
};

DEVICE Share share_of(const Conversion& c) {
    const i64 thread = i64(block_x()) * CONVERT_THREADS + thread_x();
    const i64 row = thread >> c.lane_bits;
    const int first = (int(thread & ((1 << c.lane_bits) - 1)) + (block_y() << c.lane_bits)) * SHARE;
    if (row >= c.rows || first >= c.length) return {c.from, c.to, 0, false};
    const u32 outer = u32(row) / c.count2, i2 = u32(row) % c.count2, i1 = outer % c.count1, i0 = outer / c.count1;
    return {c.from + i0 * c.from_stride0 + i1 * c.from_stride1 + i2 * c.from_stride2,
            c.to + i0 * c.to_stride0 + i1 * c.to_stride1 + i2 * c.to_stride2, first, true};
}

// A lane writes as many bytes of a plane as the plane has bits.
template <class P> DEVICE void write_plane(u8* block, const u8* codes, int lane, int shift) {
    constexpr int WIDTH = P::bits > 1 ? 2 : 1;
    UNROLL for (int i = 0; i < P::bits; i += WIDTH) {
        Vector<u8, WIDTH> bytes = {};
        UNROLL for (int j = 0; j < WIDTH * P::slots; ++j) {
            const int code = codes[P::value_at(lane * P::bits + i + j % WIDTH, j / WIDTH)];
            bytes.at[j % WIDTH] |= (code >> shift & ((1 << P::bits) - 1)) << j / WIDTH * P::bits;
        }
        store(block + P::offset + lane * P::bits + i, bytes);
    }
}

template <class N> DEVICE void write_half(u8* block, int group, float value) {
    if constexpr (N::present) {
        if (N::stride || group == 0) N::write(block, group, to_half(value));
    }
}

template <class F> DEVICE void write_block(u8* row, int first, bool real, const Fitted& fitted) {
    SHARED u8 all_codes[CONVERT_THREADS * SHARE];  // a byte may hold the codes of several lanes
    UNROLL for (int i = 0; i < SHARE; ++i) all_codes[thread_x() * SHARE + i] = fitted.codes[i];
    int later_scale = 0, later_minimum = 0;  // of the group that shares this one's bytes
    if constexpr (F::Pairs::present) {
        later_scale = shuffle_xor(fitted.group_scale, F::values / SHARE / 2);
        later_minimum = shuffle_xor(fitted.group_minimum, F::values / SHARE / 2);
    }
    sync_warp();
    if (!real) return;

    u8* block = row + i64(first / F::values) * F::size;
    const int lane = first % F::values / SHARE, group = first % F::values / F::group;
    const u8* codes = all_codes + (thread_x() - lane) * SHARE;
    write_plane<typename F::LowBits>(block, codes, lane, 0);
    if constexpr (F::HighBits::present) write_plane<typename F::HighBits>(block, codes, lane, F::LowBits::bits);
    if (first % F::group) return;
    write_half<typename F::Scale>(block, group, fitted.scale);
    write_half<typename F::Minimum>(block, group, fitted.minimum);
    write_half<typename F::MinimumScale>(block, group, fitted.minimum_scale);
    write_half<typename F::SumOfInputs>(block, group, fitted.sum_of_inputs);
    write_half<typename F::SumOfDecoded>(block, group, fitted.sum_of_decoded);
    write_half<typename F::Reserved>(block, group, 0.0f);
    if constexpr (F::GroupScale::present) F::GroupScale::write(block, group, fitted.group_scale);
    if constexpr (F::Pairs::present) {
        if (group >= 4) return;
        u8* bytes = block + F::Pairs::offset + group;
        bytes[0] = fitted.group_scale | later_scale >> 4 << 6;
        bytes[4] = fitted.group_minimum | later_minimum >> 4 << 6;
        bytes[8] = (later_scale & 15) | later_minimum << 4;
    }
}

template <class T> DEVICE T narrow(float value) {
    if constexpr (same<T, half>) return to_half(value);
    else if constexpr (same<T, bfloat16>) return to_bfloat16(value);
    else return value;
}

// WIDE: the rows of the plain operands are aligned for 16-byte accesses, and hold whole shares.
template <class From, class To, bool WIDE> KERNEL(CONVERT_THREADS, 1) convert(Conversion c) {
    let_next_launch_start();
    const Share share = share_of(c);
    const int count = WIDE || From::quantized || To::quantized ? SHARE : c.length - share.first;
    wait_for_previous_launch();

    float x[SHARE] = {};
    if constexpr (From::quantized) {
        decode<From>(share.from, share.first, x);
        if constexpr (From::rotated) unrotate<From>(x);
    } else {
        constexpr int N = WIDE ? 16 / From::size : 1;
        UNROLL for (int i = 0; i < SHARE; i += N) {
            if (i >= count) break;
            const auto piece = load<Vector<typename From::Value::Type, N>>(share.from + i64(share.first + i) * From::size);
            UNROLL for (int j = 0; j < N; ++j) x[i + j] = to_float(piece.at[j]);
        }
    }

    if constexpr (To::quantized) {
        write_block<To>(share.to, share.first, share.real, fit<To>(x));
    } else if (share.real) {
        constexpr int N = WIDE ? 16 / To::size : 1;
        UNROLL for (int i = 0; i < SHARE; i += N) {
            if (i >= count) break;
            Vector<typename To::Value::Type, N> piece;
            UNROLL for (int j = 0; j < N; ++j) piece.at[j] = narrow<typename To::Value::Type>(x[i + j]);
            store(share.to + i64(share.first + i) * To::size, piece);
        }
    }
}

}  // namespace kernspec
