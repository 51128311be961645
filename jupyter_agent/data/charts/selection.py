"""The rows behind a selected part of a chart: how many they are, and the cell that takes them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...base.text import counted
from ...code.writing import bracketed, literal
from .code import with_imports
from .fields import RESERVED, Field
from .plan import Plan, free_name
from .recipe import ChartError

#: By field, the chosen values or the two ends of a range.
Selected = Mapping[str, Any]


def selection_code(plan: Plan, selected: Selected, variables: Mapping[str, Any]) -> str:
    name, conditions = free_name(variables, "selection"), _conditions(plan, selected)
    mask = "\n    & ".join(conditions)
    if len(conditions) > 1:
        mask = f"\n    {mask}\n"
    code = f"{name} = {plan.source.code}[{mask}]\n{name}"
    if plan.table.is_sample and not plan.recipe.note:
        code = f"# Every row in that range, and not only the sample that the chart shows.\n{code}"
    return with_imports(code, variables)


def selection_size(plan: Plan, selected: Selected, variables: Mapping[str, Any]) -> str:
    """In words. They are counted by the code that would take them."""
    data = plan.recipe.data
    mask = " & ".join(_conditions(plan, selected))
    count = int(eval(f"({mask})", {"pd": pd, data: variables[data]}).sum())
    noun = "group" if plan.recipe.grouped else "value" if plan.source.melted else "row"
    size = f"{count:,} of {counted(len(plan.source.frame), noun)} selected"
    return f"{size}, of which the chart shows a sample" if plan.table.is_sample else size


def _conditions(plan: Plan, selected: Selected) -> list[str]:
    fields = plan.roles.fields
    chosen = [_condition(plan, key, selected[key.name]) for key in fields if selected.get(key.name)]
    if not chosen:
        raise ChartError("Nothing is selected. Drag across the chart, or click its legend.")
    return [*chosen, *_only_drawn(plan, [key for key in fields if not selected.get(key.name)])]


def _only_drawn(plan: Plan, fields: list[Field]) -> Iterator[str]:
    """Conditions that leave out the rows that the chart left out."""
    for key in fields:
        code, column = (
            plan.source.column_code(key.position),
            plan.source.frame.iloc[:, key.position],
        )
        if key.top and not key.other:
            yield _condition(plan, key, plan.table.frame[key.name].tolist())
        elif column.dtype.kind == "f" and np.isinf(column.to_numpy(float, na_value=0)).any():
            yield f'{code}.abs().lt(float("inf"))'
        elif column.hasnans:
            yield f"{code}.notna()"


def _condition(plan: Plan, key: Field, chosen: list[Any]) -> str:
    column, drawn = plan.source.column_code(key.position), plan.table.frame[key.name]
    if not key.discrete:
        code = _within(plan, key, column, chosen)
        # An infinite value would be clipped into the last bin.
        return " & ".join([code, *_only_drawn(plan, [key])]) if key.is_clipped else code
    values, chosen = [*map(_unpadded, drawn.drop_duplicates().tolist())], [*map(_unpadded, chosen)]
    code = key.key(column)
    if key.period or key.other:
        code += ".astype(str)"
    if key.other and key.other in chosen:
        is_other = f"~{code}.isin({literal([value for value in values if value not in chosen])})"
        return " & ".join([is_other, *_only_drawn(plan, [key])])
    code = f"({code})" if key.bin_width else code
    return f"{code}.isin({literal([value for value in values if value in chosen])})"


def _unpadded(value: Any) -> Any:
    return (
        value[:-1]
        if isinstance(value, str) and RESERVED.fullmatch(value[:-1]) and value[-1] == " "
        else value
    )


def _within(plan: Plan, key: Field, column: str, ends: list[Any]) -> str:
    drawn = plan.table.frame[key.name]
    low, high = sorted(map(pd.Timestamp if key.holds == "date" else float, ends))
    if plan.table.is_sample:
        code = key.key(column)
        if key.holds == "number":
            digits = 5 - int(f"{high - low:e}".partition("e")[2])
            low, high = round(low, digits), round(high, digits)
    else:  # From the first to the last point, bin or period that is drawn within the range.
        if plan.roles.kind == "histogram":
            inside = drawn[(drawn + key.bin_width > low) & (drawn < high)]
        else:
            inside = drawn[drawn.between(low, high)]
        if inside.empty:
            raise ChartError("There is no data in the selected range. Select a wider one.")
        low, high = inside.min(), inside.max()
        code = f"({key.key(column)})" if key.bin_width else key.key(column)
    return code + bracketed(".between(", [_bound(low), _bound(high)], ")")


def _bound(value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        return literal(str(value).removesuffix(" 00:00:00"))
    return literal(value.item() if hasattr(value, "item") else value)
