"""pandas' frames as tables, and the columns and keys that are taken from them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..history import Operand, Operation, as_list
from ..report import named
from ..tables import SAMPLE_ROWS, Table, derived, sample_positions

MAX_COLUMNS = 60
#: A further column: a series as long as the frame, or a way to compute one from some rows.
Extra: TypeAlias = pd.Series | Callable[[pd.DataFrame], Any]


class FrameTable(Table):
    def __init__(self, source: Operand, extras: Mapping[str, Extra]) -> None:
        super().__init__(name_of(source), source.history, len(source.value))
        self._frame, self._extras = source.value, extras

    @cached_property
    def sample(self) -> pd.DataFrame:
        return self._rows(None if self.is_sample_whole else sample_positions(len(self._frame)))

    @cached_property
    def block(self) -> pd.DataFrame:
        name, low, high = self.band() or ("", 0, 0)
        if name not in self._frame:
            return self.sample
        values = self._frame[name].to_numpy(na_value=np.nan)
        return self._rows(np.flatnonzero((values >= low) & (values <= high))[:SAMPLE_ROWS])

    def all_rows(self, columns: Sequence[str]) -> pd.DataFrame:
        return self.sample if self.is_sample_whole else self._rows(None)

    def _rows(self, positions: Any) -> pd.DataFrame:
        """Nothing is copied for all the rows, and the user's frame is not changed."""
        frame = self._frame if positions is None else self._frame.take(positions)
        index = frame.index
        arrays = {str(label): values.array for label, values in frame.items()}
        for level, name in enumerate(index.names):
            if name is not None or isinstance(index, pd.DatetimeIndex):
                arrays.setdefault(label_of(name), index.get_level_values(level).array)
        rows = pd.DataFrame(arrays, index=pd.RangeIndex(len(frame)), copy=False)
        for label, extra in self._extras.items():
            if callable(extra):
                arrays[label] = extra(rows).array
            else:
                arrays[label] = extra.array if positions is None else extra.array.take(positions)
        return pd.DataFrame(arrays, index=rows.index, copy=False) if self._extras else rows


def name_of(source: Operand) -> str:
    is_library = source.variable in ("", "pd", "pl", "pandas", "polars")
    return "an unnamed table" if is_library else named(source.variable)


def is_data(value: object) -> bool:
    return isinstance(value, pd.DataFrame | pd.Series)


def label_of(name: object) -> str:
    return "index" if name is None else str(name)


def table_behind(operation: Operation) -> Operand | None:
    """The frame of which the result is some columns, or was computed from some."""
    receiver = operation.receiver
    if operation.name in ("[]", ".", "loc.[]") and isinstance(receiver.value, pd.DataFrame):
        is_narrower = operation.result.value.shape[1:] != receiver.value.shape[1:]
        return receiver.table or (receiver if is_narrower else None)
    if isinstance(operation.result.value, pd.DataFrame):
        return None
    return next((operand.table for operand in operation.operands if operand.table), None)


def in_its_table(part: Operand) -> tuple[Operand, dict[str, pd.Series]]:
    """A frame with the same rows as these columns, and the columns by their labels."""
    value = part.value
    if isinstance(value, pd.Series):
        own = {"value" if value.name is None else str(value.name): value}
    else:
        own = {str(label): values for label, values in list(value.items())[:MAX_COLUMNS]}
    table = part.table.value if part.table else None
    if table is not None and len(value) < len(table) <= SAMPLE_ROWS and table.index.is_unique:
        is_part = value.index.dtype == table.index.dtype and value.index.isin(table.index).all()
        table = table.loc[value.index] if is_part else None
    if table is None or len(table) != len(value) or not table.index[:50].equals(value.index[:50]):
        table = value.to_frame(*own) if isinstance(value, pd.Series) else value
    if table.shape[1] > MAX_COLUMNS:
        table = table.iloc[:, :MAX_COLUMNS]
    return Operand(table, part.variable, part.history), own


def keys_of(given: Any) -> Iterator[tuple[str, Extra | None]]:
    """Each with its label, and with its values unless the frame has a column of that name."""
    for place, key in enumerate(as_list(given)):
        if isinstance(key, pd.Grouper) and key.freq is not None:
            yield "(period)", partial(periods_of, label_of(key.key or key.level), key.freq)
        elif isinstance(key, pd.Series | pd.Index | pd.Categorical | np.ndarray):
            values = pd.Series(key)
            # Made from a column, it has that column's name but not its values.
            yield derived("key" if values.name is None else values.name) + " " * place, values
        else:
            yield str(getattr(key, "key", key)), None


def periods_of(column: str, frequency: Any, rows: pd.DataFrame) -> pd.Series:
    dates = rows[column]
    dates = dates.dt.tz_localize(None) if dates.dt.tz else dates
    code = pd.tseries.frequencies.to_offset(frequency).freqstr
    unit = re.match(r"W-S..|[MQY]|", code)  # For any other, days will do: they are not checked.
    return dates.dt.to_period(unit[0] if unit and unit[0] else "D")
