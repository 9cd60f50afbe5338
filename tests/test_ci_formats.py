"""Reports for CI systems keep a target's text as text, and the action is well formed."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from kernspec.proofs.results import Check, Result
from kernspec.reports import ci, markdown
from tests.example import edited_example
from tests.test_changes import LATER_FAULT, OLD_FAULT, git

ROOT = Path(__file__).parents[1]
TEXT = "a\n::error::b\r%0A `c` <b>[d](e) ]]> \x1b[31m\x00 \udc80"
RESULT = Result("supported-runs", "OP", "host", "violated", ("sm_90",), TEXT, "a,b: c.cu", 3)
CHECK = Check({}, (), (RESULT,), notes=(TEXT,), rules={"supported-runs": "It runs."})


def test_each_annotation_is_one_line_of_ours():
    error, warning, notice = ci.annotations(CHECK, str).splitlines()
    assert error.startswith("::error file=a%2Cb%3A c.cu,line=3,title=supported-runs::a%0A")
    assert "%250A" in error and warning.startswith("::warning") and notice.startswith("::notice")


def test_markdown_holds_text_in_code_spans():
    (line, _) = (each for each in markdown.summary(CHECK).splitlines() if "<b>" in each)
    assert line.startswith("  - `` a ::error::b") and line.endswith(" ``") and "\x1b" not in line


def test_junit_is_xml_with_the_text():
    (failure,) = ElementTree.fromstring(ci.junit(CHECK)).iter("failure")
    assert "<b>[d](e) ]]>" in failure.text


def test_sarif_has_a_uri_and_no_link():
    (result,) = json.loads(ci.sarif(CHECK, str))["runs"][0]["results"]
    assert (
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "a%2Cb%3A%20c.cu"
    )
    assert r"\[d\](e)" in result["message"]["text"]


def test_the_action_fails_for_a_new_fault_and_writes_every_report(tmp_path):
    folder = edited_example(tmp_path / "fork", [OLD_FAULT])
    for command in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "one"]):
        git(folder, *command)
    edited_example(folder, [OLD_FAULT, LATER_FAULT])
    files = {name: str(tmp_path / name) for name in ("SARIF", "JUNIT", "GITHUB_STEP_SUMMARY")}
    inputs = {"TARGET": ".", "BASE": "main", "ARGUMENTS": "--arch sm_89 --where 'nb < 99'"}
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    variables = os.environ | files | inputs | {"DIFF": "true", "PATH": path}
    finished = subprocess.run(
        ["bash", ROOT / ".ci/action"], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert finished.returncode == 1, finished.stderr
    assert finished.stdout.count("::error file=src/ggml-cuda/fattn.cu,") == 1
    assert len(json.loads((tmp_path / "SARIF").read_text())["runs"][0]["results"]) == 1
    assert ElementTree.parse(tmp_path / "JUNIT").getroot()[0].get("failures") == "1"
    assert "## kernspec diff" in (tmp_path / "GITHUB_STEP_SUMMARY").read_text()


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_manuals_workflow_suits_the_action(tmp_path):
    (tmp_path / ".github/workflows").mkdir(parents=True)
    git(tmp_path, "init")
    shutil.copy(ROOT / "action.yml", tmp_path)
    workflow = (ROOT / "docs/examples/workflow.yml").read_text()
    local = workflow.replace("OWNER/kernspec@COMMIT", "./")
    (tmp_path / ".github/workflows/kernspec.yml").write_text(local)
    subprocess.run(["actionlint"], cwd=tmp_path, check=True)
