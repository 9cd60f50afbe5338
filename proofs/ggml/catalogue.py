"""The numbers that a tree gives to its types, precisions and ops, read by running its code."""

from collections.abc import Iterable
from functools import cached_property

from attrs import frozen

from kernspec.proofs.cpp.native.replay import Report
from kernspec.spec.errors import InputError
from kernspec.spec.ops.vocabulary import ElementType


@frozen
class Catalogue:
    types: dict[int, ElementType]
    precisions: dict[str, int]  # by enumerator, as in GGML_PREC_F32
    enumerators: dict[int, str]  # of the types, as in GGML_TYPE_Q4_0
    constants: dict[str, int]

    @cached_property
    def names(self) -> dict[str, dict[str, int]]:
        """For each kind of parameter, its values by the names that test-backend-ops prints."""
        short = {name.removeprefix("GGML_PREC_").lower(): n for name, n in self.precisions.items()}
        types = {each.name: number for number, each in self.types.items()}
        return {"type": types, "precision": {"def": 0, **short}}


def read_catalogue(reports: Iterable[Report]) -> Catalogue:
    catalogue = Catalogue({}, {}, {}, {})
    for report in reports:
        if report.what == "type":
            number, block, size, quantized = report.numbers
            if block > 0 and size > 0:  # a type that was removed keeps its number, with no size
                catalogue.types[number] = ElementType(
                    report.text, number, block, size, quantized > 0
                )
        elif report.what == "enumerator" and report.text.startswith("GGML_PREC"):
            catalogue.precisions[report.text] = report.numbers[0]
        elif report.what == "enumerator":
            catalogue.enumerators[report.numbers[0]] = report.text
        elif report.what == "constant":
            catalogue.constants[report.text] = report.numbers[0]
        elif report.what != "variable":
            raise InputError(f"the tree's code cannot list its types: {report.what} {report.text}")
    return catalogue
