"""What a request groups its rows by, and whether it ranks the groups."""

import re
from dataclasses import replace

from . import cues
from .draft import Draft, UnfitError
from .mentions import Mention
from .query import MOST_GROUPS, Column, Ranking
from .words import Words, parts_of

_BETWEEN = r"the|each|their|its|our|of|different|single|types?|kinds?|and|main"
#: After a word such as "by", these begin no name of a group.
_NO_NOUN = r"""the|an?|our|my|all|its|their|what|how|far|more|default|one|is|of|has|was|and|between
    |\w+ing|capita|cent|gallon|litre|liter|mile|km|kg|kilo|square|unit|hour|minute|second|person
    |head|column|variable|have|do|does|did|number|median|mean|average|total"""
_PARTICIPLE = r"(?<!group)(?<!colou)(?<!color)ed|\b(?:paid|made|sold|bought|spent|won|taken|sent)"


def read_groups(draft: Draft) -> None:
    words = draft.words
    leads = (
        cues.GROUPING,
        cues.CHOOSING,
        rf"\b(?:{cues.SUPERLATIVE})",
        r"(?:counts?|distribution)\ of",
    )
    for found in words.find_all("|".join(leads)):
        mention = _head(draft, _noun_after(draft, found))
        if mention is None or _only_seems_to_name(draft, found, mention):
            _guess_key(draft, found)
            if mention and not mention.measures:
                mention.is_used = True
        elif not mention.is_used and _is_key(draft, found, mention) and _add(draft, mention):
            read_further_keys(draft, mention.end)
    for mention in draft.unused:
        # As in "the age of the heaviest".
        if (
            words.after(mention.end, rf"(?:of|for)\ the\ (?:single\ )?(?:{cues.SUPERLATIVE})")
            and not draft.keys
        ):
            mention.is_used = True
            draft.add_key(*mention.columns)
            draft.key_starts.append(mention.start)
        elif words.after(mention.end, cues.WINNING) and not (draft.keys or mention.measures):
            _add(draft, mention)
    is_who = words.find(r"^who|^where|^what(?=.*most\ often)")
    if not draft.keys and (is_who or words.find("best|worst|top|breakdown")):
        named = (m for m in draft.unused if any(c.holds == "category" for c in m.columns))
        sure = (mention for mention in named if mention.is_exact or not is_who)
        if not any(_add(draft, mention) for mention in sure) and is_who:
            kinds = [c for c in _groupings(draft, every=True) if c.holds == "category"]
            names = [c for c in kinds if c.facts.is_unique and "name" in parts_of(c.label)]
            draft.add_key(*(names if names and is_who[0].lower() == "who" else kinds))


def read_further_keys(draft: Draft, end: int) -> None:
    """Those that are listed after the key which ends there."""
    words = draft.words
    if not words.after(end, r"and|then|by|within|[,&](?=\ )"):
        return
    mention = _head(draft, draft.mention_after(end, "and|then|by|within|,|&"))
    if not mention or mention.is_used or mention.table or not mention.columns:
        return
    if not mention.is_exact and words.before(mention.start, ","):
        return
    if mention.measures and not words.after(mention.end, r"[.?,]|$|too"):
        return
    if _add(draft, mention):
        read_further_keys(draft, mention.end)


def _only_seems_to_name(draft: Draft, lead: re.Match[str], mention: Mention) -> bool:
    """The "booking channel" is not booked_on, nor is "which area" the floor area."""
    is_date = {column.holds for column in mention.columns if column.is_grouping} == {"date"}
    is_modifier = draft.words.after(mention.end, rf"(?!(?:{_NO_NOUN}|dates?|days?)\b)[a-z]{{4,}}")
    is_loose = is_date and not mention.is_used and (bool(is_modifier) or not mention.is_exact)
    return is_loose or (lead[0].lower() == "which" and _is_unit(mention))


def _noun_after(draft: Draft, lead: re.Match[str]) -> Mention | None:
    """As in "by transport mode", a word of her own may come first."""
    if mention := draft.mention_after(lead.end(), _BETWEEN):
        return mention
    if lead[0].lower() in ("each", "every") and (size := draft.words.after(lead.end(), "number")):
        draft.words.take(lead.end(), lead.end() + size.end())
        return draft.mention_after(lead.end(), "number|of")
    mention = draft.mention_after(lead.end(), rf"(?!(?:{_NO_NOUN})\b)(?<=\ )[a-z]+")
    is_near = mention and len(draft.words.text[lead.end() : mention.start].split()) == 1
    is_kind = mention and not mention.values and any(c.holds == "category" for c in mention.columns)
    return mention if is_near and is_kind and lead[0].lower() in ("by", "per", "each") else None


def _guess_key(draft: Draft, lead: re.Match[str]) -> None:
    """The request has a word of its own for the groups."""
    words, word, end = draft.words, lead[0].lower(), lead.end()
    is_firm = re.fullmatch(r"per|each|which|by|top \d*|most \w+", word)
    adjective = r"(?:\w+ing\ )?" * (word != "by")  # "By adding" names no group.
    is_noun = words.after(end, rf"{adjective}(?!(?:{_NO_NOUN})\b)[a-z]+")
    is_taken = any(end <= start <= end + 10 for start in draft.key_starts)
    is_taken = is_taken or (bool(draft.keys) and word in ("per", "each"))
    is_agent = word == "by" and words.before(lead.start(), _PARTICIPLE)
    if word == "by":
        is_noun = is_noun or words.after(end, r"(?:how|where)\ (?:they|it)")
    is_optional = word in ("by", "per", "each")
    if is_firm and is_noun and not (is_taken or is_agent or (draft.derived and is_optional)):
        if not (_groupings(draft) or is_optional):
            raise UnfitError
        draft.add_key(*_groupings(draft), *[None] * is_optional)
        draft.key_starts.append(end + 1)


def _head(draft: Draft, mention: Mention | None) -> Mention | None:
    """The last noun says what "hotel brand" is."""
    while mention and not mention.is_used and (following := draft.mention_after(mention.end)):
        if following.values or not any(c.holds == "category" for c in following.columns):
            break
        mention.is_used, mention = True, following
    return mention


def _is_key(draft: Draft, lead: re.Match[str], mention: Mention) -> bool:
    word, words = lead[0].lower(), draft.words
    is_text = any(column.holds == "category" for column in mention.columns)
    is_row = mention.table == next(iter(draft.family.tables))
    if word == "by" and words.before(mention.start, "the"):
        return False
    if word == "by" and words.before(lead.start(), _PARTICIPLE):
        return is_text and mention.is_exact
    if word.startswith("top") and mention.measures and words.after(mention.start, cues.SUPERLATIVE):
        raise UnfitError  # The "top 10 oldest" are rows, and no groups of ages.
    if word == "which" or word.startswith("top"):
        return True
    if word in ("each", "per", "every"):
        # A mean of a reader's age "per reader" is one figure.
        tables = {c.table for m in draft.unused if m is not mention for c in m.measures}
        is_whole = word == "per" and (_is_unit(mention) or tables == {mention.table})
        # "Order" may be found only in order_id, with a row for each.
        is_row_id = not mention.is_exact and any(
            c.facts.is_id and c.facts.is_unique and {c.table} >= tables for c in mention.columns
        )
        is_mean = word == "per" and words.find(cues.FUNCTIONS["mean"])
        return not (is_row or is_whole or (is_row_id and is_mean))
    if word in ("by", "across"):
        best = words.find(cues.SUPERLATIVE)
        is_ranked = best and (draft.keys or words.find("best|top|biggest|largest"))
        return not (mention.measures and is_ranked) and not is_row
    if word in ("most", "least", "fewest"):
        return False  # What follows is what is counted.
    is_label = is_text or (bool(mention.table) and not is_row)
    is_last = word == "what" or not draft.mention_after(mention.end)
    return (is_label and is_last) or word.startswith(("most", "least"))


def _is_unit(mention: Mention) -> bool:
    return not mention.is_exact and all(c.is_measure and not c.is_grouping for c in mention.columns)


def _add(draft: Draft, mention: Mention) -> bool:
    columns = [c for c in mention.columns if c.is_grouping or draft.words.find("which")]
    if mention.table and all(column.facts.is_id for column in columns):
        columns = _labels(draft, mention.table) or columns
    columns = [c for c in columns if c.holds == "category"] or columns
    dated = {part for key in draft.keys if key[0] for part in key[0].parts}
    if columns and {*columns} <= dated:  # As in "per month, by order date".
        mention.is_used = True
    elif columns:
        mention.is_used = True
        draft.add_key(*columns)
        draft.key_starts.append(mention.start)
    return bool(columns)


def _labels(draft: Draft, table: str) -> list[Column]:
    """What names one of its rows."""
    own = [c for c in draft.family.columns if c.table == table and c.facts.is_unique]
    names = [c for c in own if c.holds == "category" and not c.facts.is_id]
    tables = draft.family.tables.values()
    keys = {(t.name, one.key) for t in tables for one in t.lookups if one.target == table}
    ids = [column for column in draft.family.columns if (column.table, column.label) in keys]
    return names[:1] or ids[:1] or [column for column in own if column.facts.is_id][:1]


def _groupings(draft: Draft, *, every: bool = False) -> list[Column]:
    fixed = {c.column for (c, *others) in draft.conditions.values() if c and not others}
    columns = [c for c in draft.family.columns if c.is_grouping and c not in fixed]
    few = [c for c in columns if c.facts.distinct <= MOST_GROUPS and not c.facts.is_id]
    texts = [c for c in columns if c.holds == "category"]
    return [*dict.fromkeys(few + texts * bool(every or draft.words.find("which|top")))]


def read_chart_groups(draft: Draft) -> None:
    """Bars need something to stand on, whether or not a "by" leads to it."""
    kind = draft.query.chart
    if draft.keys or kind in ("", "scatter", "hist") or (draft.earlier and draft.earlier.keys):
        return
    named = (m for m in draft.unused if not m.values and not m.measures and m.columns)
    if not any(_add(draft, mention) for mention in named) and kind in ("bar", "pie", "line"):
        dates = [c for c in draft.family.columns if c.holds == "date"] * (kind == "line")
        draft.add_key(*dates[:1] or _groupings(draft))


def read_ranking(draft: Draft) -> None:
    words = draft.words
    found = words.find(rf"(?:(second|third)[- ])?(?:(\d+)\ )?({cues.SUPERLATIVE})(?:\ (\d+))?")
    if not (found and draft.keys):
        return
    is_chosen = any(
        words.before(start, rf"(?:{cues.CHOOSING}|{cues.SUPERLATIVE})(?:\ \w+)?")
        for start in draft.key_starts
    )
    draws_a_few = draft.query.chart and (found[2] or found[4])
    is_for_each = not (is_chosen or words.find("which|who|when|where|top|bottom") or draws_a_few)
    if is_for_each and any(
        words.before(start, rf"{cues.GROUPING}(?:\ \w+)?") for start in draft.key_starts
    ):
        return
    if len(draft.keys) > 1 and words.find("per|each|within"):
        raise UnfitError  # It is a ranking within each group.
    is_low = means_lowest(found[3], words) or bool(words.find(r"(?<!at\ )least|fewest|lowest"))
    skip = ("second", "third").index(found[1].lower()) + 1 if found[1] else 0
    sizes = (words.before(start, r"\bthe\ (\d+)") for start in draft.key_starts)
    size = next(filter(None, sizes), None)
    if size:
        words.take(*size.span(1))
    ranking = Ranking(not is_low, int(found[2] or found[4] or (size[1] if size else 0)), skip)
    draft.query = replace(draft.query, ranking=ranking)
    words.take(*found.span())


def means_lowest(superlative: str, words: Words) -> bool:
    if superlative.lower() in ("best", "worst") and re.search(
        rf"(?i)\b(?:{cues.ILLS})", words.text
    ):
        return superlative.lower() == "best"
    return bool(re.fullmatch(cues.LOWEST, superlative, re.I | re.X))
