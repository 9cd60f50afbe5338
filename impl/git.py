"""Reads commits out of a git repository. Nothing here writes to it, or reaches the network."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from attrs import frozen

from kernspec.impl import process
from kernspec.spec.errors import InputError

LINK, SUBMODULE = "120000", "160000"  # modes
# A hook runs with these set for the repository that it guards, and they would override the folder.
LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
# Left to itself, a partial clone fetches and stores what it lacks.
READ_ONLY = {"GIT_OPTIONAL_LOCKS": "0", "GIT_ALLOW_PROTOCOL": "none", "GIT_TERMINAL_PROMPT": "0"}


class Entry(NamedTuple):
    mode: str
    object: str


def top_of(path: Path) -> Path | None:
    """The top folder of the work tree that holds a path."""
    path = path.resolve()
    return next((each for each in (path, *path.parents) if os.path.exists(each / ".git")), None)  # noqa: PTH110


@frozen
class Repository:
    top: Path

    def ask(self, *arguments: str, stdin: bytes = b"") -> bytes | None:
        """None if git says no."""
        if shutil.which("git") is None:
            raise InputError("reading a revision needs git, which is not installed")
        kept = {name: value for name, value in os.environ.items() if name not in LOCATING}
        result = process.run(
            ["git", *arguments],
            stdin=stdin,
            memory=None,  # git maps whole packs
            environment=kept | READ_ONLY,
            folder=self.top,
        )
        if b"dubious ownership" in result.stderr or b"not a git repository" in result.stderr:
            raise InputError(f"git cannot read {self.top}: {os.fsdecode(result.stderr).strip()}")
        return None if result.returncode else result.stdout

    def line(self, *arguments: str) -> str:
        return os.fsdecode(self.ask(*arguments) or b"").strip()

    @property
    def is_shallow(self) -> bool:
        return self.line("rev-parse", "--is-shallow-repository") == "true"

    @property
    def remote(self) -> str:
        remotes = self.line("remote").split()
        return "origin" if "origin" in remotes or not remotes else remotes[0]

    def find(self, revision: str) -> str:
        return self.line("rev-parse", "-q", "--verify", "--end-of-options", revision + "^{commit}")

    def commit(self, revision: str) -> str:
        """As in git's own syntax, `main...` is where HEAD and main part."""
        left, dots, right = revision.partition("...")
        if dots:
            if found := self.line("merge-base", *(self.commit(x or "HEAD") for x in (left, right))):
                return found
            deepen = f". This is a shallow clone: run `git fetch --unshallow {self.remote}`"
            raise InputError(
                f"{revision} has no common ancestor{deepen if self.is_shallow else ''}"
            )
        if found := self.find(revision):
            return found
        raise InputError(
            f"{revision} is neither a path nor a revision of {self.top}{self.remedy(revision)}"
        )

    def remedy(self, revision: str) -> str:
        remote = self.remote
        if self.find(f"{remote}/{revision}"):
            return f". Did you mean {remote}/{revision}?"
        if not self.is_shallow:
            return ""
        if "~" in revision or "^" in revision:
            return f". This is a shallow clone: run `git fetch --unshallow {remote}`"
        if len(revision) == 40 and revision.isalnum():
            return f". This is a shallow clone: run `git fetch --depth=1 {remote} {revision}`"
        branch = revision.removeprefix(f"{remote}/")
        target = f"refs/remotes/{remote}/{branch}" if branch != revision else branch
        return f". This is a shallow clone: run `git fetch --depth=1 {remote} {branch}:{target}`"

    def is_ahead(self, commit: str) -> bool:
        """Whether a commit is known to hold changes that HEAD lacks."""
        parting = self.line("merge-base", commit, "HEAD")
        return parting not in ("", commit)

    def entries(self, commit: str) -> dict[str, Entry]:
        listing = self.ask("ls-tree", "-r", "-z", "--full-tree", commit)
        if listing is None:
            raise self.incomplete(commit)
        found = {}
        for line in os.fsdecode(listing).split("\0")[:-1]:
            facts, _, name = line.partition("\t")
            mode, _, identity = facts.split()
            if ".." in name.split("/"):  # git would refuse to check it out
                raise InputError(f"{commit[:12]} holds a path that leads outside it: {name}")
            found[name] = Entry(mode, identity)
        return found

    def contents(self, commit: str, objects: Sequence[str]) -> list[bytes]:
        output = self.ask("cat-file", "--batch", stdin="".join(f"{x}\n" for x in objects).encode())
        found, position = [], 0
        for _ in objects:
            header = output[position : output.index(b"\n", position)] if output else b"missing"
            if not output or header.endswith(b"missing"):
                raise self.incomplete(commit)
            start, size = position + len(header) + 1, int(header.split()[-1])
            found.append(output[start : start + size])
            position = start + size + 1
        return found

    def incomplete(self, commit: str) -> InputError:
        return InputError(
            f"{self.top} lacks files of {commit[:12]}. In a partial clone, "
            f"`git diff --stat {commit[:12]} HEAD` fetches them"
        )
