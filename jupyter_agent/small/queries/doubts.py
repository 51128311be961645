"""What a request says that its query doesn't use. The answer may then be to another question."""

import re

from . import cues
from .draft import Draft
from .mentions import find_mentions, is_cue, may_be_a_name
from .query import MOST_GROUPS, Column, Query
from .statistics import TESTS
from .unknown import unexplained
from .words import Word, Words

#: Half of all requests have one unknown word. With two, a wrong answer is twice as likely.
DOUBTFUL_WORDS = 2
NAMED_WORDS = 5

#: One that says how to round, or which percentile, has been used.
_NUMBER = re.compile(r"\b\d[\d,]*(?:\.\d+)?(?![.,]?\d|[ -](?:decimal|d\.?p)|st|nd|rd|th)")
_PERIODS = re.compile(
    r"(?i)daily|weekly|monthly|(spring|summer|autumn|winter|morning|afternoon|evening|night)s?"
)


def warning(draft: Draft, query: Query, *, was_asked: bool) -> str:
    doubts = {
        "The code takes no account of {}.": left_out(draft, query),
        "These words were not understood: {}.": _strange_words(draft),
        "There are many groups of {}, so only some are shown.": _crowded_keys(query),
        "The small model chose {}, which you didn't name.": guessed(draft, query) * was_asked,
        "Every row is within the limit on {}, which may be in another unit.": _idle_limits(query),
        "Rows with no {} add nothing to the total.": _gaps_in_sums(query),
        "Those of {} that have no rows at all are left out.": _without_rows(query),
    }
    said = [
        text.format(", ".join(f'"{w}"' for w in words)) for text, words in doubts.items() if words
    ]
    if not said and draft.earlier and draft.earlier.is_doubted:
        said = ["It builds on an answer that came with a warning."]
    return " ".join([*said, "Check that it answers your question."]) if said else ""


def _strange_words(draft: Draft) -> list[str]:
    found = [w for w in unexplained(draft) if not re.fullmatch(cues.PLAIN, w, re.I | re.X)]
    words = [*dict.fromkeys(word for word in found if word.isalpha())]
    return words[:NAMED_WORDS] if len(words) >= DOUBTFUL_WORDS else []


def _crowded_keys(query: Query) -> list[str]:
    is_listed = not (query.ranking or query.over_groups or query.chart)
    return [
        k.name for k in query.keys if is_listed and k.facts.distinct > MOST_GROUPS and not k.parts
    ]


def _without_rows(query: Query) -> list[str]:
    is_fewest = (
        query.measure.function == "count" and query.ranking and not query.ranking.is_descending
    )
    return [key.table for key in query.keys if is_fewest and key.table != query.table]


def _gaps_in_sums(query: Query) -> list[str]:
    """In "pay plus bonus", a missing bonus takes the pay with it."""
    added = (c for c in query.measure.columns if re.search(r"\} [+-] \{", c.formula))
    parts = [part for column in added for part in column.parts if part.holds == "number"]
    return [p.name for p in parts if p.facts.has_gaps and query.measure.function == "sum"]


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
        if any(c.is_measure or c.holds == "flag" for c in mention.columns)
        or (query.keys and any(c.holds == "category" for c in mention.columns))
    ]
    spans = [(mention.start, mention.end) for mention in draft.mentions]
    left = [word for word in words.left() if not any(a <= word.start < b for a, b in spans)]
    if query.measure.function not in TESTS:
        found += [word.text for word in left if _NUMBER.match(words.text, word.start)]
    found += [word.text for word in left if _PERIODS.fullmatch(word.text)]
    if not (query.keys or query.measure.function in TESTS):
        found += [word.text for word in left if word.text.lower() == "trend"]
    for per in words.find_all(r"per\ (?:square|sq|kg|kilo|km|mile|hour|head|capita|person)"):
        found += [per[0]] * all(not start <= per.start() < end for start, end in spans)
    if query.measure.function in ("count", "share") and not query.keys:
        found += [than[0] for than in words.find_all(r"\w+\ than")]
    # A capital in mid-sentence is mostly a value that the data doesn't have.
    proper = (word for word in left if word.text[0].isupper() and len(word.text) > 2)
    found += [
        word.text
        for word in proper
        if words.before(word.start, r"[a-z]\ ")
        and (may_be_a_name(word.text.lower()) or not is_cue(word.text))
    ]
    found += _unheard_denials(draft, query)
    if query.measure.columns:
        found += [word.text for word in left if _names_rows(draft, word)]
    found += [word.text for word in left if _names_groups(draft, word)]
    return [*dict.fromkeys([*found, *_in_method(draft, used)])]


def _names_rows(draft: Draft, word: Word) -> bool:
    """As in "the mean pay of managers"."""
    ending = r"[.,?]|$" + "|in|with|from" * word.text.endswith("s")
    is_led = draft.words.before(word.start, r"\b(?:of|for|among)")
    return bool(is_led and draft.words.after(word.end, ending) and word.text in unexplained(draft))


def _names_groups(draft: Draft, word: Word) -> bool:
    """As in "by town and gender"."""
    is_led = draft.words.before(word.start, cues.AND_GROUPING)
    return bool(
        is_led and draft.words.after(word.end, "[.,?]|$") and word.text in unexplained(draft)
    )


def _unheard_denials(draft: Draft, query: Query) -> list[str]:
    """A "not" that nothing in the query answers to would turn the question round."""
    denies = any(
        c.test in ("!=", "not in", "missing")
        or (c.test == "==" and c.column.is_measure and c.value == 0)
        or (c.column.holds == "flag" and c.value == (*c.column.facts.values, False)[0])
        for c in query.conditions
    )
    if denies or any(key.holds == "flag" for key in query.keys) or draft.words.find(cues.MISSING):
        return []
    return [found[0] for found in draft.words.find_all(rf"(?<!,\ )(?:{cues.NEGATION})|\w+n't")]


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
