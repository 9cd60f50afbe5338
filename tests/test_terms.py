"""Terms mean what plain Python means, however they are simplified."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernspec.spec.terms import Term, variable
from kernspec.spec.terms.arithmetic import alignment
from kernspec.spec.terms.cases import cases
from kernspec.spec.terms.nodes import Valuation, nodes_under
from tests.examples import examples
from tests.expressions import Expressions

seeds = st.integers(0, 2**32)


def grown(seed: int, steps: int = 60) -> tuple[Expressions, Valuation]:
    expressions = Expressions(Random(seed))
    expressions.grow(steps)
    return expressions, Valuation(expressions.point)


@examples(1000, shrink=False)
@given(seeds)
def test_a_term_has_the_value_that_python_gives_and_lies_within_its_bounds(seed: int) -> None:
    expressions, value = grown(seed)
    made = [*expressions.numbers, *expressions.conditions]
    assert [value(term) for term, _ in made] == [expected for _, expected in made]
    for node in nodes_under(*(term for term, _ in made)):
        if isinstance(node, Term):
            assert node.low <= value(node) <= node.high
            assert value(node) % alignment(node) == 0


@examples(200, shrink=False)
@given(seeds)
def test_exactly_one_case_of_a_term_holds_and_gives_its_value(seed: int) -> None:
    expressions, value = grown(seed, steps=20)
    for term, expected in expressions.numbers:
        assert [value(case) for when, case in cases(term) if value(when)] == [expected]


def test_a_term_has_no_truth_value() -> None:
    size = variable("size", range(10))
    for term in (size, size + 1, size > 3, size == 4, variable("kind", (1, 2)) == 1):
        with pytest.raises(TypeError, match="no truth value"):
            bool(term)
