"""The registers of any one thread of a launch, as terms. Only those that are asked for are read.

A loop's body stands for any one iteration, which a counter names. After the loop it stands for the
last. Terms are `unwrapped`, and `claims` has the conditions under which that is right.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from kernspec.proofs.algebra.polynomials import DATA, Inner, inner_variable, level_of, variables_in
from kernspec.proofs.algebra.rebuilding import substituted
from kernspec.proofs.algebra.unwrapping import fitting, unwrapped
from kernspec.proofs.cpp.device.flow import Flow
from kernspec.proofs.cpp.ir.syntax import NotUnderstood
from kernspec.proofs.cpp.ir.types import Scalar, Type, members
from kernspec.proofs.cpp.symbolic import instructions as made
from kernspec.proofs.cpp.symbolic.function import Block
from kernspec.proofs.cpp.symbolic.integers import are_equal
from kernspec.proofs.cpp.symbolic.paths import select
from kernspec.proofs.cpp.symbolic.program import Value
from kernspec.proofs.solving.prover import one_of
from kernspec.spec.terms import (
    Bool,
    Int,
    Term,
    Variable,
    all_of,
    any_of,
    both,
    choose,
    clamp,
    either,
    equal,
    high,
    low,
    negate,
)
from kernspec.spec.terms.arithmetic import linear_form
from kernspec.spec.terms.logic import conjuncts
from kernspec.spec.terms.nodes import AtMost, Choice, Clamp, Node
from kernspec.spec.trace import Event, Overflow

BLOCK, THREAD, LOOP = range(DATA + 1, DATA + 4)  # levels of variables
MOST_ITERATIONS = 1 << 63
TELLING = 1 << 20  # a higher bound on iterations is harder to show again than it is of use
OPCODE = re.compile(
    r"[^=]*= (?:tail )?(\w+) (?:(?:contract|fast|nnan|ninf|nsz|arcp|afn|reassoc) )*"
)
NOT_FOLLOWED = re.compile(r"f(?!reeze)|[su]itofp|atomicrmw|alloca")
CALCULATIONS = (made.Pure, made.Partial, made.Select, made.Binary, made.Address)


class Claim(NamedTuple):
    block: Block
    holds: Bool
    debug: int


class Registers(dict[str, Value]):
    def __init__(self, compute: Callable[[str], Value]) -> None:
        self.compute = compute

    def __missing__(self, key: str) -> Value:
        self[key] = value = self.compute(key)
        return value


class Thread:
    """Instructions take it for an activation. Subclasses say what memory and calls give."""

    def __init__(self, flow: Flow, name: str) -> None:
        """`name` sets its variables apart from those of another launch."""
        self.flow, self.decoder, self.name = flow, flow.function.decoder, name
        self.registers = Registers(self.compute)
        self.claims: dict[str, Claim] = {}  # by register
        self.guards: dict[Block, Bool] = {flow.order[0]: True}
        self.counters: dict[Block, Int] = {}
        self.homes: dict[Variable, Block] = {}  # where each changes
        self.ordinals: dict[object, int] = {}  # so that the builds for two cards give equal terms
        self.events: list[tuple[Event, Bool]] = []

    def outside(self, register: str, decoded: Any, block: Block) -> Value | None:
        """The result of a load or a call, if it is known."""
        raise NotImplementedError

    def parameter(self, register: str) -> Value:
        raise NotImplementedError

    def emit(self, what: Event, when: Bool = True) -> None:
        self.events.append((what, when))

    def variable(self, key: object, block: Block, low: int, high: int, level: int = DATA) -> Inner:
        ordinal = self.ordinals.setdefault(key, len(self.ordinals))
        variable = inner_variable(f"{self.name}{ordinal}", low, high, level)
        self.homes[variable] = block
        return variable

    def anything(self, key: object, kind: Type, block: Block) -> Value:
        if not isinstance(kind, Scalar):
            return tuple(self.anything((key, at), each, block) for at, each in members(kind))
        if kind.bits == 1:
            return self.variable(key, block, 0, 1) == 1
        return self.variable(key, block, -1 << kind.bits - 1, (1 << kind.bits - 1) - 1)

    def compute(self, register: str) -> Value:
        if not register.startswith("%"):
            return self.decoder.constant(register)
        if register not in self.flow.definitions:
            return self.parameter(register)
        block, (text, debug) = self.flow.definitions[register]
        opcode = OPCODE.match(text)
        assert opcode
        decoded = None if NOT_FOLLOWED.match(opcode[1]) else self.decoder.decode(text)
        if isinstance(decoded, made.Phi):
            if block.loop:
                return self.by_induction(decoded, block)
            return self.merged(decoded, block, self.flow.earlier[block])
        outer, self.events = self.events, []
        if isinstance(decoded, CALCULATIONS):
            value = decoded.run(self)  # type: ignore[arg-type]
        else:
            value = self.outside(register, decoded, block)
        events, self.events = self.events, outer
        if value is None:
            return self.anything(register, self.kind_of(opcode[1], text[opcode.end() :]), block)
        if isinstance(value, tuple):
            return value
        exact, claims, value = value, [fitting(value)], unwrapped(value)
        if isinstance(exact, Term):
            value = clamp(value, exact.low, exact.high)  # or it would be read again with a wrap
        for what, when in events:
            claims.append(fitting(when))
            if isinstance(what, Overflow):
                claims.append(negate(unwrapped(when)))
            elif when is not False:  # a card goes on after a division by zero
                other = self.anything(register, Scalar("integer", 64), block)
                value = choose(unwrapped(when), other, value)
        self.claims[register] = Claim(block, all_of(claims), debug)
        return value

    def plain(self, register: str) -> Value:
        value = self.registers[register]
        return unwrapped(value) if isinstance(value, Clamp) else value

    def claim_exact(self, register: str, bits: int, seen: frozenset[str] = frozenset()) -> None:
        """That its term is its signed value: unsigned arithmetic leaves only a congruent one."""
        value, half = self.registers[register], 1 << bits - 1
        if register in seen or (-half <= low(value) and high(value) < half):
            return
        block, (text, debug) = self.flow.definitions.get(register, (self.flow.order[0], ("", 0)))
        if " = phi i" in text and isinstance(phi := self.decoder.decode(text), made.Phi):
            for each in phi.incoming.values():
                self.claim_exact(each, bits, seen | {register})
        else:
            fits = both(unwrapped(value) >= -half, unwrapped(value) < half)
            self.claims[f"{register} as signed"] = Claim(block, fits, debug)

    def kind_of(self, opcode: str, text: str) -> Type:
        if opcode in ("alloca", "shufflevector", "cmpxchg", "atomicrmw"):
            if opcode[0] != "a":
                raise NotUnderstood(f"an address that depends on {opcode}")
            return Scalar("integer", 64)
        if opcode.endswith("cmp") and "<" not in text:
            return Scalar("integer", 1)
        text = re.sub(r"^(?:nsw |nuw |volatile |atomic )*", "", text)
        is_cast = " to " in text and opcode not in ("call", "load")
        return self.decoder.types.typed(text.rpartition(" to ")[2] if is_cast else text)[0]

    def merged(self, phi: made.Phi, block: Block, sources: list[Block]) -> Value:
        if len(sources) == 1:
            return self.plain(phi.incoming[sources[0].label])
        ways = [(way, each) for each in sources if (way := self.edge(each, block)) is not False]
        if not ways:
            return self.anything(phi.result, phi.kind, block)
        known = frozenset.intersection(*(frozenset(conjuncts(way)) for way, _ in ways))
        value = self.plain(phi.incoming[ways.pop()[1].label])
        for way, source in reversed(ways):
            own = all_of(each for each in conjuncts(way) if each not in known)
            value = select(own, self.plain(phi.incoming[source.label]), value)
        return value

    def guard(self, block: Block) -> Bool:
        """Holds for a thread that gets there, and for no other in an iteration that it makes."""
        if block not in self.guards:
            if before := self.flow.surely_after(block):
                self.guards[block] = self.guard(before)
            else:
                ways = [self.edge(each, block) for each in self.flow.earlier[block]]
                self.guards[block] = one_of(ways)
        return self.guards[block]

    def edge(self, source: Block, target: Block) -> Bool:
        guard = self.guard(source)
        return guard is not False and both(guard, self.branching(source, target))

    def branching(self, source: Block, target: Block) -> Bool:
        text, debug = self.flow.lines[source][-1]
        end = self.decoder.decode(text)
        if isinstance(end, made.Jump):
            return True
        if isinstance(end, made.Branch):
            condition: Bool = self.registers[end.condition]
            return either(
                end.then == target.label and condition,
                end.otherwise == target.label and negate(condition),
            )
        if not isinstance(end, made.Switch):
            raise NotUnderstood(f"the instruction {text.split()[0]}")
        tests = [(are_equal(self.registers[end.value], n, end.bits), to) for n, to in end.cases]
        tests.append((negate(any_of(test for test, _ in tests)), end.otherwise))
        self.claims[source.label] = Claim(source, fitting(tests[-1][0]), debug)
        return unwrapped(any_of(test for test, label in tests if label == target.label))

    @contextmanager
    def supposing(self) -> Iterator[None]:
        """Forgets all that is worked out from values which only stand in for others."""
        tables: list[dict[Any, Any]] = [self.registers, self.claims, self.guards, self.counters]
        before = [dict(each) for each in tables]
        yield
        for table, old in zip(tables, before, strict=True):
            table.clear()
            table.update(old)

    def is_invariant(self, term: Node | int, header: Block) -> bool:
        homes = (self.homes[each] for each in variables_in(term) if each in self.homes)
        return not any(header in self.flow.loops[each] for each in homes)

    def by_induction(self, phi: made.Phi, header: Block) -> Value:
        """A variable that moves by the same step each time, or that keeps a value of the
        iteration before. Any other could be anything."""
        kind = phi.kind
        if not isinstance(kind, Scalar) or kind.kind == "float" or kind.bits == 1:
            return self.anything(phi.result, kind, header)
        counter, latches = self.counter(header), self.flow.latches[header]
        with self.supposing():
            self.registers[phi.result] = probe = self.anything(phi.result, kind, header)
            following = without_test_for_change(self.merged(phi, header, latches))
        is_stepping = self.is_invariant(following - probe, header)
        # With sizes in it, a formula is harder to use than what `signs.py` proves of the variable.
        others = variables_in(following) - {counter}
        if not (is_stepping or all(level_of(each) == THREAD for each in others)):
            return probe
        value = first = self.merged(phi, header, self.flow.earlier[header])
        if is_stepping:
            value = first + (following - probe) * counter
        elif isinstance(counter, Variable):
            value = choose(counter == 0, first, substituted(following, {counter: counter - 1}))
        self.registers[phi.result] = value
        for each in latches:  # for the claims on the way to the next value
            _ = self.registers[phi.incoming[each.label]]
        return value

    def counter(self, header: Block) -> Int:
        """Of a loop's iterations, with the bound that its first test shows."""
        if header not in self.counters:
            level, flow = LOOP + len(self.flow.loops[header]), self.flow
            inside = [each for each in flow.successors(header) if header in flow.loops[each]]
            with self.supposing():
                self.counters[header] = wide = self.variable(
                    header, header, 0, MOST_ITERATIONS, level
                )
                test = self.branching(header, inside[0]) if len(inside) == 1 else True
            most = min((n for n in bounds_on(wide, test) if n <= TELLING), default=MOST_ITERATIONS)
            self.counters[header] = self.variable(header, header, 0, most, level) if most > 0 else 0
        return self.counters[header]

    def goes_on(self, header: Block) -> Bool:
        """That an iteration is followed by another."""
        return one_of([self.edge(each, header) for each in self.flow.latches[header]])

    def invariant(self, header: Block) -> Bool:
        """That the iteration before has gone on, if there was one."""
        counter = self.counters[header]
        if not isinstance(counter, Variable):
            return True
        before = substituted(
            all_of(
                each
                for each in conjuncts(self.goes_on(header))
                if counter in variables_in(each)
                if all(self.is_invariant(v, header) for v in variables_in(each) - {counter})
            ),
            {counter: counter - 1},
        )
        return either(counter == 0, before)


def without_test_for_change(value: Int) -> Int:
    """`if (new != last) last = new;` leaves the new value either way."""
    if isinstance(value, Choice) and value.condition is equal(value.then, value.otherwise):
        return value.otherwise
    return value


def bounds_on(counter: Variable, test: Bool) -> Iterator[int]:
    """The first iteration in which a test surely fails."""
    if test is False:
        yield 0
    for each in conjuncts(test):
        comparison = each if isinstance(each, AtMost) else negate(each)
        if isinstance(comparison, AtMost):
            excess: Int = comparison.term - comparison.bound
            excess = excess if comparison is each else 1 - excess
            scale = dict(linear_form(excess)[1]).get(counter, 0)
            rest = excess - scale * counter
            if scale > 0 and counter not in variables_in(rest):
                yield -(rest if isinstance(rest, int) else rest.low) // scale + 1
