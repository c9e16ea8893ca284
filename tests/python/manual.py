"""The README and the manual, as the tests of them read them."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt
from support import ROOT

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]


@dataclass
class Example:
    page: str
    line: int  # of its first line of code, from 1
    language: str  # an indented block counts as "sh"
    code: str
    runs: bool  # not after <!-- not run: why -->


def tokens_of(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text())


def examples_of(page):
    found, before = [], ""
    for token in tokens_of(page):
        if token.type in ("fence", "code_block"):
            fenced = token.type == "fence"
            runs = not re.match(r"<!-- not run: \S", before)
            language = token.info if fenced else "sh"
            found.append(Example(page, token.map[0] + 1 + fenced, language, token.content, runs))
        before = token.content
    return found


def spans_of(page):
    """Links, images, code and the rest of what stands within a line."""
    return [span for token in tokens_of(page) for span in token.children or []]


def anchors_of(page):
    """As GitHub makes them of the headings."""
    tokens = tokens_of(page)
    titles = [tokens[i + 1] for i, token in enumerate(tokens) if token.type == "heading_open"]
    texts = ["".join(span.content for span in title.children) for title in titles]
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts}
