"""The manual's examples, and the rest of the API for other people's kernels."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import kernspec
from kernspec import declare, loading
from kernspec.impl.dispatch.launchers import device_code
from tests.example import EXAMPLE
from tests.test_changes import git

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"
FIXES = {
    "row_sums.py": ("row_sums.py", "max(columns // 256, 1)", "parts"),
    "norms.py": (
        "norms.cu",
        "(columns > SHARE ? columns / SHARE : 1)",
        "((columns + SHARE - 1) / SHARE)",
    ),
}
CARD = {"architectures": ["sm_90"]}
FUZZ = {"backend": "cpu", "cases": 60, "seed": 1, "workers": 1, **CARD}


def edit(folder, file, old, new):
    text = (folder / file).read_text()
    assert old in text
    (folder / file).write_text(text.replace(old, new))


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(EXAMPLES, tmp_path / "my kernels"))


@pytest.fixture
def fixed(folder):
    for fix in FIXES.values():
        edit(folder, *fix)
    return folder


@pytest.mark.parametrize("name", FIXES)
def test_from_a_counterexample_to_a_fix_a_proof_and_a_campaign(folder, name):
    assert sum(len((folder / f).read_text().splitlines()) for f in {name, FIXES[name][0]}) <= 60
    (fault,) = (each for each in kernspec.check(folder / name).results if each.counts)
    assert (fault.rule, fault.file, fault.replayed) == ("scratch-reserved", FIXES[name][0], True)
    found = kernspec.fuzz(folder / name, replay=fault.witness.case, backend="cpu", **CARD)
    assert [each.oracle for each in found.findings] == ["scratch-reserved"]
    for command in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "one"]):
        git(folder, *command)
    edit(folder, *FIXES[name])
    assert {each.verdict for each in kernspec.check(folder / name).results} == {"proved"}
    assert kernspec.fuzz(folder / name, **FUZZ).status == 0
    since = kernspec.check(folder / name, base="main", **CARD)
    assert since.status == 0 and "fixed" in {each.change for each in since.results}
    (change,) = kernspec.diff("main", folder / name, **CARD).changes
    assert change.example_before.pooled < change.example_after.pooled
    assert "scratch-reserved" in kernspec.docs(folder / name, folder / "site", **CARD).read_text()
    assert not list(folder.rglob("__pycache__"))


@pytest.mark.parametrize(
    ("name", "bug", "oracle"),
    [
        ("row_sums.py", ("row_sums.py", "__syncthreads();", ""), "reference"),
        ("row_sums.py", ("row_sums.py", "column < columns ?", "true ?"), "fault"),
        (
            "norms.py",
            ("norms.cu", "cudaMemsetAsync(out, 0,", "cudaMemsetAsync(out, 64,"),
            "reference",
        ),
        ("norms.py", ("norms.py", " * at.block[0]", ""), "layout-agrees"),
    ],
)
def test_fuzzing_finds_what_a_proof_takes_on_trust(fixed, name, bug, oracle):
    edit(fixed, *bug)
    findings = kernspec.fuzz(fixed / name, findings=1, shrinking=0, **FUZZ).findings
    assert findings and findings[0].oracle in (oracle, "rows-covered")


def test_arguments_that_a_kernel_does_not_take_are_refused(fixed):
    edit(fixed, "row_sums.py", "int parts)", "long long parts)")
    assert "finish is given other arguments" in kernspec.fuzz(fixed / "row_sums.py", **FUZZ).error


def test_a_dispatcher_runs_on_arrays(fixed):
    (chosen,) = loading.loaded(fixed / "row_sums.py").dispatchers
    x = np.arange(3 * 300, dtype=np.float32).reshape(3, 300)
    assert declare.run(chosen, x=x).tolist() == x.sum(1).tolist()
    with pytest.raises(kernspec.InputError, match="x: must be contiguous"):
        declare.run(chosen, x=x[:, :100])


def test_python_that_cannot_be_traced_is_unknown_at_its_line(fixed):
    edit(fixed, "row_sums.py", "divide_up(columns, 256)", "__import__('math').ceil(columns / 256)")
    check = kernspec.check(fixed / "row_sums.py", **CARD)
    lines = (fixed / "row_sums.py").read_text().splitlines()
    assert check.status == 3 and all("ceil" in lines[each.line - 1] for each in check.results)


def test_a_kernel_with_no_contract_leaves_scratch_unknown(fixed):
    edit(fixed, "norms.py", '"add_up":', '"another":')
    verdicts = {r.rule: r.verdict for r in kernspec.check(fixed / "norms.py", **CARD).results}
    assert (verdicts["scratch-reserved"], verdicts["launch-limits"]) == ("unknown", "proved")


def test_a_file_of_rules_serves_any_target(folder):
    rules = {"rule_files": [folder / "house_rules.py"], "rules": ["small-blocks"], **CARD}
    (result,) = kernspec.check(folder / "row_sums.py", **rules).results
    assert (result.verdict, result.message) == ("violated", "launches blocks of 256 threads")
    assert kernspec.check(EXAMPLE, **rules).results[0].file.startswith("src/ggml-cuda/")


@pytest.mark.parametrize(
    ("text", "suffix", "message"),
    [
        ("x = (", "", "bad.py:1: SyntaxError"),
        ("\nraise SystemExit(0)", "", "bad.py:2: SystemExit"),
        ("x = 1", "", "declares no dispatcher"),
        ("from row_sums import row_sums", ":row_sum", "Did you mean row_sums"),
    ],
)
def test_a_bad_file_gets_one_message(folder, text, suffix, message):
    (folder / "bad.py").write_text(text)
    with pytest.raises(kernspec.InputError, match=message):
        kernspec.check(f"{folder}/bad.py{suffix}")


def test_host_code_is_left_out_of_device_code(tmp_path):
    (tmp_path / "a.cuh").write_text("#pragma once\n#define N 4 // }\nstruct P { int a; };\n")
    (tmp_path / "a.cu").write_text(
        '#include <vector>\n#include "a.cuh"\nnamespace n {\n'
        "template <int M> __global__ void k() {}\n"
        'void host() { puts("__global__ }"); k<N><<<1, 1>>>(); }\n}\n'
    )
    words = " ".join(device_code(tmp_path / "a.cu").split())
    assert words.endswith("struct P { int a; }; template <int M> __global__ void k() {}")


def test_pytest_collects_rules_and_a_campaign(folder):
    edit(folder, *FIXES["norms.py"])
    command = [sys.executable, "-m", "pytest", "-q", "-rf", "-p", "no:cacheprovider"]
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    assert "FAILED test_kernels.py::test_row_sums::scratch-reserved" in output
    assert "FAILED test_kernels.py::test_row_sums::fuzz" in output
    assert "2 failed, 8 passed" in output


def test_the_plugin_and_the_command_line_import_nothing_heavy():
    code = "import sys, kernspec.pytest_plugin, kernspec.cli; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"numpy", "z3", "hypothesis", "sphinx", "kernspec.proofs"}
