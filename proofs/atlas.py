"""What a target does on grids of inputs. Each cell is a run of its own code."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Literal, NamedTuple

from kernspec.impl.workers import Progress
from kernspec.proofs.solving.space import Point
from kernspec.proofs.targets import Subject
from kernspec.spec.terms import low
from kernspec.spec.trace import (
    Conversion,
    Excluded,
    Gap,
    Launch,
    Reserve,
    without_template_arguments,
)

Outcome = Literal["in place", "converts", "refused", "faults", "unknown"]
Heads = tuple[int, int]  # the sizes for K and V
QUERIES, KEYS = (1, 512), 4096  # at which the matrix is drawn
GROUPS = (4, 16, 32)  # Q heads for each K/V head: the first that a head size supports is used
MOST_HEAD_SIZES = 16  # with more, only the usual ones are shown
MOST_STEPS = 15  # along an axis of a map


class Cell(NamedTuple):
    outcome: Outcome
    route: str = ""
    scratch: int = 0  # bytes beyond the output, and from the pool


class Grid(NamedTuple):
    """Over two sizes, with everything else fixed."""

    fixed: str  # in words
    down: str
    across: str
    cells: dict[tuple[int, int], Cell]


class Atlas(NamedTuple):
    """Of one op on one card."""

    card: str
    matrix: dict[tuple[str, str, Heads], tuple[Outcome, ...]]  # by types; one for each of QUERIES
    grids: tuple[Grid, ...]


def ladder(values: Sequence[int], ordinary: int) -> list[int]:
    powers = [
        n for bits in range(values[-1].bit_length()) if ordinary <= (n := 1 << bits) and n in values
    ]
    spaced = powers if len(powers) <= MOST_STEPS else [*powers[:4], *powers[4::2]][:MOST_STEPS]
    return spaced or [ordinary]


class Surveyor:
    def __init__(self, subject: Subject, card: int, fixed: Sequence[Mapping[str, int]]) -> None:
        """`fixed` has the geometries of a model's layers, if there is one."""
        self.subject, self.space, self.fixed = subject, subject.space, fixed
        self.ordinary, self.card = self.space.ordinary(card), card
        self.types = self.space.names["type"]

    def cell(self, changes: Mapping[str, int]) -> Cell:
        run = self.subject.run({**self.ordinary, **changes})
        stop, trace = run.stop and run.stop.what, run.trace
        if stop:
            is_refusal = isinstance(stop, Excluded)
            return Cell(
                "refused" if is_refusal else "unknown" if isinstance(stop, Gap) else "faults"
            )
        kernels = [each.kernel for each in trace.events(Launch)]
        main = [each for each in kernels if self.subject.does_main_work(each)] or kernels
        route = " + ".join(dict.fromkeys(without_template_arguments(each.name) for each in main))
        scratch = sum(low(each.buffer.size - each.buffer.result) for each in trace.events(Reserve))
        return Cell("converts" if any(trace.events(Conversion)) else "in place", route, scratch)

    def accepts(self, changes: Mapping[str, int]) -> bool:
        return self.cell(changes).outcome != "refused"

    def geometries(self) -> Iterator[Point]:
        """Equal head sizes, or else a smaller one for V."""
        axis = self.space.axes["hsk"]
        for hsk in axis.values[7::8]:
            sizes = (hsk, *(range(hsk - 64, 0, -64) if hsk % 64 == 0 else ()))
            shapes = ({"hsk": hsk, "hsv": hsv, "gqa": gqa} for hsv in sizes for gqa in GROUPS)
            yield from filter(None, [next(filter(self.accepts, shapes), None)])

    def shown_geometries(self) -> Sequence[Mapping[str, int]]:
        found, usual = self.fixed or list(self.geometries()), self.space.axes["hsk"].parameter.usual
        return found if len(found) <= MOST_HEAD_SIZES else [g for g in found if g["hsk"] in usual]

    def cache_types(self) -> list[str]:
        f16, base = self.types["f16"], {"hsk": 256, "hsv": 256}

        def is_taken(number: int) -> bool:
            pairs = ((number, number), (number, f16), (f16, number))
            return any(self.accepts(base | {"type_K": k, "type_V": v}) for k, v in pairs)

        return [name for name, number in self.types.items() if is_taken(number)]

    def matrix(self) -> dict[tuple[str, str, Heads], tuple[Outcome, ...]]:
        found, names = {}, self.cache_types()
        for shape, k, v in product(self.shown_geometries(), names, names):
            given = {**shape, "type_K": self.types[k], "type_V": self.types[v], "kv": KEYS}
            outcomes = (self.cell(given | {"nb": queries}).outcome for queries in QUERIES)
            found[k, v, (shape["hsk"], shape["hsv"])] = tuple(outcomes)
        return found

    def grid(self, down: str, across: str, fixed: Mapping[str, int]) -> Grid:
        axes, speller = self.space.axes, self.subject.speller
        steps = product(
            *(ladder(axes[name].values, axes[name].ordinary) for name in (down, across))
        )
        cells = {(y, x): self.cell({**fixed, down: y, across: x}) for y, x in steps}
        words = ", ".join(f"{name}={speller.text(name, value)}" for name, value in fixed.items())
        return Grid(words, down, across, cells)

    def atlas(self) -> Atlas:
        name = self.space.architectures[self.card].name
        if self.space.op.name != "FLASH_ATTN_EXT":
            sizes = [each.name for each in self.space.op.parameters if each.kind == "size"]
            return Atlas(name, {}, (self.grid(sizes[0], sizes[1], {}),) if sizes[1:] else ())
        shape = self.fixed[0] if self.fixed else {"hsk": 128, "hsv": 128, "nh": 8, "gqa": 4}
        numbers = (self.types[each] for each in ("f16", "q8_0", "q4_0") if each in self.types)
        grids = (self.grid("nb", "kv", {**shape, "type_K": n, "type_V": n}) for n in numbers)
        return Atlas(name, self.matrix(), tuple(grids))


def atlases_of(
    subject: Subject, fixed: Sequence[Mapping[str, int]], progress: Progress
) -> list[Atlas]:
    found, cards = [], subject.space.architectures
    for card in range(len(cards)):
        progress("running grids of cases", card / len(cards))
        found.append(Surveyor(subject, card, fixed).atlas())
    return found
