"""Results as text."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from kernspec.proofs.cases import fields_of
from kernspec.proofs.results import (
    VERDICTS,
    Change,
    Check,
    Difference,
    Explained,
    Explanation,
    KernelResources,
    Resources,
    Result,
    Witness,
)
from kernspec.spec.sizes import roughly, size_in_words

WIDTH = 100
MOST_OPS_IN_FULL = 1  # of more, what is proved is shown in a table
CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def as_text(outcome: Check | Explanation | Difference, test_lines: bool = False) -> str:
    if isinstance(outcome, Check):
        lines = check_lines(outcome, test_lines)
    elif isinstance(outcome, Difference):
        lines = difference_lines(outcome)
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


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def cache_table(explanation: Explanation) -> str:
    """For the cases of a model."""

    def row(case: Explained) -> list[str]:
        fields = fields_of(case.case)
        heads = (
            f"{fields['hsk']}/{fields['hsv']}, {fields['nh']}×{fields['nr23'][1:].split(',')[0]}"
        )
        runs = "on the GPU, as f16" if case.converts else "on the GPU, in place"
        if case.faults or case.unknown:
            runs = f"breaks {', '.join(case.violations)}" if case.faults else "unknown"
        elif not case.supported:
            runs = "refused: falls to the CPU"
        size = (case.reserved or 0) + sum(filter(None, case.scratch))
        scratch = f"{'≥ ' * (None in case.scratch)}{roughly(size)}" * case.supported
        return [heads, fields["type_K"], fields["kv"], fields["nb"], runs, scratch]

    heading = ["heads", "cache", "keys", "queries", f"attention on {explanation.arch}", "scratch"]
    closing = "These are single cases. `check --model` proves whether any other can crash."
    return printable("\n".join([*aligned([heading, *map(row, explanation.cases)]), "", closing]))


def resource_table(outcome: Resources) -> str:
    def row(each: KernelResources) -> list[str]:
        registers = (each.vector_registers, each.scalar_registers, each.spilled_registers)
        figures = (each.threads, *registers, each.scratch, each.shared, each.blocks)
        return [each.arch, *("?" if n is None else str(n) for n in figures), each.kernel]

    heading = [
        "on",
        "threads",
        "VGPRs",
        "SGPRs",
        "spilled",
        "scratch",
        "shared",
        "blocks",
        "kernel",
    ]
    lines = [*aligned([heading, *map(row, outcome.kernels)]), ""]
    for each in outcome.kernels:
        for kind, text in (("warning", each.warning), ("unknown", each.unknown)):
            if text:
                lines.append(f"{kind}: {each.kernel} on {each.arch}: {text}")
                lines += [entry("case", each.case)] if each.case else []
    lines += (f"unknown: {each}" for each in outcome.unknown)
    legend = (
        "Scratch is in bytes a thread, and shared memory, static and dynamic, in bytes a block."
        f" Blocks are those that fit a multiprocessor. The figures are those of {outcome.compiler}."
    )
    return printable("\n".join([*lines, *[""] * bool(lines[-1]), wrapped(legend, "")]))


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
    yield from aligned(rows)
    yield "-: no supported input meets the rule's premise.  *: the op has no caller contract."
    yield ""


def heading(result: Result, check: Check) -> str:
    remarks = {
        "new site": f"new since {check.base}",
        "more inputs": f"an old fault that more inputs reach than at {check.base}",
        "newly unknown": f"new since {check.base}",
        "fixed": f"fixed since {check.base}",
    }
    remark = remarks.get(result.change or "")
    return f"{result.rule} ({remark})" if remark else result.rule


def details(result: Result, test_lines: bool = False) -> Iterator[str]:
    yield f"  {result.message}"
    if result.verdict == "unknown" or not result.witness:
        yield from (entry("op", result.op), entry("on", " ".join(result.archs)))
        return
    if not result.has_contract:
        yield f"  ({result.op} has no caller contract: callers may never give this input)"
    yield entry("route", route_text(result.witness.route))
    yield entry("when", pairs(result.witness.matters) or "any ordinary input")
    yield entry("on", " ".join(result.archs))
    yield from witness_lines(result.witness, test_lines)


def tally(check: Check) -> str:
    accepted = sum(bool(each.accepted) for each in check.results)
    ending = f", {accepted} accepted" if accepted else ""
    counts = Counter(each.verdict for each in check.results if not each.accepted)
    if check.base is None:
        return ", ".join(f"{counts[each]} {each.replace('-', ' ')}" for each in VERDICTS) + ending
    new = Counter(each.verdict for each in check.results if each.counts)
    old = Counter(r.change for r in check.results if r.new is False and not r.accepted)
    return (
        f"since {check.base}: {new['violated']} new, {new['unknown']} newly unknown, "
        f"{old['fixed']} fixed, {old['unchanged']} as before{ending}; "
        f"{len(check.untouched)} ops untouched"
    )


def check_lines(check: Check, test_lines: bool) -> Iterator[str]:
    if check.assumptions:
        yield from ("domain", wrapped(pairs(check.domain, ": ").replace(" to ", "..") + "."))
        yield from ("assumptions", *(wrapped(each, "  - ") for each in check.assumptions), "")
    doubts: dict[object, list[Result]] = {}
    for result in (each for each in check.results if each.counts):
        if result.verdict == "unknown":
            key = (place(result), result.op, result.message, result.archs)
            doubts.setdefault(key, []).append(result)
        else:
            yield f"{place(result)}: error: {heading(result, check)}"
            yield from (*details(result, test_lines), "")
    for *others, last in doubts.values():
        rules = ", ".join([*(each.rule for each in others), heading(last, check)])
        yield from (f"{place(last)}: unknown: {rules}", *details(last), "")
    for result in check.results:
        if result.change == "fixed":
            yield from (f"{place(result)}: {heading(result, check)}", f"  {result.message}")
            yield from (entry("op", result.op), entry("on", " ".join(result.archs)), "")
        elif result.accepted:
            yield from (f"{place(result)}: accepted: {result.rule}", wrapped(result.accepted), "")
    yield from proof_lines(check, test_lines) if check.base is None else ()
    yield from (*check.notes, tally(check))


def proof_lines(check: Check, test_lines: bool) -> Iterator[str]:
    many = len({each.op for each in check.results}) > MOST_OPS_IN_FULL
    if many:
        yield from op_table(check.results)
    for result in check.results:
        if result.verdict in ("proved", "not-applicable") and (result.witness or not many):
            yield f"{result.verdict.replace('-', ' ')}: {result.rule}"
            yield from (wrapped(result.message), entry("on", " ".join(result.archs)))
            yield from witness_lines(result.witness, test_lines) if result.witness else ()
            yield ""


def example_lines(change: Change) -> Iterator[tuple[str, str]]:
    witness = change.witness
    yield "case", f"{witness.case} on {witness.arch}"
    if witness.needs:
        yield "needs", pairs(witness.needs)
    for label, side in (("before", change.example_before), ("after", change.example_after)):
        if side and (side.kernels or side.reserved or side.faults):
            facts = [*side.kernels, f"{size_in_words(side.reserved)} beyond the output"]
            facts += [f"{size_in_words(side.pooled)} of other scratch"] * bool(side.pooled)
            yield label, "; ".join(facts + ["then a fault"] * side.faults)
    if witness.test_line:
        yield "c++", witness.test_line


def closing_line(outcome: Difference) -> str:
    if outcome.unknown:
        return "More may have changed."
    return f"Proved: nothing {'else ' if outcome.changes else ''}has changed."


def difference_lines(outcome: Difference) -> Iterator[str]:
    for change in outcome.changes:
        alike = change.before == change.after
        yield f"{change.op}: {change.before}" + (
            ", with other instances or scratch" if alike else f" → {change.after}"
        )
        yield from (entry("on", " ".join(change.archs)), entry("when", change.when))
        yield from (*(entry(*each) for each in example_lines(change)), "")
    for doubt in outcome.unknown:
        yield from (f"{doubt.op}: unknown", f"  {doubt.reason}")
        yield from (entry("on", " ".join(doubt.archs)), "")
    yield closing_line(outcome)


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
