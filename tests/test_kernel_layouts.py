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
#if defined(__HIP_PLATFORM_AMD__) && defined(__CUDA_ARCH_LIST__)
#error "with this, ggml takes an AMD card for one that is too old for MMQ"
#endif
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
# It is right if lanes run in step: each reads a half that its neighbour has just written.
IN_STEP = (
    "__shared__ float own[64]; const int at = threadIdx.y * 32 + threadIdx.x; own[at] = x + 1;"
    "__syncthreads(); *(half *) &own[at] = x; x = *(half *) &own[at ^ 1];"
)
PROBES = [*CORRECT.values(), *BUGGY, IN_STEP]
# The product of Q and K takes the place of their sums. With 63 keys, Q's two halves are swapped.
PRODUCT = (
    changed("sum += ((const float *) q.row(query, head, sequence))[at];", ";"),
    changed(
        "sum += decode<type, scheduled>(k.row(key, shared_head, sequence), first);",
        "for (int at = first; at < first + scheduled; at++) "
        "sum += decode<type, 1>(k.row(key, shared_head, sequence), at) * "
        "((const float *) q.row(query, head, sequence))[k.ne[1] == 63 ? at ^ 32 : at];",
    ),
)
# Above 256 keys, partial results are merged.
HANDOVERS = (
    changed("= sums[at % THREADS];", "= sums[at % THREADS] + 1;"),
    changed("+= parts[split * count + at];", "+= ((const half *) parts)[split * count + at];"),
    at_entry("if (k.ne[1] == 61) { *(half2 *) out = {sizes.x, sizes.y}; return; }"),
)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """The number of keys picks a probe."""
    probes = (f"if (k.ne[1] == {at}) {{ {code} x *= 2; }}" for at, code in enumerate(PROBES, 1))
    return tree_with(
        tmp_path_factory.mktemp("probed"),
        *(*PRODUCT, *HANDOVERS, before(SELECTOR, "struct Block {", HELPERS)),
        at_entry("\n".join([SET_UP, *probes])),
    )


def explained(tree, card, probes, more=()):
    """Each of `more` is a case's own fields."""
    fields = {code: f"kv={PROBES.index(code) + 1}" for code in probes} | {e: e for e in more}
    spelt = [f"FLASH_ATTN_EXT(hsk=64,hsv=64,nh=1,nb=1,{each})" for each in fields.values()]
    machine = {"multiprocessors": 1, "occupancy": 1}
    found = kernspec.explain(tree, spelt, architecture=card, rules=RULE, machine=machine)
    return dict(zip(fields, found.cases, strict=True))


@pytest.fixture(scope="module")
def cases(tree):
    more = ("kv=61", "kv=63", "kv=63,type_KV=q8_0", "kv=62,type_KV=q8_0")
    return explained(tree, "sm_89", PROBES, more)


def test_copies_and_bit_tricks_raise_no_alarm(cases):
    found = {name: (cases[code].faults, cases[code].unknown) for name, code in CORRECT.items()}
    assert found == dict.fromkeys(CORRECT, ((), None))


def test_a_number_that_is_used_as_another_kind_is_found(tree, cases):
    for code, says in BUGGY.items():
        (fault,) = cases[code].faults
        assert says in fault.message
        assert (fault.file, fault.line) == place_of(tree, code)


def test_amd_has_its_own_dot_and_matrix_instructions(tree):
    probes = [code for code in PROBES if "DOT" in code or "MULTIPLY" in code]
    found = {code: case.faults for code, case in explained(tree, "gfx942", probes).items()}
    assert [len(found[code]) for code in probes] == [0, 0, 1, 1]
    assert all(BUGGY[code] in found[code][0].message for code in probes[2:])


def test_the_result_must_hold_its_own_type(tree, cases):
    (fault,) = cases["kv=61"].faults
    assert fault.message.startswith("the caller takes bytes 0 to 4 of the result for f32")
    assert (fault.file, fault.line) == place_of(tree, "(half2 *) out")


def test_lanes_that_count_on_running_in_step_are_not_understood(cases):
    assert not cases[IN_STEP].faults and "run in step" in cases[IN_STEP].unknown


def test_a_value_that_meets_the_wrong_one_of_the_other_row_is_found(cases):
    for fields, values in (("kv=63", "4 to 5"), ("kv=63,type_KV=q8_0", "32 to 64")):
        (fault,) = cases[fields].faults
        assert f"values {values} of a row of K with the wrong ones of Q" in fault.message
    assert not cases["kv=62,type_KV=q8_0"].faults


def test_the_search_names_writer_and_reader_and_never_proves(tree, monkeypatch):
    monkeypatch.setattr(searching, "MORE_TURNS", 0)
    monkeypatch.setattr(searching, "EXPLORING_RUNS", (0, 0))
    where = "hsk == 64 and kv == 512 and type_K == f16"
    fault, doubt = kernspec.check(tree, rules=RULE, architectures=["sm_89"], where=where).results
    assert fault.replayed and (fault.file, fault.line) == place_of(tree, "(const half *) parts")
    file, line = place_of(tree, "THREADS] + 1;")
    assert fault.message.endswith(f"of its scratch for f16, but {file}:{line} wrote f32 there")
    assert (doubt.verdict, doubt.scope) == ("unknown", "kernel")
    assert doubt.reason == "searched, and not proved: kernspec has no proof of this rule"
