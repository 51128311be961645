"""Filtering and sorting one column of a table. What the user types is never run as code."""

import operator
import re
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ...base.errors import UsageError
from ...data.charts.fields import read_field

Positions = Any  # An array of row numbers.

_COMPARISON = re.compile(r"(<=|>=|!=|<|>|=)?\s*(.*)", re.DOTALL)
_ISO_DATE = re.compile(r"=?\d{4}-\d\d(-\d\d)?")
_DATE = r"\d\d?[/.-]\d\d?[/.-]\d\d"
NOT_COMPARABLE = (
    "This column holds text that can't be read as dates or numbers in one sure way. Convert it "
    "with pd.to_datetime or pd.to_numeric, or type text to find."
)
OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}


def matching(column: "pd.Series[Any]", text: str) -> Positions:
    if text.lower() in ("missing", "!missing"):
        return np.flatnonzero(column.isna().to_numpy() != text.startswith("!"))
    column = _as_it_reads(column)
    if column.dtype.kind in "iufM":
        return _satisfying(column, text)
    found = np.flatnonzero(_containing(column, text))
    if len(found) and not text.startswith(("=", "!=")):
        return found
    # Text that holds dates or numbers is compared as they are.
    if (converted := converted_text(column)) is not None:
        return _satisfying(converted, text) if re.search(r"\d", text) else found
    if len(found):
        return found
    is_date_filter = (
        _ISO_DATE.fullmatch(text) and column.head(100).astype(str).str.match(_DATE).any()
    )
    if is_date_filter or is_ordering(text):
        raise UsageError(NOT_COMPARABLE)
    return found


def _satisfying(column: "pd.Series[Any]", text: str) -> Positions:
    found = column.notna().to_numpy(copy=True)
    for sign, written in comparisons(text):
        found &= _compared(column, sign, written).to_numpy(bool, na_value=False)
    return np.flatnonzero(found)


def is_ordering(text: str) -> bool:
    """Whether the filter asks for the numbers or dates above, below or between others."""
    return bool(re.match(r"([<>]=?|\.\.)\s*-?\d|-?\d.*\.\.", text))


def converted_text(column: "pd.Series[Any]") -> "pd.Series[Any] | None":
    """The dates or numbers that a column of text holds. None unless all of it reads in one way."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if infer_dtype(column) != "string":
        return None
    column = column.mask(column.isin([""]))
    field = read_field(0, "text", column, ())
    if field.holds == "date":
        dates: pd.Series[Any] = field.keys(column)
        return dates
    try:
        return pd.to_numeric(column)
    except ValueError:
        return None


def _as_it_reads(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Numbers and dates that are stored as objects or categories are compared all the same."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.start_time
    if column.dtype.kind != "O":
        return column
    is_coded = isinstance(column.dtype, pd.CategoricalDtype)
    held = infer_dtype(column.cat.categories if is_coded else column)
    if held in ("decimal", "integer", "floating", "mixed-integer-float"):
        return pd.to_numeric(column.astype(object))
    if held in ("date", "datetime", "datetime64"):
        return pd.to_datetime(column.astype(object), utc=True, errors="coerce")
    return column


def comparisons(text: str) -> list[tuple[str, str]]:
    low, is_range, high = text.partition("..")
    tests = [(">=", low), ("<=", high)] if is_range else _COMPARISON.findall(text)[:1]
    return [(sign or "=", end.strip()) for sign, end in tests if end.strip() or not is_range]


def number_in(written: str) -> float:
    plain = written.replace(",", "")
    try:
        return int(plain) if plain.isdigit() else float(plain)
    except ValueError:
        raise UsageError(f"{written!r} is no number. Try 5, >5 or 5..9.") from None


def compared_with_date(column: Any, sign: str, written: str) -> Any:
    """A date such as 2024-03 stands for its whole month."""
    if re.match(_DATE, written):  # Its day could be taken for its month.
        raise UsageError(f"Write the year first in {written!r}, as in 2024-03-15.")
    try:
        period = pd.Period(written)
        start, after = (p.start_time.to_pydatetime() for p in (period, period + 1))
    except (ValueError, AttributeError):
        raise UsageError(
            f"{written!r} is no date. Try 2024-03, >2024-01-15 or 2023..2024."
        ) from None
    if sign in ("=", "!="):
        within = (column >= start) & (column < after)
        return within if sign == "=" else ~within
    edge = after if sign in (">", "<=") else start
    return column >= edge if sign.startswith(">") else column < edge


def _compared(column: "pd.Series[Any]", sign: str, written: str) -> Any:
    if column.dtype.kind == "M":
        return compared_with_date(column.dt.tz_localize(None), sign, written)
    return OPERATORS[sign](column, number_in(written))


def _containing(column: "pd.Series[Any]", text: str) -> Any:
    """Each distinct value is looked at once."""
    try:
        codes, values = pd.factorize(column)
    except TypeError:  # Lists can't be hashed.
        codes, values = pd.factorize(column.map(str))
    sign = next((sign for sign in ("=", "!=") if text.startswith(sign)), "")
    wanted, labels = text.removeprefix(sign).casefold(), (str(v).casefold() for v in values)
    found = [OPERATORS[sign](label, wanted) if sign else wanted in label for label in labels]
    return np.array([*found, False])[codes]  # A missing value has the code -1.


def sortable(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Dates and numbers that are stored as text sort by their value."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    converted = converted_text(column)
    return column if converted is None else converted


def sorted_positions(column: "pd.Series[Any]", *, descending: bool) -> Positions:
    """Missing values come last, and equal ones stay in order."""
    column = column.reset_index(drop=True)
    if column.dtype.kind == "O" and not isinstance(column.dtype, pd.CategoricalDtype):
        try:
            codes, _ = pd.factorize(column, sort=True)
        except TypeError:  # Values that can't be compared or hashed are sorted as text.
            codes, _ = pd.factorize(column.map(str, na_action="ignore"), sort=True)
        column = pd.Series(codes).where(codes >= 0)
    return column.sort_values(ascending=not descending, kind="stable").index.to_numpy()
