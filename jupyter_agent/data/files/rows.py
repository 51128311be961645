"""The rows of a file: what a cell's text looks like, and what the usual row looks like."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

HEAD_ROWS, TAIL_ROWS = 5000, 200
_FEWEST_ROWS, _USUAL_WIDTH = 30, 20
_PROFILE_ROWS, _PROFILE_CELLS = 300, 30_000


class Typed(str):
    """The text of a value that its file stores as a number, a date or a truth value."""

    #: With the time of day, even if that is midnight.
    in_full: str


def _in_any_case(words: str) -> set[str]:
    cases = (str, str.lower, str.upper, str.title, str.capitalize)
    return {case(word) for word in words.split("|") for case in cases}


#: What pandas takes for missing unless it is told otherwise.
DEFAULT_MISSING = frozenset(
    {"", "NA", "N/A", "n/a", "<NA>", "#NA", "#N/A", "#N/A N/A", "NULL", "null", "None"}
    | {sign + word for sign in ("", "-") for word in ("NaN", "nan", "1.#IND", "1.#QNAN")}
)
#: What stands for missing among numbers or dates. Among words, it may be a word.
MISSING = frozenset(
    DEFAULT_MISSING
    | {mark * count for mark in "-–—.*?#_/:…" for count in range(1, 13)}
    | _in_any_case("na|n/a|n.a.|n.a|n/d|nd|n.d.|k.a.|s/d|nan|nat|null|(null)|nil|none|missing")
    | _in_any_case("unknown|not available|not applicable|no data|suppressed|(blank)|x|\\N")
    | {f"[{mark}]" for mark in "cuwxz"}
    | {f"({mark})" for mark in ("D", "NA", "S", "X", "Z")}
    | {"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#NV", "#WERT!"}
    # Excel's accounting formats.
    | {form.format(sign) for sign in "$€£" for form in ("{}-", "{} -", "- {}", "-   {}")}
    | {"0000-00-00", "0000-00-00 00:00:00", "00.00.0000", "00/00/0000"}
)

_TOTAL_WORDS = (
    "total|totals|grand total|subtotal|sub-total|sum|overall|summe|gesamt|insgesamt|gesamtsumme"
    "|zwischensumme|gesamtergebnis|totale|totaal|totalt|totaux|sous-total|ensemble|summa|suma"
    "|i alt|yhteensä|razem|ogółem|celkem|összesen|toplam|итого|всего|合计|总计|合計|総計|합계"
)
TOTALS = frozenset(_in_any_case(_TOTAL_WORDS))
_TOTAL = re.compile(rf"(?i)\W*({_TOTAL_WORDS})\W*")
_WITH_TOTAL = re.compile(
    rf"(?i)\W*(({_TOTAL_WORDS}|all(?! other))\b.{{0,60}}|.{{0,60}}\b({_TOTAL_WORDS})\W*)"
)
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_FIGURE = re.compile(
    rf"""(?ix) \W{{0,4}} ([a-z]{{1,3}}\$|usd|eur|gbp|chf)? \s? \d [\d\W]* (e[-+]?\d+)?
        (\s?(usd|eur|gbp|chf|kr|zł|kč)\.?)?
    | \d[\d\W]+ t?[\d:.]+ \s? (z|utc|[ap]m|[-+][\d:]+)?
    | \d{{4}} \W? (q[1-4]|m\d\d|w\d\d|{_MONTH})
    | (\d{{1,2}}\W?)? ({_MONTH})[a-z]{{0,6}} \W{{0,2}} \d [\d\W]* ([ap]m)?"""
)


@lru_cache(maxsize=4096)
def is_figure(cell: str) -> bool:
    """A number, a date or a time, however it is written."""
    return len(cell) < 200 and _FIGURE.fullmatch(cell.strip()) is not None


def is_word(cell: str) -> bool:
    return cell.strip() not in MISSING and not is_figure(cell)


def is_total(cell: str) -> bool:
    return _TOTAL.fullmatch(cell) is not None


def mentions_total(cell: str) -> bool:
    """Also "Total exports" and "North total", which may or may not be sums of other rows."""
    return _WITH_TOTAL.fullmatch(cell) is not None


@dataclass
class Row:
    #: Counted from 0 as `skiprows` counts: a quoted line break starts no new row.
    index: int
    #: Counted from 1, as an editor or a spreadsheet shows it.
    line: int
    cells: list[str]
    #: Whether an empty row stands right above it.
    after_blank: bool = False
    #: What pandas will read, where `cells` are what a person sees.
    read: list[str] | None = None
    #: For a row that only sums up others: how many, or -1 if they weren't counted.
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
    head = []
    cells = 0
    for row in rows:
        head.append(row)
        cells += len(row.cells)
        if len(head) >= most or (cells > most * _USUAL_WIDTH and len(head) > _FEWEST_ROWS):
            return head, False
    return head, True


class Profile:
    """Which columns the usual row fills, and which of them hold numbers or dates."""

    def __init__(self, rows: Sequence[Row], *, with_header: bool = False) -> None:
        self._header_rows = 4 if with_header else 0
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
