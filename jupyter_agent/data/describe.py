"""One variable in a line or a few. Imports no library, and calls no unknown `repr`."""

import datetime
import decimal
import inspect
import re
import reprlib
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import PurePath
from random import Random
from types import FunctionType, ModuleType
from typing import Any

MAX_COLUMNS = 40
SAMPLE_ROWS = 200
# Frames are described after every step, so a longer one is only sampled.
MAX_ROWS_READ = 50_000
FEW_VALUES = 3
SMALL_CATEGORY = 6

_SCALARS = (bool, int, float, complex, str, bytes, type(None))
_PRINTABLE = (datetime.date, datetime.time, datetime.timedelta, decimal.Decimal, PurePath)
_CONTAINERS = (list, tuple, set, frozenset, dict)
_SECRET_NAME = re.compile(r"(?i)secret|passw|pwd|token$|(api|access|private)_?key|credential")


class _Short(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxstring, self.maxlong = 2, 40, 30

    def repr1(self, x: Any, level: int) -> str:
        if _is(x, "numpy", "generic"):
            x = str(x) if x.dtype.kind in "Mm" else x.item()
        if isinstance(x, float):
            return f"{x:.8g}"
        if isinstance(x, _PRINTABLE):
            return str(x)[: self.maxstring]
        if type(x) in _SCALARS + _CONTAINERS:
            return super().repr1(x, level)
        return str(x) if _is(x, "pandas", "Interval", "Period") else f"<{type(x).__name__}>"


_short = _Short().repr


def is_frame(value: object) -> bool:
    return _is(value, "pandas", "DataFrame")


def describe(name: str, value: Any) -> str:
    try:
        return f"{name}: {_describe(name, value)}"
    except Exception:  # Any object can fail in any way, and its type is still worth knowing.
        return f"{name}: {type(value).__name__}"


def _is(value: object, module: str, *classes: str) -> bool:
    # A library that isn't imported has no instances. `isinstance` could wake a lazy proxy.
    return issubclass(type(value), tuple(getattr(sys.modules.get(module), c, ()) for c in classes))


def _describe(name: str, value: Any) -> str:
    kind = type(value).__name__
    if is_frame(value):
        return _frame(value)
    if _is(value, "pandas", "Series"):
        pairs = ", ".join(f"{_short(k)}: {_short(v)}" for k, v in value.iloc[:FEW_VALUES].items())
        return f"Series of {len(value):,} {value.dtype}: {pairs}{_more(len(value))}"
    if _is(value, "numpy", "ndarray"):
        return f"{kind} {value.shape} {value.dtype}: {_few(value.flat, value.size)}"
    if (
        type(value) in _SCALARS
        or issubclass(type(value), _PRINTABLE)
        or _is(value, "numpy", "generic")
    ):
        return kind if _SECRET_NAME.search(name) else f"{kind} {_short(value)}"
    if type(value) is dict:  # Its values are often settings, and some of those are passwords.
        return f"dict of {len(value):,}, keys {_few(value, len(value))}"
    if type(value) in _CONTAINERS:
        shown = "" if _SECRET_NAME.search(name) else f": {_few(value, len(value))}"
        return f"{kind} of {len(value):,}{shown}"
    if issubclass(type(value), ModuleType):
        return f"module {value.__name__}"
    if issubclass(type(value), type):
        return "class"
    if type(value) is FunctionType:
        return f"function({', '.join(inspect.signature(value).parameters)})"
    return f"{type(value).__module__.partition('.')[0]}.{kind}".removeprefix("__main__.")


def _frame(frame: Any) -> str:
    rows, columns = frame.shape
    head = f"DataFrame, {rows:,} rows x {columns:,} columns"
    if not _is(frame.index, "pandas", "RangeIndex"):
        names = ", ".join(str(name) for name in frame.index.names if name is not None)
        head += f", index {names or frame.index.dtype}: {_few(frame.index[:FEW_VALUES], rows)}"
    shown = frame.iloc[:, :MAX_COLUMNS]
    lines = [f"  {_label(label)} {c.dtype}: {_column_values(c)}" for label, c in shown.items()]
    if columns > MAX_COLUMNS:
        rest = ", ".join(map(_label, frame.columns[MAX_COLUMNS : 3 * MAX_COLUMNS]))
        lines.append(f"  {columns - MAX_COLUMNS:,} more: {rest}{_more(columns, 3 * MAX_COLUMNS)}")
    return "\n".join([head, *lines])


def column_hints(frame: Any) -> list[str]:
    """Each column in the fewest words, for a model that long prompts slow down and confuse."""
    hints = []
    for label, column in frame.items():
        kind = {"b": "true or false", "M": "date"}.get(column.dtype.kind)
        if column.dtype.kind in "iuf":
            kind = "number"
        hints.append(f"{_label(label)} ({kind or f'text: {_column_values(column)}'})")
    return hints


def _label(label: object) -> str:
    return repr(label[:200]) if isinstance(label, str) else _short(label)


def _column_values(column: Any) -> str:
    """A list that doesn't end in "..." is complete."""
    if _SECRET_NAME.search(str(column.name)):
        return "***"
    is_whole = len(column) <= MAX_ROWS_READ
    known = column if is_whole else column.iloc[_positions(len(column))]
    present = known.dropna()
    distinct = _distinct(present.iloc[_positions(len(present))])
    if is_whole and len(distinct) <= SMALL_CATEGORY:
        with suppress(TypeError):  # Lists can't be hashed.
            distinct = _distinct(present.drop_duplicates())
    if len(distinct) > SMALL_CATEGORY:
        distinct = [*distinct[:FEW_VALUES], "..."]
    elif not is_whole:
        distinct.append("...")
    return ", ".join(distinct + ["some missing"] * (len(present) < len(known)))


@lru_cache
def _positions(rows: int) -> list[int]:
    """From all over, as files are often sorted; not evenly, as their values often take turns."""
    return sorted(Random(0).sample(range(rows), min(rows, SAMPLE_ROWS)))


def _distinct(column: Any) -> list[str]:
    seen: dict[str, None] = {}
    for value in column.iloc[:SAMPLE_ROWS].tolist():
        seen[_short(value)] = None
        if len(seen) > SMALL_CATEGORY:
            break
    return list(seen)


def _few(values: Iterable[Any], count: int) -> str:
    return ", ".join(map(_short, islice(values, FEW_VALUES))) + _more(count)


def _more(count: int, shown: int = FEW_VALUES) -> str:
    return ", ..." if count > shown else ""
