"""Numbers, ranges and lists as a figure's description gives them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from ..phrases import clipped

MAX_LISTED = 12
MAX_LABEL_CHARACTERS = 40
MAX_DESCRIPTION_CHARACTERS = 1200


def number(value: float) -> str:
    if abs(value) >= 1e15 or 0 < abs(value) < 1:
        return f"{value:.3g}"
    return f"{value:,.2f}".rstrip("0").rstrip(".")


def label(value: Any) -> str:
    if isinstance(value, float):
        return number(value)
    text = " ".join(str(value).split()).removesuffix("T00:00:00").removesuffix(" 00:00:00")
    return clipped(text, MAX_LABEL_CHARACTERS)


def listed(items: Sequence[str]) -> str:
    more = f" and {len(items) - MAX_LISTED:,} more" * (len(items) > MAX_LISTED)
    return ", ".join(items[:MAX_LISTED]) + more


def extent(values: Iterable[Any], *, ordered: bool = False) -> str:
    """The range of numbers, or of what is `ordered`; otherwise the distinct values."""
    present = [v for v in values if v is not None and (type(v) is not float or math.isfinite(v))]
    if present and (ordered or all(type(value) in (int, float) for value in present)):
        return f"{label(min(present))} to {label(max(present))}"
    return listed([*dict.fromkeys(map(label, present))])


def description(kind: str, title: str, parts: Iterable[str]) -> str:
    heading = f"{kind[0].upper()}{kind[1:]}" + (f" “{title}”" if title else "")
    text = ". ".join(part.rstrip(".") for part in [heading, *parts] if part) + "."
    return (
        text if len(text) <= MAX_DESCRIPTION_CHARACTERS else text[:MAX_DESCRIPTION_CHARACTERS] + "…"
    )
