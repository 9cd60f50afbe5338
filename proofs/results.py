"""What a check and an explanation say. Their JSON is these classes, field by field."""

from typing import Literal

from attrs import field, frozen

Verdict = Literal["violated", "unknown", "proved", "not-applicable"]
VERDICTS: tuple[Verdict, ...] = ("violated", "unknown", "proved", "not-applicable")
MAY_HAVE_GROWN = "whether more inputs reach this old fault is undecided"
NO_DEVICE_CODE = "the kernels of a launcher in C++ are not read; `kernspec fuzz` runs them"
NOT_PROVED = "searched, and not proved"
OUT_OF_TIME = "its time ran out: name it with --op, or raise --time"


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
    point: dict[str, int] = field(factory=dict)  # the same input in the target's own numbers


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
    new: bool | None = None  # only with a base, as is what has become of a finding
    change: Literal["new site", "more inputs", "newly unknown", "fixed", "unchanged"] | None = None
    accepted: str | None = None  # the project's reason

    @property
    def counts(self) -> bool:
        """Whether it decides the exit status."""
        return self.verdict in VERDICTS[:2] and self.new is not False and not self.accepted


@frozen
class Check:
    domain: dict[str, str]
    assumptions: tuple[str, ...]
    results: tuple[Result, ...]
    base: str | None = None
    untouched: tuple[str, ...] = ()  # the ops that do at the base just what they do now
    notes: tuple[str, ...] = ()
    rules: dict[str, str] = field(factory=dict)  # with their claims

    @property
    def status(self) -> int:
        """The exit status: 0 all proved or nothing new, 1 a violation, 3 unknown or unchecked."""
        verdicts = {each.verdict for each in self.results if each.counts}
        if verdicts:
            return 1 if "violated" in verdicts else 3
        checked = self.untouched or any(each.verdict != "not-applicable" for each in self.results)
        return 0 if checked else 3


@frozen
class Side:
    """What one version does with an example."""

    kernels: tuple[str, ...]  # that do the main work
    reserved: int  # bytes beyond the output
    faults: bool
    pooled: int = 0  # bytes of other scratch


@frozen
class Change:
    op: str
    archs: tuple[str, ...]
    before: str  # a family of kernels, or "refused", "no kernel" or "no such input"
    after: str
    when: str  # holds for every input of the region; not every such input need have changed
    witness: Witness
    example_before: Side | None
    example_after: Side


@frozen
class Doubt:
    op: str
    archs: tuple[str, ...]
    reason: str


@frozen
class Difference:
    changes: tuple[Change, ...]
    unknown: tuple[Doubt, ...]  # if there is none, it is proved that nothing else has changed

    @property
    def status(self) -> int:
        return 3 if self.unknown else 0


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
    converts: bool = False  # K or V to f16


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


@frozen
class KernelResources:
    """Of one instance on one card, in the launch of which the fewest blocks fit."""

    arch: str
    kernel: str
    case: str | None = None  # that has this launch; None if no input was found for the instance
    threads: int | None = None  # a block
    vector_registers: int | None = None  # a thread, with the accumulation registers
    scalar_registers: int | None = None  # a wave
    spilled_registers: int | None = None  # vector ones, to scratch
    scratch: int | None = None  # bytes a thread: spills, and arrays that are not in registers
    shared: int | None = None  # bytes a block, static and dynamic
    blocks: int | None = None  # that fit a multiprocessor
    warning: str | None = None
    unknown: str | None = None  # why figures are missing


@frozen
class Resources:
    compiler: str  # whose figures they are
    kernels: tuple[KernelResources, ...]
    unknown: tuple[str, ...] = ()  # why kernels may be missing

    @property
    def status(self) -> int:
        is_whole = self.kernels and not self.unknown and not any(k.unknown for k in self.kernels)
        return 0 if is_whole else 3


@frozen
class PlannedCase:
    arch: str
    multiprocessors: int
    case: str
    kernels: tuple[str, ...]  # that do the main work


@frozen
class OpPlan:
    cases: tuple[PlannedCase, ...]
    boundaries: dict[str, list[int]]  # for a size, the values at which dispatch may change
    unplanned: dict[str, str]  # kernels that may be reachable and have no case, with the reason
