"""Our own dispatchers are proved by the rules that trees are held to."""

import pytest
from attrs import evolve

import kernspec
from kernspec.impl.dispatch.interface import Region
from kernspec.impl.dispatch.own import ATTENTION
from kernspec.proofs.plans.target import PlanTarget
from kernspec.spec.architectures import DEFAULT_ARCHITECTURES
from kernspec.spec.formats import F16
from tests.planted import DISPATCH_BUGS, run_with

POLICY = "quantized-kv-in-place"


def test_every_default_rule_is_proved_on_every_default_architecture():
    check = kernspec.check()
    assert check.status == 0
    proved = {
        (each.op, each.rule): each.archs for each in check.results if each.verdict == "proved"
    }
    everywhere = tuple(each.name for each in DEFAULT_ARCHITECTURES)
    assert len(proved) == 16 and set(proved.values()) == {everywhere}


@pytest.mark.parametrize("name", DISPATCH_BUGS)
def test_a_planted_bug_is_found(name, tmp_path):
    bug = DISPATCH_BUGS[name]
    results = run_with(bug, tmp_path, "check", "--rule", bug.rule)["results"]
    found = [each for each in results if each["verdict"] == "violated"]
    assert found and all(each["replayed"] and each["file"].startswith("impl/") for each in found)


def copying_k(device, q, k, v, mask, sinks, **options):
    plan = ATTENTION.function(device, q, k, v, mask, sinks, **options)
    size = 2 * k.shape[2] * k.shape[3]
    copy = evolve(plan.launches[0], reads=(), writes=(Region("k16", 0, size, F16, copy_of="k"),))
    return evolve(plan, launches=(copy,), scratch={**plan.scratch, "k16": size})


def test_quantized_caches_stay_in_place_unless_a_plan_copies_them():
    assert kernspec.check(rules=[POLICY]).status == 0
    target = PlanTarget([evolve(ATTENTION, function=copying_k)], None)
    result = kernspec.check(target, rules=[POLICY], architectures=["gfx1030"]).results[0]
    assert result.verdict == "violated" and "type_K=f16" not in result.witness.case


def test_explain_runs_the_dispatcher():
    case = "FLASH_ATTN_EXT(hsk=256,hsv=256,nh=4,nr23=[6,1],kv=32768,type_KV=q4_0)"
    (explained,) = kernspec.explain(None, [case], architecture="sm_90").cases
    assert explained.supported and not explained.violations
    assert [each.kernel.partition("<")[0] for each in explained.launches] == [
        "attention_mma",
        "attention_combine",
    ]
