"""What an op's declaration is made of."""

import struct
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from attrs import field, frozen

from kernspec.spec.terms import Bool, Int, choose

Inputs = Mapping[str, Int]
LARGEST_TENSOR = 32 * 2**30  # bytes
MOST_VALUES = 8 * LARGEST_TENSOR  # a value has at least one bit
DENSE = -1  # in place of a stride


def float_bits(number: float) -> int:
    """The order of these patterns is the order of the non-negative floats."""
    return int.from_bytes(struct.pack(">f", number))


def float_rank(pattern: Int) -> Int:
    """Ordered as the floats are."""
    return choose(pattern < SIGN, pattern, SIGN - pattern)


def bits_float(pattern: int) -> float:
    return float(struct.unpack(">f", pattern.to_bytes(4))[0])


LARGEST_FLOAT, SIGN = 0x7F7F_FFFF, 0x8000_0000


@frozen
class Parameter:
    """Its kind is "size", "layout", "stride", "flag" or "float", or else names an enumeration,
    such as "type". Then `ordinary` is one of that enumeration's names, or empty for the first."""

    name: str
    kind: str
    meaning: str
    ordinary: int | str = 0  # what a witness is made to hold wherever the value does not matter
    least: int = 0
    most: int = 1
    shorthand: bool = False  # it stands for values of others, so a proof has no need of it
    usual: tuple[float, ...] = ()  # values that people run, which a fuzzer tries most


@frozen
class ElementType:
    name: str
    number: int
    block: int  # values a block
    size: int  # bytes a block
    quantized: bool


class Shape(NamedTuple):
    """Parameters whose product counts the values of a tensor, which LARGEST_TENSOR limits."""

    sizes: tuple[str, ...]
    type: str | int = "f32"  # the parameter that gives it, or a type's name or number


@frozen(eq=False)
class Op:
    name: str
    parameters: tuple[Parameter, ...]
    contract: tuple[str, ...]  # what callers promise, beyond what the target's constructor checks
    # The part of the contract that the parameters themselves can break, each with its words.
    conditions: Callable[[Inputs, Mapping[int, ElementType]], Iterator[tuple[Bool, str]]]
    shapes: tuple[Shape, ...]
    # Settings that a search for witnesses should try, because chance and solvers seldom do.
    layouts: tuple[Mapping[str, int], ...] = ()
    # Values below which a parameter is followed apart, because bounds on terms are so much looser.
    splits: tuple[tuple[str, int], ...] = ()
    # Parameters that few values suit, and that a search sets together.
    companions: tuple[tuple[str, ...], ...] = ()
    # Parameters that a search changes together where they are equal, as well as one by one.
    kin: tuple[tuple[str, ...], ...] = ()
    # Parameters that multiply the work as sizes do. One takes the place of a size, if it is named.
    also_counts: tuple[tuple[str, str], ...] = ()
    clauses: tuple[str, ...] = ()  # more of the contract, written as `--where` is
    aliases: Mapping[str, str] = field(factory=dict)  # other names for parameters
    enumerations: Mapping[str, Mapping[str, int]] = field(factory=dict)  # besides the target's
    # The values that a concrete input's shorthand parameters stand for.
    expand: Callable[[Mapping[str, int], Mapping[int, ElementType]], dict[str, int]] | None = None


# The state of the machine, which every op's dispatch may depend on.
MULTIPROCESSORS = Parameter("multiprocessors", "size", "multiprocessors on the card", 0, 1, 512)
MACHINE = (
    MULTIPROCESSORS,
    *(
        Parameter(f"occupancy{suffix}", "size", "blocks that fit a multiprocessor", 2, 1, 32)
        for suffix in ("", "2", "3", "4")  # one for each different query in an op
    ),
    Parameter("capturing", "flag", "whether the stream is being captured into a graph"),
    Parameter("placement", "layout", "the output's address, in allocator alignments", 0, 0, 1023),
    Parameter("library_scratch", "layout", "bytes that CUB asks for", 1024, 1, LARGEST_TENSOR),
    Parameter("library_declines", "flag", "whether cuBLASLt finds no algorithm"),
    Parameter("early_launch", "flag", "whether kernels may use programmatic dependent launch"),
)
LONGEST_VARIABLE = 22  # characters of an environment variable's value
LONGEST_NUMBER = 7  # characters of a number that is parsed from one
