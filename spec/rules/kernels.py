"""Rules for device code."""

from collections.abc import Iterator

from kernspec.spec.rules.dispatch import within
from kernspec.spec.rules.vocabulary import Claim, rule
from kernspec.spec.trace import (
    Entry,
    Footprint,
    Stray,
    Stub,
    Trace,
    Unread,
    Unwritten,
    WrongIndex,
)


@rule("kernel-present", scope="kernel", needs=(Stub,))
def what_is_launched_has_a_body(trace: Trace) -> Iterator[Claim]:
    """The launched kernel has a body for that architecture and build, not a stub or a trap."""
    for entry in trace.events(Entry):
        yield Claim(True, at=entry)
    for stub in trace.events(Stub):
        names = {"kernel": stub.kernel.name}
        yield Claim(False, stub, "launches {kernel}, which has no body for this card", names)


@rule("launch-limits", scope="kernel", needs=(Entry,))
def launches_fit_their_kernels(trace: Trace) -> Iterator[Claim]:
    """A block fits the kernel's launch bounds, and its static shared memory fits the device."""
    for entry in trace.events(Entry):
        for limit in entry.limits:
            yield within(limit, entry, "launches {kernel}", entry.kernel.name)


def stays_inside(stray: Stray) -> Claim:
    return Claim(
        False,
        stray,
        f"{{thread}} {'writes' if stray.writes else 'reads'} bytes {{start}} to {{end}} of "
        f"{stray.buffer}, which has {{size}}{{within}}",
        {name: getattr(stray, name) for name in ("thread", "start", "end", "size")}
        | {"within": stray.within and f", at {stray.within}"},
    )


@rule("reads-in-bounds", scope="kernel", needs=(Footprint,), finding_per="function")
def reads_stay_inside_their_tensors(trace: Trace) -> Iterator[Claim]:
    """A kernel reads only inside its tensors and the padding that the allocator promises."""
    return (stays_inside(s) for s in trace.events(Stray) if s.is_operand and not s.writes)


@rule("scratch-reserved", scope="kernel", needs=(Footprint,))
def kernels_stay_inside_what_was_reserved(trace: Trace) -> Iterator[Claim]:
    """Every byte that a kernel writes, and all scratch that it reads, was reserved for it."""
    return (stays_inside(s) for s in trace.events(Stray) if s.writes or not s.is_operand)


@rule("index-fits", scope="kernel", needs=(Footprint,))
def indices_fit_their_types(trace: Trace) -> Iterator[Claim]:
    """No signed arithmetic overflows, and no size or index loses bits, on the way to an address."""
    for each in trace.events(WrongIndex):
        yield Claim(False, each, f"{each.how} in {{where}}", {"where": each.where})


@rule("rows-covered", scope="kernel", needs=(Footprint,))
def what_is_scheduled_is_read_and_written(trace: Trace) -> Iterator[Claim]:
    """For each output, every payload byte of each unmasked row is read, and every output is
    written in the end."""
    for gap in trace.events(Unread):
        yield Claim(
            False,
            gap,
            "{output} never reads {missing} of the {size} bytes of row {row} of "
            + gap.operand
            + ", first {start} to {end}{caller}",
            {
                **{
                    "output": f"output {list(gap.output)}" if gap.output else "the op",
                    "row": str(list(gap.row)),
                },
                **{"missing": gap.missing, "size": gap.row_size},
                **{"start": gap.first.start, "end": gap.first.stop},
                "caller": gap.caller and f"; this line reads the row for {gap.caller}",
            },
        )
    for each in trace.events(Unwritten):
        values: dict[str, int | str] = {
            "missing_bytes": each.missing,
            "output": str(list(each.output)),
        }
        yield Claim(
            False, each, "{missing_bytes} of the result is never written, first {output}", values
        )
