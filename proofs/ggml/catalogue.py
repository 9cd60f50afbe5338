"""The numbers that a tree gives to its types, precisions and ops, read by running its code."""

from collections.abc import Iterable

from attrs import frozen

from kernspec.proofs.cpp.native.replay import Report
from kernspec.spec.errors import InputError
from kernspec.spec.ops.vocabulary import ElementType


@frozen
class Catalogue:
    types: dict[int, ElementType]
    precisions: dict[str, int]  # by enumerator, as in GGML_PREC_F32
    constants: dict[str, int]

    @property
    def type_numbers(self) -> dict[str, int]:
        return {each.name: number for number, each in self.types.items()}

    @property
    def precision_numbers(self) -> dict[str, int]:
        """By the name that test-backend-ops prints."""
        named = {name.removeprefix("GGML_PREC_").lower(): n for name, n in self.precisions.items()}
        return {"def": 0, **named}


def read_catalogue(reports: Iterable[Report]) -> Catalogue:
    catalogue = Catalogue({}, {}, {})
    for report in reports:
        if report.what == "type":
            number, block, size, quantized = report.numbers
            if block > 0 and size > 0:  # a type that was removed keeps its number, with no size
                catalogue.types[number] = ElementType(report.text, number, block, size, quantized > 0)
        elif report.what == "precision":
            catalogue.precisions[report.text] = report.numbers[0]
        elif report.what == "constant":
            catalogue.constants[report.text] = report.numbers[0]
        elif report.what != "variable":
            raise InputError(f"the tree's code cannot list its types: {report.what} {report.text}")
    return catalogue
