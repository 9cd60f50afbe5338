"""Functions of `a` and `b` (-40 to 40) and `x` (a float), whose traces have no gap."""

import dataclasses
import enum
import functools
import math
from typing import NamedTuple

import attrs

from kernspec.spec.errors import InputError


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


@attrs.frozen(eq=False)
class Format:
    name: str
    block: int

    @property
    def double(self):
        return 2 * self.block

    @functools.cached_property
    def triple(self):
        return 3 * self.block

    def blocks(self, count):
        return (count + self.block - 1) // self.block


@attrs.frozen
class Tile:
    rows: int
    columns: int = 8
    notes: dict = attrs.field(factory=dict)


@dataclasses.dataclass(frozen=True)
class Pair:
    first: int
    second: int


class Split(NamedTuple):
    count: int
    size: int


class Builder:
    def __init__(self):
        self.total, self.sizes = 0, []

    def add(self, size):
        if size > 0:
            self.total += size
            self.sizes.append(size)


FORMATS = (Format("plain", 1), Format("small", 4), Format("large", 32))
WIDTHS = {"plain": 16, "small": 2}


def require(condition, message):
    if not condition:
        raise InputError(message)


def clamped(value, least, most):
    if value < least:
        return least
    if value > most:
        return most
    return value


def sizes_of(count):
    return [count, 1] if count > 0 else [2]


@functools.cache
def doubled(value):
    return 2 * value


def signed_division(a, b, x):
    return a // b, a % b, divmod(b, 7), -a // -3, a % -5, abs(a), ~b


def bits(a, b, x):
    return a << 3, a >> 2, a & 7, a & ~7, a**2, (a > 0) & (b > 0), (a > 0) | (b > 0), (a > 0) + 1


def short_circuits(a, b, x):
    return b and a // b, a or b, not a, b != 0 and a % b == 0, 0 < a <= b < 100 // a


def joins(a, b, x):
    return clamped(a, -3, 9) * clamped(b, a, 20), min(a, b, 5), max([a, b], key=abs), doubled(a)


def refusals(a, b, x):
    require(a >= 0, f"a is {a:>4}, in {(a, b)} and {Split(a, b)!r}: " + ", ".join([str(b), "x"]))
    assert a != 7
    return (1, 2, 3)[b]


def choices_among_objects(a, b, x):
    format = FORMATS[a % 3]
    facts = format.double, format.triple, format.blocks(b), format.block.bit_length()
    tests = (
        format is FORMATS[1],
        format in FORMATS[:2],
        format.name.startswith("s"),
        f"{format.name}!",
    )
    return facts, tests, WIDTHS.get(format.name, b), WIDTHS[format.name]


def choices_among_kinds(a, b, x):
    value = None if a < 0 else b if a < 20 else Colour.RED
    if value is None:
        return "none"
    return "red" if value == Colour.RED else value + 1


def records(a, b, x):
    tile = attrs.evolve(Tile(a), columns=b) if a > b else Tile(b, notes={"a": a})
    split = Split(a, b)._replace(size=3)
    count, size = split
    return tile.rows * tile.columns, count + size, Pair(a, b) == Pair(b, a), tile.notes.get("a")


def orders(a, b, x):
    return (a, b) < (b, 3), [a, 1] != [b, 1], tuple(sorted((a, b, 0), reverse=True)), a in (1, b)


def loops(a, b, x):
    total, size = 0, 1
    for at in range(a % 5, 9, 2):
        if at == b:
            break
        total += at
    else:
        total = -total
    while size < b:
        size *= 2
    return total, size, a in range(-9, b, 4), sum(range(a % 3))


def generators(a, b, x):
    def steps():
        yield a
        if a > 3:
            yield from (b, b)

    smallest = next(size for size in (1, 8, 32) if a <= size)
    squares = {at: n * n for at, n in enumerate(filter(None, map(abs, steps())))}
    return smallest, len(squares), all(n > 0 for n in (a, b)), math.prod(squares.values())


def changes(a, b, x):
    builder = Builder()
    builder.add(a)
    builder.add(b)
    first, second = sizes_of(a), sizes_of(a)
    first.append(b)
    first[0] += 1
    second += [7]
    a > b and first.append(5)
    return builder.total, tuple(builder.sizes), tuple(first), tuple(second)


def iterators(a, b, x):
    items = iter((1, 2, 3))
    first = next(items) if a > 0 else 0
    return first, next(items), (count := a + 1) and count, *reversed([a, b])


def patterns(a, b, x):
    match FORMATS[b % 3]:
        case Format(name="plain"):
            return a
        case Format(block=block):
            return functools.partial(clamped, least=0)(a, most=block)


def floats(a, b, x):
    require(math.isfinite(x), "x is not finite")
    scale = a / x if x > 0.1 or b > 0 else 1.0
    return x == 0.5, x != 0, 2 <= x < 3, scale is None


def types(a, b, x):
    either = True if b > 3 else a
    return isinstance(a, int), type(a) is int, isinstance(a + b, str), type(either) is int
