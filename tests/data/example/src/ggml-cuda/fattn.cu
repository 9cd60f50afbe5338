// Chooses between two kernels. VEC takes one query a block and decodes K and V where they lie.
// TILE takes many, and reads only f16.
#include "fattn-common.cuh"

template <int head_size, ggml_type type_K, ggml_type type_V>
__global__ void flash_attn_ext_vec(const void *q, const void *k, const void *v, void *out) {}

template <int queries>
__global__ void flash_attn_tile(const void *q, const void *k, const void *v, void *out) {}

enum class Route { none, vec, tile };

static bool has_vec_instance(ggml_type type) {
#ifdef EXAMPLE_VEC_Q4_0
    if (type == GGML_TYPE_Q4_0) return true;
#endif
    return type == GGML_TYPE_F16 || type == GGML_TYPE_Q8_0;
}

static Route choose_route(const ggml_tensor *dst) {
    const ggml_tensor *Q = dst->src[0], *K = dst->src[1], *V = dst->src[2];
    const int64_t head_size = K->ne[0], keys = K->ne[1], queries = Q->ne[1];
    if (head_size != V->ne[0] || head_size % 32 != 0 || head_size > 256) return Route::none;
    if (Q->ne[2] * Q->ne[3] > 65535) return Route::none;  // the grid's z axis counts them

    const bool vec_fits = (head_size == 64 || head_size == 128) && keys % FATTN_KQ_STRIDE == 0;
    const bool vec_exists = K->type == V->type && has_vec_instance(K->type);
    const bool vec_pays = queries <= 2 || getenv("EXAMPLE_PREFER_VEC");
    return vec_fits && vec_exists && vec_pays ? Route::vec : Route::tile;
}

bool attention_is_supported(const ggml_tensor *dst) { return choose_route(dst) != Route::none; }

size_t attention_allocation(const ggml_tensor *dst) {
    const bool copies = choose_route(dst) == Route::tile;
    return ggml_nbytes(dst) + (copies ? copy_size(dst->src[1]) + copy_size(dst->src[2]) : 0);
}

template <int head_size, ggml_type type>
static void run_instance(ggml_backend_cuda_context &context, ggml_tensor *dst) {
    launch_fattn(context, dst, {flash_attn_ext_vec<head_size, type, type>, 1, 4, 0, false});
}

static void run_flash_attn_ext_vec(ggml_backend_cuda_context &context, ggml_tensor *dst) {
    const ggml_tensor *K = dst->src[1];
#define INSTANCE(size, kind) \
    if (K->ne[0] == size && K->type == kind) return run_instance<size, kind>(context, dst)
    INSTANCE(64, GGML_TYPE_F16);
    INSTANCE(128, GGML_TYPE_F16);
    INSTANCE(64, GGML_TYPE_Q8_0);
    INSTANCE(128, GGML_TYPE_Q8_0);
#ifdef EXAMPLE_VEC_Q4_0
    INSTANCE(64, GGML_TYPE_Q4_0);
    INSTANCE(128, GGML_TYPE_Q4_0);
#endif
    GGML_ABORT("no VEC kernel was built for this");
}

// A block keeps a row for each of its queries in shared memory, and as many of K and of V.
static size_t tile_bytes(const ggml_tensor *dst, int queries) {
    return 3 * queries * dst->ne[0] * sizeof(half);
}

template <int queries>
static void run_tile(ggml_backend_cuda_context &context, ggml_tensor *dst) {
    launch_fattn(context, dst, {flash_attn_tile<queries>, queries, 8, tile_bytes(dst, queries), true});
}

void compute_attention(ggml_backend_cuda_context &context, ggml_tensor *dst) {
    const ggml_tensor *Q = dst->src[0];
    const Route route = choose_route(dst);
    GGML_ASSERT(route != Route::none);
    if (route == Route::vec) {
        run_flash_attn_ext_vec(context, dst);
    } else if (Q->ne[1] > 16 && tile_bytes(dst, 64) <= ggml_cuda_info().shared_most) {
        run_tile<64>(context, dst);
    } else {
        run_tile<16>(context, dst);
    }
}
