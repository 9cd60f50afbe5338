// The primitives on the CPU, where each thread is a fiber. cuda.cuh says what each of them means.
#pragma once

#include "platform/simt.h"

#define KERNEL(threads, blocks) void
#define DEVICE inline
// The scheduler fills this section with NaNs before each block.
#define SHARED static __attribute__((section("simt_shared")))

namespace kernspec {

template <class To, class From> DEVICE To bit_cast(From value) { return __builtin_bit_cast(To, value); }

DEVICE int thread_x() { return simt.thread[0]; }
DEVICE int thread_y() { return simt.thread[1]; }
DEVICE int block_x() { return simt.block[0]; }
DEVICE int block_y() { return simt.block[1]; }
DEVICE int block_z() { return simt.block[2]; }
DEVICE int threads_x() { return simt.threads[0]; }
DEVICE int blocks_x() { return simt.blocks[0]; }
DEVICE int blocks_y() { return simt.blocks[1]; }
DEVICE int blocks_z() { return simt.blocks[2]; }
DEVICE int hardware_lane() { return simt.lane; }
DEVICE u8* dynamic_shared_bytes() { return simt.dynamic_shared; }

// Every warp collective is built on this: each lane gives a value, and gets those of all lanes.
// They stay valid until the lane's next collective.
template <class T> DEVICE const T* exchange(const T& mine) {
    static_assert(sizeof(T) <= SIMT_LARGEST_EXCHANGE);
    T* lanes = static_cast<T*>(simt_exchange_slots());
    lanes[simt.lane] = mine;
    simt_sync_warp(sizeof(T));
    return lanes;
}

DEVICE void sync_block(int line = __builtin_LINE()) { simt_sync_block(line); }
DEVICE void sync_warp() { simt_sync_warp(0); }
DEVICE void scheduling_barrier() {}
DEVICE void fence_device() {}
DEVICE int atomic_add(int* address, int value) { return (*address += value) - value; }

DEVICE void wait_for_previous_launch() {}
DEVICE void let_next_launch_start() {}

__attribute__((noinline)) inline u32 shuffle_word(u32 value, int from_lane) {
    if (from_lane < 0 || from_lane >= WARP) simt_fail("shuffles from a lane outside the warp");
    return exchange(value)[from_lane];
}
DEVICE u32 shuffle_word_xor(u32 value, int mask) { return shuffle_word(value, simt.lane ^ mask); }
DEVICE bool warp_any(bool condition) {
    const bool* lanes = exchange(condition);
    for (int lane = 0; lane < WARP; ++lane) condition |= lanes[lane];
    return condition;
}

DEVICE Words4 load_streaming(const void* address) { return *static_cast<const Words4*>(address); }

DEVICE u32 permute_bytes(u32 low, u32 high, u32 selector) {
    if (selector & 0x8888) simt_fail("permutes with a selector above 7, on which vendors differ");
    const u64 bytes = u64(high) << 32 | low;
    u32 result = 0;
    for (int i = 0; i < 4; ++i) result |= u32(u8(bytes >> 8 * (selector >> 4 * i & 7))) << 8 * i;
    return result;
}

DEVICE int dp4a(u32 a, u32 b, int sum) {
    for (int shift = 0; shift < 32; shift += 8) sum += i8(a >> shift) * i8(b >> shift);
    return sum;
}

DEVICE float fast_exp2(float value) { return __builtin_exp2f(value); }
DEVICE float fast_reciprocal(float value) { return 1.0f / value; }
DEVICE float fast_log2(float value) { return __builtin_log2f(value); }
DEVICE float rounded_product(float a, float b) { return a * b; }  // compiled with contraction off

}  // namespace kernspec
