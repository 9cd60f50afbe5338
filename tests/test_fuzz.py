"""Campaigns on the CPU runner."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest

import kernspec
from kernspec.fuzzing import folder as folders
from kernspec.fuzzing.plans import read_plans
from kernspec.proofs.cases import fields_of
from kernspec.reports.campaigns import campaign_report
from tests.planted import BUGS, INCIDENT_2, INCIDENT_3, run_with

SMALL = {"backend": "cpu", "ops": ["CPY"], "architectures": ["gfx942"], "seed": 1, "workers": 1}
COMMAND = [sys.executable, "-m", "kernspec", "fuzz", "--backend", "cpu", "--op", "CPY"]


def first_finding(name, folder, card, where, cases=600):
    limits = ("--cases", str(cases), "--findings", "1", "--seed", "1", "--workers", "1")
    arguments = ("fuzz", "--backend", "cpu", "--arch", card, "--where", where, *limits)
    return run_with(BUGS[name], folder, *arguments)["findings"][0]


def test_our_kernels_pass_on_every_route():
    campaign = kernspec.fuzz(backend="cpu", architectures=["sm_90"], cases=600, seed=1, workers=1)
    assert (campaign.findings, campaign.cases_run, campaign.status) == ((), 600, 0)
    assert {route.split()[0] for route in campaign.coverage.routes} >= {"MUL_MAT", "CPY"}
    assert campaign.coverage.unreached


def test_incident_2_is_out_of_line_although_within_tolerance(tmp_path):
    finding = first_finding(INCIDENT_2, tmp_path, "gfx1151", "type_a == q4_K")
    assert finding["oracle"] == "accuracy" and finding["shrunk"]


def test_incident_3_shrinks_to_one_head_and_one_query_and_replays(tmp_path):
    where = "type_V == turbo4 and type_K == turbo4 and hsk == 128 and hsv == 128 and route == vec"
    finding = first_finding(INCIDENT_3, tmp_path, "sm_61", f"{where} and logit_softcap == 0")
    fields = fields_of(finding["case"])
    assert (fields["nh"], fields["nr23"], fields["nb"]) == ("1", "[1,1]", "1")
    replay = shlex.split(finding["replay"])[1:]
    again = run_with(BUGS[INCIDENT_3], tmp_path, *replay)["findings"]
    assert [each["message"] for each in again] == [finding["message"]]
    clean = kernspec.fuzz(backend="cpu", architectures=["sm_61"], replay=replay[-1])
    assert (clean.cases_run, clean.status) == (1, 0)


def test_roundings_that_a_rotation_gathers_in_one_value_are_no_finding():
    shape = "hsk=128,hsv=128,nh=25,kv=1,nb=1,scale=0,type_K=turbo2,type_V=turbo2"
    case = f"FLASH_ATTN_EXT({shape},data=outliers,seed=1444940813)"
    campaign = kernspec.fuzz(backend="cpu", architectures=["sm_90"], replay=case)
    assert (campaign.cases_run, campaign.findings) == (1, ())


def test_a_rule_that_a_plan_breaks_is_a_finding(tmp_path):
    finding = first_finding("x4 activations read as plain ones", tmp_path, "sm_61", "k == 256")
    assert finding["oracle"] == "layout-agrees"


def test_a_campaign_with_no_case_has_status_3():
    campaign = kernspec.fuzz(where="ne[0] == 3 and type_dst == q4_0", cases=5, **SMALL)
    assert (campaign.cases_run, campaign.status) == (0, 3)
    report = ElementTree.fromstring(campaign_report(campaign, "junit"))
    assert report[0].get("errors") == "1"


def test_a_killed_campaign_goes_on_where_it_was(tmp_path):
    journal = tmp_path / folders.JOURNAL
    options = ["--arch", "gfx942", "--seed", "1", "--workers", "1", "--campaign", tmp_path]
    with subprocess.Popen([*COMMAND, *options], stderr=subprocess.DEVNULL) as child:
        while not (journal.exists() and journal.read_text()):
            assert child.poll() is None
            time.sleep(0.05)
        with pytest.raises(kernspec.InputError, match="another campaign is running"):
            kernspec.fuzz(folder=tmp_path)
        child.send_signal(signal.SIGKILL)
    before = [json.loads(line) for line in journal.read_text().splitlines()]
    journal.write_text(journal.read_text() + '{"batch": 7, "res')
    campaign = kernspec.fuzz(folder=tmp_path, cases=10, workers=1)
    after = [json.loads(line) for line in journal.read_text().splitlines()]
    assert campaign.cases_run == sum(each["cases"] for each in before) + 10
    assert after[: len(before)] == before and campaign.seed == 1
    finished = {each["batch"] for each in before if each["resume"] is None}
    assert not finished & {each["batch"] for each in after[len(before) :]}
    with pytest.raises(kernspec.InputError, match="has seed 1"):
        kernspec.fuzz(folder=tmp_path, seed=2)


@pytest.mark.parametrize("name", [folders.SETUP, folders.JOURNAL, folders.PLAN, "findings/a.json"])
def test_a_damaged_folder_is_named_and_left_as_it_is(tmp_path, name):
    kernspec.fuzz(folder=tmp_path, cases=1, **SMALL)
    (tmp_path / name).write_text("[1, 2]\n")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(kernspec.InputError, match=f"{name} is damaged"):
        kernspec.fuzz(folder=tmp_path, cases=1, **SMALL)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(kernspec.InputError, match="no campaign folder"):
        kernspec.fuzz(folder=tmp_path, **SMALL)


def test_a_full_disk_ends_the_campaign_with_its_report(tmp_path, monkeypatch):
    record = folders.Folder.record

    def to_a_full_disk(folder, entry):
        with open("/dev/full", "wb", buffering=0) as folder.journal:  # noqa: PTH123
            record(folder, entry)

    monkeypatch.setattr(folders.Folder, "record", to_a_full_disk)
    campaign = kernspec.fuzz(folder=tmp_path, cases=5, **SMALL)
    assert "No space left" in campaign.error and (campaign.status, campaign.cases_run) == (2, 5)


def test_a_saved_plan_runs_with_no_solver(tmp_path):
    plan, blocked = tmp_path / "plan.json", tmp_path / "blocked"
    subprocess.run([*COMMAND, "--arch", "gfx942", "--save-plan", plan], check=True)
    assert read_plans(plan)["CPY"].cases
    blocked.mkdir()
    for name in ("z3", "llvmlite"):
        (blocked / f"{name}.py").write_text("raise ImportError")
    paths = os.pathsep.join([str(blocked), os.environ.get("PYTHONPATH", "")])
    options = ["--arch", "gfx942", "--plan", plan, "--cases", "20", "--format", "json"]
    finished = subprocess.run(
        [*COMMAND, *options], env=os.environ | {"PYTHONPATH": paths}, capture_output=True
    )
    assert finished.returncode == 0, finished.stderr
    assert json.loads(finished.stdout)["coverage"]["planned"]


@pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="this machine has a driver")  # noqa: PTH110
def test_a_missing_driver_is_named():
    with pytest.raises(kernspec.InputError, match="needs a GPU, its driver"):
        kernspec.fuzz(backend="cuda")


def test_a_cluster_outlives_one_of_its_workers(tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        alive = [cluster.workers[0].pid]

        def kill_one(job, stage, share):
            if job == "fuzz" and share > 0 and alive:
                os.kill(alive.pop(), signal.SIGKILL)

        address = cluster.scheduler_address
        campaign = kernspec.fuzz(cluster=address, cases=500, watcher=kill_one, **SMALL)
    assert not alive and (campaign.cases_run, campaign.status) == (500, 0)
