from collections.abc import Iterator
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    """A cache that starts empty, and that xdist's workers share."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if base.name.startswith("popen-gw") else base) / "cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERNSPEC_CACHE", str(folder))
        yield folder


@pytest.fixture
def empty_cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """A cache for this test alone, which it may damage."""
    monkeypatch.setenv("KERNSPEC_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
