"""The reference maths against the definitions, written out one number at a time."""

import math

import numpy as np
import pytest

from kernspec.spec import reference


def test_attention(monkeypatch):
    monkeypatch.setattr(reference, "MOST_LOGITS", 10)
    random = np.random.default_rng(0)
    q, k, v = (random.normal(size=s) for s in ((2, 6, 3, 4), (2, 2, 5, 4), (2, 2, 5, 7)))
    mask, sinks = random.normal(size=(1, 1, 4, 5)), random.normal(size=6)
    mask[0, 0, 1, 2:] = -np.inf
    slopes = [1 / 4, 1 / 16, 1 / 64, 1 / 256, 1 / 2, 1 / 8]  # ALiBi's, for six heads
    out = reference.attention(q, k, v, mask, sinks, scale=0.5, max_bias=8, softcap=2)
    for s, head, query in np.ndindex(2, 6, 3):
        logits = [2 * math.tanh(q[s, head, query] @ key / 4) for key in k[s, head // 3]]
        weights = np.exp(logits + slopes[head] * mask[0, 0, query])
        expected = weights @ v[s, head // 3] / (weights.sum() + math.exp(sinks[head]))
        np.testing.assert_allclose(out[s, query, head], expected)


def test_a_fully_masked_row_is_zero():
    ones = np.ones((1, 1, 2, 2))
    mask = np.array([[[[0, 0], [-np.inf, -np.inf]]]])
    assert reference.attention(ones, ones, ones, mask, scale=1).ravel().tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize(("glu", "at_one"), [("swiglu", 0.7310586), ("geglu", 0.8411920)])
def test_matvec_with_a_gate_and_ids(glu, at_one):
    weights, gate = np.array([[[1.0, 2]], [[3, 4]]]), np.full((2, 1, 2), 0.5)
    out = reference.matvec(weights, np.ones((1, 1, 2)), gate, np.array([[1, 0]]), glu=glu)
    np.testing.assert_allclose(out, [[[7 * at_one], [3 * at_one]]], rtol=1e-6)
