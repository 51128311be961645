"""What a request says that its query doesn't use. The answer may then be to another question."""

import re

from .draft import Draft
from .mentions import find_mentions
from .query import Query
from .statistics import TESTS
from .words import Words

#: One that says how to round, or which percentile, has been used.
_NUMBER = r"\d[\d,]*(?:\.\d+)?(?![\d.,]|[ -](?:decimal|d\.?p)|st|nd|rd|th)"
_PERIODS = ("daily", "weekly", "monthly")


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
        found += [word.text for word in left if re.match(_NUMBER, words.text[word.start :])]
    found += [word.text for word in left if word.text.lower() in _PERIODS]
    # A capital in mid-sentence is mostly a value that the data doesn't have.
    proper = (word for word in left if word.text.istitle() and len(word.text) > 2)
    found += [word.text for word in proper if words.before(word.start, r"[a-z](?<!\bthe)\ ")]
    # The sentences that were taken to be on method may pick rows after all.
    whole = Words(query.text)
    values = (m for m in find_mentions(whole, draft.family) if m.values and not used & {*m.columns})
    return [*dict.fromkeys([*found, *(whole.text[m.start : m.end] for m in values)])]
