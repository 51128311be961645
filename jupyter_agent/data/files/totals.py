"""Rows that sum up other rows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from .numbers import possible_values
from .rows import Profile, Row
from .values import MISSING, is_total, mentions_total

_AVERAGE = re.compile(r"(?i)(average|avg|mean|median|mittelwert|durchschnitt|moyenne|promedio)\W*")
# Published figures are rounded, and so miss their total by a little.
_TOLERANCE = 0.002


def find_totals(body: Sequence[Row]) -> Iterator[Row]:
    """A label alone proves little: Total is also a company, and a category beside Men and Women."""
    if len(body) > 2 and _AVERAGE.fullmatch(body[-1].first):
        *body, average = body
        if label(body[-1]) or _adds_up(average, body, Profile(body), len(body)):
            yield average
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
