"""The pages of what a target supports, which routes it takes, and the scratch that it needs."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from string import ascii_uppercase
from typing import TypeVar

from kernspec.proofs.atlas import KEYS, QUERIES, Atlas, Cell, Grid
from kernspec.site.declarations import Link, finding
from kernspec.site.drawings import chart
from kernspec.site.elements import Node, figure, paragraph, section, table
from kernspec.site.report import Report
from kernspec.spec.sizes import roughly

Item = TypeVar("Item")
SIGNS = {"in place": "●", "converts": "○", "refused": "–", "faults": "✕", "unknown": "?"}
AXES = {"nb": "queries", "kv": "keys"}


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = {}
    for each in items:
        groups.setdefault(key(each), []).append(each)
    return list(groups.values())


def cards(atlases: Sequence[Atlas]) -> str:
    return ", ".join(each.card for each in atlases)


def pairs_in_words(pairs: Sequence[tuple[str, str]]) -> str:
    if len(pairs) > 1 and all(k == v for k, v in pairs):
        return f"both {', '.join(k for k, _ in pairs)}"
    keys = list(dict.fromkeys(k for k, _ in pairs))
    alike = grouped(keys, lambda own: tuple(v for k, v in pairs if k == own))
    words = (
        f"{', '.join(each)} × {', '.join(v for k, v in pairs if k == each[0])}" for each in alike
    )
    return ";\n".join(words)


def matrix_table(alike: Sequence[Atlas]) -> Node:
    matrix = alike[0].matrix
    heads = list(dict.fromkeys(key[2] for key in matrix))

    def signs(pair: tuple[str, str]) -> tuple[str, ...]:
        return tuple("".join(SIGNS[each] for each in matrix[*pair, size]) for size in heads)

    classes = grouped(dict.fromkeys(key[:2] for key in matrix), signs)
    heading = ["K × V", *(str(k) if k == v else f"{k}/{v}" for k, v in heads)]
    rows = ([pairs_in_words(each), *signs(each[0])] for each in classes)
    return table(f"Support by types and head size, on {cards(alike)}", heading, rows, "grid signs")


def support(report: Report, link: Link) -> Iterator[Node]:
    atlases = [each for found in report.atlases.values() for each in found if each.matrix]
    if not atlases:
        yield paragraph("Only attention has a support matrix.")
        return
    yield paragraph(
        f"Each cell has a sign for {QUERIES[0]} query and one for {QUERIES[1]}, over {KEYS} keys: "
        "● runs in place, ○ converts to f16, – is refused, ✕ faults, ? is not understood. "
        "Each sign is a run of the target's own code. Types and head sizes that are left out were "
        "refused, or are not in common use."
    )
    for alike in grouped(atlases, lambda each: tuple(each.matrix.items())):
        yield section(cards(alike), matrix_table(alike))
    faults = [each for each in report.check.results if each.verdict in ("violated", "unknown")]
    nodes = [node for each in faults for node in finding(each, link)]
    proved = paragraph("The solver has proved that no input of the domain breaks a rule.")
    yield section("Faults at any shape", *nodes or [proved])


def steps(grid: Grid) -> tuple[list[int], list[int]]:
    return sorted({y for y, _ in grid.cells}), sorted({x for _, x in grid.cells})


def short(number: int) -> str:
    return f"{number >> 10}k" if number >= 2**11 and number % 1024 == 0 else str(number)


def route_map(grid: Grid, letters: dict[str, str]) -> Node:
    def sign(cell: Cell) -> str:
        return (
            letters[cell.route] + "°" * (cell.outcome == "converts")
            if cell.route
            else SIGNS[cell.outcome]
        )

    (downs, acrosses), (down, across) = (
        steps(grid),
        (AXES.get(n, n) for n in (grid.down, grid.across)),
    )
    # Neighbouring rows that are alike are shown once.
    rows: list[tuple[list[int], list[str]]] = []
    for y in downs:
        signs = [sign(grid.cells[y, x]) for x in acrosses]
        rows += [] if rows and rows[-1][1] == signs else [([], signs)]
        rows[-1][0].append(y)
    lines = (
        [" to ".join(map(short, dict.fromkeys((ys[0], ys[-1])))), *signs] for ys, signs in rows
    )
    caption = f"The route by {down} (down) and {across} (across), at powers of two"
    return table(
        ", ".join(filter(None, (caption, grid.fixed))), [down, *map(short, acrosses)], lines, "grid"
    )


def routes(report: Report, link: Link) -> Iterator[Node]:
    def routes_of(atlas: Atlas) -> Hashable:
        return tuple(cell[:2] for grid in atlas.grids for cell in grid.cells.values())

    for op, atlases in report.atlases.items():
        cells = (cell for atlas in atlases for grid in atlas.grids for cell in grid.cells.values())
        names = sorted({cell.route for cell in cells if cell.route})
        letters = {name: ascii_uppercase[at % 26] * (at // 26 + 1) for at, name in enumerate(names)}
        legend = "".join(f"{letter} is {name}. " for name, letter in letters.items())
        parts = (
            section(
                f"{op} on {cards(alike)}", *(route_map(grid, letters) for grid in alike[0].grids)
            )
            for alike in grouped(atlases, routes_of)
        )
        if names:
            yield section(
                op, paragraph(f"{legend}° converts to f16, – is refused, ✕ faults."), *parts
            )


def scratch_lines(atlas: Atlas) -> dict[str, tuple[tuple[int, int], ...]]:
    lines = {}
    for grid in atlas.grids:
        downs, acrosses = steps(grid)
        middle = min(downs, key=lambda each: abs(each - QUERIES[-1]))
        kind = grid.fixed.rpartition("type_V=")[2].partition(",")[0]
        for y in dict.fromkeys((downs[0], middle)):
            name = ", ".join(filter(None, (kind, f"{AXES.get(grid.down, grid.down)}: {y}")))
            if line := tuple((x, c.scratch) for x in acrosses if (c := grid.cells[y, x]).route):
                lines[name] = line
    return lines


def scratch(report: Report, link: Link) -> Iterator[Node]:
    yield paragraph(
        "Scratch is what is reserved beyond the output, and what comes from a pool. Where it "
        "depends on the card, it is for a well-known one of its kind, at an occupancy of 2."
    )
    for op, atlases in report.atlases.items():
        for alike in grouped(atlases, lambda each: tuple(scratch_lines(each).items())):
            if lines := scratch_lines(alike[0]):
                grid = alike[0].grids[0]
                across, fixed = (
                    AXES.get(grid.across, grid.across),
                    grid.fixed.partition(", type_K")[0],
                )
                caption = ", ".join(filter(None, (f"Scratch against {across}", fixed)))
                shown = steps(grid)[1][::-3][::-1]
                sizes = ((name, dict(line)) for name, line in lines.items())
                rows = ([n, *(roughly(s[x]) if x in s else "–" for x in shown)] for n, s in sizes)
                numbers = table(caption, [across, *map(short, shown)], rows)
                yield section(
                    f"{op} on {cards(alike)}", figure(caption, chart(across, lines)), numbers
                )
