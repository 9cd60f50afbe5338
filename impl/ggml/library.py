"""A built ggml and its backends. A process can hold only one, as builds share their sonames."""

import ctypes
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from kernspec.impl.ggml.headers import Headers
from kernspec.spec.errors import InputError, known
from kernspec.spec.ops.vocabulary import ElementType

LIBRARY = "libggml.so"
PROBE_SHAPE = (2, 3, 5, 7)


class Library:
    """Each function of ggml is an attribute, typed as its header declares it.

    `folder` holds the shared libraries, or is a build or an installation with them in bin or lib.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        root = Path(folder).resolve()
        places = (root / each for each in ("", "bin", "lib", "lib64", "src"))
        found = next((each for each in places if (each / LIBRARY).is_file()), None)
        if found is None:
            raise InputError(f"{folder} holds no {LIBRARY}: is ggml built with BUILD_SHARED_LIBS?")
        self.folder, self.headers = found, Headers(found)
        try:
            self.code = ctypes.CDLL(str(found / LIBRARY))
        except OSError as error:
            raise InputError(f"cannot load {found / LIBRARY}: {error}") from error
        self.tensor_struct = self.headers.struct("ggml_tensor")
        self.success = self.headers.enumeration("ggml_status")["GGML_STATUS_SUCCESS"]
        self.compare_with_headers()
        if not self.ggml_backend_dev_count():  # built with GGML_BACKEND_DL
            for place in (found, found.parent / "bin"):
                self.ggml_backend_load_all_from_path(os.fsencode(place))

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if not name.startswith("ggml_"):
            raise AttributeError(name)
        if not self.has(name):
            raise InputError(f"the ggml in {self.folder} has no {name}")
        function = self.code[name]
        function.restype, function.argtypes = self.headers.prototype(name)
        setattr(self, name, function)
        return function

    def has(self, function: str) -> bool:
        return hasattr(self.code, function)

    def new_context(self, size: int) -> int:
        """For `size` bytes of descriptions of tensors and graphs, and none of their data."""
        parameters = self.headers.struct("ggml_init_params")(mem_size=size, no_alloc=True)
        return int(self.ggml_init(parameters))

    def fields(self, tensor: int) -> Any:
        return self.tensor_struct.from_address(tensor)

    def compare_with_headers(self) -> None:
        """Reads a tensor that the library made: a struct of another version would be corrupted."""
        context = self.new_context(8 * max(self.ggml_tensor_overhead(), 1024))
        f32 = self.headers.enumeration("ggml_type")["GGML_TYPE_F32"]
        source = self.ggml_new_tensor_4d(context, f32, *PROBE_SHAPE)
        view = self.fields(self.ggml_set_name(self.ggml_view_1d(context, source, 1, 8), b"probe"))
        operations = self.headers.enumeration("ggml_op")
        agreed = (
            tuple(self.fields(source).ne) == PROBE_SHAPE
            and (view.name, view.view_src, view.view_offs) == (b"probe", source, 8)
            and view.op == operations["GGML_OP_VIEW"]
            and self.ggml_op_name(operations["GGML_OP_FLASH_ATTN_EXT"]) == b"FLASH_ATTN_EXT"
        )
        self.ggml_free(context)
        if not agreed:
            raise InputError(
                f"the ggml in {self.folder} was not built from the headers in {self.headers.folder}"
            )

    @cached_property
    def types(self) -> dict[str, ElementType]:
        """By the names that the library gives them."""
        numbers = self.headers.enumeration("ggml_type")
        count = numbers["GGML_TYPE_COUNT"]
        found = (
            ElementType(
                self.ggml_type_name(number).decode(),
                number,
                self.ggml_blck_size(number),
                self.ggml_type_size(number),
                self.ggml_is_quantized(number),
            )
            for number in numbers.values()
            if number < count and self.ggml_blck_size(number) > 0
        )
        return {each.name: each for each in found}

    @cached_property
    def precisions(self) -> dict[str, int]:
        values = self.headers.enumeration("ggml_prec")
        named = {name.removeprefix("GGML_PREC_").lower(): value for name, value in values.items()}
        return {"def": 0, **named}  # as test-backend-ops prints it

    @cached_property
    def devices(self) -> dict[str, int]:
        """By name, as in CUDA0, ROCm0, Vulkan0 and CPU."""
        handles = map(self.ggml_backend_dev_get, range(self.ggml_backend_dev_count()))
        return {self.ggml_backend_dev_name(each).decode(): each for each in handles}

    @property
    def version(self) -> str:
        names = filter(self.has, ("ggml_version", "ggml_commit"))
        return " ".join(getattr(self, name)().decode() for name in names)


class Backend:
    """One device of a library, with its own stream and pool."""

    def __init__(self, library: Library, device: str) -> None:
        self.library, self.device = library, known("ggml device", device, library.devices)
        self.handle = library.ggml_backend_dev_init(library.devices[device], None)
        if not self.handle:
            raise InputError(f"ggml cannot start its device {device}")
        self.buffer_type = library.ggml_backend_get_default_buffer_type(self.handle)

    def use_threads(self, count: int) -> None:
        """For a backend that has threads."""
        registry = self.library.ggml_backend_dev_backend_reg(self.library.devices[self.device])
        name = b"ggml_backend_set_n_threads"
        if address := self.library.ggml_backend_reg_get_proc_address(registry, name):
            ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int)(address)(self.handle, count)

    def synchronize(self) -> None:
        self.library.ggml_backend_synchronize(self.handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.library.ggml_backend_free(self.handle)
