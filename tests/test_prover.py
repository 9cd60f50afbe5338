"""What the prover decides of tiny dispatchers, and how many questions that takes."""

import itertools
from random import Random

import pytest
from attrs import evolve

from kernspec.proofs.solving import answers, prover
from kernspec.proofs.solving.encoding import LOGARITHMS
from kernspec.proofs.solving.goals import goals_of
from kernspec.proofs.solving.minimise import Minimiser
from kernspec.proofs.solving.naming import name_of
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.search import Searcher
from kernspec.proofs.solving.smt import Outcome
from kernspec.proofs.solving.space import ARCHITECTURE, space_of
from kernspec.spec.architectures import architecture_named
from kernspec.spec.ops.vocabulary import Op, Parameter
from kernspec.spec.rules import rules_named
from kernspec.spec.terms import all_of, both, choose, high, low, smaller, variable
from kernspec.spec.terms.arithmetic import clamp, opaque
from kernspec.spec.terms.limits import limit_product
from kernspec.spec.terms.nodes import Valuation
from kernspec.spec.trace import Abort, Dispatch, Frame, Location, Step, Trace
from kernspec.spec.where import Where
from tests.expressions import Expressions

MOST = 1_000_003
OP = Op(
    "TOY",
    tuple(Parameter(name, "size", name, 1, 1, MOST) for name in ("rows", "columns")),
    (),
    lambda *_: iter(()),
    (),
)
CARDS = tuple(map(architecture_named, ("gfx1100", "gfx942")))
HERE, RULES = Location("toy.cu", 1, "toy"), rules_named(["supported-runs"])


def decided(aborts):
    """The cards with a witness and the undecided ones. `aborts` takes terms or numbers."""
    space = space_of(OP, CARDS, {}, {}, set(), Where("", OP))

    def trace(inputs):
        steps = [Step(True, HERE, Dispatch())]
        steps += (Step(each, HERE, Abort("aborts")) for each in aborts(inputs) if each is not False)
        return Trace(Frame("toy", tuple(steps)), inputs)

    def replay(point):
        run = trace(point)
        return Run(point, run, [(HERE,)] * len(run.root.steps))

    searcher, symbolic = Searcher(space, RULES, replay), trace(space.variables())
    searcher.explore(space, 0)
    ((goal, occasions),) = (e for e in goals_of(symbolic, RULES).items() if e[0].kind == "breaks")
    undecided = prover.Prover(symbolic, searcher).decide(goal, occasions)
    return set(searcher.witnesses.get(goal, ())), set(undecided)


@pytest.fixture
def asked(monkeypatch, empty_cache):
    """The methods of the questions that get to Z3."""
    methods, solve = [], answers.solve
    monkeypatch.setattr(answers, "WORTH_KEEPING", 0)
    monkeypatch.setattr(
        answers, "solve", lambda c, method: methods.append(method) or solve(c, method)
    )
    return methods


def mixed(rows, columns):
    return (rows * 7919 + columns) ** 3 % 1_000_000_007


@pytest.mark.parametrize(("hunts", "expected"), [(0, ({0}, {1})), (1, ({0, 1}, set()))])
def test_a_fault_of_one_card_is_hunted_for_on_the_others(monkeypatch, hunts, expected):
    def aborts(given):
        result = opaque(mixed, (given["rows"], given["columns"]), 0, 2**30)
        return [result == choose(given[ARCHITECTURE] == 0, mixed(1, 1), mixed(MOST, MOST))]

    monkeypatch.setattr(prover, "LATE_HUNTS", hunts)
    assert decided(aborts) == expected


def test_instances_that_make_one_claim_share_one_proof(asked):
    def aborts(given):
        rows, columns = given["rows"], given["columns"]
        too_many = both(rows * columns < 2**20, (rows + 7) // 8 * columns > 2**21)
        return [too_many for _ in range(8)]

    assert decided(aborts) == (set(), set())
    assert asked.count(LOGARITHMS) == 1


def test_counts_of_blocks_are_bounded_with_no_question():
    rows, heads, wave = (variable(name, range(1, 2**14)) for name in ("rows", "heads", "wave"))
    tiles = (rows + 7) // 8 * heads
    assert high(smaller(wave, tiles * 64) // tiles * tiles) < 2**14
    assert low((clamp(tiles * rows + wave, 2, 2**31 - 1) - 1) // wave) == 1


def too_large(most, names="ab"):
    """Of new variables, whose product is at most `most`."""
    a, b = (variable(name, range(1, 2**20)) for name in names)
    limit_product((a, b), most)
    return both(a >= 2**10, (a + 1) // 2 * b * b > b * 2**29)


def test_an_answer_is_kept_for_the_same_question_and_no_other(asked):
    def answer(question):
        return answers.Answers().solve(question, LOGARITHMS)

    assert answer(both(too_large(2**20), variable("c", range(9)) > 3)) is Outcome.IMPOSSIBLE
    first = variable("c", range(9)) > 3
    assert answer(both(first, too_large(2**20))) is Outcome.IMPOSSIBLE
    assert len(asked) == 1
    assert answer(both(first, too_large(2**40))) is not Outcome.IMPOSSIBLE


def test_variables_that_share_a_name_are_not_taken_for_one(asked):
    x, twin, y = (variable(name, range(100)) for name in "xxy")
    found = [
        answers.Answers().solve(all_of([x < y, y < other]), LOGARITHMS) for other in (x, twin, x)
    ]
    assert [each is Outcome.IMPOSSIBLE for each in found] == [True, False, True]


def test_terms_with_one_name_have_one_value():
    for seed in range(40):
        twins = [Expressions(Random(seed)) for _ in range(2)]
        twins[1].random = Random(-seed - 1)
        values = {}
        for each in twins:
            each.grow(80)
        for term, _ in itertools.chain(*(each.numbers + each.conditions for each in twins)):
            value = Valuation(twins[0].point)(term)
            assert values.setdefault(name_of(term), value) == value


def test_a_witness_keeps_no_stride_of_zero_that_it_can_do_without():
    stride = Parameter("step", "stride", "a stride", -1, -1, MOST)
    space = space_of(evolve(OP, parameters=(stride,)), CARDS, {}, {}, set(), Where("", OP))

    def smallest(start, keeps):
        point = space.ordinary(0) | {"step": start}
        return Minimiser(Searcher(space, RULES, None), lambda p: keeps(p["step"]), point).run()

    assert [smallest(start, lambda n: n not in (-1, 1))["step"] for start in (0, 77)] == [2, 2]
    assert smallest(0, lambda n: n == 0)["step"] == 0
