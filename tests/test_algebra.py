"""What the algebra concludes from conditions holds at an input that meets them."""

from random import Random

from hypothesis import given
from hypothesis import strategies as st

from kernspec.proofs.algebra.cases import Cases
from kernspec.proofs.algebra.context import context_of
from kernspec.proofs.algebra.polynomials import DATA, Inner, variables_in
from kernspec.proofs.algebra.tiles import limit_from
from kernspec.spec.terms import Variable, negate
from kernspec.spec.terms.nodes import Clamp, Valuation, nodes_under
from tests.examples import examples
from tests.expressions import Expressions


class WithThreads(Expressions):
    def declare(self, name, values, value):
        if name not in "xy":
            return super().declare(name, values, value)
        self.inputs[name] = Inner(name, values[0], values[-1], DATA + (name == "x"))
        self.point[name] = value
        return self.numbers.append((self.inputs[name], value))


@examples(200, shrink=False)
@given(st.integers(0, 2**32))
def test_conclusions_hold_where_the_premises_do(seed):
    random = Random(seed)
    expressions = WithThreads(random)
    expressions.grow(30)
    value = Valuation(expressions.point)

    def usable(made):
        """The algebra takes each divisor to be positive."""
        for term, expected in made:
            clamps = (each for each in nodes_under(term) if isinstance(each, Clamp))
            if not isinstance(term, int) and all(value(e) == value(e.inner) for e in clamps):
                yield term, expected

    true = [each if holds else negate(each) for each, holds in usable(expressions.conditions)]
    context = context_of(frozenset(random.sample(true, len(true) // 2)))
    assert not context.is_void
    for term, expected in usable(expressions.numbers):
        polynomial = context.of(term)
        if all(each.name in expressions.point for each in variables_in(polynomial.term)):
            assert value(polynomial.term) == expected
        assert polynomial.low <= expected <= polynomial.high
        assert not context.inequalities.proves(polynomial - expected - 1)
        assert not context.inequalities.proves(-polynomial + expected - 1)
    assert not any(Cases().holds(context, negate(each)) for each in true)
    assert not any(map(context.rules_out, true))


def test_a_count_of_tiles_limits_the_sizes():
    rows, heads, room = (Variable(name, 1, 1 << 14) for name in ("rows", "heads", "room"))
    tiles = (rows + 15) // 16 * ((heads + 3) // 4)
    assert limit_from(tiles <= room) is (rows * heads <= 1 << 20)
    assert limit_from(tiles <= room + 1) is (rows * heads <= 1 << 22)
    assert limit_from(tiles <= room * room) is True
