"""A symbolic trace, evaluated at an input, is what calling the function with that input does."""

import functools
import inspect
import linecache
import runpy

import pytest
from attrs import frozen
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from kernspec.proofs.python import paths, tracing
from kernspec.proofs.python.values import Number, OneOf, Truth, lifted, real
from kernspec.spec.ops.vocabulary import LARGEST_FLOAT, float_bits
from kernspec.spec.terms import variable
from kernspec.spec.terms.nodes import Valuation
from kernspec.spec.trace import Abort, Event, Frame, Gap, Step
from tests.dispatchers import traceable, untraceable

INPUTS = {
    "a": variable("a", range(-40, 41)),
    "b": variable("b", range(-40, 41)),
    "x": variable("x", range(LARGEST_FLOAT + 1)),
}
SMALL = st.integers(-40, 40) | st.integers(-3, 8)
FLOATS = st.sampled_from([0, 1, *map(float_bits, (0.1, 0.5, 2.0)), float_bits(0.1) - 1])
POINTS = st.fixed_dictionaries({"a": SMALL, "b": SMALL, "x": FLOATS})


@frozen(eq=False)
class Returns(Event):
    value: object


def target_of(function):
    return tracing.Target(function, lambda value, _: [Step(True, None, Returns(value))])


def arguments_of(inputs):
    return {"a": lifted(inputs["a"]), "b": lifted(inputs["b"]), "x": real(inputs["x"])}


@functools.cache
def traced(function):
    return tracing.trace(target_of(function), arguments_of(INPUTS), INPUTS)


def examples_in(module):
    functions = (each for each in vars(module).values() if inspect.isfunction(each))
    return [
        each for each in functions if list(inspect.signature(each).parameters) == ["a", "b", "x"]
    ]


def first_step(frame, valuation):
    for step in frame.steps:
        if valuation(step.when):
            found = first_step(step.what, valuation) if isinstance(step.what, Frame) else step
            if found:
                return found
    return None


def evaluated(value, valuation):
    if type(value) is OneOf:
        (chosen,) = (each for when, each in value.alternatives if valuation(when))
        return evaluated(chosen, valuation)
    if type(value) is tuple:
        return tuple(evaluated(each, valuation) for each in value)
    if type(value) is Truth:
        return bool(valuation(value.condition))
    return valuation(value.term) if type(value) is Number else value


def assert_agreement(function, point):
    (actual,) = tracing.run(target_of(function), arguments_of(point), point)[0].root.steps
    valuation = Valuation(point)
    predicted = first_step(traced(function).root, valuation)
    if isinstance(actual.what, Returns) and isinstance(predicted.what, Returns):
        # repr tells True from 1
        assert repr(evaluated(predicted.what.value, valuation)) == repr(actual.what.value)
    else:
        assert (repr(predicted.what), predicted.at) == (repr(actual.what), actual.at)


@pytest.mark.parametrize("function", examples_in(traceable))
@seed(0)
@settings(max_examples=15, deadline=None, database=None)
@given(points=st.lists(POINTS, min_size=5, max_size=5))
def test_a_trace_predicts_each_run(function, points):
    assert not list(traced(function).events(Gap))
    for point in points:
        assert_agreement(function, point)


def expressions(depth):
    leaves = st.sampled_from(["a", "b", "c", "a", "b", "0", "1", "-3", "8", "True"])
    if depth == 0:
        return leaves
    inner = expressions(depth - 1)
    forms = [
        f"({{}} {each} {{}})"
        for each in ["+", "-", "*", "//", "%", "<", "<=", "==", "!=", "and", "or"]
    ]
    forms += ["min({}, {})", "max({}, {})", "({} if {} else {})", "(not {})", "abs({})"]
    forms += ["({}, {}, 4)[{}]", "({} < {} <= {})", "helper({}, {})", "({} in ({}, {}))"]
    return leaves | st.builds(str.format, st.sampled_from(forms), inner, inner, inner)


PROGRAM = """
def helper(p, q):
    if p > q:
        return p - q
    assert p != 5
    return q
def generated(a, b, x):
    c = 2
    for _ in range(2):
        if {}:
            c += {}
        elif {}:
            break
    return {}, c
"""


@seed(0)
@settings(max_examples=60, deadline=None, database=None)
@given(parts=st.tuples(*[expressions(2)] * 4), points=st.lists(POINTS, min_size=8, max_size=8))
def test_generated_programs_are_traced_exactly(tmp_path_factory, parts, points):
    path = tmp_path_factory.mktemp("program") / "program.py"
    path.write_text(PROGRAM.format(*parts))
    function = runpy.run_path(str(path))["generated"]
    assert not list(traced(function).events(Gap))
    for point in points:
        assert_agreement(function, point)


@pytest.mark.parametrize("function", examples_in(untraceable))
def test_what_cannot_be_traced_is_a_gap_at_its_line(function):
    trace = traced(function)
    assert list(trace.events(Gap))
    assert not list(trace.events(Abort))
    for gap in trace.events(Gap):
        for frame, position in trace.places[gap]:
            at = frame.steps[position].at
            assert at.function == function.__name__
            assert linecache.getline(at.file, at.line).split("  # ")[1].strip() in gap.reason
    assert (untraceable.SEEN, untraceable.calls) == ([], 0)


def written(folder, body):
    path = folder / "dispatcher.py"
    path.write_text(f"def dispatch(a, b, x):\n{body}\n")
    return path, runpy.run_path(str(path))["dispatch"]


def test_a_file_that_has_changed_since_it_was_loaded_is_a_gap(tmp_path):
    path, function = written(tmp_path, "    return a // b")
    path.write_text(path.read_text().replace("//", "+"))
    (gap,) = traced(function).events(Gap)
    assert "has changed" in gap.reason


def test_an_endless_loop_ends_in_a_gap_both_ways(tmp_path, monkeypatch):
    for module in (paths, tracing):
        monkeypatch.setattr(module, "MOST_WORK", 1000)
    _, function = written(tmp_path, "    while True:\n        b = 1")
    point = {"a": 0, "b": 0, "x": 0}
    for trace in (traced(function), tracing.run(target_of(function), point, point)[0]):
        (gap,) = trace.events(Gap)
        assert "more than 1000" in gap.reason


def test_paths_through_calls_do_not_multiply(tmp_path):
    body = "    return sum(step(a, n) for n in range(30))\ndef step(a, n):\n"
    _, function = written(tmp_path, f"{body}    if a % (n + 2):\n        return 1\n    return n")
    assert not list(traced(function).events(Gap))
    assert_agreement(function, {"a": 12, "b": 0, "x": 0})
