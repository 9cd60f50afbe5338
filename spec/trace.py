"""The trace: what a dispatcher does for an op, as events under conditions.

A symbolic trace covers a whole domain, and a concrete one a single run. Steps happen in order,
and a run ends at the first event that `stops` it. Conditions say nothing about earlier stops:
values after one are arbitrary.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar

from attrs import field, frozen

from kernspec.spec.formats import BlockFormat, Meaning
from kernspec.spec.terms import Bool, Int, all_of, negate

Triple = tuple[Int, Int, Int]


class Location(NamedTuple):
    file: str
    line: int
    function: str  # with its template arguments

    @property
    def site(self) -> Location:
        """The same place in every instance of a template."""
        return Location(self.file, self.line, without_template_arguments(self.function))


def without_template_arguments(name: str) -> str:
    return name if name.startswith("operator") else name.partition("<")[0]


@frozen(eq=False)
class Event:
    @property
    def stops(self) -> Bool:
        return False


@frozen(eq=False)
class Stop(Event):
    @property
    def stops(self) -> Bool:
        return True


@frozen(eq=False)
class Excluded(Stop):
    """The input is not one that rules speak of: it is invalid, or the target refuses it."""

    reason: str
    telling: bool = False  # it says much of which values a parameter can have


@frozen(eq=False)
class Unfinished(Stop):
    """A summarised loop goes round again: what follows is about its last iteration only.
    A concrete run ends so if it has too many events."""


@frozen(eq=False)
class Gap(Stop):
    """Something that is not understood. If an input can get here, nothing is proved."""

    reason: str


@frozen(eq=False)
class Unseen(Event):
    """Events of some kinds may be missing here, so a rule that needs them is unknown."""

    kinds: tuple[type[Event], ...]
    reason: str


@frozen(eq=False)
class Abort(Stop):
    cause: str  # "aborts", "calls a null pointer", "divides by zero" or "makes an invalid access"


@frozen(eq=False)
class Overflow(Stop):
    """Signed arithmetic leaves its type."""


@frozen(eq=False)
class Buffer:
    kind: Literal["output", "scratch"]
    size: Int  # bytes reserved, and 0 once it is freed
    result: Int = 0  # leading bytes that hold the op's result


@frozen(eq=False)
class Reserve(Event):
    buffer: Buffer


@frozen(eq=False)
class Access(Event):
    """Device work touches the bytes of a buffer from `start` up to `end`."""

    buffer: Buffer
    start: Int
    end: Int
    what: str

    @property
    def inside(self) -> Bool:
        return all_of([self.start >= 0, self.end <= self.buffer.size])

    @property
    def stops(self) -> Bool:
        return negate(self.inside)


@frozen(eq=False)
class Conversion(Event):
    """An operand is copied to f16."""

    operand: str
    quantized: Bool


@frozen(eq=False)
class Handover(Event):
    """A kernel reads what another has written, or what the caller has given."""

    buffer: str
    written: BlockFormat | None  # None if nothing has been
    read: BlockFormat
    written_stride: Int  # bytes from row to row
    read_stride: Int
    relies_on: tuple[tuple[Bool, Meaning], ...]  # when the reader takes a field to mean that


@frozen(eq=False)
class Kernel:
    name: str  # with its template arguments
    family: str = ""  # "vec" for attention kernels that decode K and V in registers
    head_size: Int = 0  # of a "vec" instance, as are the types that it decodes
    types: tuple[Int, ...] = ()


@frozen(eq=False)
class Limit:
    name: str
    value: Int
    least: Int
    most: Int

    @property
    def holds(self) -> Bool:
        return all_of([self.least <= self.value, self.value <= self.most])


@frozen(eq=False)
class Launch(Event):
    kernel: Kernel
    grid: Triple
    block: Triple
    shared: Int  # bytes of dynamic shared memory
    limits: tuple[Limit, ...]
    types: tuple[Int, ...] = ()  # of K and V as a "vec" kernel is given them, after any conversion
    most_shared: Int = 0  # bytes of dynamic and static shared memory together

    @property
    def stops(self) -> Bool:
        return negate(all_of(limit.holds for limit in self.limits))


@frozen(eq=False)
class Entry(Event):
    """A launch meets the limits that the kernel was compiled with."""

    kernel: Kernel
    limits: tuple[Limit, ...]

    @property
    def stops(self) -> Bool:
        return negate(all_of(limit.holds for limit in self.limits))


@frozen(eq=False)
class Stub(Stop):
    """A kernel traps, or does nothing at all, on the architecture that it was compiled for."""

    kernel: Kernel


@frozen(eq=False)
class Footprint(Event):
    """What threads do. Only a concrete trace has such events."""

    kernel: Kernel


@frozen(eq=False)
class Sampled(Event):
    """A concrete run has left out some threads, or work that is no kernel of the target's."""


@frozen(eq=False)
class Stray(Footprint):
    """A thread touches bytes that lie outside the buffer which its address is derived from."""

    thread: str  # with its block, in words
    writes: bool
    buffer: str
    is_operand: bool
    start: int
    end: int
    size: int  # of the buffer
    within: str  # the line that does it, if that is not the kernel's own


@frozen(eq=False)
class WrongIndex(Footprint):
    where: str  # a thread, or a line of the host's
    how: str


@frozen(eq=False)
class Unread(Footprint):
    """No block that has a part in an output reads these bytes of a row that it depends on."""

    output: tuple[int, ...]  # empty if no block at all reads them
    operand: str
    row: tuple[int, ...]
    first: range  # of bytes in the row
    missing: int  # bytes in all
    row_size: int
    caller: str  # the kernel's own line, for a read of that row


@frozen(eq=False)
class Unwritten(Footprint):
    output: tuple[int, ...]
    missing: int  # bytes of the result


@frozen(eq=False)
class Misread(Footprint):
    """Bytes that hold one kind of number are used as another, or as another part of one."""

    reader: str  # a thread with its block, or the op's caller
    buffer: str
    place: range | None  # of the bytes; none in static shared memory
    read: str
    written: str
    writer: str  # a source line, or the op's caller


@frozen(eq=False)
class Mispaired(Footprint):
    """An output draws on values of `stored` at whose places in a row `given` is zero."""

    output: tuple[int, ...]
    stored: str
    given: str
    places: range


@frozen(eq=False)
class SharedMemoryRequest(Event):
    """A kernel opts in to more shared memory."""

    limit: Limit

    @property
    def stops(self) -> Bool:
        return negate(self.limit.holds)


@frozen(eq=False)
class OccupancyQuery(Event):
    """From here on, launches may depend on how many blocks fit a multiprocessor."""


@frozen(eq=False)
class NoInstance(Event):
    """VEC was selected, and dispatch gives up or returns before it launches a kernel."""


@frozen(eq=False)
class Dispatch(Event):
    """The target has said that it supports the input, and is asked to run it."""


class Step(NamedTuple):
    when: Bool  # given that the frame is entered
    at: Location | None
    what: Event | Frame


@frozen(eq=False)
class Frame:
    """One call. Calls that do the same thing share a frame, so frames form a graph."""

    function: str
    steps: tuple[Step, ...]


SomeEvent = TypeVar("SomeEvent", bound=Event)


@frozen(eq=False)
class Trace:
    root: Frame
    inputs: Mapping[str, Int]  # the op's parameters and the device's
    constants: Mapping[str, int] = field(factory=dict)  # read from the target

    @cached_property
    def frames(self) -> list[Frame]:
        """Every frame once, callees before their callers."""
        ordered: dict[Frame, None] = {}

        def visit(frame: Frame) -> None:
            for step in frame.steps:
                if isinstance(step.what, Frame) and step.what not in ordered:
                    visit(step.what)
            ordered[frame] = None

        visit(self.root)
        return list(ordered)

    @cached_property
    def places(self) -> dict[Event, list[tuple[Frame, int]]]:
        """For each event, the frames that it occurs in, and its position among their steps."""
        found: dict[Event, list[tuple[Frame, int]]] = {}
        for frame in self.frames:
            for position, step in enumerate(frame.steps):
                if isinstance(step.what, Event):
                    found.setdefault(step.what, []).append((frame, position))
        return found

    def events(self, kind: type[SomeEvent]) -> Iterator[SomeEvent]:
        return (event for event in self.places if isinstance(event, kind))
