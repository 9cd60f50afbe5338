"""Writes formats.cuh, the kernels' view of the declared formats. layout.cuh explains its terms."""

from collections.abc import Iterator
from functools import cache

from kernspec.spec.formats import FORMATS
from kernspec.spec.formats.vocabulary import (
    NUMBER_SIZES,
    BlockFormat,
    Meaning,
    Numbers,
    Plane,
    SixBitPairs,
)

TYPES = {"f32": "float", "f16": "half", "bf16": "bfloat16", "i32": "int", "i8": "i8"}


@cache
def header() -> str:
    # i32 is already the name of a type, and needs no decoder.
    structs = ["\n".join(_struct(each)) for each in FORMATS.values() if each.name != "i32"]
    opening = '#pragma once\n#include "layout.cuh"\nnamespace kernspec {'
    return "\n\n".join([opening, *structs, "}\n"])


def _struct(format: BlockFormat) -> Iterator[str]:
    yield f"struct {format.name} : Undeclared {{"
    yield from (f"    {line}" for line in (*_members(format), *_facts(format), *_places(format)))
    yield "};"
    yield f"static_assert(sizeof({format.name}) == {format.size});"


def _members(format: BlockFormat) -> Iterator[str]:
    for field in format.fields:
        if isinstance(field, Numbers):
            count = field.groups * len(field.meanings)
            yield f"{TYPES[field.type]} {field.name}{f'[{count}]' if count > 1 else ''};"
        else:
            signed = isinstance(field, Plane) and field.bits == 8
            yield f"{'i8' if signed else 'u8'} {field.name}[{field.size(format.values)}];"


def _facts(format: BlockFormat) -> Iterator[str]:
    for name in ("values", "size", "group", "bits", "zero"):
        yield f"static constexpr int {name} = {getattr(format, name)};"
    yield f"static constexpr bool quantized = {int(format.quantized)};"
    yield f"static constexpr Fit fit = Fit::{format.fit.name.lower()};"
    if format.rotation:
        yield "static constexpr bool rotated = true;"
        for name in ("before", "after"):
            bits = getattr(format.rotation, name)
            words = [f"{bits >> at & 0xFFFF_FFFF:#x}u" for at in range(0, format.rotation.size, 32)]
            choices = "".join(f"i == {i} ? {word} : " for i, word in enumerate(words[:-1]))
            body = f"return {choices}{words[-1]};"
            yield f"static DEVICE constexpr u32 signs_{name}(int i) {{ {body} }}"
    if format.centroids:
        for name, numbers in ("centroid", format.centroids), ("boundary", format.boundaries):
            yield f"static DEVICE constexpr float {name}(int i) {{ return {_choice(numbers)}; }}"


def _choice(numbers: tuple[float, ...]) -> str:
    """A tree of selections, because a table indexed at run time would leave the registers."""
    if len(numbers) == 1:
        return f"{numbers[0]:.6f}f"
    middle = 1 << (len(numbers) - 1).bit_length() - 1
    lower, upper = _choice(numbers[:middle]), _choice(numbers[middle:])
    return f"pick(i & {middle}, {upper}, {lower})"


def _places(format: BlockFormat) -> Iterator[str]:
    def type_name(meaning: Meaning) -> str:
        return meaning.name.title().replace("_", "")

    for field in format.fields:
        offset = format.offset(field)
        if isinstance(field, Numbers):
            size = NUMBER_SIZES[field.type]
            stride = size * len(field.meanings) if field.groups > 1 else 0
            for index, meaning in enumerate(field.meanings):
                place = f"Number<{TYPES[field.type]}, {offset + index * size}, {stride}>"
                yield f"using {type_name(meaning)} = {place};"
        elif isinstance(field, SixBitPairs):
            yield f"using Pairs = SixBitPairs<{offset}>;"
        else:
            name = "HighBits" if field.shift else "LowBits"
            yield f"using {name} = Plane<{offset}, {field.bits}, {field.run}>;"
