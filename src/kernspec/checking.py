"""`check`: proves rules on a target, or finds inputs that break them."""

import gc
import math
import os
import pickle
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from attrs import evolve, frozen

from kernspec.impl import cache
from kernspec.impl.identity import code_digest
from kernspec.impl.workers import Progress, Watcher, run_all
from kernspec.proofs.results import VERDICTS, Check, Result
from kernspec.proofs.targets import Cards, Target
from kernspec.spec.rules import RULES, Rule
from kernspec.targets import Named, cards_named, open_target, ops_for, rules_for


@frozen
class Job:
    """What is checked on one group of cards."""

    target: Target
    cards: Cards
    rules: tuple[Rule, ...]
    options: dict[str, str]
    where: str

    def key(self, op: str) -> str | None:
        asked = (self.cards, [each.name for each in self.rules], self.options, self.where, op)
        return self.target.digest and cache.digest(code_digest(), self.target.digest, repr(asked))

    def stored(self, op: str) -> bytes | None:
        key = self.key(op)
        return cache.lookup("checks", key) if key else None


def check(
    target: Named = None,
    *,
    ops: Iterable[str] = (),
    rules: Iterable[str] = (),
    architectures: Iterable[str] = (),
    options: Mapping[str, str] | None = None,
    where: str = "",
    watcher: Watcher = lambda *_: None,
) -> Check:
    """Checks a ggml tree or a source archive of one; with no target, our own kernels.

    Empty `ops`, `rules` and `architectures` mean the defaults. `options` are the tree's CMake
    options. Raises `InputError` for bad input.
    """
    cards, opened = cards_named(architectures), open_target(target)
    chosen = tuple(rules_for(opened, rules))
    wanted = ops_for(opened, ops, chosen, where)
    jobs = {
        name: Job(opened, group, chosen, dict(options or {}), where)
        for name, group in opened.groups(cards).items()
    }
    stored = {(op, name): job.stored(op) for op in wanted for name, job in jobs.items()}
    workers = max(len(os.sched_getaffinity(0)) // len(jobs), 1)
    missing = {name: [op for op in wanted if stored[op, name] is None] for name in jobs}
    analyses = {n: partial(analyse, jobs[n], missing[n], workers) for n in jobs if missing[n]}
    for name, found in run_all(analyses, watcher).items():
        stored |= {(op, name): packed for op, packed in found.items()}
    merged = merge([part for each in stored.values() if each for part in pickle.loads(each)])
    return evolve(merged, domain={**merged.domain, **({"where": where} if where else {})})


def analyse(job: Job, ops: Sequence[str], workers: int, progress: Progress) -> dict[str, bytes]:
    from kernspec.proofs.survey import check_ops

    gc.disable()  # terms live as long as the process, so looking for garbage only costs time
    progress("configuring", 0.0)
    builds = [
        check_ops(backend, ops, job.rules, job.where, job.target.lacks, workers, progress)
        for backend in job.target.backends(job.cards, job.options, workers)
    ]
    progress("done", 1.0)
    packed = {op: pickle.dumps([each[op] for each in builds]) for op in ops}
    for op in ops:
        if key := job.key(op):
            cache.store("checks", key, packed[op])
    return packed


def merge(parts: Sequence[Check]) -> Check:
    """One result for each cause, whichever builds it was found in."""
    results: dict[object, Result] = {}
    for result in (result for part in parts for result in part.results):
        key = (result.rule, result.op, result.verdict, result.cause)
        if earlier := results.get(key):
            better = min(earlier, result, key=rarity)
            results[key] = evolve(better, archs=earlier.archs + result.archs)
        else:
            results[key] = result
    ordered = sorted(
        results.values(),
        key=lambda each: (
            VERDICTS.index(each.verdict),
            rarity(each),
            list(RULES).index(each.rule),
            each.file or "",
            each.line or 0,
        ),
    )
    domain = {name: text for part in parts for name, text in part.domain.items()}
    assumptions = dict.fromkeys(each for part in parts for each in part.assumptions)
    return Check(domain, tuple(assumptions), tuple(ordered))


def rarity(result: Result) -> tuple[int, ...]:
    """Least for findings that a user is most likely to meet: on any card, with small tensors."""
    if result.verdict != "violated" or result.witness is None:
        return ()
    values = max((math.prod(each.ne) for each in result.witness.tensors), default=1)
    return len(result.witness.needs), not result.has_contract, max(values.bit_length() - 20, 0) // 4
