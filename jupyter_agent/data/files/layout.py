"""Which rows and columns of a grid are the table, and the options that make pandas read it.

A grid is a text file or a sheet. It may also hold several tables side by side.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from ...base.errors import UsageError
from ...base.text import counted
from ...code.writing import Code
from .header import end_of_preamble, find_header, is_in_doubt, unique
from .rows import Profile, Row, count_rows, is_word
from .totals import NOTE, OTHER_TABLE, TOTAL, find_footer, find_named_totals, find_totals
from .wording import consecutive, listed, numbered, quoted

EMPTY, TITLE, TOO_LONG = "empty", "above the table", "more fields than the header"
_PROSE_CHARACTERS = 240
_AGAIN, _HEADING = "the header again", "a heading"
_LISTED_NUMBERED_NAMES = 4


class Layout:
    def __init__(self, rows: Sequence[Row], file: str, *, sheet: bool = False) -> None:
        self._rows = rows
        self.file = file
        self.is_sheet = sheet
        #: In a big file: notable cells of the rows that weren't kept, by their column's position.
        self.more_values: dict[int, Iterable[str]] = {}
        start = next((at for at, row in enumerate(rows) if row.filled and not row.is_rule), None)
        if start is None:
            raise UsageError(f"{file} is empty: it has no values. Export it again.")
        start = max(start, end_of_preamble(rows))
        for above, row in pairwise(rows):
            row.after_blank = not above.filled and above.index == row.index - 1
        self.header = header = find_header(rows[start:], Profile(rows[start:], with_header=True))
        self._first = first = start + header.end
        self.profile = Profile(rows[first:])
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
        self.columns = dict(zip(self.positions, self.names, strict=True))
        self._plan_reading()

    @property
    def row_count(self) -> int:
        return count_rows(self.body)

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
        body = [row for row in self.body if not row.stands_for]
        for position, name in self.columns.items():
            cells = [row.cells[position] if position < len(row.cells) else "" for row in body]
            cells += self.more_values.get(position, ())
            columns[name] = list({(type(cell), cell): cell for cell in cells}.values())
        return columns

    def _plan_reading(self) -> None:
        """pandas skips only what is above the header. The cell takes out the rest afterwards."""
        headers = self.header.rows
        skipped = headers[0].index if headers else self.first_index
        read = [row for row in self._rows if row.index >= skipped and not self._is_skipped(row)]
        top = [row for row in read if headers and row.index <= headers[-1].index]
        #: The names as pandas reads them. Empty where it must be given them, and then reads the
        #: header's rows, `top`, as data.
        self.names_as_read = self._names_as_read(headers[0]) if len(headers) == 1 else []
        self.top = [] if self.names_as_read else top
        #: The rows that pandas reads, and that aren't data.
        self.extras = [row for row in read[len(top) :] if row.index in self.left_out]
        self.is_beside_another = any(
            len(row.filled) < len([*filter(None, row.read or ())]) for row in headers
        )
        #: The options for read_csv or read_excel.
        self.options: dict[str, Any] = {"skiprows": skipped} if skipped else {}
        wider = [row for row in read if len(row.read or row.cells) > self.width]
        if len(self.positions) < self.width:
            self.options["usecols"] = self.positions
        elif any(self.left_out.get(r.index) != TOO_LONG or r in read[:2] for r in wider):
            self.options["usecols"] = Code(f"range({self.width})")
        elif wider:
            self.options["on_bad_lines"] = "warn"
            self.extras = [row for row in self.extras if self.left_out[row.index] != TOO_LONG]
        is_ragged = wider and "usecols" in self.options
        if not self.is_sheet and (is_ragged or not headers):
            self.options["index_col"] = False  # Or pandas takes extra fields for an index.
        if not self.names_as_read:
            count = len(self.names)
            counting = not headers and count > _LISTED_NUMBERED_NAMES
            names = Code(f'[f"column_{{n}}" for n in range(1, {count + 1})]')
            self.options |= {"header": None, "names": names if counting else self.names}

    def _names_as_read(self, header: Row) -> list[str]:
        cells = header.read or header.cells
        names = [cell or f"Unnamed: {position}" for position, cell in enumerate(cells)]
        kept = [names[position] for position in self.positions if position < len(names)]
        is_plain = all(type(name) is str for name in kept) and len(set(names)) == len(names)
        return kept if is_plain and [name.strip() for name in kept] == self.names else []

    def notes(self) -> Iterator[str]:
        noun = "row" if self.is_sheet else "line"
        groups = defaultdict(list)
        for row in self.rows_left_out:
            groups[self.left_out[row.index]].append(row)
        last = self.body[-1].index if self.body else -1
        if self.is_beside_another or all(map(self._is_skipped, groups[EMPTY])):
            groups[EMPTY] = [row for row in groups[EMPTY] if row.index < last]
        parts = [
            f"{numbered(noun, [row.line for row in rows])} ({reason}"
            + (f": {_quote(reason, rows)})" if rows[0].filled else ")")
            for reason, rows in groups.items()
            if rows
        ]
        if self.body and not self.is_beside_another and (empty := self.width - len(self.positions)):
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
            elif row.is_comment and len(row.cells) == 1 and len(self.profile.core) > 1:
                self.left_out[row.index] = "comments"
            elif any(row.at(0) == n[0] and [c.strip() for c in row.cells] == n for n in names):
                self.left_out[row.index] = _AGAIN
        for above, row in pairwise(row for row in rows if row.filled):
            again = self.left_out.get(row.index) == _AGAIN and len(row.filled) > 1
            if again and len(above.filled) == 1 and above.after_blank:
                self.left_out.setdefault(above.index, _HEADING)
        body = self._kept(rows)
        self.left_out |= find_footer(body, self.profile)
        body = self._kept(body)
        if body:
            self.left_out |= {row.index: TOTAL for row in find_totals(body)}
        body = self._kept(body)
        if body and not self.is_sheet:
            ((usual, _),) = Counter(len(row.cells) for row in body).most_common(1)
            width = max([usual, *(len(row.cells) for row in self.header.rows)])
            # A stray separator has moved their values into the wrong columns.
            too_long = [row for row in body if row.filled[-1] >= width]
            count = count_rows(body)
            if self.header.rows and len(too_long) <= max(1, count / 10):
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
        if len(self.header.rows) != 1 or self.is_sheet or not self.body:
            return False
        short = len(self.header.rows[0].cells) == self.width - 1
        distinct = len({row.at(0) for row in self.body}) == len(self.body)
        return short and distinct and all(len(row.cells) == self.width for row in self.body)

    def _is_skipped(self, row: Row) -> bool:
        """pandas passes over a blank line, but not over one that has separators."""
        cells = row.read or row.cells
        is_blank = not cells or (len(cells) == 1 and cells != [""] and not cells[0].strip(" \t"))
        return is_blank and not self.is_sheet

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
        elif is_in_doubt(header[0], self.profile):
            yield (
                f"The header is in doubt: {noun} {header[0].line} looks like the other rows. "
                "If it is data, use header=None."
            )
        elif self._lacks_row_names:
            yield "The header is one name short, so the first column was taken for row names."
        elif not self.is_sheet and self.width > len(header[0].cells):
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
            yield "To read the other table, set skiprows to where it starts."
        for row in find_named_totals(self.body):
            yield (
                f"Kept {noun} {row.line} ({quoted(row.opening)}), which is the sum of the other "
                "rows. If it is their total, filter it out before you add."
            )
        core = self.profile.core
        lone = [r for r in self.body if len(r.filled) == 1 and len(core) > 2 and r.filled[0] == 0]
        if 0 in self.profile.typed:  # A date with no figures is a gap in a series.
            lone = [row for row in lone if is_word(row.first) or len(row.cells) == 1]
        if lone:
            yield (
                f"Kept {numbered(noun, [row.line for row in lone])} ({quoted(lone[0].first)}), "
                f"with one value only. If they are headings or {NOTE}, filter them out."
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


def tables_beside(rows: list[Row], file: str, *, sheet: bool = False) -> list[range]:
    """The columns of each table. Empty if there is only one, which may have empty columns too."""
    used = sorted({position for row in rows if len(row.filled) > 1 for position in row.filled})
    blocks = consecutive(used)
    if len(blocks) < 2 or any(len(block) < 2 for block in blocks):
        return []
    layouts = [
        Layout([only_columns(block, row) for row in rows], file, sheet=sheet) for block in blocks
    ]
    are_tables = all(layout.header.rows and layout.body for layout in layouts)
    return blocks if are_tables and all(_are_apart(*pair) for pair in pairwise(layouts)) else []


def only_columns(block: range, row: Row) -> Row:
    cells = [cell if at in block else "" for at, cell in enumerate(row.cells)]
    return replace(row, cells=cells, read=row.read or row.cells)


def _are_apart(left: Layout, right: Layout) -> bool:
    def has_own_labels(layout: Layout) -> bool:
        return bool(layout.profile.typed) and layout.positions[0] not in layout.profile.typed

    ours, theirs = ({row.index for row in layout.body} for layout in (left, right))
    has_labels = right.positions[0] not in right.profile.typed
    return (
        left.header.rows[-1].index != right.header.rows[-1].index
        or not theirs <= ours
        or (has_labels and max(theirs) < max(ours) and len(theirs) == max(theirs) - min(ours) + 1)
        or (has_own_labels(left) and has_own_labels(right))
        or (left.names == right.names and len(right.header.rows) == 1)
    )
