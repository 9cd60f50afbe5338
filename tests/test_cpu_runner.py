import shutil
from pathlib import Path

import numpy as np
import pytest
from attrs import evolve

from kernspec.impl.clang import CompileError
from kernspec.impl.dispatch.interface import (
    OUTPUT,
    Float32,
    Int32,
    Kernel,
    Launch,
    Plan,
    Pointer,
    Region,
    dense,
)
from kernspec.impl.runners.cpu import CpuRunner, KernelFault
from kernspec.impl.runners.guards import guarded
from kernspec.impl.runners.instances import KERNELS
from kernspec.spec.architectures import ARCHITECTURES
from kernspec.spec.errors import InputError
from kernspec.spec.formats import F32

NO_BARRIER = 1


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    copy = shutil.copytree(KERNELS, tmp_path_factory.mktemp("kernels"), dirs_exist_ok=True)
    shutil.copy(Path(__file__).parent / "data/kernels/probes.cu", copy)
    return copy


def probe(folder, mistake=0, card="sm_90", backwards=False, **changes):
    architecture = ARCHITECTURES[card]
    launch = Launch(
        Kernel("probes.cu", "probe", (), architecture.warp_size, 128),
        (2, 1, 1),
        (128, 1, 1),
        512,
        {"scratch": Pointer("scratch"), "out": Pointer(OUTPUT), "mistake": Int32(mistake)},
        reads=(Region("scratch", 0, 4, F32),),
        writes=(Region(OUTPUT, 0, 512, F32),),
    )
    plan = Plan("probe", dense(F32, 128), (evolve(launch, **changes),), {"scratch": 16})
    zeros, out = lambda size: guarded(np.zeros(size, np.uint8)), np.zeros(128, np.float32)
    runner = CpuRunner(architecture, folder=folder, allocate=zeros, backwards=backwards)
    runner.run(plan, {OUTPUT: out})
    return out


@pytest.mark.parametrize(("card", "warp"), [("sm_90", 32), ("gfx942", 64)])
@pytest.mark.parametrize("backwards", [False, True])
def test_barriers_and_shuffles(folder, card, warp, backwards):
    expected = np.arange(128)[::-1].reshape(-1, warp).sum(-1).repeat(warp)
    np.testing.assert_array_equal(probe(folder, 0, card, backwards), expected)
    assert np.isnan(probe(folder, NO_BARRIER, card, backwards)).any()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (2, r"thread 0 is at the barrier on line \d+, but thread 64 has ended"),
        (3, "thread 0 is in a warp collective, but thread 5 has ended"),
        (4, r"probe in block \(0, 0, 0\): thread 0 touches memory that is not its own"),
        (5, "misaligned"),
        (6, "past the end of its dynamic shared memory"),
        (7, "past the end of an array"),
        (8, "writes byte 12 of scratch, which it does not declare"),
    ],
)
def test_mistakes_are_reported_and_the_runner_goes_on(folder, mistake, message):
    with pytest.raises(KernelFault, match=message):
        probe(folder, mistake)
    assert np.isfinite(probe(folder)).all()


def test_scratch_that_is_not_declared_reads_as_nan(folder):
    assert np.isnan(probe(folder, reads=())).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"writes": (Region(OUTPUT, 0, 508, F32),)}, "writes byte 5.. of out"),
        ({"reads": (Region("scratch", 0, 20, F32),)}, "bytes 0 to 20 of scratch, which has 16"),
        ({"block": (256, 1, 1)}, "is launched with"),
        ({"shared": 2**20}, "shared memory"),
    ],
)
def test_launches_are_held_to_their_declarations(folder, changes, message):
    with pytest.raises(KernelFault, match=message):
        probe(folder, **changes)


def test_arguments_must_match_the_struct(folder):
    pointers = {"scratch": Pointer("scratch"), "out": Pointer(OUTPUT)}
    with pytest.raises(CompileError, match="the argument mistake differs"):
        probe(folder, arguments={**pointers, "mistake": Float32(0)})
    with pytest.raises(InputError, match="mistake is 2147483648, beyond 32 bits"):
        probe(folder, 2**31)


def test_an_edit_to_a_header_is_compiled(folder, tmp_path):
    before = probe(folder)
    header = shutil.copytree(folder, tmp_path / "edited") / "platform.cuh"
    header.write_text(
        header.read_text().replace("value = value + shuffle", "value = value + 1 + shuffle")
    )
    np.testing.assert_array_equal(probe(header.parent), before + 31)
