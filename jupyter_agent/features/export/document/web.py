"""A document as one HTML file, which is also what a PDF is printed from."""

from collections.abc import Iterator
from html import escape
from itertools import groupby

from ..markup import inert, mathml
from ..page import Page, asset, picture_html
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
from .tables import numeric_columns, parts

#: In the characters of a table.
PAGE_WIDTH = 88

_TAGS: dict[Style, str] = {
    "code": "code",
    "sup": "sup",
    "sub": "sub",
    "struck": "s",
    "italic": "em",
    "bold": "strong",
    "warning": "mark",
}


def to_html(document: Document, page: Page) -> str:
    title, subtitle = escape(document.title), escape(document.subtitle)
    body = [f"<header><h1>{title}</h1><p>{subtitle}</p></header>"]
    for is_list, blocks in groupby(document.blocks, _is_item):
        if is_list:
            body += _lists([block for block in blocks if isinstance(block, Paragraph)])
        else:
            body += (_block(block, page) for block in blocks)
    return page.whole(body, asset("report.css"))


def _is_item(block: Block) -> bool:
    return isinstance(block, Paragraph) and block.kind == "item"


def _lists(items: list[Paragraph]) -> Iterator[str]:
    """An item holds the deeper ones that follow it."""
    families: list[list[Paragraph]] = []
    for item in items:
        if families and item.depth > families[-1][0].depth:
            families[-1].append(item)
        else:
            families.append([item])
    for tag, same in groupby(families, lambda family: "ol" if family[0].number else "ul"):
        yield f"<{tag}>"
        for item, *inner in same:
            value = f' value="{item.number}"' if item.number else ""
            yield f"<li{value}>{_inline(item.spans)}{''.join(_lists(inner))}</li>"
        yield f"</{tag}>"


def _block(block: Block, page: Page) -> str:
    match block:
        case Heading():
            tag = f"h{min(block.level + 1, 6)}"
            return f"<{tag}>{_inline(block.spans)}</{tag}>"
        case Paragraph():
            return f'<p class="{block.kind}">{_inline(block.spans)}</p>'
        case Preformatted():
            return f"<pre>\n{escape(block.text)}</pre>"
        case Table():
            return "\n".join(_table(part, widths) for part, widths in parts(block, PAGE_WIDTH))
        case Figure():
            return _figure(block, page)


def _table(table: Table, widths: list[float]) -> str:
    columns = "".join(f'<col style="width: {width / sum(widths):.0%}">' for width in widths)
    kinds = [' class="number"' if is_numeric else "" for is_numeric in numeric_columns(table)]

    def row(cells: list[Spans], tag: str) -> str:
        pairs = zip(cells, kinds, strict=True)
        return f"<tr>{''.join(f'<{tag}{kind}>{_inline(c)}</{tag}>' for c, kind in pairs)}</tr>"

    lines = [
        '<div class="table">',
        table.caption and f'<p class="caption">{escape(table.caption)}</p>',
        f'<table style="width: {max(sum(widths) / PAGE_WIDTH, 0.5):.0%}">',
        f"<colgroup>{columns}</colgroup>",
        f"<thead>{row(table.header, 'th')}</thead>" if table.header else "",
        *(row(cells, "td") for cells in table.rows),
        "</table>",
        table.note and f'<p class="note">{escape(table.note)}</p>',
        "</div>",
    ]
    return "\n".join(filter(None, lines))


def _figure(figure: Figure, page: Page) -> str:
    if figure.image:
        picture = picture_html(figure.image, figure.alt, figure.output or {})
    else:
        picture = page.drawn(figure.output or {}) or f'<p class="note">{NO_PICTURE}</p>'
    caption = f'<p class="caption">{escape(figure.caption)}</p>' if figure.caption else ""
    insights = "".join(f"<li>{escape(text)}</li>" for text in figure.insights)
    below = caption + (f'<ul class="note">{insights}</ul>' if insights else "")
    return f"<figure>{picture}<figcaption>{below}</figcaption></figure>"


def _inline(spans: Spans) -> str:
    return "".join(map(_span, spans))


def _span(span: Span) -> str:
    html = escape(span.text, quote=False).replace("\n", "<br>")
    if "formula" in span.styles:
        html = inert(mathml(span.text), lambda address: None) or html
    for style, tag in _TAGS.items():
        if style in span.styles:
            html = f"<{tag}>{html}</{tag}>"
    return f'<a href="{escape(span.link)}" rel="noreferrer">{html}</a>' if span.link else html
