"""Layers that point out an insight on its chart."""

from ...code.writing import call, literal
from .code import assign
from .drawing import Drawing
from .fields import Column, Field
from .insights import Insight

#: Stands out from the series' colours, and on light and dark pages.
ACCENT = '"#E4007C"'
MAX_MARKED_POINTS = 20

_LINES = ("trend", "correlation")
_LABELS = {
    "turn": "Turning point",
    "outliers": "Outlier",
    "share": "Largest share",
    "volatility": "Volatility changes",
}


def can_mark(drawing: Drawing, insight: Insight) -> bool:
    """Not where a point's place depends on others, or it would be drawn in every panel."""
    roles = drawing.roles
    is_stacked = roles.series and roles.stacks
    is_legible = insight.kind in _LINES or 0 < len(insight.rows) <= MAX_MARKED_POINTS
    return bool(roles.x and is_legible) and not (roles.facet or is_stacked or roles.kind == "pie")


def mark_layers(drawing: Drawing, insight: Insight) -> list[str]:
    x, rows = drawing.roles.x, _rows_code(drawing, insight)
    assert x
    place = call(".encode", **drawing.position(as_layer=True))
    if insight.kind in _LINES:
        return [_fitted(drawing, x, rows) + f".mark_line(color={ACCENT}, strokeDash=[6, 4]){place}"]
    outline = "mark_bar(filled=False," if drawing.roles.kind == "bar" else "mark_point(size=160,"
    ring = f"alt.Chart({rows}).{outline} color={ACCENT}, strokeWidth=2){place}"
    gap = 48 if drawing.has_value_labels else 12
    beside = f'dx={gap}, align="left"' if drawing.is_sideways else f"dy={-12 - gap // 3}"
    label = f".mark_text(text={literal(_LABELS[insight.kind])}, color={ACCENT}, {beside})"
    return [ring, f"alt.Chart({rows}){label}{place}"] if len(insight.rows) <= 3 else [ring]


def _fitted(drawing: Drawing, x: Field, rows: str) -> str:
    y = drawing.roles.value_name
    if x.holds == "number":
        return f"alt.Chart({rows})" + call(".transform_regression", literal(x.name), literal(y))
    if x.order:
        rows += call(
            ".sort_values", literal(x.name), key=f"lambda s: s.map({literal(x.order)}.index)"
        )
    # Vega-Lite would fit a line to dates before it has read them.
    places = "range(len(d))" if x.discrete else f'd[{literal(x.name)}].astype("int64")'
    fit = call("np.polyval", f"np.polyfit({places}, d[{literal(y)}], 1)", places)
    return call("alt.Chart", rows + assign({y: fit}))


def _rows_code(drawing: Drawing, insight: Insight) -> str:
    """The insight's rows by their values, so that new data can't move a mark to another point."""
    roles, name = drawing.roles, drawing.table.name
    frame = drawing.table.frame.reset_index(drop=True)
    chosen, conditions = frame.loc[insight.rows], []
    series = roles.series
    if series and series.discrete and chosen[series.name].nunique() == 1:
        conditions.append(_is_in(name, chosen[series.name]))
        frame = frame[frame[series.name].isin(chosen[series.name])]
    assert roles.x
    key = roles.value_name if roles.kind in ("scatter", "box", "heatmap") else roles.x.name
    others = frame.drop(chosen.index)
    if insight.kind not in _LINES:
        conditions.append(_is_in(name, chosen[key]))
    elif len(others):
        conditions.append("~" + _is_in(name, others[key]))
    return f"{name}[{' & '.join(conditions)}]" if conditions else name


def _is_in(frame: str, values: Column) -> str:
    values = values.drop_duplicates()
    if values.dtype.kind == "M":
        listed = call("pd.to_datetime", literal(values.astype(str).tolist()))
    else:
        listed = literal(values.tolist())
    return f"{frame}[{literal(values.name)}].isin({listed})"
