"""What a tree's headers say about how its ops are built."""

import re
from functools import cache, cached_property
from pathlib import Path

from attrs import frozen

from kernspec.proofs.ggml import names
from kernspec.proofs.ggml.constructors import Constructors
from kernspec.proofs.ggml.forms import KINDS, Form, forms_of
from kernspec.proofs.ggml.fusions import fused_forms
from kernspec.proofs.ggml.tree import Tree
from kernspec.proofs.ggml.units import NOT_CODE
from kernspec.spec.errors import InputError
from kernspec.spec.ops import FLASH_ATTN_EXT
from kernspec.spec.ops.vocabulary import LARGEST_TENSOR


@frozen(eq=False)
class Interface:
    builders: tuple[str, ...]  # of attention
    kv_stride: str  # as the source spells it
    constructors: Constructors
    mentioned: frozenset[str]  # the ops that the backend's main source names
    optional: tuple[str, ...]  # those of `names.OPTIONAL` that it has
    context_fields: str  # of ggml_context, if the harness has to make one itself

    @cached_property
    def ops(self) -> dict[str, list[Form]]:
        """Attention comes first. An op that cannot be built is left out if nothing mentions it."""
        doubts = (
            f"the tree can build inputs with {name}, which kernspec does not know"
            for name in self.builders
            if name not in names.BUILDERS
        )
        found = {FLASH_ATTN_EXT.name: [Form(FLASH_ATTN_EXT, not_understood=next(doubts, ""))]}
        listed = self.constructors.enumerations.get("ggml_op", [])
        for op in (each.removeprefix("GGML_OP_") for each in listed):
            if op not in (*found, "NONE"):
                forms = forms_of(self.constructors, op)
                if op in self.mentioned or any(each.is_built for each in forms):
                    found[op] = forms
        return found

    @cached_property
    def fused(self) -> dict[str, list[Form]]:
        """The first form of an op, with each chain of nodes that may follow it."""
        has_graphs = names.NEW_GRAPH in self.optional
        firsts = (forms[0] for forms in self.ops.values() if has_graphs and forms[0].is_built)
        return {each.op.name: fused_forms(self.constructors, each) for each in firsts}

    @cached_property
    def forms(self) -> list[Form]:
        return [form for forms in (*self.ops.values(), *self.fused.values()) for form in forms]

    @property
    def absent_parameters(self) -> set[str]:
        return {each for name, each in names.BUILDERS.items() if each and name not in self.builders}

    @property
    def defines(self) -> tuple[str, ...]:
        """What the harness is compiled with."""
        kinds = {each.kind for form in self.forms for each in form.op.parameters}
        reports = " ".join(
            f"KERNSPEC_ENUMERATOR_REPORT({enumeration}, {name})"
            for enumeration, enumerators in self.constructors.enumerations.items()
            if enumeration in (*kinds, *KINDS, "ggml_op")
            for name in enumerators
        )
        return (
            *(f"KERNSPEC_HAS_{name}" for name in (*self.builders, *self.optional)),
            *[f"KERNSPEC_CONTEXT_FIELDS={self.context_fields}"] * bool(self.context_fields),
            f"KERNSPEC_ENUMERATORS={reports}",
            f'KERNSPEC_NO_CAPTURE="{names.NO_CAPTURE}"',
            f"KERNSPEC_KV_STRIDE={self.kv_stride}",
            f"KERNSPEC_LARGEST_TENSOR={LARGEST_TENSOR}",
        )


def code_of(path: Path) -> str:
    return NOT_CODE.sub(" ", path.read_text(errors="replace"))


@cache
def read_interface(tree: Tree) -> Interface:
    header = code_of(tree.ggml / "include/ggml.h")
    builders = tuple(dict.fromkeys(names.ANY_BUILDER.findall(header)))
    if "ggml_flash_attn_ext" not in builders:
        raise InputError(f"{tree.ggml}/include/ggml.h does not declare ggml_flash_attn_ext")
    strides = {
        match.strip()
        for path in sorted((tree.ggml / "src/ggml-cuda").glob("fattn*.cuh"))
        for match in re.findall(rf"#\s*define\s+{names.STRIDE_MACRO}\s+(.+)", code_of(path))
    }
    if len(strides) != 1:
        raise InputError(f"{tree.ggml}/src/ggml-cuda has no single value of {names.STRIDE_MACRO}")
    source = "\n".join(map(code_of, sorted(tree.ggml.glob("src/ggml.c*"))))
    backend = "\n".join(map(code_of, tree.ggml.glob(f"src/**/{names.BACKEND_SOURCE}")))
    mentioned = frozenset(re.findall(r"\bGGML_OP_(\w+)", backend))
    optional = (name for name in names.OPTIONAL if re.search(rf"\b{name}\s*\(", header + backend))
    constructors = Constructors(header, source)
    fields = context_fields(constructors, source)
    return Interface(builders, strides.pop(), constructors, mentioned, tuple(optional), fields)


def context_fields(constructors: Constructors, source: str) -> str:
    """Empty unless ggml_init has loops, which take far longer to follow than any op does."""
    fields = re.search(r"struct ggml_context\s*\{([^{}#]*)\}", source)
    has_loops = re.search(r"\bfor\b", constructors.bodies.get("ggml_init", ""))
    return " ".join(fields[1].split()) if fields and has_loops else ""
