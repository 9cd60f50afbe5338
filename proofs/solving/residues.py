"""Terms as SMT-LIB bit-vectors that hold only their lowest bits.

That is exact for sums and products, and blind to a wrap at 32 or 64 bits. So it settles what
divides what, on which Z3's integers wander. Of the order of large numbers it knows nothing.
"""

from kernspec.proofs.solving.meanings import Meaning, name
from kernspec.spec.terms import Bool, Int, divide, high, low, remainder
from kernspec.spec.terms.cases import arms
from kernspec.spec.terms.nodes import (
    AtMost,
    Choice,
    Clamp,
    Division,
    Equal,
    Node,
    Product,
    Sum,
    Table,
    Term,
    Variable,
)

BITS = 14
MODULUS = 1 << BITS
SORT = f"(_ BitVec {BITS})"


def bits(value: int) -> str:
    return f"(_ bv{value % MODULUS} {BITS})"


def is_narrow(term: Int) -> bool:
    """Whether its residue tells its value."""
    return high(term) - low(term) < MODULUS


class Residue(Meaning):
    def __init__(self, node: Node) -> None:
        self.uses, self.mentions, self.bounds, self.facts, self.multiplications = [], [], [], [], []
        self.into = self.uses
        self.definition = self.define(node)
        self.into = self.mentions
        if isinstance(node, Term) and is_narrow(node):
            self.facts.append(self.at_most(node, node.high))
        if self.definition is None:
            self.describe(node)

    def __call__(self, term: Int | Bool) -> str:
        is_number = isinstance(term, int) and not isinstance(term, bool)
        return bits(int(term)) if isinstance(term, int) and is_number else super().__call__(term)

    def at_most(self, term: Term, bound: int) -> str:
        return f"(bvule (bvsub {self(term)} {bits(term.low)}) {bits(bound - term.low)})"

    def among(self, variable: Variable, mask: int) -> str:
        held = [value for index, value in enumerate(variable.values) if mask >> index & 1]
        return f"(or {' '.join(f'(= {self(variable)} {bits(value)})' for value in held)})"

    def define(self, node: Node) -> str | None:
        match node:
            case Sum():
                parts = " ".join(f"(bvmul {bits(n)} {self(part)})" for part, n in node.parts)
                return f"(bvadd {bits(node.constant)} {parts})"
            case Product():
                return f"(bvmul {' '.join(map(self, node.factors))})"
            case Choice() | Table():
                return self.by_cases(arms(node))
            case AtMost() if is_narrow(node.term) and node.term.low <= node.bound <= node.term.high:
                return self.at_most(node.term, node.bound)
            case Equal() if is_narrow(node.term):
                return f"(= {self(node.term)} {bits(node.bound)})"
            case AtMost() | Equal() | Term():
                return None
        variables = (each for each in node.operands() if isinstance(each, Variable))
        return super().define(node) if all(map(is_narrow, variables)) else None

    def describe(self, node: Node) -> None:
        own = name(node)
        match node:
            case Equal():
                self.facts.append(f"(=> {own} (= {self(node.term)} {bits(node.bound)}))")
            case AtMost() if node.bound == node.term.low:
                self.facts.append(f"(=> {own} (= {self(node.term)} {bits(node.bound)}))")
            case AtMost() if node.bound == node.term.high - 1:
                self.facts.append(f"(or {own} (= {self(node.term)} {bits(node.term.high)}))")
            case Variable() if node.values:
                self.facts.append(self.among(node, -1))
            case Clamp():
                options = (node.inner, node.low, node.high)
                self.facts.append(f"(or {' '.join(f'(= {own} {self(n)})' for n in options)})")
            case Division():
                whole, rest = (each(node.dividend, node.divisor) for each in (divide, remainder))
                multiple = f"(bvmul {self(whole)} {self(node.divisor)})"
                self.facts.append(f"(= {self(node.dividend)} (bvadd {multiple} {self(rest)}))")
                if high(node.divisor) < MODULUS:
                    self.facts.append(f"(bvult {self(rest)} {self(node.divisor)})")
