"""A ggml tree as a target."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from kernspec.impl.cache import digest
from kernspec.proofs.ggml.backend_tests import read_backend_tests
from kernspec.proofs.ggml.interface import read_interface
from kernspec.proofs.ggml.tree import BUILD_FILE, Tree
from kernspec.proofs.targets import EVERYTHING, Backend, Cards, Needs, Target
from kernspec.spec.ops.vocabulary import Op
from kernspec.spec.trace import Handover


class TreeTarget(Target):
    has_kernel_scope = True

    def __init__(self, tree: Tree) -> None:
        self.tree, self.digest = tree, tree.digest
        self.prints: dict[Needs, str] = {}
        self.lacks = {Handover: "only the kernel scope sees how a tree's buffers are read"}

    @cached_property
    def ops(self) -> Mapping[str, Sequence[Op]]:
        interface = read_interface(self.tree)
        return {
            op: [each.op for each in (*forms, *interface.fused.get(op, ()))]
            for op, forms in interface.ops.items()
        }

    @cached_property
    def build_digest(self) -> str:
        """Of what decides which sources are compiled and how, and of how cases are spelt."""
        files = self.tree.files.items()
        named = (self.names[path] for path in self.tree.files if "ggml-cuda" in path.parts)
        scripts = (content for path, content in files if BUILD_FILE.fullmatch(path.name))
        return digest(*named, *scripts, repr(read_backend_tests(self.tree)))

    @cached_property
    def names(self) -> dict[Path, str]:
        return {path: str(path).removeprefix(str(self.tree.root)) for path in self.tree.files}

    def fingerprint(self, needs: Needs) -> str | None:
        if EVERYTHING in needs:
            return self.digest
        if needs not in self.prints:
            files = self.tree.files.items()
            own = (self.names[path] + content for path, content in files if path.name in needs)
            self.prints[needs] = digest(self.build_digest, *own)
        return self.prints[needs]

    def path(self, file: str) -> Path:
        return self.tree.root / file

    def groups(self, cards: Cards) -> dict[str, Cards]:
        vendors = dict.fromkeys(card.vendor for card in cards)
        return {each: tuple(card for card in cards if card.vendor == each) for each in vendors}

    def backends(self, cards: Cards, options: Mapping[str, str], workers: int) -> Iterator[Backend]:
        from kernspec.proofs.ggml.backend import TreeBackend
        from kernspec.proofs.ggml.build import configure
        from kernspec.proofs.ggml.compiled import Compiled

        for build in configure(self.tree, cards, options):
            yield TreeBackend(Compiled(self.tree, build, workers), options)
