"""What a tree's test-backend-ops knows about attention cases: its fields, and their defaults."""

import re

from attrs import frozen

from kernspec.proofs.cpp.ir.syntax import closing, split
from kernspec.proofs.ggml.tree import Tree
from kernspec.proofs.ggml.units import COMMENT

CLASS = "test_flash_attn_ext"
# What a case means where the tree's tests do not say: they may lack the field, or be absent.
USUAL_DEFAULTS = {
    "hsk": "128",
    "hsv": "128",
    "nh": "32",
    "nr23": "[1,1]",
    "kv": "96",
    "nb": "8",
    "mask": "1",
    "sinks": "0",
    "max_bias": "0",
    "logit_softcap": "0",
    "prec": "f32",
    "type_K": "f16",
    "type_V": "f16",
    "permute": "[0,1,2,3]",
    "kv_view": "1",
    "v_is_view_of_k": "0",
    "n_kv_max": "0",
    "q_head_padding": "0",
    "mask_heads": "1",
}


@frozen
class BackendTests:
    fields: dict[str, str]  # in the constructor's order, with defaults spelt as in a case
    reads_files: bool  # whether it has --test-file

    @property
    def defaults(self) -> dict[str, str]:
        return {name: self.fields.get(name, usual) for name, usual in USUAL_DEFAULTS.items()}


def read_backend_tests(tree: Tree) -> BackendTests:
    text = COMMENT.sub(" ", tree.tests.read_text(errors="replace")) if tree.tests else ""
    constructor = re.search(rf"^\s*{CLASS}\(", text, re.MULTILINE)
    fields = {}
    if constructor:
        for parameter in split(text[constructor.end() : closing(text, constructor.end() - 1)]):
            declaration, _, default = parameter.partition("=")
            fields[re.findall(r"\w+", declaration)[-1]] = as_in_a_case(default)
    return BackendTests(fields, "--test-file" in text)


def as_in_a_case(literal: str) -> str:
    literal = re.sub(r"\s|GGML_(TYPE|PREC)_|(?<=[\d.])f\b", "", literal).lower()
    return {"true": "1", "false": "0"}.get(literal, literal.replace("{", "[").replace("}", "]"))
