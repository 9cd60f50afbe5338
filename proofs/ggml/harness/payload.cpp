#include <stdlib.h>
#include <string.h>

#include "ggml.h"
#include "kernspec.h"

#ifdef KERNSPEC_HAS_ggml_internal_get_type_traits
#define KERNSPEC_DECODER(type) ggml_internal_get_type_traits(type).to_float
#else
#define KERNSPEC_DECODER(type) ggml_get_type_traits(type)->to_float
#endif

// Whether the bytes of each block give values at its own places in a row, and at no others.
static bool is_blockwise(ggml_to_float_t decode, size_t size, size_t values, int filling) {
    constexpr size_t BLOCKS = 8, ROOM = 2 * BLOCKS;  // some formats put more than blocks in a row
    uint8_t *row = (uint8_t *) malloc(ROOM * size);
    float *decoded = (float *) calloc(ROOM * values, 4);
    for (size_t block = 0; block < BLOCKS; block++) {
        memset(row, 0, ROOM * size), memset(row + block * size, filling, size);
        decode(row, decoded, BLOCKS * values);
        bool has_values = false;
        for (size_t at = 0; at < BLOCKS * values; at++) {
            if (decoded[at] != 0 && at / values != block) return false;
            has_values |= decoded[at] != 0;
        }
        if (!has_values) return false;
    }
    return true;
}

// The bytes of a block that never change what the tree's own decoder makes of it.
extern "C" void kernspec_report_spare_bytes(ggml_type type) {
    ggml_init({1024, malloc(1024), true});  // some trees decode scales by a table that this fills
    const size_t size = ggml_type_size(type), values = ggml_blck_size(type);
    const ggml_to_float_t decode = KERNSPEC_DECODER(type);
    uint8_t *block = (uint8_t *) malloc(size);
    float *one = (float *) malloc(4 * values), *other = (float *) malloc(4 * values);
    uint32_t random = 1;
    for (size_t at = 0; decode && at < size; at++) {
        bool counts = false, has_values = false;
        for (int trial = 0; trial < 16 && !counts; trial++) {
            for (size_t byte = 0; byte < size; byte++) {
                block[byte] = (random = random * 1664525 + 1013904223) >> 26;  // no scale is NaN
            }
            decode(block, one, values);
            block[at] ^= 1 << trial % 8;
            decode(block, other, values);
            counts = memcmp(one, other, 4 * values);
            has_values |= one[trial % values] != 0;
        }
        if (has_values && !counts) {
            kernspec::report("spare", nullptr, at);
        }
    }
    if (const int filling = kernspec_input("filling"); decode && filling && is_blockwise(decode, size, values, filling)) {
        kernspec::report("blockwise", nullptr);
    }
}
