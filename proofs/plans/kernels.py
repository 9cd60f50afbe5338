"""The device side of Python dispatchers."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count, islice
from pathlib import Path

from kernspec.impl.assembly import Assembly
from kernspec.impl.clang import STANDINS, CompileError
from kernspec.impl.device_side import DeviceSource
from kernspec.impl.dispatch.interface import Kernel
from kernspec.impl.runners.device_side import source_of
from kernspec.impl.runners.instances import KERNELS, Instance
from kernspec.impl.runners.offline import amd_assembly
from kernspec.proofs.cpp.device.library import Home, Library
from kernspec.proofs.cpp.native.replay import Report
from kernspec.proofs.cpp.symbolic.integers import unsigned
from kernspec.proofs.inside.entries import DeviceCode
from kernspec.proofs.inside.launches import Entered, Launching
from kernspec.proofs.plans.launches import tensors_of
from kernspec.proofs.python.tracing import Route
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.space import ARCHITECTURE
from kernspec.proofs.targets import Cards, Subject
from kernspec.spec.architectures import Architecture
from kernspec.spec.dependence import Dependence
from kernspec.spec.formats import BlockFormat
from kernspec.spec.formats.vocabulary import NUMBER_SIZES, Meaning, Numbers
from kernspec.spec.terms import Int, low
from kernspec.spec.trace import Launch, Location, Trace, without_template_arguments

PLUMBING = (str(KERNELS / "platform"), str(KERNELS / "plain"), str(STANDINS))
NO_PAYLOAD = (Meaning.RESERVED, Meaning.SUM_OF_INPUTS, Meaning.SUM_OF_DECODED)
BATCH = 24  # instances
SOURCES = (".py", ".cu", ".cuh")
LARGEST_BUFFER = 1 << 40  # bytes, that a run maps


def is_hidden(origin: Location | None) -> bool:
    return origin is None or origin.file.startswith(PLUMBING) or "/ziglang/" in origin.file


def spare_bytes(format: BlockFormat) -> Iterator[int]:
    for field in (each for each in format.fields if isinstance(each, Numbers)):
        size = NUMBER_SIZES[field.type]
        for at, meaning in enumerate(field.meanings * field.groups):
            start = format.offset(field) + at * size
            yield from range(start, start + size) if meaning in NO_PAYLOAD else ()


class PlanKernels(DeviceCode):
    def __init__(self, cards: Cards, formats: Sequence[BlockFormat], folder: Path) -> None:
        """The text of an ordinary kernel is looked for in `folder`, so that findings name them."""
        self.cards, self.formats, self.folder = cards, formats, folder
        self.reasons: dict[tuple[Architecture, str], str] = {}
        self.instances: dict[tuple[Architecture, str], Instance] = {}
        self.libraries: dict[Architecture, Library] = {}
        self.sources: dict[object, DeviceSource] = {}

    def close(self) -> None:
        for each in self.libraries.values():
            each.close()

    def name(self, instance: Instance) -> str:
        """Its own, unless another source or other arguments have been seen under that."""
        names = (f"{instance.kernel.name}{f' (variant {n})' * (n > 1)}" for n in count(1))
        card = instance.architecture
        return next(n for n in names if self.instances.setdefault((card, n), instance) == instance)

    def library(self, card: Architecture) -> Library:
        if card not in self.libraries:
            workers = len(os.sched_getaffinity(0))
            self.libraries[card] = Library(partial(self.homes, card), is_hidden, workers)
        return self.libraries[card]

    def leave_out(self, card: Architecture, family: str, reason: str) -> None:
        """A symbolic trace then launches the template itself, in place of its instances."""
        self.library(card).known[family] = self.reasons[card, family] = reason

    def left_out(self, card: Architecture, name: str) -> str:
        is_known = (card, name) in self.instances and name in self.library(card).known
        return "" if is_known else self.reasons.get((card, without_template_arguments(name)), "")

    def homes(self, card: Architecture, name: str) -> list[Home]:
        if (instance := self.instances.get((card, name))) is None:
            return []
        try:
            return [self.home(instance)]
        except CompileError as error:
            self.library(card).known[name] = f"its device side does not compile here: {error}"
            return []

    def home(self, instance: Instance, for_machine: bool = False) -> Home:
        kernel = instance.kernel
        key = (kernel.file, kernel.source, instance.warp_size, instance.architecture, for_machine)
        if key not in self.sources:
            text = instance.text(*self.place_of(kernel))
            self.sources[key] = source_of(instance, text, for_machine)
        return Home(self.sources[key], f"{instance.assertions}\n{instance.function}")

    def place_of(self, kernel: Kernel) -> tuple[str, int]:
        files = sorted(self.folder.iterdir()) if kernel.source else ()
        for file in (each for each in files if each.suffix in SOURCES and each.is_file()):
            with suppress(OSError):
                before, found, _ = file.read_text(errors="replace").partition(kernel.source)
                if found:
                    return str(file), before.count("\n") + 1
        return str(self.folder / kernel.file), 1

    def assembly(self, card: Architecture, name: str) -> Assembly:
        if not (instance := self.instances[card, name]).kernel.source:
            return amd_assembly(instance)
        source, expression = self.home(instance, for_machine=True)
        return source.assembly(expression)

    def assumptions(self, subjects: Sequence[Subject]) -> Iterator[str]:
        for each in subjects:
            own = each.dependence
            if own.rows is Dependence().rows and not own.wholly:
                name = each.space.op.name
                yield f"{name} declares no `needs`, so rows-covered is only about its output."

    def follow_arguments(self) -> None:
        """They always are."""

    def is_blockwise(self, type: int, filling: int) -> bool:
        return False

    def launching(self, trace: Trace) -> Launching:
        """A trace has few instances, so those of the next traces are compiled with them."""
        card = self.cards[low(trace.inputs[ARCHITECTURE])]
        library = self.library(card)

        def is_waiting(name: str) -> bool:
            has_failed = isinstance(library.known.get(name), str)
            return not (name in library.flat or has_failed or self.left_out(card, name))

        if own := [e.kernel.name for e in trace.events(Launch) if is_waiting(e.kernel.name)]:
            others = (name for on, name in self.instances if on == card and is_waiting(name))
            library.flatten({*own, *islice(others, BATCH)})
        return Launching(trace, tensors_of(trace))

    def reports(self, run: Run, nudged: int = 0) -> list[Report]:
        tensors = tensors_of(run.trace)
        found, reserved = [], {each.address for each in tensors.values()}

        def report(what: str, *numbers: Int, text: str = "", route: Route = ()) -> None:
            found.append(Report(what, text, route, tuple(map(low, numbers))))

        sizes = [each.reserved for each in tensors.values()]
        for step, route in zip(run.steps, run.routes, strict=True):
            if isinstance(entered := step.what, Entered):
                for start, size, *_ in (e for e in entered.windows if e.start not in reserved):
                    reserved.add(start)
                    sizes.append(size)
                    report("reserve", start, 0, size)
                launch, slots = entered.launch, entered.arguments
                data = bytearray(slots.size)
                for at, (size, value) in slots.cells().items():
                    data[at : at + size] = low(unsigned(value, 8 * size)).to_bytes(size, "little")
                report("configure", *launch.grid, *launch.block, launch.shared)
                report("words", *memoryview(data).cast("q"))
                report("launch", text=launch.kernel.name, route=route)
        for index, each in tensors.items():
            report("place", index, each.address, each.reserved, 1)
        if not all(0 <= low(each) <= LARGEST_BUFFER for each in sizes):
            report("long")
        return found

    def spare_bytes(self, type: int) -> Collection[int]:
        return list(spare_bytes(self.formats[type]))
