"""What a plan's trace holds in the kernel scope, and how a launch becomes one instance's."""

from collections.abc import Callable, Sequence
from typing import Any

from attrs import frozen

from kernspec.impl.dispatch import interface
from kernspec.impl.runners.instances import Instance
from kernspec.proofs.inside.launches import Entered, Operand, Window, contents_of
from kernspec.proofs.plans.variants import Variant
from kernspec.spec.architectures import Architecture
from kernspec.spec.terms import Int
from kernspec.spec.trace import Event, Kernel, Launch, Trace


@frozen(eq=False)
class Tensors(Event):
    operands: tuple[tuple[int, Operand], ...]  # with their numbers


@frozen(eq=False)
class Pending(Event):
    """A launch whose kernel may be any of several instances."""

    words: tuple[Any, ...]  # an `interface.Kernel`'s first fields, then its template arguments
    members: tuple[tuple[str, str], ...]
    values: tuple[Int, ...]
    launch: Launch  # with the name of the template
    windows: tuple[Window, ...]
    is_main: bool

    @property
    def family(self) -> str:
        return self.launch.kernel.name

    def instance(self, variant: Variant, card: Architecture) -> Instance:
        file, function, source, warp_size, *template = variant.words
        kernel = interface.Kernel(file, function, tuple(template), warp_size, 0, source=source)
        return Instance(kernel, self.members, card)

    def entered(self, variant: Variant, instance: Instance, name: str) -> Entered:
        of, own = variant.of, self.launch
        launch = Launch(
            Kernel(name),
            triple_of(of, own.grid),
            triple_of(of, own.block),
            of(own.shared),
            own.limits,
            most_shared=own.most_shared,
        )
        # An ordinary kernel has a slot for each argument, and ours one struct.
        is_plain = bool(instance.kernel.source)
        offsets = range(0, 8 * len(self.members), 8) if is_plain else instance.offsets
        sizes = (4 if code in "if" else 8 for _, code in self.members)
        cells = dict(zip(offsets, zip(sizes, map(of, self.values), strict=True), strict=True))
        size = interface.round_up(max((at + n for at, (n, _) in cells.items()), default=0), 8)
        windows = tuple(Window(each.start, of(each.size)) for each in self.windows)
        return Entered(launch, contents_of(size, tuple(cells.items())), windows)


def triple_of(change: Callable[[Int], Int], sizes: Sequence[Int]) -> tuple[Int, Int, Int]:
    return change(sizes[0]), change(sizes[1]), change(sizes[2])


def tensors_of(trace: Trace) -> dict[int, Operand]:
    return dict(own for each in trace.events(Tensors) for own in each.operands)
