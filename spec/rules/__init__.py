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


def rules_named(names: Iterable[str]) -> list[Rule]:
    """The default rules, if no name is given."""
    wanted = {known("rule", name, RULES) for name in names}
    return [
        each for each in RULES.values() if (each.name in wanted if wanted else each.on_by_default)
    ]


__all__ = ["RULES", "Claim", "Rule", "rule", "rules_named"]
