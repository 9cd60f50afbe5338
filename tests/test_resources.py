"""The kernels compile for each kind of card, and fit it."""

import os
import re

import pytest
from attrs import evolve

from kernspec.impl.dispatch.attention import example_plans
from kernspec.impl.dispatch.convert import dispatch_convert
from kernspec.impl.dispatch.interface import Device, dense
from kernspec.impl.dispatch.matvec import dispatch_matvec
from kernspec.impl.runners import offline, rtc
from kernspec.impl.runners.instances import instance_of
from kernspec.spec.architectures import ARCHITECTURES
from kernspec.spec.formats import F32, Q4_0, Q4_K, Q6_K, TURBO3

pytest.importorskip("elftools")
from tests.resources import resources

CARDS = ("sm_75", "sm_90", "gfx1030", "gfx1100", "gfx1151", "gfx942")
LEAST_THREADS = 128  # resident on a multiprocessor: one warp for each scheduler


def device(card):
    return Device(ARCHITECTURES[card], ARCHITECTURES[card].multiprocessors)


def aligned(format, *shape):
    return evolve(dense(format, *shape), alignment=16)


def matvec(card, format, columns):
    return dispatch_matvec(device(card), aligned(format, 21504, 5376), aligned(F32, columns, 5376))


def assert_fits(card, plans):
    architecture = ARCHITECTURES[card]
    for launch in (launch for plan in plans for launch in plan.launches):
        used, name = resources(launch, architecture), launch.kernel.name
        assert used.spilled == 0, (name, used)
        assert 0 < used.registers <= 256, (name, used)
        assert used.shared <= architecture.shared_most, (name, used)
        assert used.blocks * launch.block[0] >= LEAST_THREADS, (name, used)


@pytest.mark.parametrize("card", CARDS)
def test_matvec_and_converters_fit(card):
    plans = [matvec(card, Q4_K, 1), matvec(card, Q4_K, 8), matvec(card, Q6_K, 1)]
    plans.append(dispatch_convert(device(card), aligned(F32, 8, 128), dense(TURBO3, 8, 128)))
    assert_fits(card, plans)


@pytest.mark.parametrize("card", CARDS)
def test_attention_fits(card):
    assert_fits(card, example_plans(device(card)))


def test_q4_k_on_gfx1151_loads_128_bits_at_a_time_ahead_of_a_barrier():
    launch = matvec("gfx1151", Q4_K, 1).launches[-1]
    text = offline.amd_assembly(instance_of(launch, ARCHITECTURES["gfx1151"])).text
    before, after = text.split("sched_barrier")
    loads = re.findall(r"global_load_(\w+)", before)
    # In each of four steps: two rows' headers and codes, and two runs with their scales and sums.
    assert sorted(loads) == ["b128"] * 4 * 6 + ["b32"] * 4 * 2
    assert "global_load" not in after
    assert launch.kernel.warp_size == 64


@pytest.mark.skipif("ROCM_HOME" not in os.environ, reason="needs hiprtc, in ROCM_HOME")
@pytest.mark.parametrize("card", ["gfx1030", "gfx1151", "gfx942"])
def test_hiprtc_compiles_the_same_source(card):
    plans = [matvec(card, Q4_K, 1), matvec(card, Q4_0, 3), *example_plans(device(card))]
    for launch in (launch for plan in plans for launch in plan.launches):
        code = rtc.compiled(instance_of(launch, ARCHITECTURES[card]))
        assert f"{code.symbol}.kd".encode() in code.image
