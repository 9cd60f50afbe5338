"""A cache on disk, keyed by content, that any number of runs may share.

An entry appears by an atomic rename and is checked when read, so a damaged one is a miss.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from kernspec.spec.errors import InputError

DIGEST_LENGTH = 32  # hexadecimal digits


def root() -> Path:
    chosen = os.environ.get("KERNSPEC_CACHE")
    shared = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(chosen or f"{shared}/kernspec").expanduser().absolute()


def digest(*parts: str | bytes) -> str:
    """A hash that tells ("ab", "c") from ("a", "bc")."""
    state = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        state.update(len(data).to_bytes(8))
        state.update(data)
    return state.hexdigest()[:DIGEST_LENGTH]


def lookup(kind: str, key: str) -> bytes | None:
    entry = _read(_entry(kind, key)) or b""
    checksum, data = entry[:DIGEST_LENGTH], entry[DIGEST_LENGTH:]
    return data if checksum == digest(key, data).encode() else None


def store(kind: str, key: str, data: bytes) -> None:
    _write(_entry(kind, key), digest(key, data).encode() + data)


def cached_bytes(kind: str, key: str, produce: Callable[[], bytes]) -> bytes:
    data = lookup(kind, key)
    if data is None:
        data = produce()
        store(kind, key, data)
    return data


def cached_file(kind: str, key: str, produce: Callable[[], bytes], suffix: str = "") -> Path:
    """A file with exactly the bytes that `produce` gives."""
    name = f"content{suffix}"
    return folder_with(kind, {name: cached_bytes(kind, key, produce)}) / name


def folder_with(kind: str, files: Mapping[str, bytes]) -> Path:
    """A folder, named by its content, that holds these files under their relative paths."""
    names = sorted(files)
    folder = root() / kind / f"{digest(*names, *(files[name] for name in names))}.d"
    for name in names:
        if _read(folder / name) != files[name]:
            _write(folder / name, files[name])
    return folder


def saved_fault(details: str) -> Path:
    """A file with the traceback of a fault of kernspec's own, for a report."""
    return folder_with("faults", {"traceback.txt": details.encode()}) / "traceback.txt"


@contextmanager
def scratch() -> Iterator[Path]:
    """A private folder that is removed afterwards. Unlike /tmp, it can hold programs."""
    with _writing():
        (root() / "scratch").mkdir(parents=True, exist_ok=True)
        folder = tempfile.TemporaryDirectory(dir=root() / "scratch", ignore_cleanup_errors=True)
    with folder as name:
        yield Path(name).resolve()


def _entry(kind: str, key: str) -> Path:
    return root() / kind / digest(key)


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


def _write(path: Path, data: bytes) -> None:
    with _writing():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{os.urandom(8).hex()}.partial")
        try:
            partial.write_bytes(data)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot write to the cache at {root()}: {error.strerror}. "
            "Set KERNSPEC_CACHE to a writable folder."
        ) from error
