"""kernspec.toml."""

import pytest

import kernspec
from kernspec.settings import settings_for
from tests.example import edited_example, in_dispatch

FAULT = in_dispatch("    GGML_ASSERT(Q->ne[1] != 7 && Q->ne[1] != 900);")
HEAD = 'version = 1\narchitectures = ["sm_61", "sm_89"]\n'
ACCEPT = '[[accept]]\nrule = "supported-runs"\nreason = "We never run that."\n'
REGION = f'{ACCEPT}op = "FLASH_ATTN_EXT"\n'


@pytest.fixture
def checked(tmp_path):
    def check(text):
        (edited_example(tmp_path, [FAULT]) / "kernspec.toml").write_text(HEAD + text)
        return kernspec.check(tmp_path)

    return check


def findings(check):
    return [(r.archs, bool(r.accepted)) for r in check.results if r.verdict == "violated"]


def test_a_site_is_accepted_on_the_cards_named(checked):
    site = f'{ACCEPT}function = "compute_attention"\ncode = "Q->ne[1]  != 7"\n'
    check = checked(site)
    assert (check.status, findings(check), check.notes) == (0, [(("sm_61", "sm_89"), True)], ())
    check = checked(f'{site}architectures = ["sm_61"]')
    assert (check.status, findings(check)) == (1, [(("sm_61",), True), (("sm_89",), False)])


def test_a_region_excuses_only_its_own_inputs(checked):
    check = checked(f'{REGION}where = "nb < 100"')
    assert check.status == 1 and "nb=900" in check.results[0].witness.case
    assert checked(f'{REGION}where = "nb < 100"\n{REGION}where = "nb > 800"').status == 0


def test_a_stale_acceptance_is_reported(checked):
    check = checked(f'{ACCEPT}file = "src/gone.cu"\n{REGION}where = "nb == 8"')
    assert check.status == 1 and [each[:6] for each in check.notes] == ["stale:"] * 2


def test_the_domain_options_and_policies_are_the_project_s(checked):
    text = 'policies = ["quantized-kv-in-place"]\n[options]\nEXAMPLE_VEC_Q4_0 = true\n[domain]\n'
    check = checked(f'{text}FLASH_ATTN_EXT = "nb <= 2 and hsk == 64 and type_K == type_V"')
    assert check.status == 0
    assert "quantized-kv-in-place" in {r.rule for r in check.results if r.verdict == "proved"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 1\narchitecture = []", "Did you mean architectures"),
        ("version = 2", "this kernspec reads version 1"),
        ('architectures = ["sm_89"]', "must begin with `version = 1`"),
        ('version = 1\narchitectures = "sm_89"', "must be a list"),
        (f'version = 1\n{ACCEPT}fuction = "f"', "Did you mean function"),
        ('version = 1\n[[accept]]\nrule = "supported-runs"\nfile = "f"', "reason is missing"),
        (f"version = 1\n{ACCEPT}", "needs a site"),
        ('version = 1\nscope = "kernels"', "kernel"),
        ("version = ", "kernspec.toml: Invalid value"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "kernspec.toml").write_text(text)
    with pytest.raises(kernspec.InputError, match=message):
        settings_for(tmp_path)


def test_a_file_from_windows_is_the_same(tmp_path):
    (tmp_path / "kernspec.toml").write_bytes(HEAD.replace("\n", "\r\n").encode("utf-8-sig"))
    assert settings_for(tmp_path).architectures == ("sm_61", "sm_89")
