"""Knowing a pandas column again, at a fraction of what describing it costs.

A fingerprint is taken of the very rows that a description reads. So it doesn't matter how they
were changed: through an alias, by a function, or in the array beneath the frame.
"""

import weakref
from collections.abc import Hashable
from typing import Any

from .sampling import is_sampled, positions
from .values import is_a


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
