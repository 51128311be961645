"""Comparisons and conversions of one column, which pandas and Polars spell much alike."""

from collections.abc import Callable, Mapping
from typing import Any

from ....data.values import is_a
from ..conversions import check_conversion
from ..filters import Comparison, check_comparison
from ..history import Operation
from ..report import Report
from ..tables import SAMPLE_ROWS, Table

#: Takes a table that has the column and the operation's outcome, and the column's label.
ColumnCheck = Callable[[Table, str, Report], None]

_MAPPING = ("map", "replace_strict")
_PARSING = {"to_numeric", "to_datetime", "to_timedelta", "cast", "str.to_integer", "str.strptime"}
_PARSING |= {"str.to_date", "str.to_datetime", "str.to_decimal"}
# The code looks at what was lost, or has a value in mind for it.
_LOOKING = {"isna", "isnull", "notna", "notnull", "is_null", "is_not_null", "null_count"}
_FILLING = {"fillna", "fill_null", "combine_first"}


def check_of(operation: Operation) -> ColumnCheck | None:
    """For an operation whose receiver is a column, or that converts its first argument."""
    name = operation.name
    # With `any`, the code asks whether the value is there.
    if operation.next not in ("any", "all") and (comparisons := _comparisons(operation)):

        def compare(table: Table, column: str, report: Report) -> None:
            for operator, values in comparisons:
                check_comparison(Comparison(table, column, operator, values), report)

        return compare
    if operation.next in _LOOKING:
        return None
    if name in _PARSING or (name == "astype" and hasattr(operation.argument(0), "categories")):
        return lambda table, column, report: check_conversion(table, column, name, report)
    mapping = operation.argument(0, "arg", "func", "old")
    is_mapping = isinstance(mapping, Mapping) or is_a(mapping, "pandas", "Series")
    if name in _MAPPING and is_mapping and operation.next not in _FILLING:
        return lambda table, column, report: check_conversion(table, column, name, report)
    return None


def _comparisons(operation: Operation) -> list[tuple[str, list[Any]]]:
    first = operation.argument(0, "other", "values", "pat", "pattern", "left", "lower_bound")
    match operation.name:
        case "eq" | "ne" | "lt" | "le" | "gt" | "ge" if _is_scalar(first):
            return [(operation.name, [first])]
        case "isin" | "is_in" if hasattr(first, "__len__") and len(first) <= SAMPLE_ROWS:
            return [("eq", list(first))]
        case "str.contains" | "str.startswith" | "str.starts_with" if isinstance(first, str):
            return [("contains", [first])]
        case "between" | "is_between":
            last = operation.argument(1, "right", "upper_bound")
            is_closed = operation.argument(2, "inclusive", "closed") in (None, "both", "right")
            return [("le" if is_closed else "lt", [last])]
    return []


def _is_scalar(value: object) -> bool:
    return isinstance(value, str | int) or hasattr(value, "isoweekday")
