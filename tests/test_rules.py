"""Each rule on edits of the built-in example: some break it, some keep it, some hide the answer."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import pytest

import kernspec
from kernspec.proofs.cases import fields_of
from kernspec.proofs.results import Check, Explained, Result, Witness
from kernspec.spec.architectures import DEFAULT_ARCHITECTURES
from kernspec.targets import open_target, rules_for
from tests.example import (
    EXAMPLE,
    SELECTOR,
    before,
    edited_example,
    in_dispatch,
    place_of,
)
from tests.rule_fixtures import (
    ABORTS,
    BROKEN,
    HIDDEN,
    KEPT,
    POLICY,
    SUBTLE,
    SUBTLE_FAULTS,
    Fault,
    Fixture,
)

DEFAULT_RULES = [rule.name for rule in rules_for(open_target(EXAMPLE), ())]


Checked = Callable[[Fixture], tuple[Path, Check]]


@pytest.fixture(scope="module")
def checked(tmp_path_factory: pytest.TempPathFactory) -> Checked:
    @cache
    def check(fixture: Fixture) -> tuple[Path, Check]:
        edits = [*fixture.edits, *(edit for fault in fixture.faults for edit in fault.edits)]
        tree = edited_example(tmp_path_factory.mktemp("tree"), edits)
        return tree, kernspec.check(
            tree,
            rules=fixture.rules,
            architectures=fixture.archs,
            options=fixture.options,
            where=fixture.where,
        )

    return check


def verdicts(check: Check) -> set[tuple[str, str]]:
    return {(result.rule, result.verdict) for result in check.results}


def values_of(witness: Witness) -> dict[str, str]:
    machine = {name: str(value) for name, value in witness.machine.items()}
    return fields_of(witness.case) | machine


def reports(tree: Path, result: Result, fault: Fault) -> bool:
    found = (result.verdict, result.rule, result.file, result.line)
    wanted = ("violated", fault.rule, *place_of(tree, fault.at))
    return found == wanted and fault.says in result.message


def explained(tree: Path, rule: str, witness: Witness) -> Explained:
    """The witness, given back as its reader would: the case, and what it says that it needs."""
    needs = witness.needs.items()
    (case,) = kernspec.explain(
        tree,
        [witness.case],
        architecture=witness.arch,
        rules=[rule],
        options=witness.build,
        machine={name: int(value) for name, value in needs if name[0] != "$"},
        environment={name[1:]: str(value) for name, value in needs if name[0] == "$"},
    ).cases
    return case


def test_the_example_keeps_every_default_rule_on_every_default_architecture() -> None:
    check = kernspec.check(EXAMPLE)
    everywhere = tuple(each.name for each in DEFAULT_ARCHITECTURES)
    assert [(each.rule, each.verdict, each.archs) for each in check.results] == [
        (rule, "proved", everywhere) for rule in DEFAULT_RULES
    ]
    assert check.status == 0


@pytest.mark.parametrize(
    ("fixture", "fault"),
    [
        pytest.param(fixture, fault, id=f"{fixture.name}: {fault.name}")
        for fixture in BROKEN
        for fault in fixture.faults
    ],
)
def test_a_fault_is_found_at_its_line_with_a_witness_that_explain_confirms(
    checked: Checked, fixture: Fixture, fault: Fault
) -> None:
    tree, check = checked(fixture)
    found = [result for result in check.results if reports(tree, result, fault)]
    assert len(found) == 1, [(each.file, each.line, each.message) for each in check.results]
    result, witness = found[0], found[0].witness
    assert result.archs == (fault.archs or fixture.archs)
    assert result.replayed and witness and witness.arch in result.archs
    values = values_of(witness)
    assert {name: values.get(name) for name in fault.witness} == {
        name: str(value) for name, value in fault.witness.items()
    }
    faults = explained(tree, fault.rule, witness).faults
    assert (fault.rule, result.file, result.line, result.message) in [
        (each.rule, each.file, each.line, each.message) for each in faults
    ]


@pytest.mark.parametrize("fixture", BROKEN, ids=lambda fixture: fixture.name)
def test_nothing_else_is_reported(checked: Checked, fixture: Fixture) -> None:
    tree, check = checked(fixture)
    broken = {fault.rule for fault in fixture.faults}
    assert [
        (result.verdict, result.rule, result.line, result.message)
        for result in check.results
        if not any(reports(tree, result, fault) for fault in fixture.faults)
        and not (result.verdict == "proved" and result.rule not in broken)
    ] == []
    assert check.status == 1


@pytest.mark.parametrize("fixture", KEPT, ids=lambda fixture: fixture.name)
def test_correct_code_is_proved(checked: Checked, fixture: Fixture) -> None:
    _, check = checked(fixture)
    assert verdicts(check) == {(rule, "proved") for rule in fixture.rules or DEFAULT_RULES}
    assert check.status == 0


def test_a_witness_needs_a_special_machine_only_if_the_fault_does(checked: Checked) -> None:
    tree, check = checked(ABORTS)
    needs = {
        fault.name: result.witness.needs
        for fault in ABORTS.faults
        for result in check.results
        if reports(tree, result, fault) and result.witness and result.witness.needs
    }
    assert needs == {
        "environment": {"$LEVEL": "42"},
        "a number in the environment": {"$DEPTH": "9999999"},
        "multiprocessors": {"multiprocessors": 419},
        "occupancy": {"occupancy": 29},
    }


def test_a_proved_policy_shows_what_it_leaves_open(checked: Checked) -> None:
    tree, check = checked(KEPT[-1])
    (result,) = check.results
    assert "Left open" in result.message and result.witness
    case = explained(tree, POLICY, result.witness)
    assert case.reserved and not case.violations


@pytest.mark.parametrize(
    ("name", "mentions", "at"),
    [
        ("external call", "tune", "tune(dst)"),
        ("inline assembly", "", "asm volatile"),
        ("unknown setter", "ggml_flash_attn_ext_set_window", None),
    ],
)
def test_what_is_not_understood_is_never_proved(
    checked: Checked, name: str, mentions: str, at: str | None
) -> None:
    tree, check = checked(Fixture(name, HIDDEN[name]))
    assert verdicts(check) == {(rule, "unknown") for rule in DEFAULT_RULES}
    assert check.status == 3
    for result in check.results:
        assert result.reason and mentions in result.reason
        assert at is None or (result.file, result.line) == place_of(tree, at)


@pytest.mark.parametrize("name", SUBTLE)
def test_a_subtle_fault_is_never_passed_over(checked: Checked, name: str) -> None:
    (tree, check), (rule, code) = checked(SUBTLE_FAULTS), SUBTLE[name]
    doubted = [(result.file, result.line) for result in check.results if result.rule == rule]
    assert place_of(tree, code) in doubted


def test_a_conversion_that_bypasses_the_table_is_unknown(checked: Checked) -> None:
    launch = "if (Q->ne[1] == 7777) unpack<<<1, 32>>>(dst->src[1]->data, dst->data);"
    kernel = before(SELECTOR, "enum class Route", "__global__ void unpack(void *from, void *to) {}")
    rules = ("supported-runs", "scratch-reserved")
    tree, check = checked(Fixture("bypass", (kernel, in_dispatch(launch)), rules=rules))
    assert verdicts(check) == {("supported-runs", "proved"), ("scratch-reserved", "unknown")}
    assert (check.results[0].file, check.results[0].line) == place_of(tree, launch)
    assert check.status == 3


@pytest.mark.parametrize("where", ["nb > 5 and nb < 5", "hsk == 48"], ids=["empty", "refused"])
def test_no_rule_applies_where_nothing_is_supported(where: str) -> None:
    check = kernspec.check(EXAMPLE, architectures=["sm_89"], where=where)
    assert verdicts(check) == {(rule, "not-applicable") for rule in DEFAULT_RULES}
    assert check.status == 3


def test_a_rule_whose_premise_is_never_met_is_not_applicable() -> None:
    rules = ["supported-runs", "vec-eligible", POLICY]
    check = kernspec.check(EXAMPLE, architectures=["sm_89"], rules=rules, where="hsk == 96")
    assert verdicts(check) == {
        ("supported-runs", "proved"),
        ("vec-eligible", "not-applicable"),
        (POLICY, "not-applicable"),
    }


@pytest.mark.parametrize(
    ("bound", "forbidden", "expected"),
    [(4, 9, {"proved"}), (4, 7, {"violated"}), (5, 9, {"unknown"})],
)
def test_an_index_that_only_a_branch_bounds(tmp_path, bound, forbidden, expected):
    code = f"""int table[4] = {{1, 3, 5, 7}};
    if (Q->ne[1] < {bound}) GGML_ASSERT(table[Q->ne[1]] != {forbidden});"""
    tree = edited_example(tmp_path, [in_dispatch(code)])
    check = kernspec.check(tree, rules=["supported-runs"], architectures=["sm_89"])
    assert {each.verdict for each in check.results} == expected
