"""Cases, as test-backend-ops spells them, to inputs and back.

A case may also set any parameter of the op by its own name, so that every witness has a spelling.
"""

import itertools
import math
import re
from collections.abc import Iterator, Mapping

from kernspec.proofs.cpp.ir.syntax import split
from kernspec.proofs.ggml.backend_tests import CLASS, USUAL_DEFAULTS, BackendTests
from kernspec.proofs.ggml.catalogue import Catalogue
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.space import Point, Space
from kernspec.spec.errors import InputError, known
from kernspec.spec.ops import OPS
from kernspec.spec.ops.vocabulary import bits_float, float_bits

Fields = dict[str, str]
SHAPE = re.compile(r"\s*(\w+)\s*\((.*)\)\s*", re.DOTALL)
ALWAYS_SHOWN = ("hsk", "hsv", "nh", "nr23", "kv", "nb", "type_K", "type_V")
LAYOUT_FIELDS = ("permute", "kv_view", "q_head_padding")
KNOWN_FIELDS = {*USUAL_DEFAULTS, "type_KV"}
IDENTITY = [0, 1, 2, 3]
LARGEST_NUMBER = 2**40


def fields_of(case: str) -> Fields:
    """Checks all that can be checked without the tree."""
    match = SHAPE.fullmatch(case)
    if match is None:
        raise InputError(f"{case!r} is not a case: write it as in FLASH_ATTN_EXT(hsk=128,kv=512)")
    op = OPS[known("op", match[1], OPS)]
    names = [*USUAL_DEFAULTS, "type_KV", *(each.name for each in op.parameters)]
    fields: Fields = {}
    for item in split(match[2]):
        name, equals, value = (part.strip() for part in item.partition("="))
        if not equals:
            raise InputError(f"{item!r} in {case} is not of the form field=value")
        both = ("type_K", "type_V") if name == "type_KV" else ()
        for each in both or (known("field", name, dict.fromkeys(names)),):
            if each in fields:
                raise InputError(f"{case} gives {each} twice")
            fields[each] = value
    for name in ("gqa", "sequences"):
        if name in fields and "nr23" in fields:
            raise InputError(f"{case} gives {name} twice: it is also a part of nr23")
    return fields


def whole_numbers(name: str, text: str, count: int) -> list[int]:
    inside = text[1:-1] if count > 1 and text[:1] + text[-1:] in ("[]", "{}") else text
    words = [
        {"true": "1", "false": "0"}.get(w.strip().lower(), w.strip()) for w in inside.split(",")
    ]
    if len(words) != count or not all(re.fullmatch(r"-?[0-9]{1,18}", word) for word in words):
        wanted = "a whole number" if count == 1 else f"{count} whole numbers in brackets"
        raise InputError(f"{name}={text} is not {wanted}")
    return [int(word) for word in words]


class Speller:
    def __init__(self, space: Space, catalogue: Catalogue, tests: BackendTests) -> None:
        self.space, self.catalogue, self.tests = space, catalogue, tests

    def value(self, name: str, text: str) -> int:
        axis = self.space.axes[name]
        parameter = axis.parameter
        if named := self.catalogue.names.get(parameter.kind):
            lower_case = {each.lower(): each for each in named}
            return named[known(parameter.kind, lower_case.get(text.lower(), text), named)]
        if parameter.kind == "float":
            if (
                not re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text)
                or float(text) >= 2.0**127
            ):
                raise InputError(f"{name}={text} is not a finite number that is at least 0")
            return float_bits(float(text))
        (number,) = whole_numbers(name, text, 1)
        if len(axis.values) == 1 and number not in axis.values:
            raise InputError(f"{name}={text}: this tree has no way to set {name}")
        most = 1 if parameter.kind == "flag" else LARGEST_NUMBER
        if not parameter.least <= number <= most:
            raise InputError(f"{name}={text} is outside {parameter.least} to {most}")
        return number

    def text(self, name: str, value: int) -> str:
        kind = self.space.axes[name].parameter.kind
        if named := self.catalogue.names.get(kind):
            return next(each for each, number in named.items() if number == value)
        return f"{bits_float(value):.9g}" if kind == "float" else str(value)

    def point(self, given: Mapping[str, str], architecture: int) -> Point:
        """The input that test-backend-ops builds for a case."""
        fields = self.tests.defaults | dict(given)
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
        """Cases like this input, the plainest first. Only the last is sure to be the same input."""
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
        """A line for the tree's list of cases. None if its test class cannot make this one."""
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
            number = self.value(name, text)
            return next(each for each, n in self.catalogue.precisions.items() if n == number)
        if kind == "type" or name == "type_KV":
            return self.catalogue.enumerators[self.value("type_K", text)]
        if kind == "flag" or name == "kv_view":
            return "true" if text == "1" else "false"
        return (
            f"{float(text)}f"
            if kind == "float"
            else text.replace("[", "{").replace("]", "}").replace(",", ", ")
        )

    def test_file_line(self, run: Run) -> str | None:
        """A line for --test-file. None if the tree lacks the option, or it cannot say this case."""
        sources = [run.tensors[index] for index in sorted(run.tensors) if index >= 0]
        gaps = len(sources) != max(run.tensors) + 1
        shared_data = run.point["v_is_view_of_k"] or any(run.point[f"{x}_offset"] for x in "qkv")
        if not self.tests.reads_files or gaps or shared_data:
            return None
        result = run.tensors[-1]
        numbers = [self.catalogue.constants["op"], result.type, *result.ne]
        numbers += [len(run.op_parameters), *run.op_parameters, len(sources)]
        for source in sources:
            numbers += [source.type, *source.ne, *source.nb]
        return " ".join(map(str, numbers)) + " -"
