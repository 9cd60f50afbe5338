"""One build of a tree, ready to run inputs and to put what happens into words."""

from collections.abc import Mapping
from typing import Self

from kernspec.proofs.ggml import names
from kernspec.proofs.ggml.backend_tests import read_backend_tests
from kernspec.proofs.ggml.cases import Speller
from kernspec.proofs.ggml.compiled import ROOT_ALIAS, Compiled
from kernspec.proofs.ggml.replay import Replay
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.space import Point, space_of
from kernspec.spec.ops.vocabulary import Op
from kernspec.spec.rules import Claim
from kernspec.spec.sizes import size_in_words
from kernspec.spec.trace import Launch, Location
from kernspec.spec.where import Where


class Subject:
    def __init__(self, compiled: Compiled, op: Op, where: Where) -> None:
        self.compiled = compiled
        self.replay = Replay(compiled)
        self.catalogue = catalogue = self.replay.catalogue
        self.space = space_of(
            op,
            compiled.build.architectures,
            catalogue.types,
            catalogue.names["precision"],
            compiled.interface.absent_parameters,
            lambda inputs: where.holds(inputs, catalogue.names),
        )
        self.speller = Speller(self.space, catalogue, read_backend_tests(compiled.tree))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.replay.close()

    def run(self, point: Point) -> Run:
        return self.replay.run(self.space, point)

    def file(self, location: Location | None) -> str:
        """Relative to the tree's root. The harness's own steps count as the backend's."""
        if location and location.file:
            return location.file.removeprefix(f"{ROOT_ALIAS}/")
        return str(self.compiled.backend_source.relative_to(self.compiled.tree.root))


def route_of(run: Run, position: int | None = None) -> tuple[str, ...]:
    """The calls that lead to a step: by default, to the launch of the attention kernel."""
    if position is None:
        launches = (
            at
            for at, step in enumerate(run.steps)
            if isinstance(step.what, Launch) and names.ATTENTION_KERNEL.match(step.what.kernel.name)
        )
        position = next(launches, len(run.steps) - 1)
    return tuple(each.function for each in run.routes[position])


def message_of(claim: Claim) -> str:
    values: Mapping[str, object] = claim.values or {}
    return claim.otherwise.format_map(
        {
            name: size_in_words(value)
            if name.endswith("bytes") and isinstance(value, int)
            else value
            for name, value in values.items()
        }
    )
