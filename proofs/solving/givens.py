"""What the parts of a condition plainly say of single terms."""

from kernspec.spec.terms import Bool, Int
from kernspec.spec.terms.arithmetic import linear_form
from kernspec.spec.terms.logic import by_serial, conjuncts
from kernspec.spec.terms.nodes import (
    All,
    Among,
    AtMost,
    Choice,
    Condition,
    Equal,
    Node,
    Not,
    Sum,
    Table,
    Term,
    Variable,
)

Span = tuple[int, int]


class Givens:
    def __init__(self, condition: Bool) -> None:
        self.truths: dict[Node, bool] = {}
        self.masks: dict[Variable, int] = {}
        self.spans: dict[Term, Span] = {}
        self.equals: dict[Term, Variable] = {}  # an older variable for each
        self.ties: set[Condition] = set()  # the equations that say so
        # What a stride is, unless its axis has one value: by that length less 1, and the stride.
        self.strides: dict[tuple[Int, Term], Int] = {}
        for part in (each for each in conjuncts(condition) if isinstance(each, Condition)):
            self.take(*((part.inner, False) if isinstance(part, Not) else (part, True)))

    def take(self, condition: Condition, truth: bool) -> None:
        self.truths[condition] = truth
        match condition:
            case Among():
                self.masks[condition.variable] = condition.mask
            case AtMost(term=term, bound=bound):
                self.narrow(term, *((term.low, bound) if truth else (bound + 1, term.high)))
            case Equal(term=term, bound=bound) if truth:
                self.narrow(term, bound, bound)
                self.tie(condition)
            case All(parts=[Not(inner=first), Not(inner=second)]) if not truth:
                self.either(first, second)
                self.either(second, first)

    def narrow(self, term: Term, least: int, most: int) -> None:
        floor, ceiling = self.spans.get(term, (least, most))
        self.spans[term] = max(least, floor), min(most, ceiling)
        for part, scale in term.parts if isinstance(term, Sum) else ():
            if scale > 0 and (top := part.low + (most - term.low) // scale) < part.high:
                self.narrow(part, part.low, top)
            if scale < 0 and (top := part.low + (term.high - least) // -scale) < part.high:
                self.narrow(part, part.low, top)

    def tie(self, equation: Equal) -> None:
        match [(variable_of(part), scale) for part, scale in linear_form(equation.term)[1]]:
            case [(Variable() as left, 1), (Variable() as right, -1)] if equation.bound == 0:
                old, new = sorted((left, right), key=by_serial)
                if new not in self.equals and bool(old.values) == bool(new.values):
                    self.equals[new] = old
                    self.ties.add(equation)

    def either(self, short: Condition, equation: Condition) -> None:
        if isinstance(short, AtMost) and short.bound == short.term.low and type(equation) is Equal:
            match linear_form(equation.term)[1]:
                case [*_, (Choice() as stride, 1 | -1 as sign)]:
                    value = (equation.bound - (equation.term - stride * sign)) * sign
                    self.strides[short.term - short.bound, stride] = value


def variable_of(term: Term) -> Term:
    """An enumeration is seen through the table of its own values."""
    is_own = isinstance(term, Table) and term.entries == term.variable.values
    return term.variable if isinstance(term, Table) and is_own else term
