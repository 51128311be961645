"""Dates in a request: as conditions, and as the time between two columns."""

import calendar
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations

import pandas as pd

from . import cues
from .draft import Draft, UnfitError
from .groups import read_further_keys
from .periods import part_of, read_periods
from .query import Column, Condition, Facts, Measure

MOST_DATES = 4

_MONTHS, _WEEKDAYS = list(calendar.month_name[1:]), list(calendar.day_name)
_MONTH = "|".join(f"{name}|{name[:3]}" for name in _MONTHS) + "|sept"
_YEAR = r"(?:19|20)\d\d(?![.,]\d)"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = rf"{_YEAR}-\d\d-\d\d|(?:{_DAY}\ (?:of\ )?(?:{_MONTH})|(?:{_MONTH})\ {_DAY})(?:,?\ {_YEAR})?"
_POINT = rf"{_DATE}|(?:{_MONTH})(?:\ {_YEAR})?|{_YEAR}"
_ORDINALS = ("first", "second", "third", "fourth")
_BOUNDS = {"on or before": "<=", "on or after": ">=", "before": "<", "prior to": "<", "after": ">"}
_BOUNDS |= {"until": "<=", "up to": "<=", "through": "<=", "since": ">="}
_BOUND = "|".join(_BOUNDS).replace(" ", r"\ ")
_ONWARDS = r"(?:onwards?|(?:or|and)\ (?:later|after|newer|(earlier|before|older)))"


def read_dates(draft: Draft) -> None:
    _read_order(draft)
    date, year = _date_column(draft), next((c for c in draft.family.columns if c.is_year), None)
    if date:
        _read_first_or_last(draft, date)
        _read_spans(draft, date)
        _read_named_parts(draft, date)
        read_periods(draft, date)
    elif year and list(draft.words.take_all(rf"over\ (?:time|the\ years)|yearly|{cues.WHEN}")):
        draft.add_key(year)
    named = {column for mention in draft.mentions for column in mention.columns}
    is_own = year and (
        year in named or not date or (date not in named and year.table == date.table)
    )
    if year := year if is_own else date and part_of(date, "year"):
        _read_decades(draft, year)
        _read_years(draft, year)


def _read_order(draft: Draft) -> None:
    """As in "shipped after the due date"."""
    for found in draft.words.find_all(r"(after|past|later\ than)|before|earlier\ than"):
        other = draft.mention_after(found.end(), "the|their|its")
        bounds = [c for c in other.columns if c.holds == "date"] if other else []
        own = draft.mention_before(found.start(), "is|was|are|were|back")
        named = [c for c in own.columns if c.holds == "date"] if own else []
        dates = named or [c for c in draft.family.columns if c.holds == "date"]
        if other and (pairs := [(c, d) for c in dates for d in bounds if c != d]):
            test = ">" if found[1] else "<"
            draft.add_condition(found.start(), (Condition(c, test, d) for c, d in pairs))
            draft.words.take(*found.span())
            other.is_used = True
            if own and named:
                own.is_used = True


def _date_column(draft: Draft) -> Column | None:
    named = [c for mention in draft.mentions for c in mention.columns]
    before = [p for c in draft.earlier.columns for p in c.parts] if draft.earlier else []
    tables = [m.table for m in draft.mentions if m.table][:1]
    own = [column for column in draft.family.columns if column.table in tables]
    counted = [] if any(m.measures for m in draft.mentions) else own
    dates = (c for c in (*named, *before, *counted, *draft.family.columns) if c.holds == "date")
    return next(dates, None)


def _read_spans(draft: Draft, date: Column) -> None:
    words, day = draft.words, part_of(date, "day")
    if words.find(cues.CHANGE):
        return  # "From March to May" names the two that are compared.
    for found in words.find_all(
        rf"(between\ )?({_POINT})\s*(?(1)and|(?:to|through|until|-))\s*({_POINT})"
    ):
        first, last = found[2], found[3]
        if re.fullmatch(_MONTH, first, re.I) and re.fullmatch(_MONTH, last, re.I):
            start, size = _month(first), (_month(last) - _month(first)) % 12 + 1
            months = tuple((_MONTHS * 2)[start : start + size])
            draft.add_condition(found.start(), [Condition(part_of(date, "month"), "in", months)])
        elif not (first.isdecimal() and last.isdecimal()):
            span = _span(first, date, last)[0], _span(last, date, first)[1]
            if span[0] > span[1]:  # As in "from December to February 2024".
                span = f"{int(span[0][:4]) - 1}{span[0][4:]}", span[1]
            draft.add_condition(found.start(), [Condition(day, "between", span)])
        else:
            continue
        words.take(*found.span())
    for place, point, test in _bounds(draft, rf"(?!{_YEAR}(?!-))(?:{_POINT})"):
        bound = _span(point, date, words.text)[test in ("<=", ">")]
        draft.add_condition(place, [Condition(day, test, bound)])
    for found in words.take_all(_DATE):
        draft.add_condition(found.start(), [Condition(day, "==", _span(found[0], date, "")[0])])


def _bounds(draft: Draft, point: str) -> Iterator[tuple[int, str, str]]:
    """Each limit's place, time and test."""
    for found in draft.words.take_all(rf"({_BOUND})\ (?:the\ (?:start|beginning)\ of\ )?({point})"):
        yield found.start(), found[2], _BOUNDS[found[1].lower()]
    for found in draft.words.take_all(rf"({point})\ {_ONWARDS}"):
        yield found.start(), found[1], "<=" if found[2] else ">="


def _span(text: str, date: Column, around: str) -> tuple[str, str]:
    """Its first and last day. A year that is left out is the other bound's, or the data's."""
    if not re.search(_YEAR, text):
        near = re.search(_YEAR, around)
        if not near and date.facts.low.year != date.facts.high.year:
            raise UnfitError
        text += f" {near[0] if near else date.facts.low.year}"
    with suppress(ValueError):
        period = pd.Period(text.replace(" of ", " "))
        return f"{period.start_time:%Y-%m-%d}", f"{period.end_time:%Y-%m-%d}"
    raise UnfitError


def _month(text: str) -> int:
    return [name[:3] for name in _MONTHS].index(text[:3].title())


def _read_named_parts(draft: Draft, date: Column) -> None:
    words = draft.words
    month = rf"(?:(?<=in\ )|(?<=for\ )|(?<=about\ )|(?!(?-i:may)|^may))(?:{_MONTH})"
    quarter = rf"q([1-4])|({'|'.join(_ORDINALS)})\ quarter"
    named: dict[str, dict[int, object]] = {
        "month": {f.start(): _MONTHS[_month(f[0])] for f in words.take_all(month)},
        "quarter": {
            f.start(): int(f[1]) if f[1] else _ORDINALS.index(f[2].lower()) + 1
            for f in words.take_all(quarter)
        },
        "weekday": {f.start(): f[1].title() for f in words.take_all(rf"({'|'.join(_WEEKDAYS)})s?")},
    }
    for found in words.take_all(r"(first|second)\ half|h([12])"):
        quarters = (1, 2) if (found[1] or found[2]).lower() in ("first", "1") else (3, 4)
        draft.add_condition(found.start(), [Condition(part_of(date, "quarter"), "in", quarters)])
    if words.find(r"weekends?|weekdays|on\ a\ weekday"):
        kinds = words.take_all("week(end|day)s?")
        named["weekend"] = {f.start(): f[1].lower() == "end" for f in kinds}
    for part, values in named.items():
        draft.add_values(part_of(date, part), values)
    lead = r"(?:(before|after|at|from|until)\ |(?=[\d:]+\ ?(?:am|pm)?\ or\ (?:later|after)))"
    clock = rf"{lead}(?:(\d\d?)(?::00)?\ ?(am|pm)|(\d\d?):00|noon|midday)"
    for found in words.take_all(clock):
        is_morning = (found[3] or "").lower() == "am"
        hour = int(found[4]) if found[4] else int(found[2] or 12) % 12 + 12 * (not is_morning)
        test = {"at": "==", "after": ">=", "from": ">="}.get((found[1] or "").lower(), "<")
        test = ">=" if words.after(found.end(), r"or\ (?:later|after)") else test
        draft.add_condition(found.start(), [Condition(part_of(date, "hour"), test, hour)])


def _read_decades(draft: Draft, year: Column) -> None:
    facts = Facts(distinct=year.facts.distinct, is_whole=True, is_id=True)
    decade = Column(year.table, "decade", "number", "({0} // 10 * 10)", (year,), "decade", facts)
    named = draft.words.take_all(r"((?:19|20)\d0)'?s")
    draft.add_values(decade, {found.start(): int(found[1]) for found in named})
    for found in draft.words.find_all("decade"):
        if draft.words.before(found.start(), rf"{cues.GROUPING}|{cues.AND_GROUPING}|which"):
            draft.words.take(*found.span())
            draft.add_key(decade)
            draft.key_starts.append(found.start())
            read_further_keys(draft, found.end())


def _read_years(draft: Draft, year: Column) -> None:
    words = draft.words
    numbers = "|".join(n[0] for n in words.find_all(_YEAR) if not _is_amount(draft, n, year))
    point = rf"(?:{numbers or '(?!)'})"
    for found in words.take_all(rf"(between\ )?({point})\s*(?(1)and|(?:to|through|-))\s*({point})"):
        span = int(found[2]), int(found[3])
        if words.find(cues.CHANGE):
            draft.add_values(year, dict(enumerate(span, found.start())))
        else:
            draft.add_condition(found.start(), [Condition(year, "between", span)])
    for place, bound, test in _bounds(draft, point):
        draft.add_condition(place, [Condition(year, test, int(bound))])
    alone = words.take_all(
        rf"(?<!than\ )(?<!(?<!\d\ )(?<!\0\ )over\ )(?<!above\ )(?<!under\ )(?<!below\ ){point}"
    )
    draft.add_values(year, {found.start(): int(found[0]) for found in alone})


def _is_amount(draft: Draft, number: re.Match[str], year: Column) -> bool:
    """As in "a price over 2000", where that is among the prices and not among the years."""
    limit = r"over|at\ least|at\ most|up\ to|exceed\w*|[<>=]+|between(?:\ [\d,.]+\ and)?"
    lead = draft.words.before(number.start(), rf"(?:{limit})[\ $€£]*")
    limited = draft.mention_before(lead.start(), cues.LINKING) if lead else None
    facts, value = (year.parts or (year,))[0].facts, int(number[0])
    first, last = (getattr(end, "year", end) for end in (facts.low, facts.high))
    fits = limited and any(c.facts.low <= value <= c.facts.high for c in limited.measures)
    return bool(fits) and not first <= value <= last


def _read_first_or_last(draft: Draft, date: Column) -> None:
    asked = r"when\ (?:is|was)\ (?:the|our)\ (?:(first|earliest)|last|latest|most\ recent)"
    for found in draft.words.take_all(rf"{asked}(?!\ time)"):
        draft.measures = [Measure("min" if found[1] else "max", (date,))]


def time_between(draft: Draft) -> list[Column]:
    """For a table with several dates, if the request may mean that."""
    unit = draft.words.find("(day|hour|minute)s")
    named = [c for mention in draft.mentions for c in mention.columns if c.holds == "date"]
    every = [c for c in draft.family.columns if c.holds == "date"]
    for dates in ([*dict.fromkeys(named)], [c for c in every if c.table == every[0].table]):
        is_meant = unit or draft.words.find(r"how\ long|duration|time|takes?|delay")
        if is_meant and 2 <= len(dates) <= MOST_DATES:
            pairs = combinations(sorted(dates, key=lambda column: column.facts.low), 2)
            return [_time_from(*pair, unit[1].lower() if unit else "day") for pair in pairs]
    return []


def _time_from(first: Column, last: Column, unit: str) -> Column:
    formula = f"(({{1}} - {{0}}) / pd.Timedelta({unit}s=1))"
    name = f"{unit}s from {first.name} to {last.name}"
    return Column(first.table, name, "number", formula, (first, last), name)
