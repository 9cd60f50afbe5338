// An op with the nodes that follow it, computed as one graph so that the tree may fuse them.
#pragma once

namespace kernspec {

constexpr int MOST_NODES = 8;
ggml_tensor *followers[MOST_NODES - 1];
int follower_count = 0;

void follow_with(ggml_tensor *follower) { followers[follower_count++] = follower; }

#ifdef KERNSPEC_HAS_ggml_new_graph_custom

bool is_node(const ggml_tensor *tensor) {
    for (int index = 0; index < follower_count; index++) {
        if (tensor == followers[index]) {
            return true;
        }
    }
    return tensor == node;
}

// An operand is a leaf even if it is a view, as if an earlier part of the graph had made it.
ggml_cgraph *new_graph() {
    struct { ggml_tensor *at, *whole; ggml_op op; } leaves[MOST_NODES * GGML_MAX_SRC];
    int count = 0;
    for (int index = -1; index < follower_count; index++) {
        for (ggml_tensor *source : (index < 0 ? node : followers[index])->src) {
            if (source && !is_node(source)) {
                leaves[count++] = {source, source->src[0], source->op};
                source->op = GGML_OP_NONE;
                source->src[0] = nullptr;
            }
        }
    }
    ggml_cgraph *graph = ggml_new_graph_custom(new_context(32), 4 * MOST_NODES, false);
    ggml_build_forward_expand(graph, followers[follower_count - 1]);
    while (count--) {
        leaves[count].at->op = leaves[count].op;
        leaves[count].at->src[0] = leaves[count].whole;
    }
    return graph;
}

bool computes_graph() {
    for (int index = 0; index < follower_count; index++) {
        allocate(followers[index]);
    }
    ggml_cgraph *graph = new_graph();
    kernspec_switched_on = KERNSPEC_NO_CAPTURE;  // the input `capturing` stands for both ways
    return backend->iface.graph_compute(backend, graph) == GGML_STATUS_SUCCESS;
}

#else

bool computes_graph() { return false; }  // no form has followers

#endif

}

extern "C" {

// A node that is computed alone is checked as its own op.
void kernspec_computes_alone() {
    require(!kernspec::follower_count, "the tree does not fuse these nodes");
}

// For a compute function that looks for nodes to fuse itself.
void kernspec_computes_next() {
    static bool is_later = false;
    if (is_later) {
        kernspec_computes_alone();
    }
    is_later = true;
}

}
