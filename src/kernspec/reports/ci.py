"""A check for CI systems: GitHub's annotations, SARIF 2.1.0 and JUnit."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version
from typing import NamedTuple
from urllib.parse import quote
from xml.etree import ElementTree

from kernspec.proofs.results import Check, Result
from kernspec.reports.text import details, heading, place, printable, tally

Locate = Callable[[str], str]  # from a result's file to its path in the repository
NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")
BASELINE_STATES = {"fixed": "absent", "unchanged": "unchanged", "more inputs": "updated"}


def full_text(result: Result) -> str:
    return printable("\n".join(line.strip() for line in details(result)))


def annotations(check: Check, locate: Locate) -> str:
    """Each line is a command of ours, so no text of the target's can start one."""

    def escaped(text: str, special: str = "") -> str:
        return "".join(quote(each) if each in f"%\r\n{special}" else each for each in text)

    def lines() -> Iterator[str]:
        for result in (each for each in check.results if each.counts):
            given = {"file": locate(result.file or ""), "line": str(result.line or 1)}
            given["title"] = heading(result, check)
            properties = ",".join(f"{k}={escaped(printable(v), ':,')}" for k, v in given.items())
            level = "error" if result.verdict == "violated" else "warning"
            yield f"::{level} {properties}::{escaped(full_text(result))}"
        yield from (f"::warning title=kernspec::{escaped(printable(each))}" for each in check.notes)
        yield f"::notice title=kernspec::{escaped(printable(tally(check)))}"

    return "\n".join(lines())


def sarif(check: Check, locate: Locate) -> str:
    def entry(result: Result) -> dict[str, object]:
        where = {"artifactLocation": {"uri": quote(locate(result.file or ""), errors="replace")}}
        found: dict[str, object] = {
            "ruleId": result.rule,
            "level": "error" if result.verdict == "violated" else "warning",
            # Brackets would make a link, and braces an argument.
            "message": {"text": re.sub(r"[][\\]", r"\\\g<0>", full_text(result))},
            "locations": [
                {"physicalLocation": {**where, "region": {"startLine": result.line or 1}}}
            ],
            "properties": {"op": result.op, "verdict": result.verdict, "archs": result.archs},
        }
        if result.change:
            found["baselineState"] = BASELINE_STATES.get(result.change, "new")
        if result.accepted:
            found["suppressions"] = [{"kind": "external", "justification": result.accepted}]
        return found

    findings = [each for each in check.results if each.counts or each.accepted]
    names = dict.fromkeys(each.rule for each in check.results)
    rules = [
        {"id": name, "shortDescription": {"text": check.rules[name] or name}} for name in names
    ]
    tool = {"driver": {"name": "kernspec", "version": version("kernspec"), "rules": rules}}
    run = {"tool": tool, "results": list(map(entry, findings))}
    return json.dumps({"version": "2.1.0", "runs": [run]}, indent=2)


class JunitCase(NamedTuple):
    group: str
    name: str
    outcome: str = ""  # "failure", "error" or "skipped", unless it passes
    message: str = ""
    details: str = ""


def junit(check: Check) -> str:
    def case(result: Result) -> JunitCase:
        name = " ".join(filter(None, (result.rule, result.file and place(result), *result.archs)))
        if result.counts:
            kind = "failure" if result.verdict == "violated" else "error"
            return JunitCase(result.op, name, kind, result.message, full_text(result))
        if result.verdict == "proved" or result.change == "fixed":
            return JunitCase(result.op, name)
        why = result.accepted or result.change or result.message
        return JunitCase(result.op, name, "skipped", why)

    untouched = (JunitCase(op, "unchanged") for op in check.untouched)
    return junit_of([*map(case, check.results), *untouched])


def junit_of(cases: Iterable[JunitCase]) -> str:
    suite = ElementTree.Element("testsuite", name="kernspec")
    for each in cases:
        group, name, outcome, message, details = (NOT_XML.sub("\ufffd", printable(t)) for t in each)
        case = ElementTree.SubElement(suite, "testcase", classname=group, name=name)
        if outcome:
            ElementTree.SubElement(case, outcome, message=message).text = details
    counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    suite.attrib |= {name: str(len(suite.findall(f".//{tag}"))) for name, tag in counted.items()}
    (root := ElementTree.Element("testsuites")).append(suite)
    ElementTree.indent(root)
    return str(ElementTree.tostring(root, "us-ascii"), "ascii")
