"""Ops on a ggml backend. Shapes and strides are in NumPy's order, which is ggml's reversed.

ggml ends the process when it is given operands that do not fit together, or when a kernel faults.
Whoever must survive that runs this in a child.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NewType, Self

import numpy as np
from numpy.typing import NDArray

from kernspec.impl.ggml.library import Backend
from kernspec.spec.errors import InputError, known

Tensor = NewType("Tensor", int)  # the address of a ggml_tensor
Allocate = Callable[[int], int]  # from a size in bytes to an address that the backend can use
DIMENSIONS = 4


def in_ggml_order(shape: Sequence[int]) -> list[int]:
    if not 1 <= len(shape) <= DIMENSIONS or min(shape) < 1:
        raise InputError(f"ggml has no tensor of shape {tuple(shape)}")
    return [*reversed(shape), *[1] * (DIMENSIONS - len(shape))]


class Graph:
    """Declare tensors and ops, `prepare` the results, and then `write`, `launch` and `read`.

    With `allocate`, tensors lie in the caller's memory, in blocks of exactly the size that ggml
    asks for. That suits backends whose addresses are plain pointers: CPU, CUDA and HIP. Without
    it they lie in buffers of the backend's, of any kind.
    """

    def __init__(self, backend: Backend, allocate: Allocate | None = None, tensors: int = 64):
        self.backend, self.ggml, self.allocate = backend, backend.library, allocate
        ggml = self.ggml
        size = tensors * ggml.ggml_tensor_overhead()
        self.context = ggml.new_context(size + ggml.ggml_graph_overhead_custom(tensors, False))
        self.graph = ggml.ggml_new_graph_custom(self.context, tensors, False)
        self.room = tensors
        self.tensors: list[Tensor] = []
        self.buffers: list[int] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.backend.synchronize()
        for buffer in self.buffers:
            self.ggml.ggml_backend_buffer_free(buffer)
        self.ggml.ggml_free(self.context)

    def made(self, constructor: Callable[..., Any], *arguments: object) -> Tensor:
        if len(self.tensors) == self.room:
            raise InputError(f"this graph has room for only {self.room} tensors")
        self.tensors.append(Tensor(constructor(self.context, *arguments)))
        return self.tensors[-1]

    def tensor(self, type: str, shape: Sequence[int], address: int | None = None) -> Tensor:
        """A dense operand. At an `address`, the caller vouches for `reserved(tensor)` bytes."""
        element = self.ggml.types[known("ggml type", type, self.ggml.types)]
        sizes = in_ggml_order(shape)
        if sizes[0] % element.block:
            raise InputError(f"a row of {sizes[0]} is not a whole number of {type} blocks")
        tensor = self.made(self.ggml.ggml_new_tensor_4d, element.number, *sizes)
        if address is not None:
            self.place(tensor, address)
        return tensor

    def view(
        self, source: Tensor, shape: Sequence[int], strides: Sequence[int], offset: int = 0
    ) -> Tensor:
        """`strides` has the bytes along each axis but the last."""
        steps = [*reversed(strides), *[strides[0] * shape[0]] * (DIMENSIONS - len(shape))]
        return self.made(self.ggml.ggml_view_4d, source, *in_ggml_order(shape), *steps, offset)

    def attention(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        mask: Tensor | None = None,
        sinks: Tensor | None = None,
        rows: Tensor | None = None,
        *,
        scale: float,
        max_bias: float = 0.0,
        softcap: float = 0.0,
        precision: str = "f32",
        most_unmasked: int = 0,
    ) -> Tensor:
        """FLASH_ATTN_EXT. Operands are [sequence, head, row, value], the result has row first."""
        ggml = self.ggml
        numbers = (scale, max_bias, softcap)
        if rows is None:
            result = self.made(ggml.ggml_flash_attn_ext, q, k, v, mask, *numbers)
        else:
            result = self.made(ggml.ggml_flash_attn_ext_rows, q, k, v, mask, rows, *numbers)
        if most_unmasked:
            ggml.ggml_flash_attn_ext_set_n_kv_max(result, most_unmasked)
        if sinks is not None:
            ggml.ggml_flash_attn_ext_add_sinks(result, sinks)
        newer = ggml.has("ggml_prec_set_acc")
        set_precision = ggml.ggml_prec_set_acc if newer else ggml.ggml_flash_attn_ext_set_prec
        set_precision(result, ggml.precisions[known("precision", precision, ggml.precisions)])
        return result

    def product(self, weights: Tensor, activations: Tensor, ids: Tensor | None = None) -> Tensor:
        """MUL_MAT, or with the experts' `ids` MUL_MAT_ID."""
        if ids is None:
            return self.made(self.ggml.ggml_mul_mat, weights, activations)
        return self.made(self.ggml.ggml_mul_mat_id, weights, activations, ids)

    def gated(self, kind: Literal["swiglu", "geglu"], gate: Tensor, up: Tensor) -> Tensor:
        """GLU. A backend fuses it with the two products as it would in a model."""
        return self.made(getattr(self.ggml, f"ggml_{kind}_split"), gate, up)

    def supported(self) -> bool:
        """Whether the backend says that it can run every op so far."""
        supports, handle = self.ggml.ggml_backend_supports_op, self.backend.handle
        return all(supports(handle, each) for each in self.tensors)

    def reserved(self, tensor: Tensor) -> int:
        """Bytes that the backend wants for a tensor, its padding and any scratch included."""
        return int(self.ggml.ggml_backend_buft_get_alloc_size(self.backend.buffer_type, tensor))

    def new_buffer(self, size: int) -> int:
        buffer = self.ggml.ggml_backend_buft_alloc_buffer(self.backend.buffer_type, size)
        if not buffer:
            raise InputError(f"ggml cannot allocate {size} bytes on {self.backend.device}")
        self.buffers.append(buffer)
        return int(buffer)

    def place(self, tensor: Tensor, address: int) -> None:
        """ggml asks a tensor's buffer only what kind of memory it is, so all can share one."""
        fields = self.ggml.fields(tensor)
        fields.buffer = self.buffers[0] if self.buffers else self.new_buffer(1)
        fields.data = address

    def address(self, tensor: Tensor) -> int:
        return int(self.ggml.ggml_get_data(tensor))

    def prepare(self, *results: Tensor) -> None:
        """Gives memory to every tensor that has none, and schedules what the results need."""
        ggml = self.ggml
        for tensor in self.tensors:
            fields = ggml.fields(tensor)
            if fields.buffer:
                continue
            if fields.view_src:
                ggml.ggml_backend_view_init(tensor)
            elif self.allocate:
                self.place(tensor, self.allocate(self.reserved(tensor)))
                ggml.ggml_backend_buffer_init_tensor(fields.buffer, tensor)  # zeroes the padding
            else:
                buffer = self.new_buffer(self.reserved(tensor))
                base = ggml.ggml_backend_buffer_get_base(buffer)
                ggml.ggml_backend_tensor_alloc(buffer, tensor, base)
        for result in results:
            ggml.ggml_build_forward_expand(self.graph, result)

    def write(self, tensor: Tensor, data: NDArray[Any]) -> None:
        """Copies all of a dense tensor's bytes from the host."""
        data, size = np.ascontiguousarray(data), self.ggml.ggml_nbytes(tensor)
        if data.nbytes != size:
            raise InputError(f"a tensor of {size} bytes cannot take {data.nbytes}")
        self.ggml.ggml_backend_tensor_set(tensor, data.ctypes.data, 0, size)

    def launch(self) -> None:
        """Starts the ops on the backend's stream. On a GPU, ggml replays a graph from run three."""
        status = self.ggml.ggml_backend_graph_compute_async(self.backend.handle, self.graph)
        if status != self.ggml.success:
            raise InputError(f"ggml failed: {self.ggml.ggml_status_to_string(status).decode()}")

    def read(self, result: Tensor) -> NDArray[np.float32]:
        """Waits for an op's result, and copies it to the host with all four axes."""
        self.backend.synchronize()
        data = np.empty(tuple(self.ggml.fields(result).ne)[::-1], np.float32)
        self.ggml.ggml_backend_tensor_get(result, data.ctypes.data, 0, data.nbytes)
        return data
