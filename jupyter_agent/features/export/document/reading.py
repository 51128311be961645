"""Markdown, HTML and a cell's outputs as blocks."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from urllib.parse import unquote

from bs4 import BeautifulSoup, Tag
from bs4.element import NavigableString, PageElement

from ....base.metadata import Output
from ....notebook.tracing.markdown import NOTE
from ..markup import FindImage, from_markdown, has_content, inert
from ..outputs import (
    alt_text,
    image_in,
    insights_of,
    picture_of,
    plotly_in,
    spec_in,
    text_in,
)
from ..plain import without_cell_links
from .blocks import (
    Block,
    Figure,
    Heading,
    Paragraph,
    Preformatted,
    Span,
    Spans,
    Style,
    Table,
    spans_of,
    text_of,
)

#: A few bytes of HTML can ask for a cell that spans millions.
MAX_SPAN = 1000

_STYLES: dict[str, Style] = {
    "b": "bold",
    "strong": "bold",
    "i": "italic",
    "em": "italic",
    "s": "struck",
    "del": "struck",
    "code": "code",
    "sup": "sup",
    "sub": "sub",
    "var": "formula",
}
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_BLOCKS = {
    *("p", "div", "blockquote", "ul", "ol", "li", "pre", "table", "hr", "figure", "figcaption"),
    *("details", "summary", "center", "dl", "dt", "dd", "img", *_HEADINGS),
}
_FENCE_LANGUAGE = re.compile(r"(?m)^[ \t>]*(?:`{3,}|~{3,})[ \t]*([\w+#-]+)")
_WEB_ADDRESS = re.compile(r"(?i)(https?://|mailto:)\S+")
# Polars puts its shape above a table, and pandas below one that it has cut.
_SHAPE = re.compile(r"shape: \([\d_, ]+\)|\d+ rows × \d+ columns")


def markdown_blocks(markdown: str, find_image: FindImage) -> list[Block]:
    html = from_markdown(without_cell_links(markdown), find_image, typeset=False)
    return [_with_language(block, markdown) for block in _html_blocks(html)]


def _with_language(block: Block, markdown: str) -> Block:
    """Cleaning the HTML drops the class that names a code block's language."""
    if isinstance(block, Preformatted):
        start = block.text.strip().partition("\n")[0]
        for fence in _FENCE_LANGUAGE.finditer(markdown):
            code = markdown[fence.end() :].partition("\n")[2]
            if code.lstrip(" \t\n>").startswith(start):
                return replace(block, language=fence[1].lower())
    return block


def output_blocks(output: Output, find_image: FindImage) -> list[Block]:
    data = output.get("data", {})
    image, spec = image_in(data), spec_in(output)
    if image or spec or plotly_in(output):
        image = image or (picture_of(spec) if spec else None)
        return [Figure(image, alt_text(output), insights=insights_of(output), output=output)]
    if markdown := data.get("text/markdown") or data.get("text/latex"):
        return markdown_blocks(markdown, find_image)
    if has_content(html := inert(data.get("text/html", ""), find_image)):
        return _frame_blocks(html)
    text = text_in(output).strip("\n")
    return [Preformatted(text)] if text.strip() else []


def _frame_blocks(html: str) -> list[Block]:
    blocks = _html_blocks(html)
    shapes = [b for b in blocks if isinstance(b, Paragraph) and _SHAPE.fullmatch(text_of(b.spans))]
    others = [block for block in blocks if block not in shapes]
    if len(shapes) != 1 or len(others) != 1 or not isinstance(table := others[0], Table):
        return blocks
    shape = text_of(shapes[0].spans)
    if shape.startswith("shape"):
        table = _without_polars_marks(table)
    if not is_cut(table):
        return [table]
    rows, columns = [*map(int, re.findall(r"\d[\d_]*", shape)), 1][:2]
    return [replace(table, note=cut_note(rows, columns))]


def _without_polars_marks(table: Table) -> Table:
    """The types in its header, and the quotes around text."""
    header = [spans_of(text_of(cell).rpartition(" ")[0]) for cell in table.header]
    rows = [
        [spans_of(re.sub(r'(?s)\A"(.*)"\Z', r"\1", text_of(cell))) for cell in row]
        for row in table.rows
    ]
    return replace(table, header=header, rows=rows)


def is_cut(table: Table) -> bool:
    """Whether the library that displayed it has left rows or columns out."""
    dots = ("...", "..", "…")
    if any(text_of(cell) in dots for cell in table.header):
        return True
    texts = ({text_of(cell) for cell in row} - {""} for row in table.rows)
    return any(row and row.issubset(dots) for row in texts)


def cut_note(rows: int, columns: int) -> str:
    return f"Part of a table whose size is {rows:,} rows by {columns:,} columns."


def _html_blocks(html: str) -> list[Block]:
    """`html` must be `inert`."""
    return list(_blocks(BeautifulSoup(html, "html.parser"), Paragraph([])))


def _blocks(parent: Tag, like: Paragraph) -> Iterator[Block]:
    """Its paragraphs are `like` that one."""
    for is_block, nodes in groupby(parent.children, _is_block):
        if is_block:
            for tag in (node for node in nodes if isinstance(node, Tag)):
                yield from _block(tag, like)
        elif spans := _spans(nodes):
            yield replace(like, spans=spans)


def _is_block(node: PageElement) -> bool:
    return isinstance(node, Tag) and (node.name in _BLOCKS or bool(node.find(_BLOCKS)))


def _block(tag: Tag, like: Paragraph) -> Iterator[Block]:
    if tag.name in _HEADINGS:
        if spans := _spans(tag.children):
            yield Heading(int(tag.name[1]), spans)
    elif tag.name == "pre":
        if tag.get_text().strip():
            yield Preformatted(tag.get_text().strip("\n"))
    elif tag.name == "table":
        yield from _table(tag)
    elif tag.name == "img":
        yield from _picture(tag)
    elif tag.name in ("ul", "ol"):
        yield from _items(tag, like.depth + 1 if like.kind == "item" else 0)
    elif tag.name == "blockquote":
        yield from _blocks(tag, Paragraph([], "quote"))
    else:
        yield from _blocks(tag, like)


def _items(tag: Tag, depth: int) -> Iterator[Block]:
    start = _whole_number(tag, "start")
    for number, item in enumerate(tag.find_all("li", recursive=False), start):
        like = Paragraph([], "item", depth, number if tag.name == "ol" else None)
        blocks = list(_blocks(item, like))
        # An item has one marker, however many paragraphs it has.
        own = [b for b in blocks if isinstance(b, Paragraph) and replace(b, spans=[]) == like]
        lines = [span for block in own for span in (Span("\n"), *block.spans)]
        if lines:
            yield replace(like, spans=lines[1:])
        yield from (block for block in blocks if block not in own)


def _picture(tag: Tag) -> Iterator[Block]:
    alt = str(tag.get("alt") or "Figure")
    found = re.fullmatch(r"(?s)data:([\w/+]+)[^,]*,(.*)", str(tag.get("src", "")))
    if found and (image := image_in({found[1]: unquote(found[2])})):
        yield Figure(image, alt)
    else:
        yield Paragraph(spans_of(f"A picture is missing here: {alt}", "italic"))


def _spans(nodes: Iterable[PageElement]) -> Spans:
    """Neighbours with one look are joined, and spaces are as a browser shows them."""
    pieces = [piece for node in nodes for piece in _pieces(node, Span(""))]
    spans: Spans = []
    for look, same in groupby(pieces, lambda span: replace(span, text="")):
        text = re.sub(r" *\n *", "\n", re.sub(" +", " ", text_of(same)))
        if text := text if spans else text.lstrip():
            spans.append(replace(look, text=text))
    while spans and not spans[-1].text.strip():
        spans.pop()
    return spans and [*spans[:-1], replace(spans[-1], text=spans[-1].text.rstrip())]


def _pieces(node: PageElement, look: Span) -> Iterator[Span]:
    if isinstance(node, NavigableString):
        text = re.sub(r"[ \t\r\n]+", " ", str(node).replace("\u2060", ""))
        # An answer that has no cells to link to has the mark in plain words.
        for part in filter(None, re.split(rf"( {re.escape(NOTE)})", text)):
            is_mark = part.strip() == NOTE
            yield Span(part, frozenset(["warning"])) if is_mark else replace(look, text=part)
    elif isinstance(node, Tag):
        if node.name == "br":
            yield Span("\n")
        if node.name in _STYLES:
            look = replace(look, styles=look.styles | {_STYLES[node.name]})
        if _WEB_ADDRESS.fullmatch(address := str(node.get("href", ""))):
            look = replace(look, link=address)
        for child in node.children:
            yield from _pieces(child, look)
        if node.name in _BLOCKS or node.name in ("td", "th"):  # Within a table's cell.
            yield Span(" ")


def _table(tag: Tag) -> Iterator[Table]:
    lines = [row for row in tag.find_all("tr") if row.find_parent("table") is tag]
    grid = _grid(lines)
    if not any(grid):
        return
    heads = sum(1 for line in lines if line.find_parent("thead"))
    if not heads and not lines[0].find("td"):
        heads = 1
    width = max(map(len, grid))
    # pandas has a row for each level of the columns, and one more for the names of the index.
    header = [_joined(row.get(column) for row in grid[:heads]) for column in range(width)]
    body = [[row.get(column) for column in range(width)] for row in grid[heads:]]
    labels = 0
    while body and labels < width and (cell := body[0][labels]) and cell.name == "th":
        labels += 1
    if heads > 1 and labels:
        names = [_joined([grid[heads - 1].get(column)]) for column in range(width)]
        if any(names[:labels]) and not any(names[labels:]):
            header[:labels] = names[:labels]
    caption = tag.find("caption")
    yield Table(
        header if any(header) else [],
        [[_joined([cell]) for cell in row] for row in body],
        labels,
        " ".join(caption.get_text().split()) if caption else "",
    )


def _grid(lines: list[Tag]) -> list[dict[int, Tag]]:
    """Each row's cells by their columns. A cell is in every place that it spans."""
    grid: list[dict[int, Tag]] = [{} for _ in lines]
    for number, line in enumerate(lines):
        column = 0
        for cell in line.find_all(["th", "td"], recursive=False):
            while column in grid[number]:
                column += 1
            end = min(column + _whole_number(cell, "colspan"), max(MAX_SPAN, column + 1))
            for row in grid[number : number + _whole_number(cell, "rowspan")]:
                row.update(dict.fromkeys(range(column, end), cell))
    return grid


def _whole_number(tag: Tag, attribute: str) -> int:
    value = str(tag.get(attribute, ""))
    return int(value) if re.fullmatch(r"[1-9][0-9]{0,8}", value) else 1


def _joined(cells: Iterable[Tag | None]) -> Spans:
    distinct = {id(cell): cell for cell in cells if cell is not None}.values()
    parts = filter(None, (_spans(cell.children) for cell in distinct))
    return [span for part in parts for span in (Span(" "), *part)][1:]
