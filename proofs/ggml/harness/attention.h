// FLASH_ATTN_EXT from the parameters of spec/ops/attention.py, and the marks that names.py puts
// into the tree's functions.
#pragma once

namespace kernspec {

inline ggml_tensor *build_attention() {
    const int64_t hsk = kernspec_input("hsk"), hsv = kernspec_input("hsv");
    const int64_t nh = kernspec_input("nh"), kv = kernspec_input("kv"), nb = kernspec_input("nb");
    const int64_t heads = nh * kernspec_input("gqa"), sequences = kernspec_input("sequences");
    const int64_t listed = kernspec_input("kv_rows"), kv_sequences = listed ? 1 : sequences;
    const ggml_type type_K = (ggml_type) kernspec_input("type_K");
    const ggml_type type_V = (ggml_type) kernspec_input("type_V");

    ggml_tensor *q = operand(KERNSPEC_LAYOUT("q"), GGML_TYPE_F32, hsk, nb, heads, sequences);
    ggml_tensor *k = operand(KERNSPEC_LAYOUT("k"), type_K, hsk, kv, nh, kv_sequences);
    ggml_tensor *v = operand(KERNSPEC_LAYOUT("v"), type_V, hsv, kv, nh, kv_sequences);
    if (kernspec_input("v_is_view_of_k")) {
        const size_t offset = kernspec_input("v_offset") * ggml_type_size(type_K);
        *v = *ggml_view_4d(new_context(), k, hsv, kv, nh, kv_sequences, k->nb[1], k->nb[2],
                           k->nb[3], offset);
        v->buffer = k->buffer;
        v->type = type_V;  // the same by the contract, and a simpler term
    }
    report("operand", "K", k->data, type_K, ggml_is_quantized(type_K));
    report("operand", "V", v->data, type_V, ggml_is_quantized(type_V));

    ggml_tensor *mask = nullptr;
    if (kernspec_input("mask")) {
#ifdef GGML_KQ_MASK_PAD
        const int64_t rows = GGML_PAD(nb, GGML_KQ_MASK_PAD);
#else
        const int64_t rows = nb;
#endif
        const int64_t own = kernspec_input("mask_sequences");
        mask = dense(GGML_TYPE_F16, listed ? listed : kv, rows + kernspec_input("mask_padding"),
                     kernspec_input("mask_heads"), own ? own : sequences);
    }

    const float scale = real_input("scale"), max_bias = real_input("max_bias");
    const float softcap = real_input("logit_softcap");
    static ggml_tensor node;
#ifdef KERNSPEC_HAS_ggml_flash_attn_ext_rows
    if (listed) {
        ggml_tensor *rows = dense(GGML_TYPE_I32, listed, sequences, 1, 1);
        node = *ggml_flash_attn_ext_rows(new_context(), q, k, v, mask, rows, scale, max_bias, softcap);
    } else
#endif
        node = *ggml_flash_attn_ext(new_context(), q, k, v, mask, scale, max_bias, softcap);
    require_ordinary_size(&node);

#ifdef KERNSPEC_HAS_ggml_flash_attn_ext_add_sinks
    if (kernspec_input("sinks")) {
        ggml_flash_attn_ext_add_sinks(&node, dense(GGML_TYPE_F32, heads, 1, 1, 1));
    }
#endif
#ifdef KERNSPEC_HAS_ggml_flash_attn_ext_set_n_kv_max
    ggml_flash_attn_ext_set_n_kv_max(&node, kernspec_input("n_kv_max"));
#endif
#ifdef KERNSPEC_HAS_ggml_prec_set_acc
    ggml_prec_set_acc(&node, (ggml_prec) kernspec_input("prec"));
#else
    ggml_flash_attn_ext_set_prec(&node, (ggml_prec) kernspec_input("prec"));
#endif
    return &node;
}

}

extern "C" {

void kernspec_vec_selected() { report("vec_selected", nullptr); }
void kernspec_vec_returns() { report("vec_returns", nullptr); }
void kernspec_instance_found() { report("instance_found", nullptr); }

}
