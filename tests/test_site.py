"""The generated site, the Sphinx extension, the manual, and models."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import gguf
import pytest

import kernspec
from kernspec.models import Geometry, read_model
from kernspec.reports.text import cache_table
from tests.example import EXAMPLE, edited_example, in_dispatch

ROOT = Path(__file__).parents[1]
MARKUP = "<img src=x onerror=alert(1)>"
FAULT = in_dispatch(f"    GGML_ASSERT(Q->ne[1] != 512);  // {MARKUP}")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    tree = edited_example(tmp_path_factory.mktemp("tree") / MARKUP, [FAULT])
    folder = tmp_path_factory.mktemp("site")
    return kernspec.docs(tree, folder, architectures=["sm_61", "gfx1100"]).parent


def test_the_site_needs_no_network_and_keeps_text_as_text(site):
    pages = {each.name: each.read_text() for each in site.glob("*.html")}
    assert {"rules.html", "support.html", "routes.html", "scratch.html"} < pages.keys()
    for text in pages.values():
        assert MARKUP not in text
        assert not re.search(r"""<(script|link|img)[^>]*(src|href)=["']https?:""", text)
    assert "●✕" in pages["support.html"] and "flash_attn_ext_vec" in pages["routes.html"]


def test_a_folder_of_other_files_is_not_written_over(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(kernspec.InputError, match="holds something else"):
        kernspec.docs(EXAMPLE, tmp_path)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_in_a_browser_a_finding_leads_to_its_line_and_figures_follow_the_theme(site):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, strokes = browser.new_page(offline=True), set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            page.goto((site / "scratch.html").as_uri())
            strokes.add(
                page.locator("figure polyline").first.evaluate("e => getComputedStyle(e).stroke")
            )
        page.goto((site / "rules.html").as_uri())
        page.locator("a", has_text="fattn.cu:").first.click()
        assert MARKUP in page.locator(":target").inner_text() and len(strokes) == 2
        browser.close()


def test_the_manual_builds_with_no_warning(tmp_path):
    command = [sys.executable, "-m", "sphinx", "-q", "-W", "-d", tmp_path / "trees", ROOT / "docs"]
    finished = subprocess.run([*command, tmp_path / "html"], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert "<svg" in (tmp_path / "html" / "specification.html").read_text()


@pytest.mark.parametrize("page", ["kernels.md", "commands.md", "your-kernels.md"])
def test_the_manuals_python_runs(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert blocks
    for block in blocks:
        subprocess.run([sys.executable, "-c", block], check=True)


@pytest.fixture
def model(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "model.gguf", "llama")
    writer.add_token_list([f"token {each}" for each in range(5000)])
    writer.add_embedding_length(2048)
    writer.add_head_count(16)
    writer.add_head_count_kv([4, 0, 8])
    writer.add_context_length(1000)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return tmp_path / "model.gguf"


def test_a_model_narrows_each_command(model, tmp_path):
    assert read_model(model).geometries == (Geometry(128, 128, 4, 4), Geometry(128, 128, 8, 2))
    tree = edited_example(tmp_path / "tree", [in_dispatch("    GGML_ASSERT(Q->ne[0] != 64);")])
    card = {"architectures": ["sm_89"]}
    assert (
        kernspec.check(tree, **card).status,
        kernspec.check(tree, model=model, **card).status,
    ) == (1, 0)
    table = cache_table(kernspec.explain(tree, [], architecture="sm_89", model=model))
    assert re.search(r"4×4 +q8_0 +1024 +512 +on the GPU, as f16 +(≥ )?2 MiB", table), table
    support = (
        kernspec.docs(tree, tmp_path / "site", model=model, **card).parent / "support.html"
    ).read_text()
    assert "<p>128</p>" in support and "<p>64</p>" not in support


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:3000], "ends inside its header"),
        (lambda data: json.dumps({}).encode(), "not a GGUF file"),
        (lambda data: data[:4] + b"\0\0\0\3" + data[8:], "big-endian"),
        (lambda data: data.replace(b"head_count", b"tail_count"), "no model with attention heads"),
        (lambda data: data[:24] + b"\xff" * 8 + data[32:], "ends inside its header"),
    ],
)
def test_a_bad_model_gets_one_message(model, change, message):
    model.write_bytes(change(model.read_bytes()))
    with pytest.raises(kernspec.InputError, match=message):
        read_model(model)
