"""`--where` means what the same expression means in Python, and refuses the rest by name."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernspec.spec.errors import InputError
from kernspec.spec.ops import FLASH_ATTN_EXT
from kernspec.spec.ops.vocabulary import ElementType, float_bits
from kernspec.spec.where import Where

NAMES = {"type": {"f32": 0, "f16": 1, "q4_0": 2, "q8_0": 8}, "precision": {"def": 0, "f32": 10}}
INPUTS = {
    **{"hsk": 128, "hsv": 64, "kv": 512, "nb": 3, "gqa": 6, "sequences": 2, "mask": 1, "sinks": 0},
    **{"type_K": 2, "type_V": 1, "prec": 10, "occupancy": 2, "k_nb1": -1},
    **{"max_bias": float_bits(0), "logit_softcap": float_bits(30)},
}


def holds(text: str, **inputs: int) -> object:
    return Where(text, FLASH_ATTN_EXT).holds(INPUTS | inputs, NAMES)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", True),
        ("  hsk == 128\n", True),
        ("hsk == hsv", False),
        ("2 < nb <= 3 < hsk", True),
        ("2 < nb < 3", False),
        ("mask and not sinks", True),
        ("mask == True", True),
        ("hsk in (64, 128) and nb not in [1, 2]", True),
        ("hsk in ()", False),
        ("kv % 256 == 0 and kv <= 2**9", True),
        ("nr23[0] == 6 and nr23[1] == sequences", True),
        ("type_K == q4_0 and 'f16' == type_V", True),
        ("type_K == type_V", False),
        ("type_V in (q4_0, q8_0)", False),
        ("prec == f32 and type_K != f32", True),
        ("prec == 'def'", False),
        ("29.5 < logit_softcap <= 30", True),
        ("max_bias", False),
        ("occupancy > 1", True),
        ("k_nb1 == -1", True),
    ],
)
def test_conditions(text: str, expected: bool) -> None:
    assert holds(text) is expected


NUMBERS = st.recursive(
    st.sampled_from(["kv", "nb", "0", "7", "256"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner)
        | st.builds("({} {} {})".format, inner, st.sampled_from(["//", "%"]), st.integers(1, 9))
    ),
    max_leaves=5,
)
CONDITIONS = st.recursive(
    st.builds("{} {} {}".format, NUMBERS, st.sampled_from(["==", "!=", "<", "<=", ">"]), NUMBERS),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner)
        | st.builds("(not {})".format, inner)
    ),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, database=None)
@given(CONDITIONS, st.integers(1, 2**20), st.integers(1, 300))
def test_arithmetic_agrees_with_python(text: str, kv: int, nb: int) -> None:
    assert holds(text, kv=kv, nb=nb) is eval(text, {"kv": kv, "nb": nb})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hsk = 128", "cannot be read"),
        ("hsk == 128 && nb == 1", "cannot be read"),
        ("hskk == 128", "unknown field 'hskk'. Did you mean hsk?"),
        ("type_K == q4_9", "unknown type 'q4_9'"),
        ("type_K == 2", "cannot use '2'"),
        ("type_K == hsk", "unknown type 'hsk'"),
        ("hsk == 1.5", "cannot use '1.5'"),
        ("hsk / 2 == 64", "cannot use 'hsk / 2'"),
        ("kv % 0 == 0", "cannot use 'kv % 0'"),
        ("kv < 9**9**9", "cannot use"),
        ("hsk is 128", "cannot use 'hsk is 128'"),
        ("nr23[2] == 1", "unknown field 'nr23[2]'"),
        ("abs(hsk) == 1", "cannot use 'abs(hsk)'"),
        ("logit_softcap < 1e999", "cannot use"),
        pytest.param("nb == 1 or " * 200 + "mask", "longer than", id="long"),
    ],
)
def test_refusals_name_the_cause(text: str, message: str) -> None:
    with pytest.raises(InputError) as refusal:
        holds(text)
    assert message in str(refusal.value)


def test_it_knows_which_parameters_it_narrows() -> None:
    where = Where("nr23[0] > 4 and type_K == f16 and kv % 2", FLASH_ATTN_EXT)
    assert where.parameters == ["gqa", "kv", "type_K"]


@pytest.mark.parametrize(("stride", "is_valid"), [(2**20, True), (2**35, False)])
def test_a_view_whose_bytes_wrap_is_outside_the_domain(stride: int, is_valid: bool) -> None:
    given = {each.name: each.ordinary for each in FLASH_ATTN_EXT.parameters}
    given |= {"type_K": 0, "type_V": 0, "kv": 2**19 + 1, "k_view": 1, "k_nb1": stride}
    conditions = FLASH_ATTN_EXT.conditions(given, {0: ElementType("vast", 0, 128, 1024, True)})
    assert all(holds for holds, _ in conditions) == is_valid
