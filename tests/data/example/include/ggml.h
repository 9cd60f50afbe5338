// Tensors, and the one op that can be built from them.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GGML_MAX_SRC 5
#define GGML_ABORT(why) ggml_abort(why)
#define GGML_ASSERT(claim) ((claim) ? (void) 0 : ggml_abort(#claim))

#ifdef __cplusplus
extern "C" {
#endif

enum ggml_type { GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_Q4_0, GGML_TYPE_Q8_0, GGML_TYPE_COUNT };
enum ggml_prec { GGML_PREC_DEFAULT, GGML_PREC_F32 };
enum ggml_op { GGML_OP_NONE, GGML_OP_FLASH_ATTN_EXT };

typedef struct ggml_tensor {
    enum ggml_type type;
    int64_t ne[4];  // values along each axis, the innermost first
    size_t nb[4];   // bytes from one step along an axis to the next
    void *data;
    struct ggml_backend_buffer *buffer;
    enum ggml_op op;
    struct ggml_tensor *src[GGML_MAX_SRC];  // Q, K, V, mask, sinks
    int32_t op_params[4];                   // scale, ALiBi's bias, soft cap, precision
} ggml_tensor;

typedef struct ggml_context ggml_context;
struct ggml_init_params { size_t size; void *memory; bool only_descriptions; };

__attribute__((noreturn)) void ggml_abort(const char *why);

const char *ggml_type_name(enum ggml_type type);
int64_t ggml_blck_size(enum ggml_type type);
size_t ggml_type_size(enum ggml_type type);
bool ggml_is_quantized(enum ggml_type type);
int64_t ggml_nelements(const ggml_tensor *tensor);
size_t ggml_nbytes(const ggml_tensor *tensor);

size_t ggml_tensor_overhead(void);
ggml_context *ggml_init(struct ggml_init_params arena);
ggml_tensor *ggml_new_tensor_1d(ggml_context *arena, enum ggml_type type, int64_t length);
ggml_tensor *ggml_new_tensor_4d(ggml_context *arena, enum ggml_type type, int64_t ne0, int64_t ne1,
                                int64_t ne2, int64_t ne3);
ggml_tensor *ggml_view_4d(ggml_context *arena, ggml_tensor *whole, int64_t ne0, int64_t ne1,
                          int64_t ne2, int64_t ne3, size_t nb1, size_t nb2, size_t nb3, size_t offset);

ggml_tensor *ggml_flash_attn_ext(ggml_context *arena, ggml_tensor *q, ggml_tensor *k, ggml_tensor *v,
                                 ggml_tensor *mask, float scale, float max_bias, float softcap);
void ggml_flash_attn_ext_add_sinks(ggml_tensor *attention, ggml_tensor *sinks);
void ggml_flash_attn_ext_set_prec(ggml_tensor *attention, enum ggml_prec precision);

#ifdef __cplusplus
}
#endif
