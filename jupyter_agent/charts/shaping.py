"""The steps from clean rows to a chart's table: grouping, lumping, sampling and sorting."""

import pandas as pd

from .code import assign, call, literal
from .fields import RESERVED, Field
from .recipe import ChartError, Recipe
from .roles import MAX_POINTS, REAGGREGATIONS, Roles
from .table import Table, run_steps


def shaping_steps(roles: Roles, rows: pd.DataFrame, table: Table, recipe: Recipe) -> list[str]:
    keyed = {f.name: f.key(_of_d(f)) for f in roles.fields if f.key("") != ""}
    steps = [assign(keyed)] if keyed else []
    if roles.kind in ("scatter", "box"):
        return steps + _lumping(roles, table) + _thinning(roles, rows, table)
    if not roles.agg:
        names = [key.name for key in roles.keys]
        is_small = len(rows) <= MAX_POINTS and not any(key.top for key in roles.keys)
        if is_small and not run_steps(rows, "".join(steps)).duplicated(names).any():
            return steps
        # Prices and rates come one to a key, and must not be added up just to fit the chart.
        adds_up = recipe.period or roles.kind in ("pie", "stacked_bar") or not roles.has_one_each
        roles.agg = "sum" if adds_up else "mean"
    lumping, grouping = (
        _lumping(roles, table),
        _grouping(roles, rows, roles.agg, table.skips_missing),
    )
    if lumping and roles.agg in REAGGREGATIONS:
        # Lumping the totals gives the same as lumping the rows, and is far quicker.
        again = _grouping(roles, rows, REAGGREGATIONS[roles.agg])
        return [*steps, *grouping, *_lumping(roles, table, grouped=True), *again]
    return steps + lumping + grouping


def _of_d(key: Field) -> str:
    return f"d[{literal(key.name)}]"


def _group_by(keys: list[Field], rows: pd.DataFrame) -> str:
    names = [key.name for key in keys]
    has_categorical = any(isinstance(rows[name].dtype, pd.CategoricalDtype) for name in names)
    by = literal(names if len(names) > 1 else names[0])
    return call(".groupby", by, observed="True" * has_categorical)


def _grouping(roles: Roles, rows: pd.DataFrame, agg: str, skips_missing: bool = False) -> list[str]:
    groups, value = _group_by(roles.keys, rows), literal(roles.value_name)
    if agg == "count":
        return [groups, ".size()", f".reset_index(name={value})"]
    if skips_missing:  # A group with no values at all has no total, and not one of 0.
        measure = ".sum(min_count=1)" if agg == "sum" else f".{agg}()"
        return [f"{groups}[{value}]", measure, ".dropna()", ".reset_index()"]
    return [f"{groups}[{value}]", f".{agg}()", ".reset_index()"]


def _lumping(roles: Roles, table: Table, *, grouped: bool = False) -> list[str]:
    lumped = {}
    for key in (key for key in roles.keys if key.top):
        column = _of_d(key)
        if roles.agg in ("", "count") and not grouped:
            by, ranking = "the most rows", f"{column}.value_counts()"
        else:
            by = f"the largest {roles.value_title.lower()}"
            agg = "sum" if roles.agg == "count" else roles.agg
            values = f"d.groupby({literal(key.name)}, observed=True)[{literal(roles.value_name)}]"
            ranking = f"{values}.{agg}(){'.abs()' * (roles.agg == 'sum')}"
        is_top = f"{column}.isin({ranking}.nlargest({key.top}).index)"
        lumped[key.name] = call(f"{column}.astype(str).where", is_top, literal(key.other))
        if not grouped:
            table.note(f"{key.title}: the {key.top} with {by}; the rest are in “{key.other}”")
    return [assign(lumped)] if lumped else []


def _thinning(roles: Roles, rows: pd.DataFrame, table: Table) -> list[str]:
    if len(rows) <= MAX_POINTS:
        return []
    if roles.kind == "scatter":
        table.note(f"A random sample of {MAX_POINTS:,} rows")
        # A plain seed would shuffle every row.
        return [f".sample({MAX_POINTS}, random_state=np.random.default_rng(0))"]
    table.is_summary = True
    table.note("Whiskers reach the lowest and the highest value")
    value = f"[{literal(roles.value_name)}]"
    if not roles.keys:
        return [f"[{value}]", ".describe()", ".T"]
    if {key.name for key in roles.keys} & {"count", "mean", "std", "min", "max"}:
        raise ChartError(
            "A box plot can't be grouped by a column with a statistic's name. Rename it."
        )
    return [_group_by(roles.keys, rows) + value, ".describe()", ".reset_index()"]


def finishing_steps(roles: Roles, table: Table) -> list[str]:
    """Steps on the small table."""
    x, steps = roles.x, []
    labelled = [key.name for key in roles.keys if key.period and key.discrete]
    if labelled:
        steps.append(assign({name: f"d[{literal(name)}].astype(str)" for name in labelled}))
    for key in (key for key in roles.keys if key.holds == "category"):
        values = table.frame[key.name].unique()
        if risky := [v for v in values if isinstance(v, str) and RESERVED.fullmatch(v)]:
            padded = f".astype(str).replace({literal(risky)}, {literal([f'{v} ' for v in risky])})"
            steps.append(assign({key.name: _of_d(key) + padded}))
    if x and roles.kind == "histogram":
        end = f"{_of_d(x)} + {literal(x.bin_width)}"
        steps.append(assign({f"{x.name}_end": end if x.bin_width >= 1 else f"({end}).round(12)"}))
    if roles.kind == "pie" and not roles.facet and "share" not in table.frame:
        value = f"d[{literal(roles.value_name)}]"
        steps.append(assign({"share": f"{value} / {value}.sum()"}))
    if roles.is_ranked:
        steps.append(call(".sort_values", literal(roles.value_name), ascending="False"))
    if x and x.top and roles.is_ranked:
        is_other = f"lambda s: s == {literal(x.other)}"
        steps.append(call(".sort_values", literal(x.name), key=is_other, kind='"stable"'))
    return steps
