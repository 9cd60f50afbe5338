"""The numbers that a tree gives to its types, precisions and ops, read by running its code."""

from collections.abc import Iterable
from functools import cached_property

from attrs import frozen

from kernspec.proofs.cpp.native.replay import Report
from kernspec.proofs.ggml.forms import KINDS
from kernspec.spec.errors import InputError
from kernspec.spec.ops.vocabulary import ElementType


@frozen
class Catalogue:
    types: dict[int, ElementType]
    enumerations: dict[str, dict[str, int]]  # as in ggml_prec, and then GGML_PREC_F32
    constants: dict[str, int]

    @cached_property
    def names(self) -> dict[str, dict[str, int]]:
        """For each kind of parameter, its values by the names that test-backend-ops prints."""
        found = {KINDS.get(name, name): shortened(each) for name, each in self.enumerations.items()}
        found["type"] = {each.name: number for number, each in self.types.items()}
        return found | {"precision": {"def": 0, **found["precision"]}}

    def enumerator(self, enumeration: str, number: int) -> str:
        return next(name for name, n in self.enumerations[enumeration].items() if n == number)


def shortened(enumerators: dict[str, int]) -> dict[str, int]:
    """Without the words that all the names start with."""
    words = [name.lower().split("_") for name in enumerators]
    shared = sum(
        len({tuple(each[:count]) for each in words}) == 1
        for count in range(1, min(map(len, words)))
    )
    return {"_".join(each[shared:]): n for each, n in zip(words, enumerators.values(), strict=True)}


def read_catalogue(reports: Iterable[Report]) -> Catalogue:
    catalogue = Catalogue({}, {}, {})
    for report in reports:
        if report.what == "type":
            number, block, size, quantized = report.numbers
            if block > 0 and size > 0:  # a type that was removed keeps its number, with no size
                catalogue.types[number] = ElementType(
                    report.text, number, block, size, quantized > 0
                )
        elif report.what == "enumerator":
            enumeration, name = report.text.split()
            catalogue.enumerations.setdefault(enumeration, {})[name] = report.numbers[0]
        elif report.what == "constant":
            catalogue.constants[report.text] = report.numbers[0]
        elif report.what != "variable":
            raise InputError(f"the tree's code cannot list its types: {report.what} {report.text}")
    return catalogue
