"""A benchmark as Markdown, which also reads well in a terminal."""

import statistics
from collections.abc import Iterator, Sequence

from kernspec.benchmark.results import Benchmark, Row, Timing
from kernspec.spec.sizes import size_in_words

HEADINGS = (
    *("shape", "ours µs", "ggml µs", "PyTorch µs", "floor µs", "ggml ÷ ours", "ours ÷ floor"),
    *("our error", "ggml's error", "our scratch"),
)


def as_markdown(benchmark: Benchmark) -> str:
    versions = ", ".join(f"{name} {number}" for name, number in benchmark.versions.items())
    lines = [f"{benchmark.device}; {versions}; seed {benchmark.seed}"]
    for sampled, title in ((False, "Fixed shapes"), (True, "Sampled shapes")):
        if rows := [row for row in benchmark.rows if row.sampled == sampled]:
            lines += ("", f"### {title}", "", *table(rows), *summary(rows))
    overheads = (f"{op} {time:.0f} µs" for op, time in benchmark.overheads.items())
    lines += ("", f"Python's time for a call: {', '.join(overheads)}.")
    lines += (f"WRONG: {row.shape}" for row in benchmark.rows if row.ours.wrong)
    return "\n".join(lines)


def table(rows: Sequence[Row]) -> Iterator[str]:
    cells = [HEADINGS, *map(cells_of, rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, tuple("-" * width for width in widths))
    for line in cells:
        yield f"| {' | '.join(map(str.ljust, line, widths))} |"


def cells_of(row: Row) -> tuple[str, ...]:
    def time(timing: Timing | None) -> str:
        return f"{timing.microseconds:.1f}" if timing else "-"

    def ratio(above: Timing | None, below: Timing) -> str:
        return f"{above.microseconds / below.microseconds:.2f}" if above else "-"

    return (
        row.shape,
        *map(time, (row.ours, row.ggml, row.pytorch, row.floor)),
        *(ratio(row.ggml, row.ours), ratio(row.ours, row.floor)),
        *(f"{each.error:.1e}" if each else "-" for each in (row.ours, row.ggml)),
        size_in_words(row.scratch),
    )


def summary(rows: Sequence[Row]) -> Iterator[str]:
    gains = [row.ggml.microseconds / row.ours.microseconds for row in rows if row.ggml]
    if gains:
        yield ""
        yield (
            f"ggml ÷ ours on the {len(gains)} shapes that both run: geometric mean "
            f"{statistics.geometric_mean(gains):.2f}, least {min(gains):.2f}, "
            f"below 1 on {sum(each < 1 for each in gains)}."
        )
