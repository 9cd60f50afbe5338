"""Names a term by how it is built, whatever the process and the order that terms were made in."""

import hashlib
from functools import cache

from kernspec.spec.terms import Bool, Int
from kernspec.spec.terms.nodes import (
    All,
    Among,
    Comparison,
    Node,
    Product,
    Sum,
    Table,
    Term,
    Variable,
    nodes_under,
)


@cache
def name_of(term: Int | Bool) -> bytes:
    text = repr(description(term) if isinstance(term, Node) else term)
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def is_told_by_names(question: tuple[Bool, ...]) -> bool:
    """Whether no two of its terms share a name, as two variables of two spaces may."""
    nodes = nodes_under(*question)
    variables = {each for each in nodes if isinstance(each, Variable)}
    variables.update([other for each in variables for some, _ in each.limits for other in some])
    are_apart = len({each.name for each in variables}) == len(variables)
    return are_apart and len(set(map(name_of, nodes))) == len(nodes)


def description(node: Node) -> list[object]:
    """All that a proof may use. Of an opaque function, that is only its range."""
    operands = list(map(name_of, node.operands()))
    found: list[object] = [type(node).__name__]
    found += (node.low, node.high) if isinstance(node, Term) else ()
    match node:
        case Variable():
            limits = [([(f.name, f.low, f.high) for f in each], n) for each, n in node.limits]
            return [*found, node.name, node.values, limits]
        case Sum():
            scales = (scale for _, scale in node.parts)
            return [*found, node.constant, sorted(zip(operands, scales, strict=True))]
        case All() | Product():
            operands.sort()
        case Table():
            found.append(node.entries)
        case Among():
            found.append(node.mask)
        case Comparison():
            found.append(node.bound)
    return [*found, operands]
