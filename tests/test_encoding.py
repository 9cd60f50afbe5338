"""Z3 never rules out a condition that some input meets: every fact that it is told is true."""

from random import Random

from hypothesis import given
from hypothesis import strategies as st

from kernspec.proofs.solving.encoding import name, number
from kernspec.proofs.solving.smt import Outcome, Query
from kernspec.spec.terms import Bool, Term, all_of, equal, negate, variable
from kernspec.spec.terms.nodes import Valuation
from tests.examples import examples
from tests.expressions import Expressions


def true_condition(seed: int, steps: int) -> tuple[Bool, Valuation]:
    expressions = Expressions(Random(seed))
    expressions.grow(steps)
    parts = [each if holds else negate(each) for each, holds in expressions.conditions[-3:]]
    parts += [equal(term, value) for term, value in expressions.numbers[-3:]]
    return all_of(parts), Valuation(expressions.point)


def pinned(query: Query, value: Valuation) -> Query:
    """Gives every unknown its true value, products too, so that one false fact shows."""
    unknowns = (each for each in query.encoding.unknowns if isinstance(each, Term))
    query.encoding.facts += [f"(= {name(each)} {number(value(each))})" for each in unknowns]
    return query


@examples(300, shrink=False)
@given(st.integers(0, 2**32))
def test_the_true_values_meet_every_fact(seed: int) -> None:
    condition, value = true_condition(seed, steps=30)
    assert isinstance(pinned(Query(condition, coarse=True), value).solve(), Valuation)
    query = Query(condition)
    if isinstance(lead := query.solve(), Valuation):
        query.refine(lead)
    assert isinstance(pinned(query, value).solve(), Valuation)
    assert isinstance(query.solve(exact=True), Valuation)


@examples(80, shrink=False)
@given(st.integers(0, 2**32))
def test_a_condition_that_an_input_meets_is_never_impossible(seed: int) -> None:
    condition, _ = true_condition(seed, steps=10)
    assert Query(condition, coarse=True).solve() is not Outcome.IMPOSSIBLE
    query = Query(condition)
    for _ in range(3):
        lead = query.solve()
        assert lead is not Outcome.IMPOSSIBLE
        if isinstance(lead, Outcome) or not query.refine(lead):
            break
    assert query.solve(exact=True) is not Outcome.IMPOSSIBLE


def test_a_false_claim_about_a_product_is_impossible() -> None:
    rows, columns = variable("rows", range(1, 100)), variable("columns", range(1, 100))
    assert Query(rows * columns < rows).solve() is Outcome.IMPOSSIBLE
