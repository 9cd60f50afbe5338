"""What callers promise of ggml's ops, beyond what a tree's constructors check.

A clause is written as `--where` is, over the names of a constructor's arguments. It binds each
constructor that has all of those names. No clause speaks of a value's type or of strides: a
scheduler may hand any to a backend, and `supports_op` is there to refuse them.
"""

from collections.abc import Mapping

from attrs import field, frozen


@frozen
class Contract:
    clauses: tuple[str, ...]
    optional: tuple[str, ...] = ()  # tensors that may be left out
    aliases: Mapping[str, str] = field(factory=dict)  # other names for parameters


def promises(*clauses: str, optional: str = "", **aliases: str) -> Contract:
    return Contract(clauses, tuple(optional.split()), aliases)


def at_least(least: int, names: str) -> list[str]:
    return [f"{name} >= {least}" for name in names.split()]


EPSILON = "eps >= 0"
WINDOW = (*at_least(1, "s0 s1 s2 d0 d1 d2 k0 k1"), *at_least(0, "p0 p1 p2"))
ROPE = promises(
    "2 <= n_dims <= ne_a[0] and n_dims % 2 == 0 and ne_a[0] % 2 == 0",
    "n_ctx_orig >= 0",
    "sections[0] + sections[1] + sections[2] > 0",
    "sections[0] + sections[1] + sections[2] + sections[3] <= ne_a[0]",
    *at_least(0, "sections[0] sections[1] sections[2] sections[3]"),
    optional="c",
)
# b lands in a view of a, whose values have 4 bytes.
INSIDE = promises(
    *(f"{each} % 4 == 0 and {each} <= 2**35" for each in ("nb1", "nb2", "nb3", "offset")),
    "offset + 4*ne_b[0] + (ne_b[1] - 1)*nb1 + (ne_b[2] - 1)*nb2 + (ne_b[3] - 1)*nb3"
    " <= 4*ne_a[0]*ne_a[1]*ne_a[2]*ne_a[3]",
)
SAME_SHAPE = promises("ne_a == ne_b")

CONTRACTS = {
    **dict.fromkeys(
        [
            *("ADD", "ADD1", "ADD_ID", "SUB", "MUL", "DIV", "DUP", "CONT", "CPY", "CONCAT"),
            *("SQR", "SQRT", "LOG", "SIN", "COS", "UNARY", "GLU", "LEAKY_RELU", "SCALE", "CLAMP"),
            *("SUM", "SUM_ROWS", "CUMSUM", "MEAN", "ARGMAX", "ARGSORT", "COUNT_EQUAL"),
            *("REPEAT", "REPEAT_BACK", "ROLL", "TRI", "FILL", "DIAG", "OUT_PROD", "GET_ROWS"),
            *("RESHAPE", "VIEW", "PERMUTE", "TRANSPOSE", "SSM_CONV", "SET_ROWS", "UPSCALE"),
        ],
        promises(),
    ),
    "MUL_MAT": promises(m="ne_a[1]", n="ne_b[1]", k="ne_a[0]"),
    "MUL_MAT_ID": promises(
        "ne_ids[0] <= ne_as[2]",
        type_a="type_as",
        m="ne_as[1]",
        n="ne_b[2]",
        k="ne_as[0]",
        n_mats="ne_as[2]",
        n_used="ne_ids[0]",
    ),
    **dict.fromkeys(["SET", "ACC"], INSIDE),
    "NORM": promises(EPSILON),
    "RMS_NORM": promises(EPSILON),
    "L2_NORM": promises(EPSILON),
    "GROUP_NORM": promises(EPSILON, "1 <= n_groups <= ne_a[2]"),
    "RMS_NORM_BACK": promises(EPSILON, "ne_a == ne_b"),
    "SILU_BACK": SAME_SHAPE,
    "SOFT_MAX": promises("max_bias >= 0", optional="mask"),
    "SOFT_MAX_BACK": SAME_SHAPE,
    "ROPE": ROPE,
    "ROPE_BACK": ROPE,
    "PAD": promises(*at_least(0, "p0 p1 p2 p3 lp0 rp0 lp1 rp1 lp2 rp2 lp3 rp3")),
    "IM2COL": promises(
        *at_least(1, "s0 d0"), "p0 >= 0 and p1 >= 0", "not is_2D or (s1 >= 1 and d1 >= 1)"
    ),
    **dict.fromkeys(
        ["IM2COL_3D", "CONV_2D", "CONV_3D", "CONV_TRANSPOSE_1D", "POOL_1D", "POOL_2D"],
        promises(*WINDOW),
    ),
    "CONV_2D_DW": promises(
        *at_least(1, "stride0 stride1 dilation0 dilation1"), *at_least(0, "pad0 pad1")
    ),
    "CONV_TRANSPOSE_2D": promises("stride >= 1"),
    "TOP_K": promises("k >= 1"),
    "TIMESTEP_EMBEDDING": promises("dim >= 1 and max_period >= 1"),
}
