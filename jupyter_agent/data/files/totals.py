"""Rows in or under a table that aren't data: totals, notes, or another table."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from .numbers import possible_values
from .rows import MISSING, Profile, Row, count_rows, is_figure, is_total, is_word, mentions_total

NOTE, TOTAL, OTHER_TABLE = "notes", "total", "another table"

_AVERAGE = re.compile(r"(?i)(average|avg|mean|median|mittelwert|durchschnitt|moyenne|promedio)\W*")
_STATISTIC = re.compile(
    _AVERAGE.pattern + r"|(min(imum)?|max(imum)?|count|sd|st(an)?d(ard)?\W*(dev\w*)?)\W*"
)
_STARS = re.compile(r"\*{1,5}(?= |$)")
_FEWEST_PARTS, _MOST_CELLS = 4, 20_000
# Published figures are rounded, and so miss their total by a little.
_TOLERANCE, _LABELLED_TOLERANCE = 0.002, 0.015
_MOST_GROUPS = 30

_FOOTER_ROWS = 200
_NOTE = re.compile(
    r"(?i)[*†‡©#\x1a]|```|\(?\d{1,2}\)|\(c\)|\[\w{1,7}\]|\(?\d+ (rows?|records?)\b|.*https?://"
    r"|(sources?|(foot)?notes?|quellen?|fuente|fonte|bron|copyright|generated|exported|printed"
    r"|last updated|end of)\b|(stand|date|updated|units?|contact|key):"
)
_CAPTION = re.compile(r"[^:]{2,30}:( |$)")


def find_totals(body: Sequence[Row]) -> Iterator[Row]:
    """A label alone proves little: Total is also a company, and a category beside Men and Women."""
    end = len(body)
    while end > 2 and _STATISTIC.fullmatch(body[end - 1].first):
        end -= 1
    body, statistics = body[:end], body[end:]
    data = [row for row in body if not label(row)]
    profile = Profile(data or body)
    count = count_rows(data)
    totals = [*_labelled_totals(body, data, profile), *_starred_totals(body)]
    averages = (row for row in statistics if _AVERAGE.fullmatch(row.first))
    if body[-1] in totals or any(_adds_up(row, data, profile, count or 1) for row in averages):
        yield from statistics
    yield from totals
    unlabelled = body[-1].at(min(profile.core, default=0)) in MISSING
    if unlabelled and len(data) > 3 and _adds_up(body[-1], data[:-1], profile):
        yield body[-1]


def _labelled_totals(body: Sequence[Row], data: list[Row], profile: Profile) -> Iterator[Row]:
    labelled = [at for at, row in enumerate(body) if label(row) and not row.stands_for]
    places = [-1, *labelled, len(body)]
    uses = Counter(label(body[at]) for at in labelled)
    unproven = []
    proven_in = set()
    for number, at in enumerate(labelled, 1):
        row = body[at]
        last = 0 < at == len(body) - 1
        bare = _is_bare(row, profile)
        exact = is_total(label(row))
        if uses[label(row)] > 1 and not bare:
            continue
        if bare and _label_position(row) in proven_in:
            yield row
            continue
        # The rows since any label above, or up to the next one, or all.
        starts = places[max(number - _MOST_GROUPS, 0) : number] if bare else [places[number - 1]]
        groups = chain(
            ([one for one in body[start + 1 : at] if not label(one)] for start in starts[::-1]),
            [body[at + 1 : places[number + 1]] if bare else [], data if last or at == 0 else []],
        )
        fewest = 1 if bare or (exact and last) else 2 if exact else 3
        is_misplaced = _label_position(row) in profile.typed or not profile.figures_in(row)
        if any(
            len(p) >= fewest and _adds_up(row, p, profile, is_likely=bare or exact) for p in groups
        ):
            if bare:
                proven_in.add(_label_position(row))
            yield row
        elif bare and is_misplaced and (exact or last):
            yield row
        elif bare:
            unproven.append(row)
    yield from (row for row in unproven if _label_position(row) in proven_in)


def find_named_totals(body: Sequence[Row]) -> Iterator[Row]:
    """A first or last row that sums up the others under a name of its own, such as a country's."""
    if len(body) <= _FEWEST_PARTS or len(body) * len(body[0].cells) > _MOST_CELLS:
        return
    if any(row.stands_for for row in body):
        return
    for row, parts in ((body[0], body[1:]), (body[-1], body[:-1])):
        named = any(is_word(row.at(position)) for position in row.filled[:3])
        if named and not label(row) and _adds_up(row, parts, Profile(parts)):
            yield row


def _starred_totals(body: Sequence[Row]) -> Iterator[Row]:
    """Business systems mark a subtotal with a star, and each higher level with one more."""
    stars = [len(found[0]) if (found := _STARS.match(row.first)) else 0 for row in body]
    if not 0 < sum(map(bool, stars)) < len(body) * 0.7:
        return
    profile = Profile([row for row, count in zip(body, stars, strict=True) if not count])
    for at, row in enumerate(body):
        if stars[at] and any(not row.at(p) for p in profile.core):
            start = next((i for i in reversed(range(at)) if stars[i] >= stars[at]), -1) + 1
            if _adds_up(row, [body[i] for i in range(start, at) if not stars[i]], profile):
                yield row


def label(row: Row) -> str:
    position = _label_position(row)
    return "" if position is None else row.at(position)


def _label_position(row: Row) -> int | None:
    return next((p for p in row.filled[:3] if mentions_total(row.cells[p])), None)


def _is_bare(row: Row, profile: Profile) -> bool:
    """Whether a labelled row lacks what the rows of data have: their names, or their date."""
    position = _label_position(row)
    names = profile.core - profile.typed - {position}
    before = [row.at(p) for p in profile.core if position and p < position]
    unnamed = not any(row.at(p).strip("-–—") for p in names)
    return (unnamed and (bool(names) or (bool(before) and not any(before)))) or (
        position in profile.typed and unnamed
    )


def _adds_up(
    total: Row, parts: Sequence[Row], profile: Profile, divisor: int = 1, *, is_likely: bool = False
) -> bool:
    """Whether half of a row's numbers are sums of `parts`. The others may be rates or years.

    If the row `is_likely` a total, one sum is enough, and may include figures that are withheld.
    """
    tolerance = _LABELLED_TOLERANCE if is_likely else _TOLERANCE
    verdicts = []
    # A zero shows nothing, unless there is nothing else.
    has_more_than_zeros = any(re.search("[1-9]", total.at(position)) for position in profile.typed)
    for position in profile.typed:
        stated = possible_values(total.cells[position]) if total.at(position) else {}
        if any(stated.values()) or (stated and is_likely and not has_more_than_zeros):
            cells = [possible_values(row.cells[position]) for row in parts if row.at(position)]
            sums = {mark: sum(cell.get(mark, 0) for cell in cells) / divisor for mark in stated}
            has_more = is_likely and (not all(cells) or any(row.stands_for < 0 for row in parts))
            verdicts.append(
                any(
                    abs(sums[mark] - value) <= abs(value) * tolerance + 1e-9
                    or (has_more and 0 < sums[mark] < value)
                    for mark, value in stated.items()
                )
            )
    return any(verdicts) and (is_likely or sum(verdicts) >= len(verdicts) / 2)


def find_footer(body: Sequence[Row], profile: Profile) -> dict[int, str]:
    """Why each row is left out, by its index. `body` has no empty rows."""
    reasons: dict[int, str] = {}
    end = len(body)
    for at, row in enumerate(body):
        if row.after_blank and at > 1 and _starts_table(body[at : at + 3], profile):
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
    start = len(body)
    figures = profile.typed - {0}
    for at in range(len(body) - 1, max(len(body) - _FOOTER_ROWS, 0), -1):
        row = body[at]
        if not figures or any(is_figure(row.at(position)) for position in figures):
            break
        heading = _NOTE.match(row.first) or row.first.endswith(":")
        if row.after_blank and len(row.filled) == 1 and heading:
            start = at
    return start


def _footer_start(body: Sequence[Row], profile: Profile) -> int:
    """The highest row that is clearly not data, and has no data below it."""
    start = len(body)
    usual = profile.rows[1:] or profile.rows
    longest = max((len(row.first) for row in usual if profile.covers(row)), default=0)
    # Where the rows of data start as notes do, with a link or a colour, that shows nothing.
    alike = sum(bool(_NOTE.match(r.first) and profile.figures_in(r)) for r in profile.rows)
    marks_count = alike < len(profile.rows) / 3
    for at in range(len(body) - 1, max(len(body) - _FOOTER_ROWS, 0), -1):
        row, above = body[at], body[at - 1]
        lone = len(row.filled) == 1 and len(profile.core) > 1
        misplaced = row.filled[0] in profile.typed and is_word(row.first)
        sparse = lone or len(row.filled) <= len(profile.core) / 2
        short = len(row.cells) < min(len(other.cells) for other in body[: min(at, 20)]) - 1
        marked = _NOTE.match(row.first) and (marks_count or lone)
        noted = marked or (len(profile.core) > 2 and _CAPTION.match(row.first))
        is_sentence = row.after_blank and profile.words_in(row) and not row.has_fields_of(body[0])
        prose = not profile.figures_in(row) and (noted or misplaced or is_sentence)
        prose = prose and len(profile.core) > 1
        if not (sparse or prose or (noted and len(profile.core) == 1 and misplaced)):
            break
        set_apart = sparse or marked or row.after_blank or row.first.endswith(":")
        if not set_apart and row.has_fields_of(body[0]):
            continue  # Data that lacks its figures, unless the notes start above it.
        parted = row.after_blank or is_total(label(above))
        wordy = lone and (len(row.first) > max(longest * 1.5, 30) or short)
        if is_word(row.first) and (parted or misplaced or wordy or (noted and (lone or prose))):
            start = at
    return start
