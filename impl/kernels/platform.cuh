// What kernels may use, alike on CUDA, on HIP and on the CPU runner, with no vendor header.
//
// The compiler is given one of ON_CUDA, ON_HIP and ON_CPU as 1 and the others as 0, and for the
// architecture, which the CPU imitates:
//   WARP       32 or 64
//   NVIDIA_SM  such as 90, or 0 for AMD
//   HAS_DOT2   whether `dot2` is one instruction
//
// Every thread of a block must reach the same `sync_block`, and every lane of a warp the same
// shuffle, `sync_warp` or `mma`. Blocks are whole warps.
#pragma once

#define HAS_MMA (NVIDIA_SM >= 75)
#ifndef UNROLL
#define UNROLL _Pragma("unroll")
#endif
#define NO_UNROLL _Pragma("unroll 1")

namespace kernspec {

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned int;
using i64 = long long;
using u64 = unsigned long long;

struct half { u16 bits; };
struct half2 { u32 bits; };  // the first of the two is in the low bits
struct bfloat16 { u16 bits; };

// Up to 16 bytes that are loaded or stored by one instruction.
template <class T, int N> struct alignas(sizeof(T) * N) Vector { T at[N]; };
using Words2 = Vector<u32, 2>;
using Words4 = Vector<u32, 4>;
using Floats2 = Vector<float, 2>;
using Floats4 = Vector<float, 4>;

template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;

}  // namespace kernspec

// Each of these defines KERNEL(most threads, least blocks), DEVICE, SHARED and the primitives.
#if ON_CUDA
#include "platform/cuda.cuh"
#elif ON_HIP
#include "platform/hip.cuh"
#else
#include "platform/cpu.cuh"
#endif
#if !ON_CUDA
#include "platform/native_half.cuh"
#endif

namespace kernspec {

template <class T> DEVICE constexpr T least(T a, T b) { return b < a ? b : a; }
template <class T> DEVICE constexpr T greatest(T a, T b) { return a < b ? b : a; }
template <class T> DEVICE constexpr T divide_up(T count, T size) { return (count + size - 1) / size; }

DEVICE float infinity() { return bit_cast<float>(0x7F800000u); }

// For blocks whose y and z are 1.
DEVICE int lane_index() { return u32(thread_x()) % WARP; }
DEVICE int warp_index() { return u32(thread_x()) / WARP; }

template <class T> DEVICE T* dynamic_shared(int byte_offset = 0) {
    return reinterpret_cast<T*>(dynamic_shared_bytes() + byte_offset);
}

// The address must be aligned for T. On the CPU, the sanitizer does not check copies of structs.
template <class T> DEVICE T* pointer_to(const void* address) {
#if ON_CPU
    if (u64(address) % alignof(T)) simt_fail("makes a misaligned access");
#endif
    return static_cast<T*>(const_cast<void*>(address));
}
template <class T> DEVICE T load(const void* address) { return *pointer_to<const T>(address); }
template <class T> DEVICE void store(void* address, T value) { *pointer_to<T>(address) = value; }

DEVICE half low(half2 pair) { return {u16(pair.bits)}; }
DEVICE half high(half2 pair) { return {u16(pair.bits >> 16)}; }
DEVICE half2 pair_of(half first, half second) { return {first.bits | u32(second.bits) << 16}; }
DEVICE half2 both(half value) { return pair_of(value, value); }

DEVICE float to_float(float value) { return value; }
DEVICE float to_float(bfloat16 value) { return bit_cast<float>(u32(value.bits) << 16); }

DEVICE bfloat16 to_bfloat16(float value) {
    const u32 bits = bit_cast<u32>(value);
    if ((bits & 0x7FFFFFFFu) > 0x7F800000u) return {u16(bits >> 16 | 64)};  // a quiet NaN
    return {u16((bits + 0x7FFFu + (bits >> 16 & 1)) >> 16)};
}

// sum + a.low * b.low + a.high * b.high, in f32.
DEVICE float dot2(half2 a, half2 b, float sum) {
#if ON_HIP && HAS_DOT2
    return __builtin_amdgcn_fdot2(native(a), native(b), sum, false);
#else
    sum = multiply_add(to_float(low(a)), to_float(low(b)), sum);
    return multiply_add(to_float(high(a)), to_float(high(b)), sum);
#endif
}

#if !ON_CUDA
// A `sync_block` that also tells every thread whether the condition holds in any.
DEVICE bool sync_block_any(bool condition) {
    SHARED int found;
    if (thread_x() == 0 && thread_y() == 0) found = 0;
    sync_block();
    if (condition) found = 1;
    sync_block();
    condition = found;
    sync_block();
    return condition;
}
#endif

// Any 4-byte type.
template <class T> DEVICE T shuffle(T value, int from_lane) {
    return bit_cast<T>(shuffle_word(bit_cast<u32>(value), from_lane));
}
template <class T> DEVICE T shuffle_xor(T value, int lane_mask) {
    return bit_cast<T>(shuffle_word_xor(bit_cast<u32>(value), lane_mask));
}

// Over each aligned group of WIDTH lanes, all of which get the result.
template <int WIDTH = WARP, class T> DEVICE T warp_sum(T value) {
    UNROLL for (int mask = WIDTH / 2; mask > 0; mask /= 2) value = value + shuffle_xor(value, mask);
    return value;
}
template <int WIDTH = WARP> DEVICE float warp_max(float value) {
    UNROLL for (int mask = WIDTH / 2; mask > 0; mask /= 2) value = maximum(value, shuffle_xor(value, mask));
    return value;
}

}  // namespace kernspec
