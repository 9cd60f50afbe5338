"""Rules for data that one kernel leaves for another."""

from collections.abc import Iterator

from kernspec.spec.rules.vocabulary import Claim, rule
from kernspec.spec.trace import Footprint, Handover, Mispaired, Misread, Trace


@rule("layout-agrees", needs=(Handover,))
def a_buffer_is_read_as_it_was_written(trace: Trace) -> Iterator[Claim]:
    """A buffer is read in the format that it was written in: type, strides, and what a field
    means."""
    for each in trace.events(Handover):
        names = {"buffer": each.buffer, "read": each.read.name}
        if each.written is None:
            yield Claim(False, each, "reads bytes of {buffer} that no launch has written", names)
            continue
        names["written"] = each.written.name
        yield Claim(
            each.read is each.written,
            each,
            "reads {buffer} as {read}, but it holds {written}",
            names,
        )
        yield Claim(
            each.read_stride == each.written_stride,
            each,
            "reads rows of {buffer} {read_bytes} apart, but they lie {written_bytes} apart",
            {**names, "read_bytes": each.read_stride, "written_bytes": each.written_stride},
        )
        for when, meaning in each.relies_on:
            yield Claim(
                meaning in each.written.meanings,
                each,
                "takes a field of {buffer} to mean {meaning}, which {written} does not store",
                {**names, "meaning": meaning.value},
                premise=when,
            )


@rule("layout-agrees", scope="kernel", needs=(Footprint, Misread), on_by_default=False)
def kernels_take_values_for_what_they_are(trace: Trace) -> Iterator[Claim]:
    """A kernel uses each byte of a buffer as the kind of number that it was written as, and
    multiplies values that have the same place in their rows."""
    for each in trace.events(Misread):
        place = f"bytes {each.place.start} to {each.place.stop}" if each.place else "bytes"
        written = each.written + (" values that start elsewhere" * (each.written == each.read))
        yield Claim(
            False,
            each,
            f"{{reader}} takes {{place}} of {each.buffer} for {each.read}, "
            f"but {{writer}} wrote {written} there",
            {"reader": each.reader, "place": place, "writer": each.writer},
        )
    for pair in trace.events(Mispaired):
        yield Claim(
            False,
            pair,
            f"multiplies values {{start}} to {{end}} of a row of {pair.stored} with the wrong ones "
            f"of {pair.given}: they change output {{output}} though {pair.given} is zero there",
            {"output": str(list(pair.output)), "start": pair.places.start, "end": pair.places.stop},
        )
