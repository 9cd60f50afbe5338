"""What a campaign is run on, and what it says. Its JSON is these classes, field by field."""

import re
from typing import NamedTuple

from attrs import field, frozen

from kernspec.spec.trace import without_template_arguments

NUMERIC = ("reference", "accuracy")  # oracles that differ only in the size of the error
NUMBER = re.compile(r"(?<![A-Za-z_:\d])(0x[0-9a-f]+|-?\d[\d.e+-]*( ([KMG]i)?B)?)")


@frozen
class Setup:
    """All that decides which cases a campaign runs."""

    dispatcher: str | None = None  # as in file.py:name; None for our own kernels, or for ggml
    ggml_lib: str | None = None
    backend: str | None = None  # None for the GPU if there is one
    ops: tuple[str, ...] = ()
    architectures: tuple[str, ...] = ()  # that the CPU runner imitates
    where: str = ""
    seed: int = 0
    sanitizer: str | None = None


class Failure(NamedTuple):
    oracle: str  # "reference", "accuracy", "fault", "hang", "prediction", or the name of a rule
    message: str
    kernel: str = ""
    is_fatal: bool = False  # to the worker

    def cause(self, op: str) -> str:
        """Equal for the failures that one bug is likely to make."""
        kernel = without_template_arguments(self.kernel)
        if self.oracle in NUMERIC:
            return f"{op} {kernel}: wrong result"
        text = NUMBER.sub("N", re.sub(r"<.*>", "", self.message))
        return f"{op} {kernel}: {self.oracle}: {text}"


@frozen
class Finding:
    oracle: str
    message: str
    op: str
    arch: str
    case: str
    replay: str  # a command
    kernel: str | None
    shrunk: bool  # False if that was cut short, or the failure did not come again
    test_file_line: str | None  # for test-backend-ops --test-file, in that build's numbering
    cause: str
    seconds: float = 0.0  # into the run that found it


@frozen
class Coverage:
    routes: dict[str, int] = field(factory=dict)  # cases by op and kernel
    instances: int = 0  # launched
    planned: int = 0  # instances that the solver has a case for
    unreached: tuple[str, ...] = ()  # of those, and of the ones that it could not rule out


@frozen
class Campaign:
    subject: str
    seed: int
    cases_run: int
    skipped: int  # cases so like a known crash that they were not run
    seconds: float
    coverage: Coverage
    findings: tuple[Finding, ...]
    folder: str | None = None
    notes: tuple[str, ...] = ()
    error: str | None = None  # what ended it early

    @property
    def status(self) -> int:
        return 2 if self.error else 1 if self.findings else 0 if self.cases_run else 3
