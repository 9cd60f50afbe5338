"""Job summaries and diffs in GitHub's Markdown."""

import re
from collections.abc import Iterator

from kernspec.proofs.results import Check, Difference
from kernspec.reports.text import closing_line, example_lines, heading, place, printable, tally

MOST_FINDINGS = 100  # GitHub drops a summary of more than 1 MiB


def code(text: str) -> str:
    """Nothing in a code span is markup, as long as its fence is longer than any inside."""
    plain = printable(text).replace("\n", " ")
    fence = "`" * (max(map(len, re.findall("`+", plain)), default=0) + 1)
    return f"{fence} {plain} {fence}" if "`" in plain else f"`{plain}`"


def summary(check: Check) -> str:
    def lines() -> Iterator[str]:
        yield from ("## kernspec check", "", code(tally(check)), "")
        shown = [each for each in check.results if each.counts or each.change == "fixed"]
        for result in shown[:MOST_FINDINGS]:
            yield f"- {code(place(result))} **{result.verdict}** {code(heading(result, check))}"
            yield f"  - {code(result.message)}"
            yield f"  - {code(result.op)} on {' '.join(result.archs)}"
            yield from [f"  - {code(result.witness.case)}"] if result.witness else ()
        if shown[MOST_FINDINGS:]:
            yield f"- and {len(shown) - MOST_FINDINGS} more"
        yield from (f"- {code(each)}" for each in check.notes)

    return "\n".join(lines()).rstrip() + "\n"


def difference(outcome: Difference) -> str:
    def lines() -> Iterator[str]:
        yield from ("## kernspec diff", "")
        for change in outcome.changes:
            yield f"- {code(change.op)}: {code(change.before)} → {code(change.after)}"
            yield f"  - on {' '.join(change.archs)}"
            yield f"  - when {code(change.when)}"
            yield from (f"  - {label} {code(text)}" for label, text in example_lines(change))
        for doubt in outcome.unknown:
            yield f"- **unknown** {code(doubt.op)} on {' '.join(doubt.archs)}: {code(doubt.reason)}"
        yield from ("", closing_line(outcome))

    return "\n".join(lines())
