import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from kernspec.impl import process


def test_streams_and_status_come_back() -> None:
    result = process.run(["sh", "-c", 'cat; echo "$0" >&2; exit 3', "a b"], stdin=b"in")
    assert (result.returncode, result.stdout, result.stderr) == (3, b"in", b"a b\n")


def test_time_is_capped() -> None:
    with pytest.raises(process.TimeLimitError, match="sleep did not finish"):
        process.run(["sleep", "600"], seconds=0.1)


def test_memory_is_capped() -> None:
    result = process.run([sys.executable, "-c", "bytearray(2**30)"], memory=2**29)
    assert b"MemoryError" in result.stderr


def test_a_child_outlives_the_thread_that_started_it() -> None:
    with ThreadPoolExecutor(1) as pool:
        child = pool.submit(process.Child, ["cat"]).result()
    with child:
        assert child.communicate(b"still here")[0] == b"still here"


def test_stop_all_kills_running_children() -> None:
    with process.Child(["sleep", "600"]) as child:
        process.stop_all()
        assert child.returncode == -signal.SIGKILL


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_grandchildren_end_with_the_parent(tmp_path: Path, ending: signal.Signals) -> None:
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    script = "{ echo started; sleep 20; echo survived; } >pipe & wait"
    program = f"""
import signal
from kernspec.impl import process
signal.signal(signal.SIGINT, signal.default_int_handler)
process.run(["sh", "-c", {script!r}])
"""
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, cwd=tmp_path) as parent, pipe.open() as grandchild:
        assert grandchild.readline() == "started\n"
        parent.send_signal(ending)
        assert grandchild.read() == ""
