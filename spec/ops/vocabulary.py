"""What an op's declaration is made of."""

import struct
from collections.abc import Callable, Iterator, Mapping
from typing import Literal

from attrs import frozen

from kernspec.spec.terms import Bool, Int

Inputs = Mapping[str, Int]
LARGEST_TENSOR = 32 * 2**30  # bytes


def float_bits(number: float) -> int:
    """The order of these patterns is the order of the non-negative floats."""
    return int.from_bytes(struct.pack(">f", number))


def bits_float(pattern: int) -> float:
    return float(struct.unpack(">f", pattern.to_bytes(4))[0])


LARGEST_FLOAT = 0x7F7F_FFFF


@frozen
class Parameter:
    """A "type" or a "precision" ranges over the target's own, and its `ordinary` is a name."""

    name: str
    kind: Literal["size", "layout", "stride", "flag", "float", "type", "precision"]
    meaning: str
    ordinary: int | str = 0  # what a witness is made to hold wherever the value does not matter
    least: int = 0
    most: int = 1


@frozen
class ElementType:
    name: str
    number: int
    block: int  # values a block
    size: int  # bytes a block
    quantized: bool


@frozen
class Op:
    name: str
    parameters: tuple[Parameter, ...]
    contract: tuple[str, ...]  # what callers promise, beyond what the target's constructor checks
    # The part of the contract that the parameters themselves can break, each with its words.
    conditions: Callable[[Inputs, Mapping[int, ElementType]], Iterator[tuple[Bool, str]]]
    # Parameters whose product counts the values of an f32 tensor, which LARGEST_TENSOR limits.
    f32_shapes: tuple[tuple[str, ...], ...]
    # Settings that a search for witnesses should try, because chance and solvers seldom do.
    layouts: tuple[Mapping[str, int], ...]
    # Values below which a parameter is followed apart, because bounds on terms are so much looser.
    splits: tuple[tuple[str, int], ...]
    # Parameters that are tried together when a witness is made smaller.
    companions: tuple[tuple[str, ...], ...]


# The state of the machine, which every op's dispatch may depend on.
MACHINE = (
    Parameter("multiprocessors", "size", "multiprocessors on the card", 0, 1, 512),
    *(
        Parameter(f"occupancy{suffix}", "size", "blocks that fit a multiprocessor", 2, 1, 32)
        for suffix in ("", "2", "3", "4")  # one for each different query in an op
    ),
    Parameter("capturing", "flag", "whether the stream is being captured into a graph"),
    Parameter("placement", "layout", "the output's address, in allocator alignments", 0, 0, 1023),
    Parameter("early_launch", "flag", "whether kernels may use programmatic dependent launch"),
)
LONGEST_VARIABLE = 22  # characters of an environment variable's value
LONGEST_NUMBER = 7  # characters of a number that is parsed from one
