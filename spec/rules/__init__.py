"""The rules, by name."""

from collections.abc import Collection, Iterable

from kernspec.spec.errors import known
from kernspec.spec.rules import attention, dispatch, kernels, layouts
from kernspec.spec.rules.vocabulary import Claim, Rule, Scope, rule

RULES = tuple(
    each
    for module in (dispatch, attention, layouts, kernels)
    for each in vars(module).values()
    if isinstance(each, Rule)
)
NAMES = tuple(dict.fromkeys(each.name for each in RULES))  # some have a rule in each scope
SCOPES: dict[str, tuple[Scope, ...]] = {
    "host": ("host",),
    "kernel": ("kernel",),
    "both": ("host", "kernel"),
}


def rules_named(
    names: Iterable[str], more: Iterable[Rule] = (), scopes: Collection[Scope] = ()
) -> list[Rule]:
    """The default rules, if no name is given. `more` are a user's.

    With no `scopes` it is the host's, but for a name that only device code has a rule for.
    """
    rules = (*RULES, *more)
    wanted = {known("rule", name, dict.fromkeys(each.name for each in rules)) for name in names}
    elsewhere = set() if scopes else wanted - {r.name for r in rules if r.scope == "host"}
    return [
        each
        for each in rules
        if each.name in wanted or (each.on_by_default and not wanted)
        if each.scope in (scopes or ["host"]) or each.name in elsewhere
    ]


__all__ = ["NAMES", "RULES", "SCOPES", "Claim", "Rule", "Scope", "rule", "rules_named"]
