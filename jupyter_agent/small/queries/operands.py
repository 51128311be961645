"""The columns that a figure may be worked out from."""

from collections import Counter

from . import cues
from .dates import time_between
from .draft import Draft
from .mentions import Mention, find_mentions
from .query import Column
from .words import Words, parts_of

MOST_CANDIDATES = 40


def named_numbers(draft: Draft) -> list[Mention]:
    """Those that name numbers, the surest first."""
    named = [
        m
        for m in draft.unused
        if m.measures and not (len(draft.mentions) > 1 and m.measures[0].is_year)
    ]
    # "Sales" may be the table and a column, and then it is what is counted.
    return sorted(named, key=lambda mention: (not mention.is_exact, bool(mention.table)))


def operands_of(draft: Draft) -> list[Column]:
    between, named = time_between(draft), named_numbers(draft)
    exact = [column for mention in named if mention.is_exact for column in mention.measures]
    dates = {c for m in draft.mentions for c in m.columns if c.holds == "date"}
    if draft.derived or exact or (between and len(dates) > 1):
        return list(draft.derived) or list(dict.fromkeys(exact)) or between
    if draft.earlier and not named and (before := draft.earlier.measure.columns):
        return [before[0]]
    text = draft.words.text
    votes = Counter(c for m in named for _ in text[m.start : m.end].split() for c in m.measures)
    partial = [column for column in votes if votes[column] == max(votes.values())]
    own = [column for column in draft.numbers if column.table == counted_table(draft)]
    is_main = counted_table(draft) == next(iter(draft.family.tables))
    candidates = partial or (own if is_main else []) or draft.numbers
    if draft.words.find(cues.MONEY):
        candidates = [column for column in candidates if is_money(column)] or candidates
    detailed = [column for column in in_details(draft) if column in candidates]
    return detailed or candidates[:MOST_CANDIDATES] + between


def in_details(draft: Draft) -> list[Column]:
    """The sentences on method often spell out a name that the question puts loosely."""
    details = draft.request.partition("\n")[2]
    mentions = find_mentions(Words(details), draft.family) if details else []
    return [*dict.fromkeys(c for m in mentions if m.is_exact for c in m.measures)]


def listed_columns(draft: Draft) -> list[Column]:
    """As in "the mean of age and fare", or "the mean age and the total fare"."""
    named = [m for m in draft.unused if m.is_exact and len(m.measures) == 1]
    figures = "|".join([*cues.FUNCTIONS.values(), cues.SUPERLATIVE])
    own_figure = rf"(?:\band|,)\ (?:the\ )?(?:{figures})(?:\ of)?"
    joined = [
        m
        for m in named[1:]
        if draft.mention_before(m.start, "and|,|the") in named
        or (draft.words.before(m.start, own_figure) and not draft.query.ranking)
    ]
    return [*dict.fromkeys(m.measures[0] for m in named)] if joined else []


def counted_table(draft: Draft) -> str:
    """The table whose rows the request speaks of first, other than as groups."""
    return next((mention.table for mention in draft.unused if mention.table), "")


def is_money(column: Column) -> bool:
    """Of these, nobody asks how many."""
    return bool(cues.MONEY_NAMES & {*parts_of(column.label)})
