"""Totals over time, where a period has no rows or only some of its rows."""

import math
from dataclasses import replace

import pandas as pd

from ...code.writing import call, literal
from .code import assign, chain
from .fields import PERIOD_RULES, Column, Field
from .roles import ADDITIVE, MAX_POINTS, Roles
from .table import Table, gap_name, run_steps, span_name

#: A period that lacks less than this share of its length counts as complete.
NEGLIGIBLE_SHARE = 0.02
#: The unit in which a period's coverage is measured. For longer periods it is the day.
_FINER_UNITS = {"minute": "s", "hour": "min", "day": "h"}


def filling_steps(roles: Roles, table: Table, *, may_fill: bool) -> list[str]:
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
    if not may_fill:
        table.note(f"Each {x.period} with no rows is left out")
        return []
    table.note(f"Each {x.period} with no rows counts as 0")
    table.fills = True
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

    Returns the lines that find the dates and their usual gap, and the step that sets the flag. The
    cell has them even if no period is incomplete yet, to flag the right ones in newer data.
    """
    seconds, unit = PERIOD_RULES[key.period][2], _FINER_UNITS.get(key.period, "D")
    span, gap = span_name(table.name), gap_name(table.name)
    least = math.ceil(pd.Timedelta(seconds=seconds * NEGLIGIBLE_SHARE) / pd.Timedelta(1, unit))
    distinct = [f".dt.floor({literal(unit)})", ".drop_duplicates()", ".sort_values()"]
    shortest = f"pd.Timedelta({least}, {literal(unit)})"
    clipping = f".clip(lower={shortest})" if least > 1 else ""
    usual = f'{span}.diff().fillna({shortest}){clipping}.quantile(0.99, "higher")'
    if column.dtype.kind != "M":
        column = column.drop_duplicates()
    dates = eval(key.conversion.format("column") + "".join(distinct), {"column": column, "pd": pd})
    # Dates that are as coarse as the period, such as one for each month, say nothing of this.
    if len(dates) < 2 or dates.diff().median().total_seconds() > seconds / 2:
        return "", []
    # A period is incomplete if another date would have been expected in it.
    reach = f'({span}.agg(["min", "max"]) + pd.to_timedelta([-{gap}, {gap}]))'
    edges = replace(key, conversion="{}").key(reach)
    step = assign({table.add_flag("incomplete"): call(f"d[{literal(key.name)}].isin", edges)})
    variables = {span: dates, gap: eval(usual, {span: dates, "pd": pd})}
    table.frame = run_steps(table.frame, step, **variables)
    spelling = "%Y-%m-%d" if unit == "D" else "%Y-%m-%d %H:%M"
    note = f"The data runs from {{}} to {{}}; incomplete {key.period}s are faint"
    live = note.format(*(f"{{{span}.{end}():{spelling}}}" for end in ("min", "max")))
    table.caution(
        note.format(*dates.agg(["min", "max"]).dt.strftime(spelling)),
        f"{table.name}[{literal(table.flag)}].any()",
        applies=bool(table.frame[table.flag].any()),
        code=f'f"{live}"',
    )
    return f"{chain(span, key.conversion.format(column_code), distinct)}\n{gap} = {usual}\n", [step]
