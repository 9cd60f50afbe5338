"""What a dispatcher is given, and what it answers.

A dispatcher is a pure function from a `Device`, `Operand`s and plain options to a `Plan`. It
refuses by raising `InputError`. The prover calls it with symbolic integers, so sizes meet only
+ - * // %, comparisons, `min` and `max`, and nothing here validates or hashes them.
"""

from collections.abc import Mapping

from attrs import field, frozen

from kernspec.spec.architectures import Architecture
from kernspec.spec.formats import BlockFormat, Meaning

OUTPUT = "out"  # the buffer that holds the result
WIDEST_LOAD = 16  # bytes
SCRATCH_ALIGNMENT = WIDEST_LOAD

Triple = tuple[int, int, int]


@frozen
class Device:
    architecture: Architecture
    multiprocessors: int


@frozen
class Operand:
    """Rows of whole blocks. Axes are in NumPy's order, and the last one is dense."""

    format: BlockFormat
    shape: tuple[int, ...]  # in values, each at least 1
    strides: tuple[int, ...]  # in bytes, not negative, for every axis but the last
    # A power of two, from the format's own alignment up to WIDEST_LOAD, that divides the address
    # of the first row and every stride. An axis of length 1 has stride 0.
    alignment: int

    @property
    def row_size(self) -> int:
        return self.format.row_size(self.shape[-1])

    @property
    def extent(self) -> int:
        """Bytes from the start of the first row to the end of the last."""
        steps = zip(self.shape[:-1], self.strides, strict=True)
        return sum((length - 1) * stride for length, stride in steps) + self.row_size


@frozen
class Pointer:
    """A buffer is `OUTPUT`, a key of `Plan.scratch`, or an operand by its parameter's name."""

    buffer: str | None  # None for a null pointer
    offset: int = 0  # bytes


@frozen
class Int32:
    value: int


@frozen
class Int64:
    value: int


@frozen
class Float32:
    value: float


Argument = Pointer | Int32 | Int64 | Float32
NULL = Pointer(None)


@frozen
class Kernel:
    """An instance of a `__global__` template, in namespace kernspec, that takes one struct.

    With a `source`, it is an ordinary CUDA kernel of that text, which takes its arguments in turn.
    """

    file: str  # in the folder of kernels
    function: str
    template: tuple[int | bool | BlockFormat, ...]  # never symbolic
    warp_size: (
        int  # 32 on NVIDIA, 64 on GCN and CDNA, 32 on RDNA, or 64 too from RDNA3 on; 0 for any
    )
    most_threads: int  # its launch bounds
    family: str = ""  # of an attention kernel: "vec", "mma" or "tile"
    head_size: int = 0  # of an attention kernel, as are the formats of K and V that it decodes
    formats: tuple[BlockFormat, ...] = ()
    source: str = field(default="", repr=False)

    @property
    def name(self) -> str:
        words = (str(each).lower() if type(each) is bool else str(each) for each in self.template)
        return f"{self.function}<{', '.join(words)}>" if self.template else self.function


@frozen
class Region:
    """The bytes of a buffer from `start` up to `end`, and what the kernel takes them to hold."""

    buffer: str
    start: int
    end: int
    format: BlockFormat
    row_stride: int = 0  # bytes, where producer and consumer must agree on one
    copy_of: str = ""  # the operand that this is a conversion of, if any
    relies_on: tuple[Meaning, ...] = ()  # what a reader's arithmetic takes the fields to mean


@frozen
class Launch:
    kernel: Kernel
    grid: Triple
    block: Triple
    shared: int  # bytes of dynamic shared memory
    arguments: Mapping[str, Argument]  # the members of the kernel's struct, by name and in order
    reads: tuple[Region, ...] = ()  # all that it reads of scratch and output; operands may be named
    writes: tuple[Region, ...] = ()
    # From sm_90 on, it may start while the launch before it runs. The kernel must then call
    # `wait_for_previous_launch` before it writes anything, or reads what that launch may write.
    early: bool = False


@frozen
class Plan:
    """Launches run in order on one stream. Scratch starts with arbitrary contents."""

    route: str  # for people and for coverage, such as "mma"
    output: Operand  # what `OUTPUT` must be
    launches: tuple[Launch, ...]
    scratch: Mapping[str, int] = field(factory=dict)  # bytes, each at SCRATCH_ALIGNMENT


def dense(format: BlockFormat, *shape: int) -> Operand:
    """Rows with no gaps. Its alignment is the least that any such tensor has."""
    strides: tuple[int, ...] = ()
    stride = format.row_size(shape[-1])
    for length in reversed(shape[:-1]):
        strides = (stride, *strides)
        stride = stride * length
    return Operand(format, shape, strides, format.alignment)


def divide_up(count: int, size: int) -> int:
    return (count + size - 1) // size


def round_up(count: int, size: int) -> int:
    return divide_up(count, size) * size
