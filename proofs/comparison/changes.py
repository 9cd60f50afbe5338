"""The regions of inputs whose support, route, kernel instances or scratch have changed.

Each pair of routes, before and after, is a goal of a made-up trace. So a pair is either shown by
runs of both versions, or ruled out by Z3, or reported as undecided.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

from attrs import frozen

from kernspec.proofs.analysis import searcher_of
from kernspec.proofs.comparison.pairs import Pair, paired, partner
from kernspec.proofs.comparison.regions import in_words
from kernspec.proofs.comparison.regressions import traces_of
from kernspec.proofs.comparison.structure import Comparer, unequal
from kernspec.proofs.cpp.recorder import REFUSED
from kernspec.proofs.results import Change, Difference, Doubt, Side
from kernspec.proofs.solving.climb import fitted
from kernspec.proofs.solving.encoding import GLANCING
from kernspec.proofs.solving.goals import Goal, Occasion, goals_of, occasions
from kernspec.proofs.solving.narrow import passed
from kernspec.proofs.solving.prover import Prover
from kernspec.proofs.solving.reach import Reach
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.search import Searcher
from kernspec.proofs.solving.smt import is_impossible
from kernspec.proofs.solving.space import Space
from kernspec.proofs.targets import Backend, Subject
from kernspec.proofs.witnesses import Witnesses
from kernspec.spec.rules import Claim, rule
from kernspec.spec.terms import (
    Bool,
    Int,
    Variable,
    add,
    all_of,
    any_of,
    both,
    choose,
    either,
    low,
    negate,
)
from kernspec.spec.terms.logic import conjuncts
from kernspec.spec.terms.nodes import Valuation, nodes_under
from kernspec.spec.trace import (
    Dispatch,
    Event,
    Excluded,
    Frame,
    Gap,
    Launch,
    Reserve,
    Step,
    Trace,
    without_template_arguments,
)

NO_KERNEL, UNHEARD_OF = "no kernel", "no such input"
UNCHANGED = Excluded("it has not changed")


@frozen(eq=False)
class Changed(Event):
    before: str
    after: str


@rule("unchanged")
def nothing_changes(trace: Trace) -> Iterator[Claim]:
    """Support, kernel instances and scratch are as they were."""
    for change in trace.events(Changed):
        yield Claim(False, change, f"{change.before}\n{change.after}")


@cache
def is_steady(term: Int | Bool) -> bool:
    """Whether it is the same at any occupancy."""
    if isinstance(term, Variable):
        return not term.name.startswith(("?", "occupancy"))
    return isinstance(term, int) or all(map(is_steady, term.operands()))


def shown(event: Event) -> object:
    match event:
        case Launch():
            return event.kernel.name
        case Reserve():
            return event.buffer.kind, event.buffer.size - event.buffer.result
    return event if isinstance(event, Excluded | Dispatch | Gap) else None


@cache
def steady(frame: Frame) -> Frame:
    """Without what a diff does not speak of."""

    def kept(step: Step) -> bool:
        size = step.what.buffer.size if isinstance(step.what, Reserve) else 0
        is_shown = isinstance(step.what, Frame) or shown(step.what) is not None
        return is_shown and is_steady(size) and (is_steady(step.when) or isinstance(step.what, Gap))

    steps = (each for each in frame.steps if kept(each))
    inner = (s._replace(what=steady(s.what)) if isinstance(s.what, Frame) else s for s in steps)
    return Frame(frame.function, tuple(inner))


@cache
def scratch(what: Event | Frame) -> Int:
    """Bytes beyond the output, and from the pool."""
    if isinstance(what, Event):
        return what.buffer.size - what.buffer.result if isinstance(what, Reserve) else 0
    total: Int = 0
    for when, _, inner in what.steps:
        total = add(total, choose(when, scratch(inner), 0))
    return total


class Behaviour(NamedTuple):
    """Of one version, on the branches that an input takes, whatever faults it meets there."""

    root: Frame
    routes: dict[str, Bool]  # one holds
    kernels: dict[str, Bool]
    gap: Bool

    @staticmethod
    def of(subject: Subject, whole: Trace) -> "Behaviour":
        trace = Trace(steady(whole.root), whole.inputs)
        reach, supported = Reach(trace), passed(trace.root)

        def meeting(events: Sequence[Event]) -> Bool:
            places = [Occasion(*at, True) for each in events for at in trace.places[each]]
            return bool(places) and reach.by_branches(places)

        launches = list(trace.events(Launch))
        main = [each for each in launches if subject.does_main_work(each.kernel)] or launches
        routes, left = {REFUSED: negate(supported)}, supported
        for name, group in sorted(grouped(main, without_template_arguments).items()):
            routes[name], left = both(left, taken := meeting(group)), both(left, negate(taken))
        kernels = {name: meeting(group) for name, group in grouped(launches, str).items()}
        return Behaviour(
            trace.root, routes | {NO_KERNEL: left}, kernels, meeting([*trace.events(Gap)])
        )

    def at(self, value: Valuation) -> tuple[str, set[str], int]:
        route = next(name for name, condition in self.routes.items() if value.holds(condition))
        kernels = {name for name, condition in self.kernels.items() if value.holds(condition)}
        return route, kernels, value(scratch(self.root))


def grouped(launches: Sequence[Launch], key: Callable[[str], str]) -> dict[str, list[Launch]]:
    groups: dict[str, list[Launch]] = {}
    for launch in launches:
        groups.setdefault(key(launch.kernel.name), []).append(launch)
    return groups


class Changes:
    """Of one part of one form."""

    def __init__(self, pair: Pair, old: Trace, new: Trace) -> None:
        self.pair, self.inputs = pair, new.inputs
        self.variables = [n for n in nodes_under(*new.inputs.values()) if isinstance(n, Variable)]
        self.old, self.new = Behaviour.of(pair.before, old), Behaviour.of(pair.after, new)
        old_kernels, new_kernels = self.old.kernels, self.new.kernels
        self.roughly = Comparer(shown).difference(self.old.root, self.new.root)
        launches = (
            unequal(old_kernels.get(n, False), new_kernels.get(n, False))
            for n in old_kernels | new_kernels
        )
        self.otherwise = any_of([*launches, scratch(self.old.root) != scratch(self.new.root)])

    def regions(self) -> Iterator[tuple[Changed, Bool, Bool]]:
        """Each with a condition that is quick to work with, and the rest of its condition."""
        for (before, old), (after, new) in product(
            self.old.routes.items(), self.new.routes.items()
        ):
            rest = self.otherwise if before == after else True
            if before != REFUSED or after != REFUSED:
                yield Changed(before, after), all_of([self.roughly, old, new]), rest

    def seen(self, run: Run) -> Iterator[tuple[Goal, Occasion]]:
        """The traces say what is steady. The runs must bear them out."""
        point = self.pair.new.valid.tied(run.point)
        given = fitted(self.variables, point)
        if any(point.get(name, number) != number for name, number in given.items()):
            return  # it belongs to another part
        value = Valuation({**point, **given})
        before, after = self.old.at(value), self.new.at(value)
        if before == after or before[0] == after[0] == REFUSED:
            return
        runs = (self.pair.before.run(run.point, self.pair.old.valid), run)
        if all(map(bears_out, runs, (before, after))):
            step = Step(True, None, Changed(before[0], after[0]))
            yield from occasions(Trace(Frame("", (step,)), {}), [nothing_changes])


def bears_out(run: Run, predicted: tuple[str, set[str], int]) -> bool:
    """A run that meets a fault has only some of the launches."""
    launched = {each.kernel.name for each in run.trace.events(Launch)}
    if predicted[0] == REFUSED:
        return not run.supported
    return run.supported and (predicted[1] <= launched or run.stop is not None)


def side_of(subject: Subject, run: Run) -> Side:
    launches = list(run.trace.events(Launch))
    main = [each for each in launches if subject.does_main_work(each.kernel)] or launches
    buffers = [each.buffer for each in run.trace.events(Reserve) if each.buffer.kind == "output"]
    fault = run.supported and run.stop is not None
    return Side(
        tuple(each.kernel.name for each in main),
        sum(low(b.size - b.result) for b in buffers),
        fault,
        sum(low(e.buffer.size) for e in run.trace.events(Reserve) if e.buffer.kind == "scratch"),
    )


def changes_of(pair: Pair, options: Mapping[str, str]) -> Iterator[Change | Doubt]:
    space, op = pair.new.valid, pair.after.space.op.name
    cards = [card.name for card in space.architectures]
    questions = (pair.old.traces[0], pair.new.traces[0])
    gaps = (any(each.events(Gap)) for each in questions)
    if (
        pair.new.traces[1:]
        and any(gaps)
        and Comparer().difference(*(q.root for q in questions)) is not False
    ):
        yield Doubt(op, tuple(cards), "whether an input is supported is not fully understood")
    for old, new in list(traces_of(pair))[-max(len(pair.new.traces) - 1, 1) :]:
        if Comparer(shown).difference(steady(old.root), steady(new.root)) is False:
            continue
        changes = Changes(pair, old, new)
        searcher = searcher_of(pair.after, pair.new, [nothing_changes], changes.seen)
        unclear = all_of([changes.roughly, either(changes.old.gap, changes.new.gap)])
        if not is_impossible(unclear, GLANCING):
            yield Doubt(
                op, tuple(cards), "inputs that may have changed reach code that is not understood"
            )
        for event, region, rest in changes.regions():
            steps = [Step(negate(each), None, UNCHANGED) for each in conjuncts(rest)]
            trace = Trace(Frame("", (*steps, Step(region, None, event))), new.inputs)
            goals = goals_of(trace, [nothing_changes]).items() if region is not False else ()
            for goal, places in (each for each in goals if each[0].kind == "breaks"):
                if undecided := Prover(trace, searcher).decide(goal, places):
                    reason = f"{event.before} → {event.after}: {next(iter(undecided.values()))}"
                    yield Doubt(op, tuple(cards[at] for at in undecided), reason)
                if goal in searcher.witnesses:
                    yield described(changes, event, both(region, rest), goal, searcher, options)


def described(
    changes: Changes,
    event: Changed,
    region: Bool,
    goal: Goal,
    searcher: Searcher,
    options: Mapping[str, str],
) -> Change:
    pair = changes.pair
    witness, run, _ = Witnesses(pair.after, searcher, options).of(goal, whole_route=True)
    point = pair.new.valid.tied(run.point)
    example = Valuation({**point, **fitted(changes.variables, point)})
    usual = negate(both(changes.old.routes[REFUSED], changes.new.routes[REFUSED]))
    cards = tuple(pair.new.valid.architectures[at].name for at in sorted(searcher.witnesses[goal]))
    return Change(
        pair.after.space.op.name,
        cards,
        event.before,
        event.after,
        in_words(region, usual, example, changes.inputs, pair.after.speller),
        witness,
        side_of(pair.before, pair.before.run(run.point, pair.old.valid)),
        side_of(pair.after, run),
    )


def difference_of(base: Backend, head: Backend, op: str, where: str) -> Difference:
    olds, news = list(base.subjects(op, where)), list(head.subjects(op, where))
    cards = tuple(card.name for card in head.architectures)
    found: list[Change | Doubt] = []
    for subject in news:
        if before := partner(subject, olds):
            pair = paired(before, subject)
            found += changes_of(pair, head.options)
            for space in pair.extras:
                found += novelties(subject, space, head.options)
        elif olds:
            found.append(Doubt(op, cards, "its inputs are built differently in the two versions"))
        else:
            found += novelties(subject, subject.space, head.options)
    if olds and not news:
        found.append(Doubt(op, cards, "the later version cannot build it"))
    changes = tuple(each for each in found if isinstance(each, Change))
    return Difference(changes, tuple(each for each in found if isinstance(each, Doubt)))


def novelties(
    subject: Subject, space: Space, options: Mapping[str, str]
) -> Iterator[Change | Doubt]:
    """Supported inputs that the base cannot even be given."""
    lifted = subject.lift() if space is subject.space else subject.follow(space, space)
    change = Changed(UNHEARD_OF, "supported")

    def seen(run: Run) -> Iterator[tuple[Goal, Occasion]]:
        steps = [Step(True, None, change)] * run.supported
        return occasions(Trace(Frame("", tuple(steps)), {}), [nothing_changes])

    searcher, question = searcher_of(subject, lifted, [nothing_changes], seen), lifted.traces[0]
    trace = Trace(Frame("", (Step(passed(question.root), None, change),)), question.inputs)
    cards, op = [card.name for card in space.architectures], space.op.name
    for goal, places in goals_of(trace, [nothing_changes]).items():
        if goal.kind != "breaks":
            continue
        if undecided := Prover(trace, searcher).decide(goal, places):
            yield Doubt(op, tuple(cards[at] for at in undecided), "new inputs may be supported")
        if goal in searcher.witnesses:
            witness, run, _ = Witnesses(subject, searcher, options).of(goal, whole_route=True)
            archs = tuple(cards[at] for at in sorted(searcher.witnesses[goal]))
            when = "inputs with a type or an argument that the base lacks"
            yield Change(
                op, archs, change.before, change.after, when, witness, None, side_of(subject, run)
            )
