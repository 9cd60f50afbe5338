// Makes an op's operands with the tree's own constructors.
#pragma once

#include "kernspec.h"

#include <stdlib.h>

namespace kernspec {

constexpr int64_t LARGEST_TENSOR = KERNSPEC_LARGEST_TENSOR;

// A context for each tensor, so that no tensor's address depends on which others exist.
inline ggml_context *new_context(int tensors = 2) {
    const size_t size = tensors * ggml_tensor_overhead();
#ifdef KERNSPEC_CONTEXT_FIELDS
    // This tree's ggml_init fills the CPU's tables, and has a fixed stock of contexts.
    struct Context { KERNSPEC_CONTEXT_FIELDS } *context = (Context *) calloc(1, sizeof(Context));
    context->mem_size = size;
    context->mem_buffer = malloc(size);
    context->no_alloc = true;
    return (ggml_context *) context;
#else
    return ggml_init({size, malloc(size), true});
#endif
}

inline void require_ordinary_size(const ggml_tensor *tensor) {
    const int64_t most_blocks = LARGEST_TENSOR / ggml_type_size(tensor->type);
    require(ggml_nelements(tensor) <= most_blocks * ggml_blck_size(tensor->type) &&
                ggml_nbytes(tensor) <= LARGEST_TENSOR,
            "a tensor is too large");
}

// Gives a tensor a buffer of the backend's. A tensor that is `alone` there has its padding.
ggml_tensor *placed(ggml_tensor *tensor, const void *region, bool alone);

inline ggml_tensor *dense(ggml_type type, int64_t ne0, int64_t ne1, int64_t ne2, int64_t ne3) {
    ggml_tensor *tensor = ggml_new_tensor_4d(new_context(), type, ne0, ne1, ne2, ne3);
    require_ordinary_size(tensor);
    return placed(tensor, tensor, true);
}

struct Layout {
    const char *view, *strides[4], *offset;  // names of inputs; the first stride may have none
};
#define KERNSPEC_LAYOUT(x) kernspec::Layout{x "_view", {nullptr, x "_nb1", x "_nb2", x "_nb3"}, x "_offset"}

// A dense tensor, or a view with any strides, which covers what views and permutes can make.
inline ggml_tensor *operand(const Layout &layout, ggml_type type, int64_t ne0, int64_t ne1,
                            int64_t ne2, int64_t ne3) {
    ggml_tensor *tensor = dense(type, ne0, ne1, ne2, ne3);
    if (kernspec_input(layout.view)) {
        const size_t block = ggml_type_size(type);
        size_t nb[4];
        for (int axis = 0; axis < 4; axis++) {
            const int64_t blocks = layout.strides[axis] ? kernspec_input(layout.strides[axis]) : -1;
            nb[axis] = blocks < 0 ? tensor->nb[axis] : uint64_t(blocks) * block;
        }
        const int64_t values = LARGEST_TENSOR / block * ggml_blck_size(type);
        ggml_tensor *whole = placed(ggml_new_tensor_1d(new_context(), type, values), tensor, false);
        const size_t offset = kernspec_input(layout.offset) * block;
        *tensor = *ggml_view_4d(new_context(), whole, ne0, ne1, ne2, ne3, nb[1], nb[2], nb[3], offset);
        tensor->nb[0] = nb[0];
        tensor->buffer = whole->buffer;
        require(ggml_nbytes(tensor) + offset <= LARGEST_TENSOR, "a tensor is too large");
    }
    return tensor;
}

// The graph of one op as data, for a witness.
inline void report_graph(const ggml_tensor *node) {
    for (int index = -1; index < GGML_MAX_SRC; index++) {
        if (const ggml_tensor *t = index < 0 ? node : node->src[index]) {
            report("tensor", nullptr, index, t->type, t->ne[0], t->ne[1], t->ne[2], t->ne[3],
                   t->nb[0], t->nb[1], t->nb[2], t->nb[3]);
        }
    }
    for (const int32_t parameter : node->op_params) {
        report("parameter", nullptr, parameter);
    }
}

}
