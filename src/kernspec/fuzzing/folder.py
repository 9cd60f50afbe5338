"""A campaign on disk. docs/campaigns.md gives the format."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from attrs import asdict

from kernspec.fuzzing.plans import Plans, as_text, read_plans
from kernspec.fuzzing.results import Finding, Setup
from kernspec.impl.cache import digest
from kernspec.spec.errors import InputError

VERSION = 1
SETUP, PLAN, JOURNAL, FINDINGS = "campaign.json", "plan.json", "journal.jsonl", "findings"
DAMAGE = (ValueError, LookupError, TypeError)


class Entry(NamedTuple):
    """A line of the journal."""

    batch: int
    resume: int | None  # None if the batch is finished
    cases: int
    skipped: int
    routes: dict[str, int]
    kernels: list[str]  # that no earlier line has


class Saved(NamedTuple):
    finding: Finding
    full_case: str  # with the conditions of its run
    is_fatal: bool


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self.writing():
            if path.exists() and not (path / SETUP).exists() and self.has_strangers():
                raise InputError(f"{path} is no campaign folder, and is not empty")
            (path / FINDINGS).mkdir(parents=True, exist_ok=True)
            self.journal = (path / JOURNAL).open("ab", buffering=0)
        try:
            fcntl.flock(self.journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.journal.close()
            raise InputError(f"another campaign is running in {path}") from None

    def has_strangers(self) -> bool:
        return bool({each.name for each in self.path.iterdir()} - {PLAN, JOURNAL, FINDINGS})

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot write to {self.path}: {error.strerror}") from error

    @contextmanager
    def reading(self, name: str, remedy: str) -> Iterator[None]:
        try:
            yield
        except (*DAMAGE, OSError) as error:
            raise InputError(f"{self.path / name} is damaged: {remedy}") from error

    def write(self, name: str, text: str) -> None:
        """Whole or not at all."""
        partial = self.path / FINDINGS / ".partial"
        with self.writing():
            with partial.open("w") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.path / name)

    def setup(self) -> Setup | None:
        if not (self.path / SETUP).exists():
            return None
        with self.reading(SETUP, "remove it and give the options again; the findings stay"):
            content: dict[str, Any] = json.loads((self.path / SETUP).read_bytes())
            if (version := content.pop("version")) != VERSION:
                raise InputError(f"{self.path} has version {version}, and this reads {VERSION}")
            lists: dict[str, Any] = {n: tuple(content[n]) for n in ("ops", "architectures")}
            return Setup(**content | lists)

    def save_setup(self, setup: Setup) -> None:
        self.write(SETUP, json.dumps({"version": VERSION, **asdict(setup)}, indent=1))

    def plans(self) -> Plans | None:
        if not (self.path / PLAN).exists():
            return None
        try:
            return read_plans(self.path / PLAN)
        except InputError as error:
            raise InputError(f"{error}: remove it to have it made again") from error

    def save_plans(self, made: Plans) -> None:
        self.write(PLAN, as_text(made))

    def entries(self) -> list[Entry]:
        """A last line that a kill has cut short is dropped, and its cases run again."""
        whole, _, rest = (self.path / JOURNAL).read_bytes().rpartition(b"\n")
        with self.reading(JOURNAL, "remove it to run the cases again; the findings stay"):
            found = [Entry(**json.loads(line)) for line in whole.splitlines()]
            for each in found:
                sum(
                    (
                        each.batch,
                        each.resume or 0,
                        each.cases,
                        each.skipped,
                        *dict(each.routes).values(),
                    )
                )
        if rest:
            self.journal.truncate(len(whole) + bool(whole))
        return found

    def record(self, entry: Entry) -> None:
        line = f"{json.dumps(entry._asdict())}\n".encode()
        with self.writing():
            while line:
                line = line[self.journal.write(line) :]

    def findings(self) -> Iterator[Saved]:
        for path in sorted((self.path / FINDINGS).glob("*.json")):
            with self.reading(f"{FINDINGS}/{path.name}", "move it elsewhere; the others stay"):
                content = json.loads(path.read_bytes())
                saved = Saved(**content | {"finding": Finding(**content["finding"])})
            yield saved

    def save_finding(self, saved: Saved) -> None:
        content = saved._asdict() | {"finding": asdict(saved.finding)}
        self.write(
            f"{FINDINGS}/{digest(saved.finding.cause)[:12]}.json", json.dumps(content, indent=1)
        )
