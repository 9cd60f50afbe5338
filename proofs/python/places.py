"""Where something happened, and what an exception means: alike for a trace and for a plain run."""

import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any

from kernspec.spec.trace import Abort, Excluded, Gap, Location, Stop

REFUSAL = Excluded("refused", telling=True)
OWN_FOLDER = str(Path(__file__).parent)


def locations(frames: Iterable[tuple[FrameType, int]]) -> Iterator[Location]:
    """Without the front end's own frames, those of generated code, and those of helpers."""
    for frame, line in frames:
        code = frame.f_code
        is_helper = frame.f_globals.get("REPORTS_AT_CALLER")
        if not (is_helper or code.co_filename.startswith((OWN_FOLDER, "<"))):
            yield Location(code.co_filename, line, code.co_qualname.partition(".<locals>")[0])


def stack(frame: FrameType | None) -> Iterator[Location]:
    """From the frame outwards, as far as the call that entered the dispatcher."""

    def frames(frame: FrameType | None) -> Iterator[tuple[FrameType, int]]:
        while frame and frame.f_code is not enter.__code__:
            yield frame, frame.f_lineno
            frame = frame.f_back

    return locations(frames(frame))


def enter(code: Callable[[], Any]) -> Any:
    """Marks the bottom of the dispatcher's stack."""
    return code()


def innermost(frame: FrameType) -> Location | None:
    return next(stack(frame), None)


def unwound(error: BaseException) -> tuple[Location, ...]:
    """The calls that an exception has left, the outermost first."""
    return tuple(locations(traceback.walk_tb(error.__traceback__)))


def raised_at(error: BaseException) -> Location | None:
    return next(reversed(unwound(error)), None)


def ending(error: type[BaseException], refusal: type[Exception]) -> Stop:
    if issubclass(error, refusal):
        return REFUSAL
    if issubclass(error, RecursionError | MemoryError):  # which depend on how it is run
        return Gap(f"a {error.__name__}")
    return Abort(f"raises {error.__name__}")
