"""`--where`: a condition on an op's parameters, written as a Python expression."""

import ast
import operator
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

from kernspec.spec.errors import InputError, known
from kernspec.spec.ops.vocabulary import MACHINE, Inputs, Op, float_bits, float_rank
from kernspec.spec.terms import Bool, Condition, Int, all_of, any_of, low, negate

COMPARISONS: dict[type, Callable[[Any, Any], Bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
ARITHMETIC: dict[type, Callable[[Any, Any], Int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
NUMBERS = ("size", "layout", "stride", "flag", "float")  # any other kind is an enumeration
LONGEST = 2000  # characters
spelling = cache(ast.unparse)


class Where:
    def __init__(self, text: str, op: Op) -> None:
        if len(text) > LONGEST:
            raise InputError(f"--where is longer than {LONGEST} characters")
        try:
            self.tree = ast.parse(text.strip() or "True", mode="eval").body
        except (SyntaxError, ValueError, RecursionError) as error:
            hint = "write a Python expression, as in 'hsk == 128 and type_K in (f16, q8_0)'"
            raise InputError(f"--where {text!r} cannot be read: {hint}") from error
        self.kinds = {p.name: p.kind for p in (*op.parameters, *MACHINE) if not p.shorthand}
        self.aliases = {name: own for name, own in op.aliases.items() if own in self.kinds}
        self.kinds |= {name: self.kinds[own] for name, own in self.aliases.items()}
        named = {self.aliases.get(each, each) for each in self.names_in(self.tree)}
        self.parameters = sorted(named & self.kinds.keys())
        self.strangers = sorted(named - self.kinds.keys())  # names that the op does not have

    def names_in(self, node: ast.AST) -> Iterator[str]:
        """Without those of an enumeration's values."""
        if isinstance(node, ast.Name | ast.Subscript):
            yield from members(self.kinds, node) or [spelling(node)]
        elif isinstance(node, ast.Compare) and (
            subjects := [
                each
                for each in map(spelling, (node.left, *node.comparators))
                if self.kinds.get(each, "size") not in NUMBERS
            ]
        ):
            yield from subjects
            yield from (
                each for each in map(spelling, node.comparators) if each.startswith("type_")
            )
        else:
            for child in ast.iter_child_nodes(node):
                yield from self.names_in(child)

    def holds(self, inputs: Inputs, constants: Mapping[str, Mapping[str, int]]) -> Bool:
        """`constants` has the target's names for each kind of parameter that has names."""
        return Evaluation(self, inputs, constants).condition(self.tree)


def members(kinds: Mapping[str, str], node: ast.expr) -> list[str]:
    """Of a list, such as a shape."""
    return [each for at in range(4) if (each := f"{spelling(node)}[{at}]") in kinds]


class Evaluation:
    def __init__(
        self, where: Where, inputs: Inputs, constants: Mapping[str, Mapping[str, int]]
    ) -> None:
        self.kinds, self.aliases = where.kinds, where.aliases
        self.inputs, self.constants = inputs, constants

    def condition(self, node: ast.expr) -> Bool:
        if isinstance(node, ast.BoolOp):
            combine = all_of if isinstance(node.op, ast.And) else any_of
            return combine([self.condition(each) for each in node.values])
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return negate(self.condition(node.operand))
        if isinstance(node, ast.Compare):
            pairs = zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)
            return all_of([self.comparison(*each) for each in pairs])
        return self.number(node, self.kind(node)) != 0

    def comparison(self, left: ast.expr, how: ast.cmpop, right: ast.expr) -> Bool:
        if isinstance(how, ast.In | ast.NotIn) and isinstance(
            right, ast.Tuple | ast.List | ast.Set
        ):
            among = any_of([self.comparison(left, ast.Eq(), each) for each in right.elts])
            return among if isinstance(how, ast.In) else negate(among)
        if type(how) not in COMPARISONS:
            raise refusal(ast.Compare(left, [how], [right]))
        lists = members(self.kinds, left), members(self.kinds, right)
        if isinstance(how, ast.Eq) and len(lists[0]) == len(lists[1]) > 2:
            return all_of(self.inputs[a] == self.inputs[b] for a, b in zip(*lists, strict=True))
        kind = self.kind(left) or self.kind(right)
        result = COMPARISONS[type(how)](self.number(left, kind), self.number(right, kind))
        assert isinstance(result, bool | Condition)
        return result

    def kind(self, node: ast.expr) -> str:
        """Of a parameter that is no plain number."""
        kind = self.kinds.get(spelling(node), "")
        return kind if kind == "float" or kind in self.constants else ""

    def number(self, node: ast.expr, kind: str) -> Int:
        text = spelling(node)
        if text in self.kinds and self.kind(node) == kind:
            given = self.inputs[self.aliases.get(text, text)]
            return float_rank(given) if kind == "float" else given
        value = node.value if isinstance(node, ast.Constant) else text
        if kind in self.constants and isinstance(value, str):
            return self.constants[kind][known(kind, value, self.constants[kind])]
        if kind == "float" and isinstance(value, int | float) and value < 2.0**127:
            return float_bits(value)
        if not kind and isinstance(value, int):
            return int(value)
        if (
            kind in ("", "float")
            and isinstance(node, ast.UnaryOp)
            and isinstance(node.op, ast.USub)
        ):
            return 0 - self.number(node.operand, kind)
        if not kind and isinstance(node, ast.BinOp):
            left, right = self.number(node.left, ""), self.number(node.right, "")
            match node.op, left, right:
                case ast.Pow(), int(base), int(power) if 0 <= power <= 64 and abs(base) < 2**64:
                    return int(base**power)
            divides = isinstance(node.op, ast.FloorDiv | ast.Mod)
            if type(node.op) in ARITHMETIC and not (divides and low(right) < 1):
                return ARITHMETIC[type(node.op)](left, right)
        if isinstance(node, ast.Name | ast.Subscript):
            known("field", text, self.kinds)
        raise refusal(node)


def refusal(node: ast.expr) -> InputError:
    return InputError(
        f"--where cannot use {ast.unparse(node)!r}: it takes comparisons, in, and, or, not, "
        "and + - * // % on whole numbers, with divisors that are always positive"
    )
