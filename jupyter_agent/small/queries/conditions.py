"""The rows that a request means: by a value, a number, a flag or a gap."""

import re
from collections import defaultdict
from typing import Any

from ...ranking import FILLERS
from . import cues
from .dates import time_between
from .draft import Draft, UnfitError
from .mentions import Mention, is_cue, is_opposite
from .query import Column, Condition
from .unmatched import read_size
from .words import parts_of

#: A column with more values than this gets none of them guessed.
GUESSED_VALUES = 8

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
_LINKING = r"of|is|was|are|were|an?|the|that|it|has|have|had|at|score|values?|column"
_ORDINALS = ("first", "second", "third", "fourth", "fifth")


def read_values(draft: Draft) -> None:
    places = defaultdict[Column, dict[int, Any]](dict)
    named = {c for mention in draft.mentions if not mention.values for c in mention.columns}
    for mention in (mention for mention in draft.mentions if mention.values):
        mention.is_used = True
        pairs = list(zip(mention.columns, mention.values, strict=True))
        told = [pair for pair in pairs if pair[0] in named or pair[0] in places]
        if len(told) == 1 < len(pairs):  # As in "Rovers at home".
            for hint in (m for m in draft.unused if told[0][0] in m.columns and not m.is_exact):
                hint.is_used = True
        pairs = told or pairs
        fewest = min(column.facts.distinct for column, _ in pairs)
        pairs = [pair for pair in pairs if pair[0].facts.distinct < 3 * fewest]
        if len(pairs) == 1:
            places[pairs[0][0]][mention.start] = pairs[0][1]
        else:
            draft.add_condition(mention.start, (Condition(c, "==", value) for c, value in pairs))
    for column, values in places.items():
        draft.add_values(column, values)
        for near in (m for m in draft.unused if column in m.columns):
            # As in "the Harbour district".
            ends = [m for m in draft.mentions if m.start in values]
            near.is_used = any(draft.mention_after(m.end) is near for m in ends) or any(
                draft.mention_before(m.start, _LINKING) is near for m in ends
            )


def read_text(draft: Draft) -> None:
    """A quoted word that is to be found inside the values."""
    words = draft.words
    quoted = re.search(r"""(?<!\w)["'“]([^"'”\n]{2,60})["'”](?!\w)""", words.text)
    quoted = quoted or re.search(r"(?<=\bmention) (?!the\b)(\w+)(?=[,?]|$)", words.text)
    if quoted and words.find(r"contain\w*|mention\w*|anywhere|the\ word|in\ (?:them|its|their)"):
        draft.mentions = [m for m in draft.mentions if not quoted.start() < m.start < quoted.end()]
        named = [column for m in draft.mentions if not m.values for column in m.columns]
        texts = [c for c in named if c.holds == "category"] or [
            c for c in draft.family.columns if c.holds == "category"
        ]
        having = [
            c for c in texts if any(quoted[1].lower() in str(v).lower() for v in c.facts.values)
        ]
        options = (Condition(column, "contains", quoted[1]) for column in having or texts)
        draft.add_condition(quoted.start(), options)
        words.take(*quoted.span())
        for mention in (
            m for m in draft.mentions if {*m.columns} & {*texts} and not (m.values or m.table)
        ):
            mention.is_used = True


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
        raise UnfitError  # It is the size of a group.
    near = [after, draft.mention_before(found.start(), _LINKING)]
    near += [
        m for m in draft.mentions if found.start() <= m.start <= found.end() + 4 and m.measures
    ]
    mention = next((m for m in near if m and m.measures), None)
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
    other = draft.mention_after(found.end(), _LINKING + "|they|its|their")
    if other and other.measures and draft.words.find(rf"{cues.COUNT}|{cues.SHARE}"):
        own = draft.mention_before(found.start(), _LINKING)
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
        before = draft.mention_before(found.start(), "of|is|number|no") if found[1] else None
        for mention in filter(None, (draft.mention_after(found.end()), before)):
            numbers = (c for c in mention.columns if c.holds == "number" and not mention.values)
            if fitting := [c for c in numbers if c.facts.low <= value <= c.facts.high]:
                places[fitting[0]][found.start()] = value
                mention.is_used = True
                draft.words.take(*found.span())
                break
    for column, values in places.items():
        draft.add_values(column, values)


def read_flags(draft: Draft) -> None:
    """After the groups, because "by smoker" selects no rows."""
    places = defaultdict[Column, dict[int, Any]](dict)
    for mention in draft.unused:
        flags = [column for column in mention.columns if column.holds == "flag"]
        is_negated = _is_negated(draft, mention)
        if flags and (mention.is_exact or len(flags) == len(mention.columns)):
            places[flags[0]][mention.start] = flags[0].facts.values[0 if is_negated else -1]
        elif gaps := [column for column in mention.columns if column.facts.has_gaps]:
            if not (test := _gap_test(draft, mention, is_negated)):
                continue
            draft.add_condition(mention.start, (Condition(column, test) for column in gaps))
        elif is_negated and (zeros := [c for c in mention.measures if c.facts.low == 0]):
            draft.add_condition(mention.start, (Condition(column, "==", 0) for column in zeros))
        elif draft.words.before(mention.start, r"\b(?:any|some)") and mention.measures:
            draft.add_condition(mention.start, (Condition(c, ">", 0) for c in mention.measures))
        else:
            continue
        mention.is_used = True
    keys = {column for key in draft.keys for column in key}
    for column, values in places.items():
        if len(set(values.values())) > 1 or draft.words.find(r"vs\.?|versus|differ\w*"):
            draft.add_key(column)
        elif column not in keys:
            draft.add_condition(min(values), [Condition(column, "==", values[min(values)])])


def _gap_test(draft: Draft, mention: Mention, is_negated: bool) -> str:
    words = draft.words
    if is_negated or words.after(mention.end, rf"(?:is\ |are\ )?(?:{cues.MISSING})"):
        return "missing"
    has_one = words.before(mention.start, r"\b(?:ha(?:ve|s|d)|used?|with|got|gave|left)\ an?")
    is_last = words.after(mention.end, r"[.?,]|$|in|on|at") and words.find(
        f"{cues.COUNT}|{cues.SHARE}"
    )
    return "present" if has_one and is_last else ""


def _is_negated(draft: Draft, mention: Mention) -> bool:
    written = draft.words.text[mention.start : mention.end].lower().replace("non-", "non")
    is_reversed = any(is_opposite(w, c) for w in parts_of(written) for c in mention.columns[:1])
    between = "an?|any|been|yet|have|their|work|include|count|the"
    before = rf"(?:{cues.NEGATION}|\b(?:zero|{cues.MISSING}))(?:\ (?:{between}))*"
    return is_reversed != bool(draft.words.before(mention.start, before))


def unexplained(draft: Draft) -> list[str]:
    """The words that may name rows in a way of their own."""
    spans = [(m.start, m.end) for m in draft.mentions]
    left = (w for w in draft.words.left() if not any(a <= w.start < b for a, b in spans))
    return [w.text for w in left if w.text.lower() not in FILLERS and not is_cue(w.text)]


def _speaks_of_absence(draft: Draft) -> bool:
    words = draft.words
    tests = {c.test for options in draft.conditions.values() for c in options if c}
    if "missing" in tests or words.find(r"ignor\w+|skip\w*|exclud\w+|(?:leav|miss)\w+\ out"):
        return False
    # One that comes just before a name has been read, and ", not" only says what isn't wanted.
    starts = [mention.start for mention in draft.mentions if mention.is_used]
    cue = rf"(?<!,\ )(?:{cues.NEGATION})|{cues.MISSING}|still|yet|zero|free"
    return any(all(not 0 <= at - found.end() < 8 for at in starts) for found in words.find_all(cue))


def guesses(draft: Draft, *, with_values: bool) -> list[Condition]:
    """What such words could stand for."""
    taken = {c.column for options in draft.conditions.values() for c in options if c}
    taken |= {key[0] for key in draft.keys if key[0] and len(key) == 1}
    words, found = draft.words, []
    is_absence = _speaks_of_absence(draft)
    for column in (column for column in draft.family.columns if column not in taken):
        facts = column.facts
        if (
            with_values
            and column.holds in ("flag", "category")
            and facts.distinct <= GUESSED_VALUES
        ):
            found += [Condition(column, "==", value) for value in facts.values]
        if is_absence and facts.has_gaps:
            found.append(Condition(column, "missing"))
        if column.is_measure and facts.low == 0 and is_absence:
            found.append(Condition(column, "==", 0))
        if column.is_measure and facts.low < 0 and words.find("below|under|negative|loss"):
            found.append(Condition(column, "<", 0))
        if column.is_measure and facts.low <= 0 and words.find("above|positive"):
            found.append(Condition(column, ">", 0))
    return found
