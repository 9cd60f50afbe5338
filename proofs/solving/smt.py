"""Asking Z3. Every query is a fresh one, with a limit on work rather than on time, so that a
verdict does not depend on the machine's speed."""

from collections.abc import Sequence
from enum import Enum
from fractions import Fraction

import z3

from kernspec.proofs.solving.encoding import COARSE, Encoding, Method
from kernspec.proofs.solving.magnitudes import log_name
from kernspec.proofs.solving.meanings import name
from kernspec.spec.terms import Bool, Variable, all_of
from kernspec.spec.terms.nodes import Valuation

# Z3 does not count its work on numbers that grow without end, so time must stop that.
UNITS_A_MILLISECOND = 300
USUAL_SIZE = 700  # terms; a larger query gets more work in proportion


class Outcome(Enum):
    IMPOSSIBLE = "impossible"
    UNDECIDED = "undecided"


def solve(condition: Bool, method: Method = COARSE) -> Valuation | Outcome:
    """A model is only a lead: its products may be wrong. A coarse one remembers them."""
    if condition is False:
        return Outcome.IMPOSSIBLE
    encoding = Encoding(condition, method)
    solver, answer = asked(encoding)
    if answer != z3.sat or method.sort not in ("Int", "Real"):
        return Outcome.IMPOSSIBLE if answer == z3.unsat else Outcome.UNDECIDED
    model = solver.model()

    def value(symbol: str, sort: str) -> Fraction:
        constant = z3.Int(symbol) if sort == "Int" else z3.Real(symbol)
        return Fraction(model.eval(constant, True).as_string())

    inputs = {}
    for variable in (each for each in encoding.unknowns if isinstance(each, Variable)):
        number = round(value(name(variable), method.sort))
        if method.logarithms and number > 1 and not variable.values:  # which products agree with
            number = round(2 ** float(value(log_name(variable), "Real")))
        inputs[variable.name] = min(max(number, variable.low), variable.high)
    others = (each for each in encoding.unknowns if not isinstance(each, Variable))
    guessed = {each: int(value(name(each), "Int")) for each in others if method.coarse}
    return Valuation(inputs, guessed)


def is_impossible(condition: Bool, method: Method = COARSE) -> bool:
    return condition is False or bool(asked(Encoding(condition, method))[1] == z3.unsat)


def needed(given: Bool, facts: Sequence[Bool], method: Method, least: bool) -> set[Bool]:
    """Of facts that make `given` impossible, some that suffice; the `least`, if asked."""
    encoding = Encoding(given, method, facts)
    switches = [f"p{at}" for at in range(len(facts))]
    encoding.facts += (f"(=> p{at} {name(fact)})" for at, fact in enumerate(facts))
    solver, answer = asked(encoding, switches)
    if answer != z3.unsat:
        return set(facts)
    core = [facts[at] for at in sorted(int(str(each)[1:]) for each in solver.unsat_core())]
    for fact in core[::-1] if least else ():
        if is_impossible(all_of([given, *(each for each in core if each is not fact)]), method):
            core.remove(fact)
    return set(core)


def asked(encoding: Encoding, switches: Sequence[str] = ()) -> tuple[z3.Solver, z3.CheckSatResult]:
    text = "".join(f"(declare-const {each} Bool)" for each in switches) + encoding.text()
    for arithmetic, effort in encoding.method.attempts:
        solver = solver_for(encoding, arithmetic, effort)
        solver.from_string(text)
        if (answer := solver.check(*map(z3.Bool, switches))) != z3.unknown:
            break
    return solver, answer


def solver_for(encoding: Encoding, arithmetic: int, effort: int) -> z3.Solver:
    solver = z3.Solver() if encoding.method.exact else z3.SimpleSolver()
    solver.set(
        "rlimit",
        effort * max(len(encoding.seen), USUAL_SIZE) // USUAL_SIZE,
        "arith.solver",
        arithmetic,
        "ctrl_c",
        False,
    )
    solver.set("timeout", max(effort // UNITS_A_MILLISECOND, encoding.method.patience))
    return solver
