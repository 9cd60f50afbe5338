"""What holds for a kernel instance whatever its arguments, read from its device IR."""

import ctypes
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from attrs import field, frozen

from kernspec.impl.cache import digest
from kernspec.impl.device_side import WANTED
from kernspec.proofs.cpp.ir.module import Module
from kernspec.proofs.cpp.ir.syntax import NAME, SYMBOL, source_names, split, without_attachments
from kernspec.proofs.cpp.symbolic.decoding import LABEL
from kernspec.spec.trace import Location

TRAPS = re.compile(r'@llvm\.(?:debug)?trap\b| asm [^"\n]*"(?:s_)?trap')
BOUNDS = re.compile(r'"nvvm\.maxntid"="(\d+)"|"amdgpu-flat-work-group-size"="\d+,(\d+)"')
STATIC_SHARED = re.compile(r"(?!external)[\w ]*addrspace\(3\) global (.*)")
WORKS = re.compile(r"getelementptr|atomicrmw|cmpxchg| asm |@llvm\.mem")
LOCAL = re.compile(r"(%\w+) = (?:alloca|addrspacecast ptr addrspace\(5\)) ")
STORED_TO = re.compile(r"  store .*, ptr (?:addrspace\(\d\) )?([^,]+), align")
NUMBERED = re.compile(r"(?<= [!#])\d+(?=[, ]|$)", re.MULTILINE)  # metadata and attributes
TYPE_NAME = re.compile(r'%(?:(?:struct|class|union)\.[-\w.$]+|"[^"]*")')
UNBOUNDED = 1024  # threads
SHORT = 100_000  # characters of IR


@frozen
class Facts:
    origin: Location
    most_threads: int
    static_shared: int  # bytes
    trap: Location | None  # where it may trap; its origin, if it has nothing to do
    is_stub: bool  # every thread gets there
    # Of a short kernel: equal where two builds have the same instructions, types and variables.
    code: str | None = field(default=None, eq=False)


@cache
def is_provided(symbol: str) -> bool:
    """Whether a function that a module only declares is LLVM's, the runner's or the C library's."""
    is_in_library = hasattr(ctypes.CDLL("libm.so.6"), symbol[1:])
    return symbol.startswith(("@llvm.", "@kernspec_")) or is_in_library


def symbols_of(module: Module, kernels: Sequence[str]) -> list[str]:
    """Of what `DeviceSource.ir` was asked for."""
    texts = (module.globals.get(f"@{WANTED}{at}", each) for at, each in enumerate(kernels))
    return [SYMBOL.findall(each)[-1] for each in texts]


def facts_of(
    module: Module, symbols: Mapping[str, str], is_hidden: Callable[[Location | None], bool]
) -> dict[str, Facts | str]:
    finder = FactFinder(module, is_hidden)
    found = {name: finder.facts(symbol) for name, symbol in symbols.items()}
    vars(finder).clear()  # its caches refer to it, and workers collect no cycles
    return found


class FactFinder:
    def __init__(self, module: Module, is_hidden: Callable[[Location | None], bool]) -> None:
        self.module, self.is_hidden = module, is_hidden
        self.attributes = dict(re.findall(r"(?m)^attributes (#\d+) = (.*)", module.preamble))
        self.mentioned, self.reached = cache(self._mentioned), cache(self._reached)
        self.may_trap, self.must_trap = cache(self._may_trap), cache(self._must_trap)

    def facts(self, symbol: str) -> Facts | str:
        """Or why they cannot be told."""
        if (definition := self.module.definitions.get(symbol)) is None:
            return "the device side has no such kernel"
        for each in sorted(self.reached(symbol) & self.module.declared):
            if not is_provided(each):
                return f"it calls {'::'.join(source_names(each))}, which has no model"
        origin = self.module.origin(definition)
        assert origin
        bounds = BOUNDS.search(self.attributes[re.findall(r"#\d+", definition.header)[-1]])
        is_idle = not any(map(self.works, self.reached(symbol) & self.module.definitions.keys()))
        trap = self.trap(symbol) if self.may_trap(symbol) else None
        return Facts(
            origin,
            int(bounds[1] or bounds[2]) if bounds else UNBOUNDED,
            self.static_shared(symbol),
            trap or (origin if is_idle or self.may_trap(symbol) else None),
            is_idle or self.must_trap(symbol),
            self.code(symbol),
        )

    def code(self, symbol: str) -> str | None:
        reached, definitions = sorted(self.reached(symbol)), self.module.definitions
        if sum(len(self.text(each)) for each in reached) > SHORT:
            return None
        parts = (
            NUMBERED.sub("", definitions[e].text) if e in definitions else e + self.text(e)
            for e in reached
        )
        text, types = "\n".join(parts), self.module.types
        layouts = (repr(types.named(each)) for each in sorted(set(TYPE_NAME.findall(text))))
        return digest(text, *layouts)

    def text(self, symbol: str) -> str:
        definition = self.module.definitions.get(symbol)
        return definition.body if definition else self.module.globals.get(symbol, "")

    def _mentioned(self, symbol: str) -> frozenset[str]:
        return frozenset(SYMBOL.findall(self.text(symbol)))

    def _reached(self, symbol: str) -> set[str]:
        """All that it may call or use, itself included."""
        found, waiting = {symbol}, [symbol]
        while waiting:
            new = self.mentioned(waiting.pop()) - found
            found |= new
            waiting += new
        return found

    def static_shared(self, symbol: str) -> int:
        variables = []
        for each in self.reached(symbol):
            if shared := STATIC_SHARED.match(self.module.globals.get(each, "")):
                stated = re.findall(r"align (\d+)", shared[1])
                kind, _ = self.module.types.typed(split(shared[1])[0])
                variables.append((int(stated[-1]), kind.size))
        end = 0
        for alignment, size in sorted(variables, reverse=True):
            end += -end % alignment + size
        return end

    def works(self, symbol: str) -> bool:
        """False only if it can write nothing but its own variables."""
        body = self.text(symbol)
        return bool(WORKS.search(body) or set(STORED_TO.findall(body)) - set(LOCAL.findall(body)))

    def traps_itself(self, symbol: str) -> bool:
        return "trap" in self.text(symbol) and bool(TRAPS.search(self.text(symbol)))

    def _may_trap(self, symbol: str) -> bool:
        return any(map(self.traps_itself, self.reached(symbol)))

    def _must_trap(self, symbol: str, callers: frozenset[str] = frozenset()) -> bool:
        """Whether no return can be reached without passing a trap."""
        if symbol not in self.module.definitions or symbol in callers or not self.may_trap(symbol):
            return False
        entry, *others = self.text(symbol).split("\n\n")
        blocks = {"": entry} | {each.partition(":")[0]: each for each in others}
        seen, waiting = {""}, [""]
        while waiting:
            block = blocks[waiting.pop()]
            called = re.findall(rf"call [^@\n]*(@{NAME})\(", block)
            if TRAPS.search(block) or any(self.must_trap(f, callers | {symbol}) for f in called):
                continue
            if "\n  ret " in f"\n{block}":
                return False
            new = set(LABEL.findall(block)) - seen
            seen |= new
            waiting += new
        return True

    def trap(self, symbol: str, callers: frozenset[str] = frozenset()) -> Location | None:
        """The target's own line that is nearest to the first trap."""
        definition = self.module.definitions.get(symbol)
        if (
            definition is None
            or symbol in callers
            or self.is_hidden(self.module.origin(definition))
        ):
            return None
        leads = {each for each in self.mentioned(symbol) - {symbol} if self.may_trap(each)}
        leads = set(filter(self.must_trap, leads)) or leads
        for line in definition.body.split("\n"):
            if "call " in line or "store " in line:
                lead = next(iter(leads.intersection(SYMBOL.findall(line))), None)
                if lead or TRAPS.search(line):
                    inner = self.trap(lead, callers | {symbol}) if lead else None
                    return inner or self.module.location(without_attachments(line)[1])
        return None
