"""The specification that a chart's output keeps, from which an export makes it interactive.

It must be no hidden copy of the data, so it holds only the values that the chart shows, as
marks or in their tooltips.
"""

import base64
import json
import re
import zlib
from collections.abc import Iterator
from typing import Any

from .vega import Spec, mark_of, units

MAX_STORED_CHARACTERS = 150_000
_MAX_UNPACKED_BYTES = 20_000_000
_HIDING_MARKS = ("boxplot", "errorbar", "errorband", "geoshape")
_ROW_BY_ROW = {"calculate", "fold"}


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
