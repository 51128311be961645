"""Zoom, a legend that filters and a brush, added as a chart is shown so its code stays short."""

from collections.abc import Sequence
from copy import deepcopy

from ..figures.vega import Spec, mark_of, units

BRUSH, PICKED = "brush", "picked"
_SCALES = ("quantitative", "temporal")
_ON_LEGEND = "event.item && slice(event.item.mark.role, 0, 6) == 'legend'"
_PLAIN_DRAG = (
    f"[pointerdown[!event.shiftKey && !({_ON_LEGEND})], window:pointerup] > window:pointermove!"
)
_SHIFT_DRAG = "[pointerdown[event.shiftKey], window:pointerup] > window:pointermove!"
# A plain wheel must still scroll the notebook. A pinch comes with ctrlKey.
_ZOOM_WHEEL = "wheel![event.ctrlKey || event.metaKey]"


def explorable(spec: Spec, brush: Sequence[str] = ()) -> tuple[Spec, list[str]]:
    """The chart with what it can do, and a hint for each. `brush` names the channels to select."""
    parts = [unit for unit, _ in units(spec)]
    is_one_view = not {"concat", "hconcat", "vconcat", "repeat"} & spec.keys()
    if not parts or not is_one_view or any("params" in part for part in [spec, *parts]):
        return spec, []  # Its author has decided how it responds.
    spec = {key: value if key == "datasets" else deepcopy(value) for key, value in spec.items()}
    spec.setdefault("config", {}).setdefault("mark", {}).setdefault("tooltip", True)
    unit, applied = next(units(spec))
    encoding, mark = applied["encoding"], mark_of(unit)
    if mark in ("boxplot", "errorbar", "errorband"):
        unit = _under_layer(unit)
    params, hints = [], []
    if brush:
        events = {"on": _PLAIN_DRAG, "translate": _PLAIN_DRAG, "zoom": False}
        params.append(
            {"name": BRUSH, "select": {"type": "interval", "encodings": [*brush], **events}}
        )
        hints.append("Drag to select")
    if zoomed := _zoomable(encoding, mark):
        events = {"translate": _SHIFT_DRAG, "zoom": _ZOOM_WHEEL}
        select = {"type": "interval", "encodings": zoomed, **events}
        params.append({"name": "zoom", "select": select, "bind": "scales"})
        for name in zoomed if mark not in ("bar", "area") else ():
            # Zoom clips the marks, which would cut the outermost points in half.
            if isinstance(scale := encoding[name].setdefault("scale", {}), dict):
                scale.setdefault("padding", 8)
                # Rounding the padded range would show impossible values, such as an age of -10.
                scale.setdefault("nice", False)
        hints += ["Ctrl+scroll to zoom", "Shift+drag to pan"]
    color = encoding.get("color", {})
    if color.get("type") in ("nominal", "ordinal") and color.get("legend", {}) is not None:
        select = {"type": "point", "fields": [color.get("field")]}
        params.append({"name": PICKED, "select": select, "bind": "legend"})
        _fade_unpicked(spec, color)
        hints.append("Click the legend to filter")
    unit["params"] = params
    return spec, [*hints, "Double-click to reset"] if hints else []


def _under_layer(unit: Spec) -> Spec:
    """A box takes no selection, so an unseen layer does."""
    box = {key: unit.pop(key) for key in ("mark", "encoding")}
    unseen = {"mark": {"type": "point", "size": 0, "tooltip": None}, "encoding": box["encoding"]}
    unit["layer"] = [deepcopy(unseen), box]
    first: Spec = unit["layer"][0]
    return first


def _zoomable(encoding: Spec, mark: str) -> list[str]:
    channels = ("x", "y") if mark in ("point", "circle", "square") else ("x",)
    is_length = mark in ("bar", "boxplot", "rule") and "bin" not in encoding.get("x", {})
    return [
        name
        for name in channels
        if encoding.get(name, {}).get("type") in _SCALES
        and not is_length
        and "aggregate" not in encoding[name]
        and encoding[name].get("bin", "binned") == "binned"
    ]


def _fade_unpicked(spec: Spec, color: Spec) -> None:
    for unit, applied in units(spec):
        mark, encoding = unit["mark"], applied["encoding"]
        usual = 0.7 if mark_of(unit) in ("point", "circle", "square") else 1
        usual = mark.get("opacity", usual) if isinstance(mark, dict) else usual
        if usual and encoding.get("color") == color and "opacity" not in encoding:
            faded = {"condition": {"param": PICKED, "value": usual}, "value": 0.08}
            unit.setdefault("encoding", {})["opacity"] = faded
