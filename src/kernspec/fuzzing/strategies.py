"""Hypothesis strategies, derived from an op's parameters and from the solver's boundaries."""

from collections.abc import Mapping, Sequence
from typing import Any

import hypothesis
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir

from kernspec.fuzzing.domain import Domain
from kernspec.impl import cache
from kernspec.proofs.solving.space import Axis, Point
from kernspec.spec.ops.vocabulary import bits_float, float_bits

CHANGES_AN_EXAMPLE = 40
LARGEST_FACTOR = 16  # by which most sizes exceed the ordinary one
ROUND = sorted({odd << bits for odd in (1, 3, 5, 7) for bits in range(13)})
WEIGHTS = {"size": 4, "type": 3}  # how often a parameter of that kind changes; others have 1


def quiet_settings(**chosen: Any) -> hypothesis.settings:
    """Alike wherever they are used: in CI, Hypothesis has other defaults."""
    set_hypothesis_home_dir(cache.root() / "hypothesis")
    return hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        deadline=None,
        verbosity=hypothesis.Verbosity.quiet,
        suppress_health_check=list(hypothesis.HealthCheck),
        report_multiple_bugs=False,
        **chosen,
    )


def values_of(axis: Axis, boundaries: Sequence[int]) -> st.SearchStrategy[int]:
    parameter, ordinary = axis.parameter, axis.ordinary
    if parameter.kind == "float":
        near = parameter.usual or [bits_float(ordinary) * n or n for n in (0, 0.25, 0.5, 2, 8)]
        return st.sampled_from([ordinary] * len(near) + [float_bits(each) for each in near])
    if not isinstance(axis.values, range):
        return st.sampled_from([ordinary] * (len(axis.values) // 3) + list(axis.values))
    usual, tiny = [int(each) for each in parameter.usual], list(range(9))
    edges = [each + step for each in (*ROUND, *boundaries) for step in (0, 0, -1, 1)]
    largest = max(ordinary, 4) * (LARGEST_FACTOR if parameter.kind == "size" else 4)
    moderate = [each for each in edges if ordinary // 8 <= each <= largest]
    groups = [usual, moderate, tiny if ordinary <= tiny[-1] else usual, boundaries, edges + tiny]
    groups += [[ordinary]] * 3 * (parameter.kind != "size")
    listed = ([n for n in group if n in axis.values] for group in groups)
    anything = st.integers(axis.values[0], min(axis.values[-1], axis.values[0] + largest))
    return st.one_of(*(st.sampled_from(each) for each in listed if each), anything)


def changes_of(domain: Domain, boundaries: Mapping[str, Sequence[int]]) -> st.SearchStrategy[Point]:
    """Of one parameter, and mostly of its companions with it."""
    options = []
    for name in domain.free_axes():
        axis = domain.space.axes[name]
        if name in domain.conditions and axis.parameter.kind != "arrangement":
            continue  # each case draws those anew
        values = values_of(axis, boundaries.get(name, ()))
        together = next((each for each in domain.space.op.companions if name in each), (name,))
        for turn in range(WEIGHTS.get(axis.parameter.kind, 1)):
            names = (name,) if turn == 1 else together
            options.append(st.fixed_dictionaries({name: values}).map(spread(names)))
    return st.sampled_from(options).flatmap(lambda chosen: chosen)


def spread(names: Sequence[str]) -> Any:
    return lambda change: dict.fromkeys(names, *change.values())


def drawn(changes: st.SearchStrategy[Point], seed: int, count: int) -> list[Point]:
    examples: list[list[Point]] = []
    most = -(-count // CHANGES_AN_EXAMPLE) + 1

    @hypothesis.seed(seed)
    @quiet_settings(max_examples=most, database=None, phases=[hypothesis.Phase.generate])
    @hypothesis.given(st.tuples(*[changes] * CHANGES_AN_EXAMPLE))
    def collect(example: tuple[Point, ...]) -> None:
        examples.append(list(example))

    collect()
    return [change for each in examples[1:] for change in each]  # the first is the simplest of all
