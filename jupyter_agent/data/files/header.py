"""Where a table's header is, under any title, and what it calls the columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from .numbers import possible_values
from .rows import DEFAULT_MISSING, Profile, Row, is_figure, is_total, is_word

_TITLE_ROWS = 100
_UNDER_HEADER_ROWS = 9
_LONG_PREAMBLE = 10
_UNIT = re.compile(r"[(\[].*[)\]]|\W{1,3}|°.|[A-Z]{3}|[kmcµ]?[gmlsWV]h?|in \S+|units?")
_UNIT_WORD = re.compile(
    r"(?i)\w*(gram|met(er|re)|dollar|euro|pound|year|day|hour|ton(ne)?)s|percent"
)
_USUAL_NAME = re.compile(
    r"(?i)(?<![a-z])(\w*name|id|code|type|date|year|month|city|town|country|state|region|category"
    r"|title|description|text|email|address|status|group|item|product|customer|value|amount|price"
    r"|qty|quantity|count|sales|label|comment|question|word|url)s?(?![a-z])|_"
)
_OF_A_TITLE = re.compile(
    r"(?i)\b(report|exported|generated|printed|prepared|confidential|draft|ltd|inc|(19|20)\d\d)\b|:"
)
_YEAR = re.compile(r"(1[89]|2[01])\d\d")


@dataclass
class Header:
    #: The position of the first row of data among the rows.
    end: int
    #: One row, none, or a row of groups and the row of names under it.
    rows: list[Row] = field(default_factory=list)
    #: Units, or a survey's questions.
    under: list[Row] = field(default_factory=list)
    #: The first column's name, where it has a row of its own.
    index_name: str = ""

    def names(self, width: int) -> list[str]:
        """A column with no name has an empty one."""
        if len(self.rows) < 2:
            own = [self.rows[0].at(position) if self.rows else "" for position in range(width)]
            return [self.index_name, *own[1:]] if self.index_name else own
        groups, names = self.rows
        group = ""
        joined = []
        for position in range(width):
            group = groups.at(position) or (group if names.at(position) else "")
            joined.append(" ".join(dict.fromkeys([group, names.at(position)])).strip())
        return joined


def end_of_preamble(rows: Sequence[Row]) -> int:
    """Where to look for the header, under comments that could outnumber the rows of data."""
    end = next((at for at, row in enumerate(rows) if row.filled and not row.is_comment), 0)
    comments = [at for at in range(end) if rows[at].filled]
    if len(comments) < _LONG_PREAMBLE:
        return 0
    # The last comments may be the names and the units.
    return next((at for at in comments[-2:] if rows[at].has_fields_of(rows[end])), end)


def find_header(rows: Sequence[Row], profile: Profile) -> Header:
    top = [row for row in rows[: _TITLE_ROWS + 10] if row.filled and not row.is_rule]
    place = {row.index: position for position, row in enumerate(rows[: _TITLE_ROWS + 10])}
    at = _first_full_row(top, profile)
    if _is_data(top[at], profile):
        # A header may name only some of the columns.
        above = top[at - 1] if at else None
        if not above or len(above.filled) < 2 or not profile.names_columns(above):
            return Header(place[top[at].index])
        at -= 1
    named = [top[at]]
    if _has_gaps(top[at], profile):
        if _is_second_tier(top[at], top[at + 1 : at + 2], profile):
            at += 1
            named.append(top[at])
        elif at and _is_first_tier(top[at - 1], top[at]):
            named.insert(0, top[at - 1])
    under: list[Row] = []
    index_name = ""
    for row in top[at + 1 : at + 1 + _UNDER_HEADER_ROWS]:
        if under and not index_name and _names_index(row, under, profile):
            index_name = row.first
        elif not _explains_columns(row, profile, first=not under):
            break
        under.append(row)
    return Header(place[(named + under)[-1].index] + 1, named, under, index_name)


def is_in_doubt(header: Row, profile: Profile) -> bool:
    """In a table of words, nothing may show that the first row is the header."""

    def case(text: str) -> tuple[bool, bool, bool]:
        return text[:1].isupper(), text.isupper(), any(map(str.isdigit, text))

    names = {position: header.at(position) for position in header.filled}
    return not (profile.typed or _usual_names(header)) and all(
        any(case(row.at(position)) == case(name) for row in profile.rows)
        for position, name in names.items()
    )


def unique(names: Sequence[str]) -> list[str]:
    """As pandas would have them: a second "a" is "a.1"."""
    taken, result = set(names), []
    seen: Counter[str] = Counter()
    for name in names:
        candidate = name
        while seen[name] and candidate in taken:
            candidate = f"{name}.{seen[name]}"
            seen[name] += candidate in taken
        seen[name] += 1
        taken.add(candidate)
        result.append(candidate)
    return result


def _first_full_row(top: list[Row], profile: Profile) -> int:
    full = [
        at
        for at, row in enumerate(top[:_TITLE_ROWS])
        if profile.covers(row) and not _is_remark(row, profile)
    ]
    if not full:
        return 0
    if _are_details(top[full[0] :], profile):
        return full[0] + 2
    # Details of an export, such as "Account, 1234", can be as wide as the table. An empty
    # line separates them from it.
    for at in full[1:30]:
        above, row = top[full[0] : at], top[at]
        if not row.after_blank or row.cells == above[0].cells:
            continue
        widest = max(len(other.filled) for other in above)
        is_table = profile.names_columns(above[0]) and all(map(profile.figures_in, above[1:]))
        narrow = (
            widest < len(row.filled)
            or (widest == len(row.filled) and not (is_table and (above[2:] or widest > 2)))
            or (widest == 2 and not (is_table and above[2:]))
        )
        if narrow and profile.names_columns(row) and top[at + 1 :]:
            return at
    for at, below in pairwise(full[:5]):
        pair = top[at], top[below], profile
        if not (_is_split_title(*pair) or _is_wordy_title(*pair)):
            return at
    return full[:5][-1]


def _are_details(rows: list[Row], profile: Profile) -> bool:
    """A row of names and a row of values, such as a station's place, above the real header."""
    if len(rows) < 6 or len(profile.typed) < 2:
        return False
    names, values, header = rows[:3]
    words = {header.at(position) for position in header.filled}
    fresh = len(words) == len(header.filled) and header.cells != names.cells
    named = all(map(is_word, words)) and profile.covers(header) and fresh
    apart = header.after_blank or (profile.core <= profile.typed and len(profile.core) > 2)
    return named and apart and not profile.figures_in(names) and profile.figures_in(values) > 0


def _is_split_title(row: Row, below: Row, profile: Profile) -> bool:
    """Commas in a title make it look like a header, but a better one stands under it."""
    spaced = [len(each.cells) == 2 and each.cells[1].startswith(" ") for each in (row, below)]
    narrower = len(row.cells) < len(below.cells)
    return profile.names_columns(below) and (narrower or spaced == [True, False])


def _is_wordy_title(row: Row, below: Row, profile: Profile) -> bool:
    """A title in several cells. Under a real header, words are units or explanations."""
    names = [below.at(position) for position in sorted(profile.core)]
    has_units = any(
        _UNIT.fullmatch(n) or _UNIT_WORD.fullmatch(n) for n in map(below.at, profile.typed)
    )
    are_names = profile.names_columns(below) if profile.typed else _usual_names(below) > 1
    if not (are_names and all(names) and len(set(names)) == len(names) and row.at(below.filled[0])):
        return False
    above, under = (len(" ".join(one.cells).split()) / len(one.filled) for one in (row, below))
    gain = _usual_names(below) - _usual_names(row)
    if has_units or gain > 1:
        return gain > 1
    is_marked = below.after_blank or _OF_A_TITLE.search(" ".join(row.cells))
    return bool(is_marked and above >= under) or (
        above > under and (gain > 0 or above >= 2 * under)
    )


def _usual_names(row: Row) -> int:
    return sum(bool(_USUAL_NAME.search(cell)) and len(cell.split()) < 3 for cell in row.cells)


def _is_remark(row: Row, profile: Profile) -> bool:
    if row.first.lower().startswith("sep="):
        return True
    if row.first.startswith("#"):
        return len(row.filled) < max(len(profile.core), 2) and row.first != "#"
    labelled = row.first.endswith(":") and not all(row.at(p).endswith(":") for p in row.filled)
    return labelled and len(row.filled) == 2


def _is_data(row: Row, profile: Profile) -> bool:
    below = [other for other in profile.rows if other.index > row.index]
    if profile.typed and all(row.at(p) in DEFAULT_MISSING - {""} | {"-"} for p in profile.typed):
        return True
    if not profile.figures_in(row):
        recurring = sum(any(other.at(p) == row.at(p) for other in below) for p in row.filled)
        repeated = any(other.cells == row.cells for other in below)
        return not profile.words_in(row) and recurring > len(row.filled) / 2 and not repeated
    if profile.words_in(row) or (0 in profile.core and not row.at(0)):
        return False
    return not _are_labels(row, below, profile)


def _are_labels(row: Row, below: list[Row], profile: Profile) -> bool:
    """Whether a row's figures are names: years, months, ranges, or even steps."""
    cells = {p: row.at(p) for p in sorted(profile.typed) if is_figure(row.at(p))}

    def shape(cell: str) -> tuple[bool, bool]:
        dated = re.search(r"[A-Za-z]{3}|\d[-–/]\d|^<|\d\+$|\d\.\d+\.\d{2}(\d\d)?$", cell)
        return _YEAR.fullmatch(cell) is not None, dated is not None

    def stands_out(position: int) -> bool:
        own = shape(cells[position])
        return (
            any(own) and sum(shape(other.at(position)) == own for other in below) < len(below) / 2
        )

    def steps(of: Row) -> set[int]:
        numbers = [int(of.at(p)) for p in cells if of.at(p).isdecimal()]
        whole = len(numbers) == len(cells) > 2
        return {b - a for a, b in pairwise(numbers)} if whole else set()

    evenly = len(steps(row)) == 1 and min(steps(row)) > 0
    rising = len(cells) > 1 and all(map(str.isdecimal, cells.values()))
    rising = rising and all(int(a) < int(b) for a, b in pairwise(cells.values()))
    if rising and below[1:] and not any(o.at(p).isdecimal() for o in below[:20] for p in cells):
        return True
    return all(map(stands_out, cells)) or (
        evenly and bool(below) and all(steps(other) != steps(row) for other in below[:5])
    )


def _has_gaps(row: Row, profile: Profile) -> bool:
    names = [row.at(position) for position in sorted(profile.core)]
    return "" in names or len(set(names)) < len(names)


def _is_second_tier(upper: Row, below: list[Row], profile: Profile) -> bool:
    unnamed = [position for position in sorted(profile.core)[1:] if not upper.at(position)]
    names = [upper.at(position) for position in upper.filled]
    return any(
        profile.names_columns(row)
        and all(map(row.at, unnamed))
        and bool(unnamed or len(set(names)) < len(names))
        for row in below
    )


def _is_first_tier(upper: Row, row: Row) -> bool:
    names = [row.at(position) for position in row.filled]
    needs_it = len(set(names)) < len(names) or not row.at(upper.filled[0])
    return upper.index == row.index - 1 and len(upper.filled) > 1 and needs_it


def _names_index(row: Row, under: list[Row], profile: Profile) -> bool:
    """pandas writes the name of an index alone on a line, under the levels of the columns."""
    levels = all(len(level.filled) == len(row.cells) > 2 for level in under)
    return levels and row.filled == [0] and 0 in profile.typed and is_word(row.first)


def _explains_columns(row: Row, profile: Profile, *, first: bool) -> bool:
    if not row.at(0) and all(row.at(position) in ("-", "–") for position in row.filled):
        return True  # Units, where no column has one.
    labelled = 0 in profile.typed and is_word(row.at(0))
    if labelled and len(profile.typed) == len(profile.core) == 2 and not is_total(row.at(0)):
        # The details of a time series, such as "Unit, %". But "Under 1, 50" is data.
        return not (first and possible_values(row.cells[1] if row.at(1) else ""))
    if not profile.names_columns(row):
        return False
    words = {p: row.at(p) for p in profile.typed if is_word(row.at(p))}
    below = [other for other in profile.rows if other.index > row.index]
    if any(other.at(p) == word for other in below for p, word in words.items()):
        return False  # Such as "pending", which is data.
    if len(row.filled) == 1 and row.filled[0] == 0:
        return False  # A section's heading.
    differing = len(set(words.values())) > 1
    return differing or not row.at(0) or all(map(_UNIT.fullmatch, words.values()))
