"""Names this installation, so that nothing cached by another version is ever used."""

from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from kernspec.impl.cache import digest


@cache
def code_digest() -> str:
    folders = (find_spec(f"kernspec.{name}") for name in ("spec", "impl", "proofs"))
    files = sorted(
        path
        for folder in folders
        if folder and folder.origin
        for path in Path(folder.origin).parent.rglob("*.*")
        if path.suffix != ".pyc" and path.is_file()
    )
    libraries = map(version, ("ziglang", "llvmlite", "z3-solver"))
    return digest(*libraries, *(path.read_bytes() for path in files))
