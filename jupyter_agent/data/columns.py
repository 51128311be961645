"""What one column holds: its range or its values, its gaps, and text that is really numbers.

Variables are described after every step, so only a sample of a long column is read.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import filterfalse, islice
from typing import Any

from ..base.secrets import MASK, is_secret_column
from .values import FEW_VALUES, SCALARS, is_a, short

MAX_ROWS_READ = 50_000
SAMPLE_ROWS = 10_000
PROBE_ROWS = 200
FEW_NUMBERS = 6
SMALL_CATEGORY = 12
DEEP_CATEGORY = 100

_DIGITS = r"(\d{1,3}([,.' \xa0\u202f]\d{3})+|\d*)([.,]\d+)?(?<=\d)([eE][-+]?\d+)?"
_NUMBER = re.compile(rf"\s*[-+−(]?[$€£¥]? ?-?{_DIGITS} ?[%$€£¥)]?\s*")
_DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?)([ T]\d\d?:.*)?")
_LEADING_ZERO = re.compile(r"0\d+")


def is_sampled(rows: int) -> bool:
    return rows > MAX_ROWS_READ


def sample_note(rows: int) -> str:
    return f" (figures from a sample of {SAMPLE_ROWS:,})" if is_sampled(rows) else ""


@lru_cache(maxsize=64)
def positions(rows: int, count: int = SAMPLE_ROWS) -> Any:
    """Rows from all over, as files are often sorted, and at random, as values often alternate.

    The first and the last are among them, so that the range of a sorted column is right.
    """
    import numpy as np

    if rows <= count:
        return np.arange(rows)
    inner = np.random.default_rng(0).choice(rows - 2, count - 2, replace=False, shuffle=False)
    return np.concatenate([[0], np.sort(inner) + 1, [rows - 1]])


def arrow_sample(column: Any) -> Any:
    """Chunk by chunk, because Arrow's own `take` first joins them into one copy."""
    import pyarrow as pa

    wanted, start, taken = positions(len(column)), 0, []
    for chunk in column.chunks:
        first, last = wanted.searchsorted([start, start + len(chunk)])
        if first < last:
            taken.append(chunk.take(wanted[first:last] - start))
        start += len(chunk)
    return pa.chunked_array(taken, column.type).combine_chunks()


class Column(ABC):
    """The rows that were read of a column: all of a short one, or else a sample."""

    name: object
    dtype: str
    is_whole: bool
    rows_read: int
    #: The values that aren't missing, as a series of the column's own library.
    present: Any
    has_range: bool
    #: Numbers that aren't missing to their library, but spoil a mean all the same.
    not_a_number = 0
    order: Sequence[Any] = ()

    @abstractmethod
    def probe(self) -> list[Any]:
        """A few values from all over."""

    @abstractmethod
    def distinct(self, limit: int) -> list[Any]:
        """In the order of their first rows."""


class PandasColumn(Column):
    def __init__(self, series: Any) -> None:
        self.name = series.name
        self.dtype = str(series.dtype)
        self.is_whole = not is_sampled(len(series))
        series = series if self.is_whole else _pandas_sample(series)
        self.rows_read = len(series)
        # Not `hasnans`, whose answer pandas 2 keeps after a change in place.
        missing = series.isna().to_numpy()
        self.present = series[~missing] if missing.any() else series
        self.has_range = series.dtype.kind in "iufmM" or self.dtype.startswith("period")
        if self.dtype == "object" and (kind := _objects_kind(self.present)) in ("date", "decimal"):
            # As database drivers give them. They have no `.dt`, and don't mix with floats.
            self.dtype = f"object ({kind})"
            self.has_range = True
        if self.dtype == "category" and series.dtype.ordered:
            self.order = series.dtype.categories[: DEEP_CATEGORY + 1].tolist()

    def probe(self) -> list[Any]:
        taken = self.present.array.take(positions(len(self.present), PROBE_ROWS))
        return list(taken.to_numpy() if taken.dtype.kind in "iufb" else taken.astype(object))

    def distinct(self, limit: int) -> list[Any]:
        return list(self.present.unique()[:limit])


def _objects_kind(series: Any) -> str:
    import pandas as pd

    is_text = len(series) and type(series.iloc[0]) is str
    return "string" if is_text else str(pd.api.types.infer_dtype(series))


def _pandas_sample(series: Any) -> Any:
    import pandas as pd

    if is_a(series.array, "pandas.arrays", "ArrowExtensionArray"):
        return pd.Series(pd.array(arrow_sample(series.array.__arrow_array__()), series.dtype))
    return pd.Series(series.array.take(positions(len(series))), dtype=series.dtype)


class ArrowColumn(Column):
    """A Polars series or an Arrow array."""

    def __init__(self, native: Any, name: str) -> None:
        import narwhals.stable.v2 as nw

        self.name = name
        self.is_whole = not is_sampled(len(native))
        if is_a(native, "polars", "Series"):
            self.dtype = str(native.dtype)
            native = native if self.is_whole else native.gather(positions(len(native)))
        else:
            self.dtype = str(native.type)
            native = _plain_arrow(native)
        series = nw.from_native(native, series_only=True)
        self.rows_read = len(series)
        self.present = series.drop_nulls()
        self.has_range = series.dtype.is_numeric() or series.dtype.is_temporal()
        if series.dtype.is_float():
            is_nan = self.present.is_nan()
            self.not_a_number = int(is_nan.sum())
            self.present = self.present.filter(~is_nan)

    def probe(self) -> list[Any]:
        return list(self.present[positions(len(self.present), PROBE_ROWS)].to_list())

    def distinct(self, limit: int) -> list[Any]:
        return list(self.present.unique(maintain_order=True).head(limit).to_list())


def _plain_arrow(array: Any) -> Any:
    import pyarrow as pa

    def chunked(values: Any) -> Any:
        return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])

    array = chunked(arrow_sample(chunked(array)) if is_sampled(len(array)) else array)
    return array.cast(array.type.value_type) if pa.types.is_dictionary(array.type) else array


def summary(column: Column, *, deep: bool = False) -> str:
    """A list that doesn't end in "..." is complete."""
    if is_secret_column(str(column.name), _probed(column)):
        return f"{column.dtype}: {MASK}"
    try:
        facts = [_content(column, deep)] if len(column.present) else []
    except Exception:  # Not every library can find the least value of every type.
        facts = [f"{short(column.probe()[0])}, ..."]
    missing = column.rows_read - len(column.present) - column.not_a_number
    for count, what in ((missing, "missing"), (column.not_a_number, "NaN")):
        if count:
            facts.append(f"{_amount(column, count)} {what}")
    return f"{column.dtype}: {'; '.join(facts) or 'empty'}"


def _probed(column: Column) -> Iterator[Any]:
    """Lazily, since most columns are cleared by their names."""
    yield from column.probe() if len(column.present) else ()


def some_values(column: Column, limit: int) -> tuple[list[str], bool]:
    """Different values, and whether they are all that were read."""
    found = _different(column.probe(), limit)
    if len(found) <= limit and len(column.present) > PROBE_ROWS:
        try:
            found = [short(value) for value in column.distinct(limit + 1)]
        except Exception:  # Lists and the like can't be hashed.
            return found, False
    return found[:limit], len(found) <= limit


def _different(values: Sequence[Any], limit: int) -> list[str]:
    seen: dict[object, str] = {}
    for value in values:
        # By value where that is safe: long texts can differ, and look the same when they are cut.
        is_plain = type(value) in SCALARS or is_a(value, "numpy", "number", "bool_")
        key = type(value), value if is_plain else short(value)
        if key not in seen:
            seen[key] = short(value)
            if len(seen) > limit:
                break
    return list(seen.values())


def _content(column: Column, deep: bool) -> str:
    limit = DEEP_CATEGORY if deep else FEW_NUMBERS if column.has_range else SMALL_CATEGORY
    if 0 < len(column.order) <= limit:
        return " < ".join(map(short, column.order))
    values, is_all = some_values(column, limit)
    if column.has_range and not is_all:
        span = f"{short(column.present.min())} to {short(column.present.max())}"
        return f"{span}; such as {', '.join(values[:10])}" if deep else span
    if not is_all and not deep:
        values = values[:FEW_VALUES]
    text = ", ".join(values if is_all and column.is_whole else [*values, "..."])
    if deep and not is_all:
        with suppress(Exception):
            text += f"; {len(column.distinct(column.rows_read)):,} different"
    return text if column.has_range else "; ".join(filter(None, [text, _text_content(column)]))


def _text_content(column: Column) -> str:
    """What a column of text really holds, and the values that would break its conversion."""
    probe = column.probe()
    texts = [value for value in probe if type(value) is str]
    if not texts:
        return ""
    if len(texts) < len(probe):
        return f"mixed types ({', '.join(sorted({type(value).__name__ for value in probe}))})"
    for kind, form in (("dates", _DATE), ("numbers", _NUMBER)):
        if sum(1 for text in texts if form.fullmatch(text[:100])) > 0.7 * len(texts):
            if kind == "numbers" and any(map(_LEADING_ZERO.fullmatch, texts)):
                return "codes with leading zeros"
            every = (v[:100] for v in column.present.to_list() if type(v) is str)
            odd = islice(dict.fromkeys(filterfalse(form.fullmatch, every)), FEW_VALUES)
            but = ", ".join(map(short, odd))
            return f"{kind} as text" + (f", except {but}" if but else "")
    return ""


def _amount(column: Column, count: int) -> str:
    if column.is_whole:
        return "all" if count == column.rows_read else f"{count:,}"
    percent = 100 * count / column.rows_read
    return f"about {percent:.2g}%" if percent < 99 else "all or nearly all"
