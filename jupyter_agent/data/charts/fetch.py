"""The cell that brings other kinds of data into pandas. Lazy frames are reduced in their engine."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from ...code.writing import call, literal
from ..lazy import column_kinds, count_rows, extremes, is_dask, is_lazy
from .coarsening import HISTOGRAM_BINS, MAX_ORDERED_BARS
from .code import assign, chain
from .fields import PERIOD_RULES
from .recipe import PERIODS, ChartError, Recipe
from .roles import AGGREGATION_WORDS, MAX_GROUPS, MAX_POINTS, REAGGREGATIONS, usual_aggregation
from .source import Source

_TRUNCATIONS = {"second": "1s", "minute": "1m", "hour": "1h", "month": "1mo", "year": "1y"}
_TRUNCATIONS |= {"quarter": "1q", "day": "1d"}
_SAMPLING = {"dask": ".sample(frac={}, random_state=0)", "pyspark": ".sample({}, seed=0)"}


@dataclass(frozen=True)
class Fetch:
    code: str
    #: The same chart, of the frame that `code` makes.
    recipe: Recipe


def fetch_for(recipe: Recipe, value: Any, name: str) -> Fetch | None:
    """None for what needs no cell, or can't be made a frame."""
    if isinstance(value, pd.DataFrame | pd.Series):
        return None
    if is_lazy(value):
        return _from_engine(recipe, value, name)
    if type(value).__module__.startswith(("polars.", "pyarrow.")) and hasattr(value, "to_pandas"):
        return Fetch(f"{name} = {recipe.data}.to_pandas()", replace(recipe, data=name))
    return None


@dataclass
class _Grouping:
    keys: list[str]
    value: str
    agg: str
    #: The keys that are cut to a period, and to bins of a width.
    periods: dict[str, str] = field(default_factory=dict)
    widths: dict[str, str] = field(default_factory=dict)

    @property
    def counts_rows(self) -> bool:
        """A count of a column leaves out its missing values, as it does in a pandas frame."""
        return self.agg == "count" and self.value in ("", *self.keys)

    @property
    def result(self) -> str:
        return (
            "rows"
            if self.agg == "count"
            else f"{AGGREGATION_WORDS.get(self.agg, self.agg)}_{self.value}"
        )


def _from_engine(recipe: Recipe, frame: Any, name: str) -> Fetch:
    if recipe.kind == "histogram":  # Its one column may be given as either, as for pandas.
        recipe = replace(recipe, x=recipe.x or recipe.y, y="")
    kinds = {column: kind for column, (_, kind) in column_kinds(frame).items()}
    source = Source(recipe.data, pd.DataFrame(columns=[*kinds]))
    given = {role: getattr(recipe, role) for role in ("x", "y", "color", "facet")}
    fields = {role: [*kinds][source.position(one)] for role, one in given.items() if one}
    instead_of_x = {"box": "y", "pie": "color"}.get(recipe.kind)
    if "x" not in fields and instead_of_x not in fields:
        raise ChartError(f"Name a column as x. There are: {', '.join(source.names[:30])}.")
    if recipe.kind in ("scatter", "box"):
        return _sampled(recipe, frame, [*dict.fromkeys(fields.values())], name)

    role = "color" if recipe.kind == "heatmap" else "y"
    value = fields.pop(role, "")
    agg = (recipe.agg or usual_aggregation([str(value)])) if value else "count"
    if agg not in ("count", "nunique") and kinds[value] != "number":
        raise ChartError(f"{value} holds no numbers. Choose another column, or use agg='count'.")
    grouping = _Grouping([*dict.fromkeys(fields.values())], value, agg)
    for key in (key for key in grouping.keys if kinds[key] == "date"):
        grouping.periods[key] = _period(recipe, agg, frame, key)
    if recipe.kind == "histogram" and kinds.get(x := fields.get("x", "")) == "number":
        grouping.widths[x] = literal(_fine_bin_width(frame, x))
    code = _cell(name, recipe.data, frame, (_in_dask if is_dask(frame) else _in_narwhals)(grouping))
    local = replace(
        recipe,
        data=name,
        agg=REAGGREGATIONS.get(agg, ""),
        grouped=agg,
        **{role: grouping.result},  # type: ignore[arg-type]
    )
    return Fetch(code, local)


def _in_narwhals(by: _Grouping) -> list[str]:
    coarser = [
        f"nw.col({literal(key)}).dt.truncate({literal(_TRUNCATIONS[period])})"
        for key, period in by.periods.items()
    ]
    coarser += [
        f"(nw.col({literal(k)}) / {w}).round(9).floor() * {w}" for k, w in by.widths.items()
    ]
    method = "n_unique" if by.agg == "nunique" else by.agg
    measure = "nw.len()" if by.counts_rows else f"nw.col({literal(by.value)}).{method}()"
    steps = [f".drop_nulls({literal(by.value)})"] if by.agg == "nunique" else []
    if coarser:
        steps.append(call(".with_columns", *coarser))
    return [
        *steps,
        call(".group_by", *map(literal, by.keys)),
        f".agg({measure}.alias({literal(by.result)}))",
        f".head({MAX_GROUPS + 1})",
    ]


def _in_dask(by: _Grouping) -> list[str]:
    coarser = {
        key: f"d[{literal(key)}].dt.to_period({literal(PERIOD_RULES[period][0])}).dt.start_time"
        for key, period in by.periods.items()
    }
    coarser |= {k: f"(d[{literal(k)}] / {w}).round(9) // 1 * {w}" for k, w in by.widths.items()}
    measure = ".size()" if by.counts_rows else f"[{literal(by.value)}].{by.agg}()"
    return [
        *([assign(coarser)] if coarser else []),
        f".groupby({literal(by.keys)}, observed=True, dropna=False){measure}",
        f".to_frame({literal(by.result)})",
        ".reset_index()",
    ]


def _cell(name: str, start: str, frame: Any, steps: list[str]) -> str:
    if is_dask(frame):
        start += steps.pop(0) if steps[0].startswith("[") else ""
        return chain(name, start, [*steps, ".compute()"])
    code = chain(name, f"nw.from_native({start})", [*steps, ".collect()", ".to_pandas()"])
    return f"import narwhals as nw\n\n{code}"


def _period(recipe: Recipe, agg: str, frame: Any, key: str) -> str:
    """Totals come by the day at most, so that it shows where a month is incomplete."""
    period = recipe.period
    if not period:
        first, last = map(pd.Timestamp, extremes(frame, key))
        most = 400 if recipe.kind in ("line", "area") else MAX_ORDERED_BARS - 2
        rules = ((name, rule[2]) for name, rule in PERIOD_RULES.items() if name != "week")
        period = next((n for n, s in rules if (last - first).total_seconds() < most * s), "year")
    if agg in REAGGREGATIONS:
        return min(period, "day", key=PERIODS.index)
    if period == "week" and not is_dask(frame):
        raise ChartError(f"This frame has no weekly {agg}. Use period='day' or 'month'.")
    return period


def _fine_bin_width(frame: Any, key: str) -> float:
    """A power of ten, so that any bins that the chart chooses are made of whole ones."""
    low, high = (math.nan if pd.isna(end) else float(end) for end in extremes(frame, key))
    if not math.isfinite(high - low):
        raise ChartError(f"{key} is empty or has infinite values. Filter them out first.")
    return float(f"1e{math.floor(math.log10((high - low) / HISTOGRAM_BINS or 1))}")


def _sampled(recipe: Recipe, frame: Any, columns: list[str], name: str) -> Fetch:
    rows, start = count_rows(frame), recipe.data
    if rows > MAX_POINTS:
        sampling = _SAMPLING.get(type(frame).__module__.partition(".")[0])
        if sampling is None:
            raise ChartError(f"{start} has {rows:,} rows. Take a sample of it, and draw that.")
        start += sampling.format(f"{0.9 * MAX_POINTS / rows:.2g}")
        recipe = replace(recipe, note="A random sample of the rows")
    picking = f"[{literal(columns)}]" if is_dask(frame) else call(".select", *map(literal, columns))
    return Fetch(_cell(name, start, frame, [picking]), replace(recipe, data=name))
