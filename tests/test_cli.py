"""The command line, run as a user runs it.

To accept a change of the text output, run these tests with KERNSPEC_UPDATE_SNAPSHOTS=1.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.example import EXAMPLE, SELECTOR, Edit, edited_example, in_dispatch, place_of

Finished = subprocess.CompletedProcess[str]
SNAPSHOTS = Path(__file__).with_name("snapshots")
COMMAND = (sys.executable, "-m", "kernspec")
ONE_CARD = ("--arch", "sm_89")
SECONDS = 300  # only so that a hang ends
CASE = "FLASH_ATTN_EXT(hsk=128,hsv=128,nh=4,kv=1024,nb=3,type_K=q4_0,type_V=q4_0)"
FORGETS_V = Edit(SELECTOR, " + copy_size(dst->src[2])", "")


def start(*arguments: str | Path) -> subprocess.Popen[str]:
    pipe = subprocess.PIPE
    return subprocess.Popen(
        [*COMMAND, *arguments], stdout=pipe, stderr=pipe, text=True, start_new_session=True
    )


def finish(process: subprocess.Popen[str]) -> Finished:
    try:
        output, errors = process.communicate(timeout=SECONDS)
    finally:
        process.kill()
    assert "Traceback" not in output + errors
    return Finished(process.args, process.returncode, output, errors)


def run(*arguments: str | Path) -> Finished:
    return finish(start(*arguments))


def refusal(finished: Finished, status: int = 2) -> str:
    """The one message of a run that gave no result."""
    assert (finished.returncode, finished.stdout) == (status, ""), finished.stderr
    (message,) = (each for each in finished.stderr.splitlines() if each.startswith("kernspec: "))
    assert finished.stderr.endswith(f"{message}\n")
    return message


def assert_matches_snapshot(name: str, text: str) -> None:
    if os.environ.get("KERNSPEC_UPDATE_SNAPSHOTS"):
        (SNAPSHOTS / name).write_text(text)
    assert text == (SNAPSHOTS / name).read_text()


def contents(folder: Path) -> dict[Path, tuple[int, bytes | None]]:
    return {
        path: (path.stat().st_mtime_ns, path.read_bytes() if path.is_file() else None)
        for path in (folder, *folder.rglob("*"))
    }


@pytest.fixture(scope="module")
def faulty(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return edited_example(tmp_path_factory.mktemp("faulty"), [FORGETS_V])


@pytest.fixture(scope="module")
def finding(faulty: Path) -> Finished:
    return run("check", faulty, *ONE_CARD)


def test_the_example_is_proved() -> None:
    finished = run("check", EXAMPLE)
    assert finished.returncode == 0
    assert finished.stdout.endswith("0 violated, 0 unknown, 5 proved, 0 not applicable\n")


def test_a_violation_as_text(finding: Finished) -> None:
    assert finding.returncode == 1
    assert_matches_snapshot("check.txt", finding.stdout)


def test_a_violation_as_json(faulty: Path) -> None:
    finished = run("check", faulty, *ONE_CARD, "--format", "json")
    report = json.loads(finished.stdout)
    assert (finished.returncode, report["schema"]) == (1, 1)
    assert report["domain"]["kv"] == "1 to 1048576" and report["assumptions"]
    violation, *others = report["results"]
    file, line = place_of(faulty, "converter(tensor->data")
    expected = {
        **{"rule": "scratch-reserved", "op": "FLASH_ATTN_EXT", "scope": "host", "archs": ["sm_89"]},
        **{"verdict": "violated", "file": file, "line": line, "function": "as_f16"},
        **{"replayed": True, "reason": None},
    }
    assert {name: violation[name] for name in expected} == expected
    assert {each["verdict"] for each in others} == {"proved"}
    witness = violation["witness"]
    again = run("explain", faulty, "--arch", witness["arch"], witness["case"])
    assert again.returncode == 1
    assert f"{file}:{line}: error: scratch-reserved: {violation['message']}" in again.stdout


def test_unknown_has_its_own_status_and_progress_stays_out_of_the_results(tmp_path: Path) -> None:
    tree = edited_example(tmp_path, [in_dispatch("void elsewhere(); elsewhere();")])
    finished = run("check", tree, *ONE_CARD, "--rule", "supported-runs", "--format", "json")
    (result,) = json.loads(finished.stdout)["results"]
    assert (finished.returncode, result["verdict"]) == (3, "unknown")
    assert "elsewhere" in result["reason"]
    assert "compiling" in finished.stderr


def test_every_where_narrows_the_domain(faulty: Path) -> None:
    conditions = ("--where", "type_V == f16 or nb == 7", "--where", "nb < 5")
    finished = run("check", faulty, *ONE_CARD, *conditions)
    assert finished.returncode == 0
    assert "(type_V == f16 or nb == 7) and (nb < 5)" in " ".join(finished.stdout.split())


def test_explain_as_text(faulty: Path) -> None:
    cases = (CASE, "FLASH_ATTN_EXT(kv=512,nb=1)", "FLASH_ATTN_EXT(hsk=48,hsv=48)")
    finished = run("explain", faulty, *ONE_CARD, *cases)
    assert finished.returncode == 1
    assert_matches_snapshot("explain.txt", finished.stdout)


@pytest.mark.parametrize(
    ("options", "kernel", "reserved", "grid"),
    [
        ("", "flash_attn_tile<16>", 2 * 128 * 1024 * 4 * 2, None),
        (
            "-DEXAMPLE_VEC_Q4_0=ON --env EXAMPLE_PREFER_VEC=1 "
            "--machine multiprocessors=10 --machine occupancy=2",
            "flash_attn_ext_vec<128, (ggml_type)2, (ggml_type)2>",
            0,
            [3, 2, 4],
        ),
    ],
    ids=["plain", "option, environment and machine"],
)
def test_explain_as_json(
    tmp_path: Path, options: str, kernel: str, reserved: int, grid: list[int] | None
) -> None:
    (cases := tmp_path / "cases").write_text(f"{CASE}\n")
    finished = run(
        "explain", EXAMPLE, *ONE_CARD, "--cases", cases, "--format=json", *options.split()
    )
    report = json.loads(finished.stdout)
    assert (finished.returncode, report["schema"]) == (0, 1)
    (case,) = report["cases"]
    assert (case["case"], case["supported"]) == (CASE, True)
    assert (case["reserved"], case["violations"]) == (reserved, [])
    (launch,) = (each for each in case["launches"] if each["kernel"] == kernel)
    assert (launch["grid"], launch["block"][0]) == (grid, 32)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check --arch sm89", "unknown architecture 'sm89'. Did you mean sm_89?"),
        ("check --op FLASH_ATTN", "unknown op 'FLASH_ATTN'"),
        ("check --rule scratch", "unknown rule 'scratch'"),
        ("check . --arch sm_89 -D EXAMPLE_VEC_Q4=ON", "Did you mean EXAMPLE_VEC_Q4_0?"),
        ("check -D EXAMPLE_VEC_Q4_0", "not of the form NAME=VALUE"),
        ("check --arch sm_89 --where hks==64", "unknown field 'hks'"),
        ("check --where hsk=64", "cannot be read"),
        ("check --arch mp_22", "does not analyse MUSA"),
        ("check . -D GGML_MUSA=ON", "does not analyse MUSA"),
        ("check -D A=1", "a Python dispatcher has none"),
        ("explain . --arch sm_89 ADD()", "unknown op"),
        ("check absent", "absent does not exist"),
        ("explain . --arch sm_89", "no case"),
        ("explain . --arch sm_89 FLASH_ATTN_EXT(keys=1)", "unknown field 'keys'"),
        ("explain . --arch sm_89 FLASH_ATTN_EXT(mask=0,max_bias=8)", "not a valid input"),
        ("explain . --arch sm_89 --cases absent", "cannot read absent"),
        ("explain . --arch sm_89 FLASH_ATTN_EXT() --machine occupancy=0", "outside 1 to 32"),
    ],
)
def test_bad_arguments(arguments: str, message: str) -> None:
    words = (EXAMPLE if word == "." else word for word in arguments.split())
    assert message in refusal(run(*words))


def test_an_unknown_option() -> None:
    finished = run("check", "--architecture", "sm_89")
    assert (finished.returncode, finished.stdout) == (2, "")
    assert "--architecture" in finished.stderr


def test_a_folder_with_no_ggml(tmp_path: Path) -> None:
    assert f"no ggml in {tmp_path}" in refusal(run("check", tmp_path))


def test_a_file_that_does_not_compile(tmp_path: Path) -> None:
    tree = edited_example(tmp_path, [in_dispatch("misspelt = 1;")])
    file, line = place_of(tree, "misspelt")
    message = refusal(run("check", tree, *ONE_CARD))
    assert f"{file}:{line}: " in message and "misspelt" in message


@pytest.mark.parametrize("kind", ["gztar", "zip"])
def test_an_archive_whole_and_cut_short(
    tmp_path: Path, faulty: Path, finding: Finished, kind: str
) -> None:
    archive = Path(shutil.make_archive(str(tmp_path / "source"), kind, faulty.parent, faulty.name))
    assert run("check", archive, *ONE_CARD).stdout == finding.stdout
    archive.write_bytes(archive.read_bytes()[:-100])
    assert "damaged" in refusal(run("check", archive, *ONE_CARD))


def test_a_read_only_windows_checkout_at_an_awkward_path(tmp_path: Path, finding: Finished) -> None:
    tree = edited_example(tmp_path / "Zoë's 模型 (copy)", [FORGETS_V])
    for path in (*tree.rglob("*"), tree):
        if path.is_file():
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
        path.chmod(0o555)
    original = contents(tree)
    finished = run("check", tree, *ONE_CARD)
    assert (finished.returncode, finished.stdout) == (1, finding.stdout), finished.stderr
    assert contents(tree) == original


def test_two_runs_at_once_and_then_a_damaged_cache(
    faulty: Path, finding: Finished, empty_cache: Path
) -> None:
    both = [start("check", faulty, *ONE_CARD) for _ in range(2)]
    assert [finish(each).stdout for each in both] == [finding.stdout] * 2
    assert run("check", faulty, *ONE_CARD).stderr == "", "a stored result needs no work"
    for path in filter(Path.is_file, empty_cache.rglob("*")):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert run("check", faulty, *ONE_CARD).stdout == finding.stdout


def test_a_cache_that_cannot_be_written(empty_cache: Path) -> None:
    empty_cache.write_text("a file, where a folder should be")
    assert "KERNSPEC_CACHE" in refusal(run("check", *ONE_CARD))


class Process(NamedTuple):
    name: str
    parent: int


def running() -> dict[int, Process]:
    found = {}
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            name, _, rest = (path / "stat").read_text().partition("(")[2].rpartition(") ")
            state, parent, *_ = rest.split()
            if state != "Z":
                found[int(path.name)] = Process(name, int(parent))
    return found


def descendants(ancestor: int, processes: dict[int, Process]) -> Iterator[int]:
    for number, process in processes.items():
        if process.parent == ancestor:
            yield from (number, *descendants(number, processes))


def test_ctrl_c_leaves_no_process_behind(tmp_path: Path) -> None:
    waits = Edit("CMakeLists.txt", "", f"execute_process(COMMAND sleep {SECONDS})")
    process = start("check", edited_example(tmp_path, [waits]), *ONE_CARD)
    deadline = time.monotonic() + SECONDS / 3
    family: dict[int, str] = {}
    while "sleep" not in family.values():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.05)
        processes = running()
        family = {each: processes[each].name for each in descendants(process.pid, processes)}
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    assert refusal(finish(process), status=130) == "kernspec: interrupted"
    while family.keys() & running() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not family.keys() & running()
