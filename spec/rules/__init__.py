"""The rules, by name."""

from collections.abc import Iterable

from kernspec.spec.errors import known
from kernspec.spec.rules import attention, dispatch, layouts
from kernspec.spec.rules.vocabulary import Claim, Rule, rule

RULES = {
    each.name: each
    for module in (dispatch, attention, layouts)
    for each in vars(module).values()
    if isinstance(each, Rule)
}


def rules_named(names: Iterable[str], more: Iterable[Rule] = ()) -> list[Rule]:
    """The default rules, if no name is given. `more` are a user's."""
    rules = RULES | {each.name: each for each in more}
    wanted = {known("rule", name, rules) for name in names}
    return [
        each
        for each in rules.values()
        if each.name in wanted or (each.on_by_default and not wanted)
    ]


__all__ = ["RULES", "Claim", "Rule", "rule", "rules_named"]
