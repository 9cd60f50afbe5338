"""What the commands need of anything that can be checked: a ggml tree, or Python dispatchers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from kernspec.proofs.cases import Speller
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.space import ARCHITECTURE, Point, Space
from kernspec.spec.architectures import Architecture
from kernspec.spec.ops.vocabulary import Op
from kernspec.spec.rules import Rule
from kernspec.spec.trace import Event, Kernel, Launch, Location, Trace

if TYPE_CHECKING:
    from kernspec.proofs.inside.analysis import Inside
    from kernspec.spec.dependence import Dependence

Cards = tuple[Architecture, ...]
Needs = frozenset[str]  # the base names of source files
EVERYTHING = "*"  # among needs


class Lifted(NamedTuple):
    valid: Space  # narrowed to what the constructors and the contract may accept
    supported: Space | None  # narrowed further; None if the target refuses every input
    traces: list[Trace]  # the first tells whether an input is supported; any others, the dispatch


class Subject(ABC):
    """One form of an op in one build."""

    space: Space
    speller: Speller
    has_contract = True

    @cached_property
    def dependence(self) -> "Dependence":
        """What `rows-covered` asks of it."""
        from kernspec.spec.dependence import DEPENDENCES, Dependence

        return DEPENDENCES.get(self.space.op.name, Dependence())

    @abstractmethod
    def run(self, point: Point, space: Space | None = None) -> Run:
        """Runs the target's own code. `space` is the subject's own, narrowed."""

    @abstractmethod
    def spaces(self) -> tuple[Space, Space | None]:
        """What `Lifted` has as `valid` and as `supported`."""

    @abstractmethod
    def follow(self, valid: Space, supported: Space | None) -> Lifted:
        """Over spaces that hold at least the inputs of its own `spaces` that are asked about."""

    def lift(self) -> Lifted:
        return self.follow(*self.spaces())

    @abstractmethod
    def does_main_work(self, kernel: Kernel) -> bool: ...

    def domain(self) -> dict[str, str]:
        axes = self.space.axes
        return {name: axis.in_words for name, axis in axes.items() if name != ARCHITECTURE}

    def route(self, run: Run, position: int | None = None) -> tuple[str, ...]:
        """The calls that lead to a step: by default, to the launch that does the main work."""
        if position is None:
            steps = enumerate(run.steps)
            launches = {at: each.what for at, each in steps if isinstance(each.what, Launch)}
            main = (at for at, each in launches.items() if self.does_main_work(each.kernel))
            position = next(main, max(launches, default=len(run.steps) - 1))
        return tuple(each.function for each in run.routes[position])


class Backend(ABC):
    """One build of a target, for some cards. As a context, it stops its processes in the end."""

    architectures: Cards
    options: Mapping[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        return None

    def start(self) -> None:
        """Does the work that the proofs of all ops share."""
        return

    @abstractmethod
    def subjects(self, op: str, where: str = "") -> Iterator[Subject]:
        """For the forms that `where` can speak of."""

    def fused_subjects(self, op: str, where: str = "") -> Iterator[Subject]:
        """For the op with nodes that follow it, as far as the target computes them as one."""
        return iter(())

    def checked_subjects(self, op: str, where: str) -> list[Subject]:
        return [*self.subjects(op, where), *self.fused_subjects(op, where)]

    @abstractmethod
    def subject_of(self, case: str) -> Subject: ...

    def inside(self) -> "Inside | None":
        """The same build in the kernel scope, if its device code can be read."""
        return None

    def needs(self) -> Needs:
        """The files that have been compiled so far."""
        return frozenset([EVERYTHING])

    def doubts(self, op: str) -> Iterator[str]:
        """Why the subjects leave some of the op's inputs out."""
        return iter(())

    @abstractmethod
    def file(self, location: Location | None) -> str: ...

    @abstractmethod
    def assumptions(self, subjects: Sequence[Subject]) -> Iterator[str]: ...


class Target(ABC):
    """Cheap to open. All but `backends` must answer with no compiler and no solver."""

    digest: str | None  # changes with all that a result depends on; None if that cannot be told
    rules: Sequence[Rule] = ()  # that it brings with it
    lacks: Mapping[type[Event], str] = {}  # kinds of event that no trace has, with the reasons
    has_kernel_scope = False

    @property
    @abstractmethod
    def ops(self) -> Mapping[str, Sequence[Op]]:
        """The forms of each op."""

    def fingerprint(self, needs: Needs) -> str | None:
        """As `digest`, but blind to the other source files."""
        return self.digest

    @abstractmethod
    def path(self, file: str) -> Path:
        """Of a file that a result names."""

    def lines(self, file: str) -> list[str]:
        """With their spacing made plain. A file that does not exist has none."""
        return plain_lines(self.path(file))

    def line(self, file: str, number: int) -> str:
        return "".join(self.lines(file)[number - 1 : number]) if number else ""

    def groups(self, cards: Cards) -> dict[str, Cards]:
        """The cards that are followed together, under names for people."""
        return {"dispatch": cards}

    @abstractmethod
    def backends(self, cards: Cards, options: Mapping[str, str], workers: int) -> Iterator[Backend]:
        """For one group."""


def plain_lines(path: Path) -> list[str]:
    return _lines_at(path, path.stat().st_ctime_ns) if path.is_file() else []


@lru_cache(maxsize=256)
def _lines_at(path: Path, _changed: int) -> list[str]:
    return [" ".join(line.split()) for line in path.read_text(errors="replace").split("\n")]
