"""From a request's words to the few queries that it could mean."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from . import cues
from .conditions import read_flags, read_text, read_values
from .dates import read_dates
from .draft import Draft, UnfitError
from .following import carry_over
from .formulas import read_formula, read_ratio, take_new_name
from .groups import read_chart_groups, read_groups, read_ranking
from .limits import read_numbers
from .logic import read_logic
from .measures import read_measure
from .mentions import find_mentions
from .query import MAX_KEYS, Condition, Query
from .tables import families
from .unknown import guesses, unexplained
from .unmatched import read_unmatched
from .words import MAX_CHARACTERS, Words, in_digits, parts_of, what_is_asked, without_slips

FEW_WORDS = 4
#: Where a guessed condition stands, after all that the request names.
GUESSED = MAX_CHARACTERS + 1
_VERB = r"\b(?:are|were|is|was|have|has|had|do|does|did|get|got|came|come|comes)\b"
_SETTING = r"\b(?:in|for|among|during|within|of)(?:\ (?:the|all|our))?"


def follows_up(request: str) -> bool:
    own = re.sub(cues.ASIDE, "", request, flags=re.I | re.X)
    return bool(re.search(cues.FOLLOWING, own.strip(), re.I | re.X))


def read_request(request: str, frames: Mapping[str, Any], earlier: Query | None) -> Draft:
    """`frames` are the user's, the likeliest first. Raises UnfitError."""
    if len(request) > MAX_CHARACTERS:
        raise UnfitError
    try:
        return _read(request, frames, earlier if follows_up(request) else None)
    except UnfitError:
        if not earlier or len(request.split()) > FEW_WORDS:
            raise
    draft = _read(request, frames, earlier)  # Such as "pears?", which says nothing alone.
    if unexplained(draft):
        raise UnfitError
    return draft


def _read(request: str, frames: Mapping[str, Any], earlier: Query | None) -> Draft:
    draft, new_name = _begin(in_digits(request), frames, earlier)
    other = (found.start() for found in draft.words.find_all(cues.OTHER_WORK))
    is_other = any(all(not m.start <= at < m.end for m in draft.mentions) for at in other)
    if is_other or not (draft.mentions or earlier or _asks_figure(draft)):
        raise UnfitError
    _read_chart(draft)
    read_ratio(draft)
    if not draft.measures:
        draft.derived = read_formula(draft, new_name)
    read_text(draft)
    read_values(draft)
    read_dates(draft)
    read_numbers(draft)
    read_groups(draft)
    read_flags(draft)
    read_unmatched(draft)
    read_logic(draft)
    read_chart_groups(draft)
    if earlier:
        carry_over(draft, earlier)
    read_ranking(draft)
    if not draft.measures:
        read_measure(draft)
    if not draft.measures or len(draft.keys) > MAX_KEYS:
        raise UnfitError
    _read_the_rest(draft)
    return draft


def _begin(request: str, frames: Mapping[str, Any], earlier: Query | None) -> tuple[Draft, str]:
    """With the tables that the request fits best."""
    drafts, name = [], ""
    for family in families(frames):
        known = {part for column in family.columns for part in parts_of(column.label)}
        words = Words(
            without_slips(what_is_asked(request), {*known, *family.tables, *cues.LONG_CUES})
        )
        name = take_new_name(words)
        draft = Draft(
            request, words, family, find_mentions(words, family), Query(text=request), earlier
        )
        if not earlier or earlier.table in family.tables:
            drafts.append(draft)
    if not drafts:
        raise UnfitError

    def fit(draft: Draft) -> tuple[int, int]:
        rows = max(len(table.frame) for table in draft.family.tables.values())
        return sum(1 + 2 * m.is_exact + 3 * bool(m.table) for m in draft.mentions), rows

    if sum(any(m.table for m in draft.mentions) for draft in drafts) > 1:
        raise UnfitError  # It names frames that no key connects.
    return max(drafts, key=fit), name


def _asks_figure(draft: Draft) -> bool:
    asking = [*cues.FUNCTIONS.values(), *cues.TESTS.values(), cues.COUNT, cues.SHARE, cues.MISSING]
    return bool(draft.words.find("|".join([*asking, cues.SUPERLATIVE, r"how\ much"])))


def _read_chart(draft: Draft) -> None:
    words = draft.words
    kind = next((kind for kind, cue in cues.CHARTS.items() if words.find(cue)), "")
    if words.find(cues.DRAWING) or kind not in ("", "line") or words.find(r"as\ a\ line"):
        kind = kind or ("hist" if words.find("distribution") else "any")
        if kind == "any" and words.find(r"against|vs\.?|versus"):
            kind = "scatter" if sum(bool(m.measures) for m in draft.mentions) > 1 else kind
        for _ in words.take_all("|".join([*cues.CHARTS.values(), cues.DRAWING, "horizontal"])):
            draft.query = replace(draft.query, chart=kind)


def _read_the_rest(draft: Draft) -> None:
    function = draft.measures[0].function
    own = sorted(position for position in draft.conditions if position >= 0)
    if not draft.earlier:
        # Figures for all the kinds may come with a question about one.
        names = [key[0].name for key in draft.keys if key[0] and len(key) == 1]
        for position in own:
            first = draft.conditions[position][0]
            if first and first.test == "==" and first.column.name in names:
                del draft.conditions[position]
        own = [position for position in own if position in draft.conditions]
    is_share = function == "share"
    needs_part = is_share and not draft.conditions and not draft.keys
    if needs_part or (unexplained(draft) and function in ("count", "share", "sum", "mean")):
        is_bare = function in ("count", "share") and not (own or draft.keys or draft.earlier)
        found = guesses(draft, with_values=needs_part or is_bare)
        options: list[Condition | None] = [replace(c, is_part=is_share) for c in found]
        draft.add_condition(GUESSED, options + [None] * (not needs_part))
    if is_share and not (draft.earlier and draft.earlier.measure.function == "share"):
        for position in _parts(draft, own) or [p for p in draft.conditions if p < 0]:
            options = draft.conditions[position]
            draft.conditions[position] = [c and replace(c, is_part=True) for c in options]
    is_counted = function == "count" or (is_share and draft.words.find(cues.COUNT))
    if is_counted and not draft.tables:
        draft.tables = _reaching(draft)


def _reaching(draft: Draft) -> list[str]:
    """The tables whose rows could be meant."""
    columns = [[c.column if c else None for c in some] for some in draft.conditions.values()]
    choices = [*draft.keys, *filter(any, columns)]
    alone = {key[0].table for key in draft.keys if key[0] and key[0].facts.is_unique}
    return [
        name
        for name in draft.family.tables
        if name not in alone or len(draft.family.tables) == 1
        if all(any(c and c.tables <= {*draft.family.paths(name)} for c in one) for one in choices)
    ]


def _parts(draft: Draft, positions: list[int]) -> list[int]:
    """Of "what share of the men in 2020 were ill", only the last picks the part."""
    words = draft.words
    cue = words.find(cues.SHARE)
    assert cue
    if cue[0].lower().startswith("rate"):
        named = [p for p in positions if p < cue.start()][-1:]
        if named:
            return named
    verb = re.compile(_VERB, re.I).search(words.text, cue.end())
    stated = [p for p in positions if verb and p > verb.start()]
    free = [p for p in stated or positions if not words.before(p, _SETTING)]
    return (free if stated else free[-1:]) or (stated or positions)[:1]
