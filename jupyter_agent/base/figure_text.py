"""Numbers, ranges and lists as a figure's description gives them, and Plotly's figures."""

import base64
import html
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from .text import clipped

MAX_LISTED = 12
MAX_PANELS = 4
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


def few_values(values: Any) -> str:
    import numpy as np

    values = np.asarray(values)
    if values.dtype.kind not in "iuf":
        return extent(values.ravel()[:10_000].tolist())
    if values.size <= MAX_LISTED:
        return listed([label(value) for value in values.ravel().tolist()])
    finite = values[np.isfinite(values)]
    ends = [finite.min().item(), finite.max().item()] if finite.size else []
    return f"{values.size:,} values, {extent(ends)}"


def describe_plotly(figure: dict[str, Any]) -> str:
    layout, traces = figure.get("layout", {}), figure.get("data", [])
    parts = [
        f"{name}: {title}" for name in "xy" if (title := _title(layout.get(f"{name}axis", {})))
    ]
    for trace in traces[:MAX_PANELS]:
        arrays = [name for name in ("x", "y", "z", "labels", "values") if name in trace]
        shown = "; ".join(f"{name} {few_values(_array(trace[name]))}" for name in arrays)
        parts.append(f"Series {label(trace.get('name', ''))}".strip() + f": {shown}")
    parts += [f"{len(traces)} series in all"] * (len(traces) > MAX_PANELS)
    kinds = dict.fromkeys(trace.get("type", "scatter") for trace in traces)
    return description(f"{' and '.join(kinds)} chart".strip(), _title(layout), parts)


def _title(part: dict[str, Any]) -> str:
    title = part.get("title", "")
    return str(title.get("text", "") if isinstance(title, dict) else title)


def _array(values: Any) -> Any:
    import numpy as np

    if isinstance(values, dict):  # Plotly 6 packs numbers.
        return np.frombuffer(base64.b64decode(values["bdata"]), values["dtype"])
    return values
