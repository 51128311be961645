"""The cell that makes a DataFrame of the rows behind a selected part of a chart."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from .code import bracketed, literal, with_imports
from .fields import RESERVED, Field
from .plan import Plan, free_name
from .recipe import ChartError


def selection_code(plan: Plan, selected: Mapping[str, Any], variables: Mapping[str, Any]) -> str:
    """`selected` has, by field, the chosen values or the two ends of a range."""
    conditions = [
        _condition(plan, key, selected[key.name])
        for key in plan.roles.fields
        if selected.get(key.name)
    ]
    if not conditions:
        raise ChartError("Nothing is selected. Drag across the chart, or click its legend.")
    name, joined = free_name(variables, "selection"), "\n    & ".join(conditions)
    mask = f"\n    {joined}\n" if len(conditions) > 1 else joined
    return with_imports(f"{name} = {plan.source.code}[{mask}]\n{name}", variables)


def _condition(plan: Plan, key: Field, chosen: list[Any]) -> str:
    column, drawn = plan.source.column_code(key.position), plan.table.frame[key.name]
    if not key.discrete:
        return _within(plan, key, column, chosen)
    values, chosen = [*map(_unpadded, drawn.drop_duplicates().tolist())], [*map(_unpadded, chosen)]
    code = key.key(column)
    if key.period or key.top:
        code += ".astype(str)"
    if key.other in chosen and key.top:
        return (
            f"({column}.notna() & ~{code}.isin({literal([v for v in values if v not in chosen])}))"
        )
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
    if plan.roles.kind == "scatter":  # It may show only a sample.
        code = key.key(column)
        if key.holds == "number":
            digits = 3 - int(f"{high - low:e}".partition("e")[2])
            low, high = round(low, digits), round(high, digits)
    else:  # Whole bins and periods, as they are drawn.
        reach = key.bin_width if plan.roles.kind == "histogram" else 0
        inside = drawn[(drawn > low - reach if reach else drawn >= low) & (drawn <= high)]
        if inside.empty:
            raise ChartError("There is no data in the selected range. Select a wider one.")
        low, high = inside.min(), inside.max()
        code = f"({key.key(column)})" if key.bin_width else key.key(column)
    return code + bracketed(".between(", [_bound(low), _bound(high)], ")")


def _bound(value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        return literal(str(value).removesuffix(" 00:00:00"))
    return literal(value.item() if hasattr(value, "item") else value)
