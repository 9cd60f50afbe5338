"""Which line of the base a line of the head is, whatever has moved or been renamed around it."""

from difflib import SequenceMatcher
from typing import NamedTuple

from kernspec.proofs.targets import Target


class Place(NamedTuple):
    file: str
    line: int
    function: str = ""  # only if a finding stands for a whole function


class Alignment(NamedTuple):
    kept: dict[int, int]  # lines of the head, with the same lines of the base
    replaced: dict[int, range]  # lines of the head, with those of the base that gave way to them
    survivors: set[int]  # of the base


class Sites:
    def __init__(self, base: Target, head: Target) -> None:
        self.base, self.head = base, head
        self.alignments: dict[str, Alignment] = {}

    def alignment(self, file: str) -> Alignment:
        if file not in self.alignments:
            kept, replaced = {}, {}
            matcher = SequenceMatcher(None, self.base.lines(file), self.head.lines(file))
            for how, first, last, start, end in matcher.get_opcodes():
                for line in range(start + 1, end + 1):
                    if how == "equal":
                        kept[line] = line - start + first
                    else:
                        replaced[line] = range(first + 1, last + 1)
            self.alignments[file] = Alignment(kept, replaced, set(kept.values()))
        return self.alignments[file]

    def are_same(self, old: Place, new: Place) -> bool:
        if new.function and new.function == old.function:
            return True
        own = self.alignment(new.file)
        if not (new.line and old.line) or new.line in own.kept:
            return (old.file, old.line) == (new.file, own.kept.get(new.line, new.line))
        if old.file == new.file and old.line in own.replaced.get(new.line, ()):
            return True
        has_left = old.line not in self.alignment(old.file).survivors
        return has_left and self.base.line(old.file, old.line) == self.head.line(new.file, new.line)

    def now(self, file: str, line: int) -> int:
        """Where a line of the base is in the head, or else its old number."""
        return next((new for new, old in self.alignment(file).kept.items() if old == line), line)
