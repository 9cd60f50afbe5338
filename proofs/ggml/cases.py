"""What the cases of all of a tree's ops have in common."""

from collections.abc import Mapping, Sequence

from kernspec.proofs.cases import Speller
from kernspec.proofs.ggml.backend_tests import BackendTests
from kernspec.proofs.ggml.catalogue import Catalogue
from kernspec.proofs.solving.run import Run, Tensor
from kernspec.proofs.solving.space import Space


class TreeSpeller(Speller):
    def __init__(
        self, space: Space, catalogue: Catalogue, tests: BackendTests, is_first_form: bool = True
    ) -> None:
        super().__init__(space)
        self.catalogue, self.tests = catalogue, tests
        self.is_first_form = is_first_form  # of its op, which a case means unless it says `via`

    def test_file_line(self, run: Run) -> str | None:
        op = self.catalogue.enumerations["ggml_op"][f"GGML_OP_{self.space.op.name}"]
        return file_line(op, run.op_parameters, run.tensors) if self.tests.reads_files else None


def file_line(op: int, parameters: Sequence[int], tensors: Mapping[int, Tensor]) -> str | None:
    """For --test-file, which cannot leave a source out. Tensor -1 is the result."""
    sources = [tensors[index] for index in sorted(tensors) if index >= 0]
    if len(sources) != max(tensors) + 1:
        return None
    numbers = [op, tensors[-1].type, *tensors[-1].ne, len(parameters), *parameters, len(sources)]
    for source in sources:
        numbers += [source.type, *source.ne, *source.nb]
    return " ".join(map(str, numbers)) + " -"
