"""Decides whether a case's float64 reference is worked out on the host or on the card."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import numpy as np

from kernspec.fuzzing.domain import Domain
from kernspec.proofs.solving.space import Point

LARGE = 2**20  # multiplications, which take the host as long as CuPy's launches take
WORTH_STARTING = 2**32  # multiplications, which take as long as starting CuPy


class Reckoner:
    """A worker may crash soon, so it starts CuPy only once large cases have cost it as much."""

    def __init__(self, may_use_card: bool) -> None:
        self.has_card, self.spent = may_use_card and find_spec("cupy") is not None, 0

    def arrays_for(self, domain: Domain, point: Point) -> ModuleType:
        work = domain.space.work(point)
        if not (self.has_card and domain.semantics.takes_cupy and work >= LARGE):
            return np
        self.spent += work
        return import_module("cupy") if self.spent >= WORTH_STARTING else np
