"""One concrete run of a dispatcher."""

from collections.abc import Iterator, Sequence

from attrs import evolve, field, frozen

from kernspec.proofs.solving.space import Point
from kernspec.spec.rules import Claim
from kernspec.spec.rules.vocabulary import Claims
from kernspec.spec.trace import Dispatch, Event, Frame, Location, Step, Trace


@frozen
class Tensor:
    type: int
    ne: tuple[int, ...]
    nb: tuple[int, ...]


@frozen(eq=False)
class Run:
    point: Point
    trace: Trace  # one frame, which ends at the first stop
    routes: Sequence[tuple[Location, ...]]  # the call stack at each step
    tensors: dict[int, Tensor] = field(factory=dict)  # by source number; -1 is the result
    op_parameters: Sequence[int] = ()
    variables: Sequence[str] = ()  # of the environment, that it read

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.trace.root.steps

    @property
    def stop(self) -> Step | None:
        last = self.steps[-1] if self.steps else None
        return last if last and isinstance(last.what, Event) and last.what.stops else None

    @property
    def supported(self) -> bool:
        return any(isinstance(step.what, Dispatch) for step in self.steps)

    def with_steps(self, steps: Sequence[tuple[Step, tuple[Location, ...]]]) -> "Run":
        """Each with its call stack."""
        trace = evolve(self.trace, root=Frame("", tuple(step for step, _ in steps)))
        return evolve(self, trace=trace, routes=[route for _, route in steps])

    def claims(self, claims: Claims) -> Iterator[tuple[Claim, int]]:
        """The claims whose premise this run meets, each with the position of its step."""
        for claim in claims(self.trace):
            if claim.premise:
                yield from ((claim, position) for _, position in self.trace.places[claim.at])
