"""The pieces of a page's text, and the value that those of a table's cell come to."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Literal, NamedTuple

#: "spare" stands for a picture or a tick, or is written for screen readers.
Kind = Literal["text", "spare", "struck"]

STRUCK = "Struck-out text was left out, or is between ~~ where a cell has no other."
SPARE = "Labels of pictures, ticks and the like were left out where a cell also has text."
JOINED = "Digits in separate elements were joined, as in 1<b>2</b>: check those numbers."
NESTED = "A table inside a cell became that cell's text."

# With a space between them, 20 and 150 on two lines would be read as 20,150.
_BETWEEN_NUMBERS = re.compile(r"(?<=\d) *\n\s*(?=\d)")
_NO_VALUE = {"hidden", "password", "submit", "button", "reset", "image", "file"}


class Piece(NamedTuple):
    #: What the model reads, and what goes into a file. A mark of ours has only the first.
    shown: str
    value: str = ""
    kind: Kind = "text"


def field(given: dict[str, str]) -> Piece:
    """What an `<input>` with these attributes holds."""
    kind, value = given.get("type", "").lower(), given.get("value", "")
    if kind in ("checkbox", "radio"):
        state = "checked" if "checked" in given else "unchecked"
        return Piece(f" ({state}) ", f" {state} ", "spare")
    return Piece("") if kind in _NO_VALUE else Piece(f" {value} ", f"\n{value}\n")


def shown_by(pieces: Iterable[Piece]) -> str:
    return _tidy(piece.shown for piece in pieces)


def value_of(pieces: list[Piece]) -> tuple[str, list[str]]:
    """With what a reader should know of how it was made."""
    texts = [piece.value for piece in pieces if piece.kind == "text" and piece.value]
    text = _tidy([_BETWEEN_NUMBERS.sub(" | ", "".join(texts))])
    if len(pieces) == len(texts) <= 2:  # Most cells: a line break, and their text.
        return text, []
    labels = (piece.value.strip() for piece in pieces if piece.kind == "spare")
    spare = _tidy(f"{label} " for label in dict.fromkeys(labels))
    struck = _tidy(piece.value for piece in pieces if piece.kind == "struck")
    doubts = {
        STRUCK: struck,
        SPARE: text and spare and spare not in text,
        JOINED: any(a[-1].isdigit() and b[0].isdigit() for a, b in pairwise(texts)),
    }
    value = text or (f"~~{struck}~~" if struck else spare)
    return value, [doubt for doubt, holds in doubts.items() if holds]


def _tidy(texts: Iterable[str]) -> str:
    return " ".join("".join(texts).replace("\0", " ").split())
