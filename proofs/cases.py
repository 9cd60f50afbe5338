"""Cases, as in `OP(field=value,…)`, to inputs and back.

A case may set any parameter of its op by name, so that every witness has a spelling.
"""

import math
import re
from collections.abc import Iterator, Mapping

from kernspec.proofs.cpp.ir.syntax import split
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.space import Point, Space
from kernspec.spec.errors import InputError, known
from kernspec.spec.ops.vocabulary import LARGEST_FLOAT, SIGN, bits_float, float_bits

Fields = dict[str, str]
SHAPE = re.compile(r"\s*(\w+)\s*\((.*)\)\s*", re.DOTALL)
FLOAT = re.compile(r"-?(inf|(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)", re.ASCII)
LARGEST = bits_float(LARGEST_FLOAT)
LARGEST_NUMBER = 2**40  # a case may go this far beyond the domain of a proof


def op_of(case: str) -> str:
    match = SHAPE.fullmatch(case)
    if match is None:
        raise InputError(f"{case!r} is not a case: write it as in FLASH_ATTN_EXT(hsk=128,kv=512)")
    return match[1]


def fields_of(case: str) -> Fields:
    """Checks all that can be checked without the target."""
    op_of(case)
    fields: Fields = {}
    for item in split(SHAPE.findall(case)[0][1]):
        name, equals, value = (part.strip() for part in item.partition("="))
        if not equals:
            raise InputError(f"{item!r} in {case} is not of the form field=value")
        for each in ("type_K", "type_V") if name == "type_KV" else (name,):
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
    if len(words) != count or not all(re.fullmatch(r"-?[0-9]{1,19}", word) for word in words):
        wanted = "a whole number" if count == 1 else f"{count} whole numbers in brackets"
        raise InputError(f"{name}={text} is not {wanted}")
    return [int(word) for word in words]


class Speller:
    def __init__(self, space: Space) -> None:
        self.space = space

    def lists(self) -> dict[str, list[str]]:
        """The parameters of each field."""
        listed = {own: name for name, own in self.space.op.aliases.items() if "[" in name}
        fields: dict[str, list[str]] = {}
        for name in (each.name for each in self.space.op.parameters):
            fields.setdefault(listed.get(name, name).partition("[")[0], []).append(name)
        return fields

    def point(self, given: Mapping[str, str], architecture: int) -> Point:
        """The input that a case stands for."""
        point, lists = self.space.ordinary(architecture), self.lists()
        lists |= {each: [each] for members in lists.values() for each in members}
        for name, text in given.items():
            members = lists[known("field", name, lists)]
            texts = map(str, whole_numbers(name, text, len(members))) if members[1:] else [text]
            point |= {each: self.value(each, t) for each, t in zip(members, texts, strict=True)}
        return point

    def spellings(self, point: Point) -> Iterator[Fields]:
        """Cases like this input, the plainest first. Only the last is sure to be the same input."""
        fields = {}
        for name, members in self.lists().items():
            if self.is_shown(name, members, point):
                texts = [self.text(each, point[each]) for each in members]
                fields[name] = f"[{','.join(texts)}]" if members[1:] else texts[0]
        yield fields

    def is_shown(self, name: str, members: list[str], point: Point) -> bool:
        axes = [self.space.axes[each] for each in members]
        return any(
            a.parameter.kind in ("size", "type") or point[a.name] != a.ordinary for a in axes
        )

    def case(self, fields: Fields) -> str:
        return f"{self.space.op.name}({','.join(f'{name}={t}' for name, t in fields.items())})"

    def exact_case(self, point: Point) -> str:
        *_, fields = self.spellings(point)
        return self.case(fields)

    def test_line(self, fields: Fields) -> str | None:
        """A line for the target's list of tests, if they can make this case."""
        return None

    def test_file_line(self, run: Run) -> str | None:
        """A line for the target's --test-file, if it has one that can say this case."""
        return None

    def value(self, name: str, text: str) -> int:
        axis = self.space.axes[name]
        parameter = axis.parameter
        if named := self.space.names.get(parameter.kind):
            lower_case = {each.lower(): each for each in named}
            spelt = lower_case.get(text.lower().replace(" ", ""), text)
            if text.isascii() and text.isdigit() and parameter.kind.startswith("ggml_"):
                spelt = next((each for each in named if str(named[each]) == text), text)
            return named[known(parameter.kind, spelt, named)]
        if parameter.kind == "float":
            is_number = FLOAT.fullmatch(text) and not LARGEST < abs(float(text)) < math.inf
            if not is_number or float_bits(float(text)) > parameter.most:
                sign = "finite number that is at least 0" if parameter.most < SIGN else "number"
                raise InputError(f"{name}={text} is not a {sign}")
            return float_bits(float(text))
        (number,) = whole_numbers(name, text, 1)
        if not axis.values[1:] and number not in axis.values:
            raise InputError(f"{name}={text}: this target has no way to set {name}")
        most = 1 if parameter.most == 1 else max(parameter.most, LARGEST_NUMBER)
        if not parameter.least <= number <= most:
            raise InputError(f"{name}={text} is outside {parameter.least} to {most}")
        return number

    def text(self, name: str, value: int) -> str:
        kind = self.space.axes[name].parameter.kind
        if named := self.space.names.get(kind):
            return next(each for each, number in named.items() if number == value)
        return f"{bits_float(value):.9g}" if kind == "float" else str(value)
