"""Conversions that lose values or change them: numbers, dates, and look-ups in a mapping."""

import re

import pandas as pd

from ...base.text import counted
from .report import Fact, Report, named, percent, shown
from .tables import (
    OUTCOME,
    Table,
    as_dates,
    counts_of,
    is_dates,
    is_number,
    is_text,
    means_no_value,
)

KIND = "conversion"
_MAPPING = ("map", "replace_strict", "astype")

_DAY_AND_MONTH = r"^\s*(\d\d?)[-/.](\d\d?)[-/.]\d{2,4}\b"
# What SQLite reads of a text, and what it ignores without harm, such as a unit.
_WHOLLY_READ = r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\D*"


def check_conversion(
    table: Table, column: str, function: str, report: Report, outcome: str = OUTCOME
) -> None:
    """`function` is as the user's code has it. `map` may lose any value, and the others parse."""
    earlier: set[str] | None = report.memory.get((KIND, table.name, column))

    def look(rows: pd.DataFrame) -> Fact | None:
        before, after = rows[column], rows[outcome]
        lost = counts_of(before[after.isna()])
        # A word such as "pending" is no number in any spelling, so nothing is lost with it.
        is_value = [
            not means_no_value(value)
            and (function in _MAPPING or bool(re.search(r"\d", str(value))))
            for value in lost.index
        ]
        lost = lost[pd.Series(is_value, lost.index, bool)]
        if earlier is not None:  # Code may try one format after another.
            lost = lost[lost.index.astype(str).isin(earlier)]
        if lost.empty:
            return _misread_numbers(before, after, function) or _swapped_dates(before, after)
        report.memory[KIND, table.name, column] = set(lost.index.astype(str))
        count = int(lost.sum())
        return Fact(
            f"{named(function)} made {counted(count, 'value')} of {named(column)} missing "
            f"({percent(count / len(rows))}).",
            f"They include {shown(lost.index)}.",
        )

    fact = report.measure(table, [column, outcome], look)
    if earlier is not None:
        report.withdraw(KIND, column)
    report.add(KIND, column, fact)


def _misread_numbers(before: pd.Series, after: pd.Series, function: str) -> Fact | None:
    """SQLite reads as much of a text as looks like a number, so '1,200' becomes 1."""
    if function not in ("CAST", "SUM", "AVG") or not (is_text(before) and is_number(after)):
        return None
    texts = before.dropna().astype(str)
    misread = texts[~texts.str.fullmatch(_WHOLLY_READ) & texts.str.contains(r"\d")]
    if misread.empty:
        return None
    return Fact(
        f"{named(function)} reads only the start of {counted(len(misread), 'value')} of "
        f"{named(str(before.name))}, which are not plain numbers.",
        f"{shown(misread.iloc[:1])} becomes {after[misread.index[0]]:g}.",
    )


def _swapped_dates(before: pd.Series, after: pd.Series) -> Fact | None:
    if not (is_text(before) and is_dates(after)):
        return None
    if not before.iloc[:200].astype(str).str.match(_DAY_AND_MONTH).any():
        return None
    dates = as_dates(after)
    parts = before.astype(str).str.extract(_DAY_AND_MONTH).astype(float)
    differ = parts[0] != parts[1]
    day_first = differ & (parts[0] == dates.dt.day) & (parts[1] == dates.dt.month)
    month_first = differ & (parts[0] == dates.dt.month) & (parts[1] == dates.dt.day)
    if not (day_first.any() and month_first.any()):
        return None
    return Fact(
        f"The dates in {named(str(before.name))} were read in two ways: {day_first.sum():,} with "
        f"the day first, and {month_first.sum():,} with the month first.",
        f"Compare {shown(before[day_first], 1)} and {shown(before[month_first], 1)}.",
    )
