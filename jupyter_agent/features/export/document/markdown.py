"""A document as Markdown."""

import re
from collections.abc import Callable
from urllib.parse import quote

from ....base.markdown import DOLLAR, as_text, fenced, sanitised
from ..outputs import Image
from .blocks import (
    NO_PICTURE,
    Block,
    Document,
    Figure,
    Heading,
    Paragraph,
    Preformatted,
    Span,
    Spans,
    Style,
    Table,
)
from .tables import numeric_columns

#: Stores a picture beside the document, and gives its address.
Store = Callable[[Image], str]

_MARKS: dict[Style, tuple[str, str]] = {
    "sup": ("<sup>", "</sup>"),
    "sub": ("<sub>", "</sub>"),
    "struck": ("~~", "~~"),
    "italic": ("*", "*"),
    "bold": ("**", "**"),
}


def to_markdown(document: Document, store: Store) -> str:
    text = f"# {_escaped(document.title)}\n\n{_escaped(document.subtitle)}"
    was_item = False
    for block in document.blocks:
        is_item = isinstance(block, Paragraph) and block.kind == "item"
        text += ("\n" if is_item and was_item else "\n\n") + _block(block, store)
        was_item = is_item
    return text + "\n"


def _block(block: Block, store: Store) -> str:
    match block:
        case Heading():
            return f"{'#' * min(block.level + 1, 6)} {_inline(block.spans)}"
        case Paragraph(kind="item"):
            marker = "-" if block.number is None else f"{block.number}."
            return f"{'    ' * block.depth}{marker} {_prose(block.spans)}"
        case Paragraph():
            return ("" if block.kind == "text" else "> ") + _prose(block.spans)
        case Preformatted():
            return fenced(block.text, "text")
        case Table():
            return _table(block)
        case Figure():
            return _figure(block, store)


def _table(table: Table) -> str:
    rules = ["--:" if is_numeric else ":--" for is_numeric in numeric_columns(table)]
    header = [_inline(cell) for cell in table.header] or [""] * len(rules)
    rows = [header, rules, *([_inline(cell) for cell in row] for row in table.rows)]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join(filter(None, [_caption(table.caption), grid, _escaped(table.note)]))


def _figure(figure: Figure, store: Store) -> str:
    picture = f"![{_escaped(figure.alt)}]({store(figure.image)})" if figure.image else NO_PICTURE
    insights = "\n".join(f"- {_escaped(text)}" for text in figure.insights)
    return "\n\n".join(filter(None, [picture, _caption(figure.caption), insights]))


def _caption(text: str) -> str:
    return text and f"*{_escaped(text)}*"


def _prose(spans: Spans) -> str:
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", _inline(spans))  # Or it would start a list.


def _inline(spans: Spans) -> str:
    return "".join(map(_span, spans))


def _span(span: Span) -> str:
    core = span.text.strip()
    if not core:
        return span.text.replace("\n", "<br>")
    before, after = span.text.split(core, 1)
    text = "<br>".join(map(_escaped, core.split("\n")))
    # In a table, a renderer may take these characters for markup even between backticks.
    if "code" in span.styles and not re.search(r"[`|<\[\n]", core):
        text = f"`{core}`"
    elif "formula" in span.styles and not re.search(r"[`|$]", core):
        text = sanitised(f"${' '.join(core.split())}$")
    for style, (opening, closing) in _MARKS.items():
        if style in span.styles:
            text = opening + text + closing
    if span.link:
        text = f"[{text}]({quote(span.link, safe=':/?&=#%@+,;')})"
    # With the bracket of a link after it, this would start a picture.
    text = re.sub(r"!$", r"\\!", text)
    return (before + text + after).replace("\n", "<br>")


def _escaped(text: str) -> str:
    return as_text(text).replace(DOLLAR, r"\$")
