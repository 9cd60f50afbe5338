"""Pieces of a page. They are built as nodes, so that no text of a target's is read as markup."""

import inspect
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from docutils import nodes

from kernspec.reports.text import printable

Node = Any  # of docutils, or text
LONGEST_SOURCE = 80  # lines


def inline(parts: Iterable[Node]) -> list[Node]:
    return [nodes.Text(printable(each)) if isinstance(each, str) else each for each in parts]


def paragraph(*parts: Node) -> Node:
    return nodes.paragraph("", "", *inline(parts))


def code(text: str) -> Node:
    return nodes.literal("", printable(text))


def strong(text: str) -> Node:
    return nodes.strong("", printable(text))


def section(title: str, *body: Node) -> Node:
    name = nodes.make_id(title) or "section"
    return nodes.section("", nodes.title("", printable(title)), *body, ids=[name])


def bullets(items: Iterable[Node]) -> Node:
    listed = (paragraph(each) if isinstance(each, str) else each for each in items)
    return nodes.bullet_list("", *(nodes.list_item("", each) for each in listed))


def source_of(function: Callable[..., object]) -> Node:
    lines = textwrap.dedent(inspect.getsource(function)).splitlines()[:LONGEST_SOURCE]
    text = printable("\n".join(lines))
    return nodes.literal_block(text, text, language="python", force=True)


def table(
    caption: str, heading: Sequence[Node], rows: Iterable[Sequence[Node]], kind: str = ""
) -> Node:
    def row(cells: Sequence[Node]) -> Node:
        return nodes.row("", *(nodes.entry("", paragraph(each)) for each in cells))

    columns = (nodes.colspec(colwidth=1) for _ in heading)
    body = (nodes.thead("", row(heading)), nodes.tbody("", *map(row, rows)))
    group = nodes.tgroup("", *columns, *body, cols=len(heading))
    classes = ["colwidths-auto", "kernspec", *kind.split()]
    return nodes.table("", nodes.title("", printable(caption)), group, classes=classes)


def figure(caption: str, svg: str) -> Node:
    drawing = nodes.raw("", svg, format="html")
    return nodes.figure("", drawing, nodes.caption("", printable(caption)), classes=["kernspec"])
