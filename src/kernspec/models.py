"""A model's attention, from the header of its GGUF file. No tensor is read."""

import os
import struct
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from kernspec.spec.errors import InputError
from kernspec.spec.formats import CACHE_FORMATS

ATTENTION = "FLASH_ATTN_EXT"
CACHE_TYPES = (*(each.name for each in CACHE_FORMATS), "iq4_nl", "f32")
CACHE_STEP = 256  # keys, to which llama.cpp pads its cache
QUERIES = (1, 512)  # decoding, and a batch of a prompt
NUMBERS = dict(zip((*range(8), 10, 11, 12), "BbHhIif?Qqd", strict=True))  # by GGUF's type
STRING, ARRAY = 8, 9
LONGEST_KEPT = 4096  # entries of an array, and bytes of a string; longer ones are skipped


class Geometry(NamedTuple):
    hsk: int
    hsv: int
    nh: int
    gqa: int
    v_is_view_of_k: int = 0


class Model(NamedTuple):
    name: str
    geometries: tuple[Geometry, ...]  # of its layers
    context: int
    softcap: float

    @property
    def condition(self) -> str:
        """As for `--where`. Sinks are tensors, so the header does not rule them out."""
        layers = (
            " and ".join(f"{n} == {x}" for n, x in g._asdict().items()) for g in self.geometries
        )
        capped = "logit_softcap > 0" if self.softcap else "logit_softcap == 0"
        return f"({' or '.join(f'({each})' for each in layers)}) and {capped}"

    def cases(self, types: Mapping[str, int], context: int | None) -> Iterator[str]:
        """`types` has the values in a block of each. llama.cpp takes only whole blocks."""
        keys = -(-(context or self.context) // CACHE_STEP) * CACHE_STEP
        names = [each for each in CACHE_TYPES if each in types]
        for shape, name, queries in product(self.geometries, names, QUERIES):
            if not (shape.hsk % types[name] or shape.hsv % types[name]):
                yield (
                    f"{ATTENTION}(hsk={shape.hsk},hsv={shape.hsv},nh={shape.nh},"
                    f"nr23=[{shape.gqa},1],kv={keys},nb={queries},type_KV={name},"
                    f"logit_softcap={self.softcap:g},v_is_view_of_k={shape.v_is_view_of_k})"
                )


class Reader:
    """The gguf package reads a vocabulary entry by entry into arrays, which takes seconds, and
    needs the tensors to be there."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.size = file, os.fstat(file.fileno()).st_size

    def take(self, size: int) -> bytes:
        if self.file.tell() + size > self.size:
            raise EOFError
        if size <= LONGEST_KEPT * 8:
            return self.file.read(size)
        self.file.seek(size, os.SEEK_CUR)
        return b""

    def number(self, code: str) -> Any:
        return struct.unpack(f"<{code}", self.take(struct.calcsize(f"<{code}")))[0]

    def value(self, kind: int) -> Any:
        if kind == STRING:
            return self.take(self.number("Q")).decode(errors="replace")
        if kind != ARRAY:
            return self.number(NUMBERS[kind])
        kind, count = self.number("I"), self.number("Q")
        if kind in NUMBERS:
            data = self.take(count * struct.calcsize(f"<{NUMBERS[kind]}"))
            return [each for (each,) in struct.iter_unpack(f"<{NUMBERS[kind]}", data)]
        for _ in range(count):
            self.value(kind)
        return []


def read_header(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise InputError(f"{path} is not a GGUF file")
            reader = Reader(file)
            if (version := reader.number("I")) not in (2, 3):
                raise InputError(f"{path} is big-endian, or of GGUF version {version}: use 2 or 3")
            _tensors, count = reader.number("Q"), reader.number("Q")
            return {reader.value(STRING): reader.value(reader.number("I")) for _ in range(count)}
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except EOFError:
        raise InputError(f"{path} ends inside its header: is it fully downloaded?") from None
    except (KeyError, RecursionError):
        raise InputError(f"{path} has a damaged header") from None


def read_model(file: str | os.PathLike[str]) -> Model:
    header = read_header(path := Path(file))
    if header.get("split.no"):
        raise InputError(f"{path} is a later part of a model: name the first")

    def by_layer(key: str) -> list[int]:
        value = header.get(f"{header.get('general.architecture')}.{key}", [])
        values = value if isinstance(value, list) else [value]
        if not all(isinstance(each, int) and each >= 0 for each in values):
            raise InputError(f"{path} has a damaged header: its {key} is no count")
        return values

    heads = by_layer("attention.head_count")
    shared, width = by_layer("attention.head_count_kv") or heads, by_layer("embedding_length")
    geometries = []
    for layer in range(max(len(heads), len(shared)) if heads and width else 0):
        own, nh = heads[layer % len(heads)], shared[layer % len(shared)]
        for suffix in ("", "_swa") if own and nh else ():
            hsk, hsv = (
                (
                    by_layer(f"attention.{x}_length{suffix}")
                    or by_layer(f"attention.{x}_length")
                    or [width[0] // own]
                )[0]
                for x in ("key", "value")
            )
            # With latent attention, llama.cpp keeps one row for both.
            is_latent = bool(by_layer("attention.key_length_mla"))
            geometries.append(Geometry(hsk, hsv, nh, max(own // nh, 1), int(is_latent)))
    if not geometries:
        raise InputError(f"{path} describes no model with attention heads")
    softcap = header.get(f"{header.get('general.architecture')}.attn_logit_softcapping", 0.0)
    name, context = str(header.get("general.name", path.name)), by_layer("context_length")
    cap = softcap if isinstance(softcap, float) and softcap > 0 else 0.0
    return Model(name, tuple(dict.fromkeys(geometries)), context[0] if context else 4096, cap)
