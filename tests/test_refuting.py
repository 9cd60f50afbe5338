"""Algebra on sizes and offsets: what it proves, and that each of its lemmas is true."""

import itertools

import pytest

from kernspec.proofs.solving import refuting
from kernspec.spec.terms import all_of, choose, look_up, variable
from kernspec.spec.terms.nodes import Valuation

row, rows, length, stride = (variable(name, range(1, 2**20)) for name in ("i", "n", "k", "s"))
kind = variable("type", (0, 1, 2))
block, size = look_up({0: 1, 1: 2, 2: 4}, kind), look_up({0: 4, 1: 3, 2: 5}, kind)
row_bytes = length // block * size
pitch = choose(stride == 1, row_bytes, stride * size)
WHOLE_BLOCKS = length % block == 0

# What is known, and a fault that it rules out.
CLAIMS = {
    "a row": ([row < rows], row * length + length > rows * length),
    "through a wrapping product": ([row < rows], (row * length) % 2**32 >= rows * length),
    "through a stride in halves": ([row < rows], row_bytes // 2 * row * 2 > (rows - 1) * row_bytes),
    "two counts of bytes": (
        [WHOLE_BLOCKS, pitch == row_bytes],
        length * size // block + (rows - 1) * pitch != rows * row_bytes,
    ),
}


@pytest.mark.parametrize("name", CLAIMS)
def test_a_claim_is_proved_from_true_lemmas_and_not_without_its_premise(name, monkeypatch):
    lemmas, add = [], refuting.Relaxation.add
    monkeypatch.setattr(
        refuting.Relaxation, "add", lambda self, new: (lemmas.extend(new), add(self, new))
    )
    known, fault = CLAIMS[name]
    assert refuting.refuted_part(all_of([*known, fault]), fault) is not None
    assert refuting.refuted_part(all_of([*known[:-1], fault]), fault) is None
    for *sizes, number in itertools.product(*[(1, 4, 2**19 + 1)] * 4, range(3)):
        value = Valuation({**dict(zip("inks", sizes, strict=True)), "type": number})
        assert all(map(value, lemmas))
