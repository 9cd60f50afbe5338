"""What a supervisor asks of a worker, and what comes of it."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from attrs import define, field

from kernspec.fuzzing.results import Failure
from kernspec.fuzzing.suspects import Suspect
from kernspec.proofs.solving.space import Point

# A worker's messages, besides the stages of a case.
READY, BEGUN, ENDED, SKIPPED, DONE, REFUSED, FAILED = (
    "ready",
    "begun",
    "ended",
    "skipped",
    "done",
    "refused",
    "failed",
)


class Batch(NamedTuple):
    number: int
    start: int  # the position of its first case that has not been run
    seconds: float  # that the campaign has left
    most: int  # cases
    suspects: tuple[Suspect, ...]
    launched: frozenset[str]  # kernels, without spaces
    pause: float  # seconds after which it stops between two cases, to have them recorded


class Single(NamedTuple):
    op: str
    point: Point
    runs: bool = True  # or else it is only spelt for test-backend-ops


class Failed(NamedTuple):
    op: str
    point: Point
    failure: Failure


@define
class Tally:
    """Of one job."""

    cases: int = 0
    skipped: int = 0
    routes: Counter[str] = field(factory=Counter)
    kernels: set[str] = field(factory=set)
    failures: dict[str, Failed] = field(factory=dict)  # the first of each cause
    resume: int | None = None  # where an unfinished batch goes on
    test_file_line: str | None = None


def spaceless(kernels: Iterable[str]) -> frozenset[str]:
    """A demangler and clang's debug information space their template arguments differently."""
    return frozenset(each.replace(" ", "") for each in kernels)
