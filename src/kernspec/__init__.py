"""Proves invariants of GPU kernel dispatch against the real source."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kernspec.checking import check
    from kernspec.diffing import diff
    from kernspec.explaining import explain
    from kernspec.fuzzing.running import fuzz
    from kernspec.measuring import resources
    from kernspec.site.building import docs
    from kernspec.spec.errors import InputError

__all__ = ["InputError", "check", "diff", "docs", "explain", "fuzz", "resources"]
_HOMES = {
    "InputError": "spec.errors",
    "check": "checking",
    "diff": "diffing",
    "docs": "site.building",
    "explain": "explaining",
    "fuzz": "fuzzing.running",
    "resources": "measuring",
}


def __getattr__(name: str) -> object:
    """Imports on first use, so that the command line starts quickly."""
    if name not in _HOMES:
        raise AttributeError(f"module 'kernspec' has no attribute {name!r}")
    return getattr(import_module(f"kernspec.{_HOMES[name]}"), name)
