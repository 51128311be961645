"""How a request wants its figures worked out and rounded."""

import re
from contextlib import suppress

from .query import Column

_DECIMALS = re.compile(r"(?i)(\d+)(?:st|nd|rd|th)?[ -](?:decimal|d\.?p\b)")
_DENIED = r"(?i)\b(?:not|n't|never|no)\b[^.\n]*"


def says(text: str, pattern: str) -> bool:
    """Other than to forbid it."""
    return bool(re.search(pattern, re.sub(_DENIED, "", text), re.I))


def decimals(text: str, column: Column | None = None) -> int:
    """The most that it asks for anywhere; else two, or four for small numbers."""
    if asked := [int(number) for number in _DECIMALS.findall(text)]:
        return min(max(asked), 12)
    with suppress(TypeError):
        if column and max(abs(column.facts.low), abs(column.facts.high)) >= 10:
            return 2
    return 4


def number_after(text: str, pattern: str, usual: float) -> float:
    found = re.search(rf"(?:{pattern})\D{{0,30}}?(\d+(?:\.\d+)?)", text, re.I)
    return float(found[1]) if found else usual


def quantile(text: str) -> float:
    if found := re.search(r"(?i)(\d+)(?:st|nd|rd|th) (percentile|quartile)", text):
        return int(found[1]) / (100 if found[2].lower() == "percentile" else 4)
    if found := re.search(r"(?i)\b(first|lower|third|upper) quartile", text):
        return 0.25 if found[1].lower() in ("first", "lower") else 0.75
    return 0
