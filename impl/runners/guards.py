"""Host memory that borders a page which faults."""

import ctypes
import mmap
from abc import ABC, abstractmethod

import numpy as np

from kernspec.spec.arrays import Array

POISON = 0xFF  # as every byte of an f16, bf16 or f32, a NaN


def start_in(room: int, size: int, alignment: int, at_start: bool) -> int:
    return 0 if at_start else (room - size) // alignment * alignment


def guarded_bytes(size: int, alignment: int = 16, *, at_start: bool = False) -> Array:
    """Poisoned bytes that end as near a guard page as alignment allows, or start at one."""
    page = mmap.PAGESIZE
    usable = -(-size // page) * page
    pages = np.frombuffer(mmap.mmap(-1, usable + 2 * page, mmap.MAP_PRIVATE), np.uint8)
    pages[page : page + usable] = POISON
    for guard in (0, page + usable):
        if _LIBC.mprotect(ctypes.c_void_p(pages.ctypes.data + guard), ctypes.c_size_t(page), 0):
            raise OSError(ctypes.get_errno(), "cannot protect a guard page")
    start = page + start_in(usable, size, alignment, at_start)
    return pages[start : start + size]


def guarded(array: Array, alignment: int = 16, *, at_start: bool = False) -> Array:
    """A dense copy in `guarded_bytes`."""
    data = guarded_bytes(array.nbytes, alignment, at_start=at_start)
    copy = data.view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


class Guarded(ABC):
    """Gives blocks that border a hole. They serve again after `reset`, since mapping is slow."""

    granule = mmap.PAGESIZE

    def __init__(self) -> None:
        self.rooms: dict[int, list[int]] = {}  # addresses, by size
        self.used: dict[int, int] = {}

    @abstractmethod
    def mapped(self, size: int) -> int: ...

    @abstractmethod
    def fill(self, address: int, size: int, data: Array | None) -> None: ...

    def reset(self) -> None:
        self.used.clear()

    def allocate(self, size: int, alignment: int, at_start: bool, data: Array | None = None) -> int:
        """Poisoned, unless there is data."""
        room = max(self.granule, 1 << (size + alignment).bit_length())
        rooms, turn = self.rooms.setdefault(room, []), self.used.get(room, 0)
        if turn == len(rooms):
            rooms.append(self.mapped(room))
        self.used[room] = turn + 1
        address = rooms[turn] + start_in(room, size, alignment, at_start)
        self.fill(address, size, data)
        return address


class Host(Guarded):
    def __init__(self) -> None:
        super().__init__()
        self.kept: list[Array] = []

    def mapped(self, size: int) -> int:
        self.kept.append(guarded_bytes(size))
        return int(self.kept[-1].ctypes.data)

    def fill(self, address: int, size: int, data: Array | None) -> None:
        self.read(address, size)[:] = POISON if data is None else data

    def synchronize(self) -> None:
        return None

    def read(self, address: int, size: int) -> Array:
        return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))


_LIBC = ctypes.CDLL(None, use_errno=True)
