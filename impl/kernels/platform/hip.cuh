// The primitives as clang's AMDGPU builtins. cuda.cuh says what each of them means.
#pragma once

// AMD's compiler chooses the occupancy itself, from the size of the block.
#define KERNEL(threads, blocks) __attribute__((global, amdgpu_flat_work_group_size(1, threads))) void
#define DEVICE __attribute__((device, always_inline)) inline
#define SHARED __attribute__((shared))

namespace kernspec {

template <class To, class From> DEVICE To bit_cast(From value) { return __builtin_bit_cast(To, value); }

DEVICE int thread_x() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE int thread_y() { return __builtin_amdgcn_workitem_id_y(); }
DEVICE int block_x() { return __builtin_amdgcn_workgroup_id_x(); }
DEVICE int block_y() { return __builtin_amdgcn_workgroup_id_y(); }
DEVICE int block_z() { return __builtin_amdgcn_workgroup_id_z(); }
DEVICE int threads_x() { return __builtin_amdgcn_workgroup_size_x(); }
DEVICE int blocks_x() { return __builtin_amdgcn_grid_size_x() / __builtin_amdgcn_workgroup_size_x(); }
DEVICE int blocks_y() { return __builtin_amdgcn_grid_size_y() / __builtin_amdgcn_workgroup_size_y(); }
DEVICE int blocks_z() { return __builtin_amdgcn_grid_size_z() / __builtin_amdgcn_workgroup_size_z(); }

DEVICE u8* dynamic_shared_bytes() {
    extern SHARED __attribute__((aligned(128))) u8 bytes[];
    return bytes;
}

DEVICE void sync_block() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
DEVICE void sync_warp() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
DEVICE void scheduling_barrier() { __builtin_amdgcn_sched_barrier(0); }
DEVICE void fence_device() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
DEVICE int atomic_add(int* address, int value) {
    return __atomic_fetch_add(address, value, __ATOMIC_RELAXED);
}

DEVICE void wait_for_previous_launch() {}
DEVICE void let_next_launch_start() {}

DEVICE int hardware_lane() {
    const int below = __builtin_amdgcn_mbcnt_lo(~0u, 0);
    return WARP == 32 ? below : __builtin_amdgcn_mbcnt_hi(~0u, below);
}
DEVICE u32 shuffle_word(u32 value, int from_lane) {
    const u32 near = __builtin_amdgcn_ds_bpermute(from_lane * 4, value);
#if WARP == 64 && defined(__GFX10__)
#error "RDNA1 and RDNA2 have no instruction that crosses the halves of a 64-lane wave"
#elif WARP == 64 && defined(__GFX11__)
    // RDNA3 permutes only within each half of the wave.
    const u32 far = __builtin_amdgcn_ds_bpermute(from_lane * 4, __builtin_amdgcn_permlane64(value));
    return (from_lane ^ hardware_lane()) & 32 ? far : near;
#else
    return near;
#endif
}
DEVICE u32 shuffle_word_xor(u32 value, int mask) { return shuffle_word(value, hardware_lane() ^ mask); }
DEVICE bool warp_any(bool condition) {
#if WARP == 32
    return __builtin_amdgcn_ballot_w32(condition) != 0;
#else
    return __builtin_amdgcn_ballot_w64(condition) != 0;
#endif
}

DEVICE Words4 load_streaming(const void* address) {
    using Native = u32 __attribute__((ext_vector_type(4)));
    return bit_cast<Words4>(__builtin_nontemporal_load(static_cast<const Native*>(address)));
}

DEVICE u32 permute_bytes(u32 low, u32 high, u32 selector) {
    const u32 pairs = (selector & 0xFF) | (selector & 0xFF00) << 8;
    return __builtin_amdgcn_perm(high, low, (pairs | pairs << 4) & 0x07070707);
}

DEVICE int dp4a(u32 a, u32 b, int sum) {
#if defined(__GFX11__) || defined(__GFX12__)
    return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#elif HAS_DOT2  // the same chips have both
    return __builtin_amdgcn_sdot4(a, b, sum, false);
#else
    UNROLL for (int shift = 0; shift < 32; shift += 8) sum += i8(a >> shift) * i8(b >> shift);
    return sum;
#endif
}

DEVICE float fast_exp2(float value) { return __builtin_amdgcn_exp2f(value); }
DEVICE float fast_reciprocal(float value) { return __builtin_amdgcn_rcpf(value); }
DEVICE float fast_log2(float value) { return __builtin_amdgcn_logf(value); }
DEVICE float rounded_product(float a, float b) {
    float product = a * b;
    asm("" : "+v"(product));
    return product;
}

}  // namespace kernspec
