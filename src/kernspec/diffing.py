"""`diff`: what a change reroutes, and a proof that it reroutes nothing else."""

import os
from collections.abc import Iterable, Mapping, Sequence

from attrs import evolve

from kernspec.impl.workers import Progress, Watcher
from kernspec.jobs import Analysis
from kernspec.proofs.results import Change, Difference, Doubt
from kernspec.proofs.targets import Backend
from kernspec.settings import settings_for
from kernspec.targets import Named, checkout_of, open_base, request_for


def diff(
    base: Named,
    head: Named,
    *,
    ops: Iterable[str] = (),
    architectures: Iterable[str] = (),
    options: Mapping[str, str] | None = None,
    where: str = "",
    seconds: float | None = None,
    settings: str | os.PathLike[str] | None = None,
    watcher: Watcher = lambda *_: None,
) -> Difference:
    """The regions of inputs whose support, route, kernel instances or scratch differ.

    Each version is a path, or a revision of the repository that holds the other or the current
    folder. The other arguments are those of `check`.
    """
    checkout = checkout_of(head, base)
    old, new = (open_base(each, checkout).target for each in (base, head))
    request = request_for(
        new, settings_for(checkout, settings), ops, (), architectures, options, where, seconds
    )
    by_op = Diffing([old, new], evolve(request, rules=())).run(watcher)
    parts = [part for each in by_op.values() for part in each]
    changes: dict[object, Change] = {}
    for change in (each for part in parts for each in part.changes):
        earlier = changes.setdefault(
            key := (change.op, change.before, change.after, change.when), change
        )
        changes[key] = evolve(earlier, archs=tuple(dict.fromkeys(earlier.archs + change.archs)))
    cards = tuple(card.name for card in request.cards)
    gone = (op for op in old.ops if op not in new.ops and not list(ops))
    doubts = [each for part in parts for each in part.unknown]
    doubts += (Doubt(op, cards, "the later version cannot build it") for op in gone)
    return Difference(tuple(changes.values()), tuple(dict.fromkeys(doubts)))


class Diffing(Analysis[Difference]):
    def of(self, backends: Sequence[Backend], op: str, progress: Progress) -> Difference:
        from kernspec.proofs.comparison.changes import difference_of

        progress("comparing", 0.1)
        return difference_of(backends[0], backends[1], op, self.request.where[op])

    def unknown(self, backends: Sequence[Backend], op: str, reason: str) -> Difference:
        return Difference(
            (), (Doubt(op, tuple(c.name for c in backends[1].architectures), reason),)
        )
