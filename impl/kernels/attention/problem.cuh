// What the attention kernels are given, and which part of it falls to a block.
//
// A row is one query of one head. The heads that share a K/V head are its group, and their rows
// are numbered together, query by query, so that one load of a key serves them all.
#pragma once

#include "platform.cuh"

namespace kernspec {

// Where results go. With more than one split, each leaves a partial result for the combine step.
#define ATTENTION_RESULTS                                                                  \
    float* out;               /* [sequence][query][head][value] */                         \
    float* partial_values;    /* [row of out][split][value], not yet divided by the sum */ \
    Floats2* partial_softmax; /* [row of out][split]: the reference and the sum */         \
    const float* sinks;       /* [head], or null */                                        \
    i32 heads, splits

struct CombineArguments {
    ATTENTION_RESULTS;
    i64 rows;
};

// Strides and extents are in bytes. A mask that is shared has a stride of 0.
struct AttentionArguments {
    ATTENTION_RESULTS;
    const u8 *q, *k, *v, *mask;
    i64 q_sequence, q_head, q_query;
    i64 k_sequence, k_head, k_key, k_extent;
    i64 v_sequence, v_head, v_key, v_extent;
    i64 mask_sequence, mask_head, mask_query, mask_extent;
    i32 queries, keys, kv_heads, group;
    float scale, max_bias, softcap;
};

#undef ATTENTION_RESULTS

struct Row {
    int query, head;
};

// The grid is (tiles of rows, K/V heads × sequences, splits). Splits take the tiles of keys in
// turn, so that a causal or padded mask spares them all equally.
template <int ROWS, int KEYS> struct Work {
    const AttentionArguments& a;
    int sequence, kv_head, split;
    int first_row, rows;  // rows that exist: the last tile of rows may have fewer than ROWS

    DEVICE explicit Work(const AttentionArguments& arguments) : a(arguments) {
        sequence = u32(block_y()) / u32(a.kv_heads);
        kv_head = block_y() - sequence * a.kv_heads;
        split = block_z();
        first_row = block_x() * ROWS;
        rows = least(ROWS, a.queries * a.group - first_row);
    }

    DEVICE int first_key() const { return split * KEYS; }
    DEVICE int key_step() const { return a.splits * KEYS; }

    // Rows past the end repeat the last one. They are computed, and never written.
    DEVICE Row row(int index) const {
        const u32 number = first_row + least(index, rows - 1), query = number / u32(a.group);
        return {int(query), kv_head * a.group + int(number - query * a.group)};
    }

    DEVICE i64 output_row(Row row) const {
        return (i64(sequence) * a.queries + row.query) * a.heads + row.head;
    }

    // Byte offsets from the start of each tensor.
    DEVICE i64 query_offset(Row row) const {
        return sequence * a.q_sequence + row.head * a.q_head + row.query * a.q_query;
    }
    DEVICE i64 key_offset(int key) const {
        return sequence * a.k_sequence + kv_head * a.k_head + key * a.k_key;
    }
    DEVICE i64 value_offset(int key) const {
        return sequence * a.v_sequence + kv_head * a.v_head + key * a.v_key;
    }
    DEVICE i64 mask_offset(Row row) const {
        return sequence * a.mask_sequence + row.head * a.mask_head + row.query * a.mask_query;
    }
};

}  // namespace kernspec
