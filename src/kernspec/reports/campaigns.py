"""A campaign as text and as JUnit."""

from collections.abc import Iterator

from kernspec.fuzzing.results import Campaign, Finding
from kernspec.reports import as_json
from kernspec.reports.ci import JunitCase, junit_of
from kernspec.reports.text import entry, printable

MOST_UNREACHED = 12  # in text; JSON has all


def campaign_report(campaign: Campaign, format: str) -> str:
    if format == "json":
        return as_json(campaign)
    if format == "junit":
        return junit_of(junit_cases(campaign))
    return printable("\n".join(lines_of(campaign)))


def finding_lines(finding: Finding) -> Iterator[str]:
    yield f"  {finding.message}"
    yield from [entry("kernel", finding.kernel)] if finding.kernel else ()
    yield entry("case", f"{finding.case} on {finding.arch}" + "   shrunk" * finding.shrunk)
    yield from [entry("file", finding.test_file_line)] if finding.test_file_line else ()
    yield entry("replay", finding.replay)


def lines_of(campaign: Campaign) -> Iterator[str]:
    for finding in campaign.findings:
        yield from (f"{finding.op}: error: {finding.oracle}", *finding_lines(finding), "")
    coverage = campaign.coverage
    yield f"{campaign.subject}, seed {campaign.seed}"
    yield from (f"  {count:>8}  {route}" for route, count in coverage.routes.items())
    if coverage.instances:
        planned = f"; the plan has {coverage.planned}" if coverage.planned else ""
        yield f"{coverage.instances} kernel instances launched{planned}"
    if unreached := coverage.unreached:
        yield f"{len(unreached)} not reached:"
        yield from (f"  {each}" for each in unreached[:MOST_UNREACHED])
        yield from ["  and more, which --format json lists"] if unreached[MOST_UNREACHED:] else ()
    yield from campaign.notes
    if campaign.folder:
        yield f"The campaign is in {campaign.folder}, which --campaign resumes."
    skipped = f", {campaign.skipped} skipped as like a known crash" if campaign.skipped else ""
    yield f"{campaign.cases_run} cases{skipped}, {len(campaign.findings)} findings"


def junit_cases(campaign: Campaign) -> Iterator[JunitCase]:
    for finding in campaign.findings:
        details = "\n".join(each.strip() for each in finding_lines(finding))
        yield JunitCase(finding.op, finding.case, "failure", finding.message, details)
    yield from (JunitCase(route, "ran") for route in campaign.coverage.routes)
    if campaign.error or not campaign.cases_run:
        yield JunitCase("fuzz", "campaign", "error", campaign.error or "no case was run")
