"""Terms as SMT-LIB text, in linear arithmetic.

A product of unknowns becomes a new variable, tied to its factors by true linear facts. So "no
solution" holds for the real terms, while a solution is only a lead.
"""

import itertools
from collections import Counter
from functools import cache

from kernspec.spec.terms import Bool, Int, divide, equal, high, low, multiply, remainder, subtract
from kernspec.spec.terms.arithmetic import factorise, product
from kernspec.spec.terms.cases import arms
from kernspec.spec.terms.limits import limited_by
from kernspec.spec.terms.logic import by_serial
from kernspec.spec.terms.nodes import (
    All,
    Among,
    AtMost,
    Choice,
    Clamp,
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

MOST_RELATED = 150  # products that are compared pair by pair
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
                    if options := few_values(factor):
                        rest = product(node.factors[:position] + node.factors[position + 1 :])
                        return self.by_cases([(when, multiply(rest, v)) for when, v in options])
            case Quotient() | Remainder() if isinstance(node.divisor, int):
                operation = "div" if isinstance(node, Quotient) else "mod"
                return f"({operation} {self(node.dividend)} {node.divisor})"
            case Quotient() | Remainder() if options := few_values(node.divisor):
                return self.by_cases([(when, rebuilt(node, value)) for when, value in options])
            case Remainder():
                whole = multiply(divide(node.dividend, node.divisor), node.divisor)
                return self(subtract(node.dividend, whole))
        return None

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
        scale, factors = factorise(node.dividend)
        for factor in factors if len(factors) > 1 else ():
            divides = equal(remainder(multiply(factor, scale), divisor), 0)
            self.facts.append(f"(=> {self(divides)} (= {name(node)} 0))")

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


def rebuilt(node: Quotient | Remainder, divisor: Int) -> Int:
    quotient = divide(node.dividend, divisor)
    return quotient if isinstance(node, Quotient) else node.dividend - multiply(quotient, divisor)


def few_values(term: Int) -> list[tuple[Bool, Int]]:
    """The arms of a term that is one of a few constants, so that a product with it is linear."""
    if isinstance(term, Table) or (isinstance(term, Choice) and term.constants <= 8):
        return arms(term)
    return []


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


meaning_of = cache(Meaning)


class Encoding:
    """A condition, with the facts about all that it is made of.

    A `coarse` one knows of a product only its bounds, and is much quicker to decide.
    """

    def __init__(self, condition: Bool, coarse: bool) -> None:
        self.coarse = coarse
        self.unknowns: list[Node] = []
        self.bindings: list[str] = []
        self.facts = [name(condition)]
        self.multiplications: list[Multiplication] = []
        self.seen: set[Node] = set()
        self.mentioned: list[Node] = [condition] if isinstance(condition, Node) else []
        while self.mentioned:
            if (node := self.mentioned.pop()) not in self.seen:
                self.visit(node)
        if not coarse:
            self.relate_products()

    def relate_products(self) -> None:
        """Adds that a product is at least each product of some of its factors."""
        products = [node for node in self.seen if isinstance(node, Product) and node.low >= 0]
        counted = [(node, Counter(node.factors)) for node in sorted(products, key=by_serial)]
        for (part, some), (whole, every) in itertools.permutations(counted[:MOST_RELATED], 2):
            if len(part.factors) < len(whole.factors) and some <= every:
                rest = list((every - some).elements())
                if self.seen.issuperset(rest) and min(each.low for each in whole.factors) >= 0:
                    positive = " ".join(f"(>= {name(factor)} 1)" for factor in rest)
                    self.facts.append(f"(=> (and {positive}) (>= {name(whole)} {name(part)}))")

    def visit(self, node: Node) -> None:
        self.seen.add(node)
        meaning = meaning_of(node)
        for used in meaning.uses:
            if used not in self.seen:
                self.visit(used)
        if meaning.definition is None:
            self.unknowns.append(node)
        else:
            self.bindings.append(f"(let (({name(node)} {meaning.definition}))")
        self.facts += meaning.bounds
        if self.coarse:
            return
        self.facts += meaning.facts
        self.mentioned += meaning.mentions
        self.multiplications += meaning.multiplications

    def text(self, exact: bool) -> str:
        facts = self.facts
        if exact:
            products = (map(name, each) for each in self.multiplications)
            facts = [*facts, *(f"(= {result} (* {a} {b}))" for result, a, b in products)]
        declarations = "".join(f"(declare-const {name(each)} Int)" for each in self.unknowns)
        closing = ")" * len(self.bindings)
        return f"{declarations}(assert {''.join(self.bindings)} (and {' '.join(facts)}){closing})"
