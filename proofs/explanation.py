"""What one build of a target does with one case."""

from collections.abc import Mapping, Sequence

from kernspec.proofs.cases import fields_of, op_of
from kernspec.proofs.comparison.structure import leaves
from kernspec.proofs.cpp.recorder import REFUSED
from kernspec.proofs.results import Explained, Fault, LaunchData
from kernspec.proofs.solving.goals import goals_of
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.space import Point
from kernspec.proofs.targets import Backend, Subject
from kernspec.spec.errors import InputError
from kernspec.spec.rules import Rule
from kernspec.spec.terms import low
from kernspec.spec.trace import (
    Conversion,
    Excluded,
    Footprint,
    Launch,
    OccupancyQuery,
    Reserve,
    Sampled,
    Unfinished,
)

# Other machines that a case is run on, to see what depends on one.
OTHER_MACHINES = (
    {"multiprocessors": 1, "occupancy": 1},
    {"multiprocessors": 47, "occupancy": 3},
    {"multiprocessors": 509, "occupancy": 16},
)


def run_of(subject: Subject, case: str, given: Point) -> Run:
    try:
        point = subject.speller.point(fields_of(case), 0) | given
    except InputError as error:
        raise InputError(f"{error} (in {case})") from error
    run = subject.run(point)
    if run.stop and isinstance(run.stop.what, Excluded) and run.stop.what.reason != REFUSED:
        raise InputError(f"{case} is not a valid input: {run.stop.what.reason}")
    return run


def on_other_machines(subject: Subject, run: Run, given: Point) -> list[Run]:
    is_free = run.supported and not given.keys() >= OTHER_MACHINES[0].keys()
    return [subject.run(run.point | each | given) for each in OTHER_MACHINES if is_free]


def explained(backend: Backend, case: str, rules: Sequence[Rule], given: Point) -> Explained:
    """`given` has what the user said of the machine and the environment."""
    rules = [each for each in rules if each.speaks_of(op_of(case))]
    run = run_of(subject := backend.subject_of(case), case, given)
    is_cut = run.stop and isinstance(run.stop.what, Unfinished)
    faults, unknown = [], "it makes too many launches to follow to the end" if is_cut else None
    for goal, (occasion, *_) in goals_of(run.trace, rules).items():
        at = run.steps[occasion.position].at
        if goal.kind == "gap":
            unknown = goal.text
        elif goal.kind == "breaks" and occasion.claim:
            message = occasion.claim.message
            faults.append(Fault(goal.rule, message, backend.file(at), at.line if at else 0))
    if any(Footprint in each.needs for each in rules) and any(run.trace.events(Sampled)):
        unknown = unknown or "not every thread of its kernels was run"
    others = on_other_machines(subject, run, given)
    settled = settled_steps(run, others)
    buffers = [(at, s.what.buffer) for at, s in enumerate(run.steps) if isinstance(s.what, Reserve)]
    return Explained(
        case,
        run.supported,
        next((low(each.size - each.result) for _, each in buffers if each.kind == "output"), None),
        tuple(low(b.size) if at < settled else None for at, b in buffers if b.kind == "scratch"),
        subject.route(run) if run.supported else (),
        launches(run, others, settled),
        tuple(dict.fromkeys(each.rule for each in faults)),
        tuple(faults),
        unknown,
        tuple(dict.fromkeys(run.variables)),
        any(run.trace.events(Conversion)),
    )


def settled_steps(run: Run, others: Sequence[Run]) -> int:
    """How many steps come before the machine can have had a say."""
    for position, step in enumerate(run.steps if others else ()):
        own = tuple(leaves((step,)))
        alike = all(tuple(leaves(each.steps[position : position + 1])) == own for each in others)
        if isinstance(step.what, OccupancyQuery) or not alike:
            return position
    return len(run.steps)


def launches_of(run: Run) -> Mapping[int, Launch]:
    return {at: step.what for at, step in enumerate(run.steps) if isinstance(step.what, Launch)}


def launches(run: Run, others: Sequence[Run], settled: int) -> tuple[LaunchData, ...]:
    found = []
    for position, launch in launches_of(run).items():
        twins = [
            [each for each in launches_of(other).values() if each.kernel.name == launch.kernel.name]
            for other in others
        ]
        fixed_shared = all(each.shared == launch.shared for twin in twins for each in twin)
        found.append(
            LaunchData(
                launch.kernel.name,
                tuple(map(low, launch.grid)) if position < settled else None,
                tuple(map(low, launch.block)),
                low(launch.shared) if position < settled or fixed_shared else None,
                all(twins),
            )
        )
    return tuple(found)
