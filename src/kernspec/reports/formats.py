"""The report that `--format` names, and the files that go with it."""

import os
from pathlib import Path

from kernspec.impl.git import top_of
from kernspec.proofs.results import Check, Difference
from kernspec.reports import as_json, ci, markdown
from kernspec.reports.text import as_text
from kernspec.spec.errors import InputError
from kernspec.targets import open_target


def check_report(check: Check, format: str, target: Path | None, test_lines: bool) -> str:
    if format == "text":
        return as_text(check, test_lines)
    if format == "json":
        return as_json(check)
    if format == "junit":
        return ci.junit(check)
    opened, top = open_target(target), top_of(target or Path())

    def locate(file: str) -> str:
        path = opened.path(file)
        return str(path.relative_to(top)) if top and path.is_relative_to(top) else file

    if format == "sarif":
        return ci.sarif(check, locate)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        write(Path(summary), markdown.summary(check), "a")
    return ci.annotations(check, locate)


def difference_report(outcome: Difference, format: str) -> str:
    if format == "markdown":
        return markdown.difference(outcome)
    return as_json(outcome) if format == "json" else as_text(outcome)


def write_test_file(outcome: Difference, path: Path) -> None:
    """Without the examples that the tree's --test-file cannot read."""
    lines = filter(None, (change.witness.test_file_line for change in outcome.changes))
    write(path, "".join(f"{line}\n" for line in lines), "w")


def write(path: Path, text: str, mode: str) -> None:
    try:
        with path.open(mode, encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
