"""The symbolic executor agrees with machine code on generated C++."""

from collections import Counter
from collections.abc import Sequence
from random import Random

from hypothesis import given, note
from hypothesis import strategies as st

from tests.examples import examples
from tests.generated import DECLARATIONS, Writer
from tests.programs import Programs, compare, is_exact

DOMAINS = [
    range(-(2**63), 2**63),
    range(-(2**31), 2**31),
    range(2**32),
    range(-300, 300),
    range(1, 70_000),
    range(6),
    (-1, 0, 5, 64, 2**31),
]


def value_in(values: Sequence[int], random: Random) -> int:
    if isinstance(values, range):
        near = random.choice([0, 0, 0, 128, 2**16, 2**31, values.start, values.stop])
        anywhere = random.randrange(values.start, values.stop)
        chosen = anywhere if random.random() < 0.25 else near + random.randint(-6, 6)
        return min(max(chosen, values.start), values.stop - 1)
    return random.choice(values)


def compare_a_unit(seed: int, long_loops: bool, functions: int, points: int) -> Counter[str]:
    random, counts = Random(seed), Counter[str]()
    bodies = [Writer(random, long_loops).body() for _ in range(functions)]
    with Programs(DECLARATIONS, bodies) as programs:
        for case, body in enumerate(bodies):
            domain = {name: random.choice(DOMAINS) for name in "abc"}
            domain |= {"c": range(200)} if long_loops else {}
            try:
                trace = programs.trace(case, domain)
                counts["exact" if is_exact(trace) else "summarised"] += 1
                for _ in range(points):
                    point = {name: value_in(values, random) for name, values in domain.items()}
                    counts["understood" if compare(programs, case, trace, point) else "gap"] += 1
            except Exception:
                note(f"{domain}\n{body}")
                raise
    return counts


@examples(5, shrink=False)
@given(st.integers(0, 2**32))
def test_a_trace_gives_the_values_and_the_stop_of_each_run(seed: int) -> None:
    counts = compare_a_unit(seed, long_loops=False, functions=30, points=12)
    assert counts["exact"] >= 27
    assert counts["gap"] <= counts["understood"] / 10


@examples(2, shrink=False)
@given(st.integers(0, 2**32))
def test_a_trace_with_summarised_loops_allows_each_run(seed: int) -> None:
    counts = compare_a_unit(seed, long_loops=True, functions=10, points=2)
    assert counts["summarised"] >= 3
    assert counts["gap"] <= counts["understood"] / 4
