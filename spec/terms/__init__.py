"""The term language: unbounded integers and conditions over bounded variables.

Plain `int` and `bool` are terms too, so one rule serves symbolic and concrete traces. Write
conditions with `all_of`, `any_of`, `negate` and `implies`: `and`, `or`, `not` and `if` raise.
"""

from kernspec.spec.terms.arithmetic import (
    add,
    clamp,
    divide,
    larger,
    look_up,
    multiply,
    remainder,
    shared_variable,
    smaller,
    subtract,
    variable,
)
from kernspec.spec.terms.choices import choose
from kernspec.spec.terms.comparisons import at_most, equal, less
from kernspec.spec.terms.logic import all_of, any_of, both, either, implies, negate
from kernspec.spec.terms.nodes import Bool, Condition, Int, Term, Variable, high, low

__all__ = [
    "Bool",
    "Condition",
    "Int",
    "Term",
    "Variable",
    "add",
    "all_of",
    "any_of",
    "at_most",
    "both",
    "choose",
    "clamp",
    "divide",
    "either",
    "equal",
    "high",
    "implies",
    "larger",
    "less",
    "look_up",
    "low",
    "multiply",
    "negate",
    "remainder",
    "shared_variable",
    "smaller",
    "subtract",
    "variable",
]
