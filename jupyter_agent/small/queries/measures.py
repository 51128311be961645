"""What a request wants worked out, and from which columns."""

import re
from collections import Counter
from dataclasses import replace
from itertools import product

from . import cues
from .dates import time_between
from .draft import Draft, UnfitError
from .mentions import Mention, find_mentions
from .query import MOST_GROUPS, SUMMARIES, Column, Measure, Ranking
from .words import MAX_CHARACTERS, Words, parts_of

MOST_CANDIDATES = 40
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
        draft.conditions or (_named(draft) and {*functions} - {"sum"})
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
    is_summary = _named(draft) and {*functions} - {"sum"}
    return bool(draft.words.find(cues.SHARE)) and not (is_other or is_summary)


def _functions(draft: Draft, test: str) -> list[str]:
    words, found = draft.words, {}
    for name, cue in cues.FUNCTIONS.items():
        for match in words.take_all(cue):
            found[match.start()] = name
    if not draft.query.ranking:
        if words.find(rf"(?:second|third|\d(?:nd|rd|th))[- ](?:{cues.SUPERLATIVE})"):
            raise UnfitError
        for match in words.find_all(rf"({cues.LOWEST})|{cues.HIGHEST}"):
            found[match.start()] = "min" if match[1] else "max"
    names = list(dict.fromkeys(found[start] for start in sorted(found)))
    if words.find(cues.COUNT) and words.find(rf"and\ (?:\w+\ ){{1,4}}(?:{cues.MONEY})"):
        names = names or ["sum"]  # As in "how many, and what are they worth".
    elif words.find(cues.COUNT) and not _named(draft):
        names = [name for name in names if name != "sum"]  # As in "how many in total".
    return [name for name in names if not (test and name in ("iqr", "percentile", "sum"))]


def _named(draft: Draft) -> list[Mention]:
    """Those that name numbers, the surest first."""
    named = [
        m
        for m in draft.unused
        if m.measures and not (len(draft.mentions) > 1 and m.measures[0].is_year)
    ]
    # "Sales" may be the table and a column, and then it is what is counted.
    return sorted(named, key=lambda mention: (not mention.is_exact, bool(mention.table)))


def _operands(draft: Draft) -> list[Column]:
    between, named = time_between(draft), _named(draft)
    exact = [column for mention in named if mention.is_exact for column in mention.measures]
    dates = {c for m in draft.mentions for c in m.columns if c.holds == "date"}
    if draft.derived or exact or (between and len(dates) > 1):
        return list(draft.derived) or list(dict.fromkeys(exact)) or between
    if draft.earlier and not named and (before := draft.earlier.measure.columns):
        return [before[0]]
    text = draft.words.text
    votes = Counter(c for m in named for _ in text[m.start : m.end].split() for c in m.measures)
    partial = [column for column in votes if votes[column] == max(votes.values())]
    own = [column for column in draft.numbers if column.table == _counted_table(draft)]
    is_main = _counted_table(draft) == next(iter(draft.family.tables))
    candidates = partial or (own if is_main else []) or draft.numbers
    if draft.words.find(cues.MONEY):
        candidates = [column for column in candidates if _is_money(column)] or candidates
    detailed = [column for column in _in_details(draft) if column in candidates]
    return detailed or candidates[:MOST_CANDIDATES] + between


def _in_details(draft: Draft) -> list[Column]:
    """The sentences on method often spell out a name that the question puts loosely."""
    details = draft.request.partition("\n")[2]
    mentions = find_mentions(Words(details), draft.family) if details else []
    return [*dict.fromkeys(c for m in mentions if m.is_exact for c in m.measures)]


def _summaries(draft: Draft, functions: list[str]) -> None:
    words, query = draft.words, draft.query
    first, *also = functions
    counting = words.find(cues.COUNT)
    per = any(words.before(start, r"\bper|\beach|\ban?") for start in draft.key_starts)
    counted = draft.mention_after(counting.end()) if counting else None
    is_of_rows = counting and not (counted and counted.measures) and not time_between(draft)
    if first in ("mean", "median", "max", "min") and draft.keys and not query.ranking:
        is_many = all(key and (key.holds == "date" or key.facts.is_id) for key in draft.keys[0])
        if per and not _named(draft) and (is_of_rows or (is_many and _counted_table(draft))):
            draft.query, draft.measures = replace(query, over_groups=first), [Measure("count")]
            return
    operands = _operands(draft)
    dates = [c for m in draft.unused for c in m.columns if c.holds == "date"]
    if {*functions} <= {"min", "max"} and (words.find("earliest|latest") and not _named(draft)):
        operands = dates or [column for column in draft.family.columns if column.holds == "date"]
    others = _listed(draft) if not draft.derived else []
    draft.query = replace(query, also=(*also, *["count"] * bool(is_of_rows)), others=(*others[1:],))
    draft.measures = [Measure(first, (column,)) for column in others[:1] or operands]


def _listed(draft: Draft) -> list[Column]:
    """As in "the mean of age and fare"."""
    named = [m for m in draft.unused if m.is_exact and len(m.measures) == 1]
    joined = [m for m in named[1:] if draft.mention_before(m.start, "and|,|the") in named]
    return [*dict.fromkeys(m.measures[0] for m in named)] if joined else []


def _counted_table(draft: Draft) -> str:
    """The table whose rows the request speaks of first, other than as groups."""
    return next((mention.table for mention in draft.unused if mention.table), "")


def _noun_after(draft: Draft, position: int) -> Mention | None:
    """Past those that qualify it, as in "web orders"."""
    noun = draft.mention_after(position, _ADJECTIVES)
    while noun and noun.is_used:
        noun = draft.mention_after(noun.end)
    return noun


def _is_money(column: Column) -> bool:
    """Of these, nobody asks how many."""
    return bool(cues.MONEY_NAMES & {*parts_of(column.label)})


def _counts(draft: Draft) -> list[Measure]:
    words = draft.words
    counting, is_distinct = words.find(cues.COUNT), words.find(cues.DISTINCT)
    if not (cue := counting or is_distinct):
        return []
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
    noun = noun or next((m for m in _named(draft) if words.after(m.start, "units|quantity")), None)
    if noun and (summed := [c for c in noun.measures if noun.is_exact or not _is_money(c)]):
        return [Measure("sum", (column,)) for column in summed]
    if noun and noun.is_exact and not draft.mention_after(noun.end):
        kinds = [c for c in noun.columns if c.holds == "category" and not c.facts.is_unique]
        is_plural = words.text[noun.start : noun.end].lower().endswith("s")
        if kinds and is_plural and not words.before(noun.start, "the"):
            return [Measure("distinct", (column,)) for column in kinds]
    if draft.keys and all(key and key.facts.is_unique for key in draft.keys[0]) and _named(draft):
        return []  # With one row a group, it is a column that holds the counts.
    is_later = counting and counting.start() > min(draft.key_starts, default=0)
    if draft.query.ranking and is_later and cue[0].lower() == "how many":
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
    named = [noun] if noun and noun.measures else _named(draft)
    if named and not found[0].lower().startswith("rate"):
        return [Measure("share", (column,)) for column in named[0].measures]
    if words.after(found.end(), rf"of\ (?:(?:the|our|all|total)\ )*(?:{cues.AMOUNTS})"):
        return [Measure("share", (column,)) for column in draft.numbers[:MOST_CANDIDATES]]
    return of_rows


def _unsaid(draft: Draft) -> list[Measure]:
    """With no word for a function, the model chooses one."""
    named, chart = _named(draft) or draft.derived, draft.query.chart
    operands = _operands(draft)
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
        draft.tables = list(filter(None, [_counted_table(draft)]))
        return [Measure("count")]
    ranking = draft.query.ranking
    alone = ("min" if ranking and not ranking.is_descending else "max",)
    is_one_row = all(key and key.facts.is_unique for key in draft.keys[0])
    single = {key.table for key in draft.keys[0] if key and is_one_row}
    single |= {rows.table} if rows and is_size else set()
    is_amount = bool(draft.words.find(f"{cues.AMOUNTS}|{cues.CHANGE}"))
    counts = [Measure("count")] * (
        not (
            any(m.is_exact or not _is_money(m.measures[0]) for m in _named(draft))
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
        return [Measure(test, (column,)) for column in _operands(draft)]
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
    every = _in_details(draft)[:2] if len(_in_details(draft)) > 1 else draft.numbers[:15]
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
    if not (_named(draft) or draft.derived):
        draft.query, draft.measures = replace(draft.query, others=earlier.others), [earlier.measure]
    elif function in SUMMARIES or columns:
        draft.measures = [Measure(function, (*columns[:-1], c)) for c in _operands(draft)]
    else:
        draft.measures = _unsaid(draft)
