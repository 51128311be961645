"""What a follow-up keeps of the query before it."""

import re
from dataclasses import replace

from . import cues
from .draft import Draft, UnfitError
from .logic import opposite
from .query import MAX_KEYS, Condition, Query


def carry_over(draft: Draft, earlier: Query) -> None:
    _keep_conditions(draft, earlier)
    _keep_groups(draft, earlier)
    draft.tables = [earlier.table]


def _keep_conditions(draft: Draft, earlier: Query) -> None:
    words, kept = draft.words, list(earlier.conditions)
    new = [options[0] for options in draft.conditions.values() if options[0]]
    if kept and words.find(r"the\ (?:rest|others)|everyone\ else"):
        kept[-1] = opposite(kept[-1])
    limits = [i for i, c in enumerate(kept) if type(c.value) in (int, float)]
    _move_limits(draft, [kept[i] for i in limits])
    if limits and not new and (number := words.find(r"(?<!top\ )\d+(?:\.\d+)?")):
        value = float(number[0]) if "." in number[0] else int(number[0])
        kept[limits[-1]] = replace(kept[limits[-1]], value=value)
        words.take(*number.span())
    if shift := words.find(r"year\ (?:before|(after))"):
        if not limits:
            raise UnfitError
        kept[limits[-1]] = replace(
            kept[limits[-1]], value=kept[limits[-1]].value + (1 if shift[1] else -1)
        )
    is_narrowed = words.find(r"of\ (?:those|these|them|that)")
    is_kept = is_narrowed or (words.find(cues.SHARE) and words.find(r"that|those|they"))
    if not is_kept and words.find(r"overall|(?:of|for|across)\ all|everyone(?!\ else)"):
        return
    replacing = (c for c in new if c.test not in ("!=", "not in"))
    changed = {c.column for c in replacing if not (is_narrowed and c.column.is_measure)}
    changed |= {key[0] for key in draft.keys if key[0]}
    for position, condition in enumerate(kept, -len(kept)):
        if condition.column not in changed or (condition.test == "in" and not new):
            draft.add_condition(position, [condition])


def _move_limits(draft: Draft, limits: list[Condition]) -> None:
    """After "over 90 days", "make it 120 days" means over 120."""
    tests = {limit.column: limit.test for limit in limits}
    if not re.search(r"(?i)exactly|equal|=", draft.words.text):
        for options in draft.conditions.values():
            if (new := options[0]) and new.test == "==" and new.column in tests:
                options[0] = replace(new, test=tests[new.column])


def _keep_groups(draft: Draft, earlier: Query) -> None:
    words = draft.words
    new = (options[0] for place, options in draft.conditions.items() if place >= 0)
    fixed = {condition.column for condition in new if condition and condition.test == "=="}
    is_added = words.find(r"too|as\ well|also|further|within|split|break")
    if not draft.keys or (is_added and len(earlier.keys) < MAX_KEYS):
        keys = [key for key in earlier.keys if key not in fixed and [key] not in draft.keys]
        was_alone = not draft.keys
        draft.keys[:0] = [[key] for key in keys]
        if was_alone and keys and not words.find(r"its|their|of\ it|that(?=\ \0)"):
            ranking = earlier.ranking if not words.find(cues.SUPERLATIVE) else None
            draft.query = replace(draft.query, ranking=ranking)
    if not draft.query.chart and (draft.keys or earlier.chart in ("hist", "scatter")):
        draft.query = replace(draft.query, chart=earlier.chart)
