"""What a check and an explanation say. Their JSON is these classes, field by field."""

from typing import Literal

from attrs import field, frozen

Verdict = Literal["violated", "unknown", "proved", "not-applicable"]
VERDICTS: tuple[Verdict, ...] = ("violated", "unknown", "proved", "not-applicable")


@frozen
class TensorData:
    source: int | None  # None for the result
    type: str
    ne: tuple[int, ...]
    nb: tuple[int, ...]


@frozen
class Witness:
    arch: str
    case: str
    matters: dict[str, str]  # the values for which a small change loses the fault
    needs: dict[str, int | str]  # what it needs of the machine or the environment
    machine: dict[str, int | str]  # all that it was replayed with
    build: dict[str, str]  # CMake options
    route: tuple[str, ...]
    tensors: tuple[TensorData, ...]
    op_params: tuple[int, ...]
    test_line: str | None  # for test-backend-ops' list of cases
    test_file_line: str | None  # for its --test-file


@frozen
class Result:
    rule: str
    op: str
    scope: str
    verdict: Verdict
    archs: tuple[str, ...]
    message: str
    file: str | None = None
    line: int | None = None
    function: str | None = None
    witness: Witness | None = None  # of a violation, or of what a proved policy leaves open
    replayed: bool = False
    reason: str | None = None  # of an unknown
    has_contract: bool = True  # without one, a witness may be an input that no caller gives
    cause: tuple[str | int, ...] = ()  # equal for one fault in different builds


@frozen
class Check:
    domain: dict[str, str]
    assumptions: tuple[str, ...]
    results: tuple[Result, ...]

    @property
    def status(self) -> int:
        """The exit status: 0 all proved, 1 a violation, 3 unknown or nothing checked."""
        verdicts = {each.verdict for each in self.results}
        if "violated" in verdicts:
            return 1
        return 0 if "proved" in verdicts and "unknown" not in verdicts else 3


@frozen
class LaunchData:
    kernel: str
    grid: tuple[int, ...] | None  # None where it may depend on a machine value that was not given
    block: tuple[int, ...]
    shared: int | None
    certain: bool  # False if such a value decides whether it is launched at all


@frozen
class Fault:
    rule: str
    message: str
    file: str
    line: int


@frozen
class Explained:
    case: str
    supported: bool
    reserved: int | None = None  # bytes beyond the output
    scratch: tuple[int | None, ...] = ()  # bytes of each pool allocation
    route: tuple[str, ...] = ()
    launches: tuple[LaunchData, ...] = ()
    violations: tuple[str, ...] = ()
    faults: tuple[Fault, ...] = ()
    unknown: str | None = None  # why the run could not be followed to its end
    environment: tuple[str, ...] = ()  # the variables that it reads


@frozen
class Explanation:
    arch: str
    machine: dict[str, int] = field(factory=dict)  # what violations were judged with
    cases: tuple[Explained, ...] = ()

    @property
    def status(self) -> int:
        if any(each.violations for each in self.cases):
            return 1
        return 3 if any(each.unknown for each in self.cases) else 0
