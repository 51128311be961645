"""An HTML table as a rectangle of texts."""

import csv
import io
from dataclasses import dataclass, field

MAX_COLUMNS = 1000
# For a whole page. A few bytes of spans can ask for millions.
MAX_CELLS = 2_000_000


@dataclass
class Cell:
    is_heading: bool
    columns: int
    #: 0 means all that follow.
    rows: int
    text: str = ""
    #: With its links and controls.
    shown: str = ""


@dataclass
class Table:
    rows: list[list[Cell]] = field(default_factory=list)

    def spread(self, room: int = MAX_CELLS) -> list[list[Cell | None]] | None:
        """A cell stands in each place that it spans. None if that takes more than `room`."""
        grid: list[dict[int, Cell]] = []
        hanging: dict[int, tuple[Cell, int]] = {}  # By column, with the last row that it reaches.
        width = 0
        for number, row in enumerate(self.rows):
            hanging = {column: held for column, held in hanging.items() if held[1] >= number}
            placed, column = {column: cell for column, (cell, _) in hanging.items()}, 0
            for cell in row:
                while column in placed:
                    column += 1
                for covered in range(column, column + cell.columns):
                    placed[covered] = cell
                    if cell.rows != 1:
                        hanging[covered] = (cell, number + (cell.rows or len(self.rows)) - 1)
                if (width := max(width, column + cell.columns)) > MAX_COLUMNS:
                    return None
            grid += [placed] * bool(placed)
            if width * len(grid) > room:
                return None
        return [[placed.get(column) for column in range(width)] for placed in grid]


def as_csv(grid: list[list[Cell | None]]) -> str:
    """Several rows of headings become one."""
    depth = next((n for n, row in enumerate(grid) if not _is_heading(row)), 1)
    rows = [[cell.text if cell else "" for cell in row] for row in grid]
    if depth > 1:
        # A heading over the whole table is its title, and names no column.
        named = [row for row in rows[: depth - 1] if len(set(row)) > 1] + [rows[depth - 1]]
        columns = zip(*named, strict=True)
        rows[:depth] = [[" ".join(filter(None, dict.fromkeys(words))) for words in columns]]
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(rows)
    return file.getvalue()


def _is_heading(row: list[Cell | None]) -> bool:
    return all(cell is None or cell.is_heading or not cell.text for cell in row)
