"""All that the manual points to exists, and the README points to all of the manual."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from manual import PAGES, anchors_of, spans_of
from support import ROOT

FOLDERS = ["client", "cmake", "daemon", "docs", "include", "kernels", "packaging", "proto", "tests"]
TREE = [f"/{path.relative_to(ROOT)}" for folder in FOLDERS for path in (ROOT / folder).rglob("*")]
GENERATED = ["ckd/prim.h"]


def links_of(page):
    """The path from the root and the anchor of each relative one."""
    for span in spans_of(page):
        if span.type in ("link_open", "image"):
            url = urlsplit(span.attrGet("href") or span.attrGet("src"))
            if not url.scheme:
                path = os.path.normpath(Path(page).parent / unquote(url.path)) if url.path else page
                yield path, unquote(url.fragment)


@pytest.mark.parametrize("page", [*PAGES, "tests/fuzz/README.md", "tests/simt/README.md"])
def test_links_lead_somewhere(page):
    broken = [
        (path, anchor)
        for path, anchor in links_of(page)
        if not (ROOT / path).exists() or (anchor and anchor not in anchors_of(path))
    ]
    assert not broken


@pytest.mark.parametrize("page", PAGES)
def test_the_source_files_that_are_named_exist(page):
    """A page may leave out the folders above one."""
    source = rf"({'|'.join(FOLDERS)})/[\w./-]+|[\w/]+/\w+\.[ch]|\w+\.c"
    names = [span.content for span in spans_of(page) if span.type == "code_inline"]
    missing = [
        name
        for name in names
        if re.fullmatch(source, name) and not name.endswith(tuple(GENERATED))
        if not any(path.endswith("/" + name.strip("/")) for path in TREE)
    ]
    assert not missing


@pytest.mark.parametrize("page", PAGES)
def test_the_c_names_that_are_given_exist(page):
    headers = "".join(path.read_text() for path in (ROOT / "include").rglob("*.h"))
    code = " ".join(span.content for span in spans_of(page) if span.type == "code_inline")
    names = r"\b(?:ck|CK)_\w*[^\W_]\b"
    assert not set(re.findall(names, code)) - set(re.findall(names, headers))


def test_the_readme_lists_every_page():
    assert not set(PAGES[1:]) - {path for path, _ in links_of("README.md")}


def test_the_chart_shows_the_published_figures():
    """If not, run tests/bench/plot_headline.py."""
    labels = " ".join(re.findall(r">([^<]*)</text>", (ROOT / "docs/headline.svg").read_text()))
    figures = re.findall(r"\d+,\d+|\d+\.\d+", labels)
    published = re.findall(r"\d+,\d+|\d+\.\d+", (ROOT / "docs/performance.md").read_text())
    assert figures
    assert not set(figures) - set(published)
