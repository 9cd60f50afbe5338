"""From the reports of a host run to the script that runner.cpp follows."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from kernspec.proofs.cpp.device.library import number_of
from kernspec.proofs.cpp.native.replay import Report
from kernspec.proofs.cpp.recorder import REGION_SIZE
from kernspec.spec.trace import Location

END, BUFFER, FILL, DATA, PARTIAL, LAUNCH, OPERAND, HAND_OVER, SAVE = range(9)
LARGEST_FILL = 1 << 24  # bytes


class Buffer(NamedTuple):
    name: str
    start: int
    size: int
    readable: int  # bytes, with the allocator's padding
    lead: int  # readable bytes before its start, back to the allocator's alignment
    is_operand: bool


class Launched(NamedTuple):
    kernel: str
    route: tuple[Location, ...]


def region_of(address: int) -> int:
    return (address + REGION_SIZE // 2) // REGION_SIZE


class Script:
    def __init__(self) -> None:
        self.words: list[bytes] = []
        self.buffers: list[Buffer] = []
        self.actions: list[Launched | range] = []  # a range is the addresses of a memset
        self.threads = 0
        self.set_up = 0  # words, before the host run is followed
        self.is_complete = True  # false if work is done that is no kernel of the target's

    def __bytes__(self) -> bytes:
        return b"".join([*self.words, bytes(8)])

    def add(self, command: int, *numbers: int, data: bytes = b"") -> None:
        data += bytes(-len(data) % 8)
        head = [command, len(numbers) + len(data) // 8, *numbers]
        self.words += (np.array(head, np.int64).tobytes(), data)

    def declare(self, buffer: Buffer) -> None:
        self.buffers.append(buffer)
        self.add(BUFFER, *buffer[1:])

    def write(self, address: int, data: bytes) -> None:
        self.add(DATA, address, len(data), data=data)

    @property
    def launches(self) -> list[Launched]:
        return [each for each in self.actions if isinstance(each, Launched)]

    def restarted(self) -> "Script":
        """With only what was set up before the host run was followed."""
        other = Script()
        other.words += self.words[: self.set_up]
        return other

    def on_other_data(self, data: Mapping[int, bytes], start: int, size: int) -> bytes:
        """The same work, after which so many bytes from `start` go to the file `saved`."""
        other = self.restarted()
        for address, own in data.items():
            other.write(address, own)
        other.words += self.words[self.set_up :]
        other.add(SAVE, start, size)
        return bytes(other)

    def follow(self, reports: Iterable[Report]) -> None:
        """Of a run that has broken no host rule, once its operands and result are declared."""
        configuration = arguments = tuple[int, ...]()
        self.set_up = len(self.words)
        for what, text, route, numbers in reports:
            if what == "reserve":
                region, start, size = numbers
                self.declare(Buffer("its scratch", region + start, size, size, 0, False))
            elif what == "memset" and numbers[1] <= LARGEST_FILL:
                self.actions.append(range(numbers[0], numbers[0] + numbers[1]))
                if numbers[1]:
                    self.add(FILL, *numbers)
            elif what in ("memset", "write"):
                self.is_complete = False
                for buffer in (each for each in self.buffers if not each.is_operand):
                    self.add(PARTIAL, buffer.start)
            elif what == "configure":
                configuration = numbers
            elif what == "words":
                arguments = numbers
            elif what == "launch":
                self.actions.append(Launched(text, route))
                self.threads += int(np.prod(configuration[:6], dtype=float))
                self.add(LAUNCH, number_of(text), *configuration, len(arguments), *arguments)
