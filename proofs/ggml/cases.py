"""What the cases of all of a tree's ops have in common."""

import math
from collections.abc import Mapping, Sequence

from kernspec.proofs.cases import Speller
from kernspec.proofs.ggml.backend_tests import BackendTests
from kernspec.proofs.ggml.catalogue import Catalogue
from kernspec.proofs.solving.run import Run, Tensor
from kernspec.proofs.solving.space import Space
from kernspec.spec.ops.vocabulary import ElementType

UNFILLED = ("q8_1", "q8_K")  # types of activations, which ggml_quantize_chunk does not make


class TreeSpeller(Speller):
    def __init__(
        self, space: Space, catalogue: Catalogue, tests: BackendTests, is_first_form: bool = True
    ) -> None:
        super().__init__(space)
        self.catalogue, self.tests = catalogue, tests
        self.is_first_form = is_first_form  # of its op, which a case means unless it says `via`

    def test_file_line(self, run: Run) -> str | None:
        op = self.catalogue.enumerations["ggml_op"][f"GGML_OP_{self.space.op.name}"]
        if not self.tests.reads_files:
            return None
        return file_line(op, run.op_parameters, run.tensors, self.catalogue.types)


def can_be_made(source: Tensor, element: ElementType) -> bool:
    """test-backend-ops takes a first stride of 0 for a dense tensor, and fills a view as if it
    were dense, which aborts where its values overlap."""
    blocks = (source.ne[0] // element.block, *source.ne[1:])
    extent = element.size + sum((n - 1) * step for n, step in zip(blocks, source.nb, strict=True))
    is_filled = element.name not in UNFILLED and extent >= element.size * math.prod(blocks)
    return is_filled and source.nb[0] != 0


def file_line(
    op: int,
    parameters: Sequence[int],
    tensors: Mapping[int, Tensor],
    types: Mapping[int, ElementType],
) -> str | None:
    """For --test-file, which cannot leave a source out. Tensor -1 is the result."""
    sources = [tensors[index] for index in sorted(tensors) if index >= 0]
    if len(sources) != max(tensors) + 1:
        return None
    if not all(can_be_made(each, types[each.type]) for each in sources if each.type in types):
        return None
    numbers = [op, tensors[-1].type, *tensors[-1].ne, len(parameters), *parameters, len(sources)]
    for source in sources:
        numbers += [source.type, *source.ne, *source.nb]
    return " ".join(map(str, numbers)) + " -"
