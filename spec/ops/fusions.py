"""The nodes that follow an op in a model's graph, and that a backend may compute together with it.

Each is a call of a ggml constructor. `node0` is the op itself, `node1` the result of the first
call, and `src0` the op's first operand. Any other name is a further parameter, with any value.
The last call depends on all the others. Whether the nodes are fused is up to the tree.
"""

GLU = "glu_split(node{}, node{}, glu_op)"
WEIGHT, BIAS = "mul(node0, weight)", "add(node1, bias)"

FUSIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "MUL_MAT": {
        "add": ("add(node0, bias)",),
        "glu": ("mul_mat(up, src1)", GLU.format(0, 1)),
    },
    "MUL_MAT_ID": {
        "add": ("add_id(node0, bias, src2)",),
        "glu": ("mul_mat_id(up, src1, src2)", GLU.format(0, 1)),
    },
    **{op: {"mul": (WEIGHT,), "mul_add": (WEIGHT, BIAS)} for op in ("RMS_NORM", "NORM")},
    "UNARY": {"mul": (WEIGHT,)},
    "SSM_CONV": {"silu": ("silu(node0)",)},
}
