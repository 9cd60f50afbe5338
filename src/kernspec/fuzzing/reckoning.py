"""Works out the float64 references of large cases on the card.

The card may only pass a case. Whatever it doubts, or cannot work out, is left to the host.
"""

import os
import time
from collections import deque
from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from statistics import median
from types import ModuleType
from typing import TypeVar

from kernspec.fuzzing.domain import Domain
from kernspec.fuzzing.results import Failure
from kernspec.proofs.solving.space import Point

Value = TypeVar("Value")
HOST_SPEED = 2**31  # multiplications a second
LAUNCHES, STARTING = 0.002, 2.0  # seconds that CuPy takes: for a case on an idle card, and at first
SLOWEST = 0.05  # seconds; longer is compilation, which must not keep later cases off the card
SHARE = 1 / 32  # of the card's memory, so that 16 workers leave half of it to the subject


class Reckoner:
    def __init__(self, may_use_card: bool) -> None:
        self.has_card, self.spent = may_use_card and find_spec("cupy") is not None, 0.0
        self.times = deque([LAUNCHES] * 9, 9)  # which grow where many workers share the card

    @cached_property
    def cupy(self) -> ModuleType:
        os.environ["CUPY_ACCELERATORS"] = ""  # each of CUB's reductions takes seconds to compile
        cupy = import_module("cupy")
        cupy.get_default_memory_pool().set_limit(fraction=SHARE)
        return cupy

    def takes(self, domain: Domain, point: Point) -> bool:
        """A worker may crash soon, so it starts CuPy only once large cases have cost it as much."""
        on_host = domain.space.work(point) / HOST_SPEED
        if not (self.has_card and domain.semantics.takes_cupy and on_host >= median(self.times)):
            return False
        self.spent += on_host
        return self.spent >= STARTING

    def passes(self, judge: Callable[[ModuleType], Failure | None]) -> bool:
        began = time.monotonic()
        is_right = self.tried(lambda cupy: judge(cupy) is None)
        self.times.append(min(time.monotonic() - began, SLOWEST))
        return bool(is_right)

    def tried(self, work: Callable[[ModuleType], Value]) -> Value | None:
        """None if CuPy fails. Unless it only lacked memory, it is not asked again."""
        try:
            return work(self.cupy)
        except Exception as error:
            self.has_card = isinstance(error, MemoryError)
            return None
