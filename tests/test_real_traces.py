"""The symbolic trace of a real release says what its machine code does, case by case."""

from collections import Counter
from functools import cache

import pytest
from attrs import astuple, has
from hypothesis import given
from hypothesis import strategies as st

from kernspec.impl.workers import run_all
from kernspec.proofs.solving.encoding import EXACT
from kernspec.proofs.solving.smt import Outcome, solve
from kernspec.spec.architectures import architecture_named
from kernspec.spec.terms import Variable, all_of, any_of, equal
from kernspec.spec.terms.nodes import Node, Valuation, nodes_under
from kernspec.spec.trace import Frame, Launch, Unfinished
from kernspec.targets import open_target
from tests.examples import examples
from tests.releases import release

CARDS = [architecture_named(name) for name in ("sm_61", "sm_90")]
TYPES = st.sampled_from(["f16", "f16", "q4_0", "q8_0", "f32", "bf16", "q5_1"])
CASES = st.fixed_dictionaries(
    {
        "hsk": st.sampled_from([64, 80, 128, 256, 512]),
        "nh": st.integers(1, 4),
        "gqa": st.sampled_from([1, 2, 3, 4, 8, 12]),
        "sequences": st.integers(1, 3),
        "kv": st.sampled_from([113, 256, 1024, 16384]),
        "nb": st.sampled_from([1, 2, 3, 17, 1025]),
        "mask": st.integers(0, 1),
        "sinks": st.integers(0, 1),
        "logit_softcap": st.sampled_from([0, 10]),
        "type_K": TYPES,
        "type_V": TYPES,
        "permute": st.sampled_from(["[0,1,2,3]", "[0,2,1,3]"]),
        "kv_view": st.integers(0, 1),
    }
)


@cache
def is_certain(term):
    """Whether a term is free of the variables of summarised loops."""
    if isinstance(term, Variable):
        return not term.name.startswith("?")
    return not isinstance(term, Node) or all(map(is_certain, term.operands()))


def leaves(value):
    if has(type(value)):
        value = (type(value).__name__, *astuple(value, recurse=False))
    return [x for part in value for x in leaves(part)] if isinstance(value, tuple) else [value]


def steps_of(frame, value, doubts=()):
    """Each event that may happen, with its line and the conditions that depend on a loop."""
    for when, at, what in frame.steps:
        if not is_certain(when) or value(when):
            conditions = doubts if is_certain(when) else (*doubts, when)
            if isinstance(what, Frame):
                yield from steps_of(what, value, conditions)
            elif not isinstance(what, Unfinished):
                yield conditions, at, what


def agreement(predicted, seen, value):
    """The condition under which a symbolic event is a concrete one."""
    if len(leaves(predicted)) != len(leaves(seen)):
        return False
    return all_of(
        (value(ours) == theirs if is_certain(ours) else equal(ours, theirs))
        if isinstance(ours, Node)
        else ours == theirs
        for ours, theirs in zip(leaves(predicted), leaves(seen), strict=True)
    )


def compare(trace, run):
    """Events that no loop decides must be the run's own, in order. The rest must allow it."""
    value, seen, needed = Valuation(run.point), list(run.steps), []
    possible = [False] * len(seen)
    position = 0
    for conditions, at, event in steps_of(trace.root, value):
        if position == len(seen) and run.stop:
            break
        if conditions:
            for later, step in enumerate(seen[position:], position):
                if step.at == at:
                    here = all_of([*conditions, agreement(event, step.what, value)])
                    possible[later] = any_of([possible[later], here])
            continue
        while seen[position].at != at or agreement(event, seen[position].what, value) is False:
            needed.append(possible[position])
            position += 1
        needed.append(agreement(event, seen[position].what, value))
        position += 1
    condition = all_of([*needed, *possible[position:]])
    inputs = (each for each in nodes_under(condition) if isinstance(each, Variable))
    pinned = [equal(each, value(each)) for each in inputs if is_certain(each)]
    assert not isinstance(solve(all_of([condition, *pinned]), EXACT), Outcome)


def compare_cases(_progress):
    (backend,) = open_target(release("0.3.38")).backends(tuple(CARDS), {}, 2)
    with backend:
        (subject,), counts = backend.subjects("FLASH_ATTN_EXT"), Counter()
        question, *_, dispatch = subject.lift().traces

        @examples(120, shrink=False)
        @given(CASES, st.integers(0, 1), st.integers(1, 8))
        def agrees(case, card, occupancy):
            fields = {name: str(each) for name, each in (case | {"hsv": case["hsk"]}).items()}
            run = subject.run(subject.speller.point(fields, card) | {"occupancy": occupancy})
            compare(dispatch if run.supported else question, run)
            if run.supported:
                counts.update(name for name in ("sinks", "kv_view") if case[name])
                counts.update([case["permute"]])
                counts.update(e.kernel.name.partition("<")[0] for e in run.trace.events(Launch))

        agrees()
    return counts


@pytest.mark.xdist_group("incidents")
def test_a_real_trace_predicts_every_event_of_a_run():
    counts = run_all({"cases": compare_cases}, lambda *_: None)["cases"]
    routes = ("flash_attn_tile", "flash_attn_ext_vec", "flash_attn_ext_f16")
    for feature in (*routes, "flash_attn_combine_results", "sinks", "kv_view", "[0,2,1,3]"):
        assert counts[feature] >= 3, counts
