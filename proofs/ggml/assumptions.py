"""The assumptions of a check of a tree, in words."""

from collections.abc import Collection, Iterator, Sequence

from kernspec.proofs.ggml.build import Build
from kernspec.proofs.ggml.fusions import THEN
from kernspec.proofs.ggml.names import NO_CAPTURE
from kernspec.proofs.solving.space import Space
from kernspec.spec.ops import tensors
from kernspec.spec.ops.vocabulary import LONGEST_NUMBER, LONGEST_VARIABLE

ANY_OP = {
    "operands": "any type, shape and strides",
    "other arguments": "any value of their type but NaN",
}


def contracts_of(spaces: Sequence[Space]) -> Iterator[str]:
    accepted = "those that the tree's constructors accept"
    if not spaces:
        return
    op = spaces[0].op
    if op.contract:
        yield f"Inputs of {op.name} are {accepted}, where {'; '.join(op.contract)}."
        return
    yield f"Inputs are {accepted}, where {tensors.CONTRACT}; no two operands overlap."
    if clauses := dict.fromkeys(text for each in spaces for text in each.clauses):
        yield f"Callers of {op.name} promise that {'; '.join(clauses)}."


def assumptions_of(
    spaces: Sequence[Space], build: Build, read: Collection[str], ignored: Collection[str]
) -> Iterator[str]:
    """`read` and `ignored` are environment variables."""
    yield from contracts_of(spaces)
    yield (
        "Host scope: a conversion writes exactly the values that it is told of, BLAS the"
        " matrices that it is told of, and CUB all of its scratch. Of any other"
        " kernel only the pointers that it is given are checked: not what it does with them, nor"
        " its launch bounds or static shared memory. Of a cooperative launch, not even those."
        " The kernel scope looks inside."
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
    if any(THEN in each.axes for each in spaces):
        yield (
            "Of the nodes that a tree may fuse, only the chains that `then` names are followed,"
            f" each node with a buffer of its own and with {NO_CAPTURE} set."
        )
    if read:
        yield (
            f"An environment variable is unset or any ASCII text of up to {LONGEST_VARIABLE}"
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
