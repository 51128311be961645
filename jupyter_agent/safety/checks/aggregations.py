"""The checks on a sum, a mean or a count, and on the rows that go into it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from . import dirty_values, means
from .history import History
from .joins import double_counting
from .periods import partial_period
from .report import Fact, Report, named, percent, rows_have
from .tables import Table, is_derived, is_number

MAX_MEASURES = 8
MIN_SHARE_MISSING = 0.01
#: The functions whose result a wrong value changes without showing it, as `min` would.
OF_VALUES = ("sum", "mean", "median", "std", "var")
COUNTS = ("count", "size")


@dataclass(frozen=True)
class Measure:
    function: str
    #: "" for the number of rows.
    column: str = ""
    #: Its name in the result, where that is another.
    output: str = ""


@dataclass(frozen=True)
class Aggregation:
    table: Table
    measures: Sequence[Measure]
    by: Sequence[str] = ()
    #: pandas leaves out the rows that have no key. Polars and SQL give them a group.
    drops_missing_keys: bool = False


def check_aggregation(aggregation: Aggregation, report: Report) -> History:
    """Returns the history of the result."""
    table, by = aggregation.table, list(aggregation.by)
    if table.sample.empty:
        return History()
    measures = [m for m in aggregation.measures if _is_measured(m, table)][:MAX_MEASURES]
    summed = next((m.column for m in measures if m.function == "sum"), "")
    for key in by:
        look = partial(_rows_in_no_group, key=key, summed=summed)
        is_dropped = aggregation.drops_missing_keys
        fact = report.measure(table, [key, summed or key], look) if is_dropped else None
        report.add("missing_group", key, fact)
    for measure in measures:
        _check_measure(table, measure, by, report)
    adds_up = any(measure.function in ("sum", *COUNTS) for measure in measures)
    averaged = [measure for measure in measures if measure.function == "mean"]
    return History(
        means=tuple(means.of_groups(table, m.column, m.output, by) for m in averaged if by),
        partial_period=partial_period(table, by, report) if by and adds_up else None,
    )


def _is_measured(measure: Measure, table: Table) -> bool:
    if measure.function in COUNTS:
        return True
    values = table.sample.get(measure.column) if measure.function in OF_VALUES else None
    return values is not None and values.dtype.kind in "iufb"


def _check_measure(table: Table, measure: Measure, by: list[str], report: Report) -> None:
    column, function = measure.column, measure.function
    if function in ("sum", "mean"):
        report.add("join_repeats_rows", column, double_counting(table, column, function, by))
        fact = means.unequal_weights(table, column, by, report) if function == "mean" else None
        report.add("mean_of_means", column, fact)
    if not table.history.repeats:
        report.add("duplicates", column, dirty_values.duplicates(table, column, report))
    if function in OF_VALUES and is_number(table.sample[column]):
        placeholders = dirty_values.sentinels(table, column, function, report)
        report.add("sentinel", column, placeholders)
        units = None if placeholders else dirty_values.mixed_units(table, column, by, report)
        report.add("mixed_units", column, units)


def _rows_in_no_group(rows: pd.DataFrame, key: str, summed: str) -> Fact | None:
    is_missing = rows[key].isna()
    if not (count := int(is_missing.sum())):
        return None
    share, whole = count / len(rows), "all rows"
    if summed and (total := rows[summed].abs().sum()):
        share, whole = rows[summed][is_missing].abs().sum() / total, named(summed)
    if max(share, count / len(rows)) < MIN_SHARE_MISSING:
        return None
    lack = f"key made from {named(key)}" if is_derived(key) else named(key)
    return Fact(
        f"{rows_have(count)} no {lack}, and no group takes them in. "
        f"That is {percent(share)} of {whole}."
    )


def check_dropna(table: Table, columns: Sequence[str], report: Report) -> None:
    """For rows that are dropped for a gap in any of `columns`, though the step doesn't use them."""
    used = [column for column in columns if report.mentions(column)]
    unused = [column for column in columns if column not in used]

    def look(rows: pd.DataFrame) -> Fact | None:
        gaps = rows[rows[used].notna().all(axis="columns")][unused].isna()
        lost = int(gaps.any(axis="columns").sum())
        if not lost or lost / len(rows) < 5 * MIN_SHARE_MISSING:
            return None
        worst = gaps.sum().idxmax()
        return Fact(
            f"Dropping every row with a gap loses {lost:,} of {len(rows):,} rows "
            f"({percent(lost / len(rows))}) for columns that this code doesn't name. "
            f"{rows_have(int(gaps[worst].sum()))} no {named(worst)}."
        )

    report.add("dropna", "", report.measure(table, columns, look) if unused else None)
