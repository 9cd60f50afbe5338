"""What a condition is about, which tells the facts that are likely to bear on a fault."""

from functools import cache

from kernspec.proofs.solving.goals import Occasion
from kernspec.proofs.solving.reach import way_of
from kernspec.spec.terms import Bool, Int, Variable, all_of
from kernspec.spec.terms.logic import conjuncts
from kernspec.spec.terms.nodes import Choice, Node, nodes_under

PLAIN_SIZE = 4  # terms, as in `a == b`


@cache
def terms_of(condition: Bool) -> frozenset[Node]:
    return frozenset(nodes_under(condition))


def size(condition: Bool) -> int:
    return len(terms_of(condition))


def is_within(condition: Bool, most: int) -> bool:
    return len(nodes_under(condition, most=most)) <= most


@cache
def topics(fact: Bool) -> frozenset[str]:
    """The inputs that it depends on."""
    variables = (each for each in terms_of(fact) if isinstance(each, Variable))
    return frozenset(each.name for each in variables if each.name[0] != "?")


@cache
def quantities(term: Int | Bool) -> frozenset[Variable]:
    """The numbers that it computes with, and not those that only choose among them."""
    if isinstance(term, int | Variable):
        return frozenset(() if isinstance(term, int) or term.values else [term])
    operands = term.operands()[1:] if isinstance(term, Choice) else term.operands()
    return frozenset[Variable]().union(*map(quantities, operands))


def bears_on(fact: Bool, fault: Bool) -> bool:
    """Whether it speaks only of the fault's quantities, or plainly settles one of its choices."""
    is_plain = size(fact) <= PLAIN_SIZE and topics(fact) <= topics(fault)
    return is_plain or frozenset() < quantities(fact) <= quantities(fault)


@cache
def is_of_environment(fact: Bool) -> bool:
    """Parsing a variable takes hundreds of terms, and seldom has a bearing on a fault."""
    return {each.name[0] for each in quantities(fact)} == {"$"}


@cache
def is_loose(term: Int | Bool) -> bool:
    """Whether it depends on a value that no input gives, such as a long loop's variable."""
    if isinstance(term, Variable):
        return term.name[0] == "?"
    return not isinstance(term, int) and any(map(is_loose, term.operands()))


def crux_of(occasion: Occasion) -> Bool:
    """The claim that fails there, or else the newest branch, which is an assertion's own test."""
    if occasion.condition is not True:
        return occasion.condition
    return all_of(conjuncts(way_of(occasion))[-1:])
