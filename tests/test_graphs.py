"""An example with two more ops that it may fuse, behind the backend interface of older trees."""

import pytest

import kernspec
from kernspec.spec.errors import InputError
from tests.example import HEADER, Edit, before, edited_example, place_of

BACKEND = "src/ggml-cuda/ggml-cuda.cu"
DECLARATIONS = """
struct ggml_cgraph { int n_nodes; ggml_tensor *nodes[4]; };
struct ggml_cgraph *ggml_new_graph_custom(ggml_context *arena, size_t size, bool gradients);
void ggml_build_forward_expand(struct ggml_cgraph *graph, ggml_tensor *last);
ggml_tensor *ggml_rms_norm(ggml_context *arena, ggml_tensor *a);
ggml_tensor *ggml_mul(ggml_context *arena, ggml_tensor *a, ggml_tensor *b);
"""
CONSTRUCTORS = """
struct ggml_cgraph *ggml_new_graph_custom(ggml_context *arena, size_t size, bool gradients) {
    return calloc(1, sizeof(struct ggml_cgraph));
}
void ggml_build_forward_expand(struct ggml_cgraph *graph, ggml_tensor *last) {
    if (last->src[0]->op != GGML_OP_NONE) ggml_build_forward_expand(graph, last->src[0]);
    graph->nodes[graph->n_nodes++] = last;
}
ggml_tensor *ggml_rms_norm(ggml_context *arena, ggml_tensor *a) {
    ggml_tensor *out = ggml_new_tensor_4d(arena, a->type, a->ne[0], a->ne[1], a->ne[2], a->ne[3]);
    out->op = GGML_OP_RMS_NORM, out->src[0] = a;
    return out;
}
ggml_tensor *ggml_mul(ggml_context *arena, ggml_tensor *a, ggml_tensor *b) {
    ggml_tensor *out = ggml_new_tensor_4d(arena, a->type, a->ne[0], a->ne[1], a->ne[2], a->ne[3]);
    out->op = GGML_OP_MUL, out->src[0] = a, out->src[1] = b;
    return out;
}"""
FUSED_FAULT = "GGML_ASSERT(weight->type != GGML_TYPE_Q8_0);"
OVERRUN = "cudaMemsetAsync(to, 0, dst->nb[1] + (row == 99), nullptr);"
OLDER_INTERFACE = f"""
enum {{ GGML_STATUS_SUCCESS }};
typedef struct OldBackend *ggml_backend_t;
struct OldBackend {{
    void *context;
    struct {{
        BufferType *get_default_buffer_type(ggml_backend_t) {{ return new BufferType; }}
        bool supports_op(ggml_backend_t, const ggml_tensor *node) {{
            return node->type == GGML_TYPE_F32 && node->ne[2] == 1 && node->ne[3] == 1;
        }}
        int graph_compute(ggml_backend_t backend, ggml_cgraph *graph) {{
            const ggml_tensor *weight = graph->nodes[1]->src[1];
            if (weight->ne[1] == 1) {{
                {FUSED_FAULT}
                return GGML_STATUS_SUCCESS;
            }}
            auto *context = (ggml_backend_cuda_context *) backend->context;
            return !ggml_cuda_compute_forward(*context, graph->nodes[0]);
        }}
    }} iface;
}};
ggml_backend_t ggml_backend_cuda_init(int, const void *) {{
    return new OldBackend{{new ggml_backend_cuda_context}};
}}"""
# Two loops whose addresses advance. The first has scratch of its own in each turn, and is right.
NORM = f"""
void normalise(ggml_backend_cuda_context &context, ggml_tensor *dst) {{
    char *to = (char *) dst->data;
    for (int64_t row = 0; row < dst->ne[1]; row += 16) {{
        const int64_t rows = dst->ne[1] - row < 16 ? dst->ne[1] - row : 16;
        Scratch own{{context.pool()}};
        own.take(rows * dst->nb[1]);
        cudaMemcpyAsync(to, own.memory, rows * dst->nb[1], cudaMemcpyDeviceToDevice, nullptr);
        to += rows * dst->nb[1];
    }}
    to = (char *) dst->data;
    for (int64_t row = 0; row < dst->ne[1]; row++, to += dst->nb[1]) {{
        {OVERRUN}
    }}
}}"""
EDITS = (
    Edit(
        HEADER,
        "GGML_OP_FLASH_ATTN_EXT }",
        "GGML_OP_FLASH_ATTN_EXT, GGML_OP_RMS_NORM, GGML_OP_MUL }",
    ),
    before(HEADER, "size_t ggml_tensor_overhead", DECLARATIONS),
    Edit("src/ggml.c", "", CONSTRUCTORS),
    Edit(BACKEND, "ggml_backend_cuda_reg()", "unused_registry()"),
    Edit(BACKEND, "tensor->op == GGML_OP_NONE", "tensor->op != GGML_OP_FLASH_ATTN_EXT"),
    before(BACKEND, "bool ggml_cuda_compute_forward", NORM),
    Edit(
        BACKEND,
        "    if (node->op != GGML_OP_FLASH_ATTN_EXT) return false;",
        "    if (node->op == GGML_OP_RMS_NORM) return normalise(context, node), true;\n"
        "    if (node->op != GGML_OP_FLASH_ATTN_EXT) return false;",
    ),
    Edit(BACKEND, "", OLDER_INTERFACE),
)
pytestmark = pytest.mark.xdist_group("graphs")


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return edited_example(tmp_path_factory.mktemp("graphs"), EDITS)


def test_a_fused_fault_and_an_overrun_are_found_and_all_else_is_proved(tree):
    check = kernspec.check(tree, ops=["RMS_NORM"], architectures=["sm_89"])
    found = {(r.rule, r.verdict, r.file, r.line): r for r in check.results if r.verdict != "proved"}
    fused = ("supported-runs", "violated", *place_of(tree, FUSED_FAULT))
    overrun = ("scratch-reserved", "violated", *place_of(tree, OVERRUN))
    assert {key for key, r in found.items() if r.verdict != "not-applicable"} == {fused, overrun}
    assert "then=mul" in found[fused].witness.case
    assert "type_weight=q8_0" in found[fused].witness.case
    assert "then" not in found[overrun].witness.case


def test_nodes_that_the_tree_does_not_fuse_are_left_to_their_own_ops(tree):
    with pytest.raises(InputError, match="does not fuse"):
        kernspec.explain(tree, ["RMS_NORM(then=mul,ne_weight=[256,2,1,1])"], architecture="sm_89")
