"""From what a user names to a target, and to the ops, rules and cards that are asked of it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from kernspec.jobs import Request
from kernspec.proofs.targets import Cards, Target
from kernspec.settings import PYTHON_TARGET, Settings, settings_for
from kernspec.spec.architectures import DEFAULT_ARCHITECTURES, architecture_named
from kernspec.spec.errors import InputError, known
from kernspec.spec.rules import NAMES, SCOPES, Rule, rules_named
from kernspec.spec.where import Where

if TYPE_CHECKING:
    from kernspec.impl.dispatch.declaration import Dispatcher

# With no op named, each of many gets so long, but for those whose proofs are known to end.
MANY_OPS, SURVEY_SECONDS, UNHURRIED = 10, 20.0, ("FLASH_ATTN_EXT",)
Named = str | os.PathLike[str] | Target | None


def open_target(named: Named) -> Target:
    """A ggml tree or a source archive of one; for None, our own kernels."""
    if isinstance(named, Target):
        return named
    if named is None:
        from kernspec.proofs.plans.target import PlanTarget

        return PlanTarget(dispatchers_named(None), "own")
    if is_python(named):
        from kernspec.loading import python_target

        return python_target(named)
    from kernspec.proofs.ggml.target import TreeTarget
    from kernspec.proofs.ggml.tree import open_tree

    return TreeTarget(open_tree(Path(named)))


def is_python(named: str | os.PathLike[str]) -> bool:
    return PYTHON_TARGET.fullmatch(os.fspath(named)) is not None


def dispatchers_named(named: str | os.PathLike[str] | None) -> tuple["Dispatcher", ...]:
    from kernspec.impl.dispatch.own import DISPATCHERS
    from kernspec.loading import loaded

    return DISPATCHERS if named is None else loaded(named).dispatchers


def request_options(target: Named, options: Mapping[str, str] | None) -> dict[str, str]:
    return settings_for(target).options | dict(options or {})


class Version(NamedTuple):
    name: str
    target: Target
    remark: str = ""  # why it may not be what the user meant


def open_base(named: Named, checkout: Named) -> Version:
    """A path, or else a revision of the repository that holds `checkout`."""
    if named is None or isinstance(named, Target):
        return Version("the base", open_target(named))
    if checkout is None or isinstance(checkout, Target):
        raise InputError("--base needs a TARGET, such as . for the checkout that you are in")
    if is_python(named) or is_python(checkout):
        from kernspec.loading import at_revision

        own = named if is_python(named) else at_revision(checkout, os.fspath(named))
        return Version(os.fspath(named), open_target(own))
    from kernspec.proofs.ggml.revisions import open_version
    from kernspec.proofs.ggml.target import TreeTarget

    tree, remark = open_version(os.fspath(named), Path(checkout))
    return Version(os.fspath(named), TreeTarget(tree), remark)


def checkout_of(*versions: Named) -> Path:
    """The first that is a folder or a Python file, or else the current one."""
    paths = (Path(each) for each in versions if isinstance(each, str | os.PathLike))
    return next((p for p in paths if is_python(p) or os.path.isdir(p)), Path())  # noqa: PTH112


def request_for(
    target: Target,
    settings: Settings,
    ops: Iterable[str],
    rules: Iterable[str],
    architectures: Iterable[str],
    options: Mapping[str, str] | None,
    where: str,
    seconds: float | None = None,
    scope: str | None = None,
) -> Request:
    """What is named takes the place of the settings, but for options and `where`, which add."""
    for name in (*settings.policies, *(each.rule for each in settings.accepted)):
        try:
            rules_named([name], target.rules)
        except InputError as error:
            raise InputError(f"{settings.path}: {error}") from error
    cards = cards_named(list(architectures) or settings.architectures)
    chosen = rules_for(target, named := list(rules), scope or settings.scope)
    policies = rules_named(settings.policies, target.rules) if settings.policies else ()
    chosen += (each for each in policies if not named and each not in chosen)
    for op, text in settings.domain.items():
        ops_for(target, [op], chosen, text)
    wanted = ops_for(target, (asked := list(ops)) or settings.ops, chosen, where)
    conditions = {op: conjunction(settings.domain.get(op, ""), where) for op in wanted}
    is_survey = not (asked or settings.ops) and len(wanted) > MANY_OPS
    hurried = [op for op in wanted if seconds or (is_survey and op not in UNHURRIED)]
    limits = dict.fromkeys(hurried, seconds or SURVEY_SECONDS)
    if not seconds and all(each.scope == "host" for each in chosen):
        limits = {op: each * len(target.ops[op]) for op, each in limits.items()}
    options = settings.options | dict(options or {})
    return Request(cards, options, conditions, tuple(chosen), limits)


def conjunction(*conditions: str) -> str:
    given = [each for each in conditions if each.strip()]
    return " and ".join(f"({each})" if given[1:] else each for each in given)


def cards_named(names: Iterable[str]) -> Cards:
    return tuple(dict.fromkeys(map(architecture_named, names))) or DEFAULT_ARCHITECTURES


def rules_for(target: Target, names: Iterable[str], scope: str | None = None) -> list[Rule]:
    """Those named, or else the default ones that can be decided on this target.

    A named rule that the host's trace cannot decide is left to the kernel scope, if it has one.
    """
    names = list(names)
    chosen = rules_named(
        names, target.rules, SCOPES[known("scope", scope, SCOPES)] if scope else ()
    )
    for name in (known("rule", name, [*NAMES, *(r.name for r in target.rules)]) for name in names):
        if all(each.name != name for each in chosen):
            raise InputError(f"{name} has no rule in the {scope} scope")

    def in_place_of(rule: Rule) -> list[Rule]:
        if not target.lacks.keys() & rule.needs:
            return [rule]
        goes_inside = target.has_kernel_scope and scope != "host"
        inside = rules_named([rule.name], target.rules, ["kernel"]) if goes_inside else []
        return (inside or [rule]) if names else []

    return list(dict.fromkeys(each for rule in chosen for each in in_place_of(rule)))


def ops_for(target: Target, named: Iterable[str], rules: Sequence[Rule], where: str) -> list[str]:
    """Of those named, or else of all: the ops that a rule and `where` can speak of."""
    forms = target.ops
    chosen = [known("op", name, forms) for name in dict.fromkeys(named)]
    conditions = {op: [Where(where, form) for form in forms[op]] for op in chosen or forms}
    fitting = [op for op, each in conditions.items() if not all(w.strangers for w in each)]
    for op in (op for op in chosen or ([] if fitting else forms) if op not in fitting):
        known("field", conditions[op][0].strangers[0], conditions[op][0].kinds)
    return [op for op in fitting if any(rule.speaks_of(op) for rule in rules)]
