"""LLVM types, and their layout on x86-64."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Literal

from attrs import frozen

from kernspec.proofs.cpp.ir.syntax import NAME, NotUnderstood, closing, split


@frozen
class Scalar:
    kind: Literal["integer", "pointer", "float", "void"]
    bits: int

    @property
    def size(self) -> int:
        return 1 << max((self.bits - 1).bit_length() - 3, 0)

    @property
    def alignment(self) -> int:
        return self.size

    @property
    def stored(self) -> int:
        """The bytes that a store writes."""
        return (self.bits + 7) // 8


@frozen
class Structure:
    fields: tuple[Type, ...]
    offsets: tuple[int, ...]
    size: int
    alignment: int

    def member(self, index: int) -> tuple[int, Type]:
        return self.offsets[index], self.fields[index]

    @property
    def count(self) -> int:
        return len(self.fields)


@frozen
class Array:
    """An array or a vector."""

    element: Type
    count: int
    alignment: int

    @property
    def size(self) -> int:
        return self.count * self.element.size

    def member(self, index: int) -> tuple[int, Type]:
        return index * self.element.size, self.element


Type = Scalar | Structure | Array

POINTER = Scalar("pointer", 64)
NAMED_SCALARS = {
    "ptr": POINTER,
    "void": Scalar("void", 0),
    "half": Scalar("float", 16),
    "float": Scalar("float", 32),
    "double": Scalar("float", 64),
    "x86_fp80": Scalar("float", 80),
}
TYPE_START = re.compile(rf"(?:i\d+|{'|'.join(NAMED_SCALARS)})\b|%{NAME}|[\[{{<]")
ATTRIBUTES = re.compile(
    r"(?:\s*(?:align \d+|(?:noundef|nonnull|signext|zeroext|noalias|readonly|writeonly|readnone"
    r"|returned|immarg|writable|inreg|dead_on_unwind|dead_on_return|nocapture|nofree)\b"
    r"|(?:dereferenceable|dereferenceable_or_null|captures|nofpclass|range|sret|byval|elementtype)"
    r'\((?:"[^"]*"|[^()])*\)))*\s*'
)


def members(aggregate: Structure | Array) -> Iterator[tuple[int, Type]]:
    return map(aggregate.member, range(aggregate.count))


class Types:
    """Reads types, given one module's named structures."""

    def __init__(self, definitions: Mapping[str, str]) -> None:
        self.definitions = definitions
        self.known: dict[str, Type] = dict(NAMED_SCALARS)

    def typed(self, text: str) -> tuple[Type, str]:
        """The type that the text starts with, and what follows it and its attributes."""
        name, rest = split_type(text)
        return self.named(name), rest

    def named(self, text: str) -> Type:
        if text not in self.known:
            self.known[text] = self.read(text)
        return self.known[text]

    def read(self, text: str) -> Type:
        if text.startswith("%"):
            return self.named(self.definitions[text])
        if text.startswith("i"):
            return Scalar("integer", int(text[1:]))
        if text.startswith(("{", "<{")):
            packed = text.startswith("<")
            inside = text[2:-2] if packed else text[1:-1]
            return lay_out(tuple(map(self.named, split(inside))), packed)
        count, separator, element_text = text[1:-1].partition(" x ")
        if not separator:
            raise NotUnderstood(f"the type {text}")
        element = self.named(element_text)
        whole = 1 << (int(count) * element.size - 1).bit_length()
        return Array(element, int(count), whole if text[0] == "<" else element.alignment)


def split_type(text: str) -> tuple[str, str]:
    """The text of a leading type, and what follows it. Attributes around it are dropped."""
    text = skip_attributes(text)
    start = TYPE_START.match(text)
    if start is None:
        raise NotUnderstood(f"the type of {text[:60]}")
    end = closing(text, 0) + 1 if start.group() in "[{<" else start.end()
    return text[:end], skip_attributes(text[end:])


def skip_attributes(text: str) -> str:
    skipped = ATTRIBUTES.match(text)
    return text[skipped.end() :] if skipped else text


def lay_out(fields: tuple[Type, ...], packed: bool) -> Structure:
    offsets, end = [], 0
    for each in fields:
        offsets.append(end if packed else end + -end % each.alignment)
        end = offsets[-1] + each.size
    alignment = 1 if packed else max((each.alignment for each in fields), default=1)
    return Structure(fields, tuple(offsets), end + -end % alignment, alignment)
