"""How far two groups are apart, and how a figure has changed from one time to another."""

import re
from dataclasses import replace

from . import cues
from .cell import Cell, literal
from .draft import Draft, UnfitError
from .query import Query


def with_pair(query: Query, draft: Draft) -> Query:
    is_change = draft.words.find(cues.CHANGE)
    if not (is_change or re.search(rf"\b(?:{cues.APART})\b", draft.words.text, re.I | re.X)):
        return query
    ends = (rf"\b(?:{cue})\b" for cue in (cues.LOWEST, cues.HIGHEST))
    if query.ranking and all(re.search(end, draft.words.text, re.I | re.X) for end in ends):
        return replace(query, over_groups="range", ranking=None)
    values: tuple[object, ...] = ()
    if len(query.keys) == 1:
        key = query.keys[0]
        named = (c.value for c in query.conditions if c.column == key and c.test == "in")
        values = next(named, _in_order(draft, key.facts.values[::-1]))
    if len(values) == 2 and not query.ranking:
        if is_change and all(type(value) is int for value in values):
            values = tuple(sorted(values, key=str))
        return replace(query, pair=values[::-1] if is_change else values, also=(), others=())
    if is_change:
        raise UnfitError
    return query


def _in_order(draft: Draft, values: tuple[object, ...]) -> tuple[object, ...]:
    named = [value for mention in draft.mentions for value in mention.values if value in values]
    return tuple(dict.fromkeys([*named, *values]))


def write_pair(cell: Cell, result: str, places: int) -> None:
    first, second = cell.query.pair
    one, other = (f"{result}.loc[{literal(value)}]" for value in (first, second))
    cell.say(f"Difference, {first} less {second}:", f"round({one} - {other}, {places})")
    cell.say(f"Relative to {second}:", f"round(100 * ({one} / {other} - 1), 2)", '"%"')
