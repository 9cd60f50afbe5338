"""Real llama.cpp releases, as they are."""

import json
import re
from functools import cache
from pathlib import Path

import pytest

import kernspec
from kernspec.proofs.cases import fields_of
from kernspec.site.report import report_of
from tests.releases import release

# `python -m tests.benchmarks attention` has every card and head size.
CARDS = ("sm_61", "sm_70", "sm_75")
QUICK_RULES = ("supported-runs", "scratch-reserved", "launch-limits", "vec-eligible")
RECORDED = Path(__file__).with_name("data") / "h100-dispatch.jsonl"
pytestmark = pytest.mark.xdist_group("releases")


def checked(version, **options):
    return kernspec.check(release(version), ops=["FLASH_ATTN_EXT"], **options)


@cache
def newest():
    return checked("0.3.38", architectures=CARDS, rules=QUICK_RULES, where="hsk in (128, 512)")


def results(check, rule, verdict):
    return [each for each in check.results if (each.rule, each.verdict) == (rule, verdict)]


def by_place(check, rule):
    found = results(check, rule, "violated")
    return {f"{Path(each.file).name}:{each.line}": each for each in found}


def test_nothing_in_the_newest_release_is_unknown():
    assert [each for each in newest().results if each.verdict == "unknown"] == []


def test_overflows_in_the_newest_release_are_decided():
    where = "hsk == 128 and type_K == f16 and type_V == f16"
    check = checked("0.3.38", architectures=["sm_61"], rules=["no-overflow"], where=where)
    assert check.results and "unknown" not in {each.verdict for each in check.results}


@pytest.mark.parametrize("rule", ["scratch-reserved", "vec-eligible"])
def test_the_newest_release_keeps(rule):
    (proved,) = results(newest(), rule, "proved")
    assert proved.archs == CARDS


def test_the_newest_release_aborts_at_two_places():
    aborts = by_place(newest(), "supported-runs")
    assert aborts.keys() == {"fattn.cu:256", "fattn-tile.cuh:1322"}
    assert aborts["fattn.cu:256"].archs == ("sm_70",)
    assert "sm_61" in aborts["fattn-tile.cuh:1322"].archs


def test_each_witness_shows_its_fault_when_explained():
    violations = [each for each in newest().results if each.verdict == "violated"]
    assert violations
    for result in violations:
        witness = result.witness
        machine = {name: value for name, value in witness.machine.items() if name[0] != "$"}
        (case,) = kernspec.explain(
            release("0.3.38"), [witness.case], architecture=witness.arch, machine=machine
        ).cases
        assert result.replayed
        assert (result.rule, result.line) in [(fault.rule, fault.line) for fault in case.faults]


def test_explain_agrees_with_what_an_h100_did():
    recorded = [json.loads(line) for line in RECORDED.read_text().splitlines()]
    explanation = kernspec.explain(
        release("0.3.38"), [each["case"] for each in recorded], architecture="sm_90"
    )
    assert len(recorded) == 240
    for seen, told in zip(recorded, explanation.cases, strict=True):
        assert (told.supported, told.reserved) == (seen["supported"], seen.get("reserved"))
        assert not told.violations
        # nvcc puts static functions, which some kernels are templates of, in a namespace.
        launches = seen.get("launches", ())
        launched = {re.sub(r"_INTERNAL_\w+::", "", each["kernel"]): each for each in launches}
        predicted = {each.kernel: each for each in told.launches if each.certain}
        assert predicted.keys() <= launched.keys(), seen["case"]
        assert {name for name in launched if "_ext_" in name} <= predicted.keys()
        for name, launch in predicted.items():
            assert list(launch.block) == launched[name]["block"]
            assert launch.grid is None or list(launch.grid) == launched[name]["grid"]


@pytest.mark.slow
def test_the_oldest_release_is_understood():
    check = checked(
        "0.3.16",
        where="hsk == 128 and type_K in (f16, q4_0) and type_V in (f16, q4_0)",
        architectures=["sm_75"],
        rules=QUICK_RULES,
    )
    assert "unknown" not in {each.verdict for each in check.results}
    assert results(check, "scratch-reserved", "proved")[0].archs == ("sm_75",)
    too_many_rows = [each for each in check.results if "grid y 65536" in each.message]
    assert {Path(each.file).name for each in too_many_rows} == {"convert.cu"}


@pytest.mark.slow
def test_the_support_matrix_agrees_with_an_h100():
    report = report_of(release("0.3.38"), architectures=["sm_90"], where="nb == 1 and kv == 256")
    (atlas,) = report.atlases["FLASH_ATTN_EXT"]
    compared = 0
    for recorded in map(json.loads, RECORDED.read_text().splitlines()):
        case = fields_of(recorded["case"])
        key = (case["type_K"], case["type_V"], (int(case["hsk"]), int(case["hsv"])))
        decoding, prompt = atlas.matrix.get(key, ("refused", "refused"))
        if recorded["supported"]:  # other shapes of a cell that runs may yet be refused
            assert "refused" not in (decoding, prompt), recorded["case"]
        if recorded["supported"] and int(case["nb"]) > 8:
            assert (prompt == "converts") == (recorded["reserved"] > 0), recorded["case"]
            compared += 1
    assert compared > 40


@pytest.mark.slow
def test_a_kernel_that_ignores_strides_leaves_rows_unread():
    cases = [f"ROLL(type_a=f32,ne_a=[8,4,2,2],padding_a={spare})" for spare in (0, 4)]
    explained = kernspec.explain(release("0.3.28"), cases, architecture="sm_89", scope="kernel")
    assert [(e.violations, e.unknown) for e in explained.cases] == [
        ((), None),
        (("rows-covered",), None),
    ]
