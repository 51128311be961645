"""A file's rows, and what the usual one looks like."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from .values import MISSING, is_figure, is_word, mentions_total

HEAD_ROWS, TAIL_ROWS = 5000, 200
_FEWEST_ROWS, _USUAL_WIDTH = 30, 20
_PROFILE_ROWS, _PROFILE_CELLS = 300, 30_000


@dataclass
class Row:
    #: Counted from 0 as `skiprows` counts: a quoted line break starts no new row.
    index: int
    #: Counted from 1, as an editor or a spreadsheet shows it.
    line: int
    cells: list[str]
    #: Whether an empty row stands right above it.
    parted: bool = False
    #: What pandas will read, where `cells` are what a person sees.
    read: list[str] | None = None
    #: Of a row that only sums up others: how many, or -1 if they weren't even counted.
    stands_for: int = 0

    @cached_property
    def filled(self) -> list[int]:
        return [position for position, cell in enumerate(self.cells) if cell.strip()]

    @property
    def first(self) -> str:
        return self.cells[self.filled[0]].strip() if self.filled else ""

    @property
    def opening(self) -> str:
        return ", ".join(self.at(position) for position in self.filled[:3])

    @property
    def is_rule(self) -> bool:
        """A line of dashes, as reports and Markdown draw them."""
        drawn = self.first.startswith(("---", "===", ":--", "+--", "____"))
        return drawn and not "".join(self.cells).strip("-=+|:_ ")

    @property
    def is_comment(self) -> bool:
        """Not a colour or a hashtag, which have no space after the sign."""
        return self.at(0).startswith(("# ", "##")) or self.at(0) == "#"

    def has_fields_of(self, other: "Row") -> bool:
        """A sentence that commas have split seldom has as many, and has spaces after them."""
        spaced = [any(cell.startswith(" ") for cell in row.cells[1:]) for row in (self, other)]
        return len(self.cells) == len(other.cells) and spaced != [True, False]

    def at(self, position: int) -> str:
        return self.cells[position].strip() if position < len(self.cells) else ""


def count_rows(rows: Sequence[Row]) -> int:
    return sum(max(row.stands_for, 1) for row in rows)


def take_head(rows: Iterator[Row], most: int) -> tuple[list[Row], bool]:
    """The first rows, fewer if they are wide, and whether they are all."""
    head, cells = [], 0
    for row in rows:
        head.append(row)
        cells += len(row.cells)
        if len(head) >= most or (cells > most * _USUAL_WIDTH and len(head) > _FEWEST_ROWS):
            return head, False
    return head, True


class Profile:
    """Which columns the usual row fills, and which of them hold numbers or dates."""

    def __init__(self, rows: Sequence[Row], *, with_header: bool = False) -> None:
        self._header_rows = 4 * with_header
        count = max(
            _PROFILE_CELLS // max((len(row.cells) or 1 for row in rows[:20]), default=1), 30
        )
        rows = [row for row in rows[: min(count, _PROFILE_ROWS)] if row.filled and not row.is_rule]
        # Titles and notes may outnumber the rows of a small table, but they are narrow.
        counts = sorted(len(row.filled) for row in rows)
        wide = counts[-2] if len(counts) > 2 else max(counts, default=0)
        least = 3 if wide > 4 else min(wide, 2)
        if with_header and len(rows) > 10 and all(len(row.cells) == 2 for row in rows[2:]):
            least = min(least, 2)  # A long series, under two wide rows of details.
        self.rows = [row for row in rows if len(row.filled) >= least]
        # Subtotals leave most columns empty, and a report may have one for every row.
        details = [row for row in self.rows if not mentions_total(row.first)]
        if not with_header and len(details) > max(len(self.rows) / 3, 2):
            self.rows = details
        filled = Counter(position for row in self.rows for position in row.filled)
        self.core = {position for position, count in filled.items() if count > len(self.rows) / 2}
        self._used = list(filled)

    @cached_property
    def typed(self) -> set[int]:
        return {position for position in self._used if self._is_typed(position)}

    def words_in(self, row: Row) -> int:
        """How many words stand where numbers or dates belong."""
        return sum(is_word(row.at(position)) for position in self.typed)

    def figures_in(self, row: Row) -> int:
        return sum(is_figure(row.at(position)) for position in self.typed)

    def covers(self, row: Row) -> bool:
        # Many tables leave the first name out.
        covered = self.core & {*row.filled, min(self.core, default=0)}
        enough = len(row.filled) > 1 or len(self.core) < 2 or not row.cells[0].strip()
        return enough and len(covered) >= len(self.core) * 0.75

    def names_columns(self, row: Row) -> bool:
        return self.words_in(row) > 0 and not self.figures_in(row)

    def _is_typed(self, position: int) -> bool:
        cells = [cell for row in self.rows if (cell := row.at(position)) not in MISSING]
        first = next((index for index, cell in enumerate(cells) if is_figure(cell)), len(cells))
        # The words above the first figure may be the header's.
        cells = cells[min(first, self._header_rows, (len(cells) + 1) // 2) :]
        return sum(map(is_figure, cells)) > len(cells) * 0.6
