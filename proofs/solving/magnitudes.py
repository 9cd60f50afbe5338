"""Facts about the logarithms of terms, in SMT-LIB.

Products and quotients are linear in logarithms, so these decide at once what linear facts about
products only approach: that ceil(a / b) * b * c is at most twice a * c, say. A logarithm means
something only where its term is positive. `k<n>` is that of the odd number n.
"""

import math
from collections.abc import Sequence
from functools import cache, reduce

from kernspec.proofs.solving.meanings import name, positive
from kernspec.spec.terms import Bool, Int, add, choose, high, multiply, subtract
from kernspec.spec.terms.arithmetic import factorise, linear_form, most_parts
from kernspec.spec.terms.cases import arms
from kernspec.spec.terms.nodes import (
    AtMost,
    Choice,
    Clamp,
    Comparison,
    Node,
    Product,
    Quotient,
    Remainder,
    Sum,
    Table,
    Term,
    Variable,
)

PRECISION = 44  # bits of a constant's logarithm that a float has right


class Magnitude:
    """Facts about one node's logarithm, and the terms whose logarithms those mention."""

    def __init__(self, node: Node | None) -> None:
        self.facts: list[str] = []
        self.mentions: list[Node] = []
        self.constants: set[int] = set()  # odd ones
        if isinstance(node, Comparison):
            self.compare(node)
        elif isinstance(node, Term) and node.high >= 1:
            ends = (self.log(max(node.low, 1)), self.log(node), self.log(node.high))
            self.facts.append(f"(<= {' '.join(ends)})")
            self.describe(node)

    def log(self, term: Int) -> str:
        if isinstance(term, Term):
            self.mentions.append(term)
            return log_name(term)
        term = max(term, 1)
        twos = (term & -term).bit_length() - 1
        self.constants.add(term >> twos)
        return f"(+ {twos} k{term >> twos})"

    def given(self, terms: tuple[Int, ...], fact: str) -> None:
        if all(high(each) >= 1 for each in terms):
            self.facts.append(f"(=> {positive(*terms)} {fact})")

    def link(
        self, left: Int, right: Int, scales: tuple[int, int] = (1, 1), how: str = "<="
    ) -> None:
        """Scaled terms are in the order of their logarithms."""
        values = " ".join(f"(* {n} {name(t)})" for n, t in zip(scales, (left, right), strict=True))
        logs = " ".join(
            f"(+ {self.log(n)} {self.log(t)})" for n, t in zip(scales, (left, right), strict=True)
        )
        self.given((left, right), f"(= ({how} {values}) ({how} {logs}))")

    def compare(self, node: Comparison) -> None:
        parts, bound = linear_form(node.term)[1], node.bound
        hows = ("<=",) if isinstance(node, AtMost) else ("<=", ">=")
        if len(parts) == 2 and parts[1][1] < 0 and bound in (0, -1):
            (left, up), (right, down) = parts
            for how in hows if bound == 0 else ("<",):
                self.link(left, right, (up, -down), how)
        elif bound >= 1:
            self.link(node.term, bound)
            self.link(bound + isinstance(node, AtMost), node.term)
        if isinstance(node.term, Product) and node.term.low < 0 and abs(bound) > 1:
            most, own = absolute_at_most(node.term), name(node.term)
            self.facts.append(f"(<= (- {name(most)}) {own} {name(most)})")
            self.link(abs(bound), most)
        if isinstance(node.term, Remainder):  # as in a signed reading, which is shifted to wrap
            shift = linear_form(node.term.dividend)[0]
            if 0 < shift < bound:
                self.link(bound - shift + isinstance(node, AtMost), node.term.dividend - shift)

    def describe(self, node: Term) -> None:
        own = self.log(node)
        match node:
            case Product():
                self.given(node.factors, f"(= {own} (+ {' '.join(map(self.log, node.factors))}))")
            case Choice() | Table():
                for when, arm in arms(node):
                    self.given((arm,), f"(=> {self.holds(when)} (= {own} {self.log(arm)}))")
            case Clamp():
                for each in (node.inner, node.low, node.high):
                    self.same_if_equal(node, each)
            case Quotient():
                self.describe_quotient(node)
            case Remainder():
                self.link(node, node.divisor, how="<")
                self.link(node.divisor, node.dividend)
                self.link(node, node.dividend)
                self.link(node, node.dividend, how="<")
            case Sum():
                self.describe_sum(node)
            case Variable():
                for factors, most in node.limits:
                    self.facts.append(
                        f"(<= (+ {' '.join(map(self.log, factors))}) {self.log(most)})"
                    )

    def holds(self, condition: Bool) -> str:
        if isinstance(condition, Node):
            self.mentions.append(condition)
        return name(condition)

    def describe_quotient(self, node: Quotient) -> None:
        own, divisor = self.log(node), node.divisor
        ratio = f"(- {self.log(node.dividend)} {self.log(divisor)})"
        self.given((node,), f"(<= (- {ratio} 1) {own} {ratio})")
        if (parts := most_parts(node.dividend, divisor)) is not None:
            self.link(node, parts)
        # The idiom (n + d - 1) / d, which rounds up. Where d is positive, it is the divisor.
        written = divisor.inner if isinstance(divisor, Clamp) else divisor
        exact = add(subtract(node.dividend, written), 1)
        if size(exact) < size(node.dividend):
            ratio, whole = f"(- {self.log(exact)} {self.log(divisor)})", self.log(exact)
            bounds = f"(<= {ratio} {own} {whole}) (or (= {own} 0) (< {own} (+ {ratio} 1)))"
            self.given((exact,), f"(=> (= {name(written)} {name(divisor)}) (and {bounds}))")
            self.link(exact, divisor)

    def describe_sum(self, node: Sum) -> None:
        (part, scale), *others = node.parts
        if not others and not node.constant and scale > 0:
            self.given((part,), f"(= {self.log(node)} (+ {self.log(scale)} {self.log(part)}))")
        elif not others and isinstance(part, Remainder) and scale == 1:  # a signed reading
            unwrapped = add(part.dividend, node.constant)
            self.link(node, unwrapped)
            self.link(unwrapped, node)
            self.link(unwrapped, node.high + 1, how="<")
        else:
            parts: list[tuple[Int, int]] = [*node.parts, (1, node.constant)]
            rising = [(each, n) for each, n in parts if n > 0]
            for each, n in rising:
                self.link(each, node, (n, 1))
                self.link(node, each, (1, n * len(rising)))

    def same_if_equal(self, node: Term, other: Int) -> None:
        logs = f"(= {self.log(node)} {self.log(other)})"
        self.given((other,), f"(=> (= {name(node)} {name(other)}) {logs})")


@cache
def absolute_at_most(term: Int) -> Int:
    """At least its absolute value, and made of parts that have logarithms where it is negative."""
    if isinstance(term, int) or term.low >= 0:
        return abs(term) if isinstance(term, int) else term
    scale, factors = factorise(term)
    if factors[1:] or scale != 1:
        return reduce(multiply, map(absolute_at_most, factors), absolute_at_most(scale))
    if isinstance(term, Clamp) and term.high >= 0:
        return absolute_at_most(term.inner)
    if isinstance(term, Choice):
        return choose(term.condition, *map(absolute_at_most, (term.then, term.otherwise)))
    return choose(term < 0, -term, term)


def shares(nodes: Sequence[Node]) -> Magnitude:
    """Compares each dividend with the multiples of its divisor: a count of tiles that is worked
    out from a budget is soon multiplied by their size again."""
    found, products = Magnitude(None), [each for each in nodes if isinstance(each, Product)]
    for quotient in (each for each in nodes if isinstance(each, Quotient)):
        scale, factors = factorise(quotient.divisor)
        for product in products if factors and isinstance(quotient.dividend, Term) else ():
            if len(product.factors) > len(factors) and set(factors) <= set(product.factors):
                found.link(product, quotient.dividend, (scale, 1))
        is_budget = factors and isinstance(quotient.dividend, int | Table)
        for size in (
            dict.fromkeys(f for each in products for f in each.factors) if is_budget else ()
        ):
            if isinstance(size, Sum):
                found.link(size, quotient.divisor)
    return found


def log_name(term: Node) -> str:
    return f"l{term.serial}"


def size(term: Int) -> int:
    constant, parts = linear_form(term)
    return len(parts) + bool(constant)


def bounds_of(odd: int) -> str:
    if odd == 1:
        return "(= k1 0)"
    near, unit = round(math.log2(odd) * 2**PRECISION), 2**PRECISION
    return f"(<= {near - 1} (* {unit} k{odd}) {near + 1})"
