// Decoders that work on two values at a time, in half2 arithmetic, for tensor cores and dot2.
//
// A row is cut into units of 32 values, and a unit into 8 pieces of 4, in whatever order is
// cheapest to unpack. Value i of piece p has slot 8i + p of its unit. A dot product does not mind
// the order, as long as the query is stored by slot too.
#pragma once

#include "formats.cuh"

namespace kernspec {

constexpr int UNIT = 32;  // values

template <class F> DEVICE int slot_of(u32 position) {
    if constexpr (!F::quantized) return position;
    const u32 n = position % UNIT;
    u32 piece = n % 16 / 2, value = n % 2 * 2 + n / 16;
    if constexpr (F::rotated && F::bits == 4) piece = n / 4, value = n % 4;
    else if constexpr (F::rotated) piece = n / 8 * 2 + n % 2, value = n % 8 / 2;
    return position - n + 8 * value + piece;
}

// Selectors that join the low halves of two words.
constexpr u32 SIDE_BY_SIDE = 0x5410, INTERLEAVED = 0x5140;

// An even piece and the next one of a row, for sums along the row.
template <int ALIGNMENT> struct Along {
    const u8* row;
    u32 piece;

    DEVICE half2 number(const half& field) const { return both(field); }

    // Each piece's own 16 bits of an array.
    template <u32 JOIN> DEVICE u32 halves(const u8* array) const {
        const u8* first = array + 2 * piece;
        if (ALIGNMENT < 4 || (array - row) % 4 != 0) {
            return permute_bytes(load<u16>(first), load<u16>(first + 2), JOIN);
        }
        const u32 word = load<u32>(first);
        return JOIN == SIDE_BY_SIDE ? word : permute_bytes(word, 0, 0x3120);
    }

    // A field that pieces share, shifted down by `shift` for the first and `step` more for the next.
    template <class T> DEVICE u32 shared(const u8* field, int shift, int step, u32 join) const {
        const u32 bits = u32(load<T>(field)) >> shift;
        return permute_bytes(bits, bits >> step, join);
    }
};

// The same piece of two rows, for sums over rows.
struct Across {
    const u8 *row, *other_row;
    u32 piece;

    template <class T> DEVICE u32 gather(const void* field, u32 join) const {
        const u8* other = other_row + (static_cast<const u8*>(field) - row);
        return permute_bytes(load<T>(field), load<T>(other), join);
    }
    DEVICE half2 number(const half& field) const { return {gather<u16>(&field, SIDE_BY_SIDE)}; }
    template <u32 JOIN> DEVICE u32 halves(const u8* array) const {
        return gather<u16>(array + 2 * piece, JOIN);
    }
    // The bits that move from one row's place to the other's are never among those that are used.
    template <class T> DEVICE u32 shared(const u8* field, int shift, int, u32 join) const {
        return gather<T>(field, join) >> shift;
    }
};

// Two f16 or bf16 values as f16.
template <class F> DEVICE half2 as_halves(u32 bits) {
    if constexpr (same<F, f16>) return {bits};
    else return to_half2(bit_cast<float>(bits << 16), bit_cast<float>(bits & 0xFFFF0000u));
}

// (bits & mask) ^ constant. Left to itself, NVIDIA's compiler spends two instructions on it.
DEVICE u32 mask_and_flip(u32 bits, u32 mask, u32 constant) {
#if ON_CUDA
    asm("lop3.b32 %0, %0, %1, %2, 0x6A;" : "+r"(bits) : "r"(mask), "r"(constant));
    return bits;
#else
    return (bits & mask) ^ constant;
#endif
}

// Codes that lie SHIFT bits up in each half, less ZERO. They become the last bits of a float whose
// exponent makes them count in ones, and subtracting that float's base is exact.
template <int SHIFT, int BITS, int ZERO, bool SIGNED = false> DEVICE half2 levels(u32 codes) {
    constexpr u32 BOTH = 0x10001, BASE = (25 - SHIFT) << 10, OFFSET = BASE + (ZERO << SHIFT);
    const u32 bits = mask_and_flip(codes, BOTH * (((1 << BITS) - 1) << SHIFT), BOTH * (SIGNED ? OFFSET : BASE));
    return half2{bits} - half2{BOTH * OFFSET};
}

// What two pieces take from memory. Reading and expanding are apart, so that a kernel can read
// the next pieces while it expands these.
struct Packed {
    u32 codes[4];
    half2 scale, minimum;
};

// From unit `unit` of rows of SIZE values. Values past their end are 0.
template <class F, int SIZE, class Pieces> DEVICE Packed read_pairs(Pieces pieces, u32 unit) {
    const F& block = reinterpret_cast<const F*>(pieces.row)[unit * UNIT / F::values];
    Packed packed = {};
    if constexpr (!F::quantized) {
        UNROLL for (int i = 0; i < 4; ++i) {
            if (SIZE % UNIT != 0 && unit * UNIT + 8 * i >= SIZE) continue;
            packed.codes[i] = pieces.template halves<SIDE_BY_SIDE>(reinterpret_cast<const u8*>(&block) + 16 * i);
        }
    } else if constexpr (F::rotated) {
        packed.scale = pieces.number(block.norm);
        unit %= F::values / UNIT;
        // Two pieces share 16 bits of the narrower codes, each taking every other one.
        const u32 pair = 4 * unit + pieces.piece / 2, odd = pieces.piece % 2;
        if constexpr (F::bits == 4) packed.codes[0] = pieces.template halves<INTERLEAVED>(block.qs + 16 * unit);
        else packed.codes[0] = pieces.template shared<u16>(block.qs + 2 * pair, 2 * odd, 2, INTERLEAVED);
        if constexpr (F::bits == 3) packed.codes[1] = pieces.template shared<u8>(block.signs + pair, odd, 1, 0x1140);
    } else {
        packed.scale = pieces.number(block.d);
        if constexpr (F::Minimum::present) packed.minimum = pieces.number(block.m);
        const u8* codes = reinterpret_cast<const u8*>(block.qs);
        packed.codes[0] = pieces.template halves<SIDE_BY_SIDE>(codes);
        if constexpr (F::bits == 8) packed.codes[1] = pieces.template halves<SIDE_BY_SIDE>(codes + 16);
        if constexpr (F::bits == 5) {
            UNROLL for (int i = 0; i < 2; ++i) {
                packed.codes[1 + i] = pieces.template shared<u16>(block.qh + 2 * i, 2 * pieces.piece, 2, SIDE_BY_SIDE);
            }
        }
    }
    return packed;
}

template <class F> DEVICE void linear_levels(const u32 (&codes)[4], half2 (&out)[4]) {
    UNROLL for (int i = 0; i < 2; ++i) {
        if constexpr (F::bits == 8) {
            out[i] = levels<0, 8, 128, true>(codes[i]);
            out[i + 2] = levels<0, 8, 128, true>(codes[i] >> 8);
        } else {
            u32 lower = codes[0] >> 8 * i, upper = lower;
            if constexpr (F::bits == 5) {
                lower = (lower & ~0x00100010u) | (codes[1] << (4 - i) & 0x00100010u);
                upper = (upper & ~0x01000100u) | (codes[2] << (8 - i) & 0x01000100u);
            }
            out[2 * i] = levels<0, F::bits, F::zero>(lower);
            out[2 * i + 1] = levels<4, F::bits, F::zero>(upper);
        }
    }
}

// One byte of the f16 form of each of four centroids, from `first` on.
template <class F> DEVICE u32 centroid_bytes(int first, int byte) {
    u32 bytes = 0;
    UNROLL for (int i = 0; i < 4; ++i) {
        const half centroid = to_half(F::centroid((first + i) % (1 << F::bits)));
        bytes |= (centroid.bits >> 8 * byte & 0xFF) << 8 * i;
    }
    return bytes;
}

// `permute_bytes` looks up four 3-bit codes at once, in a table of low bytes and one of high bytes.
// Turbo4's centroids are symmetric, so its table holds the positive ones, and the sign comes after.
template <class F> DEVICE void centroid_levels(const u32 (&codes)[4], half2 (&out)[4]) {
    // A nibble for each value: two of the first piece, two of the second, and the same again.
    u32 indices = codes[0] & 0x33333333u;
    if constexpr (F::bits == 3) indices |= ((codes[1] | codes[1] << 12) & 0x05050505u) * 20 & 0x44444444u;
    if constexpr (F::bits == 4) indices = (codes[0] ^ (~codes[0] >> 3 & 0x11111111u) * 7) & 0x77777777u;
    constexpr int FIRST = F::bits == 4 ? 8 : 0;
    UNROLL for (int i = 0; i < 2; ++i) {
        const auto look_up = [&](int byte) {
            const u32 lower = centroid_bytes<F>(FIRST, byte), upper = centroid_bytes<F>(FIRST + 4, byte);
            return permute_bytes(lower, upper, indices >> 16 * i);
        };
        u32 low_bytes = look_up(0), high_bytes = look_up(1);
        if constexpr (F::bits == 4) {
            high_bytes |= ~permute_bytes(codes[0] << 4, codes[0], 0x5140 + 0x2222 * i) & 0x80808080u;
        }
        out[2 * i] = {permute_bytes(low_bytes, high_bytes, 0x6240)};
        out[2 * i + 1] = {permute_bytes(low_bytes, high_bytes, 0x7351)};
    }
}

// out[i] gets value i of both pieces.
template <class F> DEVICE void expand(const Packed& packed, half2 (&out)[4]) {
    if constexpr (F::rotated) centroid_levels<F>(packed.codes, out);
    else if constexpr (F::quantized) linear_levels<F>(packed.codes, out);
    UNROLL for (int i = 0; i < 4; ++i) {
        if constexpr (!F::quantized) out[i] = as_halves<F>(packed.codes[i]);
        else if constexpr (F::Minimum::present) out[i] = multiply_add(out[i], packed.scale, packed.minimum);
        else out[i] = out[i] * packed.scale;
    }
}

}  // namespace kernspec
