"""The tree that a path or a git revision stands for. A revision is copied into the cache."""

import os
from collections.abc import Sequence
from pathlib import Path

from kernspec.impl.cache import folder_with
from kernspec.impl.git import LINK, SUBMODULE, Entry, Repository, top_of
from kernspec.proofs.ggml.archive import needed
from kernspec.proofs.ggml.tree import Tree, open_tree
from kernspec.spec.errors import InputError

MOST_LINKS = 8  # that lead to one another


def open_version(name: str, checkout: Path) -> tuple[Tree, str]:
    """`name` is a folder, an archive, or else a revision of the repository that has `checkout`.
    The text, if there is any, says why it may not be what the user meant."""
    if not name.strip():
        raise InputError("an empty name is neither a path nor a revision")
    if os.path.exists(name):  # noqa: PTH110
        return open_tree(Path(name)), ""
    top = top_of(checkout)
    if top is None or not checkout.is_dir():
        raise InputError(f"{name} does not exist, and {checkout} is not a git checkout")
    repository, tree = Repository(top), open_tree(checkout)
    commit, remark = repository.commit(name), ""
    if repository.is_ahead(commit):
        remark = (
            f"{name} has commits that this checkout lacks, so what they fix counts as new here. "
            f"`{name}...` names the commit where the two part."
        )
    try:
        return tree_at(repository, commit, tree), remark
    except InputError as error:
        raise InputError(f"at {name}: {error}") from error


def tree_at(repository: Repository, commit: str, like: Tree) -> Tree:
    """What a commit has in the place of a checked-out tree, which may be in a submodule."""
    if not like.ggml.is_relative_to(repository.top):
        raise InputError(f"{like.ggml} lies outside the repository {repository.top}")
    ggml = like.ggml.resolve()
    ggml = ggml if ggml.is_relative_to(repository.top) else like.ggml
    files = Files()
    files.add("", repository, commit, f"{ggml.relative_to(repository.top)}/")
    root = like.root.relative_to(repository.top) if ggml == like.ggml else Path()
    chosen = needed(files.entries, files.read)
    if not any(Path(name).is_relative_to(root) for name in chosen):
        raise InputError(f"no ggml is committed in {repository.top / root}")
    return open_tree(folder_with("revisions", chosen) / root)


class Files:
    """Those of a commit, and of the submodules on the way to ggml."""

    def __init__(self) -> None:
        self.entries: dict[str, tuple[Repository, str, Entry]] = {}

    def add(self, prefix: str, repository: Repository, commit: str, ggml: str) -> None:
        for name, entry in repository.entries(commit).items():
            if entry.mode != SUBMODULE:
                self.entries[prefix + name] = repository, commit, entry
            elif ggml.startswith(f"{prefix}{name}/"):
                inner = Repository(repository.top / name)
                if not inner.find(entry.object):
                    command = f"git -C {inner.top} fetch {inner.remote} {entry.object}"
                    raise InputError(f"the submodule {name} lacks its commit: run `{command}`")
                self.add(f"{prefix}{name}/", inner, entry.object, ggml)

    def read(self, names: Sequence[str], links: int = MOST_LINKS) -> dict[str, bytes]:
        """A link is read as the file of the commit that it names, or else left out."""
        found: dict[str, bytes] = {}
        for repository, commit in {self.entries[name][:2] for name in names}:
            own = [name for name in names if self.entries[name][0] == repository]
            contents = repository.contents(commit, [self.entries[name][2].object for name in own])
            found.update(zip(own, contents, strict=True))
        for name in [name for name in found if self.entries[name][2].mode == LINK]:
            target = os.path.normpath(f"{name}/../{os.fsdecode(found.pop(name))}")
            if links and target in self.entries:
                found.update((name, each) for each in self.read([target], links - 1).values())
        return found
