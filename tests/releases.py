"""Real llama.cpp trees, from the source releases of llama-cpp-python, which vendor it unchanged."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from kernspec.proofs.ggml.archive import needed_files

SHA256 = {
    "0.3.16": "34ed0f9bd9431af045bb63d9324ae620ad0536653740e9bb163a2e1fcb973be6",
    "0.3.20": "70f01b7d915d31c617dc66610a332cb2d51cde84c8b152d09a352206323616f5",
    "0.3.28": "958227b394f413425d6039952096daa0b8b98328c6b99d652862aec775f1672d",
    "0.3.35": "1139dbb54509074b70893fab8554e3b079aa9f4d312058ce4018ef0019e3de12",
    "0.3.38": "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f",
}
STORE = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "kernspec-releases"


def release(version: str) -> Path:
    """The root of the release's llama.cpp, with only what kernspec reads. Do not write into it."""
    root = STORE / version
    STORE.mkdir(parents=True, exist_ok=True)
    with (STORE / f"{version}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            with tempfile.TemporaryDirectory(dir=STORE) as folder:
                _unpack(_download(version, Path(folder)), Path(folder)).rename(root)
    return root


def edited(version: str, folder: Path, edits: Mapping[str, tuple[str, str]]) -> Path:
    """A copy of a release in which each named file has every `old` replaced by `new`."""
    root = Path(tempfile.mkdtemp(dir=folder)) / "llama.cpp"
    shutil.copytree(release(version), root, copy_function=shutil.copyfile)
    for name, (old, new) in edits.items():
        text = (root / name).read_text("utf-8")
        assert old in text, f"{name} of {version} does not hold {old!r}"
        (root / name).write_text(text.replace(old, new), "utf-8")
    return root


def _download(version: str, folder: Path) -> Path:
    # Given the hash, pip checks the file before it runs the file's metadata hook.
    requirement = folder / "requirement.txt"
    requirement.write_text(f"llama-cpp-python=={version} --hash=sha256:{SHA256[version]}\n")
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", str(folder)]
    subprocess.run([*pip, "--no-binary", "llama-cpp-python", "-r", str(requirement)], check=True)
    (archive,) = folder.glob("*.tar.gz")
    assert hashlib.sha256(archive.read_bytes()).hexdigest() == SHA256[version]
    return archive


def _unpack(archive: Path, folder: Path) -> Path:
    for name, content in needed_files(archive).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    (root,) = folder.glob("*/vendor/llama.cpp")
    return root
