"""Totals over time, where a period has no rows or only some of its rows."""

import math
from dataclasses import replace

import pandas as pd

from ...code.writing import literal
from .code import assign
from .fields import PERIOD_RULES, Column, Field
from .roles import ADDITIVE, MAX_POINTS, Roles
from .table import Table, run_steps, span_name

#: A period that lacks less than this share of its length counts as complete.
NEGLIGIBLE_SHARE = 0.02
SAMPLED_DATES = 200_000
#: The unit in which a period's coverage is measured. For longer periods it is the day.
_FINER_UNITS = {"minute": "s", "hour": "min", "day": "h"}


def filling_steps(roles: Roles, table: Table) -> list[str]:
    """A period with no rows has a total of 0, which a line would otherwise pass over."""
    x, others = roles.x, [key.name for key in roles.keys[1:]]
    if not (x and x.period and roles.agg in ADDITIVE) or roles.kind in ("pie", "heatmap"):
        return []
    dates, (code, start, *_) = table.frame[x.name], PERIOD_RULES[x.period]
    periods = dates if isinstance(dates.dtype, pd.PeriodDtype) else dates.dt.to_period(code)
    cells = ((periods.max() - periods.min()).n + 1) * (
        table.frame[others[0]].nunique() if others else 1
    )
    if cells == len(dates) or cells > MAX_POINTS or len(others) > 1:
        return []
    table.note(f"Each {x.period} with no rows counts as 0")
    fill = f".asfreq({literal(start)}, fill_value=0)"
    if periods is dates:
        fill = f".to_timestamp(){fill}.to_period({literal(code)})"
    index, value = literal([x.name, *others]), literal(roles.value_name)
    wide = [".unstack(fill_value=0)", fill, ".stack()"] if others else [fill]
    return [f".set_index({index})[{value}]", *wide, f".reset_index(name={value})"]


def flag_incomplete(
    key: Field, column: Column, column_code: str, table: Table
) -> tuple[str, list[str]]:
    """Flag the first or last period if the dates cover only a part of it.

    Returns a line that finds the dates' span, and the step that sets the flag. The cell works both
    out, so that the right periods are flagged when it runs on newer data.
    """
    code, _, seconds, _ = PERIOD_RULES[key.period]
    if column.dtype.kind != "M":
        column = column.drop_duplicates()
    dates = eval(key.conversion.format("column"), {"column": column, "pd": pd})
    unit, span = _FINER_UNITS.get(key.period, "D"), dates.agg(["min", "max"])
    sample = dates.iloc[:: len(dates) // SAMPLED_DATES + 1]
    gaps = sample.dt.floor(unit).drop_duplicates().sort_values().diff().dropna()
    # Dates that are as coarse as the period, such as one for each month, say nothing of this.
    if gaps.empty or gaps.median().total_seconds() > seconds / 2:
        return "", []
    if span.dt.to_period(code).nunique() == 1:
        return "", []
    # A period is incomplete if another date would have been expected in it.
    one = pd.Timedelta(1, unit)
    negligible = pd.Timedelta(seconds=seconds * NEGLIGIBLE_SHARE)
    usual = math.ceil(max(gaps.quantile(0.99, "higher"), negligible) / one)
    name = span_name(table.name)
    reach = f"({name} + pd.to_timedelta([-{usual}, {usual}], {literal(unit)}))"
    edges = replace(key, conversion="{}").key(reach)
    is_incomplete = f"d[{literal(key.name)}].isin({edges})"
    if not eval(is_incomplete, {"d": table.frame, name: span, "pd": pd}).any():
        return "", []
    step = assign({table.add_flag("incomplete"): is_incomplete})
    table.frame = run_steps(table.frame, step, **{name: span})
    spelling = "%Y-%m-%d" if unit == "D" else "%Y-%m-%d %H:%M"
    note = f"The data runs from {{}} to {{}}; incomplete {key.period}s are faint"
    live = note.format(*(f"{{{name}.iloc[{end}]:{spelling}}}" for end in (0, 1)))
    table.note(note.format(*span.dt.strftime(spelling)), f'f"{live}"')
    return f'{name} = {key.conversion.format(column_code)}.agg(["min", "max"])\n', [step]
