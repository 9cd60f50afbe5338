"""A condition as SMT-LIB text, by one of several methods. Each keeps only true facts about it."""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from kernspec.proofs.solving import residues
from kernspec.proofs.solving.magnitudes import Magnitude, bounds_of, log_name, shares
from kernspec.proofs.solving.meanings import (
    Meaning,
    Multiplication,
    RealMeaning,
    ThoroughMeaning,
    name,
)
from kernspec.proofs.solving.polynomials import Monomials
from kernspec.proofs.solving.residues import Residue
from kernspec.spec.terms import Bool, Term
from kernspec.spec.terms.logic import by_serial
from kernspec.spec.terms.nodes import Node, Product

MOST_RELATED = 150  # products that are compared pair by pair
SIMPLEX, GENERAL = 2, 6  # Z3's arithmetic solvers: the first is the quicker on most queries
meaning_of, real_meaning_of = cache(Meaning), cache(RealMeaning)
thorough_meaning_of, magnitude_of = cache(ThoroughMeaning), cache(Magnitude)


class Method(NamedTuple):
    meaning_of: Callable[[Node], Meaning]
    # Tried in turn: a solver, and its resource units, of which a million take 0.1 to 0.5 s.
    attempts: tuple[tuple[int, int], ...]
    sort: str = "Int"
    coarse: bool = False  # it knows of a product only its bounds
    logarithms: bool = False
    exact: bool = False  # Z3 is told of the products themselves
    patience: int = 4000  # milliseconds at least, before time stops work that Z3 does not count

    @property
    def name(self) -> str:
        """The same in every process."""
        return f"{self.meaning_of.__name__} {self[1:]}"


COARSE = Method(meaning_of, ((SIMPLEX, 200_000),), coarse=True)
GLANCING = COARSE._replace(attempts=((SIMPLEX, 200_000), (GENERAL, 400_000)), patience=1000)
PATIENT = COARSE._replace(attempts=((SIMPLEX, 1_000_000), (GENERAL, 2_000_000)))
REALS = Method(real_meaning_of, ((SIMPLEX, 1_000_000),), "Real")
RESIDUES = Method(cache(Residue), ((SIMPLEX, 1_500_000),), residues.SORT)
MONOMIALS = Method(cache(Monomials), ((SIMPLEX, 100_000_000),), "Real")
LOGARITHMS = Method(real_meaning_of, ((SIMPLEX, 6_000_000),), "Real", logarithms=True)
INTEGERS = Method(meaning_of, ((SIMPLEX, 250_000),))
THOROUGH = Method(thorough_meaning_of, ((GENERAL, 1_500_000), (SIMPLEX, 1_500_000)))
MIXED = Method(meaning_of, ((SIMPLEX, 2_000_000),), logarithms=True)
EXACT = Method(meaning_of, ((GENERAL, 2_000_000),), exact=True)


class Encoding:
    """A condition, with the facts about all that it is made of."""

    def __init__(self, condition: Bool, method: Method, others: Sequence[Bool] = ()) -> None:
        """`others` are defined, and not asserted."""
        self.method = method
        self.unknowns: list[Node] = []
        self.definitions: list[tuple[Node, str]] = []
        self.facts = [name(condition)]
        self.multiplications: list[Multiplication] = []
        self.logged: list[Term] = []
        self.constants: set[int] = set()  # whose logarithms are mentioned
        self.seen: set[Node] = set()
        self.mentioned: list[Node] = [n for n in (*others, condition) if isinstance(n, Node)]
        self.visit_mentioned()
        if method.logarithms:
            self.add(shares(sorted(self.seen, key=by_serial)))
        elif not method.coarse and method.sort != residues.SORT:
            self.relate_products()

    def visit_mentioned(self) -> None:
        while self.mentioned:
            if (node := self.mentioned.pop()) not in self.seen:
                self.visit(node)

    def sort_of(self, node: Node) -> str:
        return self.method.sort if isinstance(node, Term) else "Bool"

    def relate_products(self) -> None:
        """Adds that a product is at least each product of some of its factors."""
        products = [node for node in self.seen if isinstance(node, Product) and node.low >= 0]
        listed = [(node, set(node.factors)) for node in sorted(products, key=by_serial)]
        for (part, some), (whole, every) in itertools.permutations(listed[:MOST_RELATED], 2):
            if some <= every and len(part.factors) < len(whole.factors):
                rest = list((Counter(whole.factors) - Counter(part.factors)).elements())
                if len(rest) + len(part.factors) > len(whole.factors):
                    continue  # the part has some factor more often
                if self.seen.issuperset(rest) and min(each.low for each in whole.factors) >= 0:
                    positive = " ".join(f"(>= {name(factor)} 1)" for factor in rest)
                    self.facts.append(f"(=> (and {positive}) (>= {name(whole)} {name(part)}))")

    def visit(self, node: Node) -> None:
        self.seen.add(node)
        meaning = self.method.meaning_of(node)
        for used in meaning.uses:
            if used not in self.seen:
                self.visit(used)
        if meaning.definition is None:
            self.unknowns.append(node)
        else:
            self.definitions.append((node, meaning.definition))
        self.facts += meaning.bounds
        if self.method.coarse:
            return
        self.facts += meaning.facts
        self.mentioned += meaning.mentions
        self.multiplications += meaning.multiplications
        if self.method.logarithms:
            self.add(magnitude_of(node))
            self.logged += [node] if isinstance(node, Term) else []

    def add(self, magnitude: Magnitude) -> None:
        self.facts += magnitude.facts
        self.mentioned += magnitude.mentions
        self.constants |= magnitude.constants

    def text(self) -> str:
        constants = sorted(self.constants)
        facts = [*self.facts, *map(bounds_of, constants)]
        if self.method.exact:
            products = (map(name, each) for each in self.multiplications)
            facts += (f"(= {result} (* {a} {b}))" for result, a, b in products)
        reals = (*map(log_name, self.logged), *(f"k{each}" for each in constants))
        declarations = "".join(
            f"(declare-const {name(n)} {self.sort_of(n)})" for n in self.unknowns
        )
        declarations += "".join(f"(declare-const {each} Real)" for each in reals)
        bindings = "".join(f"(let (({name(node)} {text}))" for node, text in self.definitions)
        closing = ")" * len(self.definitions)
        return f"{declarations}(assert {bindings} (and {' '.join(facts)}){closing})"
