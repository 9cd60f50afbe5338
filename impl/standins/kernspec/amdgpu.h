// What device.h declares, as AMD's instructions, for compiling kernels to machine code.
// That code is only measured, never run: its maths is shorter than ROCm's, and less exact.
#pragma once

#undef __forceinline__
#define __forceinline__ inline __attribute__((always_inline))

#undef __launch_bounds__
#define KERNSPEC_BOUNDS_WITH_WAVES(threads, waves) KERNSPEC_BOUNDS(threads) __attribute__((amdgpu_waves_per_eu(waves)))
#define KERNSPEC_THIRD(first, second, third, ...) third
#define __launch_bounds__(...) KERNSPEC_THIRD(__VA_ARGS__, KERNSPEC_BOUNDS_WITH_WAVES, KERNSPEC_BOUNDS, )(__VA_ARGS__)

#define KERNSPEC_ALONG(axis, name) \
    (axis == 0 ? __builtin_amdgcn_##name##_x() : axis == 1 ? __builtin_amdgcn_##name##_y() : __builtin_amdgcn_##name##_z())

KERNSPEC_DEVICE unsigned kernspec_position(int which, int axis) {
    if (which == 0) return KERNSPEC_ALONG(axis, workitem_id);
    if (which == 1) return KERNSPEC_ALONG(axis, workgroup_id);
    if (which == 2) return KERNSPEC_ALONG(axis, workgroup_size);
    return ((const unsigned *) __builtin_amdgcn_implicitarg_ptr())[axis];
}
KERNSPEC_DEVICE unsigned kernspec_lane() {
    const unsigned below = __builtin_amdgcn_mbcnt_lo(~0u, 0);
    return warpSize == 32 ? below : __builtin_amdgcn_mbcnt_hi(~0u, below);
}
KERNSPEC_DEVICE unsigned kernspec_shuffle(unsigned word, int from_lane, int) {
    return __builtin_amdgcn_ds_bpermute(from_lane << 2, word);
}
KERNSPEC_DEVICE unsigned long long kernspec_ballot(int vote) {
#if KERNSPEC_WARP_SIZE == 32
    return __builtin_amdgcn_ballot_w32(vote);
#else
    return __builtin_amdgcn_ballot_w64(vote);
#endif
}
KERNSPEC_DEVICE void kernspec_wait() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
KERNSPEC_DEVICE int kernspec_barrier(int vote) {
    kernspec_wait();
    if (__builtin_constant_p(vote) && !vote) return 0;
    __shared__ int votes;
    votes = 0;
    kernspec_wait();
    __atomic_fetch_add(&votes, vote, __ATOMIC_RELAXED);
    kernspec_wait();
    return votes;
}

// The back end has instructions for the other common functions.
KERNSPEC_INLINE float kernspec_tanhf(float x) { return 1 - 2 / (expf(2 * x) + 1); }
KERNSPEC_INLINE float kernspec_expm1f(float x) { return expf(x) - 1; }
KERNSPEC_INLINE float kernspec_log1pf(float x) { return logf(1 + x); }
KERNSPEC_INLINE float kernspec_erff(float x) { return kernspec_tanhf(x * (1.128f + 0.101f * x * x)); }
#define tanhf kernspec_tanhf
#define expm1f kernspec_expm1f
#define log1pf kernspec_log1pf
#define erff kernspec_erff
