"""The solver's cases for a campaign, and the file that carries them to a machine with no solver."""

import json
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from attrs import asdict

from kernspec.impl import cache
from kernspec.impl.identity import code_digest
from kernspec.impl.workers import Progress, Watcher, run_all
from kernspec.proofs.results import OpPlan, PlannedCase
from kernspec.proofs.targets import Cards, Target
from kernspec.spec.errors import InputError

VERSION = 1
Plans = dict[str, OpPlan]


def solved(
    target: Target, ops: Sequence[str], cards: Cards, options: Mapping[str, str], watcher: Watcher
) -> Plans:
    def job(op: str, group: Cards, progress: Progress) -> OpPlan:
        from kernspec.proofs.planning import plan_of

        progress("compiling", 0.0)
        parts: list[OpPlan] = []
        for backend in target.backends(group, options, len(os.sched_getaffinity(0))):
            with backend:
                parts += (plan_of(subject, progress) for subject in backend.subjects(op))
        return merged(parts)

    def solve() -> bytes:
        groups = target.groups(cards)
        jobs = {f"plan {op} {n}": partial(job, op, g) for op in ops for n, g in groups.items()}
        done = run_all(jobs, watcher, len(os.sched_getaffinity(0)))
        plans = {op: merged([done[f"plan {op} {name}"] for name in groups]) for op in ops}
        return as_text(plans).encode()

    key = cache.digest(code_digest(), repr((target.digest, ops, cards, options)))
    return from_text(
        cache.cached_bytes("plans", key, solve) if target.digest else solve(), "a plan"
    )


def merged(parts: Sequence[OpPlan]) -> OpPlan:
    boundaries: dict[str, list[int]] = {}
    for name, values in (each for part in parts for each in part.boundaries.items()):
        boundaries[name] = sorted({*values, *boundaries.get(name, ())})
    unplanned = {name: why for part in parts for name, why in part.unplanned.items()}
    return OpPlan(tuple(case for part in parts for case in part.cases), boundaries, unplanned)


def as_text(plans: Plans) -> str:
    return json.dumps(
        {"version": VERSION, "ops": {op: asdict(p) for op, p in plans.items()}}, indent=1
    )


def from_text(text: bytes, name: str) -> Plans:
    try:
        content = json.loads(text)
        if content["version"] != VERSION:
            raise InputError(f"{name} has version {content['version']}, and this reads {VERSION}")
        return {
            op: OpPlan(
                tuple(
                    PlannedCase(
                        str(c["arch"]),
                        int(c["multiprocessors"]),
                        str(c["case"]),
                        tuple(c["kernels"]),
                    )
                    for c in plan["cases"]
                ),
                {name: list(map(int, values)) for name, values in plan["boundaries"].items()},
                dict(plan["unplanned"]),
            )
            for op, plan in content["ops"].items()
        }
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{name} is damaged, or is no plan of kernspec's") from error


def read_plans(path: Path) -> Plans:
    try:
        return from_text(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
