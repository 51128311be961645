"""What a document is made of."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from ....base.metadata import Output
from ..outputs import Image

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

#: A "warning" is the mark on a number that was not traced. A "formula" is LaTeX.
Style = Literal["bold", "italic", "struck", "code", "sup", "sub", "formula", "warning"]


@dataclass(frozen=True)
class Span:
    text: str
    styles: frozenset[Style] = frozenset()
    link: str = ""


Spans = list[Span]


@dataclass(frozen=True)
class Heading:
    #: From 1, which is the level below the document's title.
    level: int
    spans: Spans


@dataclass(frozen=True)
class Paragraph:
    spans: Spans
    kind: Literal["text", "quote", "warning", "item"] = "text"
    #: For an item of a list: how many lists are around its own, and its number if it has one.
    depth: int = 0
    number: int | None = None


@dataclass(frozen=True)
class Preformatted:
    text: str
    #: Empty unless it is code.
    language: str = ""


@dataclass(frozen=True)
class Table:
    #: All rows have one length, as has the header unless it is empty.
    header: list[Spans]
    rows: list[list[Spans]]
    #: How many columns at the left name the rows.
    labels: int = 0
    caption: str = ""
    note: str = ""


@dataclass(frozen=True)
class Figure:
    #: None for a chart that only a browser can draw, from its `output`.
    image: Image | None
    alt: str
    caption: str = ""
    #: What the chart shows, in sentences.
    insights: list[str] = field(default_factory=list)
    output: Output | None = None


Block = Heading | Paragraph | Preformatted | Table | Figure

NO_PICTURE = "This chart has no picture for this format. The HTML version shows it."


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    blocks: list[Block]


def spans_of(text: str, *styles: Style) -> Spans:
    return [Span(text, frozenset(styles))] if text else []


def text_of(spans: Iterable[Span]) -> str:
    return "".join(span.text for span in spans)


def writable(text: str) -> str:
    """Without the characters that XML, and so Word and PowerPoint, can't hold."""
    return _NOT_IN_XML.sub("", text)
