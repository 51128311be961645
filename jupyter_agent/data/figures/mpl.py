"""Describing the figures of matplotlib, and so those of seaborn and pandas."""

from collections.abc import Iterator
from typing import Any

from ...base.figure_text import MAX_PANELS, description, extent, few_values, label, listed
from ...base.text import counted


def describe_matplotlib(figure: Any) -> str:
    panels = [axes for axes in figure.axes if axes.has_data() and axes.get_label() != "<colorbar>"]
    title = figure.get_suptitle() or (panels[0].get_title() if len(panels) == 1 else "")
    parts = [f"{len(panels)} panels"] if len(panels) > 1 else []
    for axes in panels[:MAX_PANELS]:
        if len(panels) > 1 and axes.get_title():
            parts.append(f"Panel “{axes.get_title()}”")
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
        yield f"Bars: {few_values(bars.datavalues)}"
    lines = [line for line in axes.get_lines() if len(line.get_xydata()) > 2]
    for line in lines[:MAX_PANELS]:
        name = "" if line.get_label().startswith("_") else f" {label(line.get_label())}"
        yield f"Line{name}: {few_values(line.get_xydata()[:, 1])}"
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
