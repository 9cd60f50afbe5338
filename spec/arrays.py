"""Lets the same maths run on NumPy's arrays and on CuPy's."""

import sys
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


def module_of(array: Array) -> Any:
    """numpy or cupy."""
    return sys.modules["cupy" if hasattr(array, "__cuda_array_interface__") else "numpy"]
