"""Algebra on sizes and offsets: what it proves, and that each of its lemmas is true."""

import itertools

import pytest

from kernspec.proofs.solving import refuting
from kernspec.proofs.solving.specialising import specialised
from kernspec.spec.terms import all_of, choose, either, look_up, variable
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
    "a divisor, bounded by its dividend": (
        [
            WHOLE_BLOCKS,
            length * stride // row == 64,
            length * stride * (1 + length * rows) <= 2**33,
        ],
        row * rows % 2**32 >= 2**27,
    ),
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
    assert refuting.is_refuted(all_of([*known, fault]), fault)
    assert not refuting.is_refuted(all_of([*known[:-1], fault]), fault)
    for *sizes, number in itertools.product(*[(1, 4, 2**19 + 1)] * 4, range(3)):
        value = Valuation({**dict(zip("inks", sizes, strict=True)), "type": number})
        assert all(map(value, lemmas))


def test_the_extents_of_contiguous_tensors_of_one_type_come_out_as_one_term():
    other, is_view = variable("other", (0, 1, 2, 5)), variable("view", (0, 1)) == 1
    pitch = choose(is_view, stride, row_bytes)
    extent = length * size // block + (rows - 1) * pitch
    dense = (
        length
        // look_up({0: 1, 1: 2, 2: 4, 5: 8}, other)
        * rows
        * look_up({0: 4, 1: 3, 2: 5, 5: 9}, other)
    )
    known = [WHOLE_BLOCKS, either(rows == 1, pitch == row_bytes), kind == other]
    for missing in range(3):
        assert (
            all_of(specialised(*known[:missing], *known[missing + 1 :], extent != dense))
            is not False
        )
    assert all_of(specialised(*known, extent != dense)) is False
