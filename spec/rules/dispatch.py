"""Rules for any op."""

from collections.abc import Iterator

from kernspec.spec.rules.vocabulary import Claim, rule
from kernspec.spec.trace import (
    Abort,
    Access,
    Dispatch,
    Event,
    Launch,
    Limit,
    Overflow,
    SharedMemoryRequest,
    Trace,
    without_template_arguments,
)


@rule("supported-runs")
def what_is_supported_does_not_abort(trace: Trace) -> Iterator[Claim]:
    """Dispatch reaches no abort, failed assertion, null call or division by zero."""
    for dispatch in trace.events(Dispatch):
        yield Claim(True, at=dispatch)
    for abort in trace.events(Abort):
        yield Claim(False, at=abort, otherwise=f"a valid input {abort.cause} here")


@rule("scratch-reserved", needs=(Access,))
def accesses_stay_inside_what_was_reserved(trace: Trace) -> Iterator[Claim]:
    """Every write, and every use of scratch, lies inside the op's allocation or a pool's."""
    for access in trace.events(Access):
        buffer = access.buffer
        place = "beyond the output" if buffer.kind == "output" else "of scratch"
        yield Claim(
            access.inside,
            at=access,
            otherwise=f"reserves {{reserved_bytes}} {place}, then uses {{used_bytes}} there "
            f"from offset {{offset}} ({access.what})",
            values={
                "reserved_bytes": buffer.size - buffer.result,
                "used_bytes": access.end - access.start,
                "offset": access.start - buffer.result,
            },
        )


@rule("launch-limits")
def launches_fit_the_device(trace: Trace) -> Iterator[Claim]:
    """Grid, block and dynamic shared memory fit the device."""
    for launch in trace.events(Launch):
        for limit in launch.limits:
            kernel = without_template_arguments(launch.kernel.name)
            yield within(limit, launch, "launches {kernel}", kernel)
    for request in trace.events(SharedMemoryRequest):
        yield within(request.limit, request, "opts in")


def within(limit: Limit, event: Event, action: str, kernel: str = "") -> Claim:
    return Claim(
        limit.holds,
        at=event,
        otherwise=f"{action} with {limit.name} {{value}}, outside {{least}} to {{most}}",
        values={"value": limit.value, "least": limit.least, "most": limit.most, "kernel": kernel},
    )


@rule("no-overflow", finding_per="function")
def signed_arithmetic_stays_in_its_type(trace: Trace) -> Iterator[Claim]:
    """No signed addition, subtraction, multiplication or division in host code overflows."""
    for dispatch in trace.events(Dispatch):
        yield Claim(True, at=dispatch)
    for overflow in trace.events(Overflow):
        yield Claim(False, at=overflow, otherwise="signed arithmetic overflows here")
