"""The Sphinx extension: `.. kernspec:: PART` writes a part of a target's specification."""

from collections.abc import Callable, Iterator
from html import escape
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.errors import ExtensionError
from sphinx.util.docutils import SphinxDirective
from sphinx.util.osutil import relative_uri

from kernspec.impl.cache import digest
from kernspec.proofs.results import Result
from kernspec.reports.text import place, printable
from kernspec.site import behaviour, declarations
from kernspec.site.elements import Node, code
from kernspec.site.report import Report, report_of
from kernspec.spec.errors import InputError, known

PARTS: dict[str, Callable[[Report, declarations.Link], Iterator[Node]]] = {
    "summary": declarations.summary,
    "rules": declarations.rules,
    "support": behaviour.support,
    "routes": behaviour.routes,
    "scratch": behaviour.scratch,
    "ops": declarations.ops,
    "formats": declarations.formats,
}
REPORTS: dict[Path, Report] = {}  # by source folder, for the length of one build


def report_for(source: Path, config: Any) -> Report:
    if source not in REPORTS:
        options = dict(config.kernspec)
        target, model = (options.pop(name, None) for name in ("target", "model"))
        files = [source / each for each in options.pop("rule_files", ())]
        paths = {"model": model and source / model, "rule_files": files}
        REPORTS[source] = report_of(target and source / target, **paths, **options)
    return REPORTS[source]


def source_page(file: str) -> str:
    return f"source-{nodes.make_id(Path(file).name)}-{digest(file)[:6]}"


class Part(SphinxDirective):
    required_arguments = 1

    def run(self) -> list[Node]:
        self.env.note_reread()  # the target may have changed

        def link(result: Result) -> Node:
            if not (result.file and report.target.path(result.file).is_file()):
                return code(place(result))
            page = relative_uri(self.env.docname, f"{source_page(result.file)}.html")
            address = f"{page}#L{result.line or 1}"
            return nodes.reference("", "", code(place(result)), refuri=address, internal=True)

        try:
            report = report_for(Path(self.env.srcdir), self.config)
            return list(PARTS[known("part", self.arguments[0], PARTS)](report, link))
        except InputError as error:
            raise ExtensionError(f"kernspec: {error}") from error


def source_pages(app: Sphinx) -> Iterator[tuple[str, dict[str, str], str]]:
    """So that links to source lines work offline."""
    report = REPORTS.get(Path(app.srcdir))
    for file in {each.file for each in report.check.results if each.file} if report else ():
        if report and (path := report.target.path(file)).is_file():
            numbered = enumerate(path.read_text(errors="replace").split("\n"), 1)
            lines = (
                f'<span id="L{n}">{escape(printable(t.expandtabs()))}</span>' for n, t in numbered
            )
            title = escape(printable(file))
            body = f'<h1>{title}</h1><pre class="kernspec-source">{"".join(lines)}</pre>'
            yield source_page(file), {"title": title, "body": body}, "page.html"


def setup(app: Sphinx) -> dict[str, object]:
    app.add_config_value("kernspec", {}, "env")
    app.add_directive("kernspec", Part)
    app.add_css_file("kernspec.css")
    static = str(Path(__file__).with_name("static"))
    app.connect("builder-inited", lambda _: app.config.html_static_path.append(static))
    app.connect("html-collect-pages", source_pages)
    app.connect("build-finished", lambda *_: REPORTS.pop(Path(app.srcdir), None))
    return {"parallel_read_safe": False, "parallel_write_safe": True}
