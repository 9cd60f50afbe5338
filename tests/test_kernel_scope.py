"""The rules for device code, on a small tree with real kernels and on edits of it."""

from pathlib import Path

import pytest

import kernspec
from kernspec.proofs.inside import searching
from kernspec.spec.errors import InputError
from tests.example import EXAMPLE, SELECTOR, before, place_of
from tests.kernel_tree import at_entry, changed, tree_with

pytestmark = pytest.mark.xdist_group("kernel scope")
LAUNCHER = Path(__file__).parents[1] / "docs/examples/norms.py"
FOOTPRINTS = ["reads-in-bounds", "scratch-reserved", "index-fits", "rows-covered"]


@pytest.fixture
def short_search(monkeypatch):
    monkeypatch.setattr(searching, "STEPS_A_CARD", searching.STEPS_A_CARD // 10)
    monkeypatch.setattr(searching, "MORE_TURNS", 0)
    monkeypatch.setattr(searching, "EXPLORING_RUNS", (50, 50))


def faults(check):
    return [each for each in check.results if each.verdict == "violated"]


def test_sound_kernels_are_proved(tmp_path):
    check = kernspec.check(tree_with(tmp_path), scope="kernel", architectures=["sm_89", "gfx942"])
    assert {(each.rule, each.verdict, each.archs) for each in check.results} == {
        (rule, "proved", ("sm_89", "gfx942"))
        for rule in ("kernel-present", "launch-limits", *FOOTPRINTS)
    }
    assert check.status == 0


class TestFacts:
    EDITS = (
        at_entry("#if __CUDA_ARCH__ == 700\nif (head_size == 128) __trap();\n#endif"),
        at_entry("#if __CUDA_ARCH__ == 750\nif (k.ne[1] == 77) __trap();  // sometimes\n#endif"),
        changed("sums[THREADS];", "sums[type == GGML_TYPE_Q8_0 ? 12289 : THREADS];"),
        changed("block(32, THREADS", "block(ggml_cuda_info().warp_size, THREADS"),
    )

    def results(self, tmp_path, rule, cards, **more):
        tree = tree_with(tmp_path, *self.EDITS)
        check = kernspec.check(tree, scope="kernel", rules=[rule], architectures=cards, **more)
        return check.results

    def test_a_stub_is_found_on_its_card_and_a_trap_that_depends_on_input_is_unknown(
        self, tmp_path
    ):
        stub, doubt, proof = self.results(tmp_path, "kernel-present", ["sm_70", "sm_75", "sm_89"])
        assert (stub.verdict, stub.archs, stub.replayed) == ("violated", ("sm_70",), True)
        assert (stub.file, stub.line) == place_of(tmp_path, "head_size == 128) __trap")
        assert "flash_attn_ext_rows<128" in stub.message
        assert (doubt.verdict, doubt.archs) == ("unknown", ("sm_75",))
        assert (doubt.file, doubt.line) == place_of(tmp_path, "sometimes")
        assert (proof.verdict, proof.archs) == ("proved", ("sm_89",))

    def test_a_newer_card_runs_the_stub_of_older_code(self, tmp_path):
        options = {"CMAKE_CUDA_ARCHITECTURES": "61;70"}
        (stub,) = self.results(tmp_path, "kernel-present", ["sm_89"], options=options)
        assert (stub.verdict, stub.archs) == ("violated", ("sm_89",))

    def test_launch_bounds_and_static_shared_memory(self, tmp_path):
        results = self.results(tmp_path, "launch-limits", ["sm_89", "gfx942", "gfx1100"])
        assert {(r.verdict, r.archs, r.message.partition(" with ")[2]) for r in results} == {
            ("violated", ("sm_89",), "shared memory in all 49156, outside 0 to 49152"),
            ("violated", ("gfx942",), "threads a block 128, outside 1 to 64"),
            ("proved", ("gfx1100",), ""),
        }

    def test_a_kernel_that_does_nothing_is_a_stub(self):
        check = kernspec.check(EXAMPLE, rules=["kernel-present"], architectures=["sm_89"])
        assert {each.function for each in faults(check)} == {
            *("flash_attn_ext_vec", "flash_attn_tile", "rows_to_f16")
        }

    def test_an_overloaded_kernel_is_read(self, tmp_path):
        twin = "static __global__ void merge(float *out) { *out = 0; }"
        tree = tree_with(
            tmp_path,
            before(SELECTOR, "static Tensor described", twin),
            before(SELECTOR, "    if (splits > 1) merge", "merge<<<1, 1>>>((float *) dst->data);"),
        )
        check = kernspec.check(tree, rules=["kernel-present"], architectures=["sm_89"])
        assert {each.verdict for each in check.results} == {"proved"}

    def test_a_call_to_a_c_function_with_no_body_is_unknown(self, tmp_path):
        declared = before(SELECTOR, "struct Block {", 'extern "C" __device__ void elsewhere();')
        tree = tree_with(tmp_path, declared, at_entry("elsewhere();"))
        check = kernspec.check(tree, rules=["kernel-present"], architectures=["sm_89"])
        assert {each.verdict for each in check.results} == {"unknown"}
        assert any("it calls elsewhere" in each.reason for each in check.results)

    def test_a_kernel_that_does_not_compile_is_named_and_unknown(self, tmp_path):
        tree = tree_with(tmp_path, at_entry("__not_an_intrinsic();"))
        check = kernspec.check(tree, rules=["kernel-present"], architectures=["sm_89"])
        assert {each.verdict for each in check.results} == {"unknown"}
        assert any("flash_attn_ext_rows is not analysed" in r.reason for r in check.results)


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """Other inputs reach each of these faults."""
    tree = tree_with(
        tmp_path_factory.mktemp("faulty"),
        changed("decoded = scheduled;", "decoded = type == GGML_TYPE_Q8_0 ? 2 : scheduled;"),
        changed("(k.row(key, shared_head,", "(k.row(key, sizes.y % 2 ? shared_head : 0,"),
        changed("mask.row(query, head,", "mask.row(query + (sequence == 2), head,"),
        changed("take(splits * ggml_nbytes(dst))", "take(splits * ggml_nbytes(dst) - 4)"),
        changed("at < head_size; at += THREADS)", "at < head_size - (query == 4); at += THREADS)"),
        changed(
            "q.row(query, head,",
            "q.row(blockIdx.x * 4000000u / 4000000, head,",
        ),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(searching, "STEPS_A_CARD", searching.STEPS_A_CARD // 6)
        check = kernspec.check(tree, scope="kernel", rules=FOOTPRINTS, architectures=["sm_89"])
    return tree, faults(check)


@pytest.mark.parametrize(
    ("rule", "code", "says", "values"),
    [
        (
            "rows-covered",
            "sum += type ==",
            "64 of the 144 bytes of row [0, 0, 0] of V",
            "type_V=q8_0",
        ),
        (
            "rows-covered",
            "__launch_bounds__",
            "256 of the 256 bytes of row [0, 1, 0] of K",
            "nh=2,nr23=[2,1]",
        ),
        ("rows-covered", "__launch_bounds__", "never written, first [127, 0, 4, 0]", "nb=5"),
        ("reads-in-bounds", "if (mask.data)", "of mask, which has", "nr23=[1,3]"),
        ("scratch-reserved", "out[row * head_size", "writes bytes 1020 to 1024", "nb=1"),
        ("scratch-reserved", "out[at] += parts", "reads bytes 1020 to 1024", "nb=1"),
        ("index-fits", "4000000u", "an index is cut to 32 bits", ""),
    ],
)
def test_the_search_finds(faulty, rule, code, says, values):
    tree, found = faulty
    alike = (each for each in found if each.rule == rule and says in each.message)
    (fault,) = (each for each in alike if (each.file, each.line) == place_of(tree, code))
    assert fault.replayed and values in fault.witness.case
    (case,) = kernspec.explain(
        tree, [fault.witness.case], architecture="sm_89", scope="kernel"
    ).cases
    assert rule in case.violations


def test_a_run_shows_a_signed_overflow_and_goes_on_to_the_next_launch(tmp_path):
    tree = tree_with(
        tmp_path,
        at_entry("const int spare = int(k.ne[1]) * (1 << 30);"),
        before(SELECTOR, "    for (int64_t at = blockIdx.x", "int unused = splits * (1 << 30);"),
    )
    cases = [f"FLASH_ATTN_EXT(hsk=64,hsv=64,nh=1,kv={keys},nb=1)" for keys in (1, 2, 257)]
    explained = kernspec.explain(tree, cases, architecture="sm_89", rules=["index-fits"])
    assert [each.violations for each in explained.cases] == [(), *[("index-fits",)] * 2]
    first, second = (place_of(tree, code)[1] for code in ("const int spare", "splits * (1"))
    lines = [{fault.line for fault in each.faults} for each in explained.cases]
    assert lines == [set(), {first}, {first, second}]


def test_an_index_that_is_cut_counts_only_if_an_address_depends_on_it(tmp_path):
    loop = "for (int at = 0; at < k.ne[1]; at++, to += gridDim.x * (1u << 31)) out[0] += *to;"
    tree = tree_with(tmp_path, at_entry(f"const char *to = k.data; {loop}"))
    cases = [f"FLASH_ATTN_EXT(hsk=64,hsv=64,nh=1,kv={keys},nb=4)" for keys in (1, 2)]
    explained = kernspec.explain(tree, cases, architecture="sm_89", rules=["index-fits"])
    assert [each.violations for each in explained.cases] == [(), ("index-fits",)]


def test_a_stride_that_the_host_cuts_counts_if_an_address_depends_on_it(tmp_path, short_search):
    tree = tree_with(
        tmp_path,
        changed("uint3 sizes, float *out)", "uint3 sizes, int apart, float *out)"),
        changed(", sizes, (float *)", ", sizes, K->nb[3], (float *)"),
        at_entry("out[0] = k.data[int64_t(blockIdx.z / sizes.x % k.ne[3]) * apart];"),
    )
    asked = {"rules": ["index-fits"]}
    (fault,) = kernspec.check(tree, architectures=["sm_89"], **asked).results
    assert fault.replayed and (fault.file, fault.line) == place_of(tree, "__launch_bounds__")
    assert "cuts to 32 bits in {}:{},".format(*place_of(tree, "K->nb[3]")) in fault.message
    view = "FLASH_ATTN_EXT(hsk=64,hsv=64,nh=1,nr23=[1,{}],kv=1,nb=1,kv_view=0,k_view=1,k_nb3={})"
    cases = [view.format(*each) for each in ((2, 1 << 31), (1, 1 << 31), (2, 1 << 29))]
    explained = kernspec.explain(tree, cases, architecture="sm_89", **asked).cases
    assert [each.violations for each in explained] == [("index-fits",), (), ()]


def test_a_trap_that_only_a_trial_gets_to_is_no_stub(tmp_path):
    code = "unsigned step = gridDim.x * (1u << 31); if (step) __trap(); out[0] = k.data[step];"
    case = "FLASH_ATTN_EXT(hsk=64,hsv=64,nh=1,kv=1,nb=4)"
    rules = ["kernel-present", "index-fits"]
    tree = tree_with(tmp_path, at_entry(code))
    (explained,) = kernspec.explain(tree, [case], architecture="sm_89", rules=rules).cases
    assert explained.violations == ("index-fits",)


def test_a_row_that_is_read_in_part_names_the_decoder_and_its_caller(faulty):
    tree, found = faulty
    file, line = place_of(tree, "decode<type, decoded>")
    assert any(each.message.endswith(f"reads the row for {file}:{line}") for each in found)


def test_only_a_new_fault_counts_against_a_base(tmp_path, short_search):
    old = changed("take(splits * ggml_nbytes(dst))", "take(splits * ggml_nbytes(dst) - 4)")
    new = changed("mask.row(query, head,", "mask.row(query + 1, head,")
    stub = at_entry("if (head_size == 64) __trap();")
    base, head = tree_with(tmp_path / "base", old), tree_with(tmp_path / "head", old, new, stub)
    rules = ["reads-in-bounds", "scratch-reserved", "kernel-present"]
    check = kernspec.check(head, base=base, scope="kernel", rules=rules, architectures=["sm_89"])
    assert {each.rule for each in check.results if each.counts} == set(rules) - {"scratch-reserved"}
    assert check.status == 1


@pytest.mark.parametrize("card", ["sm_89", "gfx942"])
def test_collectives_and_barriers_give_what_a_card_gives(tmp_path, card):
    probe = """
    const int lane = threadIdx.x, tid = threadIdx.y * 32 + lane, wrong = k.ne[1] == 2;
    int total = lane;
    for (int by = 16; by; by /= 2) total += __shfl_xor_sync(~0u, total, by, 32);
    const int below = threadIdx.y ? __shfl_up_sync(~0u, tid, 1, 8) : tid - (lane % 8 > 0);
    const int votes = __syncthreads_count(tid % 4 == 0);
    const int odd = __popcll(__ballot_sync(~0ull, lane % 2));
    if (total != 496 || below != tid - (lane % 8 > 0)) __trap();
    if (votes != 16 || odd != warpSize / 2 + wrong) __trap();
    """
    cases = [f"FLASH_ATTN_EXT(hsk=64,hsv=64,nh=1,kv={keys},nb=1)" for keys in (1, 2)]
    tree = tree_with(tmp_path, at_entry(probe))
    explained = kernspec.explain(tree, cases, architecture=card, rules=["kernel-present"])
    assert [each.violations for each in explained.cases] == [(), ("kernel-present",)]


def test_an_instruction_with_no_model_is_unknown(tmp_path):
    tree = tree_with(
        tmp_path, at_entry('int now; asm volatile("mov.u32 %0, %%clock;" : "=r"(now));')
    )
    case = "FLASH_ATTN_EXT(hsk=64,hsv=64,nh=1,kv=1,nb=1)"
    (explained,) = kernspec.explain(
        tree, [case], architecture="sm_89", rules=["rows-covered"]
    ).cases
    assert (explained.violations, explained.unknown) == ((), "mov.u32, which has no model")


def test_a_target_whose_kernels_cannot_be_read_is_unknown():
    check = kernspec.check(LAUNCHER, scope="kernel", architectures=["sm_89"])
    assert {each.verdict for each in check.results} == {"unknown"} and check.status == 3


def test_a_rule_outside_the_scope_is_refused():
    with pytest.raises(InputError, match="rows-covered has no rule in the host scope"):
        kernspec.check(EXAMPLE, scope="host", rules=["rows-covered"])


def test_a_fault_leaves_the_other_lines_of_its_kernel_decided(tmp_path, short_search):
    tree = tree_with(
        tmp_path,
        changed("mask.row(query, head,", "mask.row(query + 1, head,"),
        before(SELECTOR, "    sums[threadIdx.y", "if (k.ne[1] == 7777) sum += k.data[-1];"),
    )
    where = "hsk == 64 and type_K == f16 and nh * gqa * nb * sequences == 1"
    check = kernspec.check(tree, rules=["reads-in-bounds"], architectures=["sm_89"], where=where)
    assert {(each.verdict, each.line) for each in check.results} == {
        ("violated", place_of(tree, code)[1]) for code in ("query + 1", "7777")
    }


def test_a_domain_with_no_input_gets_no_proof(tmp_path):
    where = "nb + kv < 9 and nb - kv > 9"
    check = kernspec.check(
        tree_with(tmp_path), rules=FOOTPRINTS, architectures=["sm_89"], where=where
    )
    assert {each.verdict for each in check.results} == {"not-applicable"}
