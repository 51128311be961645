"""The rows that a request means by a number: a limit, a range or an exact value."""

import re
from collections import defaultdict
from typing import Any

from . import cues
from .dates import time_between
from .draft import Draft, UnfitError
from .mentions import Mention
from .query import Column, Condition
from .unmatched import read_size
from .words import parts_of

_NUMBER = r"[$€£]?(-?\d+(?:,\d{3})*(?:\.\d+)?)(?:\ ?(k|(?<=\d)m|million|thousand|%))?"
_SCALES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6}
_MINUTES = dict.fromkeys(("min", "mins", "minute", "minutes"), 1)
_MINUTES |= dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 60)
_LESS = r"less|fewer|lower|smaller|younger|shorter|cheaper|colder|lighter|slower|worse"
_TESTS = {
    "!=": r"!=",
    ">=": r"at\ least|no\ less\ than|(?:greater|more)\ than\ or\ equal\ to|>=",
    "<=": r"at\ most|no\ more\ than|less\ than\ or\ equal\ to|up\ to|within|<=",
    "<": rf"(?:{_LESS})\ than|under|below|<",
    ">": r"(?:more|\w+er)\ than|over|above|exceed(?:s|ed|ing)?|>",
    "==": r"exactly|equals?(?:\ to)?|==?",
}
_OPEN_ENDS = {
    ">=": r"\+|(?:\ \w+)?\ (?:or|and)\ (?:more|over|above|older|higher|up|better|longer)",
    "<=": rf"(?:\ \w+)?\ (?:or|and)\ (?:{_LESS}|under|below)",
}
_ORDINALS = ("first", "second", "third", "fourth", "fifth")


def read_numbers(draft: Draft) -> None:
    words = draft.words
    for found in words.take_all(rf"(?:between|from|aged)\ {_NUMBER}\s*(?:and|to|-)\s*{_NUMBER}"):
        _compare(
            draft, found, "between", (_number(*found.group(1, 2)), _number(*found.group(3, 4)))
        )
    for test, ending in _OPEN_ENDS.items():
        for found in words.find_all(_NUMBER):
            if more := re.match(
                rf"(?:{ending})(?!\w|\ (?:than\ )?[$€£]?\d)", words.text[found.end() :], re.I | re.X
            ):
                _compare(draft, found, test, _number(*found.groups()), more.end())
                words.take(found.start(), found.end() + more.end())
    for test, phrase in _TESTS.items():
        for found in words.take_all(rf"(?:{phrase})\ ?{_NUMBER}"):
            _compare(draft, found, test, _number(*found.groups()))
        for found in words.take_all(
            rf"(?:{phrase})[- ](?:the\ )?(?:overall\ )?(average|mean|median)"
        ):
            _compare(draft, found, test, "median" if found[1].lower() == "median" else "mean")
        for found in words.find_all(phrase) if test in "<>" else ():
            _compare_columns(draft, found, test)
    _read_equalities(draft)


def _number(digits: str, suffix: str | None) -> float:
    number = float(digits.replace(",", "")) * _SCALES.get((suffix or "").lower(), 1)
    return int(number) if number.is_integer() else number


def _compare(draft: Draft, found: re.Match[str], test: str, value: Any, tail: int = 0) -> None:
    after = draft.mention_after(found.end()) or draft.mention_after(found.end() + tail)
    if after and after.table and not after.measures:
        return read_size(draft, after, test, value)
    if draft.words.after(found.end(), "rows|records|observations|entries|times"):
        main = next(iter(draft.family.tables))
        return read_size(
            draft, Mention(start=found.end(), end=found.end(), table=main), test, value
        )
    near = [after, draft.mention_before(found.start(), cues.LINKING)]
    near += [
        m for m in draft.mentions if found.start() <= m.start <= found.end() + 4 and m.measures
    ]
    mention = next((m for m in near if m and m.measures), None)
    if mention and _limits_groups(draft, mention):
        raise UnfitError
    is_time = draft.words.after(found.end(), "days|hours|minutes") and not mention
    if is_time and (spans := time_between(draft)):
        return draft.add_condition(found.start(), (Condition(c, test, value) for c in spans))
    if after and not mention and not after.values:
        written = draft.words.text[found.start() : after.start].strip()
        having = [column for column in after.columns if written in column.facts.values]
        after.is_used = True
        # With none, as in "at least 10 hotels", it is unfit.
        return draft.add_condition(found.start(), (Condition(c, "==", written) for c in having))
    limited = (
        [c.column for c in draft.earlier.conditions if c.column.is_measure] if draft.earlier else []
    )
    is_new = draft.words.find(r"of\ (?:those|these|them)")
    columns = mention.measures if mention else limited * (not is_new) or draft.numbers
    if mention:
        mention.is_used = True
    if "%" in found[0] and not isinstance(value, tuple) and all(c.facts.high <= 1 for c in columns):
        value /= 100
    value = _in_its_unit(draft.words.after(found.end(), "(hour|minute)s?"), value, columns)
    bound = value[0] if isinstance(value, tuple) else value
    fitting = [c for c in columns if isinstance(bound, str) or c.facts.low <= bound <= c.facts.high]
    if not (fitting or mention):
        raise UnfitError  # It may be in another unit.
    fitting = [c for c in fitting if test != "<" or bound != c.facts.low] or fitting
    return draft.add_condition(
        found.start(), (Condition(c, test, value) for c in fitting or columns)
    )


def _limits_groups(draft: Draft, limited: Mention) -> bool:
    """As in "which shops have a mean price over 5". A row can have a total, but no mean."""
    which = draft.words.find("which")
    noun = draft.mention_after(which.end()) if which else None
    figures = "mean|average|avg|median" + "|total" * bool(noun and not noun.table)
    return bool(draft.words.before(limited.start, rf"\b(?:{figures})"))


def _in_its_unit(unit: re.Match[str] | None, value: Any, columns: list[Column]) -> Any:
    named = {_MINUTES.get(part) for column in columns for part in parts_of(column.label)[1:]}
    if not unit or len(named - {None}) != 1 or isinstance(value, str):
        return value
    (own,) = filter(None, named)
    times = _MINUTES[unit[1].lower()] / own
    if isinstance(value, tuple):
        return tuple(_number(str(bound * times), None) for bound in value)
    return _number(str(value * times), None)


def _compare_columns(draft: Draft, found: re.Match[str], test: str) -> None:
    other = draft.mention_after(found.end(), cues.LINKING + "|they|its|their")
    if other and other.measures and draft.words.find(rf"{cues.COUNT}|{cues.SHARE}"):
        own = draft.mention_before(found.start(), cues.LINKING)
        columns = own.measures if own and own.measures else draft.numbers
        pairs = [(c, d) for c in columns for d in other.measures if c != d]
        draft.add_condition(found.start(), (Condition(c, test, d) for c, d in pairs))
        draft.words.take(*found.span())
        for mention in filter(None, (own, other)):
            mention.is_used = True


def _read_equalities(draft: Draft) -> None:
    places = defaultdict[Column, dict[int, Any]](dict)
    for found in draft.words.find_all(rf"(\d+(?:\.\d+)?)(?:st|nd|rd|th)?|{'|'.join(_ORDINALS)}"):
        if draft.words.before(found.start(), r"\b(?:top|bottom|the)") and found[0].isdecimal():
            continue
        value = _number(found[1], None) if found[1] else _ORDINALS.index(found[0].lower()) + 1
        linking = r"of|is|number|no|or|\d+(?=\ or)"
        before = draft.mention_before(found.start(), linking) if found[1] else None
        for mention in filter(None, (draft.mention_after(found.end()), before)):
            numbers = [c for c in mention.columns if c.holds == "number" and not mention.values]
            # "The first order" is the earliest, whatever its id.
            numbers = [c for c in numbers if found[1] or not (c.facts.is_id and c.facts.is_unique)]
            if fitting := [c for c in numbers if c.facts.low <= value <= c.facts.high]:
                places[fitting[0]][found.start()] = value
                mention.is_used = True
                draft.words.take(*found.span())
                break
    for column, values in places.items():
        draft.add_values(column, values)
