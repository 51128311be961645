"""The parts of a date, such as its month, and the groups that a request makes of them."""

import re

from . import cues
from .draft import Draft
from .groups import read_further_keys
from .query import Column, Facts, Holds

_PARTS = {
    "year": "{0}.dt.year",
    "quarter": "{0}.dt.quarter",
    "month": "{0}.dt.month_name()",
    "weekday": "{0}.dt.day_name()",
    "weekend": "({0}.dt.dayofweek >= 5)",
    "hour": "{0}.dt.hour",
    "day": '{0}.dt.to_period("D")',
    "week": '{0}.dt.to_period("W")',
    "calendar month": '{0}.dt.to_period("M")',
    "calendar quarter": '{0}.dt.to_period("Q")',
}
_SIZES = {"quarter": 4, "month": 12, "weekday": 7, "weekend": 2, "hour": 24}
#: For each part, its noun after a word such as "per", and the words that need none.
_GROUPS = {
    "weekday": (r"days?\ of\ (?:the\ )?week|weekday", r"days?\ of\ the\ week"),
    "hour": (r"hours?(?:\ of\ (?:the\ )?day)?|time\ of\ day", "hourly"),
    "month": (r"months?\ of\ the\ year", "seasonally"),
    "calendar month": ("months?", r"monthly|month\ by\ month"),
    "calendar quarter": ("quarters?", "quarterly"),
    "week": ("weeks?", "weekly"),
    "year": ("years?", "yearly|annually"),
    "day": ("days?|dates?", rf"over\ time|{cues.WHEN}"),
}


def part_of(date: Column, part: str) -> Column:
    is_period = "to_period" in _PARTS[part]
    name = part.removeprefix("calendar ")
    is_unique = part == "day" and date.facts.is_unique
    distinct = _SIZES.get(part, date.facts.distinct)
    values = (False, True) if part == "weekend" else ()
    facts = Facts(values=values, distinct=distinct, is_whole=True, is_unique=is_unique, is_id=True)
    holds: Holds = "date" if is_period else "category" if part in ("month", "weekday") else "number"
    return Column(date.table, name, holds, _PARTS[part], (date,), name, facts)


def read_periods(draft: Draft, date: Column) -> None:
    words = draft.words
    lead = (
        rf"(?:{cues.GROUPING}|{cues.CHOOSING}|{cues.SUPERLATIVE})(?:\ (?:calendar|single|\w+ing))?"
    )
    is_drawn = bool(draft.query.chart)
    for part, (noun, adverb) in _GROUPS.items():
        adverb += "|daily" * (part == "day" and is_drawn and draft.query.chart in ("line", "any"))
        for found in words.find_all(rf"({noun})|{adverb}"):
            if not found[1] and _has_no_date(draft, found, date):
                words.take(*found.span())
                continue
            is_led = words.before(found.start(), lead) or words.after(found.end(), cues.WINNING)
            if not words.after(found.end(), "of|with|since|between|until"):
                is_led = is_led or words.before(found.start(), cues.AND_GROUPING)
            is_said = _is_in_a_key(draft, part, found)
            if is_said or is_led or not found[1] or re.fullmatch(adverb, found[0]):
                words.take(*found.span())
                draft.key_starts.append(found.start())
                if not is_said:
                    draft.add_key(part_of(date, part))
                read_further_keys(draft, found.end())


def _is_in_a_key(draft: Draft, part: str, found: re.Match[str]) -> bool:
    """In "by year and month", the months carry their year."""
    names = [key[0].name for key in draft.keys if key[0]]
    if part == "year" and (periods := "|".join({*names} & {"month", "quarter", "week"})):
        before = draft.words.before(found.start(), rf"(?:{periods})(?:,|\ and)")
        return bool(before or draft.words.after(found.end(), rf"(?:,|and)\ (?:{periods})"))
    return part == "day" and "weekday" in names


def _has_no_date(draft: Draft, adverb: re.Match[str], date: Column) -> bool:
    """Such as a "monthly fee" in a table of members."""
    noun = next((m for m in draft.mentions if m.start <= adverb.start() < m.end), None)
    noun = noun or draft.mention_after(adverb.end())
    return bool(noun and noun.measures and noun.measures[0].table != date.table)
