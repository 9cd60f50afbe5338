"""Figures as SVG. They use the text's colour alone, so they read in light, in dark and in print."""

import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape

from kernspec.spec.formats import BlockFormat
from kernspec.spec.sizes import size_in_words

WIDTH = 720
LEAST_FIELD = 76  # wide enough for its name
DASHES = ("", "8 4", "2 3", "10 3 2 3", "14 4", "1 6")
LEFT, RIGHT, TOP, BOTTOM, HEIGHT = 76, 210, 12, 44, 320
LINE = 15  # of a label


def svg(height: int, label: str, parts: Iterator[str]) -> str:
    size = f'viewBox="0 0 {WIDTH} {height}"'
    return f'<svg {size} role="img" aria-label="{escape(label)}">{"".join(parts)}</svg>'


def text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def byte_diagram(format: BlockFormat) -> str:
    def parts() -> Iterator[str]:
        spare, left = WIDTH - 24 - LEAST_FIELD * len(format.fields), 12.0
        for field in format.fields:
            size = field.size(format.values)
            width = LEAST_FIELD + spare * size / format.size
            yield f'<rect x="{left:.0f}" y="22" width="{width:.0f}" height="46"/>'
            yield text(left, 15, str(format.offset(field)))
            yield text(left + width / 2, 41, field.name)
            yield text(left + width / 2, 59, f"{size} B")
            left += width
        yield text(left, 15, str(format.size))

    return svg(72, f"The bytes of a block of {format.name}", parts())


def chart(across: str, lines: Mapping[str, Sequence[tuple[int, int]]]) -> str:
    """Bytes against a size, on logarithmic axes. Zero lies on the lower edge."""
    points = [point for line in lines.values() for point in line]
    xs = sorted({x for x, _ in points})
    logs = [math.log2(y) for _, y in points if y] or [0.0]
    lowest, highest = math.floor(min(logs)) - 1, math.ceil(max(logs))
    floor = HEIGHT - BOTTOM

    def at(x: int, y: float) -> tuple[float, float]:
        along = math.log2(x / xs[0]) / max(math.log2(xs[-1] / xs[0]), 1)
        up = (math.log2(y) - lowest) / (highest - lowest) if y else 0
        return LEFT + along * (WIDTH - LEFT - RIGHT), floor - up * (floor - TOP)

    def parts() -> Iterator[str]:
        step = max((highest - lowest) // 6, 1)
        for y in (0, *(1 << bits for bits in range(highest, max(lowest, -1), -step))):
            height = at(xs[0], y)[1]
            yield f'<path class="rule" d="M{LEFT} {height:.0f}H{WIDTH - RIGHT}"/>'
            yield text(LEFT - 8, height + 4, size_in_words(y), "end")
        yield from (text(at(x, 0)[0], floor + 18, str(x)) for x in xs[:: (len(xs) + 5) // 6])
        yield text((LEFT + WIDTH - RIGHT) / 2, HEIGHT - 6, across)
        for turn, (name, line) in enumerate(lines.items()):
            style = f'stroke-dasharray="{DASHES[turn % len(DASHES)] or "none"}"'
            path = " ".join("{:.0f},{:.0f}".format(*at(*point)) for point in line)
            yield f'<polyline {style} points="{path}"/>'
            y = TOP + 8 + turn * (LINE + 5)
            yield f'<polyline {style} points="{WIDTH - RIGHT + 16},{y} {WIDTH - RIGHT + 56},{y}"/>'
            yield text(WIDTH - RIGHT + 62, y + 4, name, "start")

    return svg(HEIGHT, f"Scratch against {across}", parts())
