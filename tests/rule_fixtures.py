"""Edits of the built-in example: some break a rule, some keep it, some hide the answer.

Compiling takes most of the time, so faults that different inputs reach share one tree.
"""

from collections.abc import Mapping

from attrs import field, frozen

from tests.example import (
    COMMON,
    CONVERSIONS,
    HEADER,
    LAUNCHER,
    SELECTOR,
    Edit,
    before,
    in_dispatch,
)

POLICY = "quantized-kv-in-place"

ATTENTION_LAUNCH = "plan.kernel<<<"
CONVERSION = "converter(tensor->data"
ALLOCATION = "    const bool copies ="
NO_INSTANCE = 'GGML_ABORT("no VEC kernel was built for this");'
PLAIN_KERNEL = before(SELECTOR, "enum class Route", "__global__ void extra(void *memory) {}")


@frozen(eq=False)
class Fault:
    name: str
    rule: str
    at: str  # code on the line that is to be reported
    edits: tuple[Edit, ...] = ()
    witness: Mapping[str, int | str] = field(factory=dict)  # values that it must have
    says: str = ""
    archs: tuple[str, ...] = ()  # if not all that are checked


def needle(name: str, rule: str, code: str, says: str = "", **witness: int | str) -> Fault:
    """A fault that is one added line."""
    return Fault(name, rule, code, (in_dispatch(code),), witness, says)


@frozen(eq=False)
class Fixture:
    name: str
    edits: tuple[Edit, ...] = ()
    faults: tuple[Fault, ...] = ()
    archs: tuple[str, ...] = ("sm_89",)
    rules: tuple[str, ...] = ()
    options: Mapping[str, str] = field(factory=dict)
    where: str = ""


ABORTS = Fixture(
    "aborts",
    edits=(
        Edit(COMMON, "", "void validate(const ggml_tensor *dst);"),
        before(SELECTOR, "enum class Route", "#define K_ dst->src[1]\nstatic int64_t sink;"),
    ),
    faults=(
        needle(
            "one exact shape",
            "supported-runs",
            'if (K_->ne[1] == 777777 && Q->ne[1] == 12345) GGML_ABORT("shape");',
            "aborts",
            kv=777777,
            nb=12345,
        ),
        needle("assertion", "supported-runs", "GGML_ASSERT(K_->ne[2] != 113);", nh=113),
        needle(
            "division",
            "supported-runs",
            "sink = 100 / (Q->ne[1] - 9001);",
            "divides by zero",
            nb=9001,
        ),
        needle(
            "null dereference",
            "supported-runs",
            "if (Q->ne[1] == 4001) sink = dst->src[3]->ne[0];",
            nb=4001,
            mask=0,
        ),
        needle(
            "a second null dereference",
            "supported-runs",
            "if (Q->ne[1] == 4002) sink = dst->src[4]->ne[0];",
            nb=4002,
        ),
        needle("trap", "supported-runs", "if (Q->ne[1] == 4003) __builtin_trap();", nb=4003),
        needle(
            "sinks",
            "supported-runs",
            'if (dst->src[4] && Q->ne[3] == 37) GGML_ABORT("sinks");',
            sinks=1,
            nr23="[1,37]",
        ),
        needle(
            "soft cap",
            "supported-runs",
            'if (((float *) dst->op_params)[2] == 30.0f) GGML_ABORT("soft cap");',
            logit_softcap=30,
        ),
        needle(
            "stride",
            "supported-runs",
            'if (K_->nb[1] == 2000006 && K_->ne[1] == 3) GGML_ABORT("stride");',
            k_nb1=1000003,
        ),
        needle(
            "permute",
            "supported-runs",
            'if (Q->ne[1] == 71 && Q->ne[2] > 1 && Q->nb[2] < Q->nb[1]) GGML_ABORT("permute");',
            nb=71,
        ),
        needle(
            "environment",
            "supported-runs",
            'if (const char *n = getenv("LEVEL")) GGML_ASSERT(Q->ne[1] != 5 || strcmp(n, "42"));',
            nb=5,
        ),
        needle(
            "multiprocessors",
            "supported-runs",
            "GGML_ASSERT(ggml_cuda_info().multiprocessors != 419);",
            multiprocessors=419,
        ),
        Fault(
            "occupancy",
            "supported-runs",
            "resident != 29",
            (before(LAUNCHER, "    int splits = 1;", "GGML_ASSERT(resident != 29);"),),
            {"occupancy": 29},
        ),
        needle(
            "a number in the environment",
            "supported-runs",
            'if (char *n = getenv("DEPTH")) GGML_ASSERT(Q->ne[1] != 6 || atoi(n) < 9999999);',
            nb=6,
        ),
        Fault(
            "null call",
            "supported-runs",
            CONVERSION,
            (Edit(CONVERSIONS, "case GGML_TYPE_Q4_0: return convert<GGML_TYPE_Q4_0>;", ""),),
            says="calls a null pointer",
        ),
        Fault(
            "another file",
            "supported-runs",
            "dst->ne[2] != 6007",
            (
                in_dispatch("validate(dst);"),
                Edit(
                    "src/ggml-cuda/validate.cu",
                    "",
                    '#include "common.cuh"\n'
                    "void validate(const ggml_tensor *dst) { GGML_ASSERT(dst->ne[2] != 6007); }",
                ),
            ),
            {"nb": 6007},
        ),
        needle(
            "32-bit product",
            "no-overflow",
            "if (Q->ne[3] == 11) sink = int(K_->ne[1]) * int(Q->ne[1]);",
            nr23="[1,11]",
        ),
    ),
)

SCRATCH = Fixture(
    "scratch",
    edits=(PLAIN_KERNEL,),
    faults=(
        Fault(
            "allocation one byte short",
            "scratch-reserved",
            CONVERSION,
            (
                Edit(
                    SELECTOR, "copy_size(dst->src[2]) : 0);", "copy_size(dst->src[2]) : 0) - cut;"
                ),
                before(
                    SELECTOR,
                    ALLOCATION,
                    "const bool cut = dst->src[1]->ne[1] == 54321 && dst->ne[2] == 3 && "
                    "dst->src[2]->type == GGML_TYPE_Q8_0;",
                ),
            ),
            {"kv": 54321, "nb": 3, "type_V": "q8_0"},
            "beyond the output",
        ),
        Fault(
            "pool buffer one byte short",
            "scratch-reserved",
            "GPU(MemsetAsync)(parts.memory",
            (Edit(LAUNCHER, "parts.take(bytes);", "parts.take(bytes - (splits == 8));"),),
            says="of scratch",
        ),
        needle(
            "use after free",
            "scratch-reserved",
            "if (Q->ne[1] == 301) { void *old; { Scratch own{context.pool()}; own.take(64); "
            "old = own.memory; } extra<<<1, 32>>>(old); }",
            "reserves 0 B",
            nb=301,
        ),
        needle(
            "write before the output",
            "scratch-reserved",
            "if (Q->ne[1] == 302) cudaMemsetAsync((char *) dst->data - 1, 0, 1, nullptr);",
            nb=302,
        ),
        needle(
            "argument past the end",
            "scratch-reserved",
            "if (Q->ne[1] == 303) extra<<<1, 1>>>((char *) dst->data + attention_allocation(dst));",
            nb=303,
        ),
        needle(
            "one thread too many",
            "launch-limits",
            "if (Q->ne[1] == 304) extra<<<1, dim3(25, 41)>>>(dst->data);",
            "threads a block 1025",
        ),
        needle(
            "empty grid",
            "launch-limits",
            "if (Q->ne[1] == 305) extra<<<Q->ne[2] / 2, 32>>>(dst->data);",
            "grid x 0",
        ),
        needle(
            "no opt-in",
            "launch-limits",
            "if (Q->ne[1] == 306) extra<<<1, 32, 48 * 1024 + 1>>>(dst->data);",
            "shared memory 49153",
        ),
        needle(
            "more than was opted in to",
            "launch-limits",
            "if (Q->ne[1] == 307) { cudaFuncSetAttribute(extra, "
            "cudaFuncAttributeMaxDynamicSharedMemorySize, 60000); extra<<<1, 32, 60001>>>(0); }",
            "shared memory 60001",
        ),
    ),
)

ARCHITECTURES = Fixture(
    "architectures",
    archs=("sm_75", "sm_89", "gfx906", "gfx1100"),
    rules=("launch-limits",),
    edits=(PLAIN_KERNEL, Edit(SELECTOR, "<= ggml_cuda_info().shared_most", "<= 99 * 1024")),
    faults=(
        Fault("opt-in", "launch-limits", "cudaFuncSetAttribute(", says="opts in", archs=("sm_75",)),
        Fault(
            "shared memory on AMD",
            "launch-limits",
            ATTENTION_LAUNCH,
            says="shared memory",
            archs=("gfx906", "gfx1100"),
        ),
        Fault(
            "32 warps",
            "launch-limits",
            "warp_size, 32)",
            (
                in_dispatch(
                    "if (Q->ne[1] == 9) extra<<<1, dim3(ggml_cuda_info().warp_size, 32)>>>(0);"
                ),
            ),
            says="threads a block 2048",
            archs=("gfx906",),
        ),
        Fault(
            "grid z",
            "launch-limits",
            ATTENTION_LAUNCH,
            (Edit(SELECTOR, "> 65535", "> 65535 + (keys == 1)"),),
            says="flash_attn_tile with grid z 65536",
            archs=("sm_75", "sm_89"),
        ),
    ),
)

VEC_BOUNDS = Fixture(
    "VEC bounds",
    rules=("vec-eligible",),
    faults=(
        Fault(
            "head size",
            "vec-eligible",
            ATTENTION_LAUNCH,
            (
                Edit(SELECTOR, "(head_size == 64 ||", "(head_size == 96 || head_size == 64 ||"),
                before(
                    SELECTOR, "    INSTANCE(64, GGML_TYPE_F16);", "INSTANCE(96, GGML_TYPE_F16);"
                ),
            ),
            {"hsk": 96},
            "head size 96",
        ),
        Fault(
            "KV stride",
            "vec-eligible",
            ATTENTION_LAUNCH,
            (Edit(SELECTOR, "keys % FATTN_KQ_STRIDE == 0", "(keys % 256 == 0 || keys == 90001)"),),
            {"kv": 90001},
            "no multiple of 256",
        ),
        Fault(
            "wrong types",
            "vec-eligible",
            ATTENTION_LAUNCH,
            (Edit(SELECTOR, "K->type == V->type && ", ""),),
            says="other K/V types",
        ),
        Fault(
            "missing instance",
            "vec-eligible",
            NO_INSTANCE,
            witness={"hsk": 96, "type_K": "q8_0"},
            says="no instance",
        ),
    ),
)

FALLS_THROUGH = Fixture(
    "silent fall-through, only with an option",
    options={"EXAMPLE_VEC_Q4_0": "ON"},
    edits=(
        Edit(SELECTOR, "    INSTANCE(128, GGML_TYPE_Q4_0);\n", ""),
        Edit(SELECTOR, f"    {NO_INSTANCE}\n}}", "}  // the end of the instances"),
    ),
    faults=(
        Fault(
            "no instance",
            "vec-eligible",
            "// the end of the instances",
            witness={"hsk": 128, "type_K": "q4_0"},
            says="no instance",
        ),
    ),
)

# TILE gains a variant that reads q4_0 where it lies, and the allocation counts on it for up to
# four queries. One of the two calls leaves out the template argument that selects it.
SHORT_QUERIES = (
    before(
        SELECTOR,
        "size_t attention_allocation(",
        "static bool in_place(const ggml_tensor *dst) {\n"
        "    return dst->ne[2] <= 4 && dst->src[1]->type == GGML_TYPE_Q4_0 &&\n"
        "           dst->src[2]->type == GGML_TYPE_Q4_0;\n"
        "}",
    ),
    Edit(SELECTOR, "== Route::tile;", "== Route::tile && !in_place(dst);"),
    Edit(
        SELECTOR,
        "template <int queries>\nstatic",
        "template <int queries, ggml_type type_KV = GGML_TYPE_F16>\nstatic",
    ),
    Edit(SELECTOR, "queries), true}", "queries), type_KV == GGML_TYPE_F16}"),
    before(
        SELECTOR,
        "    } else if (Q->ne[1] > 16",
        "    } else if (in_place(dst) && Q->ne[1] <= 2) {\n"
        "        run_tile<2, GGML_TYPE_Q4_0>(context, dst);\n"
        "    } else if (in_place(dst)) {\n"
        "        run_tile<4>(context, dst);",
    ),
)
DROPPED_ARGUMENT = Fixture(
    "dropped template argument",
    edits=SHORT_QUERIES,
    faults=(
        Fault(
            "nothing reserved",
            "scratch-reserved",
            CONVERSION,
            witness={"nb": 3, "type_K": "q4_0", "type_V": "q4_0"},
            says="reserves 0 B beyond the output",
        ),
    ),
)

COPIES = Fixture(
    "policy",
    rules=(POLICY,),
    where="type_V == f16",
    faults=(Fault("copies K", POLICY, CONVERSION, says="copies quantized K"),),
)

BROKEN = (ABORTS, SCRATCH, ARCHITECTURES, VEC_BOUNDS, FALLS_THROUGH, DROPPED_ARGUMENT, COPIES)
KEPT = (
    Fixture("the option is off", edits=FALLS_THROUGH.edits),
    Fixture(
        "the scratch is reserved",
        edits=(
            *SHORT_QUERIES,
            Edit(SELECTOR, "!in_place(dst);", "!(in_place(dst) && dst->ne[2] <= 2);"),
        ),
    ),
    Fixture(
        "the template argument is passed",
        edits=(*SHORT_QUERIES, Edit(SELECTOR, "run_tile<4>", "run_tile<4, GGML_TYPE_Q4_0>")),
    ),
    Fixture(
        "exactly at each limit",
        edits=(
            PLAIN_KERNEL,
            in_dispatch('if (dst->src[1]->ne[1] > 1048576) GGML_ABORT("outside the domain");'),
            in_dispatch('if (Q->ne[0] == 48) GGML_ABORT("refused");'),
            in_dispatch("GGML_ASSERT(int(dst->src[1]->ne[1]) * 2047 / Q->ne[1] >= 0);"),
            in_dispatch("extra<<<dim3(1, 65535), dim3(32, 32), 48 * 1024>>>(dst->data);"),
            in_dispatch("extra<<<1, 32>>>((char *) dst->data + attention_allocation(dst) - 1);"),
            in_dispatch("cudaMemsetAsync(dst->data, 0, attention_allocation(dst), nullptr);"),
        ),
    ),
    Fixture(
        "a loop over the letters of a variable",
        edits=(
            before(SELECTOR, "enum class Route", "#include <string>"),
            in_dispatch(
                'if (char *given = getenv("MODE")) { std::string mode = given; '
                "for (char &each : mode) each = tolower(each); GGML_ASSERT(mode[0] != 'A'); }"
            ),
        ),
        rules=("supported-runs",),
    ),
    Fixture(
        "quantized K/V always takes VEC",
        edits=(
            Edit(SELECTOR, "= queries <= 2 ||", "= ggml_is_quantized(K->type) || queries <= 2 ||"),
        ),
        archs=("gfx1030",),
        rules=(POLICY,),
        options={"EXAMPLE_VEC_Q4_0": "ON"},
        where="type_K == type_V and hsk <= 128",
    ),
)

HIDDEN = {
    "external call": (
        before(SELECTOR, "enum class Route", 'extern "C" void tune(ggml_tensor *);'),
        in_dispatch("if (Q->ne[1] == 7777) tune(dst);"),
    ),
    "inline assembly": (in_dispatch('if (Q->ne[1] == 7777) asm volatile("pause");'),),
    "unknown setter": (
        before(
            HEADER,
            "void ggml_flash_attn_ext_add_sinks",
            "void ggml_flash_attn_ext_set_window(ggml_tensor *attention, int keys);",
        ),
    ),
}


# Faults that may be found or left unknown, each with the rule that must not be proved.
SUBTLE = {
    "uninitialised variable": (
        "supported-runs",
        "int fits; if (Q->ne[2] != 9) fits = 1; GGML_ASSERT(fits == 1);",
    ),
    "index past an array": (
        "supported-runs",
        "int warps[4] = {1, 2, 4, 8}; GGML_ASSERT(warps[Q->ne[2] % 5]);",
    ),
    "late in a long loop": (
        "supported-runs",
        "int n = 0; for (int i = 0; i < dst->src[1]->ne[1]; i++) n += 2; GGML_ASSERT(n != 200002);",
    ),
    "floating point": ("supported-runs", "GGML_ASSERT(dst->src[1]->ne[1] * 0.5f != 4321.0f);"),
    "write past an operand": (
        "scratch-reserved",
        "cudaMemsetAsync(Q->data, 0, ggml_nbytes(Q) + 4096, nullptr);",
    ),
    "address inside a large argument": (
        "scratch-reserved",
        "bundled<<<1, 32>>>(Bundle{{}, (char *) dst->data + attention_allocation(dst)});",
    ),
    "scratch of an earlier turn of a loop": (
        "scratch-reserved",
        "void *first; for (int turn = 0; turn < 2; turn++) { Scratch own{context.pool()}; "
        "own.take(64); if (turn) extra<<<1, 32>>>(first); else first = own.memory; }",
    ),
}
BUNDLE = "struct Bundle { int64_t ne[4]; void *to; }; __global__ void bundled(Bundle bundle) {}"
SUBTLE_FAULTS = Fixture(
    "subtle",
    rules=("supported-runs", "scratch-reserved"),
    edits=(
        PLAIN_KERNEL,
        before(SELECTOR, "enum class Route", BUNDLE),
        *(
            in_dispatch(f"if (Q->ne[1] == {queries}) {{ {code} }}")
            for queries, (_, code) in enumerate(SUBTLE.values(), 1000)
        ),
    ),
)
