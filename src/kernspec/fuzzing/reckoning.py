"""Works out the float64 references of large cases on the card.

The card may only pass a case. Whatever it doubts, or cannot work out, is left to the host.
"""

import os
from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TypeVar

from kernspec.fuzzing.domain import Domain
from kernspec.proofs.solving.space import Point

Value = TypeVar("Value")
LARGE = 2**22  # multiplications, which take the host as long as CuPy's launches take
WORTH_STARTING = 2**32  # multiplications, which take as long as starting CuPy
SHARE = 1 / 32  # of the card's memory, so that 16 workers leave half of it to the subject


class Reckoner:
    def __init__(self, may_use_card: bool) -> None:
        self.has_card, self.spent = may_use_card and find_spec("cupy") is not None, 0

    @cached_property
    def cupy(self) -> ModuleType:
        os.environ["CUPY_ACCELERATORS"] = ""  # each of CUB's reductions takes seconds to compile
        cupy = import_module("cupy")
        cupy.get_default_memory_pool().set_limit(fraction=SHARE)
        return cupy

    def takes(self, domain: Domain, point: Point) -> bool:
        """A worker may crash soon, so it starts CuPy only once large cases have cost it as much."""
        work = domain.space.work(point)
        if not (self.has_card and domain.semantics.takes_cupy and work >= LARGE):
            return False
        self.spent += work
        return self.spent >= WORTH_STARTING

    def tried(self, work: Callable[[ModuleType], Value]) -> Value | None:
        """None if CuPy fails. Unless it only lacked memory, it is not asked again."""
        try:
            return work(self.cupy)
        except Exception as error:
            self.has_card = isinstance(error, MemoryError)
            return None
