"""A table as the checks see it: rows in pandas, whichever library or database holds them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from .history import History

SAMPLE_ROWS = 20_000
#: The label of a column that holds the outcome of a comparison, as the table's own engine has it.
OUTCOME = "(outcome)"

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?")
_NO_VALUE = {"", "-", "--", "?", ".", "na", "n/a", "nan", "nat", "null", "none", "unknown", "<na>"}


class Table(ABC):
    """Its columns' labels are text. Those in parentheses are made for a check."""

    def __init__(self, name: str, history: History, size: int | None) -> None:
        self.name, self.history = name, history
        self._size = size

    @property
    @abstractmethod
    def sample(self) -> pd.DataFrame:
        """All of a small table, rows from all over a large one, or the first rows of a query."""

    def all_rows(self, columns: Sequence[str]) -> pd.DataFrame | None:
        """None if they aren't in memory, and too many to fetch."""
        return self.sample if self.is_sample_whole else None

    @property
    def block(self) -> pd.DataFrame:
        """A sample in which a row's copies are with it, as they seldom are in a random one."""
        return self.sample

    def band(self) -> tuple[str, Any, Any] | None:
        """For `block`: the most varied column of numbers, and a range that a few rows are in."""
        numbers = [name for name in self.columns if is_number(self.sample[name])]
        name = max(numbers, key=lambda name: self.sample[name].iloc[:2000].nunique(), default="")
        if not name or not (values := np.sort(self.sample[name].dropna().to_numpy())).size:
            return None
        middle, width = len(values) // 2, len(values) * SAMPLE_ROWS // (4 * (self._size or 1))
        return name, values[middle], values[middle + width]

    @property
    def is_sample_whole(self) -> bool:
        return len(self.sample) < SAMPLE_ROWS if self._size is None else self._size <= SAMPLE_ROWS

    @property
    def size(self) -> int | None:
        return len(self.sample) if self._size is None and self.is_sample_whole else self._size

    @cached_property
    def columns(self) -> list[str]:
        return [label for label in self.sample.columns if not label.startswith("(")]


@lru_cache(maxsize=4)
def sample_positions(size: int) -> Any:
    """Not evenly spaced, which would miss values that come in a cycle."""
    return np.sort(np.random.default_rng(0).choice(size, SAMPLE_ROWS, replace=False))


def derived(name: object) -> str:
    """The label of values that were computed from a column, and must not take its place."""
    return f"{name} "


def is_derived(label: str) -> bool:
    return label.endswith(" ")


def is_number(values: pd.Series) -> bool:
    return values.dtype.kind in "iuf"


def is_text(values: pd.Series) -> bool:
    return values.dtype.kind in "OU" and isinstance(first_value(values), str)


def counts_of(values: pd.Series | pd.DataFrame) -> pd.Series:
    """The commonest first, and without the categories that no row has."""
    counts = values.value_counts()
    return counts[counts > 0]


def first_value(values: pd.Series) -> Any:
    return next((value for value in values.array[:100] if pd.isna(value) is not True), None)


def is_dates(values: pd.Series) -> bool:
    """Also true of ISO dates in text, which is how SQLite stores them."""
    first = first_value(values) if values.dtype.kind in "OU" else None
    is_iso = isinstance(first, str) and _ISO_DATE.fullmatch(first)
    return bool(values.dtype.kind == "M" or is_iso or hasattr(first, "isoweekday"))


def as_dates(values: pd.Series) -> pd.Series:
    """For values of which `is_dates` is true. The time zone is dropped."""
    if values.dtype.kind != "M":
        return pd.to_datetime(values.astype(str).str[:19], format="ISO8601", errors="coerce")
    dates = values if isinstance(values.dtype, np.dtype) else pd.to_datetime(values)
    return dates.dt.tz_localize(None) if dates.dt.tz else dates


def means_no_value(value: object) -> bool:
    """Whether this is one of the usual ways to write that a value is missing."""
    return isinstance(value, str) and value.strip().lower() in _NO_VALUE


def loosely(value: object) -> str:
    """The same for values that differ only in spaces, letter case, leading zeros or type."""
    text = " ".join(str(value).casefold().split()).removesuffix(".0")
    return text.lstrip("0") or text[:1]
