"""A question to Z3 in linear real arithmetic, which gains lemmas and is asked again."""

from collections.abc import Iterable
from fractions import Fraction

import z3

from kernspec.proofs.solving.encoding import MONOMIALS, Encoding
from kernspec.proofs.solving.meanings import name
from kernspec.proofs.solving.smt import Outcome, solver_for
from kernspec.spec.terms import Bool
from kernspec.spec.terms.logic import by_serial
from kernspec.spec.terms.nodes import Node, Term, Valuation

# With many lemmas over the same sums, Z3 would spend half of its time on what follows from them.
NO_PROPAGATION = {
    "arith.propagate_eqs": False,
    "arith.eager_eq_axioms": False,
    "arith.propagation_mode": 0,
}


class Relaxation:
    def __init__(self, condition: Bool) -> None:
        self.encoding = Encoding(condition, MONOMIALS)
        self.solver = solver_for(self.encoding, *MONOMIALS.attempts[0])
        self.solver.set(**NO_PROPAGATION)
        self.constants: dict[Node, z3.ArithRef] = {}
        self.told: set[str] = set()
        self.defined = 0

    def add(self, lemmas: Iterable[Bool]) -> None:
        encoding = self.encoding
        nodes = sorted((each for each in lemmas if isinstance(each, Node)), key=by_serial)
        encoding.facts += map(name, nodes)
        encoding.mentioned += nodes
        encoding.visit_mentioned()
        encoding.relate_products()

    def news(self) -> str:
        encoding = self.encoding
        unknowns = encoding.unknowns[len(self.constants) :]
        self.constants |= {each: z3.Real(name(each)) for each in unknowns}
        lines = [f"(declare-const {name(each)} Real)" for each in unknowns]
        for node, text in encoding.definitions[self.defined :]:
            typed = f"Real (+ 0.0 {text})" if isinstance(node, Term) else f"Bool {text}"
            lines.append(f"(define-fun {name(node)} () {typed})")
        self.defined = len(encoding.definitions)
        facts = [each for each in dict.fromkeys(encoding.facts) if each not in self.told]
        self.told.update(facts)
        return f"{''.join(lines)}(assert (and true {' '.join(facts)}))"

    def model(self) -> Valuation | Outcome:
        """In fractions. Each product and division has a value of its own."""
        self.solver.from_string(self.news())
        if (answer := self.solver.check()) != z3.sat:
            return Outcome.IMPOSSIBLE if answer == z3.unsat else Outcome.UNDECIDED
        model = self.solver.model()
        texts = {node: model.eval(each, True).as_string() for node, each in self.constants.items()}
        values = {
            node: Fraction(text) if "/" in text else int(text) for node, text in texts.items()
        }
        return Valuation({}, values)  # type: ignore[arg-type]
