"""The real attention kernels on the CPU runner, against float64."""

import pytest

from kernspec.impl.dispatch.attention import dispatch_attention
from kernspec.impl.dispatch.attention_portable import suits_vec
from kernspec.impl.dispatch.interface import Device, dense
from kernspec.impl.runners.cpu import CpuRunner
from kernspec.spec import reference
from kernspec.spec.architectures import ARCHITECTURES
from kernspec.spec.formats import F32, Q4_0
from tests.attention_cases import CASES, TOLERANCE, Inputs, sized

# NVIDIA decodes by hand and AMD with dot2; gfx942 has 64 lanes. Cards take the cases in turn.
PORTABLE = ("sm_61", "gfx942", "gfx1100")


def assert_right(case, card, route, backwards=False, multiprocessors=4):
    inputs, runner = (
        Inputs(case),
        CpuRunner(ARCHITECTURES[card], multiprocessors, backwards=backwards),
    )
    plan = dispatch_attention(runner.device, **inputs.operands(), **inputs.options, route=route)
    out = inputs.run_on_cpu(runner, plan)
    assert reference.normalised_error(out, inputs.expected()) < TOLERANCE


@pytest.mark.parametrize("at", range(len(CASES)))
def test_mma(at):
    assert_right(CASES[at], "sm_90", "mma", backwards=at % 2)


@pytest.mark.parametrize(("size", "keys"), [(64, 600), (64, 3000), (64, 9000), (256, 9000)])
def test_mma_with_the_larger_tiles_of_longer_work(size, keys):
    case = sized(size, "q8_0", queries=31, group=4, keys=keys, mask="causal")
    assert_right(case, "sm_90", "mma", multiprocessors=4 if keys > 1000 else 2)


def test_mma_on_a_card_with_little_shared_memory():
    assert_right(sized(128, "q4_0", queries=20, group=4, keys=200), "sm_75", "mma")


@pytest.mark.parametrize("at", range(len(CASES)))
def test_tile(at):
    assert_right(CASES[at], PORTABLE[at % 3], "tile", backwards=at % 2)


@pytest.mark.parametrize("at", range(len(CASES)))
def test_vec(at):
    card = PORTABLE[(at + 1) % 3]
    if suits_vec(Inputs(CASES[at]).problem(Device(ARCHITECTURES[card], 4))):
        assert_right(CASES[at], card, "vec", backwards=at % 2)
    else:
        with pytest.raises(Exception, match="route: vec needs"):
            assert_right(CASES[at], card, "vec")


@pytest.mark.parametrize("card", ["sm_61", "sm_90", "gfx1030"])
@pytest.mark.parametrize("queries", [1, 512])
def test_scratch_stops_growing_with_the_keys(card, queries):
    def scratch(keys):
        q, cache = dense(F32, 1, 8, queries, 512), dense(Q4_0, 1, 4, keys, 512)
        plan = dispatch_attention(Device(ARCHITECTURES[card], 100), q, cache, cache, scale=1.0)
        return sum(plan.scratch.values())

    assert max(scratch(2**bits) for bits in range(8, 31)) <= 64 * 2**20
