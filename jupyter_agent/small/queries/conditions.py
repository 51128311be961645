"""The rows that a request means: by a value, a flag or a gap."""

import re
from collections import defaultdict
from typing import Any

from . import cues
from .draft import Draft
from .mentions import Mention, is_opposite
from .query import Column, Condition
from .words import parts_of


def read_values(draft: Draft) -> None:
    places = defaultdict[Column, dict[int, Any]](dict)
    named = {c for mention in draft.mentions if not mention.values for c in mention.columns}
    for mention in (mention for mention in draft.mentions if mention.values):
        mention.is_used = True
        pairs = list(zip(mention.columns, mention.values, strict=True))
        told = [pair for pair in pairs if pair[0] in named or pair[0] in places]
        if len(told) == 1 < len(pairs):  # As in "Rovers at home".
            for hint in (m for m in draft.unused if told[0][0] in m.columns and not m.is_exact):
                hint.is_used = True
        pairs = told or pairs
        fewest = min(column.facts.distinct for column, _ in pairs)
        pairs = [pair for pair in pairs if pair[0].facts.distinct < 3 * fewest]
        if len(pairs) == 1:
            places[pairs[0][0]][mention.start] = pairs[0][1]
        else:
            draft.add_condition(mention.start, (Condition(c, "==", value) for c, value in pairs))
    for column, values in places.items():
        draft.add_values(column, values)
        for near in (m for m in draft.unused if column in m.columns):
            # As in "the Harbour district".
            ends = [m for m in draft.mentions if m.start in values]
            near.is_used = any(draft.mention_after(m.end) is near for m in ends) or any(
                draft.mention_before(m.start, cues.LINKING) is near for m in ends
            )


def read_text(draft: Draft) -> None:
    """A quoted word that is to be found inside the values."""
    words = draft.words
    quoted = re.search(r"""(?<!\w)["'“]([^"'”\n]{2,60})["'”](?!\w)""", words.text)
    quoted = quoted or re.search(r"(?<=\bmention) (?!the\b)(\w+)(?=[,?]|$)", words.text)
    if quoted and words.find(r"contain\w*|mention\w*|anywhere|the\ word|in\ (?:them|its|their)"):
        draft.mentions = [m for m in draft.mentions if not quoted.start() < m.start < quoted.end()]
        named = [column for m in draft.mentions if not m.values for column in m.columns]
        texts = [c for c in named if c.holds == "category"] or [
            c for c in draft.family.columns if c.holds == "category"
        ]
        having = [
            c for c in texts if any(quoted[1].lower() in str(v).lower() for v in c.facts.values)
        ]
        options = (Condition(column, "contains", quoted[1]) for column in having or texts)
        draft.add_condition(quoted.start(), options)
        words.take(*quoted.span())
        for mention in (
            m for m in draft.mentions if {*m.columns} & {*texts} and not (m.values or m.table)
        ):
            mention.is_used = True


def read_flags(draft: Draft) -> None:
    """After the groups, because "by smoker" selects no rows."""
    places = defaultdict[Column, dict[int, Any]](dict)
    for mention in draft.unused:
        flags = [column for column in mention.columns if column.holds == "flag"]
        is_negated = _is_negated(draft, mention)
        if flags and (mention.is_exact or len(flags) == len(mention.columns)):
            places[flags[0]][mention.start] = flags[0].facts.values[0 if is_negated else -1]
        elif gaps := [column for column in mention.columns if column.facts.has_gaps]:
            if not (test := _gap_test(draft, mention, is_negated)):
                continue
            draft.add_condition(mention.start, (Condition(column, test) for column in gaps))
        elif is_negated and (zeros := [c for c in mention.measures if c.facts.low == 0]):
            draft.add_condition(mention.start, (Condition(column, "==", 0) for column in zeros))
        elif draft.words.before(mention.start, r"\b(?:any|some)") and mention.measures:
            draft.add_condition(mention.start, (Condition(c, ">", 0) for c in mention.measures))
        else:
            continue
        mention.is_used = True
    keys = {key[0] for key in draft.keys if len(key) == 1}
    for column, values in places.items():
        if len(set(values.values())) > 1 or draft.words.find(cues.BOTH_SIDES):
            draft.add_key(column)
        elif column not in keys:
            draft.keys = [[key for key in options if key != column] for options in draft.keys]
            draft.add_condition(min(values), [Condition(column, "==", values[min(values)])])


def _gap_test(draft: Draft, mention: Mention, is_negated: bool) -> str:
    words = draft.words
    if is_negated or words.after(mention.end, rf"(?:is\ |are\ )?(?:{cues.MISSING})"):
        return "missing"
    has_one = words.before(mention.start, r"\b(?:ha(?:ve|s|d)|used?|with|got|gave|left)\ an?")
    is_last = words.after(mention.end, r"[.?,]|$|in|on|at") and words.find(
        f"{cues.COUNT}|{cues.SHARE}"
    )
    return "present" if has_one and is_last else ""


def _is_negated(draft: Draft, mention: Mention) -> bool:
    written = draft.words.text[mention.start : mention.end].lower().replace("non-", "non")
    is_reversed = any(is_opposite(w, c) for w in parts_of(written) for c in mention.columns[:1])
    between = "an?|any|been|yet|have|their|work|include|count|the"
    before = rf"(?:{cues.NEGATION}|\b(?:zero|{cues.MISSING}))(?:\ (?:{between}))*"
    is_denied = draft.words.before(mention.start, before) or draft.is_left_out(mention.start)
    is_flag = any(column.holds == "flag" for column in mention.columns[:1])
    is_denied_afar = is_flag and _take_far_denial(draft, mention)
    return is_reversed != bool(is_denied or is_denied_afar)


def _take_far_denial(draft: Draft, flag: Mention) -> bool:
    """As in "not signed up to the newsletter"."""
    far = draft.words.before(flag.start, r"((?<!,\ )\bnot|n't|\bnever)(?:\ \w+){1,4}|\boff")
    if not far or any(far.start() < other.start < flag.start for other in draft.mentions):
        return False
    draft.words.take(*far.span(1 if far[1] else 0))
    return True
