"""What a tree's headers say about how attention is built."""

import re
from pathlib import Path

from attrs import frozen

from kernspec.proofs.ggml import names
from kernspec.proofs.ggml.tree import Tree
from kernspec.proofs.ggml.units import NOT_CODE
from kernspec.spec.errors import InputError
from kernspec.spec.ops.vocabulary import LARGEST_TENSOR


@frozen
class Interface:
    builders: tuple[str, ...]
    enumerators: tuple[str, ...]  # of types and precisions
    kv_stride: str  # as the source spells it

    @property
    def unknown_builders(self) -> list[str]:
        return [name for name in self.builders if name not in names.BUILDERS]

    @property
    def absent_parameters(self) -> set[str]:
        return {each for name, each in names.BUILDERS.items() if each and name not in self.builders}

    @property
    def defines(self) -> tuple[str, ...]:
        """What the harness is compiled with."""
        reports = " ".join(f"KERNSPEC_ENUMERATOR_REPORT({name})" for name in self.enumerators)
        return (
            *(f"KERNSPEC_HAS_{name}" for name in self.builders),
            f"KERNSPEC_ENUMERATORS={reports}",
            f"KERNSPEC_KV_STRIDE={self.kv_stride}",
            f"KERNSPEC_LARGEST_TENSOR={LARGEST_TENSOR}",
        )


def code_of(path: Path) -> str:
    return NOT_CODE.sub(" ", path.read_text(errors="replace"))


def read_interface(tree: Tree) -> Interface:
    header = code_of(tree.ggml / "include/ggml.h")
    builders = tuple(dict.fromkeys(names.ANY_BUILDER.findall(header)))
    listed = ",".join(re.findall(r"enum\s+ggml_(?:prec|type)\s*\{([^}]*)\}", header))
    if "ggml_flash_attn_ext" not in builders:
        raise InputError(f"{tree.ggml}/include/ggml.h does not declare ggml_flash_attn_ext")
    strides = {
        match.strip()
        for path in sorted((tree.ggml / "src/ggml-cuda").glob("fattn*.cuh"))
        for match in re.findall(rf"#\s*define\s+{names.STRIDE_MACRO}\s+(.+)", code_of(path))
    }
    if len(strides) != 1:
        raise InputError(f"{tree.ggml}/src/ggml-cuda has no single value of {names.STRIDE_MACRO}")
    return Interface(builders, tuple(re.findall(r"(?:^|,)\s*(\w+)", listed)), strides.pop())
