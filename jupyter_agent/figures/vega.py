"""Reading a Vega-Lite specification."""

from collections.abc import Iterator
from typing import Any

from .words import MAX_LISTED, description, extent, label, listed

Spec = dict[str, Any]

_MARKS = {
    "arc": "pie",
    "circle": "scatter",
    "point": "scatter",
    "rect": "heatmap",
    "boxplot": "box",
}
_CHANNELS = ("x", "y", "theta", "color", "size", "row", "column", "facet")


def units(spec: Spec, inherited: Spec | None = None) -> Iterator[tuple[Spec, Spec]]:
    """Each part that has a mark, with the data and the encoding that apply to it."""
    given = inherited or {}
    panels = spec.get("facet", {})
    encoding = given.get("encoding", {}) | ({"facet": panels} if "field" in panels else panels)
    applied = {
        "data": spec.get("data", given.get("data", {})),
        "encoding": encoding | spec.get("encoding", {}),
        "transform": [*given.get("transform", ()), *spec.get("transform", ())],
    }
    if "mark" in spec:
        yield spec, applied
    parts = (spec.get(key, ()) for key in ("layer", "concat", "hconcat", "vconcat"))
    for part in [*(p for some in parts for p in some), *filter(None, [spec.get("spec")])]:
        yield from units(part, applied)


def mark_of(unit: Spec) -> str:
    return str(unit["mark"]["type"] if isinstance(unit["mark"], dict) else unit["mark"])


def describe_spec(spec: Spec) -> str:
    found = list(units(spec))
    kinds = [_MARKS.get(mark_of(unit), mark_of(unit)) for unit, _ in found]
    title = spec.get("title") or next((unit["title"] for unit, _ in found if "title" in unit), "")
    heading, notes = (
        (title.get("text"), title.get("subtitle")) if isinstance(title, dict) else (title, "")
    )
    parts = _lines(notes)
    for _, applied in found[:1]:
        data, encoding = applied["data"], applied["encoding"]
        rows = spec.get("datasets", {}).get(data.get("name")) or data.get("values")
        rows = rows if isinstance(rows, list) and not applied["transform"] else []
        channels = {name: encoding[name] for name in _CHANNELS if name in encoding}
        parts += [f"{name}: {text}" for name, c in channels.items() if (text := _channel(c, rows))]
        ends = {name: encoding[name] for name in ("x2", "y2") if name in encoding}
        parts += [f"{name}: {_channel(c, rows)}" for name, c in ends.items()]
        parts.append("" if ends else _values([*channels.values()], rows))
    if others := [kind for kind in kinds[1:MAX_LISTED] if kind not in (kinds[0], "text")]:
        parts.append(f"Other marks: {', '.join(others)}")
    return description(" ".join([*kinds[:1], "chart"]), " ".join(_lines(heading)), parts)


def _lines(text: Any) -> list[str]:
    return [str(line) for line in (text if isinstance(text, list) else [text]) if line]


def _channel(channel: Spec, rows: list[Spec]) -> str:
    name, aggregate = channel.get("field", ""), channel.get("aggregate", "")
    title = " ".join(_lines(channel.get("title"))) or f"{aggregate} {name}".strip()
    if aggregate or not isinstance(name, str):
        return title
    values = extent((row.get(name) for row in rows), ordered=channel.get("type") == "temporal")
    return f"{title} ({values})" if values else title


def _values(channels: list[Spec], rows: list[Spec]) -> str:
    """A few values are best given in full."""
    is_computed = any("aggregate" in c or c.get("bin") for c in channels)
    if is_computed or not 0 < len(rows) <= MAX_LISTED:
        return ""
    measures_last = sorted(channels, key=lambda channel: channel.get("type") == "quantitative")
    names = dict.fromkeys(c["field"] for c in measures_last if isinstance(c.get("field"), str))
    return "Values: " + listed([" ".join(label(row.get(name)) for name in names) for row in rows])
