#include "common.cuh"

template <ggml_type type>
__global__ void rows_to_f16(const void *from, half *to, int64_t row, size_t nb1, size_t nb2, size_t nb3) {}

template <ggml_type type>
static void convert(const void *from, half *to, int64_t ne0, int64_t ne1, int64_t ne2, int64_t ne3,
                    const size_t *nb, Stream stream) {
    rows_to_f16<type><<<dim3(ne1, ne2, ne3), 64, 0, stream>>>(from, to, ne0, nb[1], nb[2], nb[3]);
}

Converter ggml_get_to_fp16_nc_cuda(ggml_type type) {
    switch (type) {
    case GGML_TYPE_F32: return convert<GGML_TYPE_F32>;
    case GGML_TYPE_Q4_0: return convert<GGML_TYPE_Q4_0>;
    case GGML_TYPE_Q8_0: return convert<GGML_TYPE_Q8_0>;
    default: return nullptr;
    }
}
