"""All that the pages say of a target: its declarations, a check, and grids of runs."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from attrs import evolve

from kernspec.checking import check
from kernspec.impl.dispatch.declaration import Dispatcher
from kernspec.impl.workers import Progress, Watcher
from kernspec.jobs import Analysis, Request
from kernspec.loading import rules_in
from kernspec.models import ATTENTION, Model, read_model
from kernspec.proofs.atlas import Atlas, atlases_of
from kernspec.proofs.results import Check
from kernspec.proofs.targets import Backend, Target
from kernspec.settings import settings_for
from kernspec.spec.formats import FORMATS, BlockFormat
from kernspec.spec.ops.vocabulary import Op, float_bits
from kernspec.spec.rules import Rule
from kernspec.spec.semantics import ATTENTION as ATTENTION_SEMANTICS
from kernspec.spec.semantics import Semantics
from kernspec.targets import open_target, request_for

PathName = str | os.PathLike[str]


class Report(NamedTuple):
    title: str
    target: Target
    model: Model | None
    rules: tuple[Rule, ...]
    ops: dict[str, tuple[Op, Semantics | None]]
    formats: tuple[BlockFormat, ...]
    check: Check
    atlases: dict[str, list[Atlas]]  # by op, for each card


class Charting(Analysis[list[Atlas]]):
    def of(self, backends: Sequence[Backend], op: str, progress: Progress) -> list[Atlas]:
        subjects = list(backends[0].subjects(op))[:1]
        return [each for one in subjects for each in atlases_of(one, self.request.fixed, progress)]

    def unknown(self, backends: Sequence[Backend], op: str, reason: str) -> list[Atlas]:
        return []


def geometries_of(model: Model | None) -> tuple[dict[str, int], ...]:
    capped = {"logit_softcap": float_bits(model.softcap)} if model and model.softcap else {}
    return tuple(each._asdict() | capped for each in model.geometries) if model else ()


def report_of(
    named: PathName | None,
    *,
    ops: Iterable[str] = (),
    architectures: Iterable[str] = (),
    options: Mapping[str, str] | None = None,
    where: str = "",
    model: PathName | None = None,
    rule_files: Iterable[PathName] = (),
    watcher: Watcher = lambda *_: None,
) -> Report:
    target, settings = open_target(named), settings_for(named)
    target.rules = (*target.rules, *(rule for each in rule_files for rule in rules_in(each)))
    described = None if model is None else read_model(model)
    dispatchers: Mapping[str, Dispatcher] = getattr(target, "dispatchers", {})
    # Of a tree's ops, only attention has its maths declared.
    ops = list(ops) or list(settings.ops) or [ATTENTION] * bool(described or not dispatchers)
    cards = list(architectures)
    request: Request = request_for(target, settings, ops, (), cards, options, where)
    outcome = check(
        target,
        model=model,
        ops=ops,
        architectures=cards,
        options=options,
        where=where,
        settings=settings.path,
        watcher=watcher,
    )
    mapped = {op: "" for op in request.where if op in dispatchers or op == ATTENTION}
    grids = evolve(request, where=mapped, rules=(), seconds={}, fixed=geometries_of(described))
    found = Charting([target], grids).run(watcher)
    semantics = {ATTENTION: ATTENTION_SEMANTICS} | {n: d.semantics for n, d in dispatchers.items()}
    formats = [each for d in dispatchers.values() for each in d.formats] or FORMATS.values()
    return Report(
        "kernspec's kernels" if named is None else Path(named).resolve().name,
        *(target, described, request.rules),
        {op: (target.ops[op][0], semantics.get(op)) for op in request.where},
        tuple(dict.fromkeys(formats)),
        outcome,
        {op: [each for part in parts for each in part] for op, parts in found.items()},
    )
