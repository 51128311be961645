"""What an output says of one of its numbers: its row, its column or key, and its unit."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, takewhile

from .staleness import NUMBER

#: Rows further away than this are not taken for part of the same table.
NEARBY_ROWS = 100

# A list of records on one line has a row for each.
_ROW = re.compile(r"(?:(?!\}, |\), \().)*+[})]?")
_BETWEEN_CELLS = re.compile(r"\s{2,}|[\t|│┆,;:={}\[\]\0]|np\.\w+\(|\w+Result\(")
_KEY = re.compile(
    r"""([^\s,;:={}()\[\]'"\0][^,;:={}\[\]'"\0]*)['"]?\s*[:=]\s*(np\.\w+\()?[$€£]?\Z"""
)
_YEAR = re.compile(r"(19|20)\d\d")
_UNIT_AFTER = re.compile(r" ?(%|[€$£]|[^\W\d]+)")


@dataclass(frozen=True)
class Row:
    start: int
    text: str
    #: The same with a NUL for each character of its numbers.
    blanked: str
    #: The labels of the outer levels of an index, which pandas prints only on their first row.
    outer: tuple[str, ...] = ()

    @property
    def levels(self) -> list[str]:
        return [*self.outer, *self.labels]

    @cached_property
    def keys(self) -> dict[int, str]:
        """By the place of its number, as in `pvalue=0.98` and `{'North': 4320}`."""
        starts = (found.start() for found in re.finditer("\0+", self.blanked[:5000]))
        keys = {at: _KEY.search(self.blanked, max(at - 80, 0), at) for at in starts}
        found = {at: key[1].rpartition("Result(")[2].strip() for at, key in keys.items() if key}
        return found if len(keys) > 1 else {}

    @cached_property
    def labels(self) -> list[str]:
        cells = (cell.strip(" '\"()") for cell in _BETWEEN_CELLS.split(self.blanked[:1000]))
        return [cell for cell in cells if re.search(r"\w", cell) and cell not in self.keys.values()]


class Page:
    """An output. In `numbers`, which is just as long, all digits that are no result are blank."""

    def __init__(self, text: str, numbers: str) -> None:
        self.text, self._numbers = text, numbers

    @cached_property
    def rows(self) -> list[Row]:
        spans = (found.span() for found in _ROW.finditer(self.text) if found[0])
        rows: list[Row] = []
        for start, end in spans:
            row = Row(start, self.text[start:end], self._blanked(start, end))
            if rows and row.text.startswith("  ") and "\0" in rows[-1].blanked and row.labels:
                row = replace(row, outer=tuple(rows[-1].levels[: -len(row.labels)]))
            rows.append(row)
        return rows

    def _blanked(self, start: int, end: int) -> str:
        text = self.text[start:end]
        letters = list(text)
        for found in NUMBER.finditer(self._numbers[start:end]):
            is_label = _YEAR.fullmatch(found[0]) and not text[: found.start()].strip(" 0123456789")
            if not (is_label and text[found.end() :].strip()):
                letters[found.start() : found.end()] = "\0" * len(found[0])
        return "".join(letters)


@dataclass(frozen=True)
class Shown:
    value: float
    start: int
    end: int
    page: Page
    #: That of a part of a duration, whatever stands around it.
    known_unit: str = ""

    @cached_property
    def _index(self) -> int:
        return max(at for at, row in enumerate(self.page.rows) if row.start <= self.start)

    @property
    def row(self) -> Row:
        return self.page.rows[self._index]

    @cached_property
    def other_rows(self) -> list[Row]:
        """Those of the same table, which ends at a line that has words and no number."""
        rows, at = self.page.rows, self._index
        above, below = rows[max(at - NEARBY_ROWS, 0) : at][::-1], rows[at + 1 : at + NEARBY_ROWS]
        near = (
            takewhile(lambda row: "\0" in row.blanked or not row.labels, one)
            for one in (above, below)
        )
        return [row for row in chain(*near) if "\0" in row.blanked]

    @cached_property
    def columns(self) -> tuple[str, list[str]]:
        """Its own key or column, and the others of its row."""
        row, place = self.row, self.start - self.row.start
        if row.keys:
            return row.keys.get(place, ""), [key for at, key in row.keys.items() if at != place]
        for above in reversed(self.page.rows[max(self._index - NEARBY_ROWS, 0) : self._index]):
            cells = list(re.finditer(r"[^\s│┆]+( [^\s│┆|]+)*", above.text))
            is_header = "\0" not in above.blanked or above.text.startswith("    ")
            own = [cell for cell in cells if cell.start() <= self.end - row.start - 1 < cell.end()]
            own += [cell for cell in cells if cell.start() == place]
            # Polars has a column's type, and a rule, under its name.
            if is_header and own and not re.fullmatch(r"[\W\d]+|[iuf]\d+", own[0][0]):
                numeric = (cell for cell in cells if "\0" in row.blanked[slice(*cell.span())])
                return own[0][0], [cell[0] for cell in numeric if cell is not own[0]]
        return "", []

    @property
    def name(self) -> str:
        """All that it is called, with the name of the series that it is in."""
        footer = re.search(
            r"(?m)^(?:Freq: \S+ )?Name: ([^,\n]*)", self.page.text[self.end :][:5000]
        )
        return " ".join([*self.row.levels, self.columns[0], footer[1] if footer else ""]).strip()

    @property
    def unit(self) -> str:
        """The sign or the word that stands with it, which may be no unit at all."""
        text = self.page.text
        if sign := re.search(r"[$€£]", text[max(self.start - 1, 0) : self.start + 2]):
            return sign[0]
        after = _UNIT_AFTER.match(text, self.end)
        return self.known_unit or (after[1] if after else "")

    @property
    def place(self) -> dict[str, object]:
        """How `staleness` finds it again: so many numbers `after` a label, or a line's start."""
        text = self.page.text
        before = text[text.rfind("\n", 0, self.start) + 1 : self.start]
        own = [self.row.keys.get(self.start - self.row.start, ""), *reversed(self.row.labels)]
        # A key that each record has can't tell them apart.
        after = next((one for one in own if one and before.count(one) == 1), "")
        rest = before.partition(after)[2] if after else before
        return {"after": after, "skip": len(NUMBER.findall(rest))}
