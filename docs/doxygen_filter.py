#!/usr/bin/env python3
"""Prints a public header with its plain comments marked for Doxygen."""

import re
import sys
from pathlib import Path

COMMENT = r"/\*(?:(?!\*/).)*\*/"
DECLARATION = r"CK_API [^;]*;\n"


def repeated(match: re.Match[str]) -> str:
    """A comment holds for all the functions of its paragraph."""
    comment, functions = match.groups()
    return "".join(comment + each for each in re.findall(DECLARATION, functions))


def marked(match: re.Match[str]) -> str:
    before, comment = match.groups()
    text = re.sub(r"[@#<>&%\\]", r"\\\g<0>", comment.removeprefix("/*"))
    text = re.sub(r"\n \*   (?=\S)", "\n * ", text)  # a hanging indent is no code block
    text = re.sub(r"\* (Errors|Ownership|Threads|Fork|Growth):", r"* @par \1\n *", text)
    text = re.sub(r"(\n \*     .*)+", r"\n * <pre>\g<0>\n * </pre>", text)
    if match.start() == 0:
        is_main = text.startswith(" libckclient:")
        main_page = "/** @mainpage\n * Start with ckclient.h.\n *\n *" + text if is_main else ""
        return f"/** @file\n *{text}{main_page}"
    if section := re.match(r" ---- (.*) ----", text):
        return f"/** @name {section[1]}\n *{text[section.end() :]}"
    return f"{before}/**{'<' if before.strip() else ''}{text}"


def main(header: str) -> None:
    text = Path(header).read_text()
    text = re.sub(rf"^({COMMENT}\n)((?:{DECLARATION})+)", repeated, text, flags=re.M | re.S)
    print(re.sub(rf"^([^\n]*?)({COMMENT})", marked, text, flags=re.M | re.S), end="")


if __name__ == "__main__":
    main(sys.argv[1])
