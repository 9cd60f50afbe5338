"""`docs`: writes a whole site with the Sphinx extension."""

import os
import shutil
import sys
from html import escape
from pathlib import Path
from typing import Any

from kernspec.impl import cache
from kernspec.spec.errors import InputError

MARK = ".kernspec-site"  # tells a folder that may be written over
PAGES = {
    "rules": "Rules",
    "support": "Support",
    "routes": "Routes",
    "scratch": "Scratch",
    "ops": "Ops",
    "formats": "Formats",
}


def page(title: str, part: str) -> str:
    return f"{title}\n{'=' * len(title)}\n\n.. kernspec:: {part}\n"


def docs(
    target: str | os.PathLike[str] | None, folder: str | os.PathLike[str], **options: Any
) -> Path:
    """Gives the first page. The options are `ops`, `architectures`, `options`, `where`, `model`,
    `rule_files` and `watcher`, as for `check`."""
    out = Path(folder)
    if out.exists() and not (out.is_dir() and ((out / MARK).exists() or not any(out.iterdir()))):
        raise InputError(
            f"{out} holds something else: name a new folder, or one of an earlier site"
        )
    from sphinx.application import Sphinx
    from sphinx.util.docutils import docutils_namespace

    from kernspec.site import extension
    from kernspec.site.report import report_of

    report = report_of(target, **options)
    has_matrix = any(each.matrix for found in report.atlases.values() for each in found)
    pages = {part: title for part, title in PAGES.items() if has_matrix or part != "support"}
    settings = {
        "extensions": [extension.__name__],
        "html_theme": "furo",
        "html_title": escape(report.title),
        "html_show_copyright": False,
        "html_show_sourcelink": False,
        "html_copy_source": False,
        "smartquotes": False,
    }
    with cache.scratch() as work, docutils_namespace():
        (source := work / "source").mkdir()
        contents = "".join(f"   {part}\n" for part in pages)
        index = f"{page('Specification', 'summary')}\n.. toctree::\n   :maxdepth: 1\n\n{contents}"
        (source / "index.rst").write_text(index)
        for part, title in pages.items():
            (source / f"{part}.rst").write_text(page(title, part))
        extension.REPORTS[source] = report
        Sphinx(
            source, None, work / "html", work / "trees", "html", settings, None, sys.stderr
        ).build()
        try:
            for stale in out.glob("source-*.html"):
                stale.unlink()
            out.mkdir(parents=True, exist_ok=True)
            (out / MARK).touch()
            shutil.copytree(work / "html", out, dirs_exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot write to {out}: {error.strerror or error}") from error
    return out / "index.html"
