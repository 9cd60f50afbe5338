"""Rules for FLASH_ATTN_EXT."""

from collections.abc import Iterator

from kernspec.spec.rules.vocabulary import Claim, rule
from kernspec.spec.terms import Bool, all_of, both, negate
from kernspec.spec.trace import Conversion, Launch, NoInstance, Trace

ATTENTION = ("FLASH_ATTN_EXT",)


def head_size_suits_vec(trace: Trace) -> Bool:
    return both(trace.inputs["hsk"] % 64 == 0, trace.inputs["hsk"] <= 256)


def length_suits_vec(trace: Trace) -> Bool:
    return trace.inputs["kv"] % trace.constants["kv_stride"] == 0


def within_vec_bounds(trace: Trace) -> Bool:
    same_head_size = trace.inputs["hsk"] == trace.inputs["hsv"]
    return all_of([head_size_suits_vec(trace), same_head_size, length_suits_vec(trace)])


@rule("vec-eligible", needs=(NoInstance,), ops=ATTENTION)
def vec_is_selected_only_where_it_can_run(trace: Trace) -> Iterator[Claim]:
    """Whenever VEC is selected, the head size is a multiple of 64 and at most 256, the KV length
    is a multiple of the stride, and an instance exists for the K/V types after any conversion."""
    hsk, hsv = trace.inputs["hsk"], trace.inputs["hsv"]
    for dead_end in trace.events(NoInstance):
        yield Claim(False, dead_end, "selects VEC, which has no instance for this input")
    for launch in trace.events(Launch):
        kernel = launch.kernel
        if kernel.family != "vec":
            continue
        yield Claim(head_size_suits_vec(trace), launch, "runs VEC at head size {hsk}", {"hsk": hsk})
        yield Claim(
            length_suits_vec(trace),
            launch,
            "runs VEC on {kv} keys, which is no multiple of {stride}",
            {"kv": trace.inputs["kv"], "stride": trace.constants["kv_stride"]},
        )
        types = [
            given == decoded for given, decoded in zip(launch.types, kernel.types, strict=True)
        ]
        yield Claim(
            all_of([hsk == kernel.head_size, hsv == kernel.head_size, *types]),
            launch,
            "runs {kernel}, which is for another head size or other K/V types",
            {"kernel": kernel.name},
        )


def copies_outside_vec_bounds(trace: Trace) -> Iterator[Claim]:
    for conversion in trace.events(Conversion):
        outside = both(conversion.quantized, negate(within_vec_bounds(trace)))
        yield Claim(negate(outside), conversion, "outside those bounds it is still copied to f16")


@rule(
    "quantized-kv-in-place",
    needs=(Conversion,),
    on_by_default=False,
    ops=ATTENTION,
    leaves_open=copies_outside_vec_bounds,
)
def quantized_kv_is_not_copied(trace: Trace) -> Iterator[Claim]:
    """Quantized K/V is never copied to f16 within the VEC bounds: equal head sizes that are a
    multiple of 64 and at most 256, and a KV length that is a multiple of the stride."""
    for launch in trace.events(Launch):
        quantized = trace.inputs["K_quantized"] + trace.inputs["V_quantized"] > 0
        yield Claim(True, launch, premise=both(quantized, within_vec_bounds(trace)))
    for conversion in trace.events(Conversion):
        yield Claim(
            False,
            conversion,
            f"copies quantized {conversion.operand} to f16, although it is within the VEC bounds",
            premise=both(conversion.quantized, within_vec_bounds(trace)),
        )
