"""Asking Z3. Every query is a fresh one, with a limit on work rather than on time, so that a
verdict does not depend on the machine's speed."""

from enum import Enum

import z3

from kernspec.proofs.solving.encoding import Encoding, name, tangent_facts
from kernspec.spec.terms import Bool, Variable
from kernspec.spec.terms.nodes import Valuation

# Tried in turn: (which of Z3's arithmetic solvers, its resource units). A million is about a
# second. The simplex solver (2) is the quicker on most queries, and the other on hard ones.
ATTEMPTS = ((2, 200_000), (6, 2_000_000), (2, 5_000_000))
EXACT_ATTEMPTS = ((6, 10_000_000),)


class Outcome(Enum):
    IMPOSSIBLE = "impossible"
    UNDECIDED = "undecided"


class Query:
    """Whether a condition can hold. A model is a lead: its products may be wrong."""

    def __init__(self, condition: Bool, coarse: bool = False) -> None:
        self.condition = condition
        self.encoding = Encoding(condition, coarse)

    def solve(self, exact: bool = False) -> Valuation | Outcome:
        if self.condition is False:
            return Outcome.IMPOSSIBLE
        text = self.encoding.text(exact)
        for arithmetic, effort in EXACT_ATTEMPTS if exact else ATTEMPTS:
            solver = z3.Solver() if exact else z3.SimpleSolver()
            solver.set("rlimit", effort, "arith.solver", arithmetic, "ctrl_c", False)
            solver.from_string(text)
            if (answer := solver.check()) != z3.unknown:
                break
        if answer != z3.sat:
            return Outcome.IMPOSSIBLE if answer == z3.unsat else Outcome.UNDECIDED
        model = solver.model()
        found = {each.name(): model[each].as_long() for each in model.decls() if each.arity() == 0}
        unknowns = {node: found[name(node)] for node in self.encoding.unknowns}
        inputs = {n.name: unknowns.pop(n) for n in list(unknowns) if isinstance(n, Variable)}
        return Valuation(inputs, unknowns)

    def refine(self, model: Valuation) -> bool:
        """Adds true facts that rule out the model's wrong products. False if it has none."""
        facts = []
        for multiplication in self.encoding.multiplications:
            result, left, right = map(model, multiplication)
            if result != left * right:
                facts += tangent_facts(multiplication, left, right)
        self.encoding.facts += facts
        return bool(facts)


def solve_coarsely(condition: Bool) -> Valuation | Outcome:
    return Query(condition, coarse=True).solve()
