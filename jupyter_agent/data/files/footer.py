"""What stands among or under a table's rows and is no data: totals, notes, another table."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from .numbers import possible_values
from .rows import Profile, Row
from .values import is_total, is_word, mentions_total

NOTE, TOTAL, OTHER_TABLE = "notes", "total", "another table"

_FOOTER_ROWS = 200
_NOTE = re.compile(
    r"(?i)[*†‡©#\x1a]|```|_{3}|\(?\d{1,2}\)|\[\w{1,7}\]|\(?\d+ (rows?|records?)\b|.*https?://"
    r"|(sources?|(foot)?notes?|quellen?|fuente|fonte|bron|copyright|generated|exported|printed"
    r"|last updated|end of)\b|[^:]{2,30}:( |$)"
)


def find_footer(body: Sequence[Row], profile: Profile) -> dict[int, str]:
    """Why each row is left out, by its index. `body` has no empty rows."""
    reasons: dict[int, str] = {}
    end = len(body)
    for at, row in enumerate(body):
        if row.parted and at > 1 and _starts_table(body[at : at + 3], profile):
            reasons |= {other.index: OTHER_TABLE for other in body[at:]}
            end = at
            break
    start = _footer_start(body[:end], profile)
    for row in body[start:end]:
        reasons[row.index] = TOTAL if _label(row) and len(row.filled) > 1 else NOTE
    return reasons


def find_totals(body: Sequence[Row], profile: Profile) -> Iterator[Row]:
    """Rows that sum up others. In a table that lists "Total" as a category, there are none."""
    labelled = [at for at, row in enumerate(body) if _label(row)]
    data = [row for row in body if not _label(row)]
    sums = _Sums(profile)
    proven = {
        at
        for before, at in pairwise([-1, *labelled])
        if sums.match(body[at], body[before + 1 : at])
        or (at in (0, len(body) - 1) and sums.match(body[at], data))
    }
    exact = [at for at in labelled if is_total(_label(body[at]))]
    if len(exact) > 1 and not all(at in proven or _is_bare(body[at], profile) for at in exact):
        return
    for at in labelled:
        row, last = body[at], at == len(body) - 1 and at > 0
        if at in exact:
            others = profile.core - profile.typed - {_label_position(row)}
            found = at in proven or _is_bare(row, profile) or (last and not others)
        else:
            found = at in proven or (last and _is_bare(row, profile))
        if found:
            yield row
    last_row = body[-1]
    unlabelled = not last_row.at(min(profile.core, default=0)) and not _label(last_row)
    if unlabelled and len(data) > 3 and sums.match(last_row, data[:-1]):
        yield last_row


def _label_position(row: Row) -> int | None:
    return next((p for p in row.filled[:3] if mentions_total(row.cells[p])), None)


def _label(row: Row) -> str:
    position = _label_position(row)
    return "" if position is None else row.at(position)


def _is_bare(row: Row, profile: Profile) -> bool:
    """Whether a labelled row lacks what every row of data has: its names, or its date."""
    label = _label_position(row)
    others = profile.core - profile.typed - {label}
    unnamed = bool(others) and not any(is_word(row.at(position)) for position in others)
    return unnamed or (label in profile.typed and not is_word(row.at(min(others, default=10**9))))


class _Sums:
    def __init__(self, profile: Profile) -> None:
        self._typed = sorted(profile.typed)

    def match(self, total: Row, parts: Sequence[Row]) -> bool:
        """Whether half of the row's numbers are sums of `parts`. Others may be rates or years."""
        stated = {p: possible_values(total.cells[p]) for p in self._typed if total.at(p)}
        stated = {p: values for p, values in stated.items() if any(values.values())}
        if len(parts) < 2 or not stated:
            return False
        matches = sum(self._adds_up(values, parts, p) for p, values in stated.items())
        return matches >= len(stated) / 2

    def _adds_up(self, stated: dict[str, float], parts: Sequence[Row], position: int) -> bool:
        cells = [possible_values(row.cells[position]) for row in parts if row.at(position)]
        # Published figures are rounded, and so miss their total by a little.
        return any(
            abs(sum(cell.get(mark, 0) for cell in cells) - value) <= abs(value) * 0.002
            for mark, value in stated.items()
        )


def _starts_table(rows: Sequence[Row], profile: Profile) -> bool:
    """After an empty line: a header, perhaps under a title of its own."""
    header = rows[1] if len(rows[0].filled) == 1 and rows[1:] else rows[0]
    wordy = all(is_word(header.cells[position]) for position in header.filled)
    named = len(header.filled) > 1 and wordy and profile.words_in(header) >= len(profile.typed) / 2
    return named and profile.names_columns(header) and len(rows[-1].filled) > 1 and len(rows) > 1


def _footer_start(body: Sequence[Row], profile: Profile) -> int:
    """The highest row from which nothing below is data, and which shows that it isn't."""
    start = len(body)
    usual = profile.rows[1:] or profile.rows
    longest = max((len(row.first) for row in usual if profile.covers(row)), default=0)
    for at in range(len(body) - 1, max(len(body) - _FOOTER_ROWS, 0), -1):
        row, above = body[at], body[at - 1]
        lone = len(row.filled) == 1 and len(profile.core) > 1
        misplaced = row.filled[0] in profile.typed and is_word(row.first)
        sparse = lone or len(row.filled) <= len(profile.core) / 2
        short = len(row.cells) < min(len(other.cells) for other in body[: min(at, 20)]) - 1
        noted = _NOTE.match(row.first) is not None
        prose = not profile.figures_in(row) and (noted or misplaced) and len(profile.core) > 1
        if not (sparse or prose or (noted and len(profile.core) == 1 and misplaced)):
            break
        parted = row.parted or is_total(_label(above))
        wordy = lone and (len(row.first) > max(longest * 1.5, 30) or short)
        if is_word(row.first) and (parted or misplaced or wordy or (noted and (lone or prose))):
            start = at
    return start
