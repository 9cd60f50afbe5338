"""The arrays that the kernels accept: NumPy's, CuPy's, PyTorch's, and any others through DLPack."""

import sys
from math import gcd
from typing import Any, NamedTuple

import numpy as np
from attrs import field, frozen

from kernspec.impl.dispatch.interface import WIDEST_LOAD, Operand
from kernspec.spec.errors import InputError
from kernspec.spec.formats import BF16, F16, F32, I32, BlockFormat, format_named

Tensor = Any  # of any of those libraries
CPU = -1  # in place of a GPU's index
DLPACK_CPU = 1
PLAIN = {"float32": F32, "float16": F16, "bfloat16": BF16, "int32": I32}


def as_format(format: str | BlockFormat) -> BlockFormat:
    return format if isinstance(format, BlockFormat) else format_named(format)


@frozen(eq=False)
class Quantized:
    """Rows of blocks, as bytes: `data` is uint8, and its last axis holds whole blocks."""

    data: Tensor
    format: BlockFormat = field(converter=as_format)

    @property
    def shape(self) -> tuple[int, ...]:
        """In values."""
        *outer, size = self.data.shape
        return (*outer, size // self.format.size * self.format.values)

    def __getitem__(self, index: Any) -> "Quantized":
        """Indexes the axes before the last, as the array's own library does."""
        parts = index if isinstance(index, tuple) else (index,)
        if any(part is ... for part in parts):
            raise InputError("index: a quantized tensor takes no ellipsis, as its rows stay whole")
        if sum(part is not None for part in parts) >= len(self.data.shape):
            raise InputError("index: the last axis of a quantized tensor cannot be indexed")
        return Quantized(self.data[index], self.format)


class Layout(NamedTuple):
    """All that dispatch may depend on. It is quick to make and to hash, and not yet checked."""

    device: int
    dtype: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in the library's own unit
    misalignment: int
    library: "Library"
    format: BlockFormat | None

    def operand(self, name: str) -> Operand:
        dtype = str(self.dtype).removeprefix("torch.")
        format = self.format or PLAIN.get(dtype)
        if format is None:
            raise InputError(f"{name}: is {dtype}, and must be Quantized or {' or '.join(PLAIN)}")
        if self.format and dtype != "uint8":
            raise InputError(f"{name}: holds {dtype}, but the data of a Quantized must be uint8")
        if not self.shape or 0 in self.shape:
            raise InputError(f"{name}: has shape {tuple(self.shape)}, which holds no row")
        item = self.dtype.itemsize
        unit = item if self.library.strides_count_items else 1
        pairs = zip(self.shape, self.strides, strict=True)
        *strides, innermost = (stride * unit if length > 1 else 0 for length, stride in pairs)
        *outer, items = self.shape
        if innermost not in (0 if items == 1 else item, item) or min(strides, default=0) < 0:
            raise InputError(
                f"{name}: has strides {(*strides, innermost)} in bytes, but its last axis must be "
                "contiguous, and no stride negative"
            )
        blocks, spare = divmod(items * item, format.size)
        if spare:
            raise InputError(
                f"{name}: has rows of {items} bytes, but a {format} block takes {format.size}"
            )
        alignment = gcd(WIDEST_LOAD, self.misalignment, *strides)
        if alignment < format.alignment:
            raise InputError(f"{name}: has rows that are not aligned to {format.alignment} bytes")
        return Operand(format, (*outer, blocks * format.values), tuple(strides), alignment)


class Library:
    """NumPy, and what the others have in common with it."""

    strides_count_items = False

    def describe(self, array: Tensor, format: BlockFormat | None) -> tuple[int, Layout]:
        """Its address and its layout."""
        address = array.ctypes.data
        facts = (array.dtype, array.shape, array.strides, address % WIDEST_LOAD)
        return address, Layout(CPU, *facts, self, format)

    def empty(self, shape: tuple[int, ...], dtype: str, device: int) -> tuple[Tensor, int]:
        array = np.empty(shape, dtype)
        return array, array.ctypes.data

    def stream(self, device: int) -> int:
        return 0

    def scratch(self, size: int, stream: int) -> tuple[object, int]:
        return self.empty((size,), "uint8", CPU)


class CuPy(Library):
    def __init__(self) -> None:
        from kernspec.impl.runners.gpu import pooled

        self._cupy, self._pooled = sys.modules["cupy"], pooled

    def describe(self, array: Tensor, format: BlockFormat | None) -> tuple[int, Layout]:
        memory = array.data
        facts = (array.dtype, array.shape, array.strides, memory.ptr % WIDEST_LOAD)
        return memory.ptr, Layout(memory.device_id, *facts, self, format)

    def empty(self, shape: tuple[int, ...], dtype: str, device: int) -> tuple[Tensor, int]:
        array = self._cupy.ndarray(shape, dtype)
        return array, array.data.ptr

    def stream(self, device: int) -> int:
        stream: int = self._cupy.cuda.get_current_stream(device).ptr
        return stream

    def scratch(self, size: int, stream: int) -> tuple[object, int]:
        return self._pooled(size, stream)


class Torch(Library):
    """Apart from DLPack, so that its own current stream and its graphs' memory pools are used."""

    strides_count_items = True

    def __init__(self) -> None:
        self._torch = sys.modules["torch"]

    def describe(self, array: Tensor, format: BlockFormat | None) -> tuple[int, Layout]:
        if not (array.is_cuda or array.is_cpu):
            raise TypeError(f"it is on {array.device}")
        address = array.data_ptr()
        facts = (array.dtype, array.shape, array.stride(), address % WIDEST_LOAD)
        return address, Layout(array.get_device(), *facts, self, format)

    def empty(self, shape: tuple[int, ...], dtype: str, device: int) -> tuple[Tensor, int]:
        place = "cpu" if device == CPU else device
        array = self._torch.empty(shape, dtype=getattr(self._torch, dtype), device=place)
        return array, array.data_ptr()

    def stream(self, device: int) -> int:
        stream: int = self._torch.cuda.current_stream(device).cuda_stream
        return stream

    def scratch(self, size: int, stream: int) -> tuple[object, int]:
        return self.empty((size,), "uint8", self._torch.cuda.current_device())


_LIBRARIES = {("numpy", "ndarray"): Library, ("cupy", "ndarray"): CuPy, ("torch", "Tensor"): Torch}
_by_type: dict[type, Library] = {}


def inspect(name: str, tensor: Tensor, borrowed: list[Tensor]) -> tuple[int, Layout]:
    """Its address and layout. A view that had to be made joins `borrowed`, to stay alive."""
    array, format = (tensor.data, tensor.format) if type(tensor) is Quantized else (tensor, None)
    try:
        library = _by_type.get(type(array)) or _library_of(array)
        if library is None:
            borrowed.append(_through_dlpack(array))
            return inspect(name, Quantized(borrowed[-1], format) if format else borrowed[-1], [])
        return library.describe(array, format)
    except (TypeError, BufferError, RuntimeError) as error:
        raise InputError(f"{name}: cannot be used as an array: {error}") from error


def _library_of(array: Tensor) -> Library | None:
    for (module, name), library in _LIBRARIES.items():
        if module in sys.modules and isinstance(array, getattr(sys.modules[module], name)):
            return _by_type.setdefault(type(array), library())
    return None


def _through_dlpack(array: Tensor) -> Tensor:
    if not hasattr(array, "__dlpack_device__"):
        raise TypeError(f"a {type(array).__name__} does not support DLPack")
    if array.__dlpack_device__()[0] == DLPACK_CPU:
        return np.from_dlpack(array)
    import cupy

    return cupy.from_dlpack(array)
