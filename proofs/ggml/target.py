"""A ggml tree as a target."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from kernspec.proofs.ggml.interface import read_interface
from kernspec.proofs.ggml.tree import open_tree
from kernspec.proofs.targets import Backend, Cards, Target
from kernspec.spec.ops.vocabulary import Op
from kernspec.spec.trace import Handover


class TreeTarget(Target):
    def __init__(self, path: Path) -> None:
        self.tree = open_tree(path)
        self.digest = self.tree.digest
        self.lacks = {Handover: "how a kernel of the tree reads a buffer is not analysed"}

    @cached_property
    def ops(self) -> Mapping[str, Sequence[Op]]:
        return {op: [f.op for f in forms] for op, forms in read_interface(self.tree).ops.items()}

    def groups(self, cards: Cards) -> dict[str, Cards]:
        vendors = dict.fromkeys(card.vendor for card in cards)
        return {each: tuple(card for card in cards if card.vendor == each) for each in vendors}

    def backends(self, cards: Cards, options: Mapping[str, str], workers: int) -> Iterator[Backend]:
        from kernspec.proofs.ggml.backend import TreeBackend
        from kernspec.proofs.ggml.build import configure
        from kernspec.proofs.ggml.compiled import Compiled

        for build in configure(self.tree, cards, options):
            yield TreeBackend(Compiled(self.tree, build, workers), options)
