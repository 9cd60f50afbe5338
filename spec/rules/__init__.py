"""The rules, by name."""

from kernspec.spec.rules import attention, dispatch
from kernspec.spec.rules.vocabulary import Claim, Rule, rule

RULES = {
    each.name: each
    for module in (dispatch, attention)
    for each in vars(module).values()
    if isinstance(each, Rule)
}

__all__ = ["RULES", "Claim", "Rule", "rule"]
