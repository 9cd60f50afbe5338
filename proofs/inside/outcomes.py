"""What proofs have come to, for each rule, family of kernels and card."""

from collections.abc import Collection
from typing import NamedTuple

from attrs import define, field

from kernspec.spec.terms import Bool
from kernspec.spec.trace import Location, Trace

Line = tuple[str, int]  # with its file


def line_of(at: Location | None) -> Line | None:
    return at and (at.file, at.line)


class Lead(NamedTuple):
    """A condition on the inputs of a trace, under which a run may break a rule at a line."""

    trace: Trace
    condition: Bool
    rule: str
    line: Line | None
    tries: int


class Failure(NamedTuple):
    at: Location | None
    reason: str
    leads: tuple[Lead, ...] = ()


@define
class Outcome:
    """Of one rule for the instances of one template on one card."""

    origin: Location | None = None
    proved: set[str] = field(factory=set)  # at the launches that were tried
    failures: dict[str, Failure] = field(factory=dict)
    is_given_up: bool = False  # so that some instances were not tried
    faulty: set[Line] = field(factory=set)  # where a run has broken the rule; no proof covers them

    def reopen(self, faulty: Collection[Line]) -> bool:
        """Forgets the failures that new faults may explain, so that proofs can go on past them."""
        files = {file for file, _ in set(faulty) - self.faulty}
        self.faulty.update(faulty)
        left = {name: e for name, e in self.failures.items() if not (e.at and e.at.file in files)}
        has_changed, self.failures = len(left) < len(self.failures), left
        self.is_given_up &= not has_changed
        return has_changed

    def has_no_proof(self, instance: str) -> bool:
        return self.is_given_up or instance in self.failures


Outcomes = dict[tuple[str, str, int], Outcome]  # by rule, family and card
