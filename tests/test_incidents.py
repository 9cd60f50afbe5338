"""Faults that forks have had, recreated by small edits to a release."""

import pytest

import kernspec
from tests.releases import edited, release

SELECTOR = "ggml/src/ggml-cuda/fattn.cu"
ADA = "GGML_CUDA_CC_ADA_LOVELACE) {\n                    if (Q->ne[1] <= 2"
VEC_UP_TO_GQA_4 = (ADA, f"{ADA} && gqa_ratio <= 4")
pytestmark = pytest.mark.xdist_group("incidents")


def verdicts(check):
    return {each.verdict for each in check.results}


@pytest.mark.slow
class TestQuantizedCacheCopiedOnAmd:
    AMD = ("gfx906", "gfx942", "gfx1030", "gfx1151")
    BEFORE_TENSOR_CORES = "    // If Turing tensor cores are available, use them:\n"
    EARLY_VEC = """#ifdef GGML_USE_HIP
    if (can_use_vector_kernel && (ggml_is_quantized(K->type) || ggml_is_quantized(V->type))) {
        return BEST_FATTN_KERNEL_VEC;
    }
#endif
"""

    def check(self, tree):
        # A default build has VEC instances for these pairs, and converts for the others.
        return kernspec.check(
            tree,
            rules=["quantized-kv-in-place"],
            architectures=self.AMD,
            where="type_K == type_V and type_K in (q4_0, q8_0)",
        )

    def test_is_found(self):
        check = self.check(release("0.3.38"))
        assert verdicts(check) == {"violated"}
        assert all(each.archs == self.AMD and each.replayed for each in check.results)

    def test_is_proved_gone_once_vec_is_chosen_early(self, tmp_path):
        edit = (self.BEFORE_TENSOR_CORES, self.EARLY_VEC + self.BEFORE_TENSOR_CORES)
        (result,) = self.check(edited("0.3.38", tmp_path, {SELECTOR: edit})).results
        assert (result.verdict, result.archs) == ("proved", self.AMD)
        assert "still copied" in result.message
        assert result.replayed


class TestScratchWrittenButNotReserved:
    SIZE = "    return f16_extra.end - (uintptr_t) dst->data;\n"
    SHORT_QUERIES = "ggml_is_quantized(V->type) && Q->ne[1] >= 3 && Q->ne[1] <= 4"
    RESERVES_NOTHING = f"""    if (kernel == BEST_FATTN_KERNEL_MMA_F16 && {SHORT_QUERIES}) {{
        return ggml_nbytes(dst);
    }}
"""
    RESERVES_FOR_K_AND_V = RESERVES_NOTHING.replace(
        "ggml_nbytes(dst)", "ggml_nbytes(dst) + 256 + 2*(ggml_nelements(K) + ggml_nelements(V))"
    )

    def check(self, tmp_path, inserted):
        tree = edited("0.3.38", tmp_path, {SELECTOR: (self.SIZE, inserted + self.SIZE)})
        return kernspec.check(
            tree,
            ops=["FLASH_ATTN_EXT"],
            rules=["scratch-reserved"],
            architectures=["sm_61", "sm_89"],
            where="hsk == 128 and type_K in (f16, q4_0) and type_V in (f16, q4_0)",
        )

    def test_is_found_where_mma_runs(self, tmp_path):
        check = self.check(tmp_path, self.RESERVES_NOTHING)
        *faults, proved = check.results
        assert (proved.verdict, proved.archs) == ("proved", ("sm_61",))
        assert faults
        for fault in faults:
            assert (fault.verdict, fault.archs, fault.replayed) == ("violated", ("sm_89",), True)
            assert fault.file.endswith("fattn-common.cuh")
            assert fault.message.startswith("reserves 0 B beyond the output")
            assert fault.witness.matters["nb"] == "3"

    def test_is_proved_gone_once_it_is_reserved(self, tmp_path):
        assert verdicts(self.check(tmp_path, self.RESERVES_FOR_K_AND_V)) == {"proved"}


def test_a_limit_on_gqa_moves_short_quantized_queries_from_vec_to_mma(tmp_path):
    head = edited("0.3.38", tmp_path, {SELECTOR: VEC_UP_TO_GQA_4})
    cards = ["sm_86", "sm_89", "sm_120"]
    difference = kernspec.diff(
        release("0.3.38"),
        head,
        ops=["FLASH_ATTN_EXT"],
        architectures=cards,
        where="hsk == 128 and type_K == type_V and type_K in (f16, q4_0)",
    )
    (change,) = difference.changes
    assert (change.before, change.after) == ("flash_attn_ext_vec", "flash_attn_ext_f16")
    assert change.archs == tuple(cards[1:]) and not difference.unknown
    assert {"gqa >= 5", "nb <= 2"} <= set(change.when.split(" and "))
    assert change.example_after.reserved > change.example_before.reserved


class TestEightRowsScheduledAndFourDecoded:
    KERNEL = "ggml/src/ggml-cuda/fattn-vec.cuh"
    SCHEDULE = "? 2*cpy_ne : 4;\n"
    EIGHT = """? 2*cpy_ne : type_V == GGML_TYPE_Q4_0 ? 8 : 4;
#define get_dequantize_V four_of_them
"""
    FOUR = """template <ggml_type type, class T, int count>
constexpr __device__ auto four_of_them() {
    return get_dequantize_V<type, T, type == GGML_TYPE_Q4_0 ? 4 : count>();
}
"""
    CASES = tuple(
        f"FLASH_ATTN_EXT(hsk=256,hsv=256,nh=1,kv=256,nb=1,type_KV={each})"
        for each in ("q4_0", "q8_0")
    )

    def explained(self, tree, cases=CASES):
        return kernspec.explain(tree, cases, architecture="sm_89", scope="kernel").cases

    def test_is_seen_with_both_lines(self, tmp_path):
        tree = edited("0.3.38", tmp_path, {self.KERNEL: (self.SCHEDULE, self.EIGHT)})
        kernel, first = tree / self.KERNEL, "static int ggml_cuda_fattn_vec_get_nthreads_host"
        kernel.write_text(kernel.read_text().replace(first, self.FOUR + first))
        broken, other = self.explained(tree)
        (fault,) = broken.faults
        assert (fault.rule, fault.file) == ("rows-covered", "ggml/src/ggml-cuda/fattn-common.cuh")
        assert "64 of the 144 bytes" in fault.message and f"for {self.KERNEL}:" in fault.message
        assert (other.violations, other.unknown) == ((), None)

    @pytest.mark.slow
    def test_the_release_has_other_faults_behind_the_launch(self):
        others = (
            "FLASH_ATTN_EXT(hsk=64,hsv=64,nh=1,kv=256,nb=1,logit_softcap=10)",
            "FLASH_ATTN_EXT(hsk=128,hsv=128,nh=1,nr23=[4,2],kv=256,nb=3)",
        )
        cases = self.explained(release("0.3.38"), [*self.CASES, *others])
        assert [each.violations for each in cases] == [
            (),
            (),
            ("kernel-present",),
            ("reads-in-bounds",),
        ]
