"""An HTML table: the values of its cells, and their places in a rectangle."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

MAX_COLUMNS = 1000
# For a whole page. A few bytes of spans can ask for millions.
MAX_CELLS = 2_000_000
# A table around others, with more than this in a cell and no header, only lays the page out.
MAX_VALUE_CHARACTERS = 200

_ORDER = {"thead": 0, "tbody": 1, "tfoot": 2}

#: A "label" stands for a picture or a tick, or is written for screen readers.
PieceKind = Literal["text", "label", "struck"]

STRUCK = "Struck-out text was left out, or is between ~~ where a cell has no other."
LABELS = "Labels of pictures, ticks and the like were left out where a cell also has text."
JOINED = "Digits in separate elements were joined, as in 1<b>2</b>: check those numbers."
NESTED = "A table inside a cell became that cell's text."

# With a space between them, 20 and 150 on two lines would be read as 20,150.
_BETWEEN_NUMBERS = re.compile(r"(?<=\d) *\n\s*(?=\d)")
_NO_VALUE = {"hidden", "password", "submit", "button", "reset", "image", "file"}


class Piece(NamedTuple):
    """A piece of a page's text."""

    #: What the model reads.
    shown: str
    #: What goes into a file. Our own marks, such as a link's brackets, have no value.
    value: str = ""
    kind: PieceKind = "text"


def input_piece(attributes: dict[str, str]) -> Piece:
    """What an `<input>` with these attributes holds."""
    kind, value = attributes.get("type", "").lower(), attributes.get("value", "")
    if kind in ("checkbox", "radio"):
        state = "checked" if "checked" in attributes else "unchecked"
        return Piece(f" ({state}) ", f" {state} ", "label")
    return Piece("") if kind in _NO_VALUE else Piece(f" {value} ", f"\n{value}\n")


def shown_text(pieces: Iterable[Piece]) -> str:
    return _tidy(piece.shown for piece in pieces)


def cell_value(pieces: list[Piece]) -> tuple[str, list[str]]:
    """The value, and notes on anything that was left out or joined."""
    texts = [piece.value for piece in pieces if piece.kind == "text" and piece.value]
    text = _tidy([_BETWEEN_NUMBERS.sub(" | ", "".join(texts))])
    if len(pieces) == len(texts) <= 2:  # Most cells: a line break, and their text.
        return text, []
    labels = (piece.value.strip() for piece in pieces if piece.kind == "label")
    label = _tidy(f"{one} " for one in dict.fromkeys(labels))
    struck = _tidy(piece.value for piece in pieces if piece.kind == "struck")
    notes = {
        STRUCK: struck,
        LABELS: text and label and label not in text,
        JOINED: any(a[-1].isdigit() and b[0].isdigit() for a, b in pairwise(texts)),
    }
    value = text or (f"~~{struck}~~" if struck else label)
    return value, [note for note, applies in notes.items() if applies]


def _tidy(texts: Iterable[str]) -> str:
    return " ".join("".join(texts).replace("\0", " ").split())


@dataclass(eq=False)
class Cell:
    #: What the markup makes it a heading of. A bare `<th>` may be either.
    heads: Literal["", "row", "column", "either"]
    columns: int
    #: 0 means all that follow.
    rows: int
    text: str = ""
    #: The text with its links and controls.
    shown: str = ""


@dataclass
class Group:
    tag: str
    rows: list[list[Cell]] = field(default_factory=list)


Row = list[Cell | None]


@dataclass(frozen=True)
class Grid:
    rows: list[Row]
    #: How many rows are in `<thead>`, and in `<tfoot>`.
    head: int
    foot: int
    notes: list[str]


@dataclass
class Table:
    groups: list[Group] = field(default_factory=lambda: [Group("tbody")])
    notes: dict[str, None] = field(default_factory=dict)
    #: From `aria-rowcount`, where -1 means an unknown number.
    claimed_rows: int = 0

    @property
    def rows(self) -> list[list[Cell]]:
        """As a browser draws them: the head first and the foot last, wherever they are written."""
        return [row for group in self._ordered() for row in group.rows if row]

    def begin(self, tag: str) -> None:
        is_second_head = tag == "thead" and any(g.tag == tag and g.rows for g in self.groups[:3])
        self.groups.append(Group("tbody" if is_second_head else tag))

    def holds_data(self) -> bool:
        """Whether a table that has tables inside is more than the page's layout."""
        rows = self.rows
        if len(rows) < 2 or max(map(len, rows)) < 2:
            return False
        has_header = any(len(row) > 1 and all(cell.heads for cell in row[1:]) for row in rows[:3])
        return has_header or all(len(c.text) <= MAX_VALUE_CHARACTERS for r in rows for c in r)

    def spread(self, max_cells: int) -> Grid | None:
        """Repeat each cell in every place that it spans. None if the grid would be too large."""
        grid: list[dict[int, Cell]] = []
        width = 0
        counts = dict.fromkeys(_ORDER, 0)
        for group in self._ordered():
            # By column: a cell from above, and its last row. No cell reaches beyond its group.
            hanging: dict[int, tuple[Cell, int]] = {}
            for number, row in enumerate(group.rows):
                hanging = {column: span for column, span in hanging.items() if span[1] >= number}
                placed = {column: cell for column, (cell, _) in hanging.items()}
                column = 0
                for cell in row:
                    while column in placed:
                        column += 1
                    for covered in range(column, column + cell.columns):
                        placed[covered] = cell
                        if cell.rows != 1:
                            hanging[covered] = (cell, number + (cell.rows or len(group.rows)) - 1)
                    if (width := max(width, column + cell.columns)) > MAX_COLUMNS:
                        return None
                if placed:
                    grid.append(placed)
                    counts[group.tag] += 1
                if width * len(grid) > max_cells:
                    return None
        notes = list(self.notes)
        if self.claimed_rows > len(grid) or self.claimed_rows < 0:
            whole = f"{self.claimed_rows:,}" if self.claimed_rows > 0 else "more"
            notes.append(f"It is incomplete: the page draws {len(grid):,} rows of {whole}.")
        rows = [[placed.get(column) for column in range(width)] for placed in grid]
        return Grid(rows, counts["thead"], counts["tfoot"], notes) if rows else None

    def _ordered(self) -> list[Group]:
        return sorted(self.groups, key=lambda group: _ORDER[group.tag])


@dataclass
class OpenTable:
    """A table whose HTML is still being read."""

    #: The browser's reference for the table, if any.
    name: str
    #: The reader's pieces, and the position in them where the table begins.
    pieces: list[Piece]
    start: int
    #: How many tables had been read by then.
    earlier: int
    table: Table = field(default_factory=Table)
    caption: str | None = None
    has_inner: bool = False
    is_layout: bool = False
    _cell_start: int | None = None

    @property
    def is_in_cell(self) -> bool:
        return self._cell_start is not None

    def open_part(self, tag: str, attributes: dict[str, str]) -> None:
        self.close_cell()
        if tag not in ("tr", "td", "th"):
            return self.table.begin(tag)
        if self.caption is None:
            self.caption = shown_text(self.pieces[self.start :])
        group = self.table.groups[-1]
        if tag == "tr" or not group.rows:
            group.rows.append([])
        if tag != "tr":
            columns = min(max(int_attribute(attributes, "colspan", 1), 1), MAX_COLUMNS)
            cell = Cell(
                "either" if tag == "th" else "",
                columns,
                abs(int_attribute(attributes, "rowspan", 1)),
            )
            scope, role = attributes.get("scope", "").lower(), attributes.get("role")
            if scope.startswith("row") or role == "rowheader":
                cell.heads = "row"
            elif scope.startswith("col") or role == "columnheader":
                cell.heads = "column"
            elif group.tag == "thead":
                cell.heads = "either"
            group.rows[-1].append(cell)
            self._cell_start = len(self.pieces)

    def close_cell(self) -> None:
        if self._cell_start is not None and not self.is_layout:
            pieces = self.pieces[self._cell_start :]
            cell = self.table.groups[-1].rows[-1][-1]
            cell.shown = shown_text(pieces)
            cell.text, notes = cell_value(pieces)
            self.table.notes |= dict.fromkeys(notes)
        self._cell_start = None


def int_attribute(attributes: dict[str, str], name: str, default: int) -> int:
    digits = re.match(r"\s*(-1|[0-9]{1,9})", attributes.get(name, ""))
    return int(digits[1]) if digits else default
