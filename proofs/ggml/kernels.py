"""The device side of one build of a tree."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import evolve

from kernspec.impl.assembly import Assembly
from kernspec.impl.clang import CompileError
from kernspec.impl.device_side import DeviceSource, device_source
from kernspec.proofs.cpp.device.library import NO_SOURCE, Home, Library
from kernspec.proofs.cpp.ir import rewrite
from kernspec.proofs.cpp.ir.module import Module
from kernspec.proofs.cpp.native.replay import Report
from kernspec.proofs.ggml.build import NATIVE_ARCHITECTURE
from kernspec.proofs.ggml.compiled import HARNESS
from kernspec.proofs.ggml.replay import Replay
from kernspec.proofs.inside.entries import DeviceCode
from kernspec.proofs.inside.launches import Launching
from kernspec.proofs.solving.run import Run
from kernspec.proofs.targets import Subject
from kernspec.spec.architectures import Architecture
from kernspec.spec.errors import InputError
from kernspec.spec.trace import Trace

if TYPE_CHECKING:
    from kernspec.proofs.ggml.backend import TreeBackend

LEFT_OUT = "Neither what BLAS and CUB launch is looked into, nor the kernels of fused nodes."
CONTENTS = (
    "Expert ids and lists of rows index their tensors. No unmasked key lies beyond the limit that a"
    " block reads from a scan of the mask."
)


class TreeKernels(DeviceCode):
    def __init__(self, backend: "TreeBackend") -> None:
        self.backend, self.compiled = backend, backend.compiled
        self.replay = Replay(self.compiled, with_arguments=True)
        self.libraries: dict[Architecture, Library] = {}
        self.stubs, self.source = cache(self._stubs), cache(self._source)
        self.included: set[str] = set()  # the base names of the files that have been read
        self.decoded = cache(self._decoded)

    def close(self) -> None:
        self.replay.close()
        for each in self.libraries.values():
            each.close()

    def library(self, card: Architecture) -> Library:
        if card not in self.libraries:
            homes = partial(self.homes, self.compiled_for(card))
            self.libraries[card] = Library(homes, self.compiled.is_hidden, self.compiled.workers)
        return self.libraries[card]

    def compiled_for(self, card: Architecture) -> Architecture:
        """A card runs the newest code that is no newer than it is."""
        listed = self.compiled.build.compiled_architectures
        if listed is None:
            return card
        usable = [each for each in listed if each <= 100 * card.major + 10 * card.minor]
        if not usable:
            raise InputError(f"the build has no code that {card.name} can run")
        major, minor = divmod(max(usable) // 10, 10)
        return evolve(card, name=f"sm_{major}{minor}", major=major, minor=minor)

    def units_with(self, name: str) -> Iterator[Path]:
        units = (each for each in self.compiled.units if each.suffix == ".cu")
        return (each for each in units if name in self.stubs(each))

    def homes(self, target: Architecture, name: str) -> list[Home]:
        return [Home(self.source(e, target), self.stubs(e)[name]) for e in self.units_with(name)]

    def assembly(self, card: Architecture, name: str) -> Assembly:
        for unit in self.units_with(name):
            return self.source(unit, card, True).assembly(self.stubs(unit)[name])
        raise CompileError(NO_SOURCE)

    def _stubs(self, unit: Path) -> dict[str, str]:
        return rewrite.stubs(Module(self.compiled.text(unit)))

    def _source(self, unit: Path, target: Architecture, for_machine: bool = False) -> DeviceSource:
        compiled, number = self.compiled, str(100 * target.major + 10 * target.minor)
        source = compiled.backend_source if unit == HARNESS else unit
        flags = compiled.build.backend_flags
        defines = tuple(each.replace(NATIVE_ARCHITECTURE, number) for each in flags.defines)
        flags, aliases = evolve(flags, defines=defines), compiled.aliases(unit)
        made = device_source(source, flags, target, aliases, for_machine)
        self.included |= made.included
        return made

    def assumptions(self, subjects: Sequence[Subject]) -> Iterator[str]:
        yield from (CONTENTS, LEFT_OUT) if subjects else [LEFT_OUT]

    def follow_arguments(self) -> None:
        from kernspec.proofs.ggml.launches import LaunchLifter  # which `explain` need not wait for

        self.lifter = self.backend.lifter = LaunchLifter(
            self.compiled, self.backend.catalogue.constants
        )

    def launching(self, trace: Trace) -> Launching:
        return self.lifter.described[trace]

    def reports(self, run: Run, nudged: int = 0) -> list[Report]:
        return self.replay.reports({**run.trace.inputs, "places": 1, "nudged": nudged})  # type: ignore[dict-item]

    def _decoded(self, type: int, filling: int) -> list[Report]:
        """Nothing, if the type's decoder is written for other processors only."""
        with self.compiled.only_what_compiles():
            return self.replay.reports({"spare_bytes": 1, "type": type, "filling": filling})
        return []

    def spare_bytes(self, type: int) -> Collection[int]:
        return [each.numbers[0] for each in self.decoded(type, 0) if each.what == "spare"]

    def is_blockwise(self, type: int, filling: int) -> bool:
        return any(each.what == "blockwise" for each in self.decoded(type, filling))
