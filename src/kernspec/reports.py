"""Results as text and as JSON."""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from attrs import AttrsInstance, asdict

from kernspec.proofs.results import VERDICTS, Check, Explained, Explanation, Result, Witness
from kernspec.spec.sizes import size_in_words

SCHEMA = 1
WIDTH = 100
MOST_OPS_IN_FULL = 1  # of more, what is proved is shown in a table
CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def as_json(outcome: AttrsInstance) -> str:
    content = asdict(outcome, filter=lambda field, _: field.name != "cause")
    return json.dumps({"schema": SCHEMA, **content}, indent=2)


def as_text(outcome: Check | Explanation, test_lines: bool = False) -> str:
    if isinstance(outcome, Check):
        lines = check_lines(outcome, test_lines)
    else:
        lines = (line for case in outcome.cases for line in case_lines(case, outcome))
    return printable("\n".join(lines).rstrip())


def printable(text: str) -> str:
    """Names from the target or the user must not steer the terminal."""
    return CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], text)


def entry(label: str, text: str) -> str:
    return f"  {label:<6} {text}"


def pairs(values: Mapping[str, object], separator: str = "=") -> str:
    return ", ".join(f"{name}{separator}{value}" for name, value in values.items())


def wrapped(text: str, indent: str = "  ") -> str:
    return textwrap.fill(text, WIDTH, initial_indent=indent, subsequent_indent=" " * len(indent))


def route_text(route: tuple[str, ...]) -> str:
    """Each name without the words that it starts with in common with its caller."""
    shortened, caller = [], list[str]()
    for name in route:
        words = name.replace(", ", ",").split("_")
        shared = sum(words[:count] == caller[:count] for count in range(1, len(words)))
        shortened.append("_".join(words[shared:]))
        caller = name.partition("<")[0].split("_")
    return " → ".join(shortened)


def place(result: Result) -> str:
    return f"{result.file}:{result.line}" if result.line else str(result.file)


def witness_lines(witness: Witness, test_lines: bool) -> Iterator[str]:
    if witness.needs:
        yield entry("needs", pairs(witness.needs))
    yield entry("case", f"{witness.case}   replayed on {witness.arch}")
    if test_lines:
        yield entry("c++", witness.test_line or "(the tree's test class cannot build this case)")
        yield entry(
            "file", witness.test_file_line or "(the tree's --test-file cannot read this case)"
        )


def op_table(results: Sequence[Result]) -> Iterator[str]:
    """For each op and rule: its findings and unknowns, or else whether it is proved."""
    rules = list(dict.fromkeys(each.rule for each in results))
    counts = Counter((each.op, each.rule, each.verdict) for each in results)

    def cell(op: str, rule: str) -> str:
        doubts = (f"{n} {each}" for each in VERDICTS[:2] if (n := counts[op, rule, each]))
        return ", ".join(doubts) or ("proved" if counts[op, rule, "proved"] else "-")

    ops = {
        each.op: "" if each.has_contract else "*" for each in sorted(results, key=lambda r: r.op)
    }
    rows = [
        ["op", *rules],
        *([op + mark, *(cell(op, r) for r in rules)] for op, mark in ops.items()),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    yield "-: no supported input meets the rule's premise.  *: the op has no caller contract."
    yield ""


def check_lines(check: Check, test_lines: bool) -> Iterator[str]:
    yield "domain"
    yield wrapped(pairs(check.domain, ": ").replace(" to ", "..") + ".")
    yield "assumptions"
    yield from (wrapped(each, "  - ") for each in check.assumptions)
    yield ""
    doubts: dict[tuple[str, str, str, tuple[str, ...]], list[str]] = {}
    for result in check.results:
        if result.verdict == "unknown":
            key = (place(result), result.op, result.message, result.archs)
            doubts.setdefault(key, []).append(result.rule)
        elif result.verdict == "violated" and result.witness:
            yield f"{place(result)}: error: {result.rule}"
            yield f"  {result.message}"
            if not result.has_contract:
                yield f"  ({result.op} has no caller contract: callers may never give this input)"
            yield entry("route", route_text(result.witness.route))
            yield entry("when", pairs(result.witness.matters) or "any ordinary input")
            yield entry("on", " ".join(result.archs))
            yield from witness_lines(result.witness, test_lines)
            yield ""
    for (where, op, reason, archs), rules in doubts.items():
        yield from (f"{where}: unknown: {', '.join(rules)}", f"  {reason}")
        yield from (entry("op", op), entry("on", " ".join(archs)), "")
    many = len({each.op for each in check.results}) > MOST_OPS_IN_FULL
    if many:
        yield from op_table(check.results)
    for result in check.results:
        if result.verdict in ("proved", "not-applicable") and (result.witness or not many):
            yield f"{result.verdict.replace('-', ' ')}: {result.rule}"
            yield from (wrapped(result.message), entry("on", " ".join(result.archs)))
            yield from witness_lines(result.witness, test_lines) if result.witness else ()
            yield ""
    counts = Counter(each.verdict for each in check.results)
    yield ", ".join(f"{counts[each]} {each.replace('-', ' ')}" for each in VERDICTS)


def case_lines(case: Explained, explanation: Explanation) -> Iterator[str]:
    yield case.case
    if case.supported:
        yield entry("on", f"{explanation.arch}: supported")
        yield entry("route", route_text(case.route))
        if case.reserved is not None:
            yield entry("extra", f"{size_in_words(case.reserved)} reserved beyond the output")
    elif not case.faults and not case.unknown:
        yield entry("on", f"{explanation.arch}: refused")
    for size in case.scratch:
        yield entry("pool", "depends on occupancy" if size is None else size_in_words(size))
    for launch in case.launches:
        grid = "depends on occupancy" if launch.grid is None else list(launch.grid)
        shared = f", shared {size_in_words(launch.shared)}" if launch.shared else ""
        doubt = "" if launch.certain else " (at some occupancies)"
        yield entry(
            "launch", f"{launch.kernel}: grid {grid}, block {list(launch.block)}{shared}{doubt}"
        )
    if case.environment:
        yield entry("reads", " ".join(case.environment))
    for fault in case.faults:
        yield f"{fault.file}:{fault.line}: error: {fault.rule}: {fault.message}"
    if case.unknown:
        yield f"unknown: {case.unknown}"
    yield ""
