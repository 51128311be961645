"""An HTML table as a rectangle of cells."""

from dataclasses import dataclass, field
from typing import Literal

MAX_COLUMNS = 1000
# For a whole page. A few bytes of spans can ask for millions.
MAX_CELLS = 2_000_000
# A table around others, with more than this in a cell and no header, only lays the page out.
MAX_VALUE_CHARACTERS = 200

_ORDER = {"thead": 0, "tbody": 1, "tfoot": 2}


@dataclass(eq=False)
class Cell:
    #: What it says that it heads. A bare `<th>` may head either.
    heads: Literal["", "row", "column", "either"]
    columns: int
    #: 0 means all that follow.
    rows: int
    text: str = ""
    #: With its links and controls.
    shown: str = ""


@dataclass
class Group:
    tag: str
    rows: list[list[Cell]] = field(default_factory=list)


Row = list[Cell | None]


@dataclass(frozen=True)
class Grid:
    rows: list[Row]
    #: How many of them are in `<thead>`, and in `<tfoot>`.
    head: int
    foot: int
    notes: list[str]


@dataclass
class Table:
    groups: list[Group] = field(default_factory=lambda: [Group("tbody")])
    notes: dict[str, None] = field(default_factory=dict)
    #: By its `aria-rowcount`, where -1 means more than it knows.
    claimed_rows: int = 0

    @property
    def rows(self) -> list[list[Cell]]:
        """As a browser draws them: the head first and the foot last, wherever they are written."""
        return [row for group in self._ordered() for row in group.rows if row]

    def begin(self, tag: str) -> None:
        is_second_head = tag == "thead" and any(g.tag == tag and g.rows for g in self.groups[:3])
        self.groups.append(Group("tbody" if is_second_head else tag))

    def holds_data(self) -> bool:
        """For one that has tables inside."""
        rows = self.rows
        if len(rows) < 2 or max(map(len, rows)) < 2:
            return False
        has_header = any(len(row) > 1 and all(cell.heads for cell in row[1:]) for row in rows[:3])
        return has_header or all(len(c.text) <= MAX_VALUE_CHARACTERS for r in rows for c in r)

    def spread(self, room: int = MAX_CELLS) -> Grid | None:
        """A cell stands in each place that it spans. None if that takes more than `room`."""
        grid: list[dict[int, Cell]] = []
        width, counts = 0, dict.fromkeys(_ORDER, 0)
        for group in self._ordered():
            # By column, with the last row that it reaches. None reaches beyond its group.
            hanging: dict[int, tuple[Cell, int]] = {}
            for number, row in enumerate(group.rows):
                hanging = {column: held for column, held in hanging.items() if held[1] >= number}
                placed, column = {column: cell for column, (cell, _) in hanging.items()}, 0
                for cell in row:
                    while column in placed:
                        column += 1
                    for covered in range(column, column + cell.columns):
                        placed[covered] = cell
                        if cell.rows != 1:
                            hanging[covered] = (cell, number + (cell.rows or len(group.rows)) - 1)
                    if (width := max(width, column + cell.columns)) > MAX_COLUMNS:
                        return None
                grid += [placed] * bool(placed)
                counts[group.tag] += bool(placed)
                if width * len(grid) > room:
                    return None
        notes = list(self.notes)
        if self.claimed_rows > len(grid) or self.claimed_rows < 0:
            whole = f"{self.claimed_rows:,}" if self.claimed_rows > 0 else "more"
            notes.append(f"It is incomplete: the page draws {len(grid):,} rows of {whole}.")
        rows = [[placed.get(column) for column in range(width)] for placed in grid]
        return Grid(rows, counts["thead"], counts["tfoot"], notes) if rows else None

    def _ordered(self) -> list[Group]:
        return sorted(self.groups, key=lambda group: _ORDER[group.tag])
