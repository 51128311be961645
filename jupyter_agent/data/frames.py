"""Frames and series that are in memory: pandas, Polars and Arrow."""

from collections.abc import Hashable
from typing import Any

from ..phrases import counted
from .columns import ArrowColumn, PandasColumn, summary
from .description import Description, column_parts
from .fingerprints import fingerprint
from .sampling import sample_note
from .values import FEW_VALUES, few, is_a, label, more, short, type_name

MAX_REMEMBERED = 5000

# Variables are described after every step, and most columns are as they were.
_summaries: dict[Hashable, str] = {}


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
