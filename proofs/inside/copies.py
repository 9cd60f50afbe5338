"""Proves that the rows of an operand get into the copy that an earlier launch makes of it."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from kernspec.proofs.algebra.cases import Obstacles
from kernspec.proofs.algebra.context import Context
from kernspec.proofs.algebra.literals import Literals
from kernspec.proofs.algebra.polynomials import variables_in
from kernspec.proofs.algebra.unwrapping import unwrapped
from kernspec.proofs.cpp.device.footprint import Threads
from kernspec.proofs.inside.launches import Operand
from kernspec.proofs.inside.locating import Locating, Stage, index
from kernspec.proofs.inside.premises import Premises, lies_with, regions_of
from kernspec.proofs.inside.reaching import Reaching, Stuck, Target
from kernspec.proofs.solving.encoding import GLANCING
from kernspec.proofs.solving.smt import Outcome, solve
from kernspec.spec.terms import Bool, Int, all_of, any_of, both, negate
from kernspec.spec.terms.arithmetic import ADDRESS_LIKE
from kernspec.spec.terms.cases import cases
from kernspec.spec.terms.nodes import Choice

outcomes: dict[object, bool] = {}  # many instances follow the same conversions


def settled(term: Int, context: Context) -> Int:
    while isinstance(term, Choice) and (truth := context.truth(term.condition)) is not None:
        term = term.then if truth else term.otherwise
    return term


class Pair(NamedTuple):
    """A byte of the source, and where the first value of its block lies in the copy."""

    when: Bool
    address: Int
    place: Int


class Copies:
    def __init__(self, locating: Locating, earlier: Sequence[Stage], main: Threads) -> None:
        self.locating, self.premises, self.earlier = locating, locating.premises, earlier
        self.arguments = list(map(unwrapped, main.arguments))
        self.found: dict[str, Operand] = {}
        self.start, self.has_proof = cache(self._start), cache(self._has_proof)

    def handed(self, name: str) -> Operand:
        """The operand as the kernel gets it, which is the copy if there is one."""
        if name not in self.found:
            self.found[name] = self.guessed(self.locating.layout.tensors[name])
        return self.found[name]

    def guessed(self, tensor: Operand) -> Operand:
        """From the arguments that are its own address and strides if its type needs no copy."""
        types = [each for each in self.locating.types.values() if each.block == 1]
        for pointer in (
            e for e in self.arguments if regions_of(e) - {0} > regions_of(tensor.address)
        ):
            for kind in types:
                about = [pointer, *tensor.strides]
                context = self.premises.context(about, tensor.when, tensor.type == kind.number)
                if not context.is_void and context.of(pointer) == context.of(tensor.address):
                    given = {context.of(each): each for each in self.arguments}
                    strides = (given.get(context.of(each), each) for each in tensor.strides[1:])
                    return Operand(
                        tensor.when, pointer, kind.number, tensor.sizes, (kind.size, *strides), 0
                    )
        return tensor

    def unproved(self, shared: Callable[[], Premises]) -> Iterator[str]:
        """Of the operands that have been asked for. One proof mostly serves all instances."""
        tensors, own = self.locating.layout.tensors, self.premises
        copied = {name: each for name, each in self.found.items() if each is not tensors[name]}
        sources = (tensors[name] for name in copied)
        terms = (term for each in sources for term in (each.address, *each.strides, *each.sizes))
        variables = frozenset().union(*map(variables_in, terms))

        def has_proof(premises: Premises, source: Operand, copy: Operand) -> bool:
            self.premises = premises.only_about(variables)
            self.start, self.has_proof = cache(self._start), cache(self._has_proof)
            regions = regions_of(copy.address) - self.locating.layout.operand_regions - {0}
            stages = [each for each in self.earlier if each.regions & regions]
            key = (
                frozenset(self.premises.known),
                source,
                copy,
                *((e.when, e.threads()) for e in stages),
            )
            if key not in outcomes:
                outcomes[key] = self.is_copied(source, copy, stages)
            return outcomes[key]

        for name, copy in copied.items():
            if not any(has_proof(each, tensors[name], copy) for each in (shared(), own)):
                yield name

    def _has_proof(self, context: Context, claim: Bool) -> bool:
        return self.premises.new_cases().holds(context, claim)

    def pairs(self, source: Operand, copy: Operand) -> tuple[Pair, Pair, Bool]:
        """By four indices and by one, with the condition for the second to stand for the first."""
        locating, byte = self.locating, self.locating.byte
        block, size = locating.block_of(source)
        at = [index(f"index {axis}", each) for axis, each in enumerate(source.sizes)]
        place = locating.located(copy, [at[0] * block, *at[1:]], 0)[1]
        pair = Pair(*locating.located(source, at, byte), place)
        count = math.prod(source.sizes[1:], start=source.sizes[0] // block)

        def flat(number: Int) -> Pair:
            when = all_of([source.when, number >= 0, number < count, byte < size])
            place = copy.address + number * block * copy.strides[0]
            return Pair(when, source.address + number * size + byte, place)

        twin = flat((pair.address - byte - source.address) // size)
        is_alike = all_of([twin.when, twin.address == pair.address, twin.place == pair.place])
        return pair, flat(index("block", count)), is_alike

    def is_copied(self, source: Operand, copy: Operand, stages: Sequence[Stage]) -> bool:
        premises, is_own = self.premises, source.type == copy.type
        pair, flat, is_flat = self.pairs(source, copy)
        context = premises.context(pair, pair.when, is_own)
        if not self.has_proof(context, pair.place + self.locating.byte == pair.address):
            return False
        ways, places = [is_own], list(cases(copy.address, ADDRESS_LIKE))
        for at, stage in enumerate(stages):
            if not (threads := stage.threads()):
                continue
            # A view may be copied along with the tensor that it is a view of.
            reads = (lies_with(e.address, source.address) for e in threads.touches if not e.writes)
            starts = {start for _, start in cases(self.start(stage), ADDRESS_LIKE)}
            is_there = any_of(when for when, place in places if place in starts)
            way = self.with_type(
                all_of([stage.when, negate(is_own), any_of(reads), is_there]), source
            )
            if way is not False:
                own = (
                    flat
                    if self.has_proof(premises.context(pair, pair.when, way), is_flat)
                    else pair
                )
                is_done = self.copies(threads, source, own, way)
                ways += [way] * (is_done and self.is_spared(own, way, stages[at + 1 :]))
        return premises.is_ruled_out(frozenset([source.when, *map(negate, ways)]))

    def with_type(self, way: Bool, source: Operand) -> Bool:
        """With one type that the source can have that way. A view has no other, as a rule."""
        model = solve(all_of([way, *self.premises.known]), GLANCING)
        if isinstance(model, Outcome):
            return model is Outcome.UNDECIDED and way
        return both(way, source.type == model(source.type))

    def copies(self, threads: Threads, source: Operand, pair: Pair, way: Bool) -> bool:
        """Whether the block that writes the place reads the byte."""
        locating, splitting = self.locating, self.premises.new_cases()

        def attempt(context: Context) -> Obstacles:
            try:
                target = locating.target(context, source, pair.address)
                reaching = Reaching(context, splitting, threads.threads)
                writes = reaching.near(
                    [each for each in threads.touches if each.writes], pair.place
                )
                block = locating.block_for(reaching, threads, writes, Target(pair.place))
                locating.is_read_by(context, threads, block, target)
            except Stuck as stuck:
                return stuck.obstacles
            return None

        about = (term for touch in threads.touches for term in (touch.address, touch.when))
        context = self.premises.context([*pair, *about], pair.when, way)
        return splitting.proves(context, attempt)

    def is_spared(self, pair: Pair, way: Bool, later: Sequence[Stage]) -> bool:
        """Whether each later launch writes only beyond the place."""

        def is_below(start: Int) -> bool:
            context = self.premises.context([*pair, start], pair.when, way)
            return self.has_proof(context, pair.place < start)

        possible = (each for each in later if not Literals([way, each.when]).is_void)
        others = (each.when for each in possible if not is_below(self.start(each)))
        return self.premises.is_ruled_out(frozenset([way, any_of(others)]))

    def _start(self, stage: Stage) -> Int:
        """An address below which a launch writes nothing."""
        threads = stage.threads()
        writes = [each for each in threads.touches if each.writes] if threads else []
        for start in map(unwrapped, threads.arguments if threads and writes else ()):
            if regions_of(start) & regions_of(writes[0].address) - {0, None} and all(
                self.has_proof(
                    self.premises.context([e.address], e.when, stage.when),
                    e.address >= start,
                )
                for e in writes
            ):
                return settled(start, self.premises.context([start], stage.when))
        return 1
