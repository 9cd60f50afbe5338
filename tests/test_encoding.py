"""Z3 never rules out a condition that some input meets: every fact that it is told is true."""

import itertools
import math
from random import Random

import pytest
import z3
from hypothesis import given
from hypothesis import strategies as st

from kernspec.proofs.solving import encoding
from kernspec.proofs.solving.climb import Climber
from kernspec.proofs.solving.encoding import Encoding, Method
from kernspec.proofs.solving.magnitudes import log_name
from kernspec.proofs.solving.meanings import name, number
from kernspec.proofs.solving.refuting import is_refuted
from kernspec.proofs.solving.residues import bits
from kernspec.proofs.solving.scoring import Scorer
from kernspec.proofs.solving.smt import asked, is_impossible
from kernspec.proofs.solving.specialising import by_types, specialised
from kernspec.spec.terms import Bool, Term, all_of, either, equal, low, negate, variable
from kernspec.spec.terms.nodes import Valuation
from tests.examples import examples
from tests.expressions import Expressions

METHODS = {label: each for label, each in vars(encoding).items() if isinstance(each, Method)}


def true_condition(seed: int, steps: int) -> tuple[Bool, Valuation]:
    expressions = Expressions(Random(seed))
    expressions.grow(steps)
    parts = [each if holds else negate(each) for each, holds in expressions.conditions[-3:]]
    parts += [equal(term, value) for term, value in expressions.numbers[-3:]]
    return all_of(parts), Valuation(expressions.point)


def pinned(condition: Bool, method: Method, value: Valuation) -> Encoding:
    """Gives every unknown its true value, products and logarithms too, so one false fact shows."""
    text = Encoding(condition, method)
    spelt = bits if method is encoding.RESIDUES else number
    for each in text.unknowns:
        actual = spelt(value(each)) if isinstance(each, Term) else name(bool(value(each)))
        text.facts.append(f"(= {name(each)} {actual})")
    for each in (term for term in text.logged if value(term) >= 1):
        near = round(math.log2(value(each)) * 2**40)
        text.facts.append(f"(<= {number(near - 1)} (* {2**40} {log_name(each)}) {near + 1})")
    return text


@pytest.mark.parametrize("label", METHODS)
@examples(100, shrink=False)
@given(st.integers(0, 2**32))
def test_the_true_values_meet_every_fact(label: str, seed: int) -> None:
    condition, value = true_condition(seed, steps=30)
    assert asked(pinned(condition, METHODS[label], value))[1] == z3.sat


@examples(40, shrink=False)
@given(st.integers(0, 2**32))
def test_a_condition_that_an_input_meets_is_never_impossible(seed: int) -> None:
    condition, _ = true_condition(seed, steps=10)
    assert not any(is_impossible(condition, method) for method in METHODS.values())


@examples(150, shrink=False)
@given(st.integers(0, 2**32))
def test_a_specialised_condition_holds_where_the_original_does(seed: int) -> None:
    expressions = Expressions(pick := Random(seed))
    expressions.grow(40)
    value_of = Valuation(expressions.point)
    known = [each if holds else negate(each) for each, holds in expressions.conditions]
    for term, value in pick.sample(expressions.numbers, 8):
        known += (term >= value - pick.choice((0, 1, 9)), term <= value + pick.choice((0, 1, 9)))
    (length, _), (stride, s), (other, _) = pick.sample(expressions.numbers, 3)
    known.append(either(length <= low(length), stride == other + (s - value_of(other))))
    extent = stride + (length - low(length)) * stride + length * stride * (other - 1)
    known.append(extent == value_of(extent))
    pairs = itertools.combinations(expressions.inputs.values(), 2)
    known += (a == b for a, b in pairs if value_of(a) == value_of(b))
    assert all(map(value_of, specialised(*known)))
    assert any(all(map(value_of, case)) for case in by_types(all_of(known), known[-1]))


@examples(25, shrink=False)
@given(st.integers(0, 2**32))
def test_algebra_never_rules_out_what_an_input_meets(seed: int) -> None:
    condition, _ = true_condition(seed, steps=10)
    assert not is_refuted(condition, condition)


@examples(200, shrink=False)
@given(st.integers(0, 2**32))
def test_compiled_conditions_agree_with_terms(seed: int) -> None:
    condition, value = true_condition(seed, steps=30)
    if not isinstance(condition, bool):
        scorer = Scorer(condition)
        scores = scorer.evaluate(*map(value, scorer.variables))
        for node, score in zip(scorer.nodes, scores, strict=True):
            assert value(node) == (score if isinstance(node, Term) else score > 0)


def test_logarithms_bound_a_count_of_tiles() -> None:
    rows, tile = variable("rows", range(1, 2**35)), variable("tile", range(1, 2**35))
    padded = (rows + tile - 1) // tile * tile
    assert is_impossible(all_of([tile <= rows, padded > 2 * rows]), encoding.MIXED)
    assert is_impossible(padded < rows, encoding.LOGARITHMS)


def test_a_climb_finds_a_product_that_wraps_to_zero() -> None:
    a, b, c = (variable(each, range(1, 2**20)) for each in "abc")
    condition = all_of([a * b * c % 2**32 == 0, a * b <= 2**24, c % 3 == 0])
    found = Climber(condition, Random(0)).search([{"a": 1, "b": 1, "c": 1}], 1000)
    assert found and Valuation(found)(condition)
