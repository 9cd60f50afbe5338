"""A launcher with a harness that calls it, as IR and as machine code."""

import os
import pickle
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from kernspec.impl import clang
from kernspec.impl.cache import cached_bytes, digest, folder_with
from kernspec.impl.dispatch.interface import OUTPUT
from kernspec.impl.dispatch.launchers import Launcher
from kernspec.impl.identity import code_digest
from kernspec.proofs.cpp.ir import rewrite
from kernspec.proofs.cpp.ir.module import Module
from kernspec.proofs.cpp.native.instrument import Object, instrumented
from kernspec.proofs.cpp.native.replay import RUNTIME, Replayer, Report
from kernspec.spec.ops.vocabulary import Op
from kernspec.spec.trace import Location

OUTPUT_SIZE, ENTRY = "output_size", "kernspec_call"
TAG_DIGITS = 9  # hexadecimal
HARNESS = """#include "{file}"
#include "kernspec.h"

struct KernspecBuffer {{
    void *address;
    template <class T> operator T *() const {{ return (T *) address; }}
}};

extern "C" void {entry}() {{
    using kernspec::report;
    static char kernspec_keys[{count}];
{lines}
}}

extern "C" void kernspec_main() {{ {entry}(); }}
"""


def harness_text(op: Op, operands: tuple[str, ...], launcher: Launcher) -> str:
    lines = [
        f'const float {each.name} = kernspec::real_input("{each.name}");'
        if each.kind == "float"
        else f'const int64_t {each.name} = kernspec_input("{each.name}");'
        for each in op.parameters
    ]
    lines += [
        f'kernspec::require({launcher.supported}, "refused");',
        'report("dispatch", nullptr);',
    ]
    buffers = (*operands, OUTPUT, *launcher.scratch)
    for at, name in enumerate(buffers):
        key, size = f"kernspec_keys + {at}", f'kernspec_input("{OUTPUT_SIZE}")'
        made = f"(void *) kernspec_region({key})"
        if name in launcher.scratch:
            made = f"kernspec_reserve({key}, {launcher.scratch[name]})"
        lines.append(f"const KernspecBuffer {name}{{{made}}};")
        lines.append(f'report("named", "{name}", {name}.address);')
        if name == OUTPUT:
            lines.append(f'report("output", nullptr, {name}.address, {size}, {size});')
        elif name in operands:
            lines.append(f'report("input", nullptr, {name}.address);')
    body = "\n".join(f"    {line}" for line in (*lines, f"{launcher.call};"))
    return HARNESS.format(file=launcher.file, entry=ENTRY, count=len(buffers), lines=body)


class Program:
    def __init__(self, op: Op, operands: tuple[str, ...], launcher: Launcher) -> None:
        self.launcher, self.text = launcher, harness_text(op, operands, launcher)
        self.replayers: dict[int, Replayer] = {}  # by process, since a fork cannot share one

    def is_hidden(self, origin: Location | None) -> bool:
        """Whether a function is plumbing, whose events are reported at the line that calls it."""
        return origin is None or not Path(origin.file).is_relative_to(self.launcher.file.parent)

    @cached_property
    def units(self) -> list[str]:
        harness = folder_with("units", {"call.cu": os.fsencode(self.text)}) / "call.cu"
        flags = clang.Flags(includes=(RUNTIME,))
        sources = (harness, RUNTIME / "device.cu", RUNTIME / "library.cpp")
        modules = [Module(clang.host_ir(each, flags)) for each in sources]
        for module in modules:
            rewrite.report_launches(module, with_arguments=True)
            rewrite.move_arrays_to_heap(module)
        return list(map(rewrite.simplified, modules))

    def object(self, text: str) -> Object:
        key = digest(code_digest(), text, str(self.launcher.file))

        def make() -> bytes:
            tag = int(key[:TAG_DIGITS], 16)
            return pickle.dumps(instrumented(Module(text), tag, self.is_hidden))

        made: Object = pickle.loads(cached_bytes("object", key, make))
        return made

    def run(self, inputs: Mapping[str, int]) -> list[Report]:
        if os.getpid() not in self.replayers:
            self.replayers[os.getpid()] = Replayer(list(map(self.object, self.units)))
        return self.replayers[os.getpid()].run(inputs)

    def close(self) -> None:
        if replayer := self.replayers.pop(os.getpid(), None):
            replayer.close()
