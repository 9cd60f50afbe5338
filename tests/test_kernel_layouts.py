"""`layout-agrees` in the kernel scope, on the small tree with real kernels."""

import pytest

import kernspec
from kernspec.proofs.inside import searching
from tests.example import SELECTOR, before, place_of
from tests.kernel_tree import at_entry, changed, tree_with

pytestmark = pytest.mark.xdist_group("kernel layouts")
RULE = ["layout-agrees"]
HELPERS = r"""
struct Pair { int first, second; };
__device__ Pair swapped(Pair pair) { return {pair.second, pair.first}; }
template <class To, class From> __device__ To as(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}
#ifdef __AMDGCN__
typedef _Float16 Halves __attribute__((ext_vector_type(4)));
typedef float Floats __attribute__((ext_vector_type(4)));
#define DOT(a, b) __builtin_amdgcn_sdot4(a, b, 0, false)
#define MULTIPLY_HALVES(row) __builtin_amdgcn_mfma_f32_16x16x16f16( \
    ((Halves *) tile)[2 * row], Halves{}, Floats{}, 0, 0, 0)[0]
#define COPY(to, from) memcpy(to, from, 16)
#else
#define DOT(a, b) __dp4a(a, b, 0)
#define MULTIPLY_HALVES(row) ({ int a, b; float c[4] = {}; \
    asm("ldmatrix.sync.aligned.m8n8.x2.b16 {%0, %1}, [%2];" : "=r"(a), "=r"(b) \
        : "l"(tile + 4 * (threadIdx.x == 9 ? row : 0))); \
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, " \
        "{%0, %1, %2, %3};" : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) \
        : "r"(a), "r"(b), "r"(0)); c[0]; })
#define COPY(to, from) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" \
    : : "r"(unsigned(__cvta_generic_to_shared(to))), "l"(from))
#endif
"""
# The tile's row 0 is a copy of K's f16 values, and row 1 of Q's f32 values.
SET_UP = """
const int *floats = (const int *) q.data, *halves = (const int *) k.data;
__shared__ int tile[12];
COPY(tile, halves);
COPY(tile + 4, floats + 4);
((float *) tile)[8] = 0.5f * blockDim.x;
__syncthreads();
float x = 0;
"""
CORRECT = {
    "copies": "x = as<float>(swapped({halves[0], floats[1]}).first);",
    "the upper half of a word": "x = as<half>(short(halves[0] >> 16));",
    "a sign that is cleared": "x = as<float>(floats[0] & 0x7FFFFFFF);",
    "f32 to bf16 and back": "x = as<float>((floats[0] >> 16) << 16);",
    "an exponent": "x = (floats[0] >> 23 & 0xFF) * threadIdx.x;",
    "a logarithm from the bits": "x = floats[0];",
    "a hash": "x = unsigned(floats[0]) * 0x9E3779B1u;",
    "a magic number": "x = as<float>(0x4B000000 | (int(as<float>(floats[0])) & 0xFF));",
    "a load ahead": "for (int at = 0, now = tile[0], next; at < 4; at++, now = next) "
    "next = tile[at + 1], x += as<half2>(now).x;",
    "a product of halves": "x = MULTIPLY_HALVES(0);",
    "a dot product of integers": "x = DOT(int(as<float>(floats[0])), 1);",
}
BUGGY = {
    "x = as<float>(swapped({halves[2], floats[1]}).second);": "8 to 12 of K for f32, but the",
    "x = as<half>(short(floats[1] >> 16));": "6 to 8 of Q for f16, but the caller wrote f32",
    "x = *(const half *) (k.data + 1);": "1 to 3 of K for f16, but the caller wrote f16 values",
    "x = q.data[5];": "5 to 6 of Q for an integer",
    "x = DOT(halves[3] >> 4 & 0x0F0F0F0F, 1);": "12 to 16 of K for quantized codes",
    "x = MULTIPLY_HALVES(1);": "of Q for f16, but the caller wrote f32",
    "x = ((half *) tile)[16];": "bytes of its static shared memory for f16",
}
PROBES = [*CORRECT.values(), *BUGGY]


@pytest.fixture(scope="module", params=["sm_89", "gfx942"])
def probed(request, tmp_path_factory):
    """The number of keys picks a probe."""
    probes = (f"if (k.ne[1] == {keys}) {{ {code} }}" for keys, code in enumerate(PROBES, 1))
    tree = tree_with(
        tmp_path_factory.mktemp("probed"),
        before(SELECTOR, "struct Block {", HELPERS),
        at_entry("\n".join([SET_UP, *(each.replace("; }", "; x *= 2; }") for each in probes)])),
    )
    cases = [f"FLASH_ATTN_EXT(hsk=64,hsv=64,nh=1,kv={at + 1},nb=1)" for at in range(len(PROBES))]
    explained = kernspec.explain(tree, cases, architecture=request.param, rules=RULE)
    return tree, dict(zip(PROBES, explained.cases, strict=True))


def test_copies_and_bit_tricks_raise_no_alarm(probed):
    _, cases = probed
    found = {name: (cases[code].faults, cases[code].unknown) for name, code in CORRECT.items()}
    assert found == dict.fromkeys(CORRECT, ((), None))


def test_a_number_that_is_used_as_another_kind_is_found(probed):
    tree, cases = probed
    for code, says in BUGGY.items():
        (fault,) = cases[code].faults
        assert says in fault.message
        assert (fault.file, fault.line) == place_of(tree, code)


def test_the_search_names_writer_and_reader_and_never_proves(tmp_path, monkeypatch):
    monkeypatch.setattr(searching, "STEPS_A_CARD", searching.STEPS_A_CARD // 100)
    monkeypatch.setattr(searching, "EXPLORING_RUNS", (100, 100))
    tree = tree_with(
        tmp_path,
        changed("= sums[at % THREADS];", "= sums[at % THREADS] + 1;"),
        changed("+= parts[split * count + at];", "+= ((const half *) parts)[split * count + at];"),
        at_entry("if (type == GGML_TYPE_Q8_0) { *(half2 *) out = {sizes.x, sizes.y}; return; }"),
    )
    check = kernspec.check(tree, rules=RULE, architectures=["sm_89"], where="hsk == 64")
    *faults, doubt = check.results
    merged, handed_over = sorted(faults, key=lambda each: each.message.startswith("the caller"))[
        -2:
    ]
    assert merged.replayed and "type_K=f16" in merged.witness.case
    assert (merged.file, merged.line) == place_of(tree, "(const half *) parts")
    file, line = place_of(tree, "THREADS] + 1;")
    assert merged.message.endswith(f"of its scratch for f16, but {file}:{line} wrote f32 there")
    assert handed_over.message.startswith("the caller takes bytes 0 to 4 of the result for f32")
    assert (handed_over.file, handed_over.line) == place_of(tree, "(half2 *) out")
    assert (doubt.verdict, doubt.scope) == ("unknown", "kernel")
    assert doubt.reason == "searched, and not proved: kernspec has no proof of this rule"
