"""The contents of operands. Each is a slice of a pool of encoded blocks, which a seed chooses."""

import zlib
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from kernspec.impl.dispatch.interface import Operand
from kernspec.impl.runners.guards import POISON
from kernspec.spec.arrays import Array
from kernspec.spec.formats import FORMATS, BlockFormat, codecs
from kernspec.spec.semantics import Drawing, Semantics

Store = Callable[[BlockFormat, Array], tuple[Array, Array]]  # to bytes, and what they stand for
RUN = 256  # values, which is whole blocks of every format
RUNS, FEW_RUNS = 251, 61  # in a pool: primes, so that no stride is a multiple of its length
MOST_REPEATED = (2**27, 2**29)  # bytes of longer copies of pools: on the host, and on a card

# From normal values, and as many uniform ones in [0, 1).
DATA: dict[str, Callable[[Array, Array], Array]] = {
    "normal": lambda normal, _: normal,
    "uniform": lambda _, uniform: 2 * uniform - 1,
    "shifted": lambda normal, _: normal + 1.5,
    "outliers": lambda normal, uniform: np.where(uniform < 0.004, 40 * normal, normal),
    "zeros": lambda normal, uniform: normal * (uniform[::RUN] < 0.6).repeat(RUN),
    "flat": lambda normal, _: normal / 256,
    "small": lambda normal, _: normal / 16,  # a row's product is near 1, where gates bend
    "peaked": lambda normal, _: normal * 8,
    "large": lambda normal, _: 3000 + 200 * normal,  # the sum of 32 is beyond f16
}


class Filled(NamedTuple):
    data: Array  # the bytes of its extent
    values: Array
    owner: tuple[str, int] | None = None  # an operand that it lies inside, and at which byte


def rows_of(operand: Operand, data: Array) -> Array:
    """A view of an extent's bytes, with a row on the last axis."""
    return as_strided(data, (*operand.shape[:-1], operand.row_size), (*operand.strides, 1))


class Filler:
    def __init__(self, store: Store = codecs.stored, poisons_gaps: bool = True) -> None:
        self.store, self.poisons_gaps = store, poisons_gaps
        self.pools: dict[tuple[BlockFormat, str], tuple[Array, Array]] = {}
        self.repeated: dict[tuple[BlockFormat, str, ModuleType], tuple[Array, Array]] = {}

    def pool(self, format: BlockFormat, kind: str) -> tuple[Array, Array]:
        """Bytes and values, with a block in each row."""
        if (format, kind) not in self.pools:
            random = np.random.default_rng(zlib.crc32(kind.encode()))
            count = RUN * (RUNS if format is FORMATS.get(format.name) else FEW_RUNS)
            values = DATA[kind](random.standard_normal(count), random.random(count))
            data, values = self.store(format, values)
            shapes = (data.reshape(-1, format.size), values.reshape(-1, format.values))
            self.pools[format, kind] = shapes
        return self.pools[format, kind]

    def blocks(
        self, operand: Operand, kind: str, where: float, xp: ModuleType
    ) -> tuple[Array, Array]:
        data, values = self.pool(operand.format, kind)
        start, count = int(where * len(data)), -(-operand.extent // operand.format.size)
        turns, key = -(-(start + count) // len(data)), (operand.format, kind, xp)
        if turns > 1 or xp is not np:
            kept, most = self.repeated.pop(key, None), MOST_REPEATED[xp is not np]
            if kept is None or len(kept[0]) < start + count:
                while sum(each.nbytes for _, each in self.repeated.values()) > most:
                    del self.repeated[next(iter(self.repeated))]  # the longest unused
                kept = np.tile(data, (turns, 1)), xp.tile(xp.asarray(values), (turns, 1))
            data, values = self.repeated[key] = kept
        return data[start : start + count].ravel(), values[start : start + count].ravel()

    def fill(
        self,
        operands: Mapping[str, Operand],
        semantics: Semantics,
        given: Mapping[str, Any],
        xp: ModuleType = np,
    ) -> dict[str, Filled]:
        """Values are arrays of `xp`, which is NumPy or CuPy."""
        random = np.random.default_rng(given["seed"])
        filled: dict[str, Filled] = {}
        flat: dict[str, Array] = {}
        for (name, operand), where in zip(operands.items(), random.random(32), strict=False):
            format, owner = operand.format, None
            if name in semantics.contents:
                values = semantics.contents[name](Drawing(random, operand.shape, given))
                rows, values = codecs.stored(format, values)
                filled[name] = Filled(self.laid_out(operand, rows), xp.asarray(values))
                continue
            if inside := semantics.inside(given).get(name):
                owner = (inside[0], inside[1] * format.size)
                data = filled[inside[0]].data[owner[1] :]
                flat[name] = flat[inside[0]][inside[1] * format.values :]
            else:
                is_chosen = name in semantics.only.get(given["data"], (name,))
                kind = given["data"] if is_chosen else "normal"
                data, flat[name] = self.blocks(operand, kind, where, xp)
                if self.poisons_gaps:
                    data = self.laid_out(operand, rows_of(operand, data))
            steps = (each // format.size * format.values * 8 for each in operand.strides)
            values = xp.lib.stride_tricks.as_strided(flat[name], operand.shape, (*steps, 8))
            filled[name] = Filled(data, values, owner)
        return filled

    def laid_out(self, operand: Operand, rows: Array) -> Array:
        data = np.full(operand.extent, POISON, np.uint8)
        rows_of(operand, data)[...] = rows
        return data
