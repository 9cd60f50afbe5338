"""Cases that are so like a known crash that running them would only cost a new worker."""

from typing import NamedTuple

from kernspec.fuzzing.domain import Domain
from kernspec.proofs.solving.space import Point

RUN_ANYWAY = 128  # one in so many, in case another bug hides among them


class Suspect(NamedTuple):
    op: str
    equal: tuple[tuple[str, int], ...]
    at_least: tuple[tuple[str, int], ...]

    def covers(self, op: str, point: Point) -> bool:
        return (
            op == self.op
            and point["seed"] % RUN_ANYWAY != 0
            and all(point[name] == value for name, value in self.equal)
            and all(point[name] >= value for name, value in self.at_least)
        )


def suspect_of(domain: Domain, smallest: Point, crash: Point) -> Suspect:
    """Like `crash`, in what shrinking has shown to matter."""
    space, equal, at_least = domain.space, [], []
    grouped = {name for each in space.op.companions for name in each}
    for parameter in space.op.parameters:
        name, kind = parameter.name, parameter.kind
        if kind == "seed" or smallest[name] == space.axes[name].ordinary:
            continue
        if kind == "float":
            at_least.append((name, min(crash[name], 1)))
        elif isinstance(space.axes[name].values, range) and name not in grouped:
            at_least.append((name, min(smallest[name], crash[name])))
        else:
            equal.append((name, crash[name]))
    return Suspect(domain.name, tuple(equal), tuple(at_least))
