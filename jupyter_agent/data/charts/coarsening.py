"""How coarse each field must be for a chart to stay readable: periods, bins and top categories."""

import math
from collections.abc import Mapping

from .fields import PERIOD_RULES, Column, Field, are_whole, round_step
from .recipe import ChartError, Recipe
from .roles import IDENTIFIER, MAX_POINTS, Roles

MAX_LINE_POINTS = 1000
HISTOGRAM_BINS = 40
#: The most values side by side, before they are binned, resampled or cut to the top ones.
MAX_COLORS, MAX_PANELS, MAX_BARS, MAX_ORDERED_BARS = 8, 12, 20, 60
#: A finished result may have more, since merging its bars would change its figures.
MAX_RESULT_BARS = 400
#: Whole numbers within this span get a bar each, in place of bins.
MAX_COUNTED_SPAN = 12
QUANTILE_SAMPLE = 100_000


def coarsen(roles: Roles, columns: Mapping[str, Column], recipe: Recipe) -> None:
    """Set the period, bins or top categories of each key that has too many values."""
    x, groups = roles.x, 1
    if x and roles.kind == "histogram" and _is_few_whole_numbers(columns[x.name], x):
        roles.kind = "stacked_bar" if roles.color else "bar"
    kind = roles.kind
    is_yearly = recipe.period == "year" and x and x.holds == "number"
    if recipe.period and not is_yearly and not any(key.holds == "date" for key in roles.keys):
        raise ChartError(
            "period needs a column of dates. Convert it with pd.to_datetime, or leave period out."
        )
    for key in reversed(roles.keys):
        column = key.keys(columns[key.name])
        is_timed = key.holds == "date" and (key is x or not (x and x.holds == "date"))
        period = recipe.period * is_timed
        if key is x and kind == "histogram":
            _bin(key, column, may_clip=not recipe.grouped)
        elif key is x and roles.has_a_scale:
            most = MAX_POINTS if roles.has_one_each and not roles.agg else MAX_LINE_POINTS
            _along_a_scale(key, column, kind, period, min(most, MAX_POINTS // groups))
        elif kind == "scatter" and key is roles.color and _is_measure(key, column):
            continue  # A gradient.
        else:
            limit = _limit(roles, key)
            if key is x and _is_ordered_result(roles, key):
                limit = max(limit, MAX_RESULT_BARS // groups)
            top = recipe.top if key is roles.main else 0
            groups *= _side_by_side(key, column, limit, period, top)
            if key is roles.color and not recipe.top:
                key.top = min(key.top, MAX_COLORS - 1)
            if key is x and key.top and not recipe.top and kind in ("line", "area"):
                raise ChartError(
                    f"{key.words} is text of many values, so it can't be a line's x. If it holds "
                    "dates, convert it with pd.to_datetime and a format. Else use kind='bar'."
                )
            if key is roles.color and key.top >= MAX_COLORS and key is not x:
                raise ChartError(f"At most {MAX_COLORS} colours can be told apart. Lower top.")


def _limit(roles: Roles, key: Field) -> int:
    if key is roles.facet:
        return MAX_PANELS
    if key is roles.color:  # Ordered values get shades of one scale, so there may be more.
        return MAX_PANELS if key.holds == "number" or key.order else MAX_COLORS
    if key.holds == "date" or key.order or roles.kind in ("line", "area"):
        return MAX_ORDERED_BARS
    return MAX_ORDERED_BARS if key.holds == "number" or roles.kind == "heatmap" else MAX_BARS


def _is_ordered_result(roles: Roles, x: Field) -> bool:
    is_ordered = x.holds == "date" or (x.holds == "number" and not IDENTIFIER.search(x.words))
    return roles.kind == "bar" and roles.has_one_each and not roles.agg and is_ordered


def _is_few_whole_numbers(column: Column, key: Field) -> bool:
    column = key.keys(column)
    return _span(column) < MAX_COUNTED_SPAN and are_whole(column)


def _bin(key: Field, column: Column, *, may_clip: bool) -> None:
    lowest, highest = float(column.min()), float(column.max())
    low, high = _without_far_values(column) if may_clip else (lowest, highest)
    if high - low > (highest - lowest) / 2:  # The far values leave room enough for the rest.
        low, high = lowest, highest
    bins = min(HISTOGRAM_BINS, max(round(2 * len(column) ** 0.5), 8))
    width = max(round_step(high - low, bins), float(column.dtype.kind in "iu"))
    key.bin_width = width
    if low > lowest:
        key.lower = round((math.floor(round(low / width, 9)) - 1) * width, 12)
    if high < highest:
        key.upper = round((math.floor(round(high / width, 9)) + 1) * width, 12)


def _without_far_values(column: Column) -> tuple[float, float]:
    """The range of the values that lie within three widths of the middle nine tenths."""
    sample = column.iloc[:: len(column) // QUANTILE_SAMPLE + 1].astype(float)
    low, high = _middle_of(sample)
    if low == high and (others := sample[sample != low]).size:  # Mostly zeros, say.
        start, end = _middle_of(others)
        low, high = min(low, start), max(high, end)
    reach = 3 * (high - low)
    near = column[column.between(low - reach, high + reach)] if reach > 0 else column
    return float(near.min()), float(near.max())


def _middle_of(values: Column) -> tuple[float, float]:
    return values.quantile(0.05, "higher"), values.quantile(0.95, "lower")


def _is_measure(key: Field, column: Column) -> bool:
    return key.holds == "number" and _count_beyond(column, MAX_COLORS) > MAX_COLORS


def _along_a_scale(key: Field, column: Column, kind: str, period: str, limit: int) -> None:
    if kind == "scatter":
        return
    if period:
        key.period = period
    elif _count_beyond(column, limit) > limit:
        if key.holds == "date":
            key.period = _period_for(column, min(limit, 400))
        else:
            key.bin_width = round_step(_span(column), min(limit, 400) - 1)


def _side_by_side(key: Field, column: Column, limit: int, period: str, top: int) -> int:
    """Returns how many values are left, at most."""
    key.discrete = True
    if key.holds == "date":
        key.period = period or _period_for(column, limit, distinct=True)
        return limit
    if key.holds == "number" and column.dtype.kind in "iu" and column.max() > 2**53:
        key.holds, key.conversion = "category", "{}.astype(str)"  # JavaScript would round them.
    count = _count_beyond(column, max(limit, top))
    if count <= (top or limit):
        return count
    if key.holds == "number" and not top and not IDENTIFIER.search(key.words):
        key.bin_width = round_step(_span(column), min(limit, MAX_BARS) - 1)
        return limit
    key.top, key.order = top or min(limit, MAX_BARS) - 1, []
    key.other = "Other" if not column.isin(["Other"]).any() else "All the rest"
    return key.top + 1


def _count_beyond(column: Column, limit: int) -> int:
    """The number of distinct values, or any number past `limit`."""
    at_first: int = column.iloc[: 20 * MAX_LINE_POINTS].nunique()
    return at_first if at_first > limit else int(column.nunique())


def _span(column: Column) -> float:
    return float(column.max()) - float(column.min())


def _period_for(dates: Column, limit: int, *, distinct: bool = False) -> str:
    if distinct and _count_beyond(dates, limit) <= limit:
        # The longest period that keeps them apart, which has the shortest labels.
        values = dates.drop_duplicates()
        for name, (code, *_) in reversed(PERIOD_RULES.items()):
            periods = values.dt.to_period(code)
            if name != "week" and periods.is_unique and (len(values) > 1 or name == "day"):
                is_edge = values.eq(periods.dt.start_time) | values.dt.is_month_end
                if is_edge.all() or name in ("day", "minute", "second"):
                    return name
    seconds = (dates.max() - dates.min()).total_seconds()
    fitting = (name for name, rule in PERIOD_RULES.items() if seconds / rule[2] < limit - 1)
    return next(fitting, "year")
