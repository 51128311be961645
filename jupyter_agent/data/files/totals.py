"""Rows that sum up other rows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from .numbers import possible_values
from .rows import Profile, Row, count_rows
from .values import MISSING, is_total, is_word, mentions_total

_AVERAGE = re.compile(r"(?i)(average|avg|mean|median|mittelwert|durchschnitt|moyenne|promedio)\W*")
_STATISTIC = re.compile(
    _AVERAGE.pattern + r"|(min(imum)?|max(imum)?|count|sd|st(an)?d(ard)?\W*(dev\w*)?)\W*"
)
_STARS = re.compile(r"\*{1,5}(?= |$)")
_FEWEST_PARTS, _MOST_CELLS = 4, 20_000
# Published figures are rounded, and so miss their total by a little.
_TOLERANCE, _LABELLED_TOLERANCE = 0.002, 0.015
_MOST_GROUPS = 30


def find_totals(body: Sequence[Row]) -> Iterator[Row]:
    """A label alone proves little: Total is also a company, and a category beside Men and Women."""
    end = len(body)
    while end > 2 and _STATISTIC.fullmatch(body[end - 1].first):
        end -= 1
    body, statistics = body[:end], body[end:]
    data = [row for row in body if not label(row)]
    profile, count = Profile(data or body), count_rows(data)
    totals = [*_labelled_totals(body, data, profile), *_starred_totals(body)]
    averages = (row for row in statistics if _AVERAGE.fullmatch(row.first))
    if body[-1] in totals or any(_adds_up(row, data, profile, count or 1) for row in averages):
        yield from statistics
    yield from totals
    unlabelled = body[-1].at(min(profile.core, default=0)) in MISSING
    if unlabelled and len(data) > 3 and _adds_up(body[-1], data[:-1], profile):
        yield body[-1]


def _labelled_totals(body: Sequence[Row], data: list[Row], profile: Profile) -> Iterator[Row]:
    places = [
        -1,
        *(at for at, row in enumerate(body) if label(row) and not row.stands_for),
        len(body),
    ]
    uses = Counter(label(body[at]) for at in places[1:-1])
    unproven, proven_in = [], set()
    for number, at in enumerate(places[1:-1], 1):
        row, last = body[at], 0 < at == len(body) - 1
        bare, exact = _is_bare(row, profile), is_total(label(row))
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
            proven_in |= {_label_position(row)} if bare else set()
            yield row
        elif bare and is_misplaced and (exact or last):
            yield row
        elif bare:
            unproven.append(row)
    yield from (row for row in unproven if _label_position(row) in proven_in)


def find_wholes(body: Sequence[Row]) -> Iterator[Row]:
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

    Of a row that `is_likely` a total, one is enough, and it may include figures that are withheld.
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
