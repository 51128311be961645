"""A table while its HTML is being read."""

import re
from dataclasses import dataclass, field

from .pieces import Piece, shown_by, value_of
from .tables import MAX_COLUMNS, Cell, Table


@dataclass
class OpenTable:
    #: The browser's reference for it, if any.
    name: str
    #: The reader's pieces, and the position in them where it begins.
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

    def open_part(self, tag: str, given: dict[str, str]) -> None:
        self.close_cell()
        if tag not in ("tr", "td", "th"):
            return self.table.begin(tag)
        if self.caption is None:
            self.caption = shown_by(self.pieces[self.start :])
        group = self.table.groups[-1]
        if tag == "tr" or not group.rows:
            group.rows.append([])
        if tag != "tr":
            columns = min(max(number(given, "colspan", 1), 1), MAX_COLUMNS)
            cell = Cell("either" if tag == "th" else "", columns, abs(number(given, "rowspan", 1)))
            scope, role = given.get("scope", "").lower(), given.get("role")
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
            pieces, cell = self.pieces[self._cell_start :], self.table.groups[-1].rows[-1][-1]
            cell.shown, (cell.text, doubts) = shown_by(pieces), value_of(pieces)
            self.table.notes |= dict.fromkeys(doubts)
        self._cell_start = None


def number(given: dict[str, str], name: str, default: int) -> int:
    digits = re.match(r"\s*(-1|[0-9]{1,9})", given.get(name, ""))
    return int(digits[1]) if digits else default
