"""Enumerations, structs and prototypes, read from the headers that a ggml was built with.

A GPU box has no clang, and ggml's public headers are plain enough for patterns. What is read
wrongly does not go unnoticed: `Library` compares it with what the library itself says.
"""

import ctypes
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kernspec.spec.errors import InputError

FILES = ("ggml.h", "ggml-backend.h")
COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")
NUMBER_MACRO = re.compile(r"^\s*#\s*define\s+(\w+)\s+(\d+)\s*$", re.MULTILINE)
DECLARATION = re.compile(r"\s*(.*?)(\w+)\s*(?:\[(.*)\])?\s*", re.DOTALL)
SCALARS: dict[str, Any] = {
    "void": None,
    "bool": ctypes.c_bool,
    "char": ctypes.c_char,
    "int": ctypes.c_int,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "size_t": ctypes.c_size_t,
    **{
        f"{sign}int{bits}_t": getattr(ctypes, f"c_{sign}int{bits}")
        for sign in ("", "u")
        for bits in (8, 16, 32, 64)
    },
}


def places_for_headers(libraries: Path) -> Iterator[Path]:
    """For a CMake build folder, an installation, and a folder that was put together by hand."""
    for folder in (libraries, *libraries.parents[:2]):
        if (settings := folder / "CMakeCache.txt").is_file():
            text = settings.read_text(errors="replace")
            for source in re.findall(r"^ggml_SOURCE_DIR:\w+=(.*)", text, re.MULTILINE):
                yield Path(source) / "include"
    yield from (libraries, libraries / "include", libraries.parent / "include")


class Headers:
    def __init__(self, libraries: Path) -> None:
        places = places_for_headers(libraries)
        folder = next((at for at in places if all((at / f).is_file() for f in FILES)), None)
        if folder is None:
            raise InputError(
                f"the headers of the ggml in {libraries} were not found: copy "
                f"{' and '.join(FILES)} from its source to {libraries / 'include'}"
            )
        self.folder = folder
        texts = ((folder / name).read_text(errors="replace") for name in FILES)
        self.text = COMMENT.sub(" ", "\n".join(texts))
        self.macros = {name: int(value) for name, value in NUMBER_MACRO.findall(self.text)}
        self.handles = set(re.findall(r"typedef[^;(]*\*\s*(\w+)\s*;", self.text))
        self.handles |= set(re.findall(r"typedef[^;(]*\(\s*\*\s*(\w+)\s*\)", self.text))
        self.structs: dict[str, type[ctypes.Structure]] = {}

    def unreadable(self, what: str) -> InputError:
        return InputError(f"cannot read {what} from the ggml headers in {self.folder}")

    def body(self, kind: str, name: str) -> str:
        found = re.search(rf"\b{kind}\s+{name}\s*\{{([^{{}}#]*)\}}", self.text)
        if found is None:
            raise self.unreadable(f"{kind} {name}")
        return found[1]

    def enumeration(self, name: str) -> dict[str, int]:
        values: dict[str, int] = {}
        value = -1
        for item in filter(str.strip, self.body("enum", name).split(",")):
            enumerator, _, given = (part.strip() for part in item.partition("="))
            if given and given not in values and not re.fullmatch(r"-?\d+", given):
                raise self.unreadable(f"the value of {enumerator}")
            value = values[given] if given in values else int(given) if given else value + 1
            values[enumerator] = value
        return values

    def struct(self, name: str) -> type[ctypes.Structure]:
        if name not in self.structs:
            members = filter(str.strip, self.body("struct", name).split(";"))
            fields = [self.declared(member) for member in members]
            self.structs[name] = type(name, (ctypes.Structure,), {"_fields_": fields})
        return self.structs[name]

    def prototype(self, function: str) -> tuple[Any, list[Any]]:
        """The types of the result and of the parameters."""
        found = re.search(rf"\bGGML_API\s+([\w\s*]+?)\b{function}\s*\(([^()]*)\)", self.text)
        if found is None:
            raise self.unreadable(f"the function {function}")
        parameters = [each for each in found[2].split(",") if each.strip() not in ("", "void")]
        return self.type_of(found[1]), [self.declared(each)[1] for each in parameters]

    def declared(self, declaration: str) -> tuple[str, Any]:
        found = DECLARATION.fullmatch(declaration)
        if found is None:
            raise self.unreadable(repr(declaration.strip()))
        element = self.type_of(found[1])
        return found[2], element * self.length(found[3]) if found[3] else element

    def length(self, expression: str) -> int:
        """Of an array: a number or a macro, perhaps divided by others or by a `sizeof`."""
        first, *divisors = (self.number(each.strip()) for each in expression.split("/"))
        return first // math.prod(divisors)

    def number(self, text: str) -> int:
        if size := re.fullmatch(r"sizeof\((.*)\)", text):
            return ctypes.sizeof(self.type_of(size[1]))
        if not text.isdecimal() and text not in self.macros:
            raise self.unreadable(f"the value of {text}")
        return self.macros[text] if text in self.macros else int(text)

    def type_of(self, text: str) -> Any:
        words = [word for word in re.findall(r"\w+|\S", text) if word != "const"]
        match words:
            case ["char", "*"]:
                return ctypes.c_char_p
            case [*_, last] if last == "*" or last in self.handles:
                return ctypes.c_void_p
            case ["enum", _]:
                return ctypes.c_int
            case ["struct", name]:
                return self.struct(name)
            case [name] if name in SCALARS:
                return SCALARS[name]
        raise self.unreadable(f"the type {text.strip()!r}")
