"""A condition as compiled Python, which tells how far an input is from meeting it.

A condition's score is positive if it holds. Its magnitude estimates the cost of the opposite: the
weights of the comparisons that would have to change, and by how many binary digits.
"""

from collections.abc import Callable, Sequence

from kernspec.spec.terms.nodes import (
    All,
    Among,
    AtMost,
    Choice,
    Clamp,
    Comparison,
    Condition,
    Node,
    Not,
    Opaque,
    Product,
    Quotient,
    Remainder,
    Sum,
    Table,
    Variable,
    nodes_under,
)

WEIGHT = 32  # of a comparison at first; a binary digit weighs 1
Values = Sequence[int]  # of all nodes, by position


class Scorer:
    def __init__(self, condition: Condition) -> None:
        self.nodes = nodes_under(condition)
        self.positions = {node: at for at, node in enumerate(self.nodes)}
        self.variables = [node for node in self.nodes if isinstance(node, Variable)]
        self.weights = [WEIGHT] * len(self.nodes)
        self.scope: dict[str, object] = {"weights": self.weights}
        lines = [f"def evaluate({', '.join(map(self.name, self.variables))}):"]
        lines += (
            f" {self.name(node)} = {self.expression(node)}"
            for node in self.nodes
            if not isinstance(node, Variable)
        )
        lines.append(f" return {', '.join(map(self.name, self.nodes))},")
        exec("\n".join(lines), self.scope)  # which holds nothing but numbers and our own names
        self.evaluate: Callable[..., Values] = self.scope["evaluate"]  # type: ignore[assignment]

    def name(self, term: Node | int) -> str:
        return f"({term:d})" if isinstance(term, int) else f"n{self.positions[term]}"

    def constant(self, value: object) -> str:
        self.scope[name := f"c{len(self.scope)}"] = value
        return name

    def expression(self, node: Node) -> str:
        operands = list(map(self.name, node.operands()))
        first, weight = operands[0], f"weights[{self.positions[node]}]"
        match node:
            case Sum():
                parts = (f"{each}*{n}" for each, (_, n) in zip(operands, node.parts, strict=True))
                return f"{node.constant}+{'+'.join(parts)}"
            case Product():
                return "*".join(operands)
            case Quotient() | Remainder():
                return ("//" if isinstance(node, Quotient) else "%").join(operands)
            case Choice():
                return f"{operands[1]} if {first}>0 else {operands[2]}"
            case Table():
                entries = dict(zip(node.variable.values, node.entries, strict=True))
                return f"{self.constant(entries)}[{first}]"
            case Clamp():
                return f"min(max({first},{node.low}),{node.high})"
            case Opaque():
                return f"{self.constant(node.function)}({','.join(operands)})"
            case Among():
                held = {each for each in node.variable.values if node.compute(each)}
                return f"{weight} if {first} in {self.constant(held)} else -{weight}"
            case Comparison():
                holds = f"{first}{'<=' if isinstance(node, AtMost) else '=='}{node.bound}"
                cost = f"{weight}+abs({first}.bit_length()-{node.bound.bit_length()})"
                return f"({cost})*(1 if {holds} else -1)"
            case Not():
                return f"-{first}"
        assert isinstance(node, All)
        listed = ",".join(operands)
        return f"sum(filter({self.constant((0).__gt__)},({listed},))) or min({listed})"
