"""Totals by week, month, quarter or year, of which the first or the last isn't a whole one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from .report import Fact, Report, named, percent
from .tables import Table, as_dates, is_dates, is_number

KIND = "partial_period"
# The share of a period that must be missing. A late start is usual, and misleads less.
MIN_MISSING_AT_END = 0.15
MIN_MISSING_AT_START = 0.5

_UNITS = {"W-SUN": "week", "W-SAT": "week", "M": "month", "Q": "quarter", "Y": "year"}
_DAY = pd.Timedelta(days=1)


@dataclass(frozen=True)
class PartialPeriod:
    subject: str
    #: Whether it is the last row of the totals, or the first.
    is_last: bool


def partial_period(table: Table, by: Sequence[str], report: Report) -> PartialPeriod | None:
    """The keys may have been made in any way, so their values decide whether they are periods."""
    for column in list(_date_columns(table))[:3]:
        if unit := _unit_of_keys(table.sample, column, by):
            look = partial(_cut_short, column=column, unit=unit)
            fact = report.measure(table, column.split(" & "), look, needs_all_rows=True)
            report.add(KIND, column, fact)
            return PartialPeriod(column, fact.text.startswith("The last")) if fact else None
    return None


def _date_columns(table: Table) -> Iterator[str]:
    rows = table.sample
    yield from (name for name in table.columns if is_dates(rows[name]))
    parts = {name.lower(): name for name in table.columns if name.lower() in ("year", "month")}
    if len(parts) == 2 and all(is_number(rows[name]) for name in parts.values()):
        yield f"{parts['year']} & {parts['month']}"


def _dates(rows: pd.DataFrame, column: str) -> pd.Series:
    if column in rows:
        return as_dates(rows[column])
    year, month = column.split(" & ")
    return pd.to_datetime({"year": rows[year], "month": rows[month], "day": 1}, errors="coerce")


def _unit_of_keys(rows: pd.DataFrame, column: str, by: Sequence[str]) -> str:
    """The period for which some of the keys stand, such as a year and a month together."""
    # Most keys are no periods, and a few rows show that.
    start = rows.iloc[:200]
    order = _dates(start, column).dropna().sort_values().index
    codes = {key: start[key].factorize()[0][order] for key in by[:4]}
    for keys in [*combinations(codes, 2), *combinations(codes, 1)]:
        in_order = sum(codes[key] * 256**place for place, key in enumerate(keys))
        if np.count_nonzero(np.diff(in_order)) >= len(np.unique(in_order)):
            continue
        dates = _dates(rows, column)
        spans = dates.groupby([rows[key] for key in keys], observed=True).agg(["min", "max"])
        spans = spans.dropna().sort_values("min")
        starts, ends = spans["min"], spans["max"]
        are_in_turn = (starts.to_numpy()[1:] > ends.to_numpy()[:-1]).all()
        if len(spans) < 2 or not are_in_turn or (ends - starts).max() < _DAY:
            continue
        for unit in _UNITS:
            periods = starts.dt.to_period(unit)
            if periods.is_unique and periods.equals(ends.dt.to_period(unit)):
                return unit
    return ""


def _cut_short(rows: pd.DataFrame, column: str, unit: str) -> Fact | None:
    dates = _dates(rows, column)
    days = pd.Series(dates.dropna().to_numpy().astype("datetime64[D]")).drop_duplicates()
    days = days.sort_values()
    first, last = days.iloc[0], days.iloc[-1]
    # Weekends, or rows that come once a month, leave a gap at the end of every period.
    usual_gap = days.diff().max()
    start, end = first.to_period(unit), last.to_period(unit)
    for place, period, missing, least in (
        ("last", end, end.end_time.normalize() - last, MIN_MISSING_AT_END),
        ("first", start, first - start.start_time, MIN_MISSING_AT_START),
    ):
        share = missing / (period.end_time - period.start_time)
        if share >= least and missing > 1.25 * usual_gap:
            edge = f"ends on {last:%Y-%m-%d}" if place == "last" else f"starts on {first:%Y-%m-%d}"
            return Fact(
                f"The {place} {_UNITS[unit]} in {named(*column.split(' & '))} lacks "
                f"{percent(share)} of its days, but its total stands beside the others.",
                f"The data {edge}.",
            )
    return None
