"""Host memory that borders a page which faults."""

import ctypes
import mmap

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


class Host:
    """Gives guarded blocks as `driver.Card` does. They last until `reset`."""

    def __init__(self) -> None:
        self.blocks: list[Array] = []

    def reset(self) -> None:
        self.blocks.clear()

    def allocate(self, size: int, alignment: int, at_start: bool, data: Array | None = None) -> int:
        self.blocks.append(block := guarded_bytes(size, alignment, at_start=at_start))
        if data is not None:
            block[:] = data
        return int(block.ctypes.data)

    def synchronize(self) -> None:
        return None

    def read(self, address: int, size: int) -> Array:
        return np.frombuffer(ctypes.string_at(address, size), np.uint8)


_LIBC = ctypes.CDLL(None, use_errno=True)
