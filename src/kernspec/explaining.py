"""`explain`: what a target does with given cases, found by running its own code."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from kernspec.impl.workers import Progress, Watcher, run_all
from kernspec.proofs.ggml.build import configure
from kernspec.proofs.ggml.cases import fields_of
from kernspec.proofs.ggml.compiled import Compiled
from kernspec.proofs.ggml.explanation import explained
from kernspec.proofs.ggml.subject import Subject
from kernspec.proofs.ggml.tree import open_tree
from kernspec.proofs.results import Explanation
from kernspec.spec.architectures import architecture_named
from kernspec.spec.errors import InputError, known
from kernspec.spec.ops import FLASH_ATTN_EXT
from kernspec.spec.ops.vocabulary import MACHINE
from kernspec.spec.rules import rules_named
from kernspec.spec.where import Where

LONGEST_VALUE = 63  # bytes of an environment variable


def explain(
    target: str | os.PathLike[str],
    cases: Iterable[str],
    *,
    architecture: str,
    rules: Iterable[str] = (),
    options: Mapping[str, str] | None = None,
    machine: Mapping[str, int] | None = None,
    environment: Mapping[str, str] | None = None,
    watcher: Watcher = lambda *_: None,
) -> Explanation:
    """The route, scratch and launches of each case on one card, and the rules that it breaks.

    `machine` may give "multiprocessors", "occupancy" and the other values that a witness records.
    Raises `InputError` for bad input.
    """
    card, chosen, cases = architecture_named(architecture), rules_named(rules), list(cases)
    if not cases:
        raise InputError("there is no case to explain")
    for case in cases:
        fields_of(case)
    given = machine_inputs(machine or {}) | environment_inputs(environment or {})
    tree = open_tree(Path(target))

    def job(progress: Progress) -> Explanation:
        progress("compiling", 0.0)
        (build,) = configure(tree, [card], options or {})
        compiled = Compiled(tree, build, len(os.sched_getaffinity(0)))
        with Subject(compiled, FLASH_ATTN_EXT, Where("", FLASH_ATTN_EXT)) as subject:
            progress("running", 0.9)
            used = subject.space.ordinary(0) | given
            return Explanation(
                card.name,
                {name: used[name] for name in ("multiprocessors", "occupancy")},
                tuple(explained(subject, case, chosen, given) for case in cases),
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
