"""Totals over time, where a period has no rows or only some of its rows."""

import pandas as pd

from .code import literal
from .fields import PERIOD_RULES, Field
from .roles import ADDITIVE, MAX_POINTS, Roles
from .table import Table

#: A period of which the data covers less than this is called incomplete.
COMPLETE_SHARE = 0.8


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


def note_incomplete(x: Field, rows: pd.DataFrame, table: Table) -> None:
    column, (code, _, seconds, _) = rows[x.name], PERIOD_RULES[x.period]
    if column.dtype.kind != "M":
        column = column.drop_duplicates()
    dates = eval(x.conversion.format("column"), {"column": column, "pd": pd})
    first, last = dates.min(), dates.max()
    # Dates that are as coarse as the period, such as one for each month, say nothing of this.
    spacing = (last - first).total_seconds() / max(dates.iloc[:100_000].nunique() - 1, 1)
    if spacing > seconds / 4 or first.to_period(code) == last.to_period(code):
        return
    slack = max(seconds * (1 - COMPLETE_SHARE), 3 * spacing)
    gaps = {
        "starts": (first, first - first.to_period(code).start_time, table.frame[x.name].min()),
        "ends": (last, last.to_period(code).end_time - last, table.frame[x.name].max()),
    }
    for verb, (date, gap, key) in gaps.items():
        if gap.total_seconds() > slack:
            day = f"{date:%Y-%m-%d}" if seconds > 86_400 else f"{date:%Y-%m-%d %H:%M}"
            table.note(f"The data {verb} on {day}, so that {x.period} is incomplete")
            table.incomplete.append(key)
