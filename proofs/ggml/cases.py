"""What the cases of all of a tree's ops have in common."""

from kernspec.proofs.cases import Speller
from kernspec.proofs.ggml.backend_tests import BackendTests
from kernspec.proofs.ggml.catalogue import Catalogue
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.space import Space


class TreeSpeller(Speller):
    def __init__(
        self, space: Space, catalogue: Catalogue, tests: BackendTests, is_first_form: bool = True
    ) -> None:
        super().__init__(space)
        self.catalogue, self.tests = catalogue, tests
        self.is_first_form = is_first_form  # of its op, which a case means unless it says `via`

    def test_file_line(self, run: Run) -> str | None:
        sources = [run.tensors[index] for index in sorted(run.tensors) if index >= 0]
        if not self.tests.reads_files or len(sources) != max(run.tensors) + 1:
            return None
        result = run.tensors[-1]
        op = self.catalogue.enumerations["ggml_op"][f"GGML_OP_{self.space.op.name}"]
        numbers = [op, result.type, *result.ne]
        numbers += [len(run.op_parameters), *run.op_parameters, len(sources)]
        for source in sources:
            numbers += [source.type, *source.ne, *source.nb]
        return " ".join(map(str, numbers)) + " -"
