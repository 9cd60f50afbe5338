"""Turns the reports of the runtime model into events: buffers, accesses and launches.

The symbolic executor and native replay both feed it, the one with terms and the other with numbers.
"""

from collections.abc import Iterator
from functools import cache
from typing import Protocol, cast

from kernspec.proofs.cpp.symbolic.integers import unsigned
from kernspec.spec.terms import Bool, Int, both, choose, either, high, negate
from kernspec.spec.terms.arithmetic import linear_form
from kernspec.spec.terms.cases import cases
from kernspec.spec.trace import (
    Abort,
    Access,
    Buffer,
    Dispatch,
    Event,
    Excluded,
    Gap,
    Kernel,
    Launch,
    Limit,
    OccupancyQuery,
    Reserve,
    SharedMemoryRequest,
    Unfinished,
)

# Device buffers lie far apart, so the constant part of an address tells its buffer.
# native/driver.cpp has the same two numbers.
FIRST_REGION = 1 << 60
REGION_SIZE = 1 << 52
FREE, INPUT, OUTPUT, SCRATCH = range(4)
REFUSED = "refused"  # the reason that a harness gives when the target does not support an input
MOST_WORK_ITEMS = (1 << 32) - 1  # along one axis, on HIP

# Equal events are one object, so that a rule looks at each only once.
abort_of, excluded_of, gap_of = cache(Abort), cache(Excluded), cache(Gap)
access_of, buffer_of, launch_of, limit_of = (
    cache(Access),
    cache(Buffer),
    cache(Launch),
    cache(Limit),
)
request_of, reserve_of = cache(SharedMemoryRequest), cache(Reserve)
DISPATCH, OCCUPANCY_QUERY, CUT_SHORT = Dispatch(), OccupancyQuery(), Unfinished()


class Machine(Protocol):
    def emit(self, what: Event, when: Bool = True) -> None: ...

    def recall(self, key: object) -> Int: ...

    def remember(self, key: object, value: Int) -> None: ...


@cache
def regions(pointer: Int) -> list[tuple[Bool, int | None, Int]]:
    """(when, region, offset) for each buffer that it may point into.

    The region is 0 for what is no device address, and None where that cannot be told.
    """
    found: list[tuple[Bool, int | None, Int]] = []
    for when, case in cases(pointer, at_least=FIRST_REGION // 2):
        constant = linear_form(case)[0] % (1 << 63)  # a signed reading of an offset adds multiples
        region = (constant + REGION_SIZE // 2) // REGION_SIZE * REGION_SIZE
        if region >= FIRST_REGION:
            found.append((when, region, case - region))
        else:
            found.append((when, 0 if high(case) < FIRST_REGION // 2 else None, case))
    return found


class Recorder:
    """Each `on_<what>` method takes a report's text and numbers."""

    def __init__(self) -> None:
        self.ignored_variables: set[str] = set()

    def report(self, machine: Machine, what: str, text: str, numbers: tuple[Int, ...]) -> None:
        getattr(self, f"on_{what}")(machine, text, *numbers)

    def kernel(self, name: str) -> Kernel:
        return plain_kernel(name)

    def on_abort(self, machine: Machine, cause: str) -> None:
        machine.emit(abort_of(cause))

    def on_excluded(self, machine: Machine, reason: str) -> None:
        machine.emit(excluded_of(reason, reason == REFUSED))

    def on_gap(self, machine: Machine, reason: str) -> None:
        machine.emit(gap_of(reason))

    def on_ignored_variable(self, machine: Machine, name: str) -> None:
        self.ignored_variables.add(name)

    def on_long(self, machine: Machine, _: str) -> None:
        machine.emit(CUT_SHORT)

    def on_dispatch(self, machine: Machine, _: str) -> None:
        machine.emit(DISPATCH)

    def on_occupancy_query(self, machine: Machine, _: str) -> None:
        machine.emit(OCCUPANCY_QUERY)

    def resolve(self, machine: Machine, pointer: Int) -> Iterator[tuple[Bool, int, Int]]:
        for when, region, offset in regions(pointer):
            if region is None:
                machine.emit(gap_of("a device address whose buffer cannot be told"), when)
            else:
                yield when, region, offset

    def on_input(self, machine: Machine, _: str, pointer: Int) -> None:
        for _when, region, _offset in self.resolve(machine, pointer):
            machine.remember(("kind", region), INPUT)

    def on_writable(self, machine: Machine, _: str, pointer: Int, size: Int) -> None:
        """The one part of an input that may be written: its padding, or a result in place."""
        for when, region, offset in self.resolve(machine, pointer):
            for key, value in (("start", region), offset), (("size", region), unsigned(size, 64)):
                machine.remember(key, choose(when, value, machine.recall(key)))

    def on_output(self, machine: Machine, _: str, pointer: Int, size: Int, result: Int) -> None:
        ((_when, region, start),) = regions(pointer)
        size, result = unsigned(size, 64), unsigned(result, 64)
        for key, value in (("kind", OUTPUT), ("start", start), ("size", size), ("result", result)):
            machine.remember((key, region), value)
        machine.emit(reserve_of(buffer_of("output", size, result)))

    def on_reserve(self, machine: Machine, _: str, region: Int, start: Int, size: Int) -> None:
        # Where it only may be, an address in the older buffer counts as outside what is reserved.
        in_use = (machine.recall(("kind", region)) != FREE) is True
        machine.emit(gap_of("two live device buffers that one variable has held"), in_use)
        for key, value in (("kind", SCRATCH), ("start", start), ("size", unsigned(size, 64))):
            machine.remember((key, region), value)
        machine.emit(reserve_of(buffer_of("scratch", unsigned(size, 64))))

    def on_release(self, machine: Machine, _: str, pointer: Int) -> None:
        for when, region, _offset in self.resolve(machine, pointer):
            for key in (("kind", region), ("size", region)):
                machine.remember(key, choose(when, 0, machine.recall(key)))

    def on_write(self, machine: Machine, what: str, pointer: Int, size: Int) -> None:
        size = unsigned(size, 64)
        for when, region, offset in self.resolve(machine, pointer):
            when, key = both(when, size > 0), ("written", region, offset)
            machine.emit(self.access(machine, region, offset, size, what), when)
            machine.remember(key, choose(when, 1, machine.recall(key)))

    def on_memset(self, machine: Machine, what: str, pointer: Int, size: Int, _byte: Int) -> None:
        self.on_write(machine, what, pointer, size)

    def on_read(self, machine: Machine, what: str, pointer: Int, size: Int) -> None:
        for when, region, offset in self.resolve(machine, pointer):
            event = self.access(machine, region, offset, unsigned(size, 64), what)
            machine.emit(event, both(when, machine.recall(("kind", region)) != INPUT))

    def handed_to_kernel(self, machine: Machine, when: Bool, region: int, offset: Int) -> None:
        """The address must point into what is reserved. If it is the output's own address, all of
        the result must be reserved too."""
        kind, size = machine.recall(("kind", region)), cast(Int, 1)
        at_start = offset == machine.recall(("start", region))
        if (kind == OUTPUT) is True:
            size = choose(at_start, machine.recall(("result", region)), 1)
            good = both(negate(at_start), machine.recall(("written", region, offset)) == 1)
        else:
            good = either(kind == INPUT, both(kind == SCRATCH, at_start))
        if (when := both(when, negate(good))) is not False:
            machine.emit(self.access(machine, region, offset, size, "a kernel's argument"), when)

    def access(self, machine: Machine, region: int, offset: Int, size: Int, what: str) -> Access:
        """Anything but the output counts as scratch, with nothing reserved unless it is live."""
        reserved = machine.recall(("size", region))
        start = offset - machine.recall(("start", region))
        if (machine.recall(("kind", region)) == OUTPUT) is not True:
            return access_of(buffer_of("scratch", reserved), start, start + size, what)
        buffer = buffer_of("output", reserved, machine.recall(("result", region)))
        return access_of(buffer, start, start + size, what)

    def on_shared_memory_request(self, machine: Machine, _: str, kernel: Int, size: Int) -> None:
        most = machine.recall("device.shared_most")
        machine.emit(request_of(limit_of("shared memory", size, 0, most)))
        for when, address in cases(kernel):
            if not isinstance(address, int):
                machine.emit(gap_of("an attribute of a kernel that cannot be told"), when)
            key = ("shared memory, plus 1", address)
            machine.remember(key, choose(when, size + 1, machine.recall(key)))

    def on_configure(self, machine: Machine, _: str, *configuration: Int) -> None:
        for index, value in enumerate(configuration):
            machine.remember(("configuration", index), unsigned(value, 64))

    def on_launch(self, machine: Machine, name: str, stub: Int, *pointers: Int) -> None:
        for pointer in pointers:
            for when, region, offset in self.resolve(machine, pointer):
                if region:
                    self.handed_to_kernel(machine, when, region, offset)
        x, y, z, block_x, block_y, block_z, shared = (
            machine.recall(("configuration", index)) for index in range(7)
        )
        grid, block = (x, y, z), (block_x, block_y, block_z)
        device = tuple(machine.recall(f"device.{fact}") for fact in LIMITING_FACTS)
        granted = machine.recall(("shared memory, plus 1", stub))
        limits = limits_on(grid, block, shared, granted, device)
        usual, most = (machine.recall(f"device.shared_{each}") for each in ("default", "most"))
        most = choose(granted > 0, most, usual)
        kernel = self.kernel(name)
        types = self.decoded_types(machine, kernel, pointers)
        machine.emit(launch_of(kernel, grid, block, shared, limits, types, most))

    def decoded_types(
        self, machine: Machine, kernel: Kernel, pointers: tuple[Int, ...]
    ) -> tuple[Int, ...]:
        return ()


plain_kernel = cache(Kernel)
LIMITING_FACTS = ("hip", "shared_default", "most_threads", "most_grid_yz", "most_block_z")


@cache
def limits_on(
    grid: tuple[Int, ...],
    block: tuple[Int, ...],
    shared: Int,
    granted: Int,
    device: tuple[Int, ...],
) -> tuple[Limit, ...]:
    hip, shared_default, most_threads, most_grid_yz, most_block_z = device
    most_shared = choose(both(hip == 0, granted > 0), granted - 1, shared_default)
    limits = [
        *zip(
            ("grid x", "grid y", "grid z"),
            grid,
            (2**31 - 1, most_grid_yz, most_grid_yz),
            strict=True,
        ),
        ("block z", block[2], most_block_z),
        ("threads a block", block[0] * block[1] * block[2], most_threads),
    ]
    found = [limit_of(name, value, 1, most) for name, value, most in limits]
    found.append(limit_of("shared memory", shared, 0, most_shared))
    if (hip == 0) is not True:
        along_x = choose(hip == 0, 0, grid[0] * block[0])
        found.append(limit_of("threads along x", along_x, 0, MOST_WORK_ITEMS))
    return tuple(found)
