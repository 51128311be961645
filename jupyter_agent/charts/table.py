"""The pandas half of a chart's cell. It is run here too, so what is planned is what is drawn."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .code import assign, call, chain, literal
from .fields import PERIOD_RULES, RESERVED, Column, Field, plain_text
from .recipe import ChartError, Recipe
from .roles import ADDITIVE, MAX_GROUPS, MAX_POINTS, Roles, coarsen
from .source import Source

#: A period of which the data covers less than this is called incomplete.
COMPLETE_SHARE = 0.8


@dataclass
class Table:
    name: str
    code: str = ""
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: What the chart must say of its data: each as text, and as code that stays true.
    notes: dict[str, str] = field(default_factory=dict)
    #: Periods whose totals are low only because the data starts or ends within them.
    incomplete: list[Any] = field(default_factory=list)
    #: A box plot's table holds quartiles where the rows are too many.
    is_summary: bool = False

    def note(self, text: str, code: str = "") -> None:
        self.notes[text] = code or literal(text)


def rows_name(table_name: str) -> str:
    return table_name.replace("data", "rows")


def prepare(roles: Roles, source: Source, recipe: Recipe, name: str) -> Table:
    table = Table(name)
    if recipe.note:
        table.note(plain_text(recipe.note, 200))
    start, steps = _picking(roles.fields, source)
    picked = _run(source.frame, start + "".join(steps))
    columns = {f.name: _distinct_if_text(f, picked[f.name]) for f in roles.fields}
    cleaning = _cleaning(columns.values())
    rows = _run(picked, "".join(cleaning))
    if rows.empty:
        empty = [f.words for f in roles.fields if picked[f.name].isna().all()]
        raise ChartError(
            f"{empty[0]} has no values, so there is nothing to draw. Choose another column."
            if empty
            else "No row has a finite value in every column of the chart. Use fewer columns."
        )
    if cleaning:
        columns = {name: rows[name] for name in columns}
    coarsen(roles, columns, recipe)
    shaping = _shaping(roles, rows, table)
    table.frame = _run(rows, "".join(shaping))
    finishing = _finishing(roles, table)
    table.frame = _run(table.frame, "".join(finishing))
    _check(roles, table.frame)
    _check_grouped(recipe.grouped, roles, len(picked))
    if roles.x and roles.x.period and roles.agg in ADDITIVE:
        _note_incomplete(roles.x, rows, table)

    start = source.code + start
    if cleaning:
        kept, why = rows_name(name), "missing or infinite" if len(cleaning) > 1 else "missing"
        remark = f"rows are left out for {why} values"
        total = f"len({source.code})" if source.code == recipe.data else len(picked)
        live = f'f"{{{total} - len({kept}):,}} of {{{total}:,}} {remark}"'
        table.note(f"{len(picked) - len(rows):,} of {len(picked):,} {remark}", live)
        table.code = chain(kept, start, steps + cleaning) + "\n"
        start, steps = kept, []
    elif shaping and shaping[0].startswith(".groupby") and not steps:
        start = source.code
    table.code += chain(name, start, steps + shaping + finishing)
    return table


def _run(frame: pd.DataFrame, steps: str) -> pd.DataFrame:
    result: pd.DataFrame = eval(f"frame{steps}", {"frame": frame, "np": np, "pd": pd})
    return result


def _picking(fields: list[Field], source: Source) -> tuple[str, list[str]]:
    labels = [source.frame.columns[f.position] for f in fields]
    names = [f.name for f in fields]
    if all(type(label) is str and source.names.count(label) == 1 for label in labels):
        start = f"[{literal(labels)}]"
    else:
        start, labels = f".iloc[:, {literal([f.position for f in fields])}]", []
    return start, [] if labels == names else [call(".set_axis", literal(names), axis="1")]


def _distinct_if_text(key: Field, column: Column) -> Column:
    """Each pass over text is slow, and its distinct values answer all that is asked of it."""
    is_text = key.holds == "category" and key.conversion == "{}"
    return pd.Series(column.unique(), dtype=column.dtype) if is_text else column


def _cleaning(columns: Collection[Column]) -> list[str]:
    floats = (column for column in columns if column.dtype.kind == "f")
    if any(np.isinf(column.to_numpy(float, na_value=np.nan)).any() for column in floats):
        return ['.replace([float("inf"), float("-inf")], float("nan"))', ".dropna()"]
    return [".dropna()"] if any(column.hasnans for column in columns) else []


def _shaping(roles: Roles, rows: pd.DataFrame, table: Table) -> list[str]:
    keyed = {f.name: f.key(_of_d(f)) for f in roles.fields if f.key("") != ""}
    steps = [assign(keyed)] if keyed else []
    if roles.kind in ("scatter", "box"):
        return steps + _lumping(roles, table) + _thinning(roles, rows, table)
    if not roles.agg:
        names = [key.name for key in roles.keys]
        is_small = len(rows) <= MAX_POINTS and not any(key.top for key in roles.keys)
        if is_small and not _run(rows, "".join(steps)).duplicated(names).any():
            return steps
        roles.agg = "sum"
    lumping, grouping = _lumping(roles, table), _grouping(roles, rows, roles.agg)
    if lumping and roles.agg not in ("mean", "median"):
        # Lumping the totals gives the same as lumping the rows, and is far quicker.
        again = _grouping(roles, rows, "sum" if roles.agg == "count" else roles.agg)
        return [*steps, *grouping, *_lumping(roles, table, grouped=True), *again]
    return steps + lumping + grouping


def _of_d(key: Field) -> str:
    return f"d[{literal(key.name)}]"


def _group_by(keys: list[Field], rows: pd.DataFrame) -> str:
    names = [key.name for key in keys]
    has_categorical = any(isinstance(rows[name].dtype, pd.CategoricalDtype) for name in names)
    by = literal(names if len(names) > 1 else names[0])
    return call(".groupby", by, observed="True" * has_categorical)


def _grouping(roles: Roles, rows: pd.DataFrame, agg: str) -> list[str]:
    groups, value = _group_by(roles.keys, rows), literal(roles.value_name)
    if agg == "count":
        return [groups, ".size()", f".reset_index(name={value})"]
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


def _finishing(roles: Roles, table: Table) -> list[str]:
    """Steps on the small table."""
    x, steps = roles.x, _filling(roles, table)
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


def _filling(roles: Roles, table: Table) -> list[str]:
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


def _check(roles: Roles, frame: pd.DataFrame) -> None:
    if len(frame) > MAX_POINTS:
        raise ChartError(
            f"That is {len(frame):,} points, and the limit is {MAX_POINTS:,}. "
            "Use a longer period, a lower top, or no facet."
        )
    if roles.kind == "pie" and (frame[roles.value_name] < 0).any():
        raise ChartError("A pie can't show negative values. Use kind='bar'.")


def _check_grouped(first: str, roles: Roles, groups: int) -> None:
    """What an engine has aggregated may be cut short, or wrong when it is aggregated again."""
    again = {"count": "sum", "mean": "", "median": ""}.get(first, first)
    if first and (groups > MAX_GROUPS or roles.agg not in ("", again)):
        raise ChartError(
            f"The data is already the {first} of {groups:,} groups, and can't be reduced that "
            "way. Ask for a new chart, with a longer period or fewer groups."
        )


def _note_incomplete(x: Field, rows: pd.DataFrame, table: Table) -> None:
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
