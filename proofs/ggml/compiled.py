"""One build of a tree as IR and as machine code, with the harness and only the sources it needs."""

import pickle
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import takewhile
from pathlib import Path

from attrs import evolve

from kernspec.impl import clang
from kernspec.impl.cache import cached_bytes, digest, folder_with, lookup, store
from kernspec.impl.identity import code_digest
from kernspec.proofs.cpp.ir import rewrite
from kernspec.proofs.cpp.ir.module import Definition, Module
from kernspec.proofs.cpp.ir.syntax import source_name
from kernspec.proofs.cpp.native.instrument import TAG_DIGITS, Object, instrumented
from kernspec.proofs.cpp.native.replay import RUNTIME
from kernspec.proofs.ggml import names, units
from kernspec.proofs.ggml.build import Build
from kernspec.proofs.ggml.builders import builders
from kernspec.proofs.ggml.interface import read_interface
from kernspec.proofs.ggml.tree import Tree
from kernspec.proofs.targets import EVERYTHING
from kernspec.spec.errors import InputError
from kernspec.spec.trace import Location

HARNESS = Path(__file__).with_name("harness") / "harness.cu"
OURS = (HARNESS, RUNTIME / "device.cu", RUNTIME / "library.cpp")
BLAS, PAYLOAD = RUNTIME / "blas.cu", HARNESS.with_name("payload.cpp")
ROOT_ALIAS = "/checkout"  # what the tree's root is called in IR and in traces
PLAIN_NAME = re.compile(r"[\w.+-]+", re.ASCII)  # any other is spelt differently in clang's output


class Compiled:
    def __init__(self, tree: Tree, build: Build, workers: int = 1) -> None:
        self.tree, self.build, self.workers = tree, build, workers
        self.interface = read_interface(tree)
        ggml = Path(ROOT_ALIAS) / tree.ggml.relative_to(tree.root)
        self.own_folders = (f"{ggml}/src/", f"{ggml}/include/")
        self.sources: list[Path] = []
        self.units: list[Path] = []  # a symbol's first definition in this order is the one used
        self.keys: dict[Path, str] = {}
        self.has_searched_in_vain = False
        self.add_matching(names.BASE_SOURCES)
        self.units += OURS

    def is_hidden(self, origin: Location | None) -> bool:
        """Whether a function is plumbing, whose events are reported at the line that calls it."""
        if origin is None or not origin.file.startswith(self.own_folders):
            return True
        return bool(names.HELPERS.match(origin.function))

    def add(self, sources: Iterable[Path]) -> list[Path]:
        """Returns the new units."""
        known = (*self.sources, self.backend_source)
        new = [each for each in dict.fromkeys(sources) if each not in known]
        self.sources += new
        self.units += (added := units.group(new))
        return added

    def add_matching(self, pattern: re.Pattern[str]) -> list[Path]:
        candidates = (*self.build.backend_sources, *self.build.base_sources)
        return self.add(each for each in candidates if pattern.fullmatch(each.name))

    def add_sources_for(self, symbol: str) -> list[Path]:
        """Adds the sources that may define a symbol, and returns the new units."""
        name = source_name(symbol)
        if name == "kernspec_build_form":
            return self.add([self.builders])
        if name == "kernspec_report_spare_bytes":
            return self.add([PAYLOAD])
        if name.startswith("cublas"):
            return self.add([BLAS])
        added = self.add(units.defining(self.build, name))
        self.has_searched_in_vain |= not added
        return added

    @contextmanager
    def only_what_compiles(self) -> Iterator[None]:
        """A source that fails ends the block, and those that the block added are dropped."""
        sources, count = len(self.sources), len(self.units)
        try:
            yield
        except clang.CompileError:
            del self.sources[sources:], self.units[count:]
            self.has_searched_in_vain = True

    @cached_property
    def builders(self) -> Path:
        text = builders(self.interface.forms)
        return folder_with("units", {"builders.cpp": text.encode()}) / "builders.cpp"

    def needs(self) -> frozenset[str]:
        """The names of the files that went into the units. Any file may define what none of them
        does, and a name that is not plain is spelt otherwise in clang's output."""
        lists = (lookup("included", self.recipe(unit)) for unit in self.units if unit in self.keys)
        names = {each.name for each in (*self.sources, self.backend_source)}
        for packed in lists:
            names |= pickle.loads(packed) if packed else {EVERYTHING}
        odd = (path.name for path in self.tree.files if not PLAIN_NAME.fullmatch(path.name))
        return frozenset((*names, *odd, *[EVERYTHING] * self.has_searched_in_vain))

    def modules(self, wanted: Sequence[Path] | None = None) -> list[Module]:
        with ThreadPoolExecutor(self.workers) as pool:
            texts = pool.map(self.text, self.units if wanted is None else wanted)
            return [Module(text) for text in texts]

    def objects(self, with_arguments: bool = False) -> list[Object]:
        """`with_arguments` has reported the bytes that each kernel is given, and what is cut."""
        with ThreadPoolExecutor(self.workers) as pool:
            flags = (with_arguments and unit.suffix == ".cu" for unit in self.units)
            return list(pool.map(self.object, self.units, flags))

    def object(self, unit: Path, with_arguments: bool) -> Object:
        key = digest(self.key(unit), *self.own_folders, str(with_arguments))

        def make() -> bytes:
            module = Module(self.text(unit))
            if with_arguments:
                rewrite.report_argument_bytes(module)
            tag = int(key[:TAG_DIGITS], 16)
            return pickle.dumps(instrumented(module, tag, self.is_hidden, with_arguments))

        made: Object = pickle.loads(cached_bytes("object", key, make))
        return made

    def text(self, unit: Path) -> str:
        packed = lookup("module", self.key(unit)) or lookup("module", self.compile(unit))
        assert packed
        return zlib.decompress(packed).decode()

    def key(self, unit: Path) -> str:
        """Names a unit's IR. If the files that it included are unchanged, nothing is compiled."""
        if unit not in self.keys:
            included = lookup("included", self.recipe(unit))
            key = included and lookup("compiled", self.inputs(unit, pickle.loads(included)))
            self.keys[unit] = key.decode() if key else self.compile(unit)
        return self.keys[unit]

    def compile(self, unit: Path) -> str:
        raw, included = clang.host_unit(unit, self.flags(unit), self.aliases(unit))
        key = digest(code_digest(), raw)
        cached_bytes("module", key, lambda: zlib.compress(adapted(raw).encode(), 1))
        store("included", self.recipe(unit), pickle.dumps(included))
        store("compiled", self.inputs(unit, included), key.encode())
        return key

    def aliases(self, unit: Path) -> list[tuple[Path, str]]:
        is_united = unit not in (*OURS, *self.sources)
        return [(unit.parent, "/united")] * is_united + [(self.tree.root, ROOT_ALIAS)]

    def recipe(self, unit: Path) -> str:
        """All that a unit depends on but the contents of the tree's files, wherever the tree is."""
        source = str(unit) if unit in (*OURS, *self.sources) else unit.read_text(errors="replace")
        headers = (
            str(path) for path in self.tree.files if path.suffix not in (".c", ".cpp", ".cu")
        )
        spelt = (source, repr(self.flags(unit)), "\n".join(headers))
        return digest(code_digest(), *(each.replace(f"{self.tree.root}/", "") for each in spelt))

    def inputs(self, unit: Path, included: frozenset[str]) -> str:
        contents = (
            content
            for path, content in self.tree.files.items()
            if path.name in included or not PLAIN_NAME.fullmatch(path.name)
        )
        return digest(self.recipe(unit), *sorted(included), *contents)

    def flags(self, unit: Path) -> clang.Flags:
        is_ours = unit == PAYLOAD or (unit.name == "builders.cpp" and unit == self.builders)
        is_base = is_ours or unit in self.build.base_sources
        flags = self.build.base_flags if is_base else self.build.backend_flags
        if unit == HARNESS or is_ours:
            defines = (*self.interface.defines, f'KERNSPEC_BACKEND_SOURCE="{self.backend_source}"')
            includes = (*flags.includes, RUNTIME, HARNESS.parent)
            return evolve(flags, defines=flags.defines + defines, includes=includes)
        return clang.Flags() if unit.parent == RUNTIME else flags

    @cached_property
    def backend_source(self) -> Path:
        for source in self.build.backend_sources:
            if source.name == names.BACKEND_SOURCE:
                return source
        raise InputError(f"the build of {self.tree.ggml} does not compile {names.BACKEND_SOURCE}")


def contract_for(stem: str, conversion: Definition) -> str:
    sizes = takewhile(lambda each: each.startswith("i64 "), conversion.parameters[2:])
    variant = names.CONVERSION_SIZES.get(len(list(sizes)))
    return "" if variant is None else f"@kernspec_{stem}{variant}"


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
            contract = partial(contract_for, names.CONVERSION_TABLES[name])
            rewrite.announce_mentioned(module, definition, contract, "@kernspec_converted")
        elif name == names.COMPUTE:
            manner = "next" if definition.parameters[2:] else "alone"
            rewrite.surround(module, definition, f"@kernspec_computes_{manner}")
        elif name == names.LAUNCHER:
            rewrite.surround(module, definition, "@kernspec_instance_found")
        elif names.VEC_SELECTED.search(symbol) and definition.returns == "void":
            rewrite.surround(module, definition, "@kernspec_vec_selected", "@kernspec_vec_returns")
    return rewrite.simplified(module)
