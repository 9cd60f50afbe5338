"""The shape of a kernel that is one function: its blocks and loops, and where registers are set."""

import re
from functools import cached_property

from kernspec.proofs.cpp.ir.syntax import NAME, without_attachments
from kernspec.proofs.cpp.symbolic.function import Block, Function

RESULT = re.compile(rf"  (%{NAME}) = ")
Line = tuple[str, int]  # with the number of its source location
Place = tuple[Block, int]  # with the index of a line


class Flow:
    def __init__(self, function: Function) -> None:
        self.function, self.order = function, function.order
        self.lines: dict[Block, list[Line]] = {}
        self.definitions: dict[str, tuple[Block, Line]] = {}
        self.earlier: dict[Block, list[Block]] = {block: [] for block in self.order}
        self.latches: dict[Block, list[Block]] = {}
        self.loops: dict[Block, list[Block]] = {
            block: [] for block in self.order
        }  # outermost first
        for block in self.order:
            text = block.text.replace("\n    ", " ").replace("\n  ]", " ]")
            self.lines[block] = [without_attachments(line) for line in text.split("\n")]
            for line in self.lines[block]:
                if result := RESULT.match(line[0]):
                    self.definitions[result[1]] = block, line
            for target in dict.fromkeys(self.successors(block)):
                edges = self.earlier if target.position > block.position else self.latches
                edges.setdefault(target, []).append(block)
            for inside in block.loop or ():
                self.loops[inside].append(block)

    def successors(self, block: Block) -> list[Block]:
        return [self.function.blocks[label] for label in block.successors]

    @cached_property
    def dominators(self) -> dict[Block, Block]:
        """For each block but the first, the latest that every way to it passes."""
        found: dict[Block, Block] = {}
        for block in self.order[1:]:
            ways = set(self.earlier[block])
            while len(ways) > 1:
                latest = max(ways, key=lambda each: each.position)
                ways = ways - {latest} | {found[latest]}
            found[block] = ways.pop()
        return found

    def surely_after(self, block: Block) -> Block | None:
        """An earlier block that a thread passes just if it gets to this one, as loops end."""
        dominator = self.dominators[block]
        left = [each for each in self.loops[dominator] if each not in self.loops[block]]
        return next((each for each in (*left[:1], dominator) if self.leads(each, block)), None)

    def leads(self, start: Block, end: Block) -> bool:
        seen, waiting = {start, end}, [start]
        while waiting:
            block = waiting.pop()
            if self.lines[block][-1][0].startswith("  ret "):
                return False
            for target in self.successors(block):
                if target.position <= block.position:
                    if target in self.loops[end] or target.position < start.position:
                        return False
                elif target not in seen:
                    if target.position > end.position and not self.stays_before(target, end):
                        return False
                    seen.add(target)
                    waiting.append(target)
        return True

    def stays_before(self, block: Block, end: Block) -> bool:
        """Whether it ends in a fault, or lies in a loop that is left on the way to `end`."""
        ahead = (each for each in self.loops[block] if each not in self.loops[end])
        return block.doomed or any(each.position < end.position for each in ahead)
