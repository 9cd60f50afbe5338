"""Joins each launch of a trace with the facts of the kernel that it launches."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from functools import cache

from attrs import evolve

from kernspec.impl.assembly import Assembly
from kernspec.proofs.cpp.device.facts import Facts
from kernspec.proofs.cpp.device.library import Library
from kernspec.proofs.cpp.native.replay import Report
from kernspec.proofs.inside.launches import Launching
from kernspec.proofs.solving.encoding import GLANCING
from kernspec.proofs.solving.goals import Occasion
from kernspec.proofs.solving.prover import is_among
from kernspec.proofs.solving.reach import Reach
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.smt import is_impossible
from kernspec.proofs.solving.space import ARCHITECTURE, Point, Space
from kernspec.proofs.targets import Lifted, Subject
from kernspec.spec.architectures import Architecture
from kernspec.spec.terms import Bool, Int, both, choose
from kernspec.spec.trace import (
    Entry,
    Event,
    Footprint,
    Frame,
    Kernel,
    Launch,
    Limit,
    Location,
    Step,
    Stub,
    Trace,
    Unseen,
    without_template_arguments,
)

FEW_INSTANCES = 4  # are compiled sooner than it is asked whether a card can launch them
entry_of, limit_of, stub_of, unseen_of = cache(Entry), cache(Limit), cache(Stub), cache(Unseen)


class DeviceCode(ABC):
    """The device side of one build."""

    @abstractmethod
    def library(self, card: Architecture) -> Library: ...

    @abstractmethod
    def assumptions(self, subjects: Sequence[Subject]) -> Iterator[str]:
        """`subjects` are those whose footprints were checked."""

    def left_out(self, card: Architecture, name: str) -> str:
        """Why an instance is not compiled just for its facts, if it is not."""
        return ""

    @abstractmethod
    def assembly(self, card: Architecture, name: str) -> Assembly:
        """Of a kernel that was launched on an AMD card. It may raise `CompileError`."""

    @abstractmethod
    def follow_arguments(self) -> None:
        """Makes the traces that are lifted from now on have `Entered` events."""

    @abstractmethod
    def launching(self, trace: Trace) -> Launching:
        """For such a trace of a dispatch."""

    @abstractmethod
    def reports(self, run: Run, nudged: int = 0) -> list[Report]:
        """The same run again, with the bytes of each launch's arguments and each tensor's place.
        Of the values that it reports as cut, the `nudged`th is replaced."""

    @abstractmethod
    def spare_bytes(self, type: int) -> Collection[int]:
        """Those of a block that hold no payload."""

    @abstractmethod
    def is_blockwise(self, type: int, filling: int) -> bool:
        """Whether a block of such bytes in a row of zeros has values at its own places only."""


@cache
def entries(launch: Launch, card: Int, known: tuple[tuple[int, Facts | str], ...]) -> list[Step]:
    """What follows a launch, on each of the cards that it is `known` for."""
    groups: dict[tuple[Event | None, Location | None], list[int]] = {}
    family = without_template_arguments(launch.kernel.name)
    most_threads: Int = 1024
    static: Int = 0
    for at, facts in known:
        if isinstance(facts, str):
            unseen = unseen_of((Entry, Stub, Footprint), f"{family} is not analysed: {facts}")
            groups.setdefault((unseen, None), []).append(at)
            continue
        most_threads = choose(card == at, facts.most_threads, most_threads)
        static = choose(card == at, facts.static_shared, static)
        groups.setdefault((None, facts.origin), []).append(at)
        if facts.trap:
            doubt = unseen_of(
                (Stub,), f"whether {family} gets to this trap depends on its arguments"
            )
            event = stub_of(launch.kernel) if facts.is_stub else doubt
            groups.setdefault((event, facts.trap), []).append(at)
    x, y, z = launch.block
    limits = (
        limit_of("threads a block", x * y * z, 1, most_threads),
        limit_of("shared memory in all", static + launch.shared, 0, launch.most_shared),
    )
    ordered = sorted(groups.items(), key=lambda group: group[0][0] is not None)
    return [
        Step(is_among(card, tuple(cards)), at, event or entry_of(launch.kernel, limits))
        for (event, at), cards in ordered
    ]


def launched_on(trace: Trace, cards: int) -> list[set[str]]:
    """For each card, the kernels that Z3 does not plainly rule out."""
    reach, families = Reach(trace), dict[str, dict[str, list[Launch]]]()
    for launch in trace.events(Launch):
        name = launch.kernel.name
        alike = families.setdefault(without_template_arguments(name), {})
        alike.setdefault(name.partition(",")[0], []).append(launch)

    card = trace.inputs[ARCHITECTURE]
    own = [card] if isinstance(card, int) else range(cards)

    def possible(launches: Sequence[Launch], among: Sequence[int]) -> list[int]:
        if len({each.kernel for each in launches}) <= FEW_INSTANCES:
            return list(among)
        ways = reach.by_branches(Occasion(*at, True) for e in launches for at in trace.places[e])
        return [at for at in among if not is_impossible(both(ways, card == at), GLANCING)]

    found: list[set[str]] = [set() for _ in range(cards)]
    for groups in families.values():
        among = possible([each for group in groups.values() for each in group], own)
        for group in groups.values():
            for at in possible(group, among) if len(groups) > 1 else among:
                found[at].update(each.kernel.name for each in group)
    return found


class Entering(Subject):
    """A subject whose traces go on to the first instruction of each kernel."""

    def __init__(self, host: Subject, code: DeviceCode) -> None:
        self.host, self.code = host, code
        self.space, self.speller, self.has_contract = host.space, host.speller, host.has_contract
        self.dependence = host.dependence
        self.libraries = [code.library(card) for card in host.space.architectures]

    def spaces(self) -> tuple[Space, Space | None]:
        return self.host.spaces()

    def does_main_work(self, kernel: Kernel) -> bool:
        return self.host.does_main_work(kernel)

    def domain(self) -> dict[str, str]:
        return self.host.domain()

    def follow(self, valid: Space, supported: Space | None) -> Lifted:
        lifted = self.host.follow(valid, supported)
        names = [launched_on(each, len(self.libraries)) for each in lifted.traces]
        for library, *own in zip(self.libraries, *names, strict=True):
            library.facts(set().union(*own))
        return lifted._replace(traces=list(map(self.entered, lifted.traces, names)))

    def entered(self, trace: Trace, names: Sequence[Collection[str]]) -> Trace:
        def expanded(step: Step) -> Iterator[Step]:
            when, at, what = step
            yield step._replace(what=changed(what)) if isinstance(what, Frame) else step
            if isinstance(what, Launch):
                name, libraries = what.kernel.name, enumerate(self.libraries)
                known = tuple((at, each.known[name]) for at, each in libraries if name in names[at])
                for own in entries(what, trace.inputs[ARCHITECTURE], known):
                    there: Bool = both(when, own.when)
                    yield from [Step(there, own.at or at, own.what)] * (there is not False)

        @cache
        def changed(frame: Frame) -> Frame:
            return Frame(frame.function, tuple(s for step in frame.steps for s in expanded(step)))

        return evolve(trace, root=changed(trace.root))

    def run(self, point: Point, space: Space | None = None) -> Run:
        return self.through(self.host.run(point, space))

    def through(self, run: Run) -> Run:
        card = run.point[ARCHITECTURE]
        library, names = self.libraries[card], [e.kernel.name for e in run.trace.events(Launch)]
        architecture = self.space.architectures[card]
        left_out = {name: self.code.left_out(architecture, name) for name in names}
        facts = left_out | library.facts(name for name in names if not left_out[name])

        def steps() -> Iterator[tuple[Step, tuple[Location, ...]]]:
            for step, route in zip(run.steps, run.routes, strict=True):
                yield step, route
                if isinstance(launch := step.what, Launch) and not launch.stops:
                    for own in entries(launch, card, ((card, facts[launch.kernel.name]),)):
                        inside = [own.at] if own.at else []
                        yield own._replace(at=own.at or step.at), (*route, *inside)
                        if isinstance(own.what, Event) and own.what.stops:
                            return

        return run.with_steps(list(steps()))
