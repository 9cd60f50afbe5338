"""The domain and the assumptions of a check, in words."""

from collections.abc import Iterator

from kernspec.proofs.ggml.build import Build
from kernspec.proofs.solving.space import ARCHITECTURE, Space
from kernspec.spec.ops.vocabulary import LARGEST_TENSOR, LONGEST_NUMBER, LONGEST_VARIABLE, Op


def domain_of(space: Space) -> dict[str, str]:
    domain = {}
    for name, axis in space.axes.items():
        kind, values = axis.parameter.kind, axis.values
        if kind in ("type", "precision"):
            domain[name] = f"any of the tree's {len(values)}"
        elif name != ARCHITECTURE:
            domain[name] = "any" if kind == "float" else f"{values[0]} to {values[-1]}"
    return {**domain, "tensors": f"at most {LARGEST_TENSOR >> 30} GiB each"}


def assumptions_of(op: Op, build: Build, read: list[str], ignored: set[str]) -> Iterator[str]:
    """`read` and `ignored` name environment variables."""
    yield f"Inputs are those that the tree's constructors accept, where {'; '.join(op.contract)}."
    yield (
        "Host scope: a conversion to f16 writes exactly the values that it is told of. Of any other"
        " kernel only the pointers that it is given are checked: not what it does with them, nor"
        " its launch bounds or static shared memory."
    )
    yield (
        "A run ends at its first fault, so a rule says nothing of what would follow another rule's"
        " violation, a signed overflow included."
    )
    yield "Occupancy is any function of kernel, block and shared memory, from 1 to 32: never 0."
    yield (
        "There is one device, every runtime call and allocation succeeds, a pool gives exactly what"
        " is asked, and the op is the first that the process computes. Host loops end, and host"
        " memory is not used after it is freed."
    )
    if read:
        yield (
            f"Each of {', '.join(read)} is unset or any ASCII text of up to {LONGEST_VARIABLE}"
            f" characters, with numbers of up to {LONGEST_NUMBER}."
        )
    if ignored:
        yield f"Unset, as they are read while devices are found: {', '.join(sorted(ignored))}."
    compiled = build.compiled_architectures
    if build.vendor == "cuda":
        built = f"for {', '.join(map(str, compiled))}" if compiled else "natively for each card"
        yield f"CUDA is version 12.9, and the tree is built {built}."
    else:
        yield "ROCm is version 7, and the tree is built natively for each card."
    if absent := [each for each in build.absent_packages if each != "Git"]:
        yield f"Optional packages are absent: {', '.join(absent)}."
