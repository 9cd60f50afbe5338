from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from kernspec.impl import cache
from kernspec.spec.errors import InputError

pytestmark = pytest.mark.usefixtures("empty_cache")


def files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def test_digest_keeps_its_parts_apart() -> None:
    assert cache.digest("ab", "c") != cache.digest("a", "bc")
    assert cache.digest("é") == cache.digest("é".encode())


@pytest.mark.parametrize("data", [b"", b"first"])
def test_an_entry_is_produced_once(data: bytes) -> None:
    assert cache.lookup("kind", "key") is None
    assert cache.cached_bytes("kind", "key", lambda: data) == data
    assert cache.cached_bytes("kind", "key", lambda: b"second") == data
    assert cache.lookup("other kind", "key") is None


@pytest.mark.parametrize("keep", [0, 10, -1])
def test_damaged_entries_are_rebuilt(empty_cache: Path, keep: int) -> None:
    cache.cached_file("kind", "key", lambda: b"content")
    for path in files_in(empty_cache):
        path.write_bytes(path.read_bytes()[:keep] + b"?")
    assert cache.lookup("kind", "key") is None
    assert cache.cached_file("kind", "key", lambda: b"content").read_bytes() == b"content"


def test_an_interrupted_write_leaves_nothing(
    empty_cache: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    def interrupt(*_: object) -> None:
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        cache.store("kind", "key", b"content")
    assert files_in(empty_cache) == []


def test_readers_never_see_half_an_entry() -> None:
    values = [bytes([index]) * 200_000 for index in range(40)]

    def store_and_read(value: bytes) -> bytes | None:
        cache.store("kind", "key", value)
        return cache.lookup("kind", "key")

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(store_and_read, values)) <= set(values)


def test_an_unwritable_cache_is_named(empty_cache: Path) -> None:
    empty_cache.write_text("a file, where a folder should be")
    with pytest.raises(InputError, match="KERNSPEC_CACHE"):
        cache.store("kind", "key", b"")
    with pytest.raises(InputError, match="KERNSPEC_CACHE"), cache.scratch():
        pass
