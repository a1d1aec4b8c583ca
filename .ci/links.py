"""Checks that the relative links of Markdown files lead to files and headings that exist.

Usage: links.py FILE...
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

CODE_BLOCK = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)
LINK = re.compile(r"\]\((?![a-z]+:)([^)\s]+)\)")


def prose(page: Path) -> str:
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page: Path) -> set[str]:
    """Returns the names that GitHub gives the page's headings."""
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in HEADING.findall(prose(page))}


def broken_links(page: Path) -> Iterator[str]:
    for link in LINK.findall(prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{page}: the link to {link} leads nowhere"


if __name__ == "__main__":
    problems = [problem for name in sys.argv[1:] for problem in broken_links(Path(name))]
    sys.exit("\n".join(problems) or None)
