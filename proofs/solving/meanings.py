"""How each kind of term is said in SMT-LIB, in linear arithmetic over integers or over reals.

A product of unknowns becomes a new variable, tied to its factors by true linear facts. So "no
solution" holds for the real terms, while a solution is only a lead.
"""

import math
from functools import cache

from kernspec.spec.terms import (
    Bool,
    Int,
    all_of,
    any_of,
    both,
    divide,
    equal,
    high,
    low,
    multiply,
    remainder,
    subtract,
)
from kernspec.spec.terms.arithmetic import alignment, factorise, most_parts, product
from kernspec.spec.terms.cases import arms
from kernspec.spec.terms.limits import limited_by
from kernspec.spec.terms.nodes import (
    All,
    Among,
    AtMost,
    Choice,
    Clamp,
    Comparison,
    Division,
    Equal,
    Node,
    Not,
    Opaque,
    Product,
    Quotient,
    Remainder,
    Sum,
    Table,
    Term,
    Variable,
)

NARROW = 16  # values of a term whose products are taken case by case
Multiplication = tuple[Int, Int, Int]  # (result, left, right)


class Meaning:
    """How one node is said in SMT-LIB."""

    def __init__(self, node: Node) -> None:
        self.uses: list[Node] = []  # in the definition
        self.mentions: list[Node] = []  # in the facts
        self.bounds: list[str] = []
        self.facts: list[str] = []
        self.multiplications: list[Multiplication] = []
        self.into = self.uses
        self.definition = self.define(node)  # None for a new variable
        self.into = self.mentions
        if isinstance(node, Term) and not self.implies_its_bounds(node):
            self.bounds.append(f"(<= {number(node.low)} {name(node)} {number(node.high)})")
        if isinstance(node, Product):
            self.limit(node)
        if self.definition is None:
            self.describe(node)
        if (
            isinstance(node, Quotient)
            and (parts := most_parts(node.dividend, node.divisor)) is not None
        ):
            self.facts.append(f"(<= {name(node)} {self(parts)})")
        if isinstance(node, Remainder) and isinstance(node.divisor, int) and node.divisor <= 256:
            self.divisibility(node, node.divisor)

    def __call__(self, term: Int | Bool) -> str:
        if isinstance(term, Node):
            self.into.append(term)
        return name(term)

    @staticmethod
    def implies_its_bounds(node: Term) -> bool:
        if not isinstance(node, Choice):
            return isinstance(node, Sum | Table | Clamp)
        ends = (low(node.then), low(node.otherwise), high(node.then), high(node.otherwise))
        return (node.low, node.high) == (min(ends), max(ends))

    def define(self, node: Node) -> str | None:
        match node:
            case All():
                return f"(and {' '.join(map(self, node.parts))})"
            case Not():
                return f"(not {self(node.inner)})"
            case AtMost():
                return f"(<= {self(node.term)} {number(node.bound)})"
            case Equal():
                return f"(= {self(node.term)} {number(node.bound)})"
            case Among():
                return self.among(node.variable, node.mask)
            case Sum():
                parts = " ".join(f"(* {number(scale)} {self(part)})" for part, scale in node.parts)
                return f"(+ {number(node.constant)} {parts})"
            case Choice():
                return f"(ite {self(node.condition)} {self(node.then)} {self(node.otherwise)})"
            case Table():
                return self.by_cases(arms(node))
            case Clamp():
                inner, least, most = self(node.inner), number(node.low), number(node.high)
                return f"(ite (< {inner} {least}) {least} (ite (> {inner} {most}) {most} {inner}))"
            case Product():
                for position, factor in enumerate(node.factors):
                    if options := self.few_values(factor):
                        rest = product(node.factors[:position] + node.factors[position + 1 :])
                        return self.by_cases([(when, multiply(rest, v)) for when, v in options])
            case Quotient() | Remainder() if isinstance(node.divisor, int):
                operation = "div" if isinstance(node, Quotient) else "mod"
                return f"({operation} {self(node.dividend)} {node.divisor})"
            case Quotient() | Remainder() if options := self.few_values(node.divisor):
                return self.by_cases([(when, rebuilt(node, value)) for when, value in options])
            case Remainder():
                whole = multiply(divide(node.dividend, node.divisor), node.divisor)
                return self(subtract(node.dividend, whole))
        return None

    def few_values(self, term: Int) -> list[tuple[Bool, Int]]:
        """The cases of a term that is one of a few constants: a product with it is linear."""
        if isinstance(term, Table) or (isinstance(term, Choice) and term.constants <= 8):
            return arms(term)
        return []

    def among(self, variable: Variable, mask: int) -> str:
        held = [value for index, value in enumerate(variable.values) if mask >> index & 1]
        return f"(or {' '.join(f'(= {self(variable)} {number(value)})' for value in held)})"

    def by_cases(self, options: list[tuple[Bool, Int]]) -> str:
        text = self(options[-1][1])
        for when, value in options[:-1]:
            text = f"(ite {self(when)} {self(value)} {text})"
        return text

    def describe(self, node: Node) -> None:
        if isinstance(node, Variable) and node.values:
            self.bounds.append(self.among(node, -1))
        elif isinstance(node, Variable):
            for factors, _ in node.limits:
                self(product(factors))  # its bounds are the limit
        elif isinstance(node, Product):
            self.multiplied(node, product(node.factors[:-1]), node.factors[-1])
            for position, factor in enumerate(node.factors):
                if isinstance(factor, Clamp):
                    rest = product(node.factors[:position] + node.factors[position + 1 :])
                    unclamped = f"(= {self(node)} {self(multiply(rest, factor.inner))})"
                    self.facts.append(f"(=> (= {self(factor)} {self(factor.inner)}) {unclamped})")
                    break
        elif isinstance(node, Quotient):
            whole = multiply(node, node.divisor)
            self.multiplied(whole, node, node.divisor)
            dividend, divisor = self(node.dividend), self(node.divisor)
            self.facts.append(f"(<= 0 (- {dividend} {self(whole)}) (- {divisor} 1))")
        else:
            assert isinstance(node, Opaque)
            for argument in node.arguments:
                self(argument)

    def multiplied(self, result: Int, left: Int, right: Int) -> None:
        """The tangent planes at the corners of the factors' ranges, at (0, 0) and at (1, 1)."""
        self.multiplications.append((result, left, right))
        for term in (result, left, right):
            self(term)
        for a, b, above in (
            (low(left), low(right), ">="),
            (high(left), low(right), "<="),
            (low(left), high(right), "<="),
        ):
            self.facts.append(f"({above} {name(result)} {plane(left, right, a, b)})")
        for point in (0, 1):
            if min(low(left), low(right)) < point:
                self.facts += tangent_facts((result, left, right), point, point)

    def divisibility(self, node: Remainder, divisor: int) -> None:
        if (plainly := divides(divisor, node.dividend)) is not False:
            self.facts.append(f"(=> {self(plainly)} (= {name(node)} 0))")
        scale, factors = factorise(node.dividend)
        for factor in factors if len(factors) > 1 else ():
            by_itself = equal(remainder(multiply(factor, scale), divisor), 0)
            self.facts.append(f"(=> {self(by_itself)} (= {name(node)} 0))")

    def limit(self, node: Product) -> None:
        """The larger a tensor's other dimensions, the smaller this product."""
        for budget, others in limited_by(node.factors):
            for other in others:
                for step in (1 << bits for bits in range(1, min(other.high.bit_length(), 7))):
                    if other.low < step and budget // step < min(node.high, 1 << 31):
                        self.into = self.mentions
                        premise = f"(>= {self(other)} {step})"
                        self.facts.append(f"(=> {premise} (<= {name(node)} {budget // step}))")
                        break


class ThoroughMeaning(Meaning):
    """Exact for more products, at the price of many more cases."""

    def few_values(self, term: Int) -> list[tuple[Bool, Int]]:
        values = range(low(term), high(term) + 1) if high(term) - low(term) < NARROW else ()
        return super().few_values(term) or [(equal(term, each), each) for each in values]


class RealMeaning(Meaning):
    """What remains true of a node when integers are taken to be any reals."""

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        if isinstance(node, Comparison):
            term, bound = name(node.term), node.bound
            below = "" if isinstance(node, AtMost) else f"(<= {term} {number(bound - 1)})"
            self.facts.append(f"(or {name(node)} {below} (>= {term} {number(bound + 1)}))")

    def define(self, node: Node) -> str | None:
        if isinstance(node, Division) and isinstance(node.divisor, int):
            return None
        return None if isinstance(node, Remainder) else super().define(node)

    def describe(self, node: Node) -> None:
        if isinstance(node, Remainder):
            self.describe_remainder(node, name(node), self(node.dividend), self(node.divisor))
        elif isinstance(node, Quotient):
            self.describe_quotient(node, name(node), self(node.dividend), self(node.divisor))
        elif isinstance(node, Product):
            self.describe_product(node, list(map(self, node.factors)))
        else:
            super().describe(node)

    def describe_remainder(self, node: Remainder, r: str, n: str, d: str) -> None:
        self.facts += (
            f"(<= {r} (- {d} 1))",
            f"(=> (>= {n} 0) (ite (>= {n} {d}) (<= {r} (- {n} {d})) (= {r} {n})))",
            f"(=> (and (<= {d} {n}) (< {n} (* 2 {d}))) (= {r} (- {n} {d})))",
        )
        if low(node.dividend) < 0:
            self.facts.append(f"(=> (and (< {n} 0) (>= (+ {n} {d}) 0)) (= {r} (+ {n} {d})))")

    def describe_quotient(self, node: Quotient, q: str, n: str, d: str) -> None:
        small = f"(ite (>= {n} 0) (= {q} 0) (<= {n} {q} (- 1)))"
        self.facts.append(f"(ite (>= {n} {d}) (<= 1 {q} (- {n} {d} (- 1))) {small})")
        if isinstance(node.divisor, int):
            self.facts.append(f"(<= 0 (- {n} (* {d} {q})) (- {d} 1))")
        else:
            self.facts.append(f"(=> (= {d} 1) (= {q} {n}))")

    def describe_product(self, node: Product, factors: list[str]) -> None:
        least = f"(- (+ {' '.join(factors)}) {len(factors) - 1})"
        self.facts.append(f"(=> {positive(*node.factors)} (>= {name(node)} {least}))")
        for each in (name(factor) for factor in node.factors if factor.low < 1):
            self.facts.append(
                f"(ite (= {each} 0) (= {name(node)} 0) (or (>= {each} 1) (<= {each} (- 1))))"
            )

    def limit(self, node: Product) -> None:
        pass


def positive(*terms: Int) -> str:
    return f"(and true {' '.join(f'(>= {name(each)} 1)' for each in terms if low(each) < 1)})"


@cache
def divides(divisor: int, term: Int) -> Bool:
    """A condition under which the way that a term is made shows it to be a multiple."""
    if alignment(term) % divisor == 0:
        return True
    match term:
        case Sum():
            parts = (divides(divisor // math.gcd(divisor, n), part) for part, n in term.parts)
            return term.constant % divisor == 0 and all_of(parts)
        case Choice() | Table():
            return any_of(both(when, divides(divisor, arm)) for when, arm in arms(term))
        case Product():
            return any_of(divides(divisor, factor) for factor in term.factors)
        case Remainder():
            return both(divides(divisor, term.dividend), divides(divisor, term.divisor))
    return False


def rebuilt(node: Quotient | Remainder, divisor: Int) -> Int:
    quotient = divide(node.dividend, divisor)
    return quotient if isinstance(node, Quotient) else node.dividend - multiply(quotient, divisor)


def plane(left: Int, right: Int, a: int, b: int) -> str:
    return f"(+ (* {number(b)} {name(left)}) (* {number(a)} {name(right)}) {number(-a * b)})"


def tangent_facts(multiplication: Multiplication, a: int, b: int) -> list[str]:
    """(left - a) * (right - b) has the sign that its factors give it."""
    result, left, right = map(name, multiplication)
    tangent = plane(multiplication[1], multiplication[2], a, b)
    return [
        f"(=> (and ({first} {left} {number(a)}) ({second} {right} {number(b)}))"
        f" ({'>=' if first == second else '<='} {result} {tangent}))"
        for first in ("<=", ">=")
        for second in ("<=", ">=")
    ]


def number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def name(term: Node | int) -> str:
    if isinstance(term, bool):
        return "true" if term else "false"
    return number(term) if isinstance(term, int) else f"t{term.serial}"
