"""Cases as test-backend-ops spells them: read from text and files, and written back."""

from pathlib import Path

import pytest

from kernspec.case_files import read_cases
from kernspec.proofs.cases import fields_of
from kernspec.proofs.ggml.attention_cases import AttentionSpeller as Speller
from kernspec.proofs.ggml.backend_tests import BackendTests
from kernspec.proofs.ggml.catalogue import Catalogue
from kernspec.proofs.solving.space import Point, space_of
from kernspec.spec.architectures import architecture_named
from kernspec.spec.errors import InputError
from kernspec.spec.ops import FLASH_ATTN_EXT
from kernspec.spec.ops.vocabulary import ElementType, float_bits
from kernspec.spec.where import Where

TYPES = {
    0: ElementType("f32", 0, 1, 4, False),
    1: ElementType("f16", 1, 1, 2, False),
    2: ElementType("q4_0", 2, 32, 18, True),
}
CATALOGUE = Catalogue(TYPES, {"ggml_prec": {"GGML_PREC_DEFAULT": 0, "GGML_PREC_F32": 10}}, {})
SPACE = space_of(
    FLASH_ATTN_EXT,
    (architecture_named("sm_89"),),
    TYPES,
    CATALOGUE.names,
    {"kv_rows"},
    Where("", FLASH_ATTN_EXT),
)
SPELLER = Speller(SPACE, CATALOGUE, BackendTests({}, reads_files=False))
FIRST, SECOND = "FLASH_ATTN_EXT(kv=512,nr23=[4,1])", "FLASH_ATTN_EXT(nb=1)"


def point_of(fields: str) -> Point:
    return SPELLER.point(fields_of(f"FLASH_ATTN_EXT({fields})"), 0)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("", {"hsk": 128, "nh": 32, "kv": 96, "nb": 8, "mask": 1, "type_K": 1, "prec": 10}),
        (" kv = 512 , nr23 = [6, 2] ", {"kv": 512, "gqa": 6, "sequences": 2}),
        ("nr23={6,2},mask=false", {"gqa": 6, "sequences": 2, "mask": 0}),
        ("type_KV=Q4_0,prec=def", {"type_K": 2, "type_V": 2, "prec": 0}),
        ("max_bias=8.000000", {"max_bias": float_bits(8)}),
        ("hsk=64", {"scale": float_bits(0.125)}),
        ("hsk=40,hsv=40,type_K=q4_0", {"hsk": 64, "hsv": 40}),
        ("kv_view=0", {"k_view": 0, "v_view": 0}),
        ("kv=10,nh=3", {"k_view": 1, "k_nb1": 128, "k_nb2": 2560, "k_nb3": 7680}),
        ("nb=5,nh=3,permute=[0,2,1,3]", {"q_nb2": 128, "q_nb1": 384, "q_nb3": 1920}),
        ("k_nb1=999", {"k_view": 1, "k_nb1": 999}),
    ],
)
def test_a_case_becomes_the_input_that_the_backend_tests_build(
    fields: str, expected: Point
) -> None:
    point = point_of(fields)
    assert {name: point[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("hskk=64", "unknown field 'hskk'. Did you mean hsk?"),
        ("kv", "not of the form field=value"),
        ("kv=1,kv=2", "gives kv twice"),
        ("type_KV=f16,type_V=f32", "gives type_V twice"),
        ("kv=", "not a whole number"),
        ("kv=1.5", "not a whole number"),
        ("kv=0", "outside 1 to"),
        ("mask=2", "outside 0 to 1"),
        ("nr23=4", "2 whole numbers"),
        ("nr23=[4,1", "2 whole numbers"),
        ("type_K=q4_9", "unknown type 'q4_9'"),
        ("max_bias=nan", "not a finite number"),
        ("max_bias=-1", "not a finite number"),
        ("permute=[1,0,2,3]", "does not just swap"),
        ("kv_rows=8", "no way to set kv_rows"),
        ("nr23=[4,1],gqa=2", "gqa twice"),
    ],
)
def test_a_bad_field_is_named(fields: str, message: str) -> None:
    with pytest.raises(InputError) as refusal:
        point_of(fields)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("kv=512", "is not a case"),
        ("FLASH_ATTN_EXT(kv=1", "is not a case"),
    ],
)
def test_what_is_no_case_is_refused(case: str, message: str) -> None:
    with pytest.raises(InputError, match=message):
        fields_of(case)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"gqa": 7, "sequences": 3, "sinks": 1, "mask": 0, "prec": 0},
        {"type_K": 2, "k_view": 1, "k_nb2": 12345, "k_offset": 9},
        {"hsk": 64, "hsv": 64, "logit_softcap": 1, "scale": float_bits(0.1)},
    ],
)
def test_the_last_spelling_of_an_input_is_exact(changes: Point) -> None:
    point = SPACE.ordinary(0) | changes
    *_, fields = SPELLER.spellings(point)
    assert SPELLER.point(fields_of(SPELLER.case(fields)), 0) == point


@pytest.mark.parametrize(
    "text",
    [
        f"{FIRST}\n{SECOND}",
        f"\ufeff{FIRST}\r\n\r\n{SECOND}\r\n",
        f"# decoding\n{FIRST}  # FLASH_ATTN_EXT(kv=1)\n{SECOND}\n",
        f"  {FIRST}: \x1b[1;32mOK\x1b[0m\n  {SECOND}: not supported [CUDA0]\n",
        f'{{"case": "{FIRST}"}}\n{{"case": "{SECOND}"}}\n',
    ],
    ids=["plain", "Windows", "comments", "test log", "JSON lines"],
)
def test_files_of_cases(tmp_path: Path, text: str) -> None:
    (path := tmp_path / "cases").write_bytes(text.encode())
    assert read_cases(path) == [FIRST, SECOND]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{FIRST}\nFLASH_ATTN_EXT(kv=5".encode(), "cases:2: a case is cut off"),
        (FIRST.encode("utf-16"), "not UTF-8"),
    ],
    ids=["cut short", "UTF-16"],
)
def test_a_bad_file_is_refused(tmp_path: Path, content: bytes, message: str) -> None:
    (path := tmp_path / "cases").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_cases(path)
