"""The loads and stores of a launch, as functions of block, thread and loop counters."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from kernspec.proofs.algebra.division import sufficient
from kernspec.proofs.algebra.polynomials import inner_variable
from kernspec.proofs.algebra.unwrapping import fitting, low_word, unwrapped
from kernspec.proofs.cpp.device.facts import is_provided
from kernspec.proofs.cpp.device.flow import Flow
from kernspec.proofs.cpp.device.retarget import DOES_NOTHING, GIVES_ZERO, SPECIAL_CALL
from kernspec.proofs.cpp.device.signs import Guess, guesses
from kernspec.proofs.cpp.device.tallies import limits_on_tallies
from kernspec.proofs.cpp.device.thread import BLOCK, THREAD, Claim, Thread
from kernspec.proofs.cpp.ir.module import Definition
from kernspec.proofs.cpp.ir.rewrite import slots
from kernspec.proofs.cpp.ir.syntax import NotUnderstood, split
from kernspec.proofs.cpp.ir.types import Scalar, Type, members
from kernspec.proofs.cpp.symbolic import instructions as made
from kernspec.proofs.cpp.symbolic.function import Block
from kernspec.proofs.cpp.symbolic.integers import unsigned
from kernspec.proofs.cpp.symbolic.intrinsics import model_of
from kernspec.proofs.cpp.symbolic.memory import Contents
from kernspec.proofs.cpp.symbolic.program import Value
from kernspec.spec.terms import Bool, Int, Variable, all_of, both, choose, clamp, divide, high
from kernspec.spec.terms.arithmetic import factorise, linear_form
from kernspec.spec.terms.logic import conjuncts
from kernspec.spec.terms.nodes import All, AtMost, Choice, Not
from kernspec.spec.trace import Launch, Location

TOUCHES = re.compile(r"  (?:%\S+ = )?(?:tail )?(load|store|call|atomicrmw|cmpxchg) ")
ON_INTEGERS = re.compile(r"llvm\.(?:[su]min|[su]max|abs|ctpop|expect)\.i\d+$")
HARMLESS = ("llvm.lifetime.", "llvm.experimental.noalias", "llvm.invariant.")
GIVEN = "given by the host"  # in place of a register
SIZES = 2  # from there on, positions are sizes, which are positive wherever a thread runs
OWN, ELSEWHERE = "", "elsewhere"  # roots of a pointer, besides parameters that are copied


class Touch(NamedTuple):
    when: Bool
    surely: Bool  # that a thread gets there with these values of `counters`
    address: Int
    size: Int
    writes: bool
    value: Int | None  # that is read or written, where it is followed
    counters: tuple[Variable, ...]  # of the loops around it


class Obligation(NamedTuple):
    when: Bool
    holds: Bool
    is_given: bool = False  # it is about what the host has passed


class Threads(NamedTuple):
    """Equal for two builds of a kernel that do the same."""

    blocks: tuple[Variable, ...]
    grid: tuple[Int, ...]  # for each of those
    threads: tuple[Variable, ...]
    touches: tuple[Touch, ...]
    indices: tuple[Obligation, ...]  # under which all these terms are the machine's
    invariants: tuple[Bool, ...]  # of loops
    guesses: tuple[Guess, ...]
    arguments: tuple[Int, ...]  # that are used, as the host has made them

    @property
    def in_grid(self) -> Bool:
        return all_of(at < n for at, n in zip(self.blocks, self.grid, strict=True))


class Follower(Thread):
    def __init__(
        self,
        flow: Flow,
        definition: Definition,
        launch: Launch,
        arguments: Contents,
        warp_size: int,
        name: str = "",
    ) -> None:
        super().__init__(flow, f"{name}value ")
        self.module, self.given, self.warp_size = self.decoder.unit.module, arguments, warp_size
        self.slots = {p.split()[-1]: (at, n) for p, at, n in slots(self.module, definition)}
        if arguments.size != sum(-(-size // 8) * 8 for _, size in self.slots.values()):
            raise NotUnderstood("a kernel whose arguments differ in size on the two sides")
        self.spelt = definition.parameters
        self.used: list[Int] = [*launch.grid, *launch.block]
        grid, block = ([unwrapped(n) for n in each] for each in (launch.grid, launch.block))
        self.positions = (
            [position(f"{name}thread {at}", n, THREAD) for at, n in enumerate(block)],
            [position(f"{name}block {at}", n, BLOCK) for at, n in enumerate(grid)],
            block,
            grid,
        )
        self.roots = cache(self._roots)
        self.origin = self.module.origin(definition)
        self.given_limits: set[Bool] = set()  # that a 32-bit argument is what the host had
        self.places: dict[Touch | Obligation, Location | None] = {}

    def argument(self, offset: int, size: int) -> Int:
        ((start, length, value),) = self.given.pieces(offset - offset % 8, 8)[:1]
        if offset + size > start + length:
            value, start = self.given.load(offset, size), offset
        value = shifted(value, 8 * (offset - start))
        self.used.append(value := low_word(value, 1 << 8 * size) if size < 8 else value)
        self.claims[f"{GIVEN} {offset}"] = Claim(self.flow.order[0], fitting(value), 0)
        value = unwrapped(value)
        if size == 4:
            self.given_limits |= {value >= -1 << 31, value < 1 << 31, value < 1 << 32}
        return value

    def parameter(self, register: str) -> Value:
        offset, size = self.slots[register]
        if register in self.flow.function.copied:
            return offset
        if any(p.startswith("i1 ") and p.endswith(f" {register}") for p in self.spelt):
            return unsigned(self.argument(offset, 1), 1) == 1
        return self.argument(offset, size)

    def member(self, offset: int, kind: Type) -> Value:
        if isinstance(kind, Scalar):
            return self.argument(offset, kind.stored)
        return tuple(self.member(offset + at, each) for at, each in members(kind))

    def _roots(self, pointer: str, seen: frozenset[str] = frozenset()) -> frozenset[str]:
        if not pointer.startswith("%"):
            return frozenset([OWN if "@" in pointer else ELSEWHERE])
        if pointer not in self.flow.definitions:
            return frozenset([pointer if pointer in self.flow.function.copied else ELSEWHERE])
        text = self.flow.definitions[pointer][1][0]
        if " = alloca " in text:
            return frozenset([OWN])
        decoded = self.decoder.decode(text)
        if isinstance(decoded, made.Address):
            return self.roots(decoded.base, seen)
        if isinstance(decoded, made.Pure) and " = bitcast ptr " in text:
            return self.roots(decoded.operands[0], seen)
        if isinstance(decoded, made.Select):
            return self.roots(decoded.then, seen) | self.roots(decoded.otherwise, seen)
        if isinstance(decoded, made.Phi):
            others = () if pointer in seen else decoded.incoming.values()
            return frozenset[str]().union(*(self.roots(each, seen | {pointer}) for each in others))
        return frozenset([ELSEWHERE])

    def outside(self, register: str, decoded: Any, block: Block) -> Value | None:
        if isinstance(decoded, made.Load):
            roots = self.roots(decoded.address)
            if len(roots) == 1 and roots <= self.flow.function.copied.keys() - self.changed:
                offset = self.registers[decoded.address]
                return self.member(offset, decoded.kind) if isinstance(offset, int) else None
        elif isinstance(decoded, made.Call):
            name = decoded.callee.partition(":")[0][1:]
            if name == "kernspec_position":
                which, axis = (self.registers[each] for each in decoded.arguments)
                value = self.positions[which][axis]
                return clamp(value, 1, max(high(value), 1)) if which >= SIZES else value
            if name == "kernspec_lane":
                (x, y, z), (width, height, _) = self.positions[0], self.positions[2]
                return (x + width * (y + height * z)) % self.warp_size
            if ON_INTEGERS.match(name) and (model := model_of(name)):
                return model(self, *(self.registers[each] for each in decoded.arguments))
        return None

    def pointers(self, text: str, opcode: str) -> Iterator[tuple[str, str | int, bool, str | None]]:
        """For each access of an instruction: its address, its size, whether it writes, and what."""
        if special := SPECIAL_CALL.match(text):
            name = special[4] or re.sub(r"^(?:\s|\\0A|\\09)*", "", special[3])
            is_harmless = GIVES_ZERO.match(name) or DOES_NOTHING.match(name) or "trap" in name[:15]
            if is_harmless and not name.startswith("ldmatrix"):
                return
            if not name.startswith("llvm.mem"):
                raise NotUnderstood(f"{name.partition(' ')[0]}, which a proof has no model for")
        if opcode in ("atomicrmw", "cmpxchg"):
            address, value = split(re.sub(r" (?:monotonic|seq_cst|acq\w+|release)", "", text))[:2]
            pointer = self.decoder.typed(address[address.index("ptr ") :])[1]
            size = self.decoder.typed(value)[0].size
            yield from ((pointer, size, writes, None) for writes in (False, True))
            return
        decoded = self.decoder.decode(text)
        if isinstance(decoded, made.Load):
            yield decoded.address, stored(decoded.kind), False, decoded.result
        elif isinstance(decoded, made.Store):
            yield decoded.address, stored(decoded.kind), True, decoded.value
        elif not isinstance(decoded, made.Call):
            raise NotUnderstood(getattr(decoded, "reason", opcode))
        elif (name := decoded.callee.partition(":")[0]).startswith("@llvm.mem"):
            target, source, size_operand = decoded.arguments[:3]
            yield from [(source, size_operand, False, None)] * ("memset" not in name)
            yield target, size_operand, True, None
        elif not name[1:].startswith(HARMLESS) and not (
            is_provided(name) and "(ptr" not in text.replace(", ptr", "(ptr")
        ):
            raise NotUnderstood(f"a call to {name[1:]}, which a proof cannot follow")

    def follow(self, follows_stores: bool) -> Threads:
        """`follows_stores` has the 32-bit integers that it writes worked out too."""
        accesses = [
            (block, debug, *each)
            for block in self.flow.order
            for text, debug in self.flow.lines[block]
            if (opcode := TOUCHES.match(text))
            for each in self.pointers(text, opcode[1])
        ]
        written = [(at, value) for _, _, at, _, writes, value in accesses if writes]
        self.changed = {
            root for pair in written for each in pair if each for root in self.roots(each)
        }
        for block, debug, pointer, size, writes, value in accesses:
            if ELSEWHERE in self.roots(pointer) and (when := self.guard(block)) is not False:
                is_word = size == 4 and value and (follows_stores or not writes)
                address = self.plain(pointer)
                length = (
                    size if isinstance(size, int) else unwrapped(unsigned(self.registers[size], 64))
                )
                datum = self.plain(value) if is_word and value else None
                surely = all_of([when, *map(self.gets_to_iteration, self.flow.loops[block])])
                counters = [self.counters.get(each) for each in self.flow.loops[block]]
                touch = Touch(
                    both(when, self.in_grid),
                    both(surely, self.in_grid),
                    address,
                    length,
                    writes,
                    None if isinstance(datum, tuple) else datum,
                    tuple(each for each in counters if isinstance(each, Variable)),
                )
                self.places.setdefault(touch, self.module.location(debug))
        touches = tuple(each for each in self.places if isinstance(each, Touch))
        guessed = tuple(guesses(self))
        tallies = limits_on_tallies(self, *self.positions[::2])
        invariants = (*tallies, *(self.invariant(each) for each in list(self.counters)))
        threads, blocks = (
            tuple(each for each in own if isinstance(each, Variable)) for own in self.positions[:2]
        )
        grid = tuple(
            n for at, n in zip(*self.positions[1::2], strict=True) if isinstance(at, Variable)
        )
        return Threads(
            blocks,
            grid,
            threads,
            touches,
            self.obligations(),
            invariants,
            guessed,
            tuple(self.used),
        )

    def obligations(self) -> tuple[Obligation, ...]:
        done: set[str] = set()
        self.claims[GIVEN] = Claim(self.flow.order[0], all_of(map(fitting, self.used[:6])), 0)
        while waiting := [key for key in self.claims if key not in done]:  # guards add their own
            for key in waiting:
                done.add(key)
                if claim := self.claims.get(key):
                    parts = conjuncts(claim.holds)
                    given = [e for e in parts if key.startswith(GIVEN) or e in self.given_limits]
                    self.oblige(claim, given, True)
                    self.oblige(claim, [each for each in parts if each not in given], False)
        return tuple(each for each in self.places if isinstance(each, Obligation))

    def oblige(self, claim: Claim, parts: Sequence[Bool], is_given: bool) -> None:
        """What is given has the kernel's own place, where a run reports what the host has cut."""
        if parts:
            holds = all_of(sufficient.get(each, each) for each in parts)
            own = Obligation(both(self.guard(claim.block), self.in_grid), holds, is_given)
            at = self.origin if is_given else self.module.location(claim.debug)
            self.places.setdefault(own, at)

    @property
    def in_grid(self) -> Bool:
        threads, blocks, block, grid = self.positions
        return all_of(at < n for at, n in zip((*threads, *blocks), (*block, *grid), strict=True))

    def gets_to_iteration(self, header: Block) -> Bool:
        """Enough for every earlier iteration to have gone on."""
        condition = self.goes_on(header)
        counter = self.counters.get(header, 0)
        if not isinstance(counter, Variable):
            return True  # the first iteration will do

        def slope(term: Int) -> tuple[float, float]:
            least = most = 0.0
            for part, scale in linear_form(term)[1]:
                if not self.is_invariant(part, header):
                    others = [each for each in factorise(part)[1] if each is not counter]
                    is_linear = len(others) == len(factorise(part)[1]) - 1
                    if not (
                        is_linear
                        and all(self.is_invariant(e, header) and e.low >= 0 for e in others)
                    ):
                        return -math.inf, math.inf
                    least, most = min(least, scale), max(most, scale)
            return least, most

        def held_before(each: Bool, truth: bool = True) -> bool:
            if self.is_invariant(each, header):
                return True
            if isinstance(each, Not):
                return held_before(each.inner, not truth)
            if isinstance(each, All):
                return all(held_before(part, truth) for part in each.parts)
            return isinstance(each, AtMost) and slope(each.term)[not truth] == 0

        return condition if held_before(condition) else counter == 0


def position(name: str, size: Int, level: int) -> Int:
    most = min(high(size), 1 << 31 if level == BLOCK else 1024) - 1  # a larger launch fails
    return inner_variable(name, 0, most, level) if most > 0 else 0


def shifted(value: Int, bits: int) -> Int:
    if bits and isinstance(value, Choice):
        return choose(value.condition, shifted(value.then, bits), shifted(value.otherwise, bits))
    return divide(value, 1 << bits)


def stored(kind: Type) -> int:
    return kind.stored if isinstance(kind, Scalar) else kind.size
