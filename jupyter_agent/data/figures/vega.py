"""Describing a Vega-Lite specification, and storing it in a chart's output for exports.

What is stored must not be a hidden copy of the data, so it holds only the values that the chart
shows, as marks or in their tooltips.
"""

import base64
import json
import re
import zlib
from collections.abc import Iterator
from typing import Any

from ...base.figure_text import MAX_LISTED, description, extent, label, listed

Spec = dict[str, Any]

_MARKS = {
    "arc": "pie",
    "circle": "scatter",
    "point": "scatter",
    "rect": "heatmap",
    "boxplot": "box",
}
_CHANNELS = ("x", "y", "theta", "color", "size", "row", "column", "facet")

MAX_STORED_CHARACTERS = 150_000
_MAX_UNPACKED_BYTES = 20_000_000
_HIDING_MARKS = ("boxplot", "errorbar", "errorband", "geoshape")
_ROW_BY_ROW = {"calculate", "fold"}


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


def stored_spec(spec: Spec) -> dict[str, Any] | None:
    """None for a chart that is too large, or that summarises or hides some of its rows."""
    parts = [*units(spec)]
    plain = [applied for unit, applied in parts if _shows_each_row(unit, applied)]
    if not all(applied in plain or _is_covered(applied, plain) for _, applied in parts):
        return None
    text = json.dumps(only_drawn_columns(spec), separators=(",", ":"))
    packed = base64.b64encode(zlib.compress(text.encode())).decode()
    return {"version": 1, "spec": packed} if len(packed) <= MAX_STORED_CHARACTERS else None


def restored_spec(stored: object) -> Spec | None:
    if not isinstance(stored, dict) or stored.get("version") != 1:
        return None
    try:
        packed = base64.b64decode(stored["spec"])
        spec = json.loads(zlib.decompressobj().decompress(packed, _MAX_UNPACKED_BYTES))
    except (KeyError, TypeError, ValueError, zlib.error):
        return None
    return spec if isinstance(spec, dict) else None


def only_drawn_columns(spec: Spec) -> Spec:
    """Altair puts the whole frame into a chart, whichever columns it draws."""
    design = {key: value for key, value in spec.items() if key != "datasets"}
    if "datasets" not in spec or re.search(r'"content": "data"|"geoshape"', json.dumps(design)):
        return spec
    named = set(_column_names(design))

    def trimmed(rows: Any) -> Any:
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            return rows
        return [{name: value for name, value in row.items() if name in named} for row in rows]

    return design | {"datasets": {name: trimmed(rows) for name, rows in spec["datasets"].items()}}


def _column_names(part: Any, key: str = "") -> Iterator[str]:
    if isinstance(part, dict):
        for name, value in part.items():
            yield from _column_names(value, name)
    elif isinstance(part, list):
        for item in part:
            yield from _column_names(item, key)
    elif isinstance(part, str) and key not in ("title", "subtitle", "text", "type", "mark"):
        yield from (part, part.replace("\\", ""), re.split(r"[.\[]", part)[0])
        yield from _columns_in_expression(part)


def _columns_in_expression(text: str) -> Iterator[str]:
    for found in re.finditer(r"""datum(?:\.(\w+)|\[(["'])(.*?)\2\])""", text):
        yield found[1] or found[3]


def _is_covered(layer: Spec, plain: list[Spec]) -> bool:
    """Whether it only filters on, and draws, columns that another layer shows for every row."""
    filters = [step.get("filter") for step in layer["transform"]]
    if not filters or not all(isinstance(test, str) for test in filters):
        return False
    used = {name for test in filters for name in _columns_in_expression(test)}
    return any(
        (other["data"], other["encoding"]) == (layer["data"], layer["encoding"])
        and used <= set(_column_names(other["encoding"]))
        for other in plain
    )


def _shows_each_row(unit: Spec, applied: Spec) -> bool:
    channels = [
        channel
        for some in applied["encoding"].values()
        for channel in (some if isinstance(some, list) else [some])
    ]
    return (
        mark_of(unit) not in _HIDING_MARKS
        and all(_ROW_BY_ROW & step.keys() for step in applied["transform"])
        and not any(isinstance(channel, dict) and "aggregate" in channel for channel in channels)
    )
