"""`check`: proves rules on a target, or finds inputs that break them, or that newly do."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from attrs import evolve

from kernspec.accepting import with_acceptances
from kernspec.impl.workers import Progress, Watcher
from kernspec.jobs import Analysis, Request
from kernspec.proofs.results import VERDICTS, Check, Result
from kernspec.proofs.targets import Backend, Target
from kernspec.settings import settings_for
from kernspec.spec.rules import RULES, Rule
from kernspec.targets import Named, conjunction, open_base, open_target, request_for


def check(
    target: Named = None,
    *,
    base: Named = None,
    model: str | os.PathLike[str] | None = None,
    rule_files: Iterable[str | os.PathLike[str]] = (),
    ops: Iterable[str] = (),
    rules: Iterable[str] = (),
    architectures: Iterable[str] = (),
    options: Mapping[str, str] | None = None,
    where: str = "",
    seconds: float | None = None,
    settings: str | os.PathLike[str] | None = None,
    watcher: Watcher = lambda *_: None,
) -> Check:
    """Checks a ggml tree, an archive of one or `file.py:name`; with no target, our own kernels.

    With a `base`, a path or a git revision, only what is new since then counts. Empty `ops`,
    `rules` and `architectures` mean those of kernspec.toml, or of the file `settings`, or else the
    defaults. `options` are the tree's CMake options. Raises `InputError` for bad input.
    """
    head, own = open_target(target), settings_for(target, settings)
    if files := list(rule_files):
        from kernspec.loading import rules_in

        head.rules = (*head.rules, *(rule for each in files for rule in rules_in(each)))
    if model is not None:
        from kernspec.models import ATTENTION, read_model

        ops, where = ops or [ATTENTION], conjunction(read_model(model).condition, where)
    request = request_for(head, own, ops, rules, architectures, options, where, seconds)
    version = None if base is None else open_base(base, target)
    targets = [version.target, head] if version else [head]
    run = partial(checked, targets, watcher)
    outcome = with_acceptances(run(request), own.accepted, head, request, run)
    limits = {f"where ({op})": text for op, text in own.domain.items() if op in request.where}
    domain = outcome.domain | limits | ({"where": where} if where else {})
    notes = (*outcome.notes, *([version.remark] if version and version.remark else ()))
    statements = {each.name: each.statement for each in request.rules}
    base_name = version and version.name
    return evolve(outcome, domain=domain, base=base_name, notes=notes, rules=statements)


def checked(targets: Sequence[Target], watcher: Watcher, request: Request) -> Check:
    by_op = (Regressing if targets[1:] else Checking)(targets, request).run(watcher)
    outcome = merge([part for parts in by_op.values() for part in parts])
    touched = {each.op for each in outcome.results}
    untouched = tuple(op for op in request.where if op not in touched) if targets[1:] else ()
    return evolve(outcome, untouched=untouched)


class Checking(Analysis[Check]):
    def rules_of(self, op: str) -> list[Rule]:
        return [rule for rule in self.request.rules if rule.speaks_of(op)]

    def of(self, backends: Sequence[Backend], op: str, progress: Progress) -> Check:
        from kernspec.proofs.analysis import check_op

        where, lacks = self.request.where[op], self.targets[0].lacks
        return check_op(
            backends[0], op, self.rules_of(op), where, lacks, self.request.seconds_for(op), progress
        )

    def unknown(self, backends: Sequence[Backend], op: str, reason: str) -> Check:
        from kernspec.proofs.verdicts import Tally

        tally = Tally(op, backends[-1].architectures, backends[-1].file)
        tally.doubt(reason)
        results = (each for rule in self.rules_of(op) for each in tally.results(rule))
        return Check({}, (), tuple(evolve(r, new=True) if backends[1:] else r for r in results))


class Regressing(Checking):
    def of(self, backends: Sequence[Backend], op: str, progress: Progress) -> Check:
        from kernspec.proofs.comparison.regressions import Regressions, Versions
        from kernspec.proofs.comparison.sites import Sites

        progress("following both versions", 0.1)
        versions = Versions(backends[0], backends[1], Sites(*self.targets))
        regressions = Regressions(versions, op, self.rules_of(op), self.request.where[op])
        if not regressions.has_changed:
            return Check({}, (), ())
        return regressions.check(self.at_base(backends[0], op, progress), progress)

    def at_base(self, backend: Backend, op: str, progress: Progress) -> Check:
        if op not in self.targets[0].ops:
            return Check({}, (), ())
        plain = Checking(self.targets[:1], evolve(self.request, cards=backend.architectures))
        (outcome,) = plain.stored(op) or [plain.with_needs([backend], True, op, progress)]
        return outcome


def merge(parts: Sequence[Check]) -> Check:
    """One result for each cause, whichever builds it was found in."""
    results: dict[object, Result] = {}
    for result in (result for part in parts for result in part.results):
        key = (result.rule, result.op, result.verdict, result.cause, result.change)
        if earlier := results.get(key):
            better = min(earlier, result, key=rarity)
            results[key] = evolve(better, archs=earlier.archs + result.archs)
        else:
            results[key] = result
    domain = {name: text for part in parts for name, text in part.domain.items()}
    assumptions = dict.fromkeys(each for part in parts for each in part.assumptions)
    return Check(domain, tuple(assumptions), tuple(sorted(results.values(), key=rank)))


def rank(result: Result) -> tuple[object, ...]:
    rule = [*RULES, result.rule].index(result.rule)
    return VERDICTS.index(result.verdict), rarity(result), rule, result.file or "", result.line or 0


def rarity(result: Result) -> tuple[int, ...]:
    """Least for findings that a user is most likely to meet: on any card, with small tensors."""
    if result.verdict != "violated" or result.witness is None:
        return ()
    values = max((math.prod(each.ne) for each in result.witness.tensors), default=1)
    return len(result.witness.needs), not result.has_contract, max(values.bit_length() - 20, 0) // 4
