"""What a chart's table shows, in sentences with their figures. Where it shows nothing, none."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ...base.figure_text import label, number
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
    found = [*_shares(roles, table, frame)]
    axes = [key for key in (roles.x, roles.row) if key]
    splits = [key for key in (roles.series, roles.facet) if key and key.discrete]
    compares_all = any(key.top for key in axes) and roles.kind not in ("scatter", "box")
    if table.is_summary or (compares_all and any(key.top for key in splits)):
        return found
    # The top categories stand out or don't among all of them, and not among themselves.
    rows = table.whole if compares_all else frame
    names = [key.name for key in splits]
    groups = [*rows.groupby(names, observed=True, sort=False)] if names else [((), rows)]
    for values, group in groups:
        where = f"{', '.join(map(label, values))}: " if values else ""
        if table.is_sample:
            where = f"In the sample, {where}" if where else "In the sample: "
        for insight in _of_group(roles, table, group, len(groups)):
            marked = _drawn(roles, frame, rows.loc[insight.rows]) if compares_all else insight.rows
            found.append(Insight(insight.kind, where + insight.text, marked))
    # One of each kind comes before a second of any.
    places = [[other.kind for other in found[:i]].count(one.kind) for i, one in enumerate(found)]
    order = sorted(range(len(found)), key=lambda i: (places[i], INSIGHTS.index(found[i].kind)))
    return [found[i] for i in order[:MAX_INSIGHTS]]


def _drawn(roles: Roles, frame: pd.DataFrame, groups: pd.DataFrame) -> list[Any]:
    """The labels of those rows of the chart's table that show these groups."""
    names = [key.name for key in roles.keys]
    wanted = {*groups[names].map(label).itertuples(index=False, name=None)}
    return [row[0] for row in frame[names].map(label).itertuples() if row[1:] in wanted]


def _of_group(roles: Roles, table: Table, group: pd.DataFrame, tests: int) -> Iterator[Insight]:
    x = roles.x
    if roles.kind == "histogram":
        yield from _of_bins(roles, table, group)
    elif roles.kind == "box":
        for _, box in group.groupby(x.name, observed=True) if x else [("", group)]:
            far = statistics.outliers(_values(roles, box))
            yield from _outliers(roles, box, far, "the {} values in that box")
    elif x and roles.kind == "scatter":
        if not x.discrete:
            yield from _of_points(roles, x, group, tests)
    elif x:
        complete = group[~group[table.flag]] if table.flag in group else group
        among = "all {}" if len(complete) == len(group) else "the {} complete ones"
        is_ordered = (x.holds != "category" or x.order) and not x.top
        if is_ordered and roles.kind not in ("pie", "heatmap"):
            rank = (lambda c: c.map(x.order.index).astype(int)) if x.order else None
            series = complete.sort_values(x.name, key=rank)
            yield from _of_series(roles, x, series, tests, _values(roles, group), among)
        else:
            far = statistics.outliers(_values(roles, complete))
            yield from _outliers(roles, complete, far, among)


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
    if x.holds != "number" or x.top:
        return label(value)
    # Years are written without a separator.
    text = f"{value:.15g}" if abs(value) < 10_000 else number(value, exact=True)
    return f"{x.words} from {text}" if x.bin_width else f"{x.words} {text}"


def _of_series(
    roles: Roles,
    x: Field,
    series: pd.DataFrame,
    tests: int,
    drawn: statistics.Numbers,
    among: str,
) -> Iterator[Insight]:
    """`drawn` also has the values of incomplete periods, which `series` lacks."""
    places, y, what = _places(x, series), _values(roles, series), roles.value_title
    if len(y) < statistics.MIN_POINTS:
        return
    if not x.period and _is_monthly(series[x.name]):
        x = replace(x, period="month")

    def at(point: int) -> str:
        return _label(x, series[x.name].iloc[point])

    far = statistics.series_outliers(y)
    usual = np.delete(np.arange(len(y)), far)
    score = statistics.rank_score(places, y)
    if abs(score) > statistics.needed_score(tests):
        start, end = statistics.line_through(places[usual], y[usual])[[0, -1]]
        change = f" ({end / start - 1:+,.0%})" if min(start, end, y.min()) > 0 else ""
        if (end - start) * score > 0:
            course = f"the fitted line goes from {number(start)} to {number(end)}{change}"
            if y.min() >= 0 and min(start, end) < y.min() / 2:  # No line fits such growth.
                course = f"it goes from {number(y[usual[0]])} to {number(y[usual[-1]])}"
            if far:
                course = f"outliers aside, {course}"
            direction = "rises" if score > 0 else "falls"
            text = f"{what} {direction} from {at(usual[0])} to {at(usual[-1])}: {course}."
            yield Insight("trend", text, list(series.index[usual]))
    for place, is_peak in statistics.turns(y[usual]).items():
        point = int(usual[place])
        value, when = number(y[point]), at(point)
        if y[point] == (drawn.max() if is_peak else drawn.min()):
            shape = "peaks" if is_peak else "bottoms out"
            is_day = x.holds == "date" and x.period in ("", "day")
            text = f"{what} {shape} at {value} {'on' if is_day else 'in'} {when}, and then turns."
        else:  # A spike goes further than the turn of the course does.
            shape = "rising to falling" if is_peak else "falling to rising"
            text = f"{what} turns from {shape} around {when}, where it is {value}."
        yield Insight("turn", text, [series.index[point]])
    yield from _outliers(roles, series, far, among)
    if change_of_swing := statistics.volatility_change(y):
        point, before, after = change_of_swing
        how = "more" if after > before else "less"
        text = (
            f"From about {at(point)}, {roles.value_words} is {how} "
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
    yield from _outliers(roles, points, statistics.outliers(residuals), "all {}")


def _outliers(roles: Roles, frame: pd.DataFrame, far: list[int], among: str) -> Iterator[Insight]:
    """`among` says what the median is of, with {} for how many they are."""
    if not far:
        return
    y, keys = _values(roles, frame), [key for key in (roles.x, roles.row) if key]
    named = []
    for point in far[:NAMED_OUTLIERS]:
        place = ", ".join(_label(key, frame[key.name].iloc[point]) for key in keys)
        named.append(number(y[point]) + (f" ({place})" if place else ""))
    more = f" and {len(far) - NAMED_OUTLIERS} more" if len(far) > NAMED_OUTLIERS else ""
    text = (
        f"{roles.value_title} stands out at {', '.join(named)}{more}; "
        f"the median of {among.format(f'{len(y):,}')} is {number(np.median(y))}."
    )
    yield Insight("outliers", text, list(frame.index[far]))


def _of_bins(roles: Roles, table: Table, bins: pd.DataFrame) -> Iterator[Insight]:
    """Bins with few rows, beyond three times the middle half's width."""
    assert roles.x
    bins, width = bins.sort_values(roles.x.name), roles.x.bin_width
    starts, counts = bins[roles.x.name].to_numpy(float), _values(roles, bins)
    quartiles = np.searchsorted(counts.cumsum() / counts.sum(), [0.25, 0.75])
    low, high = starts[quartiles] + [0, width]
    reach = 3 * (high - low)
    far = (starts >= high + reach) | (starts + width <= low - reach)
    is_apart = far.any() and np.abs(starts[far, None] - starts[~far]).min() > reach / 3
    if table.flag and bins[table.flag].any():
        is_open = bins[table.flag].to_numpy(bool)
        # A quartile in an open-ended bin has no known bounds.
        is_apart = not is_open[quartiles].any()
        far |= is_open
    if is_apart and counts[far].sum() <= max(2, counts.sum() // 50) and counts.sum() >= 8:
        lie = "lies" if counts[far].sum() == 1 else "lie"
        text = (
            f"{counts[far].sum():,.0f} of {counts.sum():,.0f} values of {roles.x.words} {lie} far "
            f"out; the middle half is within {number(low)} to {number(high)}."
        )
        yield Insight("outliers", text, list(bins.index[far]))


def _shares(roles: Roles, table: Table, frame: pd.DataFrame) -> Iterator[Insight]:
    """Of every group's total, with incomplete periods and those that the chart leaves out."""
    is_additive = roles.agg in ADDITIVE or roles.kind in ("pie", "stacked_bar")
    if not is_additive or (table.whole[roles.value_name] < 0).any():
        return
    for key in (key for key in roles.keys if key.holds == "category" or key.top):
        totals = table.whole.groupby(key.name, observed=True)[roles.value_name].sum()
        largest, whole = totals.nlargest(2), totals.sum()
        if len(largest) < 2 or not whole or (roles.agg == "count" and whole < 20):
            continue
        name, part = largest.index[0], largest.iloc[0]
        if part / whole >= (0.75 if len(totals) == 2 else 0.3) and part >= 2 * largest.iloc[1]:
            rows = frame.index[frame[key.name].astype(str) == str(name)]
            text = f"{label(name)} makes up {_share_of(roles, table, part, whole)}."
            yield Insight("share", text, list(rows))
        if 0 < key.top < len(totals) and not key.other:
            share = _share_of(roles, table, totals.nlargest(key.top).sum(), whole)
            yield Insight("share", f"The top {key.top} of {len(totals):,} hold {share}.")


def _share_of(roles: Roles, table: Table, part: float, whole: float) -> str:
    share = part / whole
    percent = f"{share:.0%}"
    if percent in ("0%", "100%") and 0 < share < 1:
        percent = "under 1%" if share < 0.5 else "over 99%"
    what = roles.value_words if roles.value else "rows"
    remark = ", without the rows that were left out" if table.lacks_rows else ""
    return f"{percent} of the {what}{remark}: {number(part)} of {number(whole)}"
