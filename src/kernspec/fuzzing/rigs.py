"""What runs a case on a subject, inside a worker."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple, Protocol

from kernspec.fuzzing.data import Filled
from kernspec.fuzzing.domain import Domain, Machine
from kernspec.fuzzing.results import Failure
from kernspec.proofs.solving.space import Point
from kernspec.spec.arrays import Array

Tell = Callable[[str, Any], None]  # the supervisor, so that it knows where a worker died
RUNNING, LAUNCHING, CHECKING = "running", "launching", "checking"


class Trial(NamedTuple):
    kernels: tuple[str, ...] = ()
    main: str = ""  # the one that does the main work
    failure: Failure | None = None


class Memory(Protocol):
    def reset(self) -> None: ...
    def allocate(
        self, size: int, alignment: int, at_start: bool, data: Array | None = None
    ) -> int: ...
    def synchronize(self) -> None: ...
    def read(self, address: int, size: int) -> Array: ...


class Rig(ABC):
    machine: Machine

    @abstractmethod
    def compiles(self, domain: Domain, point: Point, most_bytes: int) -> frozenset[Hashable] | None:
        """What must be compiled to run it. None if it is refused, or an operand is too large."""

    @abstractmethod
    def run(self, domain: Domain, point: Point) -> Trial:
        """For a case that the subject does not refuse."""

    def test_file_line(self, domain: Domain, point: Point) -> str | None:
        return None


def as_values(arguments: Mapping[str, Any], filled: Mapping[str, Filled]) -> dict[str, Any]:
    return {**arguments, **{name: each.values for name, each in filled.items()}}
