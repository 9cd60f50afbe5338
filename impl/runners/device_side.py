"""A plan's kernels as the kernel scope reads them: the GPU's own source, with stand-in headers."""

import re
import zlib
from collections.abc import Sequence
from functools import partial

from attrs import frozen

from kernspec.impl import clang
from kernspec.impl.cache import cached_bytes, digest, folder_with
from kernspec.impl.device_side import DeviceSource, device_source
from kernspec.impl.runners.instances import Instance

ASSEMBLY_CALL = re.compile(r'(call [^"\n]*?) asm [\w ]*"([^"]*)", "([^"]*)"(\(.*\))')
STREAMING_LOAD = re.compile(
    r'call (\{ i32, i32, i32, i32 \}) asm [\w ]*"ld\.global[\w.:]*\.v4\.u32 '
    r'\{\$0, \$1, \$2, \$3\}, \[\$4\];", "[^"]*"\((ptr %\w+)\)(?: #\d+)?'
)
SOURCE_LOCATION = re.compile(r", !srcloc !\d+")
KEPT_IN_REGISTER = re.compile(
    r'call (?:contract )?\S+ asm [\w ]*"", "=\w,0"\((\S+ %\w+)\)(?: #\d+)?'
)


@frozen(eq=False)
class PlanSource(DeviceSource):
    def ir(self, kernels: Sequence[str]) -> str:
        """With the inline assembly that has a stand-in replaced by it."""
        key = digest(clang.version(), self.digest, *kernels)
        compiled = partial(DeviceSource.ir, self, kernels)
        packed = cached_bytes("ir", key, lambda: zlib.compress(compiled().encode(), 1))
        text = SOURCE_LOCATION.sub("", zlib.decompress(packed).decode())
        defined = set(re.findall(r"(?m)^define [^@]*@(ptx_\w+)", text))

        def replaced(call: re.Match[str]) -> str:
            name = "_".join(["ptx", *re.findall(r"\w+", call[2])])
            return f"{call[1]} @{name}{call[4]}" if name in defined else call[0]

        text = STREAMING_LOAD.sub(r"load \1, \2, align 16", text)
        return ASSEMBLY_CALL.sub(replaced, KEPT_IN_REGISTER.sub(r"freeze \1", text))


def source_of(instance: Instance, text: str, for_machine: bool = False) -> PlanSource:
    """`text` is the instance's. The result serves all with the same text, card and warp size."""
    card = instance.architecture
    text = text if for_machine else f"#include <kernspec/instructions.h>\n{text}"
    file = folder_with("kernels", {"instance.cu": text.encode()}) / "instance.cu"
    is_wide = instance.warp_size > card.warp_size
    flags = clang.Flags(
        (*instance.defines(card.vendor), *["UNROLL="] * (not for_machine)),
        instance.folders(),
        card.vendor,
        arguments=("-mwavefrontsize64",) * is_wide,
    )
    made = device_source(file, flags, card, for_machine=for_machine)
    return PlanSource(
        instance.kernel.file, made.text, made.options, made.included, has_host_code=False
    )
