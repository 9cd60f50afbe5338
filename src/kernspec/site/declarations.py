"""The pages of rules, formats and ops."""

from collections.abc import Callable, Iterator

from kernspec.proofs.results import Result
from kernspec.reports.text import pairs, route_text
from kernspec.site.drawings import byte_diagram
from kernspec.site.elements import (
    Node,
    bullets,
    code,
    figure,
    paragraph,
    section,
    source_of,
    strong,
    table,
)
from kernspec.site.report import Report
from kernspec.spec import reference, semantics
from kernspec.spec.formats.vocabulary import Field, Numbers, Plane
from kernspec.spec.ops.vocabulary import Parameter

Link = Callable[[Result], Node]  # to its source line
# These only pass their arguments on.
MATHS: dict[object, Callable[..., object]] = {
    semantics.attention: reference.attention,
    semantics.product: reference.matvec,
}


def summary(report: Report, link: Link) -> Iterator[Node]:
    results = report.check.results

    def row(op: str, rule: str) -> list[Node]:
        own = [each for each in results if (each.op, each.rule) == (op, rule)]
        kinds = ("violated", "unknown", "proved")
        cards = ({card for r in own if r.verdict == kind for card in r.archs} for kind in kinds)
        return [code(op), code(rule), *(str(len(each) or "–") for each in cards)]

    if model := report.model:
        yield paragraph(
            f"The domain is narrowed to the model {model.name}: ", code(model.condition)
        )
    heading = ("op", "rule", "violated on", "unknown on", "proved on")
    rows = (row(*each) for each in dict.fromkeys(sorted((r.op, r.rule) for r in results)))
    yield table("Verdicts, as counts of architectures", heading, rows)
    yield from map(paragraph, report.check.notes)


def finding(result: Result, link: Link) -> Iterator[Node]:
    yield paragraph(
        strong(f"{result.op}, {result.verdict}"), " at ", link(result), f": {result.message}"
    )
    facts = [paragraph(f"On {', '.join(result.archs)}")]
    if witness := result.witness:
        facts.append(paragraph(f"Replayed on {witness.arch}: ", code(witness.case)))
        facts.append(paragraph("Route: ", code(route_text(witness.route))))
        facts += [paragraph(f"Needs {pairs(witness.needs)}")] if witness.needs else []
    facts += [paragraph(f"Accepted: {result.accepted}")] if result.accepted else []
    yield bullets(facts)


def rules(report: Report, link: Link) -> Iterator[Node]:
    check = report.check
    for rule in report.rules:
        if own := [each for each in check.results if each.rule == rule.name]:
            rows = (
                [code(r.op), r.verdict, ", ".join(r.archs)]
                for r in own
                if not r.file or r.verdict == "proved"
            )
            verdicts = table(
                f"Where {rule.name} has no finding", ("op", "verdict", "on"), listed := list(rows)
            )
            findings = (node for each in own if each.file for node in finding(each, link))
            body = (source_of(rule.claims), *[verdicts] * bool(listed), *findings)
            yield section(rule.name, paragraph(rule.statement), *body)
    domain = ([code(name), text] for name, text in check.domain.items())
    yield section(
        "Domain", table("Every verdict speaks of these inputs", ("name", "values"), domain)
    )
    yield section("Assumptions", bullets(check.assumptions))


def field_meaning(field: Field) -> str:
    if isinstance(field, Numbers):
        groups = f", for each of {field.groups} groups" if field.groups > 1 else ""
        return f"{field.type}: {'; '.join(each.value for each in field.meanings)}{groups}"
    if isinstance(field, Plane):
        return f"{field.bits} bits of each code, from bit {field.shift} up, in runs of {field.run}"
    return "a 6-bit scale and a 6-bit minimum for each of 8 groups"


def formats(report: Report, link: Link) -> Iterator[Node]:
    for each in report.formats:
        bits = 8 * each.size / each.values
        facts = f"A block holds {each.values} in {each.size} bytes, or {bits:g} bits a value. "
        level = (
            "its centroid"
            if each.centroids
            else "its code" + f" less {each.zero}" * bool(each.zero)
        )
        facts += f"A value is the scale times {level}, plus any minimum. " * each.quantized
        rows = ([str(each.offset(f)), code(f.name), field_meaning(f)] for f in each.fields)
        yield section(
            each.name,
            paragraph(f"{facts}In encoding, {each.fit.value}."),
            figure(f"A block of {each.name}, with byte offsets", byte_diagram(each)),
            table(f"The fields of {each.name}", ("offset", "field", "holds"), rows),
        )


def values_of(parameter: Parameter) -> str:
    if isinstance(parameter.ordinary, str):
        return f"any {parameter.kind}"
    return "a float" if parameter.kind == "float" else f"{parameter.least} to {parameter.most}"


def ops(report: Report, link: Link) -> Iterator[Node]:
    for name, (op, meaning) in report.ops.items():
        rows = ([code(p.name), values_of(p), p.meaning] for p in op.parameters)
        body = [table(f"The parameters of {name}", ("name", "values", "meaning"), rows)]
        if promises := [*op.contract, *op.clauses]:
            body += (paragraph("Callers promise that:"), bullets(promises))
        if meaning:
            words = f"The reference, in float64. The normalised error may be {meaning.tolerance:g}."
            body += (paragraph(words), source_of(MATHS.get(meaning.reference, meaning.reference)))
        yield section(name, *body)
