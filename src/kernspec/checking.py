"""`check`: proves rules on a target, or finds inputs that break them, or that newly do."""

import math
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal, cast

from attrs import evolve

from kernspec.accepting import with_acceptances
from kernspec.impl.workers import Progress, Watcher
from kernspec.jobs import Analysis, Request
from kernspec.proofs.results import NO_DEVICE_CODE, VERDICTS, Check, Result
from kernspec.proofs.targets import Backend, Target
from kernspec.settings import settings_for
from kernspec.spec.rules import NAMES, Rule
from kernspec.spec.trace import Footprint
from kernspec.targets import Named, conjunction, open_base, open_target, request_for

if TYPE_CHECKING:
    from kernspec.proofs.inside.analysis import Inside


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
    scope: Literal["host", "kernel", "both"] | None = None,
    seconds: float | None = None,
    settings: str | os.PathLike[str] | None = None,
    watcher: Watcher = lambda *_: None,
) -> Check:
    """Checks a ggml tree, an archive of one or `file.py:name`; with no target, our own kernels.

    With a `base`, a path or a git revision, only what is new since then counts. Empty `ops`,
    `rules` and `architectures` mean those of kernspec.toml, or of the file `settings`, or else the
    defaults. `options` are the tree's CMake options. With no `scope` it is the host's, but for a
    named rule that has only the kernel scope. Raises `InputError` for bad input.
    """
    head, own = open_target(target), settings_for(target, settings)
    if files := list(rule_files):
        from kernspec.loading import rules_in

        head.rules = (*head.rules, *(rule for each in files for rule in rules_in(each)))
    if model is not None:
        from kernspec.models import ATTENTION, read_model

        ops, where = ops or [ATTENTION], conjunction(read_model(model).condition, where)
    request = request_for(head, own, ops, rules, architectures, options, where, seconds, scope)
    version = None if base is None else open_base(base, target)
    targets = [version.target, head] if version else [head]
    run = partial(checked, targets, watcher)
    outcome = with_acceptances(run(request), own.accepted, head, request, run)
    limits = {f"where ({op})": text for op, text in own.domain.items() if op in request.where}
    domain = outcome.domain | limits | ({"where": where} if where else {})
    notes = (*outcome.notes, *([version.remark] if version and version.remark else ()))
    statements = {
        rule.name: " ".join(each.statement for each in request.rules if each.name == rule.name)
        for rule in request.rules
    }
    base_name = version and version.name
    return evolve(outcome, domain=domain, base=base_name, notes=notes, rules=statements)


def checked(targets: Sequence[Target], watcher: Watcher, request: Request) -> Check:
    """Rules that are decided in different ways have their own time and their own stored results."""
    by_op: dict[str, list[Check]] = {}
    way_of = partial(way_to_decide, has_base=bool(targets[1:]))
    for scope, has_footprints in dict.fromkeys(map(way_of, request.rules)):
        rules = tuple(each for each in request.rules if way_of(each) == (scope, has_footprints))
        where = {op: w for op, w in request.where.items() if any(r.speaks_of(op) for r in rules)}
        cards = len(request.cards) if scope == "kernel" else 1
        seconds = {op: each * cards for op, each in request.seconds.items()}
        analysis = Footprints if has_footprints else Regressing if targets[1:] else Checking
        own = evolve(request, rules=rules, where=where, seconds=seconds)
        for op, parts in analysis(targets, own).run(watcher).items():
            by_op.setdefault(op, []).extend(parts)
    outcome = merge([part for parts in by_op.values() for part in parts])
    touched = {each.op for each in outcome.results}
    untouched = tuple(op for op in request.where if op not in touched) if targets[1:] else ()
    return evolve(outcome, untouched=untouched)


def way_to_decide(rule: Rule, has_base: bool) -> tuple[str, bool]:
    """Its scope, and whether it goes with the rules about footprints."""
    return rule.scope, Footprint in rule.needs or (rule.scope == "kernel" and not has_base)


class Checking(Analysis[Check]):
    def of(self, backends: Sequence[Backend], op: str, progress: Progress) -> Check:
        if self.request.rules[0].scope == "host":
            return self.in_scope(backends, op, progress)
        inside = [own for each in backends if (own := each.inside())]
        if len(inside) < len(backends):
            return self.unknown(backends, op, NO_DEVICE_CODE)
        return self.in_scope(inside, op, progress)

    def rules_of(self, op: str) -> list[Rule]:
        return [rule for rule in self.request.rules if rule.speaks_of(op)]

    def in_scope(self, backends: Sequence[Backend], op: str, progress: Progress) -> Check:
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
    def in_scope(self, backends: Sequence[Backend], op: str, progress: Progress) -> Check:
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


class Footprints(Checking):
    """With no base, the kernel scope's other rules share its traces."""

    def in_scope(self, backends: Sequence[Backend], op: str, progress: Progress) -> Check:
        from kernspec.proofs.analysis import check_op
        from kernspec.proofs.comparison.sites import Sites
        from kernspec.proofs.inside.analysis import check_footprints, footprints_since

        *base, head = inside = cast("Sequence[Inside]", backends)
        where, seconds = self.request.where[op], self.request.seconds_for(op)
        own = [rule for rule in self.rules_of(op) if Footprint in rule.needs]
        for each in inside if own else ():
            each.code.follow_arguments()
            each.prepare_for(own)
        if base:
            sites = Sites(*self.targets)
            return footprints_since(base[0], head, sites, op, own, where, seconds, progress)
        began, parts = time.monotonic(), []
        if others := [rule for rule in self.rules_of(op) if rule not in own]:
            parts.append(check_op(head, op, others, where, {}, seconds, progress))
        if own:
            left = max(began + seconds - time.monotonic(), seconds / 4)
            parts.append(check_footprints(head, op, own, where, left, progress)[0])
        return merge(parts)


def merge(parts: Sequence[Check]) -> Check:
    """One result for each cause, whichever builds it was found in."""
    results: dict[object, Result] = {}
    for result in (result for part in parts for result in part.results):
        key = (result.rule, result.scope, result.op, result.verdict, result.cause, result.change)
        if earlier := results.get(key):
            better = min(earlier, result, key=rarity)
            results[key] = evolve(better, archs=earlier.archs + result.archs)
        else:
            results[key] = result
    domain = {name: text for part in parts for name, text in part.domain.items()}
    assumptions = dict.fromkeys(each for part in parts for each in part.assumptions)
    return Check(domain, tuple(assumptions), tuple(sorted(results.values(), key=rank)))


def rank(result: Result) -> tuple[object, ...]:
    rule = [*NAMES, result.rule].index(result.rule)
    return VERDICTS.index(result.verdict), rarity(result), rule, result.file or "", result.line or 0


def rarity(result: Result) -> tuple[int, ...]:
    """Least for findings that a user is most likely to meet: on any card, with small tensors."""
    if result.verdict != "violated" or result.witness is None:
        return ()
    values = max((math.prod(each.ne) for each in result.witness.tensors), default=1)
    return len(result.witness.needs), not result.has_contract, max(values.bit_length() - 20, 0) // 4
