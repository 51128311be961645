"""What stands under a table and is no data: notes, or another table."""

import re
from collections.abc import Sequence

from .rows import Profile, Row
from .totals import label
from .values import is_figure, is_total, is_word

NOTE, TOTAL, OTHER_TABLE = "notes", "total", "another table"

_FOOTER_ROWS = 200
_NOTE = re.compile(
    r"(?i)[*†‡©#\x1a]|```|\(?\d{1,2}\)|\(c\)|\[\w{1,7}\]|\(?\d+ (rows?|records?)\b|.*https?://"
    r"|(sources?|(foot)?notes?|quellen?|fuente|fonte|bron|copyright|generated|exported|printed"
    r"|last updated|end of)\b|(stand|date|updated|units?|contact|key):"
)
_CAPTION = re.compile(r"[^:]{2,30}:( |$)")


def find_footer(body: Sequence[Row], profile: Profile) -> dict[int, str]:
    """Why each row is left out, by its index. `body` has no empty rows."""
    reasons: dict[int, str] = {}
    end = len(body)
    for at, row in enumerate(body):
        if row.parted and at > 1 and _starts_table(body[at : at + 3], profile):
            reasons |= {other.index: OTHER_TABLE for other in body[at:]}
            end = at
            break
    start = min(_footer_start(body[:end], profile), _legend_start(body[:end], profile))
    for row in body[start:end]:
        reasons[row.index] = TOTAL if label(row) and len(row.filled) > 1 else NOTE
    return reasons


def _starts_table(rows: Sequence[Row], profile: Profile) -> bool:
    """After an empty line: a header, perhaps under a title of its own."""
    header = rows[1] if len(rows[0].filled) == 1 and rows[1:] else rows[0]
    wordy = all(is_word(header.cells[position]) for position in header.filled)
    named = len(header.filled) > 1 and wordy and profile.words_in(header) >= len(profile.typed) / 2
    return named and profile.names_columns(header) and len(rows[-1].filled) > 1 and len(rows) > 1


def _legend_start(body: Sequence[Row], profile: Profile) -> int:
    """Under a heading such as "Footnotes:", notes have a number or a sign in a field of its own."""
    start, figures = len(body), profile.typed - {0}
    for at in range(len(body) - 1, max(len(body) - _FOOTER_ROWS, 0), -1):
        row = body[at]
        if not figures or any(is_figure(row.at(position)) for position in figures):
            break
        heading = _NOTE.match(row.first) or row.first.endswith(":")
        if row.parted and len(row.filled) == 1 and heading:
            start = at
    return start


def _footer_start(body: Sequence[Row], profile: Profile) -> int:
    """The highest row from which nothing below is data, and which shows that it isn't."""
    start = len(body)
    usual = profile.rows[1:] or profile.rows
    longest = max((len(row.first) for row in usual if profile.covers(row)), default=0)
    # Where the rows of data start as notes do, with a link or a colour, that shows nothing.
    alike = sum(bool(_NOTE.match(r.first) and profile.figures_in(r)) for r in profile.rows)
    telling = alike < len(profile.rows) / 3
    for at in range(len(body) - 1, max(len(body) - _FOOTER_ROWS, 0), -1):
        row, above = body[at], body[at - 1]
        lone = len(row.filled) == 1 and len(profile.core) > 1
        misplaced = row.filled[0] in profile.typed and is_word(row.first)
        sparse = lone or len(row.filled) <= len(profile.core) / 2
        short = len(row.cells) < min(len(other.cells) for other in body[: min(at, 20)]) - 1
        marked = _NOTE.match(row.first) and (telling or lone)
        noted = marked or (len(profile.core) > 2 and _CAPTION.match(row.first))
        is_sentence = row.parted and profile.words_in(row) and not row.has_fields_of(body[0])
        prose = not profile.figures_in(row) and (noted or misplaced or is_sentence)
        prose = prose and len(profile.core) > 1
        if not (sparse or prose or (noted and len(profile.core) == 1 and misplaced)):
            break
        set_apart = sparse or marked or row.parted or row.first.endswith(":")
        if not set_apart and row.has_fields_of(body[0]):
            continue  # Data that lacks its figures, unless the notes start above it.
        parted = row.parted or is_total(label(above))
        wordy = lone and (len(row.first) > max(longest * 1.5, 30) or short)
        if is_word(row.first) and (parted or misplaced or wordy or (noted and (lone or prose))):
            start = at
    return start
