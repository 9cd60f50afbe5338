// Products of a matrix in registers with one in shared memory, on tensor cores.
//
// Four warps form a squad, which multiplies 64 rows at a time. sm_90 does that with one wgmma.
// Elsewhere each warp loads the shared operand itself, and uses `mma`, whose fragment layout
// (platform/cuda.cuh) holds for both.
#pragma once

#include "attention/copies.cuh"

namespace kernspec {

constexpr int SQUAD = 4;  // warps

// The shared operand: for each of COLUMNS columns, a vector of halves to be summed over. Vectors
// are cut into panels of 64, whose chunks are swizzled against bank conflicts as wgmma expects.
// It starts at a multiple of 1024 bytes.
template <int COLUMNS> struct Panels {
    static constexpr int DEPTH = 64, BYTES = COLUMNS * DEPTH * 2;  // of one panel
    u8* start;

    DEVICE u8* at(u32 column, u32 depth) const {
        const u32 chunk = depth / 8 % 8 ^ column % 8;
        return start + depth / DEPTH * BYTES + column * DEPTH * 2 + chunk * CHUNK + depth % 8 * 2;
    }
    // The columns from a multiple of 8 on.
    DEVICE Panels from(int column) const { return {start + column * DEPTH * 2}; }
};

#if ON_CUDA

// Loads COUNT 8×8 matrices of halves. Lane 8m + r gives the address of row r of matrix m, and lane
// 4g + t gets that matrix's row g, columns 2t and 2t + 1, or with TRANSPOSE its transpose's.
template <bool TRANSPOSE, int COUNT> DEVICE void load_matrices(half2 (&to)[COUNT], const u8* row) {
#define LOAD_MATRICES(shape, operands, ...)                                          \
    asm volatile("ldmatrix.sync.aligned.m8n8." shape ".shared.b16 " operands ";"     \
                 : __VA_ARGS__ : "r"(shared_address(row)) : "memory")
#define TWO "=r"(to[0].bits), "=r"(to[1].bits)
#define FOUR TWO, "=r"(to[2].bits), "=r"(to[3].bits)
    if constexpr (COUNT == 2 && TRANSPOSE) LOAD_MATRICES("x2.trans", "{%0, %1}, [%2]", TWO);
    else if constexpr (COUNT == 2) LOAD_MATRICES("x2", "{%0, %1}, [%2]", TWO);
    else if constexpr (TRANSPOSE) LOAD_MATRICES("x4.trans", "{%0, %1, %2, %3}, [%4]", FOUR);
    else LOAD_MATRICES("x4", "{%0, %1, %2, %3}, [%4]", FOUR);
#undef FOUR
#undef TWO
#undef LOAD_MATRICES
}

#else

template <bool TRANSPOSE, int COUNT>
__attribute__((noinline)) void load_matrices(half2 (&to)[COUNT], const u8* row) {
    using Halves = Vector<half, 8>;
    const Halves* rows = exchange(lane_index() < 8 * COUNT ? load<Halves>(row) : Halves{});
    const int g = lane_index() / 4, t = lane_index() % 4;
    for (int m = 0; m < COUNT; ++m, rows += 8) {
        to[m] = TRANSPOSE ? pair_of(rows[2 * t].at[g], rows[2 * t + 1].at[g])
                          : pair_of(rows[g].at[2 * t], rows[g].at[2 * t + 1]);
    }
}

#endif

// Stores a warp's 16×8 result, which `upper` (rows 0-7) and `lower` hold as `mma` leaves it, as
// the entries from `depth` on of the first 8 columns.
template <int COLUMNS>
DEVICE void store_fragment(Panels<COLUMNS> to, u32 depth, half2 upper, half2 lower) {
    const u32 lane = lane_index();
#if ON_CUDA && NVIDIA_SM >= 90
    const u32 address = shared_address(to.at(lane % 8, depth + (lane & 8)));
    asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1, %2};"
                 ::"r"(address), "r"(upper.bits), "r"(lower.bits) : "memory");
#else
    const u32 column = lane % 4 * 2;
    depth += lane / 4;
    store(to.at(column, depth), low(upper));
    store(to.at(column + 1, depth), high(upper));
    store(to.at(column, depth + 8), low(lower));
    store(to.at(column + 1, depth + 8), high(lower));
#endif
}

// Products run in the background, in batches:
//   publish_panels()   after a thread wrote panels, before the barrier
//   begin_products()   after the operands in registers were written
//   multiply(...)      c (16 × COLUMNS a warp) = a (16×16) · b from `depth` on, plus c if `add`
//   end_products<N>()  returns when all but the last N batches are done
//   collect(c)         after the last batch, before c is read
#if ON_CUDA && NVIDIA_SM == 90

DEVICE void publish_panels() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
DEVICE void begin_products() { asm volatile("wgmma.fence.sync.aligned;"); }
template <int PENDING> DEVICE void end_products() {
    asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned %0;" ::"n"(PENDING));
}
template <int TILES> DEVICE void collect(float (&c)[TILES][4]) {
    UNROLL for (int i = 0; i < 4 * TILES; ++i) asm volatile("" : "+f"(c[i / 4][i % 4]));
}

// Inline assembly must spell out every register, and number the inputs after them.
#define NAMES_8 "%0, %1, %2, %3"
#define NAMES_16 NAMES_8 ", %4, %5, %6, %7"
#define NAMES_24 NAMES_16 ", %8, %9, %10, %11"
#define NAMES_32 NAMES_24 ", %12, %13, %14, %15"
#define NAMES_48 NAMES_32 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define NAMES_64 NAMES_48 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_96 NAMES_64 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define NAMES_128 NAMES_96 ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define TILE(i) "+f"(c[i][0]), "+f"(c[i][1]), "+f"(c[i][2]), "+f"(c[i][3])
#define TILES_8 TILE(0)
#define TILES_16 TILES_8, TILE(1)
#define TILES_24 TILES_16, TILE(2)
#define TILES_32 TILES_24, TILE(3)
#define TILES_48 TILES_32, TILE(4), TILE(5)
#define TILES_64 TILES_48, TILE(6), TILE(7)
#define TILES_96 TILES_64, TILE(8), TILE(9), TILE(10), TILE(11)
#define TILES_128 TILES_96, TILE(12), TILE(13), TILE(14), TILE(15)
#define WGMMA(columns, inputs, flag)                                                           \
    DEVICE void wgmma(float (&c)[columns / 8][4], const half2 (&a)[4], u64 b, bool add) {      \
        asm volatile("{ .reg .pred add; setp.ne.b32 add, " flag ", 0;\n"                       \
                     "wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32.f16.f16 "           \
                     "{" NAMES_##columns "}, " inputs ", add, 1, 1, 0; }"                      \
                     : TILES_##columns                                                         \
                     : "r"(a[0].bits), "r"(a[1].bits), "r"(a[2].bits), "r"(a[3].bits), "l"(b), \
                       "r"(int(add)));                                                         \
    }
WGMMA(8, "{%4, %5, %6, %7}, %8", "%9")
WGMMA(16, "{%8, %9, %10, %11}, %12", "%13")
WGMMA(24, "{%12, %13, %14, %15}, %16", "%17")
WGMMA(32, "{%16, %17, %18, %19}, %20", "%21")
WGMMA(48, "{%24, %25, %26, %27}, %28", "%29")
WGMMA(64, "{%32, %33, %34, %35}, %36", "%37")
WGMMA(96, "{%48, %49, %50, %51}, %52", "%53")
WGMMA(128, "{%64, %65, %66, %67}, %68", "%69")

template <int TILES>
DEVICE void multiply(float (&c)[TILES][4], const half2 (&a)[4], Panels<8 * TILES> b, int depth, bool add) {
    // The 128-byte swizzle, 1024 bytes from 8 columns to the next, and the address, in chunks.
    constexpr u64 LAYOUT = 1ull << 62 | u64(1024 / CHUNK) << 32;
    const u32 offset = depth / b.DEPTH * b.BYTES + depth % b.DEPTH * 2;
    wgmma(c, a, LAYOUT | (shared_address(b.start) % (1 << 18) / CHUNK + offset / CHUNK), add);
}

#else

DEVICE void publish_panels() {}
DEVICE void begin_products() {}
template <int PENDING> DEVICE void end_products() {}
template <int TILES> DEVICE void collect(float (&)[TILES][4]) {}

template <int TILES>
DEVICE void multiply(float (&c)[TILES][4], const half2 (&a)[4], Panels<8 * TILES> b, int depth, bool add) {
    const u32 lane = lane_index();
    UNROLL for (int tile = 0; tile < TILES; ++tile) {
        if (!add) c[tile][0] = c[tile][1] = c[tile][2] = c[tile][3] = 0.0f;
        half2 columns[2];
        load_matrices<false>(columns, b.from(8 * tile).at(lane % 8, depth + (lane & 8)));
        mma(c[tile], a, columns);
    }
}

#endif

}  // namespace kernspec
