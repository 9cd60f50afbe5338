"""A check for CI systems: GitHub's annotations, SARIF 2.1.0 and JUnit."""

import json
import re
from collections.abc import Callable, Iterator
from importlib.metadata import version
from urllib.parse import quote
from xml.etree import ElementTree

from kernspec.proofs.results import Check, Result
from kernspec.reports.text import details, heading, place, printable, tally
from kernspec.spec.rules import RULES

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
    rules = [{"id": name, "shortDescription": {"text": RULES[name].statement}} for name in names]
    tool = {"driver": {"name": "kernspec", "version": version("kernspec"), "rules": rules}}
    run = {"tool": tool, "results": list(map(entry, findings))}
    return json.dumps({"version": "2.1.0", "runs": [run]}, indent=2)


def junit(check: Check) -> str:
    def text(value: str) -> str:
        return NOT_XML.sub("\ufffd", printable(value))

    suite = ElementTree.Element("testsuite", name="kernspec")
    for result in check.results:
        name = " ".join(filter(None, (result.rule, result.file and place(result), *result.archs)))
        case = ElementTree.SubElement(suite, "testcase", classname=text(result.op), name=text(name))
        if result.counts:
            kind = "failure" if result.verdict == "violated" else "error"
            ElementTree.SubElement(case, kind, message=text(result.message)).text = text(
                full_text(result)
            )
        elif result.verdict != "proved" and result.change != "fixed":
            why = result.accepted or result.change or result.message
            ElementTree.SubElement(case, "skipped", message=text(why))
    for op in check.untouched:
        ElementTree.SubElement(suite, "testcase", classname=text(op), name="unchanged")
    counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    suite.attrib |= {name: str(len(suite.findall(f".//{tag}"))) for name, tag in counted.items()}
    (root := ElementTree.Element("testsuites")).append(suite)
    ElementTree.indent(root)
    return str(ElementTree.tostring(root, "us-ascii"), "ascii")
