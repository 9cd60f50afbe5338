"""`check --base` and `diff` on edits of the example."""

import subprocess

import pytest

import kernspec
from kernspec.reports.text import as_text
from tests.example import HEADER, LAUNCHER, SELECTOR, Edit, edited_example, in_dispatch

CARD = {"architectures": ["sm_89"]}
OLD_FAULT = in_dispatch("    GGML_ASSERT(Q->ne[1] != 7 || ggml_cuda_info().major < 8);")
LATER_FAULT = in_dispatch("    GGML_ASSERT(Q->ne[1] != 9);")
VEC_FOR_FOUR = Edit(SELECTOR, "queries <= 2 ||", "queries <= 4 ||")
REFACTORING = [
    Edit(SELECTOR, "enum class Route {", "// A new line.\n\nenum class Route {"),
    Edit(SELECTOR, "queries <= 2 ||", "!(queries > 2) ||"),
    Edit(SELECTOR, "static void run_tile(", "static void start_tiles("),
    Edit(SELECTOR, "run_tile<64>", "start_tiles<64>"),
    Edit(SELECTOR, "run_tile<16>", "start_tiles<16>"),
    Edit(
        LAUNCHER,
        "(Q->ne[1] + plan.queries - 1) / plan.queries",
        "(Q->ne[1] - 1) / plan.queries + 1",
    ),
]


@pytest.fixture
def tree(tmp_path_factory):
    return lambda *edits: edited_example(tmp_path_factory.mktemp("tree"), edits)


def changes(check):
    return sorted((each.change, each.rule, each.archs) for each in check.results if each.change)


def test_a_refactoring_has_nothing_new_and_an_empty_diff(tree):
    base, head = tree(OLD_FAULT), tree(OLD_FAULT, *REFACTORING)
    check = kernspec.check(head, base=base, architectures=["sm_61", "sm_89"])
    assert check.status == 0 and not any(each.new for each in check.results)
    difference = kernspec.diff(base, head, **CARD)
    assert (difference.changes, difference.unknown) == ((), ())


def test_only_the_new_fault_counts_and_a_fixed_one_is_named(tree):
    base, head = tree(OLD_FAULT), tree(OLD_FAULT, LATER_FAULT)
    check = kernspec.check(head, base=base, **CARD)
    assert check.status == 1
    assert changes(check) == [
        ("new site", "supported-runs", ("sm_89",)),
        ("unchanged", "supported-runs", ("sm_89",)),
    ]
    assert "nb=9" in next(each for each in check.results if each.new).witness.case
    back = kernspec.check(base, base=head, **CARD)
    assert back.status == 0 and [each[0] for each in changes(back)] == ["fixed", "unchanged"]
    assert "1 fixed, 1 as before" in as_text(back)


def test_an_old_fault_on_another_card_is_new(tree):
    wider = in_dispatch("    GGML_ASSERT(Q->ne[1] != 7 || ggml_cuda_info().major < 7);")
    check = kernspec.check(
        tree(wider), base=tree(OLD_FAULT), architectures=["sm_61", "sm_75", "sm_89"]
    )
    assert ("more inputs", "supported-runs", ("sm_75",)) in changes(check)


def test_an_old_fault_does_not_hide_a_new_one_on_the_same_input(tree):
    earlier = in_dispatch("    if (Q->ne[1] == 7) GPU(MemsetAsync)(dst->data, 0, 1ll << 40, 0);")
    check = kernspec.check(tree(earlier, OLD_FAULT), base=tree(OLD_FAULT), **CARD)
    assert ("new site", "scratch-reserved", ("sm_89",)) in changes(check)


def test_code_that_became_unknown_has_its_own_status(tree):
    unclear = in_dispatch("    void elsewhere(); if (Q->ne[1] == 5) elsewhere();")
    assert kernspec.check(tree(unclear), base=tree(), **CARD).status == 3
    assert kernspec.check(tree(unclear, VEC_FOR_FOUR), base=tree(unclear), **CARD).status == 0
    assert kernspec.diff(tree(), tree(unclear), **CARD).status == 3


def test_a_diff_names_the_region_and_the_switch_that_guards_it(tree):
    difference = kernspec.diff(tree(), tree(VEC_FOR_FOUR), architectures=["sm_89", "gfx1100"])
    (change,) = difference.changes
    assert not difference.unknown
    assert (change.before, change.after) == ("flash_attn_tile", "flash_attn_ext_vec")
    assert change.archs == ("sm_89", "gfx1100")
    expected = {
        "nb >= 3",
        "nb <= 4",
        "hsk in (64, 128)",
        "kv % 256 == 0",
        "$EXAMPLE_PREFER_VEC is unset",
    }
    assert expected <= set(change.when.split(" and "))


def test_a_diff_sees_support_instances_and_scratch(tree):
    edits = (
        Edit(SELECTOR, "head_size > 256) return", "head_size > 288) return"),
        Edit(SELECTOR, "Q->ne[1] > 16 &&", "Q->ne[1] > 32 &&"),
        Edit(SELECTOR, "copy_size(dst->src[2]) : 0", "copy_size(dst->src[2]) : 256"),
    )
    difference = kernspec.diff(tree(), tree(*edits), **CARD)
    found = {(each.before, each.after): each for each in difference.changes}
    assert not difference.unknown and len(found) == 3
    assert "hsk >= 265" in found["refused", "flash_attn_tile"].when
    assert "nb >= 17 and nb <= 32" in found["flash_attn_tile", "flash_attn_tile"].when
    assert found["flash_attn_ext_vec", "flash_attn_ext_vec"].example_after.reserved == 256


def test_a_new_type_is_new_with_all_its_faults(tree):
    added = (
        Edit(HEADER, "GGML_TYPE_COUNT", "GGML_TYPE_Q2, GGML_TYPE_COUNT"),
        Edit("src/ggml.c", '{"q8_0", 32, 34},', '{"q8_0", 32, 34}, {"q2", 32, 10},'),
    )
    check = kernspec.check(tree(*added), base=tree(), **CARD)
    assert check.status == 1
    assert all("q2" in each.witness.case for each in check.results if each.new)
    assert "no such input" in {
        c.before for c in kernspec.diff(tree(), tree(*added), **CARD).changes
    }


def test_a_file_that_no_op_needs_costs_no_work(tree):
    base, stages = tree(), []
    kernspec.check(tree(VEC_FOR_FOUR), base=base, **CARD)
    head = tree(Edit("src/elsewhere.cpp", "", "int unused;"))
    check = kernspec.check(head, base=base, watcher=lambda *stage: stages.append(stage), **CARD)
    assert (check.status, check.untouched, stages) == (0, ("FLASH_ATTN_EXT",), [])


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(
        ["git", *identity, *arguments], cwd=folder, check=True, capture_output=True
    ).stdout


def test_revisions_and_uncommitted_changes_leave_git_as_it_was(tree, tmp_path):
    folder = tree(OLD_FAULT)
    for command in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "one"]):
        git(folder, *command)
    git(folder, "commit", "--allow-empty", "-m", "two")
    edited_example(folder, [OLD_FAULT, LATER_FAULT])

    def state():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    before = state()
    assert kernspec.check(folder, base="main", **CARD).status == 1
    assert state() == before
    git(tmp_path, "clone", "--depth=1", folder.as_uri(), "shallow")
    with pytest.raises(kernspec.InputError, match="git fetch --unshallow origin"):
        kernspec.check(tmp_path / "shallow", base="HEAD~1", **CARD)
