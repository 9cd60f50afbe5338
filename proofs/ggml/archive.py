"""Unpacks into the cache the part of a source archive that kernspec reads."""

import hashlib
import lzma
import marshal
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath

from kernspec.impl.cache import cached_bytes, digest, folder_with
from kernspec.proofs.ggml.includes import upward_includes
from kernspec.spec.errors import InputError

SUFFIXES = (".tar.gz", ".tgz", ".tar.xz", ".tar", ".zip")
MOST_BYTES = 2**30  # unpacked; llama.cpp needs about 30 MiB
# A tar file is read once, in order, so this is decided before it is known where ggml lies.
CANDIDATE = re.compile(
    r"(^|/)(cmake|include|src)/"
    r"|(^|/)(CMakeLists\.txt|test-backend-ops\.cpp|(LICENSE|VERSION)[^/]*)$|\.(cmake|in|h|hpp|cuh)$"
)
DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError)


def unpacked(archive: Path) -> Path:
    if not archive.name.lower().endswith(SUFFIXES):
        raise InputError(f"{archive} is neither a folder nor an archive ({', '.join(SUFFIXES)})")
    with archive.open("rb") as stream:
        content = hashlib.file_digest(stream, "sha256").digest()
    key = digest(content, Path(__file__).read_bytes())
    packed = cached_bytes("archives", key, lambda: marshal.dumps(needed_files(archive)))
    return folder_with("archives", marshal.loads(packed))


def needed_files(archive: Path) -> dict[str, bytes]:
    members = _zip_members if archive.name.lower().endswith(".zip") else _tar_members
    try:
        files = dict(members(archive))
    except (*DAMAGE, NotImplementedError, RuntimeError) as error:
        reason = str(error).splitlines()[0].rstrip(":")
        raise InputError(f"{archive} is a damaged or unreadable archive: {reason}") from error
    return needed(files, lambda names: {name: files[name] for name in names})


def needed(
    names: Collection[str], read: Callable[[Sequence[str]], dict[str, bytes]]
) -> dict[str, bytes]:
    """Each copy of ggml, with the build files and backend tests of the project that holds it."""
    header = "include/ggml.h"
    copies = [name.removesuffix(header) for name in names if f"/{name}".endswith(f"/{header}")]
    projects = [copy.removesuffix("ggml/") for copy in copies]
    wanted = [rf"{re.escape(copy)}(include|src)/.*" for copy in copies]
    wanted += [
        rf"{re.escape(top)}(cmake/.*|[^/]*|tests/test-backend-ops\.cpp)"
        for top in copies + projects
    ]
    pattern = re.compile("|".join(wanted))
    waiting = {name for name in names if pattern.fullmatch(name) and CANDIDATE.search(name)}
    found: dict[str, bytes] = {}
    while waiting:
        found |= (new := read(sorted(waiting)))
        included = (each for name in new for each in upward_includes(name, new[name]))
        waiting = {each for each in included if each in names and each not in found}
    return found


def _tar_members(archive: Path) -> Iterator[tuple[str, bytes]]:
    total = 0
    with tarfile.open(archive) as bundle:
        for member in bundle:
            if member.isdir() or not CANDIDATE.search(member.name):
                continue
            name = _checked(archive, member.name, total := total + member.size)
            # A link is read as the member that it names, and never from the file system.
            try:
                stream = bundle.extractfile(member)
            except (KeyError, RecursionError):
                continue
            if stream:
                yield name, stream.read()
        # The checksum of the compressed stream is checked only at its very end.
        while bundle.fileobj and bundle.fileobj.read(2**20):
            pass


def _zip_members(archive: Path) -> Iterator[tuple[str, bytes]]:
    total = 0
    with zipfile.ZipFile(archive) as bundle:
        for member in bundle.infolist():
            is_link = stat.S_ISLNK(member.external_attr >> 16)
            if not member.is_dir() and not is_link and CANDIDATE.search(member.filename):
                name = _checked(archive, member.filename, total := total + member.file_size)
                yield name, bundle.read(member)


def _checked(archive: Path, name: str, total_bytes: int) -> str:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise InputError(f"{archive} holds a path that leads outside it: {name}")
    if total_bytes > MOST_BYTES:
        raise InputError(f"{archive} holds over {MOST_BYTES >> 20} MiB of source: unpack it first")
    return str(path)
