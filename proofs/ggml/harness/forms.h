// What the generated builders use to make an op with any operands.
#pragma once

#include "ggml.h"
#include "tensors.h"

namespace kernspec {

constexpr int MOST_TENSORS = 16;  // that one constructor makes

template <typename Number> struct Four { Number items[4]; };

struct Operand {
    const char *type, *sizes[4];  // names of inputs
    Layout layout;
};
#define KERNSPEC_AXES(x) {x "[0]", x "[1]", x "[2]", x "[3]"}
#define KERNSPEC_OPERAND(x)                                \
    kernspec::Operand{"type_" x, KERNSPEC_AXES("ne_" x),   \
                      {"view_" x, KERNSPEC_AXES("nb_" x), "offset_" x}}

inline ggml_tensor *any_operand(const Operand &names) {
    return operand(names.layout, (ggml_type) kernspec_input(names.type),
                   kernspec_input(names.sizes[0]), kernspec_input(names.sizes[1]),
                   kernspec_input(names.sizes[2]), kernspec_input(names.sizes[3]));
}

// A node may be one of its own sources.
inline void copy_node(const ggml_tensor *made, ggml_tensor &node) {
    node = *made;
    for (ggml_tensor *&source : node.src) {
        source = source == made ? &node : source;
    }
}

// A scheduler skips a node that is empty.
inline ggml_tensor *finished(ggml_tensor *node, ggml_op op) {
    if (node->op != op) {
        report("gap", "a constructor builds another op than its source seems to say");
        kernspec_stop();
    }
    for (const int64_t size : node->ne) {
        require(size >= 1, "the result is empty");
    }
    require(node->ne[0] % ggml_blck_size(node->type) == 0, "the result's rows are not whole blocks");
    report("result", nullptr, node->type, node->ne[0], node->ne[1], node->ne[2], node->ne[3]);
    require_ordinary_size(node);
    return node;
}

void follow_with(ggml_tensor *follower);  // graphs.h

inline ggml_tensor *following(ggml_tensor *follower) {
    follow_with(finished(follower, follower->op));
    return follower;
}

}
