"""What a chart's table shows, in sentences with their figures. Where it shows nothing, none."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..figures.words import label, number
from . import statistics
from .fields import PERIOD_RULES, Column, Field
from .recipe import INSIGHTS
from .roles import ADDITIVE, Roles
from .table import Table

MAX_INSIGHTS = 6
NAMED_OUTLIERS = 3


@dataclass(frozen=True)
class Insight:
    kind: str
    text: str
    #: The labels of the table's rows that it is about.
    rows: list[Any] = field(default_factory=list)


def find_insights(roles: Roles, table: Table) -> list[Insight]:
    frame = table.frame.reset_index(drop=True)
    if roles.x and table.incomplete:
        frame = frame[~frame[roles.x.name].isin(table.incomplete)]
    keys = [key.name for key in (roles.series, roles.facet) if key and key.discrete]
    groups = [*frame.groupby(keys, observed=True, sort=False)] if keys else [((), frame)]
    found = [*_shares(roles, frame)]
    for names, group in groups:
        where = f"{', '.join(map(label, names))}: " if names else ""
        for insight in _of_group(roles, table, group, len(groups)):
            found.append(Insight(insight.kind, where + insight.text, insight.rows))
    # One of each kind comes before a second of any.
    places = [[other.kind for other in found[:i]].count(one.kind) for i, one in enumerate(found)]
    order = sorted(range(len(found)), key=lambda i: (places[i], INSIGHTS.index(found[i].kind)))
    return [found[i] for i in order[:MAX_INSIGHTS]]


def _of_group(roles: Roles, table: Table, group: pd.DataFrame, tests: int) -> Iterator[Insight]:
    x = roles.x
    if table.is_summary:
        return
    if roles.kind == "histogram":
        yield from _of_bins(roles, group)
    elif roles.kind == "box":
        for _, box in group.groupby(x.name, observed=True) if x else [("", group)]:
            yield from _outliers(roles, box, statistics.outliers(_values(roles, box)))
    elif x and roles.kind == "scatter" and not x.discrete:
        yield from _of_points(roles, x, group, tests)
    elif x and roles.kind != "scatter":
        is_ordered = (x.holds != "category" or x.order) and not x.top
        if is_ordered and roles.kind not in ("pie", "heatmap"):
            rank = (lambda c: c.map(x.order.index).astype(int)) if x.order else None
            yield from _of_series(roles, x, group.sort_values(x.name, key=rank), tests)
        else:
            named = group[group[x.name] != x.other] if x.other else group
            yield from _outliers(roles, named, statistics.outliers(_values(roles, named)))


def _values(roles: Roles, frame: pd.DataFrame) -> statistics.Numbers:
    return frame[roles.value_name].to_numpy(float)


def _is_monthly(column: Column) -> bool:
    if column.dtype.kind != "M":
        return False
    is_edge = column.dt.is_month_start | column.dt.is_month_end
    return bool(is_edge.all() and column.dt.to_period("M").is_unique)


def _places(x: Field, frame: pd.DataFrame) -> statistics.Numbers:
    column = frame[x.name]
    if _is_monthly(column):
        return (12 * column.dt.year + column.dt.month).to_numpy(float)
    if column.dtype.kind == "M":
        return (column - column.min()).dt.total_seconds().to_numpy(float)
    return column.to_numpy(float) if x.holds == "number" else np.arange(len(frame), dtype=float)


def _label(x: Field, value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        if x.period:
            shown = value if x.period == "week" else value.to_period(PERIOD_RULES[x.period][0])
            return str(shown.strftime(PERIOD_RULES[x.period][3]))
        return str(value).removesuffix(" 00:00:00")
    return f"{x.words} {value:.10g}" if x.holds == "number" and not x.top else label(value)


def _of_series(roles: Roles, x: Field, series: pd.DataFrame, tests: int) -> Iterator[Insight]:
    places, y, what = _places(x, series), _values(roles, series), roles.value_title
    if len(y) < statistics.MIN_POINTS:
        return
    if not x.period and _is_monthly(series[x.name]):
        x = replace(x, period="month")

    def at(point: int) -> str:
        return _label(x, series[x.name].iloc[point])

    far = statistics.series_outliers(y)
    usual = np.delete(np.arange(len(y)), far)
    turns = [int(usual[point]) for point in statistics.turns(y[usual])]
    score = statistics.rank_score(places, y)
    if abs(score) > statistics.needed_score(tests):
        start, end = statistics.line_through(places[usual], y[usual])[[0, -1]]
        change = f" ({end / start - 1:+,.0%})" if min(start, end, y.min()) > 0 else ""
        if (end - start) * score > 0:
            course = f"the fitted line goes from {number(start)} to {number(end)}{change}"
            if min(start, end) < 0 <= y.min():  # No line fits such growth.
                course = f"it goes from {number(y[0])} to {number(y[-1])}"
            text = f"{what} {'rises' if score > 0 else 'falls'} from {at(0)} to {at(-1)}: {course}."
            yield Insight("trend", text, list(series.index[usual]))
    for point in turns:
        is_peak = y[point] == max(y[[*turns, 0, -1]]) or y[point] > np.median(y)
        shape = "peaks" if is_peak else "bottoms out"
        text = f"{what} {shape} at {number(y[point])} in {at(point)}, and then turns."
        yield Insight("turn", text, [series.index[point]])
    yield from _outliers(roles, series, far)
    if change_of_swing := statistics.volatility_change(y):
        point, before, after = change_of_swing
        text = (
            f"From about {at(point)}, {what.lower()} is {'more' if after > before else 'less'} "
            f"volatile: the typical step is {number(after)}, against {number(before)} before."
        )
        yield Insight("volatility", text, [series.index[point]])


def _of_points(roles: Roles, x: Field, points: pd.DataFrame, tests: int) -> Iterator[Insight]:
    places, y = _places(x, points), _values(roles, points)
    score, r = statistics.rank_score(places, y), statistics.pearson(places, y)
    is_related = abs(score) > statistics.needed_score(tests)
    if is_related and r * score > 0:
        text = (
            f"{roles.value_title} {'rises' if r > 0 else 'falls'} with {x.words} "
            f"(Pearson's r = {r:.2f}, {len(y):,} points)."
        )
        yield Insight("correlation", text, list(points.index))
    residuals = y - statistics.line_through(places, y) if is_related else y
    yield from _outliers(roles, points, statistics.outliers(residuals))


def _outliers(roles: Roles, frame: pd.DataFrame, far: list[int]) -> Iterator[Insight]:
    if not far:
        return
    y, keys = _values(roles, frame), [key for key in (roles.x, roles.row) if key]
    named = []
    for point in far[:NAMED_OUTLIERS]:
        place = ", ".join(_label(key, frame[key.name].iloc[point]) for key in keys)
        named.append(number(y[point]) + (f" ({place})" if place else ""))
    more = f" and {len(far) - NAMED_OUTLIERS} more" * (len(far) > NAMED_OUTLIERS)
    text = (
        f"{roles.value_title} stands out at {', '.join(named)}{more}; "
        f"the median is {number(np.median(y))}."
    )
    yield Insight("outliers", text, list(frame.index[far]))


def _of_bins(roles: Roles, bins: pd.DataFrame) -> Iterator[Insight]:
    """Bins with few rows, beyond three times the middle half's width."""
    assert roles.x
    bins, width = bins.sort_values(roles.x.name), roles.x.bin_width
    starts, counts = bins[roles.x.name].to_numpy(float), _values(roles, bins)
    low, high = starts[np.searchsorted(counts.cumsum() / counts.sum(), [0.25, 0.75])] + [0, width]
    reach = 3 * (high - low)
    far = (starts >= high + reach) | (starts + width <= low - reach)
    is_apart = far.any() and np.abs(starts[far, None] - starts[~far]).min() > reach / 3
    if is_apart and counts[far].sum() <= max(2, counts.sum() // 50) and counts.sum() >= 8:
        lie = "lies" if counts[far].sum() == 1 else "lie"
        text = (
            f"{counts[far].sum():,.0f} of {counts.sum():,.0f} values of {roles.x.words} {lie} far "
            f"out; the middle half is within {number(low)} to {number(high)}."
        )
        yield Insight("outliers", text, list(bins.index[far]))


def _shares(roles: Roles, frame: pd.DataFrame) -> Iterator[Insight]:
    is_whole = roles.agg in ADDITIVE or roles.kind in ("pie", "stacked_bar")
    if not is_whole or (frame[roles.value_name] < 0).any():
        return
    for key in (key for key in roles.keys if key.holds == "category" or key.top):
        totals = frame.groupby(key.name, observed=True)[roles.value_name].sum()
        named, whole = totals[totals.index != key.other].nlargest(2), totals.sum()
        if len(named) < 2 or not whole or (roles.agg == "count" and whole < 20):
            continue
        share = named.iloc[0] / whole
        if share >= (0.75 if len(totals) == 2 else 0.3) and named.iloc[0] >= 2 * named.iloc[1]:
            text = (
                f"{label(named.index[0])} makes up {share:.0%} of the "
                f"{roles.value_title.lower()}: {number(named.iloc[0])} of {number(whole)}."
            )
            yield Insight("share", text, list(frame.index[frame[key.name] == named.index[0]]))
