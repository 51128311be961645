"""The pandas half of a chart's cell. It is run here too, so what is planned is what is drawn."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from ...base.text import counted
from ...code.writing import bracketed, call, literal
from .choices import Choices
from .coarsening import coarsen
from .code import chain
from .fields import Column, Field, plain_text
from .periods import filling_steps, flag_incomplete
from .recipe import ChartError, Recipe
from .roles import MAX_GROUPS, MAX_POINTS, REAGGREGATIONS, Roles
from .shaping import finishing_steps, shaping_steps
from .source import Source
from .table import Table, rows_name, run_steps


def prepare(
    roles: Roles, source: Source, recipe: Recipe, name: str, choices: Choices | None
) -> Table:
    table = Table(name)
    if recipe.note:
        table.note(plain_text(recipe.note, 200))
        table.is_sample = True
    start, steps = _picking(roles.fields, source)
    picked = run_steps(source.frame, start + "".join(steps))
    columns = {f.name: _distinct_if_text(f, picked[f.name]) for f in roles.fields}
    cleaning = _cleaning(columns.values())
    if cleaning == [".dropna()"] and _aggregation_skips_them(roles, columns):
        cleaning, table.skips_missing = [], True
        _note_skipped(roles, source, table)
    elif not cleaning and _would_count_empty_rows(roles, recipe):
        cleaning = [".dropna()"]
    rows = run_steps(picked, "".join(cleaning))
    if rows.empty:
        empty = [f.words for f in roles.fields if picked[f.name].isna().all()]
        raise ChartError(
            f"{empty[0]} has no values, so there is nothing to draw. Choose another column."
            if empty
            else "No row has a finite value in every column of the chart. Use fewer columns."
        )
    if cleaning:
        columns = {name: rows[name] for name in columns}
        valued = picked[roles.value.name].count() if roles.value else len(picked)
        table.lacks_rows = len(rows) < valued
    roles.has_one_each = _has_one_each(roles, rows)
    if roles.has_one_each and roles.agg == "count" and roles.value_name == "count_":
        roles.agg = ""  # The rows are counts already.
    coarsen(roles, columns, recipe)
    if choices:
        choices.apply(roles)
    shaping = shaping_steps(roles, rows, table, recipe, is_decided=bool(choices))
    if table.merge:
        _note_repeats(roles, source, rows, table, is_cleaned=bool(cleaning))
    # A period whose values are all missing is not one of 0.
    has_gaps = table.skips_missing or (
        cleaning and roles.value and picked[roles.value.name].hasnans
    )
    filling = [] if has_gaps else filling_steps(roles, table, may_fill=not choices or choices.fills)
    table.frame = run_steps(table.frame, "".join(filling))
    span_line, flagging = _flagging(roles, source, rows, table, is_cleaned=bool(cleaning))
    finishing = finishing_steps(roles, table)
    table.frame = run_steps(table.frame, "".join(finishing))
    _check(roles, table.frame)
    _check_grouped(recipe.grouped, roles, len(picked))

    start = source.code + start
    if cleaning:
        kept, why = rows_name(name), "missing or infinite" if len(cleaning) > 1 else "missing"
        remark = f"{'Groups' if recipe.grouped else 'Rows'} left out for {why} values:"
        total = f"len({source.code})"
        live = f'f"{remark} {{{total} - len({kept}):,}} of {{{total}:,}}"'
        if source.code != recipe.data:  # Its quotes can't stand in an f-string.
            live = call(f'"{remark} {{:,}} of {{:,}}".format', f"{total} - len({kept})", total)
        text = f"{remark} {len(picked) - len(rows):,} of {len(picked):,}"
        table.caution(text, f"len({kept}) < {total}", applies=len(rows) < len(picked), code=live)
        table.code = chain(kept, start, steps + cleaning) + "\n"
        start, steps = kept, []
    elif shaping and shaping[0].startswith(".groupby") and not steps:
        start = source.code
    table.code += span_line + chain(name, start, steps + shaping + filling + flagging + finishing)
    return table


def _flagging(
    roles: Roles, source: Source, rows: pd.DataFrame, table: Table, *, is_cleaned: bool
) -> tuple[str, list[str]]:
    key = next((key for key in roles.keys if key.period), None)
    if not key or not (roles.agg or table.merge):
        return "", []
    return flag_incomplete(key, rows[key.name], _column_code(key, source, table, is_cleaned), table)


def _column_code(key: Field, source: Source, table: Table, is_cleaned: bool) -> str:
    if is_cleaned:
        return f"{rows_name(table.name)}[{literal(key.name)}]"
    return source.column_code(key.position)


def _note_repeats(
    roles: Roles, source: Source, rows: pd.DataFrame, table: Table, *, is_cleaned: bool
) -> None:
    frame = rows_name(table.name) if is_cleaned else source.code
    keys = [key.key(_column_code(key, source, table, is_cleaned)) for key in roles.keys]
    if keys == [f"{frame}[{literal(key.name)}]" for key in roles.keys]:
        repeats = f"{frame}.duplicated({literal([key.name for key in roles.keys])})"
    elif keys[1:]:
        repeats = call("pd.concat", bracketed("[", keys, "]"), axis="1") + ".duplicated()"
    else:
        repeats = f"{keys[0]}.duplicated()"
    same = " and ".join(key.period or key.words for key in roles.keys)
    table.caution(
        f"Rows with the same {same} are {'summed' if table.merge == 'sum' else 'averaged'}",
        f"{repeats}.any()",
        applies=len(table.whole) < len(rows),
    )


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


def _would_count_empty_rows(roles: Roles, recipe: Recipe) -> bool:
    """Whether rows with no value, which newer data may have, would pass for rows or for days."""
    is_timed = any(key.holds == "date" for key in roles.keys) and bool(recipe.period or roles.agg)
    return bool(roles.value) and (is_timed or roles.agg == "count")


def _aggregation_skips_them(roles: Roles, columns: Mapping[str, Column]) -> bool:
    """Missing values in the measured column alone. Dropping them would copy a large frame."""
    value = roles.value
    if (
        not value
        or value.key("")
        or roles.agg in ("count", "nunique")
        or roles.kind in ("scatter", "box")
        # Rows with no value must not make a period look complete.
        or any(key.holds == "date" for key in roles.keys)
    ):
        return False
    measured = columns[value.name]
    is_large = len(measured) > MAX_POINTS and measured.notna().any()
    return is_large and not any(columns[key.name].hasnans for key in roles.keys)


def _note_skipped(roles: Roles, source: Source, table: Table) -> None:
    assert roles.value
    position, remark = roles.value.position, "Rows left out for missing values: "
    missing = f"{source.column_code(position)}.isna().sum()"
    count = source.frame.iloc[:, position].isna().sum()
    table.note(f"{remark}{count:,}", f'{literal(remark)} + format({missing}, ",")')


def _has_one_each(roles: Roles, rows: pd.DataFrame) -> bool:
    if roles.agg not in ("", "count") or not roles.value or roles.kind in ("scatter", "box"):
        return False
    keys = rows[[key.name for key in roles.keys]]
    try:
        return not (keys.iloc[:MAX_POINTS].duplicated().any() or keys.duplicated().any())
    except TypeError:  # Lists can't be hashed.
        return False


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
    again = REAGGREGATIONS.get(first, "")
    is_lumped = not again and any(key.other for key in roles.keys)
    if first and (groups > MAX_GROUPS or roles.agg not in ("", again) or is_lumped):
        raise ChartError(
            f"The data is already the {first} of {counted(groups, 'group')}, and can't be reduced "
            "that way. Ask for a new chart, with a longer period or fewer groups."
        )
