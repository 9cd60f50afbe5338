// Drives a ggml tree as its scheduler does: starts the backend, builds one op with the tree's own
// constructors, asks whether it is supported and how much to allocate, and computes it.
#include KERNSPEC_BACKEND_SOURCE

#include "backend.h"
#include "tensors.h"

using kernspec::real_input;
using kernspec::report;
using kernspec::require;

namespace kernspec {

ggml_backend_cuda_context *context;
ggml_backend_buffer buffer;
ggml_tensor *node;

// Gives exactly what is asked for, which is all that a real pool promises.
struct Pool : ggml_cuda_pool {
    void *alloc(size_t size, size_t *actual_size) override {
        *actual_size = size;
        return kernspec_reserve(actual_size, size);
    }

    void free(void *pointer, size_t) override { report("release", nullptr, pointer); }
};

ggml_tensor *placed(ggml_tensor *tensor, const void *region, bool alone) {
    tensor->data = (void *) kernspec_region(region);
    tensor->buffer = &buffer;
    report("input", nullptr, tensor->data);
    if (kernspec_input("form")) {
        const size_t size = ggml_nbytes(tensor);
        const size_t padded = alone ? buffer_type->iface.get_alloc_size(buffer_type, tensor) : size;
        report("writable", nullptr, (char *) tensor->data + (alone ? size : 0), padded - size);
    }
    return tensor;
}

// A node that is a view of an operand has its address already.
void allocate(ggml_tensor *node) {
    const bool in_place = node->data;
    const size_t reserved = in_place ? 0 : buffer_type->iface.get_alloc_size(buffer_type, node);
    const size_t alignment = buffer_type->iface.get_alignment(buffer_type);
    char *own = (char *) kernspec_region(&node->data) + kernspec_input("placement") * alignment;
    report("output", nullptr, own, reserved, in_place ? 0 : ggml_nbytes(node));
    if (in_place) {
        report("writable", nullptr, node->data, ggml_nbytes(node));
    } else {
        node->data = own;
    }
    node->buffer = &buffer;
}

bool computes(bool (*forward)(ggml_backend_cuda_context &, ggml_tensor *)) {
    return forward(*context, node);
}

// Where the compute function looks ahead in the graph, for nodes to fuse.
template <typename Graph>
bool computes(bool (*forward)(ggml_backend_cuda_context &, ggml_tensor *, const Graph *, int &)) {
    Graph graph = {};
    graph.size = graph.n_nodes = 1;
    graph.nodes = &node;
    int position = 0;
    return forward(*context, node, &graph, position);
}

// Where each operand and the result lie, and the bytes that the allocator promises each of them.
void report_places() {
    for (int index = -1; index < GGML_MAX_SRC; index++) {
        if (const ggml_tensor *t = index < 0 ? node : node->src[index]) {
            report("place", nullptr, index, t->data, buffer_type->iface.get_alloc_size(buffer_type, t),
                   buffer_type->iface.get_alignment(buffer_type));
        }
    }
}

}

#include "attention.h"
#include "conversions.h"
#include "graphs.h"

// builders.py writes it.
extern "C" ggml_tensor *kernspec_build_form(int form);
extern "C" void kernspec_report_spare_bytes(ggml_type type);  // payload.cpp

// These take the place of functions of the tree. names.py says which.
std::unique_ptr<ggml_cuda_pool> kernspec_new_pool() __asm__("kernspec_new_pool");
std::unique_ptr<ggml_cuda_pool> kernspec_new_pool() {
    return std::unique_ptr<ggml_cuda_pool>(new kernspec::Pool);
}

extern "C" {

ggml_tensor *kernspec_unnamed(ggml_tensor *tensor) { return tensor; }

bool kernspec_early_launch() { return kernspec_input("early_launch"); }

void kernspec_describe() {
    for (int number = 0; number < GGML_TYPE_COUNT; number++) {
        const ggml_type type = (ggml_type) number;
        report("type", ggml_type_name(type), number, ggml_blck_size(type), ggml_type_size(type),
               ggml_is_quantized(type));
    }
#define KERNSPEC_ENUMERATOR_REPORT(enumeration, name) \
    report("enumerator", #enumeration " " #name, name);
    KERNSPEC_ENUMERATORS
    report("constant", "kv_stride", KERNSPEC_KV_STRIDE);
}

void kernspec_find_devices() {
    kernspec_ignoring_environment = true;
    ggml_cuda_info();
    kernspec_ignoring_environment = false;
}

void kernspec_start_backend() {
    using namespace kernspec;
    start_backend();
    buffer.buft = buffer_type;
    context = (ggml_backend_cuda_context *) backend->context;
    context->pool();
    context->stream();
}

void kernspec_build() {
    using namespace kernspec;
    const int form = kernspec_input("form");
    buffer.usage = kernspec_input("in_compute_buffer") ? GGML_BACKEND_BUFFER_USAGE_COMPUTE
                                                       : GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
    node = form ? kernspec_build_form(form) : build_attention();
}

void kernspec_ask() {
    using namespace kernspec;
    require(is_supported(node), "refused");
    for (int index = 0; index < follower_count; index++) {
        require(is_supported(followers[index]), "refused");
    }
}

void kernspec_compute() {
    using namespace kernspec;
    report("dispatch", nullptr);
    allocate(node);
    if (!(follower_count ? computes_graph() : computes(ggml_cuda_compute_forward))) {
        kernspec_abort();
    }
}

void kernspec_describe_tensors() {
    kernspec::report_graph(kernspec::node);
    kernspec::report_places();
}

// Native replay. The symbolic executor calls the same stages itself.
void kernspec_main() {
    if (kernspec_input("describe")) {
        return kernspec_describe();
    }
    if (kernspec_input("spare_bytes")) {
        return kernspec_report_spare_bytes((ggml_type) kernspec_input("type"));
    }
    kernspec_find_devices();
    kernspec_start_backend();
    report("stage", "build");
    kernspec_build();
    kernspec::report_graph(kernspec::node);
    report("stage", "ask");
    kernspec_ask();
    if (kernspec_input("places") && kernspec::follower_count) {
        return report("gap", "the kernels of fused nodes are not run");
    }
    kernspec_compute();
    if (kernspec_input("places")) {
        kernspec::report_places();
    }
}

}
