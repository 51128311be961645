"""Describing the figures of matplotlib, and so of seaborn and pandas, and those of Plotly."""

import base64
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...base.text import counted
from .words import MAX_LISTED, description, extent, label, listed

MAX_PANELS = 4


def describe_matplotlib(figure: Any) -> str:
    panels = [axes for axes in figure.axes if axes.has_data() and axes.get_label() != "<colorbar>"]
    title = figure.get_suptitle() or (panels[0].get_title() if len(panels) == 1 else "")
    parts = [f"{len(panels)} panels"] * (len(panels) > 1)
    for axes in panels[:MAX_PANELS]:
        parts += [f"Panel “{axes.get_title()}”"] * (len(panels) > 1 and bool(axes.get_title()))
        parts += _panel(axes)
    return description("figure", title, parts)


def is_dark_on_light(figure: Any) -> bool:
    """Whether it could be inverted. In an image, such as a photograph, lightness is the data."""
    has_image = figure.images or any(axes.images for axes in figure.axes)
    return not has_image and min(figure.get_facecolor()[:3]) > 0.8


def _panel(axes: Any) -> Iterator[str]:
    box = axes.dataLim
    for name, axis, ends in (("x", axes.xaxis, box.intervalx), ("y", axes.yaxis, box.intervaly)):
        if axes.get_frame_on():
            yield f"{name}: {axis.get_label_text()} ({_axis_range(axis, ends)})".replace("  ", " ")
    if legend := axes.get_legend():
        yield f"Series: {listed([label(text.get_text()) for text in legend.get_texts()])}"
    for bars in [c for c in axes.containers if hasattr(c, "datavalues")][:MAX_PANELS]:
        yield f"Bars: {_few(bars.datavalues)}"
    lines = [line for line in axes.get_lines() if len(line.get_xydata()) > 2]
    for line in lines[:MAX_PANELS]:
        name = "" if line.get_label().startswith("_") else f" {label(line.get_label())}"
        yield f"Line{name}: {_few(line.get_xydata()[:, 1])}"
    for points in (c for c in axes.collections if type(c).__name__ == "PathCollection"):
        yield counted(len(points.get_offsets()), "point")
    if not axes.get_frame_on():  # A pie.
        yield f"Labels: {listed([label(text.get_text()) for text in axes.texts])}"


def _axis_range(axis: Any, ends: Any) -> str:
    formatter = axis.get_major_formatter()
    if type(formatter).__name__ in ("ScalarFormatter", "LogFormatterSciNotation"):
        return extent(ends.tolist())
    if "Date" in type(formatter).__name__:
        return " to ".join(map(formatter.format_data_short, ends))
    return listed([text for tick in axis.get_ticklabels() if (text := label(tick.get_text()))])


def _few(values: Any) -> str:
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
        shown = "; ".join(f"{name} {_few(_array(trace[name]))}" for name in arrays)
        parts.append(f"Series {label(trace.get('name', ''))}".strip() + f": {shown}")
    parts += [f"{len(traces)} series in all"] * (len(traces) > MAX_PANELS)
    kinds = dict.fromkeys(trace.get("type", "scatter") for trace in traces)
    return description(f"{' and '.join(kinds)} chart".strip(), _title(layout), parts)


def _title(part: dict[str, Any]) -> str:
    title = part.get("title", "")
    return str(title.get("text", "") if isinstance(title, dict) else title)


def _array(values: Any) -> Any:
    if isinstance(values, dict):  # Plotly 6 packs numbers.
        return np.frombuffer(base64.b64decode(values["bdata"]), values["dtype"])
    return values
