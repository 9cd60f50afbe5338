"""Runs an analysis for each op and group of cards, and keeps what it finds.

A result is stored under the contents of just those files that its op was compiled from.
"""

import gc
import math
import os
import pickle
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Generic, TypeVar

from attrs import evolve, field, frozen

from kernspec.impl import cache
from kernspec.impl.identity import code_digest
from kernspec.impl.workers import Progress, Watcher, run_all
from kernspec.proofs.results import OUT_OF_TIME
from kernspec.proofs.targets import EVERYTHING, Backend, Cards, Needs, Target
from kernspec.spec.errors import InputError
from kernspec.spec.rules import RULES, Rule

Outcome = TypeVar("Outcome")
MOST_NEEDS = 4  # sets of files that are remembered for one op


@frozen
class Request:
    cards: Cards
    options: Mapping[str, str]
    where: Mapping[str, str]  # for each op that is asked about
    rules: tuple[Rule, ...] = ()
    seconds: Mapping[str, float] = field(factory=dict)  # for the ops that have a limit
    fixed: tuple[Mapping[str, int], ...] = ()  # geometries, for grids of runs

    def seconds_for(self, op: str) -> float:
        return self.seconds.get(op, math.inf)


class Analysis(ABC, Generic[Outcome]):
    """Of one target, or of a base and a head."""

    def __init__(self, targets: Sequence[Target], request: Request) -> None:
        self.targets, self.request = targets, request

    @abstractmethod
    def of(self, backends: Sequence[Backend], op: str, progress: Progress) -> Outcome: ...

    @abstractmethod
    def unknown(self, backends: Sequence[Backend], op: str, reason: str) -> Outcome: ...

    def run(self, watcher: Watcher) -> dict[str, list[Outcome]]:
        """By op, for each build. Ops that no file of a change can reach are left out."""
        groups = {
            name: type(self)(self.targets, evolve(self.request, cards=cards))
            for name, cards in self.targets[-1].groups(self.request.cards).items()
        }
        found = {
            (op, name): group.stored(op)
            for op in self.request.where
            for name, group in groups.items()
            if not group.is_untouched(op)
        }
        missing: dict[str, list[str]] = {}
        for op, name in (key for key, outcomes in found.items() if outcomes is None):
            missing.setdefault(name, []).append(op)
        workers = max(len(os.sched_getaffinity(0)) // max(len(missing), 1), 1)
        # Groups begin at opposite ends, so that the later one at an op finds the other's answers.
        jobs = {
            name: partial(groups[name].work, ops[:: -1 if at % 2 else 1], workers)
            for at, (name, ops) in enumerate(missing.items())
        }
        for name, done in run_all(jobs, watcher).items():
            found |= {(op, name): outcomes for op, outcomes in done.items()}
        by_op: dict[str, list[Outcome]] = {}
        for (op, _), outcomes in found.items():
            by_op.setdefault(op, []).extend(outcomes or ())
        return by_op

    def work(
        self, ops: Sequence[str], workers: int, progress: Progress
    ) -> dict[str, list[Outcome]]:
        from kernspec.proofs.survey import for_each_op

        gc.disable()  # terms live as long as the process, so looking for garbage only costs time
        progress("configuring", 0.0)
        cards, options = self.request.cards, self.request.options
        builds = [list(each.backends(cards, options, workers)) for each in self.targets]
        if len({tuple(backend.architectures for backend in each) for each in builds}) > 1:
            raise InputError("the two versions build these cards in other groups: name one --arch")
        outcomes: dict[str, list[Outcome]] = {op: [] for op in ops}
        for backends in zip(*builds, strict=True):
            work = partial(self.with_needs, backends, not builds[0][1:])
            seconds = {op: len(backends) * self.request.seconds_for(op) for op in ops}
            for op, each in for_each_op(backends, seconds, work, workers, progress).items():
                outcome = self.unknown(backends, op, each) if isinstance(each, str) else each
                outcomes[op].append(outcome)
                if each == OUT_OF_TIME and not builds[0][1:]:
                    self.store(op, frozenset([EVERYTHING]), outcome)
        progress("done", 1.0)
        return outcomes

    def with_needs(
        self, backends: Sequence[Backend], is_only_build: bool, op: str, progress: Progress
    ) -> Outcome:
        outcome = self.of(backends, op, progress)
        if is_only_build:
            self.store(op, frozenset().union(*(each.needs() for each in backends)), outcome)
        return outcome

    def key(self, op: str, *more: object) -> str:
        request = self.request
        is_inside = any(rule.scope == "kernel" for rule in request.rules)  # which needs more files
        asked = (request.cards, request.options, is_inside, op, *more)
        return cache.digest(code_digest(), repr(asked))

    def outcome_key(self, op: str, needs: Needs) -> str | None:
        prints = [each.fingerprint(needs) for each in self.targets]
        rules = [(each.name, each.scope) for each in self.request.rules]
        asked = (type(self).__name__, rules, self.request.where[op])
        is_known = all(prints) and all(each in RULES for each in self.request.rules)
        return (
            self.key(op, asked, prints, self.request.seconds_for(op), self.request.fixed)
            if is_known
            else None
        )

    def known_needs(self, op: str) -> list[Needs]:
        packed = cache.lookup("needs", self.key(op))
        return pickle.loads(packed) if packed else []

    def store(self, op: str, needs: Needs, outcome: Outcome) -> None:
        if key := self.outcome_key(op, needs):
            cache.store("checks", key, pickle.dumps([outcome]))
            known = [needs, *(each for each in self.known_needs(op) if each != needs)]
            cache.store("needs", self.key(op), pickle.dumps(known[:MOST_NEEDS]))
            for target in self.targets:
                asked = self.key(op, self.request.where[op], target.fingerprint(needs))
                cache.store("sufficient", asked, b"yes")

    def stored(self, op: str) -> list[Outcome] | None:
        keys = (self.outcome_key(op, needs) for needs in self.known_needs(op))
        packed = next(filter(None, (cache.lookup("checks", key) for key in keys if key)), None)
        return pickle.loads(packed) if packed else None

    def is_untouched(self, op: str) -> bool:
        """Whether two versions are alike in every file that the op needs."""
        base, *others = self.targets
        if not (others and base.digest):
            return False
        return base.digest == others[0].digest or any(self.shared_prints(op))

    def shared_prints(self, op: str) -> Iterator[bool]:
        for needs in self.known_needs(op):
            old, new = (each.fingerprint(needs) for each in self.targets)
            asked = self.key(op, self.request.where[op], old)
            yield old == new and cache.lookup("sufficient", asked) is not None
