"""The kernel scope and `resources` on Python dispatchers: a user's, and our own."""

import itertools
import json
from pathlib import Path

import pytest
from attrs import evolve
from typer.testing import CliRunner

import kernspec
from kernspec import cli
from kernspec.impl.assembly import Usage
from kernspec.impl.dispatch.convert import dispatch_convert
from kernspec.impl.dispatch.interface import Int32
from kernspec.impl.dispatch.own import CONVERT
from kernspec.proofs.inside import searching
from kernspec.proofs.plans import inside
from kernspec.proofs.plans.target import PlanTarget
from kernspec.proofs.plans.variants import TooMany, variants
from kernspec.proofs.python.values import lifted, one_of
from kernspec.spec.architectures import ARCHITECTURES
from kernspec.spec.terms import both, choose, variable
from kernspec.spec.terms.nodes import Valuation
from tests.kernel_tree import tree_with

pytestmark = pytest.mark.xdist_group("kernel scope")
ROW_SUMS = (Path(__file__).parents[1] / "docs/examples/row_sums.py").read_text()
SCALE = '''
from kernspec.declare import *

SOURCE = r"""
template <int N> __global__ void scale(const float* x, float* out, int64_t count) {
    __shared__ float unused[N == 4 ? 12300 : 1];
    unused[0] = N == 1 ? tanhf(*x) : 0;
    __syncthreads();
    out[threadIdx.x] = unused[count];
}
"""

@dispatcher(op("SCALE", n=size(1, 2**20)), lambda n: {"x": dense(F32, n)})
def scale(device, x):
    (n,) = x.shape
    chosen = kernel(SOURCE, f"scale<{4 if n > 1000 else 1}>")
    given = reads("x", n), writes(OUTPUT, n), Int64(n)
    return Plan("one", dense(F32, n), (launch(chosen, 1, 64, *given, shared=100),))
'''
ELSEWHERE = 'extern "C" __device__ float elsewhere();\ntemplate <'
TO_HALVES = "type_src == f32 and type_dst in (f16, bf16)"


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(searching, "MORE_TURNS", 10)
    monkeypatch.setattr(searching, "EXPLORING_RUNS", (30, 30))


def written(folder, text, *edits):
    for old, new in edits:
        assert text.count(old) == 1
        text = text.replace(old, new)
    (file := folder / "mine.py").write_text(text)
    return file


def verdicts(check):
    return {(each.rule, each.verdict) for each in check.results}


def test_the_tutorials_kernels_are_proved(tmp_path):
    file = written(tmp_path, ROW_SUMS, ("max(columns // 256, 1)", "parts"))
    check = kernspec.check(file, scope="kernel", architectures=["gfx942"])
    assert [each.verdict for each in check.results] == ["proved"] * 6
    case = "ROW_SUMS(rows=2,columns=300)"
    (explained,) = kernspec.explain(file, [case], architecture="gfx942").cases
    assert ([each.grid for each in explained.launches], explained.scratch) == (
        [(2, 2, 1), (2, 1, 1)],
        (16,),
    )


def test_faults_in_a_users_kernels_are_found_at_their_lines(tmp_path):
    edits = ("column < columns ?", "column + 1 < columns ?"), ("size(1, 2**16)", "size(1, 2)")
    file = written(tmp_path, ROW_SUMS, *edits, ("2**20", "600"))
    rules = ["scratch-reserved", "rows-covered"]
    check = kernspec.check(file, rules=rules, scope="kernel", architectures=["gfx942"])
    assert verdicts(check) == {*((each, "violated") for each in rules), ("rows-covered", "unknown")}
    lines = file.read_text().splitlines()
    write, *_ = (r for r in check.results if r.verdict == "violated" and "writes" in r.message)
    assert "partial[row *" in lines[write.line - 1] and write.replayed


def test_each_instance_has_its_own_facts_and_those_left_out_are_unknown(tmp_path, monkeypatch):
    file, asked = written(tmp_path, SCALE), {"scope": "kernel", "architectures": ["sm_89"]}
    (fault,) = kernspec.check(file, rules=["launch-limits"], **asked).results
    assert fault.verdict == "violated" and "scale<4> with shared memory in all" in fault.message
    monkeypatch.setattr(inside, "MOST_INSTANCES", 1)
    (doubt,) = kernspec.check(ops=["CPY"], rules=["kernel-present"], **asked).results
    assert doubt.verdict == "unknown" and "convert is not analysed" in doubt.reason


def test_a_template_that_is_left_out_is_still_searched(monkeypatch):
    def one_value_too_long(device, x, out):
        plan = dispatch_convert(device, x, out)
        (launch,) = plan.launches
        arguments = launch.arguments | {"length": Int32(x.shape[-1] + 1)}
        return evolve(plan, launches=(evolve(launch, arguments=arguments),))

    monkeypatch.setattr(inside, "MOST_INSTANCES", 0)
    target = PlanTarget([evolve(CONVERT, function=one_value_too_long)], None)
    check = kernspec.check(
        target,
        rules=["reads-in-bounds"],
        architectures=["sm_89"],
        where=f"{TO_HALVES} and ne[0] == 3",
    )
    assert verdicts(check) == {("reads-in-bounds", "violated"), ("reads-in-bounds", "unknown")}


def test_our_converter_stays_inside_its_buffers():
    rules, where = ["reads-in-bounds", "scratch-reserved"], f"{TO_HALVES} and ne[0] == 3"
    check = kernspec.check(
        ops=["CPY"], rules=rules, scope="kernel", architectures=["sm_89"], where=where
    )
    assert verdicts(check) == {(each, "proved") for each in rules}


def test_variants_are_exactly_the_values_that_words_take():
    kind, size = variable("kind", (0, 1, 2)), variable("size", range(1, 10))
    points = [
        Valuation({"kind": k, "size": n}) for k, n in itertools.product(range(3), range(1, 10))
    ]
    rows, is_wide = choose(kind == 2, size // 4, choose(size > 3, 8, 1)), both(size > 6, kind != 0)
    words = (one_of([(kind == 0, "a"), (kind != 0, "b")]), lifted(rows), lifted(is_wide))

    def is_possible(when):
        return any(each(when) for each in points)

    found = variants(words, is_possible, 20)
    for point in points:
        (own,) = (each for each in found if point(each.when))
        assert own.words == ("ab"[point(kind) > 0], point(rows), point(is_wide))
        assert point(own.of(rows * size + size)) == point(rows * size + size)
    with pytest.raises(TooMany):
        variants(words, is_possible, len(found) - 1)


class TestResources:
    def test_a_users_instances_with_a_warning_and_one_that_does_not_compile(self, tmp_path):
        file = written(tmp_path, SCALE, ("tanhf(*x)", "elsewhere()"), ("template <", ELSEWHERE))
        outcome = kernspec.resources(file, architectures=["gfx942"], ops=["SCALE"])
        missing, large = outcome.kernels
        assert (missing.kernel, missing.blocks, outcome.status) == ("scale<1>", None, 3)
        assert "needs elsewhere" in missing.unknown
        assert (large.threads, large.shared, large.blocks) == (64, 4 * 12300 + 100, 1)
        assert "only one block" in large.warning and large.vector_registers > 0

    def test_a_case_of_a_tree(self, tmp_path):
        case = "FLASH_ATTN_EXT(hsk=64,hsv=64,kv=256)"
        command = ["resources", str(tree_with(tmp_path)), "--arch", "gfx1100", "--case", case]
        (row,) = json.loads(CliRunner().invoke(cli.app, [*command, "--format", "json"]).stdout)[
            "kernels"
        ]
        assert (row["threads"], row["shared"], row["scratch"], row["blocks"]) == (64, 256, 0, 32)
        text = CliRunner().invoke(cli.app, command).stdout
        assert row["kernel"] in text and "ROCm's may differ" in " ".join(text.split())

    @pytest.mark.parametrize(
        ("card", "waves", "threads", "shared", "blocks"),
        [
            ("gfx942", 2, 512, 0, 1),  # registers
            ("gfx942", 8, 256, 22000, 2),  # shared memory
            ("gfx1030", 16, 256, 22000, 5),  # of which a workgroup processor has twice as much
            ("gfx1030", 16, 256, 70000, 0),  # though a block cannot have it all
            ("gfx906", 10, 128, 0, 16),  # barriers
        ],
    )
    def test_what_limits_blocks(self, card, waves, threads, shared, blocks):
        usage = Usage(0, 0, 0, 0, 0, ARCHITECTURES[card].warp_size, waves)
        assert usage.blocks(ARCHITECTURES[card], threads, shared) == blocks

    def test_an_nvidia_card_is_refused(self):
        with pytest.raises(kernspec.InputError, match="needs AMD cards"):
            kernspec.resources(architectures=["sm_89"], ops=["CPY"])
