"""Proves that a launch stays inside its buffers, and that its indices fit."""

from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from kernspec.proofs.algebra.cases import Obstacles, unproved
from kernspec.proofs.algebra.context import Context
from kernspec.proofs.algebra.polynomials import Leaf, Polynomial, variables_in
from kernspec.proofs.algebra.unwrapping import unwrapped
from kernspec.proofs.cpp.device.flatten import SHARED_START
from kernspec.proofs.cpp.device.footprint import Obligation, Threads, Touch
from kernspec.proofs.inside.digits import of_inputs
from kernspec.proofs.inside.launches import Entered, Window
from kernspec.proofs.inside.premises import Layout, Premises, is_key_limit, regions_of
from kernspec.spec.terms import Bool, all_of, any_of, both, either, implies, negate
from kernspec.spec.terms.arithmetic import linear_form
from kernspec.spec.terms.logic import conjuncts
from kernspec.spec.terms.nodes import AtMost, Choice, Table

FAR = 1 << 43  # bytes; the buffers of one owner lie further apart than that
proved: set[object] = set()  # many instances have the same claims in the same contexts
too_narrow: set[object] = set()  # contexts, each with a claim that has needed a wider one


class Doubt(NamedTuple):
    about: Touch | Obligation | None
    reason: str
    lead: Bool = True  # what an input that shows a fault there would meet


def is_elsewhere(offset: Polynomial) -> bool:
    return abs(offset.constant) >= FAR


def open_bases(offset: Polynomial) -> list[Polynomial]:
    """The choices between buffers that an address has left."""
    choices = (
        e for e in offset.atoms if isinstance(e, Leaf) and isinstance(e.term, Choice | Table)
    )
    scaled = ((each, abs(offset.terms.get((each.rank,), 0))) for each in choices)
    return [each.alone for each, scale in scaled if regions_of(each.term * scale) - {0, None}]


def inside(touch: Touch, windows: Sequence[Window], context: Context) -> Obstacles:
    address, obstacles, bases = context.of(touch.address), list[Polynomial](), list[Polynomial]()
    offsets = [(address - context.of(each.start), each) for each in windows]
    for offset, window in sorted(offsets, key=lambda each: uncancelled(each[0])):
        if own := open_bases(offset):
            bases += own
        elif not is_elsewhere(offset) and not (obstacles and uncancelled(offset)):
            room = context.of(window.size) - offset - context.of(touch.size)
            if (left := unproved(context, offset, room)) is None:
                return None
            obstacles += left  # type: ignore[arg-type]
    return [*obstacles, *bases] if obstacles else [*open_bases(address), *bases]


def uncancelled(offset: Polynomial) -> int:
    """Terms that no thread's index enters. From the start of the right buffer there is none."""
    return sum(1 for monomial in offset.terms if monomial and of_inputs(monomial) == monomial)


class Bounds:
    def __init__(
        self,
        layout: Layout,
        entered: Entered,
        threads: Threads,
        premises: Premises,
        faulty: Container[object],
    ) -> None:
        """`faulty` has the touches and obligations that are known to fail."""
        self.layout, self.entered, self.threads, self.premises = layout, entered, threads, premises
        self.faulty = faulty
        own = [*entered.windows, Window(SHARED_START, entered.launch.shared)]
        self.windows = [
            *layout.windows,
            *(Window(unwrapped(each.start), unwrapped(each.size)) for each in reversed(own)),
        ]

    def of_operands(self) -> Iterator[Doubt]:
        for touch in self.threads.touches:
            own = regions_of(touch.address, touch.when)
            if not touch.writes and own & {None, 0, *self.layout.operand_regions}:
                yield from self.doubts(touch)
            elif touch.writes and (is_limit := is_key_limit(self.entered, touch)) is not False:
                holds = touch.value is not None and self.layout.key_limit(touch.value)
                if not self.holds(Obligation(touch.when, implies(is_limit, holds))):
                    yield Doubt(touch, "a limit on the keys may break its contract")

    def of_scratch(self) -> Iterator[Doubt]:
        for touch in self.threads.touches:
            if touch.writes or regions_of(touch.address, touch.when) - {
                0,
                *self.layout.operand_regions,
            }:
                yield from self.doubts(touch)

    def of_indices(self) -> Iterator[Doubt]:
        """An index that is known to fail ends a run, so the others only have to fit where it
        does."""
        known = [each for each in self.threads.indices if each in self.faulty]
        waiting = self.not_plain([e for e in self.threads.indices if e not in self.faulty])
        if waiting:
            self.premises.add_limits()
        for each in waiting:
            passed = (e.holds for e in known if both(each.when, e.when) is each.when)
            own = each._replace(when=all_of([each.when, *passed]))
            if not self.holds(each) and not self.holds(own):
                yield self.cut(each) if each.is_given else self.overflow(each, own.when)

    def overflow(self, obligation: Obligation, when: Bool) -> Doubt:
        given = (each.holds for each in self.threads.indices if each.is_given)
        lead = all_of([*given, when, self.shows(obligation.holds)])
        return Doubt(obligation, "an index may overflow", lead)

    def cut(self, obligation: Obligation) -> Doubt:
        """A run shows it only beyond the unsigned range, and where it is part of an address."""
        limits = [each for each in conjuncts(obligation.holds) if isinstance(each, AtMost)]
        is_far = any_of(each.term > 2 * each.bound + 1 for each in limits)
        variables = variables_in(obligation.holds)
        uses = (
            both(touch.when, part != 0)
            for touch in self.threads.touches
            for part, _ in linear_form(touch.address)[1]
            if variables <= variables_in(part)
        )
        lead = all_of([obligation.when, is_far, *islice(uses, 1)])
        return Doubt(obligation, "an argument may not fit its type", lead)

    def shows(self, claim: Bool) -> Bool:
        """That it fails in a block which a run takes, on the way to an access."""
        threads, variables = self.threads, variables_in(claim)
        last = (
            at == n - 1
            for at, n in zip(threads.blocks, threads.grid, strict=True)
            if at in variables
        )
        uses = [each.when for each in threads.touches if variables <= variables_in(each.address)]
        return all_of([negate(claim), *last, *uses[:1]])

    def not_plain(self, obligations: Sequence[Obligation]) -> list[Obligation]:
        """Most need no cases, and cost less than a context of their own would."""
        claims: dict[Bool, list[Bool]] = {}
        for each in obligations:
            claims.setdefault(each.when, []).append(each.holds)
        contexts = {when: self.premises.context(own, when) for when, own in claims.items()}
        return [each for each in obligations if not contexts[each.when].truth(each.holds)]

    def holds(self, obligation: Obligation) -> bool:
        context = self.premises.context([obligation.holds], obligation.when)
        holds = partial(self.premises.cases.holds, claim=obligation.holds)
        return self.remembered(obligation.holds, holds, context)

    def remembered(
        self, claim: object, proves: Callable[[Context], bool], context: Context
    ) -> bool:
        """A proof may draw on all of a launch's premises, and then serves only the same ones."""
        key, cases = (context.conditions, claim), self.premises.cases
        if key in proved or (own := (*key, frozenset(self.premises.known))) in proved:
            return True
        before = cases.dismissed
        if is_proved := proves(context):
            proved.add(key if cases.dismissed == before else own)
        return is_proved

    def doubts(self, touch: Touch) -> Iterator[Doubt]:
        if touch in self.faulty:
            return
        own = regions_of(touch.address, touch.when) - {0}
        windows = tuple(
            each
            for each in self.windows
            if own & regions_of(each.start) and (each.is_writable or not touch.writes)
        )
        about = [touch.address, touch.size, *(term for each in windows for term in each[:2])]
        context = self.premises.context(about, touch.when)
        claim = (touch.address, touch.size, windows)
        proves = partial(self.premises.cases.proves, attempt=partial(inside, touch, windows))
        key = (context.conditions, claim)
        if key not in too_narrow and self.remembered(claim, proves, context):
            return
        wider = self.premises.widened(context)
        if (wider is not context or key in too_narrow) and self.remembered(claim, proves, wider):
            too_narrow.add(key)
            return
        end = touch.address + touch.size
        outside = (either(touch.address < w.start, end > w.start + w.size) for w in windows)
        what = f"a {'write' if touch.writes else 'read'} may leave its buffer"
        yield Doubt(touch, what, all_of([touch.when, *outside]))
