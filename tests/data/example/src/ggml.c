#include "ggml.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct ggml_context { ggml_tensor *next, *end; };

static const struct { const char *name; int64_t values; size_t bytes; } BLOCKS[GGML_TYPE_COUNT] = {
    {"f32", 1, 4}, {"f16", 1, 2}, {"q4_0", 32, 18}, {"q8_0", 32, 34},
};

void ggml_abort(const char *why) {
    puts(why);
    abort();
}

const char *ggml_type_name(enum ggml_type type) { return BLOCKS[type].name; }
int64_t ggml_blck_size(enum ggml_type type) { return BLOCKS[type].values; }
size_t ggml_type_size(enum ggml_type type) { return BLOCKS[type].bytes; }
bool ggml_is_quantized(enum ggml_type type) { return BLOCKS[type].values > 1; }
size_t ggml_tensor_overhead(void) { return sizeof(ggml_tensor); }

int64_t ggml_nelements(const ggml_tensor *t) { return t->ne[0] * t->ne[1] * t->ne[2] * t->ne[3]; }

// From the first byte to the end of the last row, with any gaps between rows.
size_t ggml_nbytes(const ggml_tensor *t) {
    const size_t row = t->ne[0] / ggml_blck_size(t->type) * t->nb[0];
    return row + (t->ne[1] - 1) * t->nb[1] + (t->ne[2] - 1) * t->nb[2] + (t->ne[3] - 1) * t->nb[3];
}

ggml_context *ggml_init(struct ggml_init_params given) {
    ggml_context *arena = malloc(sizeof *arena);
    arena->next = given.memory;
    arena->end = arena->next + given.size / sizeof(ggml_tensor);
    return arena;
}

ggml_tensor *ggml_new_tensor_4d(ggml_context *arena, enum ggml_type type, int64_t ne0, int64_t ne1,
                                int64_t ne2, int64_t ne3) {
    GGML_ASSERT(arena->next != arena->end);
    const size_t block = ggml_type_size(type), row = ne0 / ggml_blck_size(type) * block;
    *arena->next = (ggml_tensor) {type, {ne0, ne1, ne2, ne3}, {block, row, row * ne1, row * ne1 * ne2}};
    return arena->next++;
}

ggml_tensor *ggml_new_tensor_1d(ggml_context *arena, enum ggml_type type, int64_t length) {
    return ggml_new_tensor_4d(arena, type, length, 1, 1, 1);
}

ggml_tensor *ggml_view_4d(ggml_context *arena, ggml_tensor *whole, int64_t ne0, int64_t ne1,
                          int64_t ne2, int64_t ne3, size_t nb1, size_t nb2, size_t nb3, size_t offset) {
    ggml_tensor *view = ggml_new_tensor_4d(arena, whole->type, ne0, ne1, ne2, ne3);
    view->nb[1] = nb1, view->nb[2] = nb2, view->nb[3] = nb3;
    view->data = (char *) whole->data + offset;
    return view;
}

ggml_tensor *ggml_flash_attn_ext(ggml_context *arena, ggml_tensor *q, ggml_tensor *k, ggml_tensor *v,
                                 ggml_tensor *mask, float scale, float max_bias, float softcap) {
    GGML_ASSERT(mask || max_bias == 0);  // ALiBi scales the mask
    ggml_tensor *out = ggml_new_tensor_4d(arena, GGML_TYPE_F32, v->ne[0], q->ne[2], q->ne[1], q->ne[3]);
    out->op = GGML_OP_FLASH_ATTN_EXT;
    out->src[0] = q, out->src[1] = k, out->src[2] = v, out->src[3] = mask;
    memcpy(&out->op_params[0], &scale, sizeof scale);
    memcpy(&out->op_params[1], &max_bias, sizeof max_bias);
    memcpy(&out->op_params[2], &softcap, sizeof softcap);
    return out;
}

void ggml_flash_attn_ext_add_sinks(ggml_tensor *attention, ggml_tensor *sinks) {
    attention->src[4] = sinks;
}

void ggml_flash_attn_ext_set_prec(ggml_tensor *attention, enum ggml_prec precision) {
    attention->op_params[3] = precision;
}
