"""Describing data that is in memory: frames and series (pandas, Polars, Arrow), and arrays.

Variables are described after every step, so a pandas column's summary is cached by a fingerprint,
which costs far less. The fingerprint covers exactly the rows that a summary reads. So it notices
any change: through an alias, by a function, or in the array beneath the frame.
"""

import weakref
from collections.abc import Hashable
from functools import partial
from typing import Any

from ..base.text import counted
from .columns import ArrowColumn, PandasColumn, is_sampled, positions, sample_note, summary
from .description import Description, Part, column_parts
from .lazy import DASK_ADVICE
from .values import FEW_VALUES, few, is_a, label, listed, more, short, type_name

MAX_REMEMBERED = 5000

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

    def summarise(position: int, deep: bool) -> str:
        return _pandas_summary(frame, position, names[position], deep)

    head = f"{type(frame).__name__}, {_size(*frame.shape)}"
    if not is_a(frame.index, "pandas", "RangeIndex"):
        head += f", {_index(frame.index)}"
    return Description(head, column_parts(names, summarise))


def _pandas_summary(table: Any, position: int, name: object, deep: bool = False) -> str:
    content = None if deep else _fingerprint(table, position)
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
    def summarise(position: int, deep: bool) -> str:
        return summary(ArrowColumn(column_at(position), names[position]), deep=deep)

    head = f"{type_name(frame)}, {_size(len(frame), len(names))}"
    return Description(head, column_parts(names, summarise))


def describe_array(value: Any) -> Description | None:
    if is_a(value, "numpy", "ndarray"):
        return Description(f"{type(value).__name__} {value.shape} {_array_content(value)}")
    if is_a(value, "scipy.sparse", "sparray", "spmatrix"):
        return Description(f"{type_name(value)} {value.shape} {value.dtype}, sparse")
    if is_a(value, "xarray", "Dataset"):
        return _xarray(value, "", value.variables)
    if is_a(value, "xarray", "DataArray"):
        coordinates = {name: c.variable for name, c in value.coords.items()}
        name = "" if value.name is None else f" {label(value.name)}"
        return _xarray(value, f"{name} {_xarray_variable(value.variable)}", coordinates)
    return None


def _array_content(array: Any) -> str:
    import numpy as np

    dtype = str(array.dtype)[:600]
    if isinstance(array, np.memmap):
        return f"{dtype}, on disk"
    if array.dtype.names or not array.size:
        return dtype
    plain = np.asarray(array)
    read = positions(array.size) if is_sampled(array.size) else slice(None)
    if array.dtype.kind not in "iufmM":
        return f"{dtype}: {few(plain.flat, array.size)}"
    values = plain.flat[read]
    missing = np.isnan(values)
    if (mask := np.ma.getmask(array)) is not np.ma.nomask:
        missing |= np.asarray(mask).flat[read]
    present = values[~missing]
    facts = [f"{missing.sum():,} missing"] if missing.any() else []
    if len(present) > FEW_VALUES:
        facts.insert(0, f"{short(present.min())} to {short(present.max())}")
    elif len(present):
        facts.insert(0, few(present, len(present)))
    return f"{dtype}: {'; '.join(facts)}{sample_note(array.size)}"


def _xarray(value: Any, own: str, variables: Any) -> Description:
    def summarise(name: Any, deep: bool) -> str:
        role = "coordinate " if name in value.coords else ""
        return f"{role}{_xarray_variable(variables[name])}"

    sizes = listed([f"{name}: {size:,}" for name, size in value.sizes.items()])
    parts: dict[str, Part] = {label(name): partial(summarise, name) for name in variables}
    arrays = [*variables.values(), *([value.variable] if own else [])]
    advice = DASK_ADVICE if any(variable.chunks for variable in arrays) else ""
    return Description(f"{type_name(value)}{own}, sizes ({sizes})", parts, advice)


def _xarray_variable(variable: Any) -> str:
    # Its public attributes would read a file or compute, and xarray has no public test for that.
    is_loaded = getattr(variable, "_in_memory", False)
    content = _array_content(variable.values) if is_loaded else f"{variable.dtype}, lazy"
    units = f"; in {short(variable.attrs['units'])}" if "units" in variable.attrs else ""
    return f"({', '.join(map(str, variable.dims))}) {content}{units}"


def _fingerprint(table: Any, position: int) -> Hashable | None:
    """Equal only for columns that are described alike. None if there is no cheap way to know."""
    import pandas as pd

    try:  # These are pandas' private parts, which a release may move.
        if type(table) is pd.DataFrame:
            return _array_fingerprint(table._get_column_array(position))
        return _array_fingerprint(table._values) if type(table) is pd.Series else None
    except (AttributeError, TypeError, ValueError):
        return None


def _array_fingerprint(array: Any) -> Hashable | None:
    if is_a(array, "numpy", "ndarray"):
        content = _hash_texts(array) if array.dtype.hasobject else _hash_bytes(array)
    elif is_a(array, "pandas", "Categorical"):
        # Not by its dtype, which is equal to one with the categories in another order.
        if is_sampled(len(array.categories)):
            return None
        names = _array_fingerprint(array.categories._values)
        return names and ("category", array.ordered, names, _array_fingerprint(array.codes))
    elif is_a(array, "pandas.arrays", "DatetimeArray", "TimedeltaArray", "PeriodArray"):
        content = _hash_bytes(array.asi8)
    elif is_a(array, "pandas.arrays", "IntegerArray", "FloatingArray", "BooleanArray"):
        content = _hash_bytes(array._data), _hash_bytes(array._mask)
    elif is_a(array, "pandas.arrays", "ArrowStringArray"):
        content = _Identity(array._pa_array)  # A write to the column puts another in its place.
    elif is_a(array, "pandas.arrays", "StringArray"):
        content = _hash_texts(array._ndarray)
    else:
        return None
    return None if content is None else (array.dtype, len(array), content)


def _hash_bytes(array: Any) -> Hashable:
    return hash(_rows_read(array).tobytes())


def _hash_texts(array: Any) -> Hashable | None:
    """Other objects may change in place, or share a hash as -1 and -2 do."""
    import pandas as pd

    rows = _rows_read(array)
    return hash(tuple(rows.tolist())) if pd.api.types.infer_dtype(rows) == "string" else None


def _rows_read(array: Any) -> Any:
    return array[positions(len(array))] if is_sampled(len(array)) else array


class _Identity:
    """Stands for an object that can't change, without keeping it alive."""

    def __init__(self, value: object) -> None:
        self._id = id(value)
        self._value = weakref.ref(value)

    def __hash__(self) -> int:
        return self._id

    def __eq__(self, other: object) -> bool:
        value = self._value()
        return value is not None and isinstance(other, _Identity) and other._value() is value
