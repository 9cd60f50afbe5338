// What a scheduler sees of the backend: one device, one type of buffer, one op.
#include "common.cuh"

typedef struct BufferType *ggml_backend_buffer_type_t;
typedef struct Device *ggml_backend_dev_t;
typedef struct Registry *ggml_backend_reg_t;
enum Usage { GGML_BACKEND_BUFFER_USAGE_WEIGHTS, GGML_BACKEND_BUFFER_USAGE_COMPUTE };
struct ggml_backend_buffer { ggml_backend_buffer_type_t buft; Usage usage; };
struct Backend { void *context; };

struct BufferType {
    struct {
        size_t get_alignment(BufferType *) { return 128; }
        size_t get_alloc_size(BufferType *, const ggml_tensor *tensor) {
            return tensor->op == GGML_OP_NONE ? ggml_nbytes(tensor) : attention_allocation(tensor);
        }
    } iface;
};

struct Device {
    BufferType buffers;
    struct {
        BufferType *get_buffer_type(Device *device) { return &device->buffers; }
        Backend *init_backend(Device *, const char *) {
            return new Backend{new ggml_backend_cuda_context};
        }
        bool supports_op(Device *, const ggml_tensor *node) {
            return node->op == GGML_OP_FLASH_ATTN_EXT && attention_is_supported(node);
        }
    } iface;
};

struct Registry {
    Device only;
    struct {
        Device *get_device(Registry *registry, size_t) { return &registry->only; }
    } iface;
};

ggml_backend_reg_t ggml_backend_cuda_reg() {
    static Registry registry;
    return &registry;
}

static Card first_card() {
    Properties found;
    GGML_ASSERT(GPU(GetDeviceProperties)(&found, 0) == GPU(Success));
    return {found.major, found.warpSize, found.multiProcessorCount, found.sharedMemPerBlock,
            found.sharedMemPerBlockOptin};
}

const Card &ggml_cuda_info() {
    static const Card card = first_card();
    return card;
}

struct UncachedPool : ggml_cuda_pool {
    void *alloc(size_t wanted, size_t *granted) override {
        void *memory;
        GGML_ASSERT(GPU(Malloc)(&memory, *granted = wanted) == GPU(Success));
        return memory;
    }
    void free(void *memory, size_t) override { (void) GPU(Free)(memory); }
};

std::unique_ptr<ggml_cuda_pool> ggml_backend_cuda_context::new_pool_for_device() {
    return std::unique_ptr<ggml_cuda_pool>(new UncachedPool);
}

bool ggml_cuda_compute_forward(ggml_backend_cuda_context &context, ggml_tensor *node) {
    if (node->op != GGML_OP_FLASH_ATTN_EXT) return false;
    compute_attention(context, node);
    return true;
}
