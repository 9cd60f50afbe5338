"""What a rule is made of."""

from collections.abc import Callable, Iterator, Mapping
from typing import Literal

from attrs import frozen

from kernspec.spec.sizes import size_in_words
from kernspec.spec.terms import Bool, Int
from kernspec.spec.trace import Event, Trace


@frozen(eq=False)
class Claim:
    """Whenever the event `at` happens and `premise` is true, `holds` is true."""

    holds: Bool
    at: Event
    otherwise: str = ""  # what a person is told when it fails; `{name}` stands for a value
    values: Mapping[str, Int | str] | None = None  # a name that ends in `bytes` is shown as a size
    premise: Bool = True

    @property
    def message(self) -> str:
        """For a claim of a concrete trace."""
        values = (self.values or {}).items()
        sizes = {
            n: size_in_words(x) for n, x in values if n.endswith("bytes") and isinstance(x, int)
        }
        return self.otherwise.format_map({**dict(values), **sizes})


Claims = Callable[[Trace], Iterator[Claim]]
Scope = Literal["host", "kernel"]  # the code up to each launch, or device code


@frozen
class Rule:
    name: str
    statement: str
    claims: Claims
    needs: tuple[type[Event], ...]  # it is unknown for a trace that may lack one of these
    on_by_default: bool
    finding_per: Literal["line", "function"]
    leaves_open: Claims | None  # what the rule allows, of which a proof gives an example
    ops: tuple[str, ...]  # that it speaks of; empty for all
    scope: Scope

    def speaks_of(self, op: str) -> bool:
        return not self.ops or op in self.ops


def rule(
    name: str,
    *,
    needs: tuple[type[Event], ...] = (),
    on_by_default: bool = True,
    finding_per: Literal["line", "function"] = "line",
    leaves_open: Claims | None = None,
    ops: tuple[str, ...] = (),
    scope: Scope = "host",
) -> Callable[[Claims], Rule]:
    """Makes a rule of a function that yields claims. Its docstring is the rule's statement."""

    def declare(claims: Claims) -> Rule:
        statement = " ".join((claims.__doc__ or "").split())
        return Rule(
            name, statement, claims, needs, on_by_default, finding_per, leaves_open, ops, scope
        )

    return declare
