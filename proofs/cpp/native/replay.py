"""Links instrumented objects with the driver, and runs inputs through them in a child process."""

import pickle
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NamedTuple

from kernspec.impl import clang, process
from kernspec.impl.cache import cached_bytes, digest, scratch
from kernspec.proofs.cpp.ir.module import Module
from kernspec.proofs.cpp.ir.rewrite import text_constant
from kernspec.proofs.cpp.native.instrument import LOCATION_BITS, Object, machine_code
from kernspec.proofs.cpp.symbolic.intrinsics import model_of
from kernspec.spec.trace import Location

DRIVER = Path(__file__).with_name("driver.cpp")
RUNTIME = Path(__file__).parents[1] / "runtime"
SERVER = (
    "import ctypes, sys; ctypes.CDLL('libm.so.6', 0x100); ctypes.CDLL(sys.argv[1]).kernspec_serve()"
)
# Code that is compiled for plain x86-64 calls these, which no C library has.
HALF_CONVERSIONS = """
define half @__truncsfhf2(float %x) { %r = fptrunc float %x to half ret half %r }
define float @__extendhfsf2(half %x) { %r = fpext half %x to float ret float %r }
define bfloat @__truncsfbf2(float %x) { %w = bitcast float %x to i32 %n = add i32 %w, 32768
  %s = lshr i32 %n, 16 %h = trunc i32 %s to i16 %r = bitcast i16 %h to bfloat ret bfloat %r }
"""


class Report(NamedTuple):
    what: str
    text: str
    stack: tuple[Location, ...]  # the target's own calls, outermost first
    numbers: tuple[int, ...]


@cache
def driver() -> tuple[set[str], bytes]:
    """The symbols that it knows, and its machine code."""
    sources = (DRIVER.read_bytes(), (RUNTIME / "kernspec.h").read_bytes())

    def make() -> bytes:
        text = clang.host_ir(DRIVER, clang.Flags(includes=(RUNTIME,), arguments=("-O2",)))
        module = Module(text)
        symbols = {*module.definitions, *module.globals, *module.declared}
        return pickle.dumps((symbols, machine_code(text)))

    made: tuple[set[str], bytes] = pickle.loads(
        cached_bytes("driver", digest(clang.version(), *sources), make)
    )
    return made


def link(objects: Sequence[Object]) -> bytes:
    """A library in which a call to anything undefined ends the run with a `missing` report."""
    symbols, driver_code = driver()
    present = symbols | {name for each in objects for name in each.exported}
    needed = {name for each in objects for name in each.functions_needed + each.variables_needed}
    stubs = ["declare void @kernspec_missing(ptr)", HALF_CONVERSIONS]
    for index, name in enumerate(sorted(needed - present)):
        if not name.startswith("@llvm.") and model_of(name[1:]) is None:
            stubs.append(text_constant(f"@name{index}", name))
            stubs.append(f"define void {name}() {{")
            stubs.append(f"call void @kernspec_missing(ptr @name{index})\nunreachable\n}}")
    codes = [driver_code, *(each.code for each in objects), machine_code("\n".join(stubs))]
    return clang.link_shared(codes, "-Bsymbolic", "--allow-multiple-definition")


class Replayer:
    """Runs the target's own machine code. Every run starts from a fresh process image."""

    def __init__(self, objects: Sequence[Object], memory: int | None = 4 * process.GIB) -> None:
        self.resources = ExitStack()
        self.folder = self.resources.enter_context(scratch())  # in which it runs
        library = self.folder / "replay.so"
        library.write_bytes(link(objects))
        self.locations = {each.tag: each.locations for each in objects}
        self.stacks: dict[str, tuple[Location, ...]] = {}
        self.server = process.Child(
            [sys.executable, "-I", "-S", "-c", SERVER, library],
            memory=memory,
            folder=self.folder,
            stderr=subprocess.STDOUT,
        )

    def close(self) -> None:
        self.server.__exit__()
        self.resources.close()

    def run(self, inputs: Mapping[str, int]) -> list[Report]:
        assert self.server.stdin and self.server.stdout
        request = "".join([f" {name}={value}" for name, value in inputs.items()])
        self.server.stdin.write(request.encode() + b"\n")
        self.server.stdin.flush()
        reports, line = [], ""
        for raw in self.server.stdout:
            line = raw.decode(errors="replace")
            if line.startswith("end "):
                if line != "end 0\n":
                    reason = f"the replay hung or was killed (status {line[4:-1]})"
                    reports.append(Report("gap", reason, (), ()))
                return reports
            if line.count("\t") == 3:
                what, text, stack, numbers = line.split("\t")
                reports.append(Report(what, text, self.stack(stack), (*map(int, numbers.split()),)))
        raise RuntimeError(f"the replay process stopped: {line.strip()}")

    def stack(self, text: str) -> tuple[Location, ...]:
        if text not in self.stacks:
            self.stacks[text] = tuple(self.location(int(number)) for number in text.split())
        return self.stacks[text]

    def location(self, number: int) -> Location:
        tag, index = divmod(number, 1 << LOCATION_BITS)
        return self.locations[tag][index]
