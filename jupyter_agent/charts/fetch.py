"""The cell that brings other kinds of data into pandas. Lazy frames are reduced in their engine."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from ..data.engines import column_kinds, count_rows, extremes, is_dask, is_lazy
from .code import assign, call, chain, literal
from .fields import PERIOD_RULES, round_step
from .recipe import ChartError, Recipe
from .roles import MAX_BARS, MAX_GROUPS, MAX_POINTS
from .source import Source

_TRUNCATIONS = {"second": "1s", "minute": "1m", "hour": "1h", "month": "1mo", "year": "1y"}
_TRUNCATIONS |= {"quarter": "1q", "day": "1d"}
_WORDS = {"sum": "total", "min": "lowest", "max": "highest"}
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
    def result(self) -> str:
        return "rows" if self.agg == "count" else f"{_WORDS.get(self.agg, self.agg)}_{self.value}"


def _from_engine(recipe: Recipe, frame: Any, name: str) -> Fetch:
    kinds = {column: kind for column, (_, kind) in column_kinds(frame).items()}
    source = Source(recipe.data, pd.DataFrame(columns=[*kinds]))
    given = {role: getattr(recipe, role) for role in ("x", "y", "color", "facet")}
    fields = {role: [*kinds][source.position(one)] for role, one in given.items() if one}
    if not fields.keys() & {"x", "y"}:
        raise ChartError(f"Name a column as x. There are: {', '.join(source.names[:30])}.")
    if recipe.kind in ("scatter", "box"):
        return _sampled(recipe, frame, [*dict.fromkeys(fields.values())], name)

    role = "color" if recipe.kind == "heatmap" else "y"
    value = fields.pop(role, "")
    agg = "count" if not value or recipe.kind == "histogram" else recipe.agg or "sum"
    if agg != "count" and kinds[value] != "number":
        raise ChartError(f"{value} holds no numbers. Choose another column, or use agg='count'.")
    grouping = _Grouping([*dict.fromkeys(fields.values())], value, agg)
    grouping.periods = {
        key: recipe.period or "day" for key in grouping.keys if kinds[key] == "date"
    }
    if recipe.kind == "histogram" and kinds.get(x := fields.get("x", "")) == "number":
        grouping.widths[x] = width = literal(_bin_width(frame, x))
        recipe = replace(recipe, note=f"Each bar counts the values from its label up by {width}")
    code = _cell(name, recipe.data, frame, (_in_dask if is_dask(frame) else _in_narwhals)(grouping))
    local = replace(
        recipe,
        data=name,
        kind="stacked_bar" if recipe.kind == "histogram" else recipe.kind,
        # Totals can be added up further. Means can't, which `grouped` tells.
        agg={"count": "sum", "mean": "", "median": ""}.get(agg, agg),
        grouped=agg,
        **{role: grouping.result},  # type: ignore[arg-type]
    )
    return Fetch(code, local)


def _in_narwhals(by: _Grouping) -> list[str]:
    # It has no weeks, so those are made of days afterwards.
    coarser = [
        f"nw.col({literal(key)}).dt.truncate({literal(_TRUNCATIONS.get(period, '1d'))})"
        for key, period in by.periods.items()
    ]
    coarser += [
        f"(nw.col({literal(k)}) / {w}).round(9).floor() * {w}" for k, w in by.widths.items()
    ]
    measure = "nw.len()" if by.agg == "count" else f"nw.col({literal(by.value)}).{by.agg}()"
    return [
        *[call(".with_columns", *coarser)] * bool(coarser),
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
    measure = ".size()" if by.agg == "count" else f"[{literal(by.value)}].{by.agg}()"
    return [
        *[assign(coarser)] * bool(coarser),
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


def _bin_width(frame: Any, key: str) -> float:
    low, high = extremes(frame, key)
    if not math.isfinite(high - low):
        raise ChartError(f"{key} is empty or has infinite values. Filter them out first.")
    return round_step(high - low, 2 * MAX_BARS - 2)


def _sampled(recipe: Recipe, frame: Any, columns: list[str], name: str) -> Fetch:
    rows, start = count_rows(frame), recipe.data
    if rows > MAX_POINTS:
        sampling = _SAMPLING.get(type(frame).__module__.partition(".")[0])
        if sampling is None:
            raise ChartError(f"{start} has {rows:,} rows. Take a sample of it, and draw that.")
        start += sampling.format(f"{0.9 * MAX_POINTS / rows:.2g}")
        recipe = replace(recipe, note=f"A random sample from {rows:,} rows")
    picking = f"[{literal(columns)}]" if is_dask(frame) else call(".select", *map(literal, columns))
    return Fetch(_cell(name, start, frame, [picking]), replace(recipe, data=name))
