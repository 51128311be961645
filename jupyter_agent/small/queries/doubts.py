"""What a request says that its query doesn't use. The answer may then be to another question."""

import re

from .conditions import unexplained
from .draft import Draft
from .mentions import find_mentions, is_cue
from .query import Column, Query
from .statistics import TESTS
from .words import Words

#: One that says how to round, or which percentile, has been used.
_NUMBER = re.compile(r"\b\d[\d,]*(?:\.\d+)?(?![.,]?\d|[ -](?:decimal|d\.?p)|st|nd|rd|th)")
_PERIODS = ("daily", "weekly", "monthly")


def warning(draft: Draft, query: Query, *, was_asked: bool) -> str:
    doubts = {
        "The code takes no account of {}.": left_out(draft, query),
        "The small model chose {}, which you didn't name.": guessed(draft, query) * was_asked,
        "Every row is within the limit on {}, which may be in another unit.": _idle_limits(query),
        "Those of {} that have no rows at all are left out.": _without_rows(query),
    }
    said = [
        text.format(", ".join(f'"{w}"' for w in words)) for text, words in doubts.items() if words
    ]
    if not said and draft.earlier and draft.earlier.is_doubted:
        said = ["It builds on an answer that came with a warning."]
    return " ".join([*said, "Check that it answers your question."]) if said else ""


def _without_rows(query: Query) -> list[str]:
    is_fewest = (
        query.measure.function == "count" and query.ranking and not query.ranking.is_descending
    )
    return [key.table for key in query.keys if is_fewest and key.table != query.table]


def _idle_limits(query: Query) -> list[str]:
    limits = (c for c in query.conditions if c.column.is_measure and type(c.value) in (int, float))
    return [
        c.column.name
        for c in limits
        if (c.test[0] == ">" and c.value < c.column.facts.low)
        or (c.test[0] == "<" and c.value > c.column.facts.high)
    ]


def guessed(draft: Draft, query: Query) -> list[str]:
    """The columns that no word of the request leads to."""
    named = {column for mention in draft.mentions for column in mention.columns}
    named |= {*draft.earlier.columns} if draft.earlier else set()
    tables = {mention.table for mention in draft.mentions}
    named |= {key for key in query.keys if key.facts.is_unique and key.table in tables}
    return [
        column.name
        for column in query.columns
        if not (column in named or column.parts or column.is_year)
    ]


def left_out(draft: Draft, query: Query) -> list[str]:
    words = draft.words
    used = {*query.columns, *(part for column in query.columns for part in column.parts)}
    found = [
        words.text[mention.start : mention.end]
        for mention in draft.unused
        if mention.is_exact and not mention.table and not used & {*mention.columns}
        if any(column.is_measure or column.holds == "flag" for column in mention.columns)
    ]
    spans = [(mention.start, mention.end) for mention in draft.mentions]
    left = [word for word in words.left() if not any(a <= word.start < b for a, b in spans)]
    if query.measure.function not in TESTS:
        found += [word.text for word in left if _NUMBER.match(words.text, word.start)]
    found += [word.text for word in left if word.text.lower() in _PERIODS]
    for per in words.find_all(r"per\ (?:square|sq|kg|kilo|km|mile|hour|head|capita|person)"):
        found += [per[0]] * all(not start <= per.start() < end for start, end in spans)
    if query.measure.function in ("count", "share") and not query.keys:
        found += [than[0] for than in words.find_all(r"\w+\ than")]
    # A capital in mid-sentence is mostly a value that the data doesn't have.
    proper = (word for word in left if word.text[0].isupper() and len(word.text) > 2)
    found += [
        word.text
        for word in proper
        if words.before(word.start, r"[a-z]\ ") and not is_cue(word.text)
    ]
    unknown = unexplained(draft)
    for word in (
        word for word in left if word.text in unknown
    ):  # As in "the mean pay of managers".
        is_rows = words.before(word.start, r"\b(?:of|for|among)") and words.after(
            word.end, r"[.,?]|$"
        )
        found += [word.text] * bool(is_rows and query.measure.columns)
    return [*dict.fromkeys([*found, *_in_method(draft, used)])]


def _in_method(draft: Draft, used: set[Column]) -> list[str]:
    """The sentences that were taken to be on method may pick rows after all."""
    whole = Words(draft.request)
    unused = (m for m in find_mentions(whole, draft.family) if not used & {*m.columns})
    picking = (
        m for m in unused if m.values or (m.is_exact and m.columns and m.columns[0].holds == "flag")
    )
    years = (
        year[0] for year in whole.find_all(r"(?:19|20)\d\d") if year[0] not in draft.words.text
    )
    return [*(whole.text[mention.start : mention.end] for mention in picking), *years]
