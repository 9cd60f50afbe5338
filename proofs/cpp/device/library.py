"""The kernels of one build for one card. Each instance is compiled when it is first asked for."""

import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache as memoised
from functools import partial
from pathlib import Path
from typing import NamedTuple

from kernspec.impl import cache
from kernspec.impl.clang import CompileError
from kernspec.impl.device_side import DeviceSource
from kernspec.impl.identity import code_digest
from kernspec.impl.runners.offline import runtime_object
from kernspec.proofs.cpp.device.facts import Facts, facts_of, symbols_of
from kernspec.proofs.cpp.device.flatten import flattened
from kernspec.proofs.cpp.device.flow import Flow
from kernspec.proofs.cpp.device.retarget import runnable
from kernspec.proofs.cpp.ir.module import Definition, Module
from kernspec.proofs.cpp.native.instrument import TAG_DIGITS, Object
from kernspec.proofs.cpp.native.replay import RUNTIME, Replayer
from kernspec.proofs.cpp.symbolic.decoding import Decoder
from kernspec.proofs.cpp.symbolic.function import Function
from kernspec.proofs.cpp.symbolic.program import Program
from kernspec.spec.trace import Location

RUNNER = Path(__file__).with_name("runner.cpp")
RUNNER_HEADERS = (*sorted(RUNNER.parent.glob("*.h")), RUNTIME / "kernspec.h")
LARGEST_BATCH = 100  # kernels; one takes up to 2 MB of IR, and a batch 0.7 s for its headers
NO_SOURCE = "its source cannot be told"
NAMESAKES = "two different kernels have this name"


class Home(NamedTuple):
    """A unit that launches a kernel, and how it spells the kernel."""

    source: DeviceSource
    expression: str


class Batch(NamedTuple):
    source: DeviceSource
    expressions: dict[str, str]  # by name


class Built(NamedTuple):
    facts: dict[str, Facts | str]
    code: Object | None = None
    flat: str = ""  # IR in which each kernel is one function
    symbols: Mapping[str, str] = {}


def number_of(name: str) -> int:
    """By which a script names a kernel."""
    return int(cache.digest(name)[:15], 16)


def flow_of(decoder: Decoder, symbol: str) -> tuple[Flow, Definition]:
    definition = decoder.unit.module.definitions[symbol]
    return Flow(Function(definition, decoder)), definition


class Library:
    def __init__(
        self,
        homes_of: Callable[[str], Sequence[Home]],
        is_hidden: Callable[[Location | None], bool],
        workers: int,
    ) -> None:
        self.homes_of, self.is_hidden, self.workers = homes_of, is_hidden, workers
        self.known: dict[str, Facts | str] = {}  # or why they are not
        self.loaded: dict[str, int] = {}  # each with its share of a batch's machine code, in bytes
        self.flat: dict[str, Callable[[], tuple[Flow, Definition]]] = {}
        self.objects: list[Object] = []
        self.replayer: Replayer | None = None
        self.follows_kinds = False  # of numbers, in what is loaded; it must be set before any is

    def close(self) -> None:
        if self.replayer:
            self.replayer.close()
        self.replayer = None

    def batches(self, names: Iterable[str]) -> Iterator[Batch]:
        groups: dict[DeviceSource, dict[str, str]] = {}
        for name in sorted(names):
            for source, expression in self.homes_of(name):
                groups.setdefault(source, {})[name] = expression
        for source, expressions in groups.items():
            count = -(-len(expressions) // LARGEST_BATCH)
            for first in range(count):  # dealt out, as neighbours are alike in size
                yield Batch(source, dict([*expressions.items()][first::count]))

    def learn(self, built: Built) -> None:
        for name, own in built.facts.items():
            if self.known.setdefault(name, own) != own:
                self.known[name] = own if isinstance(own, str) else NAMESAKES

    def facts(self, names: Iterable[str]) -> dict[str, Facts | str]:
        names = list(names)
        if batches := list(self.batches(set(names) - self.known.keys())):
            with ThreadPoolExecutor(self.workers) as pool:
                for built in pool.map(self.built, batches):
                    self.learn(built)
        return {name: self.known.setdefault(name, NO_SOURCE) for name in names}

    def load(self, names: Iterable[str]) -> None:
        """Makes them ready to run, unless their facts say why they cannot be."""
        new = set(names) - self.loaded.keys()
        batches = list(self.batches(n for n in new if not isinstance(self.known.get(n), str)))
        self.loaded |= dict.fromkeys(new, 0)
        form = "code with kinds" if self.follows_kinds else "code"
        with ThreadPoolExecutor(self.workers) as pool:
            for built in pool.map(self.built, batches, [form] * len(batches)):
                self.learn(built)
                if code := built.code:
                    self.close()
                    self.objects.append(code)
                    share = len(code.code) // len(built.facts)
                    self.loaded |= dict.fromkeys(built.facts, share)

    def flatten(self, names: Iterable[str]) -> None:
        """Makes them ready for `flow`, unless their facts say why they cannot be."""
        names = [n for n in names if n not in self.flat and not isinstance(self.known.get(n), str)]
        batches = list(self.batches(set(names)))
        with ThreadPoolExecutor(self.workers) as pool:
            for built in pool.map(self.built, batches, ["flat"] * len(batches)):
                self.learn(built)
                decoder = Decoder(Program([Module(built.flat)]).units[0])
                for name, symbol in built.symbols.items():
                    self.flat[name] = memoised(partial(flow_of, decoder, symbol))
        self.known |= {name: NO_SOURCE for name in names if name not in self.known}

    def flow(self, name: str) -> tuple[Flow, Definition]:
        return self.flat[name]()

    def built(self, batch: Batch, form: str = "facts") -> Built:
        source, expressions = batch
        key = cache.digest(code_digest(), source.digest, repr(expressions), form)

        def build() -> Built:
            try:
                text = source.ir(kernels := list(expressions.values()))
            except CompileError as error:
                reason = f"its device side does not compile here: {error}"
                return Built(dict.fromkeys(expressions, reason))
            module = Module(text)
            symbols = dict(zip(expressions, symbols_of(module, kernels), strict=True))
            found = facts_of(module, symbols, self.is_hidden)
            entries = {number_of(n): s for n, s in symbols.items() if isinstance(found[n], Facts)}
            if form == "facts" or not entries:
                return Built(found)
            if form == "flat":
                return Built(found, None, flattened(text), symbols)
            tag = int(key[:TAG_DIGITS], 16)
            return Built(found, runnable(text, entries, tag, self.is_hidden, form != "code"))

        packed = cache.cached_bytes("device", key, lambda: zlib.compress(pickle.dumps(build()), 1))
        made: Built = pickle.loads(zlib.decompress(packed))
        return made

    def runner(self) -> Replayer:
        """For all that is loaded. Its buffers take address space, and little memory."""
        if self.replayer is None:
            code = runtime_object(RUNNER, RUNNER_HEADERS, [RUNNER.parent, RUNTIME])
            own = Object(code, 0, [], [], [], [])
            self.replayer = Replayer([own, *self.objects], memory=None)
        return self.replayer
