#include <stdlib.h>
#include <string.h>

#include "ggml.h"
#include "kernspec.h"

#ifdef KERNSPEC_HAS_ggml_internal_get_type_traits
#define KERNSPEC_DECODER(type) ggml_internal_get_type_traits(type).to_float
#else
#define KERNSPEC_DECODER(type) ggml_get_type_traits(type)->to_float
#endif

// The bytes of a block that never change what the tree's own decoder makes of it.
extern "C" void kernspec_report_spare_bytes(ggml_type type) {
    const size_t size = ggml_type_size(type), values = ggml_blck_size(type);
    const ggml_to_float_t decode = KERNSPEC_DECODER(type);
    uint8_t *block = (uint8_t *) malloc(size);
    float *one = (float *) malloc(4 * values), *other = (float *) malloc(4 * values);
    uint32_t random = 1;
    for (size_t at = 0; decode && at < size; at++) {
        bool counts = false;
        for (int trial = 0; trial < 16 && !counts; trial++) {
            for (size_t byte = 0; byte < size; byte++) {
                block[byte] = (random = random * 1664525 + 1013904223) >> 26;  // no scale is NaN
            }
            decode(block, one, values);
            block[at] ^= 1 << trial % 8;
            decode(block, other, values);
            counts = memcmp(one, other, 4 * values);
        }
        if (!counts) {
            kernspec::report("spare", nullptr, at);
        }
    }
}
