"""kernspec as a user gets it, outside the checkout. Its dependencies are those already here."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.test_changes import git

ROOT = Path(__file__).parents[1]
NOT_SOURCE = shutil.ignore_patterns(".*", "*.egg-info", "__pycache__", "build", "tests")


def wheel_from_the_sdist(source):
    subprocess.run([sys.executable, "-m", "build", source], check=True, capture_output=True)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    for command in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "one"]):
        git(source, *command)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize(
    "package", [wheel_from_the_sdist, pytest.param(git_url, marks=pytest.mark.slow)]
)
def test_check_fuzz_and_docs_run(package, tmp_path):
    source = Path(shutil.copytree(ROOT, tmp_path / "source", symlinks=True, ignore=NOT_SOURCE))
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
    subprocess.run([*install, tmp_path / "installed", package(source)], check=True)
    shutil.copytree(source / "docs/examples", tmp_path / "work")
    shutil.rmtree(source)
    # Without the site module, the editable install cannot stand in for a missing file.
    paths = os.pathsep.join([str(tmp_path / "installed"), sysconfig.get_path("purelib")])

    def status(*arguments):
        command = [sys.executable, "-S", "-m", "kernspec", *arguments, "--arch", "gfx942"]
        return subprocess.call(
            command, cwd=tmp_path / "work", env=os.environ | {"PYTHONPATH": paths}
        )

    assert status("check", "norms.py") == 1
    assert status("check", ROOT / "tests/data/example") == 0
    assert status("fuzz", "--backend", "cpu", "--op", "CPY", "--cases", "5", "--workers", "1") == 0
    assert status("docs", "row_sums.py", "-o", "site") == 0
    assert (tmp_path / "work/site/_static/kernspec.css").exists()
