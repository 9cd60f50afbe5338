"""`check`: proves rules on a target, or finds inputs that break them."""

import gc
import os
import pickle
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from attrs import evolve, frozen

from kernspec.impl import cache
from kernspec.impl.identity import code_digest
from kernspec.impl.workers import Progress, Watcher, run_all
from kernspec.proofs.ggml.tree import Tree, open_tree
from kernspec.proofs.results import VERDICTS, Check, Result
from kernspec.spec.architectures import DEFAULT_ARCHITECTURES, Architecture, architecture_named
from kernspec.spec.errors import known
from kernspec.spec.ops import OPS
from kernspec.spec.rules import RULES, rules_named
from kernspec.spec.where import Where

EXAMPLE = Path(__file__).with_name("example")


@frozen
class Job:
    """One op on one vendor's cards."""

    op: str
    architectures: tuple[Architecture, ...]
    rules: tuple[str, ...]
    options: dict[str, str]
    where: str


def check(
    target: str | os.PathLike[str] | None = None,
    *,
    ops: Iterable[str] = (),
    rules: Iterable[str] = (),
    architectures: Iterable[str] = (),
    options: Mapping[str, str] | None = None,
    where: str = "",
    watcher: Watcher = lambda *_: None,
) -> Check:
    """Checks a ggml tree or a source archive of one; with no target, the built-in example.

    Empty `ops`, `rules` and `architectures` mean the defaults. `options` are the tree's CMake
    options. Raises `InputError` for bad input.
    """
    chosen = tuple(rule.name for rule in rules_named(rules))
    cards = tuple(dict.fromkeys(map(architecture_named, architectures))) or DEFAULT_ARCHITECTURES
    jobs = {}
    for op in dict.fromkeys(known("op", name, OPS) for name in ops) or OPS:
        Where(where, OPS[op])
        for vendor in dict.fromkeys(card.vendor for card in cards):
            own = tuple(card for card in cards if card.vendor == vendor)
            jobs[f"{op} {vendor}"] = Job(op, own, chosen, dict(options or {}), where)
    tree = open_tree(EXAMPLE if target is None else Path(target))
    keys = {name: cache.digest(code_digest(), tree.digest, repr(job)) for name, job in jobs.items()}
    stored = {name: cache.lookup("checks", key) for name, key in keys.items()}
    cores = len(os.sched_getaffinity(0))
    wanted = {
        name: partial(analyse, tree, jobs[name], keys[name], max(cores // len(jobs), 1))
        for name in jobs
        if stored[name] is None
    }
    stored |= run_all(wanted, watcher)
    merged = merge([part for each in stored.values() if each for part in pickle.loads(each)])
    return evolve(merged, domain={**merged.domain, **({"where": where} if where else {})})


def analyse(tree: Tree, job: Job, key: str, workers: int, progress: Progress) -> bytes:
    from kernspec.proofs.ggml.analysis import Analysis
    from kernspec.proofs.ggml.build import configure
    from kernspec.proofs.ggml.compiled import Compiled
    from kernspec.proofs.ggml.subject import Subject

    gc.disable()  # terms live as long as the process, so looking for garbage only costs time
    progress("configuring", 0.0)
    where, rules = Where(job.where, OPS[job.op]), [RULES[name] for name in job.rules]
    parts = []
    for build in configure(tree, job.architectures, job.options):
        progress("compiling", 0.05)
        with Subject(Compiled(tree, build, workers), OPS[job.op], where) as subject:
            parts.append(Analysis(subject, rules, job.options, progress).run(where.parameters))
    progress("done", 1.0)
    cache.store("checks", key, packed := pickle.dumps(parts))
    return packed


def merge(parts: Sequence[Check]) -> Check:
    """One result for each cause, whichever builds it was found in."""
    results: dict[object, Result] = {}
    for result in (result for part in parts for result in part.results):
        key = (result.rule, result.op, result.verdict, result.cause)
        if earlier := results.get(key):
            better = result if needs_of(result) < needs_of(earlier) else earlier
            results[key] = evolve(better, archs=earlier.archs + result.archs)
        else:
            results[key] = result
    ordered = sorted(
        results.values(),
        key=lambda each: (
            VERDICTS.index(each.verdict),
            list(RULES).index(each.rule),
            needs_of(each),
            each.file or "",
            each.line or 0,
        ),
    )
    assumptions = dict.fromkeys(each for part in parts for each in part.assumptions)
    return Check(parts[0].domain, tuple(assumptions), tuple(ordered))


def needs_of(result: Result) -> int:
    return len(result.witness.needs) if result.witness else 0
