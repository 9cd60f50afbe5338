"""A function's blocks, in an order that puts each before its successors, and its loops."""

from __future__ import annotations

import re

from attrs import define, field

from kernspec.proofs.cpp.ir.module import Definition
from kernspec.proofs.cpp.ir.syntax import NotUnderstood, without_attachments
from kernspec.proofs.cpp.symbolic.decoding import LABEL, Decoder
from kernspec.proofs.cpp.symbolic.instructions import Instruction, Phi, Terminator, Unreachable

BY_VALUE = re.compile(r'byval\(((?:"[^"]*"|[^()])*)\)')


@define(eq=False)
class Block:
    label: str
    text: str
    successors: list[str]
    position: int = 0
    doomed: bool = True  # no return can be reached from it
    loop: list[Block] | None = None  # for a loop's header: the loop's blocks, in order
    decoded: bool = False
    phis: list[Phi] = field(factory=list)
    body: list[tuple[Instruction, int]] = field(factory=list)  # with source location numbers
    terminator: Terminator = field(factory=Unreachable)
    terminator_debug: int = 0

    def decode(self, decoder: Decoder) -> Block:
        if not self.decoded:
            self.decoded = True
            for line in self.text.replace("\n    ", " ").replace("\n  ]", " ]").split("\n"):
                text, debug = without_attachments(line)
                decoded = decoder.decode(text)
                if isinstance(decoded, Instruction):
                    self.body.append((decoded, debug))
                elif isinstance(decoded, Phi):
                    self.phis.append(decoded)
                else:
                    self.terminator, self.terminator_debug = decoded, debug
        return self


class Function:
    def __init__(self, definition: Definition, decoder: Decoder) -> None:
        self.decoder = decoder
        self.origin = decoder.unit.module.origin(definition)
        self.name = self.origin.function if self.origin else definition.symbol[1:]
        parameters = [each for each in definition.parameters if each != "..."]
        self.parameters = [each.split()[-1] for each in parameters]
        self.copied = {  # parameters that the callee gets its own copy of, with their sizes
            each.split()[-1]: decoder.types.named(match[1]).size
            for each in parameters
            if (match := BY_VALUE.search(each))
        }
        self.blocks: dict[str, Block] = {}
        for text in definition.body.split("\n\n"):
            if text.startswith(" "):  # an entry without a label takes the next free number
                label = str(sum(each[1:].isdigit() for each in self.parameters))
            else:
                heading, _, text = text.partition("\n")
                label = heading.partition(":")[0]
            self.blocks[label] = Block(label, text, LABEL.findall(text))
        self.order = self.arrange()

    def arrange(self) -> list[Block]:
        entry = next(iter(self.blocks.values()))
        finished: list[Block] = []
        on_stack: dict[Block, bool] = {}
        predecessors: dict[Block, list[Block]] = {entry: []}
        latches: dict[Block, list[Block]] = {}

        def visit(block: Block) -> None:
            on_stack[block] = True
            for label in reversed(block.successors):
                successor = self.blocks[label]
                predecessors.setdefault(successor, []).append(block)
                if successor not in on_stack:
                    visit(successor)
                elif on_stack[successor]:
                    latches.setdefault(successor, []).append(block)
            on_stack[block] = False
            finished.append(block)

        def leading_to(blocks: list[Block], barrier: Block | None) -> set[Block]:
            found, waiting = set[Block](), list(blocks)
            while waiting:
                block = waiting.pop()
                if block not in found and block is not barrier:
                    found.add(block)
                    waiting += predecessors[block]
            return found

        visit(entry)
        order = finished[::-1]
        for position, block in enumerate(order):
            block.position = position
        returning = [each for each in order if each.text.rpartition("\n")[2].startswith("  ret ")]
        for block in leading_to(returning, None):
            block.doomed = False
        for header, ends in latches.items():
            inside = leading_to(ends, header)
            if entry in inside:
                raise NotUnderstood(f"a jump into a loop in {self.name}")
            header.loop = sorted({header, *inside}, key=lambda block: block.position)
        return order
