from functools import cache

import numpy as np
import pytest

from kernspec.impl.dispatch.matvec import dispatch_matvec
from kernspec.impl.runners.cpu import CpuRunner
from kernspec.spec import reference
from kernspec.spec.architectures import ARCHITECTURES
from kernspec.spec.formats import Q4_0, Q4_K, Q6_K, Q8_0, Q8_1, Q8_1_X4, codecs
from tests.kernel_cases import encoded, placed, restored, run

# Against the rounded activations, only f32 arithmetic is left, and x4's sum in f16.
EXACT, WITH_STORED_SUM = 1e-10, 1e-5


@cache
def runner(name, backwards=False):
    return CpuRunner(ARCHITECTURES[name], 2, backwards=backwards)


def check(card, format, rows, length, columns=1, *, x_format=None, glu=None, ids=None, **more):
    random = np.random.default_rng([rows, length, columns])
    placement = {name: more.pop(name) for name in ("alignment", "padding") if name in more}
    shape = (rows, length) if ids is None else (3, rows, length)
    tensors = {"weights": encoded(format, random.normal(0.01, 0.05, shape), **placement)}
    if glu:
        tensors["gate"] = encoded(format, random.normal(0, 0.05, shape), **placement)
    if ids is not None:
        tensors["ids"] = placed(np.array(ids, np.int32), padding=4)
    x_shape = (columns, length) if ids is None else (len(ids), columns, length)
    x = random.normal(more.pop("mean", 0.3), 1, x_shape).astype(np.float32)
    tensors["x"] = encoded(x_format, x) if x_format else placed(x, padding=16)

    options = {"glu": glu or "swiglu"}
    plan, out = run(runner(card, rows % 2 == 1), dispatch_matvec, tensors, **options, **more)
    plain = {name: restored(tensor) for name, tensor in tensors.items()}
    expected = reference.matvec(
        **plain | {"x": codecs.decode(Q8_1, codecs.encode(Q8_1, x))}, **options
    )
    stored_sum = len(plan.launches[-1].reads[0].relies_on) > 1
    assert reference.normalised_error(out, expected) < (WITH_STORED_SUM if stored_sum else EXACT)
    return plan


CARDS = ("sm_90", "gfx1151", "gfx942")  # tensor cores; x4 with wave64 for q4_K; plain with wave64


@pytest.mark.parametrize("card", CARDS)
@pytest.mark.parametrize("format", [Q4_K, Q6_K, Q4_0, Q8_0])
def test_rows_and_lengths_with_tails(card, format):
    check(card, format, 1, 256)
    check(card, format, 38, 256 * 19 + 5 * format.values)
    check(card, format, 131, 768)


@pytest.mark.parametrize(
    ("card", "format", "columns"),
    [("sm_90", Q4_K, range(2, 9)), ("sm_86", Q8_0, [3, 8]), ("sm_75", Q4_K, [2, 3, 7])],
)
def test_columns(card, format, columns):
    for count in columns:
        check(card, format, 19 + count, 2304 + format.values, count)


@pytest.mark.parametrize("card", CARDS)
@pytest.mark.parametrize("glu", ["swiglu", "geglu"])
def test_gate_and_experts(card, glu):
    check(card, Q4_K, 45, 512, glu=glu)
    check(card, Q6_K, 20, 256, glu=glu, ids=[[2, 0], [1, 1], [0, 2]])
    check(card, Q4_K, 21, 512, columns=2, ids=[[1, 2]])


@pytest.mark.parametrize("card", ["sm_90", "gfx1151"])
@pytest.mark.parametrize(("alignment", "padding"), [(2, 0), (8, 6)])
def test_weights_at_any_even_address(card, alignment, padding):
    check(card, Q4_K, 23, 512, glu="swiglu", alignment=alignment, padding=padding)
    check(card, Q4_0, 18, 96, alignment=alignment, padding=padding)


@pytest.mark.parametrize("card", ["sm_90", "gfx1151"])
@pytest.mark.parametrize("x_format", [Q8_1, Q8_1_X4])
def test_activations_that_are_already_quantized_take_one_launch(card, x_format):
    assert len(check(card, Q4_K, 17, 512, x_format=x_format).launches) == 1


@pytest.mark.parametrize("card", CARDS)
def test_activations_whose_sum_overflows_f16(card):
    check(card, Q4_K, 16, 512, mean=30_000)


def test_more_rows_than_a_wave_of_blocks_holds():
    assert check("sm_86", Q8_0, 1700, 32, 3).launches[-1].grid[0] > 16


@pytest.mark.parametrize("card", ["sm_90", "gfx1151"])
def test_an_id_that_names_no_expert_gives_nans(card):
    tensors = {
        "weights": encoded(Q4_K, np.ones((2, 5, 256))),
        "x": placed(np.ones((1, 1, 256), np.float32)),
        "ids": placed(np.array([[-1, 1, 2]], np.int32)),
    }
    _, out = run(runner(card), dispatch_matvec, tensors)
    assert np.isnan(out[0, ::2]).all()
    assert out[0, 1] == pytest.approx(256, rel=0.01)
