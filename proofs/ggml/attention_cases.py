"""Attention's cases, as test-backend-ops spells them."""

import itertools
import math
from collections.abc import Iterator, Mapping

from kernspec.proofs.cases import Fields, whole_numbers
from kernspec.proofs.ggml.backend_tests import CLASS, USUAL_DEFAULTS
from kernspec.proofs.ggml.cases import TreeSpeller
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.space import Point
from kernspec.spec.errors import InputError, known
from kernspec.spec.ops.vocabulary import float_bits

ALWAYS_SHOWN = ("hsk", "hsv", "nh", "nr23", "kv", "nb", "type_K", "type_V")
LAYOUT_FIELDS = ("permute", "kv_view", "q_head_padding")
KNOWN_FIELDS = {*USUAL_DEFAULTS, "type_KV"}
IDENTITY = [0, 1, 2, 3]


class AttentionSpeller(TreeSpeller):
    def point(self, given: Mapping[str, str], architecture: int) -> Point:
        names = dict.fromkeys([*USUAL_DEFAULTS, *(each.name for each in self.space.op.parameters)])
        fields = self.tests.defaults | {known("field", n, names): t for n, t in given.items()}
        repeats = map(str, whole_numbers("nr23", fields["nr23"], 2))
        fields = dict(zip(("gqa", "sequences"), repeats, strict=True)) | fields
        own = {
            name: self.value(name, text) for name, text in fields.items() if name in self.space.axes
        }
        point = self.space.ordinary(architecture) | own
        point["scale"] = own.get("scale", float_bits(1 / math.sqrt(point["hsk"])))
        blocks = {x: self.catalogue.types[point[f"type_{x.upper()}"]].block for x in "kv"}
        for name, operand in (("hsk", "k"), ("hsv", "v")):
            point[name] += -point[name] % blocks[operand]
        order = whole_numbers("permute", fields["permute"], 4)
        if sorted(order) != IDENTITY or order[0] or [order[each] for each in order] != IDENTITY:
            raise InputError(
                f"permute={fields['permute']} does not just swap two of the axes 1 to 3"
            )
        (padding,) = whole_numbers("q_head_padding", fields["q_head_padding"], 1)
        (kv_view,) = whole_numbers("kv_view", fields["kv_view"], 1)
        if padding < 0:
            raise InputError(f"q_head_padding={padding} is negative")
        kv_shape = (point["kv"], point["nh"], point["sequences"])
        q_shape = (point["nb"], point["nh"] * point["gqa"], point["sequences"])
        for operand, row, shape, spare, view in (
            ("q", point["hsk"] + padding, q_shape, 1, padding),
            ("k", point["hsk"] // blocks["k"], kv_shape, 2 if kv_view else 1, kv_view),
            ("v", point["hsv"] // blocks["v"], kv_shape, 2 if kv_view else 1, kv_view),
        ):
            if view or order != IDENTITY:
                first, second, _ = (shape[each - 1] for each in order[1:])
                strides = (row, row * first * spare, row * first * spare * second)
                layout = {
                    f"{operand}_nb{axis}": n for axis, n in zip(order[1:], strides, strict=True)
                }
                point |= {
                    name: n
                    for name, n in (layout | {f"{operand}_view": 1}).items()
                    if name not in own
                }
        return point

    def spellings(self, point: Point) -> Iterator[Fields]:
        own = {
            each.name: self.text(each.name, point[each.name]) for each in self.space.op.parameters
        }
        shared = {name: own.pop(name) for name in USUAL_DEFAULTS if name in own}
        shared["nr23"] = f"[{own.pop('gqa')},{own.pop('sequences')}]"
        unusual = {
            name: text
            for name, text in own.items()
            if point[name] != self.space.axes[name].ordinary
        }
        defaults = self.tests.defaults
        layouts = itertools.product(
            ("[0,1,2,3]", "[0,2,1,3]"), (defaults["kv_view"], "0", "1"), "01"
        )
        for layout in dict.fromkeys(layouts):
            yield shared | dict(zip(LAYOUT_FIELDS, layout, strict=True))
        yield shared | unusual | {"kv_view": "0"}
        yield shared | unusual | {"kv_view": "0", "scale": own["scale"]}

    def case(self, fields: Fields) -> str:
        defaults = self.tests.defaults
        shown = {
            name: fields[name]
            for name in dict.fromkeys([*defaults, *fields])
            if name in fields and (name in ALWAYS_SHOWN or not self.is_default(name, fields[name]))
        }
        shown = self.as_the_tree_names(shown)
        return f"{self.space.op.name}({','.join(f'{name}={text}' for name, text in shown.items())})"

    def as_the_tree_names(self, fields: Fields) -> Fields:
        if "type_KV" not in self.tests.fields or fields["type_K"] != fields["type_V"]:
            return fields
        renamed = {"type_K": "type_KV", "type_V": "type_KV"}
        return {renamed.get(name, name): text for name, text in fields.items()}

    def is_default(self, name: str, text: str) -> bool:
        default = self.tests.defaults.get(name)
        if default is not None and name in self.space.axes:
            return self.value(name, text) == self.value(name, default)
        return text == default

    def test_line(self, fields: Fields) -> str | None:
        fields = self.as_the_tree_names(fields)
        extra = (name for name in fields if name not in self.tests.fields)
        if not self.tests.fields or not all(self.is_default(name, fields[name]) for name in extra):
            return None
        names = list(itertools.takewhile(KNOWN_FIELDS.__contains__, self.tests.fields))
        arguments = (
            self.literal(name, fields.get(name, self.tests.fields[name])) for name in names
        )
        return f"test_cases.emplace_back(new {CLASS}({', '.join(arguments)}));"

    def literal(self, name: str, text: str) -> str:
        kind = self.space.axes[name].parameter.kind if name in self.space.axes else ""
        if kind == "precision":
            return self.catalogue.enumerator("ggml_prec", self.value(name, text))
        if kind == "type" or name == "type_KV":
            return self.catalogue.enumerator("ggml_type", self.value("type_K", text))
        if kind == "flag" or name == "kv_view":
            return "true" if text == "1" else "false"
        return (
            f"{float(text)}f"
            if kind == "float"
            else text.replace("[", "{").replace("]", "}").replace(",", ", ")
        )

    def test_file_line(self, run: Run) -> str | None:
        shared_data = any(
            map(run.trace.inputs.get, ("v_is_view_of_k", *(f"{x}_offset" for x in "qkv")))
        )
        return None if shared_data else super().test_file_line(run)
