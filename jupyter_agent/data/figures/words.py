"""Numbers, ranges and lists as a figure's description gives them."""

import html
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from ...base.text import clipped

MAX_LISTED = 12
MAX_LABEL_CHARACTERS = 40
MAX_DESCRIPTION_CHARACTERS = 1200


def number(value: float, *, exact: bool = False) -> str:
    """With two decimals, or three digits below 1. Only extreme sizes get an exponent."""
    if exact:
        return f"{value:,.15g}"
    if abs(value) >= 1e15 or 0 < abs(value) < 1e-9:
        return f"{value:.3g}"
    decimals = 2 - math.floor(math.log10(abs(value))) if 0 < abs(value) < 1 else 2
    return f"{value:,.{decimals}f}".rstrip("0").rstrip(".")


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


def insights_html(insights: Sequence[str]) -> str:
    """As they stand under a chart's picture. MathJax would read two prices as a formula."""
    items = "".join(f"<li>{html.escape(text)}</li>" for text in insights)
    return f'<ul class="jp-agent-insights tex2jax_ignore">{items}</ul>' if items else ""


def insights_in(markup: str) -> list[str]:
    _, _, items = markup.partition('<ul class="jp-agent-insights')
    return [html.unescape(text) for text in re.findall("<li>([^<]*)</li>", items)]


def description(kind: str, title: str, parts: Iterable[str]) -> str:
    heading = f"{kind[0].upper()}{kind[1:]}" + (f" “{title}”" if title else "")
    text = ". ".join(part.rstrip(".") for part in [heading, *parts] if part) + "."
    return (
        text if len(text) <= MAX_DESCRIPTION_CHARACTERS else text[:MAX_DESCRIPTION_CHARACTERS] + "…"
    )
