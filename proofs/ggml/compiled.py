"""One build of a tree as IR and as machine code, with the harness and only the sources it needs."""

import pickle
import zlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

from attrs import evolve

from kernspec.impl import clang
from kernspec.impl.cache import cached_bytes, digest, lookup, store
from kernspec.impl.identity import code_digest
from kernspec.proofs.cpp.ir import rewrite
from kernspec.proofs.cpp.ir.module import Module
from kernspec.proofs.cpp.ir.syntax import source_name
from kernspec.proofs.cpp.native.instrument import Object, instrumented
from kernspec.proofs.cpp.native.replay import RUNTIME
from kernspec.proofs.ggml import names, units
from kernspec.proofs.ggml.build import Build
from kernspec.proofs.ggml.interface import read_interface
from kernspec.proofs.ggml.tree import Tree
from kernspec.spec.errors import InputError
from kernspec.spec.trace import Location

HARNESS = Path(__file__).with_name("harness") / "harness.cu"
OURS = (HARNESS, RUNTIME / "device.cu", *sorted(RUNTIME.glob("*.cpp")))
ROOT_ALIAS = "/checkout"  # what the tree's root is called in IR and in traces
TAG_DIGITS = 9  # hexadecimal


class Compiled:
    def __init__(self, tree: Tree, build: Build, workers: int = 1) -> None:
        self.tree, self.build, self.workers = tree, build, workers
        self.interface = read_interface(tree)
        flags = repr((build.backend_flags, build.base_flags, build.backend_sources))
        self.key = digest(code_digest(), tree.digest, str(tree.root), flags)
        candidates = (*build.backend_sources, *build.base_sources)
        self.sources = [each for each in candidates if names.FIRST_SOURCES.fullmatch(each.name)]
        if remembered := lookup("sources", self.key):
            self.sources = pickle.loads(remembered)
        ggml = Path(ROOT_ALIAS) / tree.ggml.relative_to(tree.root)
        self.own_folders = (f"{ggml}/src/", f"{ggml}/include/")
        self.texts: dict[Path, str] = {}

    @property
    def units(self) -> list[Path]:
        return [*units.group(self.sources), *OURS]

    def is_hidden(self, origin: Location | None) -> bool:
        """Whether a function is plumbing, whose events are reported at the line that calls it."""
        if origin is None or not origin.file.startswith(self.own_folders):
            return True
        return bool(names.HELPERS.match(origin.function))

    def add_sources_for(self, symbols: Iterable[str]) -> bool:
        """Adds the sources that may define these symbols. False if there is no new one."""
        found = [
            source
            for symbol in symbols
            for source in units.defining(self.build, source_name(symbol))
            if source not in self.sources and source.name != names.BACKEND_SOURCE
        ]
        self.sources += dict.fromkeys(found)
        store("sources", self.key, pickle.dumps(self.sources))
        return bool(found)

    def modules(self) -> list[Module]:
        with ThreadPoolExecutor(self.workers) as pool:
            return [Module(text) for text in pool.map(self.text, self.units)]

    def objects(self) -> list[Object]:
        def make() -> bytes:
            with ThreadPoolExecutor(self.workers) as pool:
                return pickle.dumps(list(pool.map(self.object, self.units)))

        key = digest(self.key, *map(str, self.sources))
        objects: list[Object] = pickle.loads(cached_bytes("objects", key, make))
        return objects

    def object(self, unit: Path) -> Object:
        text = self.text(unit)
        key = digest(code_digest(), *self.own_folders, text)

        def make() -> bytes:
            return pickle.dumps(
                instrumented(Module(text), int(key[:TAG_DIGITS], 16), self.is_hidden)
            )

        made: Object = pickle.loads(cached_bytes("object", key, make))
        return made

    def text(self, unit: Path) -> str:
        if unit not in self.texts:
            aliases = [(self.tree.root, ROOT_ALIAS)]
            if unit not in (*OURS, *self.sources):
                aliases.insert(0, (unit.parent, "/united"))
            raw = clang.host_ir(unit, self.flags(unit), aliases)
            key = digest(code_digest(), raw)
            packed = cached_bytes("module", key, lambda: zlib.compress(adapted(raw).encode(), 1))
            self.texts[unit] = zlib.decompress(packed).decode()
        return self.texts[unit]

    def flags(self, unit: Path) -> clang.Flags:
        flags = (
            self.build.base_flags if unit in self.build.base_sources else self.build.backend_flags
        )
        if unit == HARNESS:
            defines = (*self.interface.defines, f'KERNSPEC_BACKEND_SOURCE="{self.backend_source}"')
            return evolve(
                flags, defines=flags.defines + defines, includes=(*flags.includes, RUNTIME)
            )
        return clang.Flags() if unit in OURS else flags

    @cached_property
    def backend_source(self) -> Path:
        for source in self.build.backend_sources:
            if source.name == names.BACKEND_SOURCE:
                return source
        raise InputError(f"the build of {self.tree.ggml} does not compile {names.BACKEND_SOURCE}")


def adapted(text: str) -> str:
    """The IR of one unit, with launches, conversions and VEC's selection made visible."""
    module = Module(text)
    rewrite.report_launches(module)
    rewrite.move_arrays_to_heap(module)
    for symbol in list(module.declared):
        if stand_in := names.REPLACED.get(source_name(symbol)):
            rewrite.define_as(module, symbol, f"@{stand_in}")
    for symbol, definition in list(module.definitions.items()):
        name = source_name(symbol)
        if name in names.REPLACED:
            rewrite.redirect(module, definition, f"@{names.REPLACED[name]}")
        elif name in names.CONVERSION_TABLES:
            contract = f"@{names.CONVERSION_TABLES[name]}"
            rewrite.announce_mentioned(module, definition, contract, "@kernspec_converted")
        elif name == names.LAUNCHER:
            rewrite.surround(module, definition, "@kernspec_instance_found")
        elif names.VEC_SELECTED.search(symbol) and definition.returns == "void":
            rewrite.surround(module, definition, "@kernspec_vec_selected", "@kernspec_vec_returns")
    return rewrite.simplified(module)
