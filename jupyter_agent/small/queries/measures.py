"""What a request wants worked out."""

import re
from dataclasses import replace
from itertools import product

from . import cues
from .dates import time_between
from .draft import Draft, UnfitError
from .groups import means_lowest
from .mentions import Mention
from .operands import (
    MOST_CANDIDATES,
    counted_table,
    in_details,
    is_money,
    listed_columns,
    named_numbers,
    operands_of,
)
from .query import MOST_GROUPS, SUMMARIES, Measure, Ranking
from .words import MAX_CHARACTERS

_ADJECTIVES = r"of|our|the|all|those|these|them|separate|different|distinct|unique|total"


def read_measure(draft: Draft) -> None:
    words = draft.words
    test = next((name for name, cue in cues.TESTS.items() if words.find(cue)), "")
    test = test or "correlation" * (draft.query.chart == "scatter")
    functions = _functions(draft, test)
    if draft.earlier and not (test or functions or words.find(rf"{cues.COUNT}|{cues.SHARE}")):
        return _inherit(draft)
    if test:
        draft.query = replace(draft.query, also=tuple(functions))
        draft.measures = _tests(draft, test)
    elif _asks_share(draft, functions):
        draft.measures = _shares(draft)
    elif words.find(cues.MISSING) and not (
        draft.conditions or (named_numbers(draft) and {*functions} - {"sum"})
    ):
        named = (m.columns[0] for m in draft.unused if m.is_exact and m.columns)
        draft.measures = [Measure("missing", tuple(named))]
    elif functions:
        _summaries(draft, functions)
    else:
        draft.measures = _counts(draft) or _unsaid(draft)
    return None


def _asks_share(draft: Draft, functions: list[str]) -> bool:
    is_other = draft.derived or draft.words.find(cues.CHANGE)
    is_summary = named_numbers(draft) and {*functions} - {"sum"}
    return bool(draft.words.find(cues.SHARE)) and not (is_other or is_summary)


def _functions(draft: Draft, test: str) -> list[str]:
    words, found = draft.words, {}
    for name, cue in cues.FUNCTIONS.items():
        for match in words.take_all(cue):
            found[match.start()] = name
    if not draft.query.ranking:
        if words.find(rf"(?:second|third|\d+(?:nd|rd|th)?)[- ](?:{cues.SUPERLATIVE})|top\ \d+"):
            raise UnfitError
        for match in words.find_all(cues.SUPERLATIVE):
            found[match.start()] = "min" if means_lowest(match[0], words) else "max"
        for match in words.find_all("first|last"):
            noun = draft.mention_after(match.end())
            if noun and noun.is_exact and {column.holds for column in noun.columns} == {"date"}:
                found[match.start()] = "min" if match[0].lower() == "first" else "max"
    names = list(dict.fromkeys(found[start] for start in sorted(found)))
    if words.find(cues.COUNT) and words.find(rf"and\ (?:\w+\ ){{1,4}}(?:{cues.MONEY})"):
        names = names or ["sum"]  # As in "how many, and what are they worth".
    elif words.find(cues.COUNT) and not named_numbers(draft):
        names = [name for name in names if name != "sum"]  # As in "how many in total".
    return [name for name in names if not (test and name in ("iqr", "percentile", "sum"))]


def _summaries(draft: Draft, functions: list[str]) -> None:
    words, query = draft.words, draft.query
    first, *also = functions
    counting = words.find(cues.COUNT)
    per = any(words.before(start, r"\bper|\beach|\ban?") for start in draft.key_starts)
    counted = draft.mention_after(counting.end()) if counting else None
    is_of_rows = counting and not (counted and counted.measures) and not time_between(draft)
    if first in ("mean", "median", "max", "min") and draft.keys and not query.ranking:
        is_many = all(key and (key.holds == "date" or key.facts.is_id) for key in draft.keys[0])
        if per and not named_numbers(draft) and (is_of_rows or (is_many and counted_table(draft))):
            draft.query, draft.measures = replace(query, over_groups=first), [Measure("count")]
            return
    operands = operands_of(draft)
    dates = [c for m in draft.unused for c in m.columns if c.holds == "date"]
    if {*functions} <= {"min", "max"} and (
        words.find("earliest|latest|first|last") and not named_numbers(draft)
    ):
        operands = dates or [column for column in draft.family.columns if column.holds == "date"]
    others = listed_columns(draft) if not draft.derived else []
    draft.query = replace(query, also=(*also, *["count"] * bool(is_of_rows)), others=(*others[1:],))
    draft.measures = [Measure(first, (column,)) for column in others[:1] or operands]


def _noun_after(draft: Draft, position: int) -> Mention | None:
    """Past those that qualify it, as in "web orders"."""
    noun = draft.mention_after(position, _ADJECTIVES)
    while noun and noun.is_used:
        noun = draft.mention_after(noun.end)
    head = draft.mention_after(noun.end) if noun and noun.table else None
    if (
        noun
        and head
        and head.measures
        and not head.is_used
        and draft.words.text[noun.end - 1] != "s"
    ):
        return head  # As in "order value".
    return noun


def _counts(draft: Draft) -> list[Measure]:
    words = draft.words
    counting, is_distinct = words.find(cues.COUNT), words.find(cues.DISTINCT)
    if not (cue := counting or is_distinct):
        return []
    if counting and draft.derived and not re.search(r"\d", words.text):
        return [Measure("sum", (column,)) for column in draft.derived]
    noun = _noun_after(draft, cue.end())
    before = draft.mention_before(cue.start())  # As in "employee count".
    noun = before if before and before.table and not (before.is_used or is_distinct) else noun
    if noun and noun.table:
        draft.tables = [noun.table]
        return [Measure("count")]
    if is_distinct:
        named = noun.columns if noun else [c for m in draft.unused for c in m.columns]
        columns = named or [c for c in draft.family.columns if c.is_grouping]
        return [Measure("distinct", (column,)) for column in columns]
    noun = noun or next(
        (m for m in named_numbers(draft) if words.after(m.start, "units|quantity")), None
    )
    if noun and (summed := [c for c in noun.measures if noun.is_exact or not is_money(c)]):
        return [Measure("sum", (column,)) for column in summed]
    if noun and noun.is_exact and not draft.mention_after(noun.end):
        kinds = [c for c in noun.columns if c.holds == "category" and not c.facts.is_unique]
        is_plural = words.text[noun.start : noun.end].lower().endswith("s")
        if kinds and is_plural and not words.before(noun.start, "the"):
            return [Measure("distinct", (column,)) for column in kinds]
    if (
        draft.keys
        and all(key and key.facts.is_unique for key in draft.keys[0])
        and named_numbers(draft)
    ):
        return []  # With one row a group, it is a column that holds the counts.
    is_later = counting and counting.start() > min(draft.key_starts, default=0)
    is_named = any(mention.is_exact for mention in named_numbers(draft)) and not noun
    if (
        (draft.query.ranking or (draft.keys and is_named))
        and is_later
        and cue[0].lower() == "how many"
    ):
        return []  # "..., and how many?" asks for whatever was ranked.
    return [Measure("count")]


def _shares(draft: Draft) -> list[Measure]:
    words, of_rows = draft.words, [Measure("share")]
    found = words.find(cues.SHARE)
    assert found
    noun = _noun_after(draft, found.end())
    if noun and noun.table:
        draft.tables = [noun.table]
        return of_rows
    named = [noun] if noun and noun.measures else named_numbers(draft)
    if named and not found[0].lower().startswith("rate"):
        return [Measure("share", (column,)) for column in named[0].measures]
    if words.after(found.end(), rf"of\ (?:(?:the|our|all|total)\ )*(?:{cues.AMOUNTS})"):
        return [Measure("share", (column,)) for column in draft.numbers[:MOST_CANDIDATES]]
    return of_rows


def _unsaid(draft: Draft) -> list[Measure]:
    """With no word for a function, the model chooses one."""
    named, chart = named_numbers(draft) or draft.derived, draft.query.chart
    operands = operands_of(draft)
    if chart in ("hist", "box") or (chart and not draft.keys):
        return [Measure("median", (column,)) for column in operands]
    amount = re.search(r"(?i)\b(?:how much|the most|the least)\b", draft.words.text)
    if amount and (noun := draft.mention_after(amount.end())) and noun.measures:
        return [Measure("sum", (column,)) for column in noun.measures]
    if not draft.keys:
        shown = [m.columns[0] for m in draft.unused if m.is_exact and m.columns]
        shown = [] if named and not any(column.is_measure for column in shown) else shown
        tests = [c for options in draft.conditions.values() for c in options if c]
        is_span = any(c.test != "==" or c.column.parts for c in tests)
        is_list = draft.words.find("^(?:list|show)")
        is_amount = draft.words.find(rf"how\ much|{cues.AMOUNTS}") or (
            named and (is_span or not shown)
        )
        if is_amount and not is_list:
            return [Measure(f, (column,)) for column in operands for f in ("sum", "mean")]
        if not (draft.conditions and (shown or is_list)):
            raise UnfitError
        return [Measure("show", tuple(shown))]
    is_common = re.search(r"(?i)\b(common|frequent|popular|busiest|often)\b", draft.words.text)
    rows = next((mention for mention in draft.unused if mention.table), None)
    kind = draft.mention_after(amount.end()) if amount else None  # As in "the most faults".
    is_counted = (rows and not draft.words.after(rows.end, cues.AMOUNTS)) or (kind and kind.is_used)
    is_size = rows and draft.words.before(rows.start, r"largest|biggest|smallest")
    if not named and (is_common or is_counted) and not is_size:
        draft.tables = list(filter(None, [counted_table(draft)]))
        return [Measure("count")]
    ranking = draft.query.ranking
    alone = ("min" if ranking and not ranking.is_descending else "max",)
    is_one_row = all(key and key.facts.is_unique for key in draft.keys[0])
    single = {key.table for key in draft.keys[0] if key and is_one_row}
    single |= {rows.table} if rows and is_size else set()
    is_traded = amount and draft.words.before(amount.start(), cues.TRADING)
    is_amount = bool(is_traded or draft.words.find(f"{cues.AMOUNTS}|{cues.CHANGE}"))
    counts = [Measure("count")] * (
        not (
            any(m.is_exact or not is_money(m.measures[0]) for m in named_numbers(draft))
            or draft.derived
            or is_amount
            or {c.table for c in operands} <= single
        )
    )
    return counts + [
        Measure(function, (column,))
        for column in operands
        for function in (alone if column.table in single else ("sum", "mean"))
    ]


def _tests(draft: Draft, test: str) -> list[Measure]:
    if test == "independence":
        named = [m.columns[0] for m in draft.mentions if m.columns and not m.values]
        pair = tuple(dict.fromkeys(c for c in named if c.facts.distinct <= MOST_GROUPS))
        draft.keys = []
        draft.conditions = {
            at: some
            for at, some in draft.conditions.items()
            if some[0] and some[0].column not in pair
        }
        return [Measure(test, pair)] * (len(pair) == 2)
    if test not in ("correlation", "line"):
        return [Measure(test, (column,)) for column in operands_of(draft)]
    sides = [list(draft.derived)] if draft.derived else []
    for mention in sorted(draft.unused, key=lambda mention: not mention.is_exact):
        if mention.measures and not any({*mention.measures} <= {*side} for side in sides):
            sides.append(mention.measures)
    if len(sides) == 1 and draft.words.find(rf"which|{cues.SUPERLATIVE}"):
        draft.keys = []
        return [Measure("strongest", (column,)) for column in sides[0]]
    if sum(len(side) == 1 for side in sides) > 2 and not draft.words.find("between"):
        raise UnfitError
    if draft.earlier and len(sides) < 2:
        sides = [[column] for column in draft.earlier.measure.columns[: 2 - len(sides)]] + sides
    if not sides and not draft.words.find(r"between|against|vs|with|and|more"):
        raise UnfitError
    every = in_details(draft)[:2] if len(in_details(draft)) > 1 else draft.numbers[:15]
    first, second, *_ = [*sorted(sides[:2], key=len), every, every]
    if len(sides) > 1:
        first, second = sides[:2]
    return [Measure(test, (a, b)) for a, b in product(first, second) if a != b]


def _inherit(draft: Draft) -> None:
    earlier = draft.earlier
    assert earlier
    function, columns = earlier.measure.function, earlier.measure.columns
    text = f"{draft.request}\n{earlier.text}"[:MAX_CHARACTERS]  # For its method.
    draft.query = replace(
        draft.query, also=earlier.also, over_groups=earlier.over_groups, text=text
    )
    if (
        function in ("min", "max")
        and draft.keys
        and not earlier.keys
        and re.search(r"(?i)\b(which|when|who|where)\b", draft.words.text)
    ):
        draft.query = replace(draft.query, ranking=Ranking(function == "max"))
    if not (named_numbers(draft) or draft.derived):
        draft.query, draft.measures = replace(draft.query, others=earlier.others), [earlier.measure]
    elif function in SUMMARIES or columns:
        draft.measures = [Measure(function, (*columns[:-1], c)) for c in operands_of(draft)]
    else:
        draft.measures = _unsaid(draft)
