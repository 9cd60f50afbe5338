"""From what a user names to a target, and to the ops, rules and cards that are asked of it."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from kernspec.proofs.targets import Cards, Target
from kernspec.spec.architectures import DEFAULT_ARCHITECTURES, architecture_named
from kernspec.spec.errors import known
from kernspec.spec.rules import Rule, rules_named
from kernspec.spec.where import Where

Named = str | os.PathLike[str] | Target | None


def open_target(named: Named) -> Target:
    """A ggml tree or a source archive of one; for None, our own kernels."""
    if isinstance(named, Target):
        return named
    if named is None:
        from kernspec.impl.dispatch.own import DISPATCHERS
        from kernspec.proofs.plans.target import PlanTarget

        return PlanTarget(DISPATCHERS, "own")
    from kernspec.proofs.ggml.target import TreeTarget

    return TreeTarget(Path(named))


def cards_named(names: Iterable[str]) -> Cards:
    return tuple(dict.fromkeys(map(architecture_named, names))) or DEFAULT_ARCHITECTURES


def rules_for(target: Target, names: Iterable[str]) -> list[Rule]:
    """Those named, or else the default ones that can be decided on this target."""
    names = list(names)
    return [each for each in rules_named(names) if names or not target.lacks.keys() & each.needs]


def ops_for(target: Target, named: Iterable[str], rules: Sequence[Rule], where: str) -> list[str]:
    """Of those named, or else of all: the ops that a rule and `where` can speak of."""
    forms = target.ops
    chosen = [known("op", name, forms) for name in dict.fromkeys(named)]
    conditions = {op: [Where(where, form) for form in forms[op]] for op in chosen or forms}
    fitting = [op for op, each in conditions.items() if not all(w.strangers for w in each)]
    for op in (op for op in chosen or ([] if fitting else forms) if op not in fitting):
        known("field", conditions[op][0].strangers[0], conditions[op][0].kinds)
    return [op for op in fitting if any(rule.speaks_of(op) for rule in rules)]
