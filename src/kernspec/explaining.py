"""`explain`: what a target does with given cases, found by running its own code."""

import os
from collections.abc import Iterable, Mapping

from kernspec.impl.workers import Progress, Watcher, run_all
from kernspec.models import ATTENTION, read_model
from kernspec.proofs.cases import fields_of, op_of
from kernspec.proofs.explanation import explained
from kernspec.proofs.results import NO_DEVICE_CODE, Explanation
from kernspec.spec.architectures import architecture_named
from kernspec.spec.errors import InputError, known
from kernspec.spec.ops.vocabulary import MACHINE
from kernspec.targets import Named, open_target, request_options, rules_for

LONGEST_VALUE = 63  # bytes of an environment variable


def explain(
    target: Named,
    cases: Iterable[str],
    *,
    architecture: str,
    model: str | os.PathLike[str] | None = None,
    context: int | None = None,
    rules: Iterable[str] = (),
    scope: str | None = None,
    options: Mapping[str, str] | None = None,
    machine: Mapping[str, int] | None = None,
    environment: Mapping[str, str] | None = None,
    watcher: Watcher = lambda *_: None,
) -> Explanation:
    """The route, scratch and launches of each case on one card, and the rules that it breaks.

    With a `model`, the cases are its attention with each type of cache, over `context` keys.
    `machine` may give "multiprocessors", "occupancy" and the other values that a witness records.
    Raises `InputError` for bad input.
    """
    card, cases = architecture_named(architecture), list(cases)
    described = None if model is None else read_model(model)
    if bool(cases) == bool(described):
        raise InputError(
            "give cases or --model, and not both" if cases else "there is no case to explain"
        )
    if context and not described:
        raise InputError("--context needs --model")
    for case in cases:
        fields_of(case)
    given = machine_inputs(machine or {}) | environment_inputs(environment or {})
    opened = open_target(target)
    options = request_options(target, options)
    chosen = rules_for(opened, rules, scope)
    for case in cases:
        known("op", op_of(case), opened.ops)

    def job(progress: Progress) -> Explanation:
        progress("compiling", 0.0)
        (backend,) = opened.backends((card,), options, len(os.sched_getaffinity(0)))
        with backend:
            if any(each.scope == "kernel" for each in chosen):
                if (inside := backend.inside()) is None:
                    raise InputError(NO_DEVICE_CODE)
                inside.prepare_for(chosen)
                backend = inside
            if described:
                subject = backend.subject_of(f"{known('op', ATTENTION, opened.ops)}()")
                blocks = {each.name: each.block for each in subject.space.types.values()}
                cases.extend(described.cases(blocks, context))
            used = backend.subject_of(cases[0]).space.ordinary(0) | given
            progress("running", 0.9)
            return Explanation(
                card.name,
                {name: used[name] for name in ("multiprocessors", "occupancy") if name in used},
                tuple(explained(backend, case, chosen, given) for case in cases),
            )

    return run_all({card.name: job}, watcher)[card.name]


def machine_inputs(machine: Mapping[str, int]) -> dict[str, int]:
    parameters = {each.name: each for each in MACHINE}
    for name, value in machine.items():
        parameter = parameters[known("machine value", name, parameters)]
        if not parameter.least <= value <= parameter.most:
            raise InputError(f"{name}={value} is outside {parameter.least} to {parameter.most}")
    return dict(machine)


def environment_inputs(environment: Mapping[str, str]) -> dict[str, int]:
    inputs = {}
    for name, value in environment.items():
        if not name.isidentifier() or len(name) > 200 or len(os.fsencode(value)) > LONGEST_VALUE:
            raise InputError(f"{name}={value} needs a plain name and at most {LONGEST_VALUE} bytes")
        inputs[f"${name}"] = 1
        inputs |= {f"${name}[{at}]": byte for at, byte in enumerate(os.fsencode(value))}
    return inputs
