"""A built ggml's element types as formats. Those that we do not declare use ggml's own codec."""

import ctypes
from functools import cache
from typing import Any

import numpy as np

from kernspec.impl.cache import cached_bytes, digest
from kernspec.impl.ggml.library import LIBRARY, Library
from kernspec.spec.arrays import Array
from kernspec.spec.formats import FORMATS, BlockFormat, Meaning, codecs
from kernspec.spec.formats.vocabulary import Numbers
from kernspec.spec.ops.vocabulary import ElementType

DECODER = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
INTERNAL = ("q8_1", "q8_K")  # for activations, which no caller makes
ROW = 256  # values, which is whole blocks of every type


@cache
def format_for(element: ElementType) -> BlockFormat:
    """An op is given a rotated type with a rotated Q, so there its values are what they seem."""
    own = FORMATS.get(element.name)
    if own and not own.rotation and (own.values, own.size) == (element.block, element.size):
        return own
    opaque = Numbers("bytes", "i8", (Meaning.RESERVED,), groups=element.size)
    return BlockFormat(element.name, element.block, (opaque,))


def usable_types(library: Library) -> dict[int, ElementType]:
    return {
        each.number: each
        for each in library.types.values()
        if each.name == "f32" or (each.name not in INTERNAL and traits(library, each).to_float)
    }


def traits(library: Library, element: ElementType) -> Any:
    address = library.ggml_get_type_traits(element.number)
    return library.headers.struct("ggml_type_traits").from_address(address)


def stored(library: Library, format: BlockFormat, values: Array) -> tuple[Array, Array]:
    """The bytes, and the float64 values that they stand for."""
    if format is FORMATS.get(format.name):
        return codecs.stored(format, values)
    element, given = library.types[format.name], values.astype(np.float32)

    def quantize() -> bytes:
        data, weights = np.empty(format.row_size(given.size), np.uint8), np.ones(ROW, np.float32)
        addresses = (given.ctypes.data, data.ctypes.data)
        rows = given.size // ROW
        library.ggml_quantize_chunk(element.number, *addresses, 0, rows, ROW, weights.ctypes.data)
        return data.tobytes()

    # Some quantizers take seconds to build their tables.
    build = repr((library.folder, (library.folder / LIBRARY).stat().st_mtime_ns, element))
    data = np.frombuffer(cached_bytes("blocks", digest(build, given.tobytes()), quantize), np.uint8)
    decoded = np.empty_like(given)
    DECODER(traits(library, element).to_float)(data.ctypes.data, decoded.ctypes.data, given.size)
    return data, decoded.astype(np.float64)
