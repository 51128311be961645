"""Frames and series that are in memory: pandas, Polars and Arrow.

Knowing a pandas column again, at a fraction of what describing it costs.

A fingerprint is taken of the very rows that a description reads. So it doesn't matter how they
were changed: through an alias, by a function, or in the array beneath the frame.
"""

import weakref
from collections.abc import Hashable
from typing import Any

from ..base.text import counted
from .columns import ArrowColumn, PandasColumn, is_sampled, positions, sample_note, summary
from .description import Description, column_parts
from .values import FEW_VALUES, few, is_a, label, more, short, type_name

MAX_REMEMBERED = 5000

# Variables are described after every step, and most columns are as they were.
_summaries: dict[Hashable, str] = {}


def fingerprint(table: Any, position: int) -> Hashable | None:
    """Equal only for columns that are described alike. None where that can't be told cheaply."""
    import pandas as pd

    try:  # These are pandas' private parts, which a release may move.
        if type(table) is pd.DataFrame:
            return _of_array(table._get_column_array(position))
        return _of_array(table._values) if type(table) is pd.Series else None
    except (AttributeError, TypeError, ValueError):
        return None


def _of_array(array: Any) -> Hashable | None:
    if is_a(array, "numpy", "ndarray"):
        content = _of_texts(array) if array.dtype.hasobject else _of_bytes(array)
    elif is_a(array, "pandas", "Categorical"):
        # Not by its dtype, which is equal to one with the categories in another order.
        names = None if is_sampled(len(array.categories)) else _of_array(array.categories._values)
        return names and ("category", array.ordered, names, _of_array(array.codes))
    elif is_a(array, "pandas.arrays", "DatetimeArray", "TimedeltaArray", "PeriodArray"):
        content = _of_bytes(array.asi8)
    elif is_a(array, "pandas.arrays", "IntegerArray", "FloatingArray", "BooleanArray"):
        content = _of_bytes(array._data), _of_bytes(array._mask)
    elif is_a(array, "pandas.arrays", "ArrowStringArray"):
        content = _Identity(array._pa_array)  # A write to the column puts another in its place.
    elif is_a(array, "pandas.arrays", "StringArray"):
        content = _of_texts(array._ndarray)
    else:
        return None
    return None if content is None else (array.dtype, len(array), content)


def _of_bytes(array: Any) -> Hashable:
    return hash(_rows_read(array).tobytes())


def _of_texts(array: Any) -> Hashable | None:
    """Other objects may change in place, or share a hash as -1 and -2 do."""
    import pandas as pd

    rows = _rows_read(array)
    return hash(tuple(rows.tolist())) if pd.api.types.infer_dtype(rows) == "string" else None


def _rows_read(array: Any) -> Any:
    return array[positions(len(array))] if is_sampled(len(array)) else array


class _Identity:
    """Stands for an object that can't change, without keeping it alive."""

    def __init__(self, value: object) -> None:
        self._id, self._value = id(value), weakref.ref(value)

    def __hash__(self) -> int:
        return self._id

    def __eq__(self, other: object) -> bool:
        value = self._value()
        return value is not None and isinstance(other, _Identity) and other._value() is value


def describe_frame(value: Any) -> Description | None:
    if is_a(value, "pandas", "DataFrame"):
        return _pandas_frame(value)
    if is_a(value, "pandas", "Series"):
        return _pandas_series(value)
    if is_a(value, "pandas", "Index"):
        start = few(value[:FEW_VALUES], len(value))
        return Description(f"{type_name(value)} of {len(value):,} {value.dtype}: {start}")
    if is_a(value, "polars", "DataFrame"):
        return _columnar(value, value.columns, value.to_series)
    if is_a(value, "pyarrow", "Table", "RecordBatch"):
        return _columnar(value, value.schema.names, value.column)
    if is_a(value, "polars", "Series"):
        return _series(type_name(value), len(value), summary(ArrowColumn(value, value.name)))
    if is_a(value, "pyarrow", "Array", "ChunkedArray"):
        return _series(type_name(value), len(value), summary(ArrowColumn(value, "")))
    return None


def _size(rows: int, columns: int) -> str:
    return f"{counted(rows, 'row')} x {counted(columns, 'column')}{sample_note(rows)}"


def _pandas_frame(frame: Any) -> Description:
    names = frame.columns.tolist()

    def say(position: int, deep: bool) -> str:
        return _pandas_summary(frame, position, names[position], deep)

    head = f"{type(frame).__name__}, {_size(*frame.shape)}"
    if not is_a(frame.index, "pandas", "RangeIndex"):
        head += f", {_index(frame.index)}"
    return Description(head, column_parts(names, say))


def _pandas_summary(table: Any, position: int, name: object, deep: bool = False) -> str:
    content = None if deep else fingerprint(table, position)
    if known := _summaries.get((str(name), content)):
        return known
    text = summary(PandasColumn(table.iloc[:, position] if table.ndim == 2 else table), deep=deep)
    if content is not None:
        if len(_summaries) >= MAX_REMEMBERED:
            _summaries.clear()
        _summaries[str(name), content] = text
    return text


def _index(index: Any) -> str:
    names = ", ".join(label(name) for name in index.names if name is not None)
    if index.dtype.kind == "M" and len(index):
        return f"index {names or index.dtype}: {short(index[0])} ... {short(index[-1])}"
    return f"index {names or index.dtype}: {few(index[:FEW_VALUES], len(index))}"


def _pandas_series(series: Any) -> Description:
    kind = "Series" if series.name is None else f"Series {label(series.name)}"
    head = _series(kind, len(series), _pandas_summary(series, 0, series.name)).head
    if is_a(series.index, "pandas", "RangeIndex") or head.endswith("***"):
        return Description(head)
    pairs = (f"{short(key)}: {short(value)}" for key, value in series.iloc[:FEW_VALUES].items())
    return Description(f"{head}; starts {', '.join(pairs)}{more(len(series))}")


def _series(kind: str, rows: int, content: str) -> Description:
    return Description(f"{kind} of {rows:,}{sample_note(rows)} {content}")


def _columnar(frame: Any, names: list[str], column_at: Any) -> Description:
    def say(position: int, deep: bool) -> str:
        return summary(ArrowColumn(column_at(position), names[position]), deep=deep)

    head = f"{type_name(frame)}, {_size(len(frame), len(names))}"
    return Description(head, column_parts(names, say))
