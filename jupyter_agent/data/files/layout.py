"""Which rows and columns of a grid are the table, and the options that make pandas read it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from ...errors import UsageError
from ...phrases import counted
from .code import Code
from .footer import NOTE, OTHER_TABLE, TOTAL, find_footer
from .header import end_of_preamble, find_header, unique
from .rows import Profile, Row
from .totals import find_totals, find_wholes
from .values import is_word
from .wording import listed, numbered, quoted

EMPTY, TITLE, TOO_LONG = "empty", "above the table", "more fields than the header"
_PROSE_CHARACTERS = 240
_AGAIN, _HEADING = "the header again", "a heading"
# With more empty rows than this, the cell drops them instead of listing them.
_LISTED_EMPTY_ROWS = 20
_LISTED_NUMBERED_NAMES = 4


@dataclass(frozen=True)
class Reading:
    """How to call read_csv or read_excel."""

    options: dict[str, Any]
    #: Each column's name as the other options must spell it.
    keys: dict[str, str]
    methods: list[str]


class Layout:
    """`rows` may leave out ordinary rows from the middle; `unseen` says how many."""

    def __init__(self, rows: Sequence[Row], file: str, *, sheet: bool, unseen: int = 0) -> None:
        self._rows, self._sheet, self._unseen = rows, sheet, unseen
        start = next((at for at, row in enumerate(rows) if row.filled and not row.is_rule), None)
        if start is None:
            raise UsageError(f"{file} is empty: it has no values. Export it again.")
        start = max(start, end_of_preamble(rows))
        for above, row in pairwise(rows):
            row.parted = not above.filled and above.index == row.index - 1
        self.header = header = find_header(rows[start:], Profile(rows[start:], with_header=True))
        self._first = first = start + header.end
        self._profile = Profile(rows[first:])
        #: Why each row is left out, by its index.
        self.left_out = {row.index: TITLE if row.filled else EMPTY for row in rows[:first]}
        self.left_out |= {row.index: "under the header" for row in header.under}
        for row in header.rows:
            del self.left_out[row.index]
        self.body = self._without_extras(rows[first:])
        self.width = max((row.filled[-1] + 1 for row in header.rows + self.body), default=0)
        self._written = header.names(self.width)
        if self._header_is_comment():
            self._written, self.width = self._written[1:], self.width - 1
        self._lacks_row_names = self._names_are_shifted()
        if self._lacks_row_names:
            self._written = ["row", *self._written[:-1]]
        used = {position for row in self.body for position in row.filled}
        self.positions = [p for p, name in enumerate(self._written) if name or p in used]
        unnamed = "Unnamed: {0}" if header.rows else "column_{1}"
        self.names = unique(
            [
                " ".join(self._written[p].splitlines()) or unnamed.format(p, number)
                for number, p in enumerate(self.positions, 1)
            ]
        )

    @property
    def row_count(self) -> int:
        return len(self.body) + self._unseen

    @property
    def first_index(self) -> int:
        """The index of the row after the header."""
        return self._rows[self._first - 1].index + 1 if self._first else 0

    @property
    def rows_left_out(self) -> list[Row]:
        return [row for row in self._rows if row.index in self.left_out]

    def values(self) -> dict[str, list[str]]:
        """Each column's distinct cells. A stored 1.5 and the text "1.5" are not the same."""
        columns = {}
        for name, position in zip(self.names, self.positions, strict=True):
            cells = (row.cells[position] if position < len(row.cells) else "" for row in self.body)
            columns[name] = list({(type(cell), cell): cell for cell in cells}.values())
        return columns

    def reading(self) -> Reading:
        header = self.header.rows[0] if len(self.header.rows) == 1 else None
        cells = [
            header.cells[p] if header and p < len(header.cells) else "" for p in self.positions
        ]
        spelled = [cell or f"Unnamed: {p}" for cell, p in zip(cells, self.positions, strict=True)]
        as_written = (
            header is not None
            and [cell.strip() for cell in spelled] == self.names
            and all(type(cell) is str for cell in cells)
            and self.width <= len(header.cells)
        )
        options, methods = self._row_options(keeps_header=as_written)
        read = self._rows if self._sheet else self.body + self.header.rows * as_written
        contiguous = self.width == len(self.positions)
        if not contiguous or any(len(row.cells) > self.width for row in read):
            options["usecols"] = Code(f"range({self.width})") if contiguous else self.positions
        named = len(header.cells) if header and as_written else math.inf
        if any(len(row.cells) > named for row in self.body):
            options["index_col"] = False  # Or pandas takes the extra fields for an index.
        if not as_written:
            count = len(self.names)
            counting = not self.header.rows and count > _LISTED_NUMBERED_NAMES
            names = Code(f'[f"column_{{n}}" for n in range(1, {count + 1})]')
            options |= {"header": None, "names": names if counting else self.names}
        elif spelled != self.names:
            methods.append(".rename(columns=str.strip)")
        keys = dict(zip(self.names, spelled if as_written else self.names, strict=True))
        return Reading(options, keys, methods)

    def notes(self) -> Iterator[str]:
        noun = "row" if self._sheet else "line"
        groups = defaultdict(list)
        for row in self.rows_left_out:
            groups[self.left_out[row.index]].append(row)
        if not self._sheet and all(self._is_skipped_anyway(row) for row in groups[EMPTY]):
            last = self.body[-1].index if self.body else -1
            groups[EMPTY] = [row for row in groups[EMPTY] if row.index < last]
        parts = [
            f"{numbered(noun, [row.line for row in rows])} ({reason}"
            + (f": {_quote(reason, rows)})" if rows[0].filled else ")")
            for reason, rows in groups.items()
            if rows
        ]
        if self.body and (empty := self.width - len(self.positions)):
            parts.append(f"{counted(empty, 'column')} with no name and no values")
        if parts:
            yield f"Left out {'; '.join(parts)}."
        yield from self._notes_on_names(noun)
        yield from self._notes_on_rows(noun)

    def _without_extras(self, rows: Sequence[Row]) -> list[Row]:
        names = [[cell.strip() for cell in row.cells] for row in self.header.rows]
        for row in rows:
            if not row.filled:
                self.left_out[row.index] = EMPTY
            elif row.is_rule:
                self.left_out[row.index] = "a rule"
            elif row.is_comment and len(row.cells) == 1 and len(self._profile.core) > 1:
                self.left_out[row.index] = "comments"
            elif any(row.at(0) == n[0] and [c.strip() for c in row.cells] == n for n in names):
                self.left_out[row.index] = _AGAIN
        for above, row in pairwise(row for row in rows if row.filled):
            again = self.left_out.get(row.index) == _AGAIN and len(row.filled) > 1
            if again and len(above.filled) == 1 and above.parted:
                self.left_out.setdefault(above.index, _HEADING)
        body = self._kept(rows)
        self.left_out |= find_footer(body, self._profile)
        body = self._kept(body)
        if body:
            self.left_out |= {row.index: TOTAL for row in find_totals(body)}
        body = self._kept(body)
        if body and not self._sheet:
            ((usual, _),) = Counter(len(row.cells) for row in body).most_common(1)
            width = max([usual, *(len(row.cells) for row in self.header.rows)])
            # A stray separator has moved their values into the wrong columns.
            too_long = [row for row in body if row.filled[-1] >= width]
            if self.header.rows and len(too_long) <= max(1, (len(body) + self._unseen) / 10):
                self.left_out |= {row.index: TOO_LONG for row in too_long}
        return self._kept(body)

    def _kept(self, rows: Sequence[Row]) -> list[Row]:
        return [row for row in rows if row.index not in self.left_out]

    def _header_is_comment(self) -> bool:
        """Between spaces, the sign in "# x y" looks like one more name."""
        signed = len(self.header.rows) == 1 and self._written[:1] == ["#"] and bool(self.body)
        return signed and all(len(row.cells) == self.width - 1 for row in self.body)

    def _names_are_shifted(self) -> bool:
        """R writes no name for the row names, so its header is one field short."""
        if len(self.header.rows) != 1 or self._sheet or not self.body:
            return False
        short = len(self.header.rows[0].cells) == self.width - 1
        distinct = len({row.at(0) for row in self.body}) == len(self.body)
        return short and distinct and all(len(row.cells) == self.width for row in self.body)

    def _is_skipped_anyway(self, row: Row) -> bool:
        blank = not row.cells or (
            row.cells != [""] and row.cells == row.cells[:1] and not row.filled
        )
        return blank and not self._sheet

    def _row_options(self, *, keeps_header: bool) -> tuple[dict[str, Any], list[str]]:
        first = self.first_index
        last = self.body[-1].index if self.body else first - 1
        skipped = [i for i in range(first) if not keeps_header or i != self.header.rows[0].index]
        later = [
            row
            for row in self._rows[self._first :]
            if row.index in self.left_out and not self._is_skipped_anyway(row)
        ]
        inside = [row for row in later if row.index < last]
        # Spaces are values to dropna, so only rows with nothing at all can be left to it.
        empty = [row for row in inside if not any(row.cells)]
        empty = empty if len(empty) > _LISTED_EMPTY_ROWS else []
        skipped += [row.index for row in inside if not empty or any(row.cells)]
        options: dict[str, Any] = {}
        if skipped:
            options["skiprows"] = len(skipped) if skipped[-1] == len(skipped) - 1 else skipped
        if len(later) > len(inside) and self._sheet:
            # read_excel counts the skipped rows among nrows.
            options["skipfooter"] = len(later) - len(inside)
        elif len(later) > len(inside):
            options["nrows"] = self.row_count + len(empty)
        return options, ['.dropna(how="all", ignore_index=True)'] * bool(empty)

    def _notes_on_names(self, noun: str) -> Iterator[str]:
        header = self.header.rows
        if not header:
            line = self.body[0].line if self.body else 1
            yield (
                f"There is no header: {noun} {line} looks like data. If it has the names, "
                "remove the options header and names."
            )
        elif len(header) > 1:
            yield f"The names are joined from {numbered(noun, [row.line for row in header])}."
        elif self._lacks_row_names:
            yield "The header is one name short, so the first column was taken for row names."
        elif not self._sheet and self.width > len(header[0].cells):
            yield "Some rows have more fields than the header, so check the unnamed columns."
        twice = [name for name, count in Counter(self._written).items() if name and count > 1]
        if twice:
            yield f"Columns with the same name were numbered: {listed(twice)}."

    def _notes_on_rows(self, noun: str) -> Iterator[str]:
        if not self.body:
            yield "There is a header, but no rows."
        if _HEADING in self.left_out.values():
            yield "The rows under all headings are in one frame. Check that they belong together."
        if OTHER_TABLE in self.left_out.values():
            yield "To read the other table, change which rows are skipped."
        for row in () if self._unseen else find_wholes(self.body):
            yield (
                f"Kept {noun} {row.line} ({quoted(row.opening)}), which is the sum of the other "
                "rows. If it is their total, filter it out before you add."
            )
        core = self._profile.core
        lone = [r for r in self.body if len(r.filled) == 1 and len(core) > 2 and r.filled[0] == 0]
        if 0 in self._profile.typed:  # A date with no figures is a gap in a series.
            lone = [row for row in lone if is_word(row.first) or len(row.cells) == 1]
        if lone:
            yield (
                f"Kept {numbered(noun, [row.line for row in lone])} ({quoted(lone[0].first)}), "
                f"with one value only. Add headings or {NOTE} to skiprows."
            )
        end = max(core, default=0)
        short = [row.line for row in self.body if len(row.cells) <= end and len(row.filled) > 1]
        if short:
            yield f"Too few fields in {numbered(noun, short)}: the last ones were read as missing."


def _quote(reason: str, rows: Sequence[Row]) -> str:
    """Titles and notes are given at length, as they hold the units and the caveats."""
    if reason in (TITLE, NOTE):
        return quoted(" ".join(row.opening for row in rows), _PROSE_CHARACTERS)
    return quoted(rows[0].opening)
