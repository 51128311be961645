"""Links and marks in an answer's Markdown, and taking them out again."""

import re
from urllib.parse import quote, unquote

NOTE = "(not traced to code)"
# Of the tags that stand out, <sup> is the one that GitHub, JupyterLab and nbconvert all keep.
_MARK = f"<sup> {NOTE}</sup>"
# Invisible. It keeps a bracket from joining what is beside it: `![` or, within a word, `**[`.
_JOINER = "\u2060"
_JOINS_BEFORE = re.compile(r"(?:[!\]\\]|[^\W_][*_~]+)\Z")
_JOINS_AFTER = re.compile(r"[*_~]+[^\W_]")
_LINK = re.compile(
    rf"{_JOINER}?\[((?:[^\[\]\n]|\[[^\[\]\n]{{0,99}}\]){{1,600}})\]\(#cell-id=([^()\s]*)\){_JOINER}?"
)


def with_emphasis(markdown: str, start: int, end: int) -> tuple[int, int]:
    """Bold within a word, as Chinese has it, can't hold a link in nbconvert. A link can hold it."""
    for stars in ("***", "**", "*"):
        left, right = start - len(stars), end + len(stars)
        if left >= 0 and markdown[left:start] == markdown[end:right] == stars:
            beside = markdown[max(left - 1, 0) : left] + markdown[right : right + 1]
            if any(map(str.isalpha, beside)):
                return left, right
    return start, end


def linked(markdown: str, start: int, end: int, cell: str) -> str:
    joiner = _JOINER if _JOINS_BEFORE.search(markdown[max(start - 5, 0) : start]) else ""
    link = f"[{markdown[start:end]}](#cell-id={quote(cell, safe='')})"
    return joiner + link + _joiner_after(markdown, end)


def marked(markdown: str, start: int, end: int) -> str:
    # Text on the closing line of a displayed formula would stop GitHub from typesetting it.
    gap = "\n" if markdown.endswith("\n$$", start, end) else ""
    return markdown[start:end] + gap + _MARK + _joiner_after(markdown, end)


def _joiner_after(markdown: str, end: int) -> str:
    return _JOINER if _JOINS_AFTER.match(markdown, end) else ""


def links_in(markdown: str) -> list[tuple[str, str]]:
    """Each link's text and its cell."""
    return [(text, unquote(cell)) for text, cell in _LINK.findall(markdown)]


def unmarked(markdown: str) -> str:
    """The answer as the model wrote it."""
    markdown = re.sub(rf"(?:(?<=\n\$\$)\n)?{re.escape(_MARK)}{_JOINER}?", "", markdown)
    return _LINK.sub(r"\1", markdown)
