"""Rows that sum up other rows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from .numbers import possible_values
from .rows import Profile, Row
from .values import MISSING, is_total, is_word, mentions_total

_AVERAGE = re.compile(r"(?i)(average|avg|mean|median|mittelwert|durchschnitt|moyenne|promedio)\W*")
_STATISTIC = re.compile(
    _AVERAGE.pattern + r"|(min(imum)?|max(imum)?|count|sd|st(an)?d(ard)?\W*(dev\w*)?)\W*"
)
_STARS = re.compile(r"\*{1,5}(?= |$)")
_FEWEST_PARTS, _MOST_CELLS = 4, 20_000
# Published figures are rounded, and so miss their total by a little.
_TOLERANCE = 0.002


def find_totals(body: Sequence[Row]) -> Iterator[Row]:
    """A label alone proves little: Total is also a company, and a category beside Men and Women."""
    end = len(body)
    while end > 2 and _STATISTIC.fullmatch(body[end - 1].first):
        end -= 1
    body, statistics = body[:end], body[end:]
    averages = (row for row in statistics if _AVERAGE.fullmatch(row.first))
    if label(body[-1]) or any(_adds_up(row, body, Profile(body), end) for row in averages):
        yield from statistics
    yield from _starred_totals(body)
    labels = {at: text for at, row in enumerate(body) if (text := label(row))}
    uses = Counter(labels.values())
    data = [row for at, row in enumerate(body) if at not in labels]
    profile = Profile(data or body)
    for before, at in pairwise([-1, *labels]):
        row, last = body[at], 0 < at == len(body) - 1
        bare, exact = _is_bare(row, profile), is_total(labels[at])
        if uses[labels[at]] > 1 and not bare:
            continue
        groups = [body[before + 1 : at], data if last or at == 0 else []]
        fewest = 1 if bare else 2 if exact else 3
        unnamed = not profile.core - profile.typed - {_label_position(row)}
        if (
            (bare and (exact or last))
            or (exact and last and unnamed)
            or any(len(parts) >= fewest and _adds_up(row, parts, profile) for parts in groups)
        ):
            yield row
    unlabelled = body and body[-1].at(min(profile.core, default=0)) in MISSING
    if unlabelled and len(data) > 3 and _adds_up(body[-1], data[:-1], profile):
        yield body[-1]


def find_wholes(body: Sequence[Row]) -> Iterator[Row]:
    """A first or last row that sums up the others under a name of its own, such as a country's."""
    if len(body) <= _FEWEST_PARTS or len(body) * len(body[0].cells) > _MOST_CELLS:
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
    unnamed = all(row.at(p) in MISSING for p in names)
    return (unnamed and (bool(names) or (bool(before) and not any(before)))) or (
        position in profile.typed and unnamed
    )


def _adds_up(total: Row, parts: Sequence[Row], profile: Profile, divisor: int = 1) -> bool:
    """Whether half of a row's numbers are sums of `parts`. The others may be rates or years."""
    verdicts = []
    for position in profile.typed:
        stated = possible_values(total.cells[position]) if total.at(position) else {}
        if any(stated.values()):
            cells = [possible_values(row.cells[position]) for row in parts if row.at(position)]
            sums = {mark: sum(cell.get(mark, 0) for cell in cells) / divisor for mark in stated}
            verdicts.append(any(abs(sums[m] - v) <= abs(v) * _TOLERANCE for m, v in stated.items()))
    return any(verdicts) and sum(verdicts) >= len(verdicts) / 2
