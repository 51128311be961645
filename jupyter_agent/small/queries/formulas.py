"""A column that a request works out from others."""

import re
from dataclasses import replace
from itertools import product

from .draft import Draft, UnfitError
from .mentions import Mention
from .query import Column, Measure
from .words import Words

_OPERATORS = {
    "+": r"plus|\+",
    "-": r"minus|-(?=\ )",
    "*": r"times|multiplied\ by|[*×x]",
    "/": r"divided\ by|/|per|over",
}
_VERBS = {
    "+": r"adding|summing|sum\ of",
    "-": r"difference\ between",
    "*": r"multiply(?:ing)?|product\ of",
    "/": r"ratio|divid(?:e|ing)",
}
_CREATING = r"""(?:create|add|generate|make|derive|creating)
    \ (?:an?|the)\ (?:\w+\ ){0,2}(?:column|feature|variable)"""
_NAME = r"""(?:called|named)\s+["'`]?(?:(?<=["'`])([^"'`\n]+)|(\w+))|\ban?\ (?!new\b)(\w+)\ column
    |(?:column|feature)\ ["'`]([^"'`\n]+)"""


def take_new_name(words: Words) -> str:
    """Before any other name is looked for, as it is often made of theirs."""
    found = words.find(_CREATING) and re.search(_NAME, words.text, re.I | re.X)
    name = next(filter(None, found.groups())) if found else ""
    for again in re.finditer(re.escape(name), words.text) if name else ():
        words.take(*again.span())
    return name


def read_ratio(draft: Draft) -> None:
    """A ratio of sums, which is no sum of ratios."""
    for found in draft.words.find_all(rf"(?:{_OPERATORS['/']})\ total"):
        sides = draft.mention_before(found.start()), draft.mention_after(found.end())
        above, below = (side.measures if side else [] for side in sides)
        pairs = [pair for pair in product(above, below) if pair[0] != pair[1]]
        if not pairs or draft.measures:
            raise UnfitError
        draft.measures = [Measure("ratio", pair) for pair in pairs]
        draft.words.take(*found.span())
        for side in filter(None, sides):
            side.is_used = True


def read_formula(draft: Draft, name: str) -> list[Column]:
    """Its candidates, or none if the request has no formula."""
    is_new = bool(re.search(_CREATING, draft.words.text, re.I | re.X))
    found = _spelt_out(draft) or _by_verb(draft, is_new)
    if is_new and not found:
        raise UnfitError
    table = draft.family.tables[found[0].table] if found else None
    is_forbidden = re.search(
        r"(?i)(?:not|n't|without) (?:add|chang|modif|touch|alter)", draft.request
    )
    if name and table and name not in table.frame and not is_forbidden:
        if table.code != table.name:
            raise UnfitError
        draft.query = replace(draft.query, new_column=name)
        return [replace(column, name=name) for column in found]
    return found


def _spelt_out(draft: Draft) -> list[Column]:
    """As in "a + b + 1". A side that names no column is the model's to choose."""
    signs = sorted(
        (found.start(), found.end(), sign)
        for sign, pattern in _OPERATORS.items()
        for found in draft.words.find_all(pattern)
        if _is_operator(draft, found)
    )
    if not signs:
        return []
    text, first = draft.words.text, draft.mention_before(signs[0][0])
    sides, formula = [first], "{0}"
    for start, end, sign in signs:
        draft.words.take(start, end)
        formula += (
            ")"
            * text[:start].rstrip().endswith(")")
            * (formula.count("(") > 0 or _opens(draft, first))
        )
        formula += f" {sign} " + "(" * text[end:].lstrip().startswith("(")
        if number := draft.words.after(end, r"(\d+(?:\.\d+)?)(%)?"):
            draft.words.take(end, end + number.end())
            formula += f"{float(number[1]) / 100:g}" if number[2] else number[1]
        else:
            formula += f"{{{len(sides)}}}"
            sides.append(draft.mention_after(end, "the|its"))
    unclosed = formula.count("(") - formula.count(")")
    formula = "(" * -unclosed + formula + ")" * unclosed
    if not any(side and side.measures for side in sides):
        raise UnfitError
    return _columns(draft, formula, sides)


def _opens(draft: Draft, first: Mention | None) -> bool:
    return bool(first and draft.words.text[: first.start].rstrip().endswith("("))


def _is_operator(draft: Draft, found: re.Match[str]) -> bool:
    word, words = found[0].lower(), draft.words
    if words.before(found.start(), ","):
        return False
    before, after = (
        draft.mention_before(found.start()),
        draft.mention_after(found.end(), "the|its"),
    )
    if word in ("plus", "+"):  # It may only mean "and".
        is_number = words.after(found.end(), r"\d+")
        return bool(is_number or any(side and side.measures for side in (before, after)))
    if word not in ("per", "over", "times", "x", "-"):
        return True
    if not (before and before.measures and not words.before(found.start(), "many|of")):
        return False
    if word in ("times", "x", "-"):
        return bool((after and after.measures) or words.after(found.end(), r"\d+"))
    if not (after and after.measures and after.measures != before.measures):
        return False
    is_new = re.search(_CREATING, words.text, re.I | re.X)
    return bool(is_new) or not any(
        column.is_grouping or column.is_year for column in after.measures
    )


def _by_verb(draft: Draft, is_new: bool) -> list[Column]:
    for sign, verb in _VERBS.items():
        found = draft.words.find(verb)
        later = [m for m in draft.unused if found and m.start > found.end() and m.measures]
        if len(later) > 1 and (is_new or sign != "+"):
            return _columns(draft, f"{{0}} {sign} {{1}}", [*later[:2]])
        if found and sign in "*/":
            raise UnfitError
    return []


def _columns(draft: Draft, formula: str, sides: list[Mention | None]) -> list[Column]:
    choices: list[tuple[Column, ...]] = [()]
    for side in sides:
        options = side.measures if side and side.measures else draft.numbers
        choices = [(*parts, c) for parts in choices for c in options if c not in parts][:100]
        if side:
            side.is_used = True
    names = [formula.format(*(part.name for part in parts)) for parts in choices]
    return [
        Column(parts[0].table, name, "number", f"({formula})", parts, name)
        for parts, name in zip(choices, names, strict=True)
    ]
