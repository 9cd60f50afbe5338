"""Where the bytes of a tensor lie, and which block of a launch touches one of them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from kernspec.proofs.algebra.context import Context
from kernspec.proofs.algebra.polynomials import DATA, ONE, inner_variable
from kernspec.proofs.cpp.device.footprint import Threads, Touch
from kernspec.proofs.inside.launches import Operand
from kernspec.proofs.inside.premises import Layout, Premises, regions_of
from kernspec.proofs.inside.reaching import SHORT, Reaching, Stuck, Target, Values, given
from kernspec.spec.ops.vocabulary import ElementType
from kernspec.spec.terms import Bool, Int, Variable, all_of, high, look_up


class Stage(NamedTuple):
    """A launch of the same run, or other work on the device."""

    when: Bool
    regions: frozenset[int | None]  # that it is handed
    threads: Callable[[], Threads | None]  # None if they cannot be followed


def index(name: str, size: Int) -> Int:
    return inner_variable(name, 0, high(size) - 1, DATA) if high(size) > 1 else 0


class Locating:
    def __init__(
        self,
        layout: Layout,
        premises: Premises,
        types: Mapping[int, ElementType],
        spare_bytes: Callable[[int], Collection[int]],
    ) -> None:
        self.layout, self.premises, self.types, self.spare_bytes = (
            layout,
            premises,
            types,
            spare_bytes,
        )
        self.byte = inner_variable("byte", 0, max(each.size for each in types.values()) - 1, DATA)

    def block_of(self, tensor: Operand) -> tuple[Int, Int]:
        """Its values, and its bytes."""
        block = look_up({n: each.block for n, each in self.types.items()}, tensor.type)
        return block, look_up({n: each.size for n, each in self.types.items()}, tensor.type)

    def located(self, tensor: Operand, at: Sequence[Int], byte: Int) -> tuple[Bool, Int]:
        """The first index counts blocks of values."""
        block, size = self.block_of(tensor)
        sizes = (tensor.sizes[0] // block, *tensor.sizes[1:], size)
        own = ((i, n) for i, n in zip((*at, byte), sizes, strict=True) if isinstance(i, Variable))
        offset = sum(i * step for i, step in zip(at, tensor.strides, strict=True))
        return all_of([tensor.when, *(i < n for i, n in own)]), tensor.address + offset + byte

    def target(self, context: Context, tensor: Operand | None, address: Int) -> Target:
        assert tensor
        kind = context.of(tensor.type)
        if kind.top:
            raise Stuck(kind)
        is_quantized = self.types[kind.constant].quantized
        return Target(
            address, self.byte, tuple(self.spare_bytes(kind.constant)) if is_quantized else ()
        )

    def block_for(
        self, reaching: Reaching, threads: Threads, touches: Sequence[Touch], target: Target
    ) -> Values:
        """Also the iterations of its long loops."""
        sizes = zip(threads.blocks, map(reaching.context.of, threads.grid), strict=True)
        single: dict[Variable, Int] = {each: 0 for each, size in sizes if size == ONE}
        blocks = [each for each in threads.blocks if each not in single]
        touches = [given(each, single) for each in touches]
        try:
            return {**single, **reaching.together(touches, target, blocks)}
        except Stuck as stuck:
            try:
                values = reaching.exactly(touches, target.address, blocks)[1]
            except Stuck as also:
                raise Stuck(*stuck.obstacles, *also.obstacles) from None
        kept = {*blocks, *(c for touch in touches for c in touch.counters if c.high > SHORT)}
        return single | {each: value for each, value in values.items() if each in kept}

    def is_read_by(
        self,
        context: Context,
        main: Threads,
        block: Values,
        target: Target,
        via: Touch | None = None,
    ) -> None:
        own = regions_of(context.of(target.address).term)
        reads = (t for t in main.touches if not t.writes and own & regions_of(t.address))
        reaching = Reaching(context, self.premises.cases, main.threads)
        touches = reaching.near([given(each, block) for each in reads], target.address)
        reaching.together(touches, target, via.counters if via else (), via.surely if via else True)
