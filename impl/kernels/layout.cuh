// The terms in which formats.cuh, which is generated from the declarations, describes a block.
//
// Besides its fields, a format's struct has `values`, `size`, `group`, `bits`, `zero`, `quantized`,
// `rotated` and `fit`, and a type for each meaning that says where it lies. A kernel that asks for
// a field by its meaning does not compile against a format that lacks it.
#pragma once

#include "platform.cuh"

namespace kernspec {

enum class Fit { none, magnitude, extreme, range, norm };

struct Absent {
    static constexpr bool present = false;
    static constexpr int bits = 0;
};

// STRIDE is in bytes from one group's number to the next, and 0 where the block has only one.
template <class T, int OFFSET, int STRIDE> struct Number {
    using Type = T;
    static constexpr bool present = true;
    static constexpr int offset = OFFSET, stride = STRIDE;

    static DEVICE T read(const void* block, int group = 0) {
        return load<T>(static_cast<const u8*>(block) + OFFSET + group * STRIDE);
    }
    static DEVICE void write(void* block, int group, T value) {
        store(static_cast<u8*>(block) + OFFSET + group * STRIDE, value);
    }
};

template <int OFFSET, int BITS, int RUN> struct Plane {
    static constexpr bool present = true;
    static constexpr int offset = OFFSET, bits = BITS, run = RUN, slots = 8 / BITS;

    // Of a value's bits, within the plane.
    static DEVICE constexpr int byte_of(u32 value) { return value / (RUN * slots) * RUN + value % RUN; }
    static DEVICE constexpr int shift_of(u32 value) { return value / RUN % slots * BITS; }
    static DEVICE constexpr int value_at(u32 byte, int slot) {
        return (byte / RUN * slots + slot) * RUN + byte % RUN;
    }
};

template <int OFFSET> struct SixBitPairs {
    static constexpr bool present = true;
    static constexpr int offset = OFFSET;

    // From the field's three words, one byte for each of groups 4 * half to 4 * half + 3.
    static DEVICE u32 scales(u32 first, u32 third, int half) {
        return half ? (third & 0x0F0F0F0F) | (first >> 2 & 0x30303030) : first & 0x3F3F3F3F;
    }
    static DEVICE u32 minima(u32 second, u32 third, int half) { return scales(second, third >> 4, half); }
};

// What a format has unless it says otherwise.
struct Undeclared {
    static constexpr bool rotated = false;
    using Value = Absent;
    using Scale = Absent;
    using Minimum = Absent;
    using GroupScale = Absent;
    using MinimumScale = Absent;
    using SumOfInputs = Absent;
    using SumOfDecoded = Absent;
    using Reserved = Absent;
    using Pairs = Absent;
    using LowBits = Absent;
    using HighBits = Absent;
};

DEVICE constexpr float pick(bool condition, float yes, float no) { return condition ? yes : no; }

}  // namespace kernspec
