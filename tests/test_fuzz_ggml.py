"""Campaigns on conda-forge's CPU build of llama.cpp, from May 2026."""

import shlex
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest

import kernspec
from kernspec.fuzzing import lanes
from kernspec.fuzzing.domain import domains_for
from kernspec.fuzzing.ggml_rig import GgmlRig
from kernspec.fuzzing.results import Setup
from kernspec.impl import clang
from kernspec.impl.workers import run_all
from kernspec.proofs.cases import fields_of
from kernspec.proofs.ggml.cases import file_line
from kernspec.proofs.solving.run import Tensor
from kernspec.spec.ops.vocabulary import ElementType
from tests.releases import STORE

pytestmark = pytest.mark.xdist_group("built ggml")
PLAIN_TYPES = "type_K in (f16, q8_0, q2_K) and type_V in (f32, q8_0, q4_0)"
# Stands before the real library, and fails for three columns or more.
FAULTY = """
void *ggml_graph_node(void *, int), *dlsym(void *, const char *), abort(void), pause(void);
long ggml_nrows(void *);
int ggml_backend_graph_compute_async(void *backend, void *graph) {
    if (ggml_nrows(ggml_graph_node(graph, -1)) >= 3) FAULT;
    return ((int (*)(void *, void *)) dlsym((void *) -1, __func__))(backend, graph);
}
"""


@pytest.fixture(scope="module")
def library():
    folder = STORE / "conda-9222"
    if not (folder / "conda-meta" / "history").exists() or not (folder / "lib/libggml.so").exists():
        if not shutil.which("micromamba"):
            pytest.skip("needs micromamba")
        create = ["micromamba", "create", "--quiet", "--yes", "--prefix", folder]
        subprocess.run([*create, "--channel", "conda-forge", "llama.cpp=9222=cpu*"], check=True)
    return folder


def fuzzed(library, **options):
    return kernspec.fuzz(ggml_lib=library, backend="cpu", seed=1, workers=1, **options)


def test_ordinary_inputs_raise_no_alarm(library):
    attention = fuzzed(library, where=PLAIN_TYPES, cases=150)
    products = fuzzed(library, where="type_a in (q4_K, q8_0, q3_K) and type_b == f32", cases=300)
    assert (attention.findings, attention.cases_run) == ((), 150)
    assert (products.findings, products.cases_run) == ((), 300)


def test_values_that_are_summed_in_f16_overflow(library):
    where = "type_K == f16 and type_V == f16"
    (finding,) = fuzzed(library, where=where, cases=300, findings=1).findings
    assert "inf" in finding.message and "data=large" in finding.replay and finding.test_file_line


def trials_with_a_card(library, asarray):
    """Of a sound case and of one that overflows, with a stand-in for CuPy."""
    setup = Setup(ggml_lib=str(library), backend="cpu", ops=("FLASH_ATTN_EXT",))
    rig = GgmlRig(setup, lambda *_: None)
    (domain,) = domains_for(setup, rig.machine).values()
    rig.reckoner.cupy = SimpleNamespace(asarray=asarray, tile=np.tile, lib=np.lib)
    rig.reckoner.takes = lambda *_: True
    cases = (f"FLASH_ATTN_EXT(nh=1,kv=256,nb=1,scale=0,data={x})" for x in ("normal", "large"))
    return [rig.run(domain, domain.point(case, 0)).failure for case in cases]


def out_of_memory(_):
    raise MemoryError


@pytest.mark.parametrize("asarray", [out_of_memory, lambda values: values + 1])
def test_a_broken_reference_on_the_card_neither_blames_ggml_nor_excuses_it(library, asarray):
    job = {"trials": lambda _: trials_with_a_card(library, asarray)}
    sound, overflowing = run_all(job, lambda *_: None)["trials"]
    assert sound is None and "inf" in overflowing.message


def copy_of(library, folder):
    (folder / "include").mkdir()
    for name in ("ggml.h", "ggml-backend.h"):
        shutil.copy(library / "include" / name, folder / "include")
    for each in (library / "lib").glob("*.so.*"):
        (folder / each.name).symlink_to(each)
    return folder


@pytest.mark.parametrize(("fault", "oracle"), [("abort()", "fault"), ("for (;;) pause()", "hang")])
def test_a_crash_or_a_hang_is_shrunk_and_replays(library, tmp_path, monkeypatch, fault, oracle):
    monkeypatch.setattr(lanes, "HANG", 0.5 if oracle == "hang" else lanes.HANG)
    options = ["-x", "c", "--target=x86_64-linux-gnu", "-fPIC", "-c", f"-DFAULT={fault}"]
    linked = [f"-rpath={library}/lib", *(f"{library}/lib/libggml{n}.so" for n in ("", "-base"))]
    built = clang.link_shared([clang.compile_text("faulty", FAULTY, options)], *linked)
    (copy_of(library, tmp_path) / "libggml.so").write_bytes(built)
    where = "type_a == q8_0 and type_b == f32 and n_mats == 0"
    (finding,) = fuzzed(tmp_path, where=where, cases=200, findings=1).findings
    assert (finding.oracle, finding.shrunk) == (oracle, True)
    assert fields_of(finding.case) == fields_of("X(type_a=q8_0,type_b=f32,m=1,n=3,k=256)")
    assert fuzzed(tmp_path, replay=shlex.split(finding.replay)[-1]).status == 1


def test_headers_of_another_version_are_refused(library, tmp_path):
    (copy_of(library, tmp_path) / "libggml.so").symlink_to(library / "lib/libggml.so")
    header = tmp_path / "include/ggml.h"
    header.write_text(header.read_text().replace("GGML_OP_DUP,", "GGML_OP_DUP, GGML_OP_NEW,"))
    with pytest.raises(kernspec.InputError, match="was not built from the headers"):
        fuzzed(tmp_path)


@pytest.mark.parametrize(
    ("type", "strides", "has_line"),
    [
        (0, (4, 1028, 2056, 2056), True),
        (0, (0, 1024, 2048, 4), False),  # would be read as dense
        (0, (4, 0, 1024, 1024), False),
        (15, (292, 292, 584, 584), False),
    ],
)
def test_there_is_no_line_for_what_test_backend_ops_cannot_make(type, strides, has_line):
    types = {0: ElementType("f32", 0, 1, 4, False), 15: ElementType("q8_K", 15, 256, 292, True)}
    source = Tensor(type, (256, 2, 1, 1), strides)
    assert bool(file_line(1, [], {-1: source, 0: source}, types)) == has_line
