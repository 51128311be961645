"""Which field does what in a chart, and how coarse each must be to stay readable."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from .fields import PERIOD_RULES, Column, Field, capitalised, read_field, round_step
from .recipe import ChartError, Recipe
from .source import Source

#: Altair refuses a larger table.
MAX_POINTS = 5000
MAX_LINE_POINTS = 1000
#: The most that are fetched from an engine.
MAX_GROUPS = 200_000
HISTOGRAM_BINS = 40
#: The most values side by side, before they are binned, resampled or cut to the top ones.
MAX_COLORS, MAX_PANELS, MAX_BARS, MAX_ORDERED_BARS = 8, 12, 20, 60

ADDITIVE = ("sum", "count")
#: How the results of groups combine into that of a larger group. The others don't.
REAGGREGATIONS = {"sum": "sum", "count": "sum", "min": "min", "max": "max"}
_COUNTS = ("count", "nunique")
AGGREGATION_WORDS = {"sum": "total", "min": "lowest", "max": "highest", "nunique": "distinct"}
_IDENTIFIER = re.compile(r"(?i:(^| )(id|code|zip|key|no)$)|[a-z]I[dD]$")


@dataclass
class Roles:
    kind: str
    #: What `value` is grouped by. A scatter plot's points aren't grouped, but are placed by it.
    x: Field | None
    #: What is measured. None counts rows.
    value: Field | None
    color: Field | None = None
    facet: Field | None = None
    #: A heatmap's second axis.
    row: Field | None = None
    #: "" where the rows are drawn as they are.
    agg: str = ""
    #: No two rows have the same keys, as in a series of prices or a finished result.
    has_one_each: bool = False

    @property
    def keys(self) -> list[Field]:
        """Each once, though it may have two roles."""
        return [*{f.name: f for f in (self.x, self.row, self.color, self.facet) if f}.values()]

    @property
    def fields(self) -> list[Field]:
        return self.keys + ([self.value] if self.value and self.value not in self.keys else [])

    @property
    def value_name(self) -> str:
        if self.value and self.agg != "count":
            return self.value.name
        names = [field.name for field in self.fields]
        return next(name for n in range(6) if (name := "count" + "_" * n) not in names)

    @property
    def value_title(self) -> str:
        if self.value is None or self.agg == "count":
            return "Count"
        word = AGGREGATION_WORDS.get(self.agg, self.agg)
        if not word or self.value.words.lower().startswith(word):
            return self.value.title
        return replace(self.value, words=capitalised(f"{word} {self.value.words}")).title

    @property
    def is_ranked(self) -> bool:
        """Whether the table is sorted from the largest value down, for the x axis to follow."""
        x = self.x
        if x is None or self.kind not in ("bar", "stacked_bar", "pie"):
            return False
        return x.top > 0 or (x.holds == "category" and not x.order and len(self.keys) == 1)

    @property
    def series(self) -> Field | None:
        """The colour, where it tells apart more than the x axis does."""
        return self.color if self.color is not self.x else None


def assign_roles(recipe: Recipe, source: Source) -> Roles:
    known: dict[int, Field] = {}

    def field(name: str) -> Field | None:
        if not name:
            return None
        position = source.position(name)
        if position not in known:
            column, taken = source.frame.iloc[:, position], [f.name for f in known.values()]
            known[position] = read_field(position, source.names[position], column, taken)
        return known[position]

    counts = recipe.y.lower() == "count" and recipe.y not in source.names
    # A histogram's y is used only where an engine has counted the rows already.
    counts |= recipe.kind == "histogram" and not recipe.grouped
    x, y = field(recipe.x), None if counts else field(recipe.y)
    color, facet = field(recipe.color), field(recipe.facet)
    roles = Roles(recipe.kind, x, y, color, facet, agg=recipe.agg)
    if roles.kind == "heatmap":
        roles.row, roles.value, roles.color = y, color, None
        if _only_first_is_number(y, color):  # As it is after a switch from another kind.
            roles.row, roles.value = color, y
    elif roles.kind == "histogram" and x and x.holds != "number":
        roles.kind = "stacked_bar" if color else "bar"
    elif roles.kind == "box" and not (x and y):
        roles.x, roles.value = color, x or y
    elif _is_sideways(roles, source):
        roles.x, roles.value = y, x  # Whoever asked had horizontal bars in mind.
    if roles.kind == "pie":
        roles.facet, roles.color = facet or roles.series, roles.x
    if roles.kind in ("scatter", "box"):
        roles.agg = ""
    elif roles.value is None:
        roles.agg = "count"
    value = roles.value
    if value and roles.agg not in _COUNTS and value not in roles.keys and _is_flag(value, source):
        value.holds, value.conversion = "number", "{}.astype(int)"  # Its mean is a rate.
    _check(roles)
    return roles


def _is_flag(field: Field, source: Source) -> bool:
    return bool(source.frame.dtypes.iloc[field.position].kind == "b")


def _is_sideways(roles: Roles, source: Source) -> bool:
    x, y = roles.x, roles.value
    if not (x and y and _only_first_is_number(x, y)) or roles.agg in _COUNTS:
        return False
    return not (_is_flag(y, source) or _IDENTIFIER.search(x.words) or "year" in x.words.lower())


def _only_first_is_number(first: Field | None, second: Field | None) -> bool:
    return bool(first and second and first.holds == "number" != second.holds)


def _check(roles: Roles) -> None:
    value = roles.value
    if (roles.kind == "heatmap" and not roles.row) or (roles.kind == "scatter" and not value):
        raise ChartError(f"A {roles.kind} needs both x and y.")
    if value and roles.agg != "count":
        if value.holds != "number" and roles.agg != "nunique":
            raise ChartError(
                f"{value.words} holds no numbers, so it can't be measured. Choose a column of "
                "numbers, convert this one with pd.to_numeric, or use agg='count'."
            )
        if value in roles.keys and roles.kind != "scatter":
            raise ChartError(
                f"{value.words} can't be both grouped by and measured. Use two columns."
            )
    if roles.kind in ("pie", "stacked_bar") and roles.agg not in ("", *ADDITIVE):
        raise ChartError(f"With agg={roles.agg!r}, groups don't add up to a whole. Use kind='bar'.")


def coarsen(roles: Roles, columns: Mapping[str, Column], recipe: Recipe) -> None:
    """Set the period, bins or top categories of each key that has too many values."""
    kind, x, groups = roles.kind, roles.x, 1
    is_yearly = recipe.period == "year" and x and x.holds == "number"
    if recipe.period and not is_yearly and not any(key.holds == "date" for key in roles.keys):
        raise ChartError(
            "period needs a column of dates. Convert it with pd.to_datetime, or leave period out."
        )
    on_a_scale = x and x.holds != "category" and kind in ("line", "area", "scatter", "histogram")
    for key in reversed(roles.keys):
        column = key.keys(columns[key.name])
        is_timed = key.holds == "date" and (key is x or not (x and x.holds == "date"))
        period = recipe.period * is_timed
        if key is x and on_a_scale:
            most = MAX_POINTS if roles.has_one_each and not roles.agg else MAX_LINE_POINTS
            _along_a_scale(key, column, kind, period, min(most, MAX_POINTS // groups))
        elif kind == "scatter" and key is roles.color and _is_measure(key, column):
            continue  # A gradient.
        else:
            limit = _limit(roles, key)
            is_main = key is (roles.color if on_a_scale else x)
            groups *= _side_by_side(key, column, limit, period, recipe.top * is_main)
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


def _is_measure(key: Field, column: Column) -> bool:
    return key.holds == "number" and _count_beyond(column, MAX_COLORS) > MAX_COLORS


def _along_a_scale(key: Field, column: Column, kind: str, period: str, limit: int) -> None:
    if kind == "histogram":
        bins = min(HISTOGRAM_BINS, max(round(2 * len(column) ** 0.5), 8))
        key.bin_width = max(round_step(_span(column), bins), float(column.dtype.kind in "iu"))
    elif kind == "scatter":
        return
    elif period:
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
    if key.holds == "number" and not top and not _IDENTIFIER.search(key.words):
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
