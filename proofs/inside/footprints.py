"""Runs the kernels that a host run has launched, and adds what their threads did to its trace."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from kernspec.proofs.cpp.device.facts import Facts
from kernspec.proofs.cpp.device.kinds import KINDS
from kernspec.proofs.cpp.device.library import Library
from kernspec.proofs.cpp.device.script import (
    HAND_OVER,
    OPERAND,
    Buffer,
    Launched,
    Script,
    region_of,
)
from kernspec.proofs.cpp.native.replay import Report
from kernspec.proofs.cpp.recorder import plain_kernel
from kernspec.proofs.inside.coverage import NOBODY, Block, Coverage, Gap, Touch
from kernspec.proofs.inside.entries import DeviceCode, Entering
from kernspec.proofs.inside.pairing import FILLING, Data, Pairing
from kernspec.proofs.inside.tensors import RESULT, Placed, buffers_of, placed_in, typed_operands
from kernspec.proofs.solving.goals import NOWHERE
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.space import ARCHITECTURE, Point, Space
from kernspec.proofs.targets import Subject
from kernspec.spec.trace import (
    Event,
    Footprint,
    Launch,
    Location,
    Mispaired,
    Misread,
    Sampled,
    Step,
    Stray,
    Stub,
    Unread,
    Unseen,
    Unwritten,
    WrongIndex,
)

# An op within these limits is run whole. Of a larger one, only the last blocks of each launch are.
SMALL_BYTES, SMALL_THREADS = 1 << 23, 1 << 20
# In accesses to memory.
WHOLE = {"whole": 1, "steps_a_block": 12_000_000, "steps_a_run": 24_000_000}
SAMPLED = {"whole": 0, "steps_a_block": 1_000_000, "steps_a_run": 4_000_000}
TRIAL = SAMPLED | {"trial": 1}  # it only reports a hash of the addresses that each launch touches
PAIRED_STEPS = 2_000_000  # a run within these is repeated on other data
STATIC_SHARED = -3
SPECIAL_BUFFERS = {  # as memory.h numbers them
    -1: Buffer("its dynamic shared memory", 0, 0, 0, 0, False),
    -2: Buffer("the null pointer", 0, 0, 0, 0, True),
    STATIC_SHARED: Buffer("its static shared memory", 0, 0, 0, 0, False),
}
CALLER = "the caller"
LOCKSTEP = "what lanes hand over in shared memory with no barrier, which needs them to run in step"
SAMPLED_RUN = Sampled()
NO_FAULTS = ("block", "read", "write", "done", "long")
CUT_BY_THE_HOST = "an address depends on a value that the host cuts to 32 bits"
WRONG_INDICES = {
    "overflow": "signed arithmetic overflows",
    "narrowing": "an index is cut to 32 bits",
}


class Found(NamedTuple):
    event: Event
    route: tuple[Location, ...]
    at: int = -1  # the call of the route at which it is reported


class Running(Entering):
    """A subject whose runs go through every kernel."""

    def __init__(self, host: Subject, code: DeviceCode, file_of: Callable[[Location], str]) -> None:
        super().__init__(host, code)
        self.file_of = file_of
        self.runs = self.whole_runs = self.steps = 0
        self.instances: set[tuple[int, str]] = set()  # that have run, each with its card

    def run(self, point: Point, space: Space | None = None) -> Run:
        run = self.host.run(point, space)
        library = self.libraries[point[ARCHITECTURE]]
        names = [each.kernel.name for each in run.trace.events(Launch)]
        if run.stop or not names:
            return run
        library.load(names)
        run = self.through(run)
        if run.stop or not all(isinstance(library.known[name], Facts) for name in names):
            return run
        found, whole_runs = list[Found](), self.whole_runs
        found += self.inside(run, library)
        if self.whole_runs == whole_runs:
            found.append(Found(SAMPLED_RUN, (NOWHERE,)))
        steps = ((Step(True, route[at], event), route) for event, route, at in found)
        return run.with_steps([*zip(run.steps, run.routes, strict=True), *steps])

    def line(self, location: Location) -> str:
        return f"{self.file_of(location)}:{location.line}"

    def inside(self, run: Run, library: Library) -> Iterator[Found]:
        reports, script = self.code.reports(run), Script()
        given: Mapping[str, int] = run.trace.inputs  # type: ignore[assignment]
        tensors = placed_in(run, reports, self.dependence, self.space.types)
        if reports[-1].what != "place":
            return  # the host run was too long to follow to its end
        for buffer in buffers_of(tensors):
            script.declare(buffer)
        sizes = {name: each.sizes for name, each in tensors.items()}
        for name, values in self.dependence.contents(sizes, given).items():
            if tensors[name].reserved > SMALL_BYTES:
                return
            script.write(tensors[name].address, tensors[name].holding(values()))
        for each in typed_operands(tensors):
            script.add(OPERAND, each.address, each.extent, each.kind)
        script.follow(reports)
        if (result := tensors[RESULT]).kind and script.is_complete:
            script.add(HAND_OVER, result.address, result.extent, result.kind)
        size = sum(each.size for each in script.buffers)
        limits = WHOLE if size <= SMALL_BYTES and script.threads <= SMALL_THREADS else SAMPLED
        seen, is_whole, steps = self.followed(bytes(script), given, limits)
        self.runs += 1
        self.instances |= {(given[ARCHITECTURE], each.kernel) for each in script.launches}
        yield from faults(script, seen, self.line, library.runner().location)
        yield from islice(self.cut_arguments(run, reports, script, given), 1)
        if script.is_complete and is_whole:
            self.whole_runs += 1
            blocks = blocks_of(script, seen)
            yield from self.uncovered(Coverage(script.buffers, blocks), tensors, given)
            if library.follows_kinds and is_clean(seen) and steps <= PAIRED_STEPS:
                yield from self.mispaired(script, blocks, tensors, given)

    def followed(
        self, script: bytes, given: Mapping[str, int], limits: Mapping[str, int]
    ) -> tuple[list[Report], bool, int]:
        """What the runner reports, whether it ran every thread, and its steps."""
        library = self.libraries[given[ARCHITECTURE]]
        (library.runner().folder / "script").write_bytes(script)
        settings = {"warp_size": given["device.warp_size"], "kinds": int(library.follows_kinds)}
        seen = library.runner().run({**settings, **limits})
        is_whole, steps = seen[-1].numbers if seen[-1].what == "done" else (False, 0)
        self.steps += steps
        return seen, bool(is_whole), steps

    def cut_arguments(
        self, run: Run, reports: Sequence[Report], script: Script, given: Mapping[str, int]
    ) -> Iterator[Found]:
        """A value that the host cuts counts if another in its place moves a kernel's addresses."""

        @cache
        def trails(own: Script) -> list[Report]:
            return [e for e in self.followed(bytes(own), given, TRIAL)[0] if e.what == "trail"]

        for number, cut in enumerate((each for each in reports if each.what == "cut"), 1):
            other = script.restarted()
            other.follow(nudged := self.code.reports(run, number))
            if nudged == reports or other.launches != script.launches:
                continue
            for launch, old, new in zip(
                script.launches, trails(script), trails(other), strict=False
            ):
                if old != new:
                    line = self.line((cut.stack or launch.route)[-1])
                    where = f"{line}, where it is {cut.numbers[0]}"
                    event = WrongIndex(plain_kernel(launch.kernel), where, CUT_BY_THE_HOST)
                    yield Found(event, into(launch, self.libraries[given[ARCHITECTURE]]))

    def mispaired(
        self,
        script: Script,
        blocks: Sequence[Block],
        tensors: Mapping[str, Placed],
        given: Mapping[str, int],
    ) -> Iterator[Found]:
        library, result = self.libraries[given[ARCHITECTURE]], tensors[RESULT]
        if (factors := self.dependence.factors) is None:
            return
        stored = tensors[factors.stored]
        if not stored.kind and not self.code.is_blockwise(stored.type.number, FILLING):
            return

        def result_of(data: Data) -> bytes | None:
            other = script.on_other_data(data, result.address, result.extent)
            seen, is_whole, _ = self.followed(other, given, WHOLE)
            saved = library.runner().folder / "saved"
            return saved.read_bytes() if is_whole and is_clean(seen) else None

        launches = [each.launch for each in blocks if each.launch]
        if launches and (found := Pairing(tensors, factors, result_of).mismatch()):
            main = self.main(launches)
            reads = (read for each in blocks if each.launch == main for read in each.reads)
            read = next((e for e in reads if region_of(e.start) == region_of(stored.address)), None)
            event = Mispaired(plain_kernel(main.kernel), found.output, *factors[:2], found.places)
            yield Found(event, reading(main, read, library) if read else into(main, library))

    def uncovered(
        self, coverage: Coverage, tensors: Mapping[str, Placed], given: Mapping[str, int]
    ) -> Iterator[Found]:
        library = self.libraries[given[ARCHITECTURE]]
        launches = list(dict.fromkeys(each.launch for each in coverage.blocks if each.launch))
        is_in_place = not any(each.name == RESULT for each in coverage.buffers)
        must_write = self.has_contract and not is_in_place
        if must_write and (unwritten := coverage.writers_of(tensors[RESULT]) == NOBODY).any():
            main, output = self.main(launches), np.argwhere(unwritten)[0, 3::-1].tolist()
            event = Unwritten(plain_kernel(main.kernel), tuple(output), int(unwritten.sum()))
            yield Found(event, into(main, library))
        if self.dependence.operands:
            for gap in coverage.gaps(tensors, self.dependence, given, self.code.spare_bytes):
                yield self.unread(gap, gap.launches or launches, library)

    def main(self, launches: Sequence[Launched]) -> Launched:
        main = (each for each in launches if self.does_main_work(plain_kernel(each.kernel)))
        return next(main, launches[-1])

    def unread(self, gap: Gap, launches: Sequence[Launched], library: Library) -> Found:
        launch, caller = self.main(launches), ""
        route = into(launch, library)
        if gap.nearest:
            launch, read = gap.nearest
            route = reading(launch, read, library)
            caller = self.line(route[-2]) if route[len(launch.route) + 1 :] else ""
        start = int(gap.unread.argmax())
        first = range(start, start + int(np.r_[gap.unread[start:], False].argmin()))
        sizes = int(gap.unread.sum()), len(gap.unread)
        kernel = plain_kernel(launch.kernel)
        return Found(Unread(kernel, gap.output, gap.operand, gap.row, first, *sizes, caller), route)


def into(launch: Launched, library: Library) -> tuple[Location, ...]:
    facts = library.known[launch.kernel]
    assert isinstance(facts, Facts)
    return (*launch.route, facts.origin)


def reading(launch: Launched, read: Touch, library: Library) -> tuple[Location, ...]:
    return (*launch.route, *dict.fromkeys(map(library.runner().location, read[2:])))


def is_clean(seen: Sequence[Report]) -> bool:
    return not any(each.what in ("stray", "misread", "lockstep") for each in seen)


def buffer_of(script: Script, number: int) -> Buffer:
    return SPECIAL_BUFFERS[number] if number < 0 else script.buffers[number]


def faults(
    script: Script,
    seen: Sequence[Report],
    line: Callable[[Location], str],
    location: Callable[[int], Location],
) -> Iterator[Found]:
    launches = iter(script.launches)
    launch, thread = Launched("", ()), ""
    trusts_shared_memory = seen[-1].what == "done" and all(e.what != "lockstep" for e in seen)
    for what, text, stack, numbers in (each for each in seen if each.what not in NO_FAULTS):
        kernel, route = plain_kernel(launch.kernel), (*launch.route, *stack)
        if what == "launch":
            launch = next(launches)
        elif what == "thread":
            thread = f"thread {numbers[:3]} of block {numbers[3:]}"
        elif what == "handed over":
            thread = CALLER
        elif what == "lockstep":
            yield Found(Unseen((Misread,), LOCKSTEP), route)
        elif what == "misread":
            number, start, size, read, written, writer, was_shared = numbers
            where = None if number == STATIC_SHARED else range(start, start + size)
            by = line(location(writer)) if writer else CALLER
            name, kinds = buffer_of(script, number).name, (KINDS[read], KINDS[written])
            route = route if stack else (*route, location(writer))
            if trusts_shared_memory or not was_shared:
                yield Found(Misread(kernel, thread, name, where, *kinds, by), route)
        elif what == "stray":
            # One wrong index in a kernel shows in every helper that it is handed to.
            number, start, size, limit, writes = numbers
            buffer = buffer_of(script, number)
            place = (buffer.name, buffer.is_operand, start, start + size, limit)
            event = Stray(kernel, thread, bool(writes), *place, line(stack[-1]) * (len(stack) > 1))
            yield Found(event, route, len(launch.route))
        elif what in WRONG_INDICES:
            yield Found(WrongIndex(kernel, thread, WRONG_INDICES[what]), route)
        elif what == "trap":
            yield Found(Stub(kernel), route)
        else:
            reasons = {"missing": f"{text[1:]}, which has no model", "crash": "a thread crashes"}
            yield Found(Unseen((Footprint,), reasons.get(what, text)), route or (NOWHERE,))


def blocks_of(script: Script, seen: Sequence[Report]) -> list[Block]:
    """In the order in which they ran, with a block of its own for each memset."""
    by_launch: list[list[tuple[list[Touch], list[Touch]]]] = []
    for what, _, _, numbers in seen:
        if what == "launch":
            by_launch.append([])
        elif what == "block":
            by_launch[-1].append(([], []))
        elif what in ("read", "write"):
            by_launch[-1][-1][what == "write"].append(Touch(*numbers))
    blocks = []
    for action in script.actions:
        if isinstance(action, Launched):
            blocks += [Block(action, *each) for each in by_launch.pop(0)]
        elif action:
            blocks.append(Block(None, [], [Touch(action.start, action.stop, 0, 0)]))
    return blocks
