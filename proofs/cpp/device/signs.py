"""Guesses that a loop's variables and a shared array's values are never negative, each with what
must be proved for it to hold by induction."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kernspec.proofs.algebra.polynomials import DATA, Inner
from kernspec.proofs.cpp.device.flow import Flow, Place
from kernspec.proofs.cpp.device.thread import Thread
from kernspec.proofs.cpp.ir.syntax import NAME
from kernspec.proofs.cpp.ir.types import Scalar
from kernspec.proofs.cpp.symbolic import instructions as made
from kernspec.proofs.cpp.symbolic.function import Block
from kernspec.spec.terms import Bool, Term, all_of, implies, low

NAMES = re.compile(rf"[%@]{NAME}")
WORD_ACCESS = re.compile(r"  (?:%\S+ = load i32|store i32 [^,]+), ptr .*, align (?:4|8|16)$")
UNINITIALISED = re.compile(r"^(?:internal|linkonce_odr) .* undef, (?:comdat, )?align")  # so shared
BEFORE_ALL_LOOPS = -1


class Duty(NamedTuple):
    when: Bool
    holds: Bool


class Guess(NamedTuple):
    """`start` may rest only on the guesses before it in `order`, and `steps` on any."""

    fact: Bool
    order: int
    start: Duty
    steps: tuple[Duty, ...]


def guesses(thread: Thread) -> Iterator[Guess]:
    """About the registers that have been asked for, and those that their duties ask for."""
    flow, done, loads = thread.flow, set[str](), dict[str, list[Term]]()
    stores: dict[str, tuple[Duty, ...]] = {}
    while waiting := [r for r in thread.registers if r in flow.definitions and r not in done]:
        done.update(waiting)
        for register in waiting:
            block, (text, _) = flow.definitions[register]
            value = thread.registers[register]
            if not isinstance(value, Term) or value.low >= 0:
                continue
            if block.loop and " = phi i" in text:
                yield from of_variable(thread, thread.decoder.decode(text), block, value)  # type: ignore[arg-type]
            elif " = load i32" in text and (array := shared_array(flow, register)):
                loads.setdefault(array, []).append(value)
                if array not in stores:
                    stores[array] = tuple(stores_to(thread, array))
    for array, values in loads.items():
        fact = all_of(each >= 0 for each in values)
        yield Guess(fact, BEFORE_ALL_LOOPS, Duty(True, True), stores[array])


def of_variable(thread: Thread, phi: made.Phi, header: Block, value: Term) -> Iterator[Guess]:
    first = thread.merged(phi, header, thread.flow.earlier[header])
    following = thread.merged(phi, header, thread.flow.latches[header])
    has_step = not (isinstance(value, Inner) and value.level == DATA)
    if has_step and low(following - value) >= 0:
        return  # as its first value shows
    assert isinstance(phi.kind, Scalar)
    for each in phi.incoming.values():
        thread.claim_exact(each, phi.kind.bits)
    entered, goes_on = thread.guard(header), thread.goes_on(header)
    for least in (0,) if has_step else (0, 1):
        start, step = Duty(entered, first >= least), Duty(goes_on, following >= least)
        if start.holds is not False:
            yield Guess(implies(entered, value >= least), header.position, start, (step,))


def shared_array(flow: Flow, register: str) -> str | None:
    """That a load reads, if nothing is done with it but to load and store whole words."""
    module, text = flow.function.decoder.unit.module, flow.definitions[register][1][0]
    while (base := [*NAMES.findall(text.partition(", ptr ")[2]), ""][0]) in flow.definitions:
        if " = getelementptr " not in (text := flow.definitions[base][1][0]):
            return None
    is_shared = UNINITIALISED.search(module.globals.get(base, ""))
    return base if is_shared and all(WORD_ACCESS.match(t) for _, t in uses(flow, base)) else None


def uses(flow: Flow, array: str) -> Iterator[tuple[Place, str]]:
    """Of its address and of those that are plainly made from it."""
    names = {array}
    lines = [((b, at), text) for b in flow.order for at, (text, _) in enumerate(flow.lines[b])]
    for _, text in lines:
        if " = getelementptr " in text and not names.isdisjoint(found := NAMES.findall(text)):
            names.add(found[0])
    for place, text in lines:
        if " = getelementptr " not in text and not names.isdisjoint(NAMES.findall(text)):
            yield place, text


def stores_to(thread: Thread, array: str) -> Iterator[Duty]:
    for (block, _), text in uses(thread.flow, array):
        if isinstance(store := thread.decoder.decode(text), made.Store):
            thread.claim_exact(store.value, 32)
            yield Duty(thread.guard(block), thread.plain(store.value) >= 0)
