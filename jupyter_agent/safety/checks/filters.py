"""Filters that miss rows: by a value's spelling, by a range's last day, or by a missing value."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import pandas as pd

from ...base.text import counted
from .periods import partial_period
from .report import Fact, Report, named, rows_have, shown
from .tables import (
    OUTCOME,
    Table,
    as_dates,
    counts_of,
    is_dates,
    is_number,
    is_text,
    loosely,
    means_no_value,
)

MAX_LISTED = 8
MIN_SHARE_MISSING = 0.01


@dataclass(frozen=True)
class Comparison:
    table: Table
    column: str
    #: eq and ne, also for a list; lt, le, gt and ge; or contains.
    operator: str
    values: Sequence[Any]
    outcome: str = OUTCOME


def check_comparison(comparison: Comparison, report: Report) -> None:
    table, column = comparison.table, comparison.column
    values = table.sample[column]
    if values.empty:
        return
    if is_dates(values):
        report.add("last_day", column, _last_day(comparison, report))
        return
    if comparison.operator == "eq":
        _compare_periods(comparison, report)
    wanted = [value for value in comparison.values if not means_no_value(value)]
    has_text = any(isinstance(value, str) for value in wanted)
    if comparison.operator == "contains" and has_text:
        report.add("absent_value", column, _other_case(comparison, report))
    elif comparison.operator in ("eq", "ne") and wanted:
        is_checked = is_text(values) or (has_text and is_number(values))
        report.add(
            "absent_value", column, _absent(comparison, wanted, report) if is_checked else None
        )


def _compare_periods(comparison: Comparison, report: Report) -> None:
    """Code that picks out this year, and another, is going to compare them."""
    table, column = comparison.table, comparison.column
    picked = report.memory.setdefault(("picked", column), set())
    picked.update(map(str, comparison.values))
    if (
        len(picked) > 1
        and len(table.columns) > 1
        and str(max(table.sample[column].dropna(), default="")) in picked
    ):
        partial_period(table, [column], report)


def _matches(rows: pd.DataFrame, comparison: Comparison) -> pd.Series:
    is_negated = comparison.operator == "ne"
    return rows[comparison.outcome].fillna(is_negated).astype(bool) != is_negated


def _absent(comparison: Comparison, wanted: list[Any], report: Report) -> Fact | None:
    table, column = comparison.table, comparison.column

    def misspelt(rows: pd.DataFrame) -> Fact | None:
        matches = _matches(rows, comparison)
        others = counts_of(rows[column][~matches])
        found = {loosely(value) for value in rows[column][matches].unique()}
        near = _near_spellings(wanted, found, others.index.tolist())
        # A spelling that the code has too is dealt with there.
        if not (near := {one: near[one] for one in near if not report.has_literal(str(one))}):
            return None
        count = counted(int(others[list(near)].sum()), "row")
        return Fact(
            f"The filter on {named(column)} misses {count} with another spelling of its value"
            + ("." if found else ", and matches none."),
            f"It looks for {shown(dict.fromkeys(near.values()))}, and they have {shown(near)}.",
        )

    def nowhere(rows: pd.DataFrame) -> Fact | None:
        if _matches(rows, comparison).any() or (values := counts_of(rows[column])).empty:
            return None
        there = (
            f" Its values are {shown(values.index, MAX_LISTED)}."
            if len(values) <= MAX_LISTED
            else ""
        )
        return Fact(
            f"No row of {len(rows):,} has the value of {named(column)} that the code looks for.",
            f"It looks for {shown(wanted)}.{there}",
        )

    labels = [column, comparison.outcome]
    if (fact := report.measure(table, labels, misspelt)) or table.history.is_subset:
        return fact
    return report.measure(table, labels, nowhere, needs_all_rows=True)


def _near_spellings(wanted: list[Any], found: set[str], present: list[Any]) -> dict[Any, Any]:
    """Each value of the data that is nearly a wanted one, with that one."""
    by_spelling = {_bare(value): value for value in wanted}
    near = {one: by_spelling[_bare(one)] for one in present if _bare(one) in by_spelling}
    absent = [one for one in wanted[:20] if loosely(one) not in found and one not in near.values()]
    words = {loosely(one): one for one in present if not re.search(r"\d", str(one))}
    for value in absent if len(words) <= 200 else ():
        near |= {words[one]: value for one in get_close_matches(loosely(value), words, 1, 0.85)}
    return near


def _bare(value: Any) -> str:
    return re.sub(r"(?<=[^\W\d_])[ _-](?=[^\W\d_])", "", loosely(value))


def _other_case(comparison: Comparison, report: Report) -> Fact | None:
    column, word = comparison.column, comparison.values[0]

    def look(rows: pd.DataFrame) -> Fact | None:
        others = rows[column][~_matches(rows, comparison)].dropna().astype(str)
        missed = others[others.str.contains(word, case=False, regex=False)]
        missed = missed[~missed.str.contains(word, regex=False)]
        if missed.empty:
            return None
        return Fact(
            f"The search in {named(column)} misses {counted(len(missed), 'row')} that differ only "
            "in letter case.",
            f"It looks for {shown([word])}, and they have {shown(missed.unique(), 2)}.",
        )

    # A search for a letter or two is about their case.
    is_word = re.fullmatch(r"[^\W\d_][\w -]{2,}", word)
    return report.measure(comparison.table, [column, comparison.outcome], look) if is_word else None


def _last_day(comparison: Comparison, report: Report) -> Fact | None:
    column, bound = comparison.column, _midnight(comparison.values[-1:])
    if bound is None:
        return None
    if comparison.operator in ("gt", "ge"):  # The other half of a split takes those rows.
        report.memory["after", column, bound] = True
        if report.memory.get(("before", column, bound)):
            report.withdraw("last_day", column)
        return None
    is_meant = comparison.operator in ("le", "eq") or (
        comparison.operator == "lt" and bound.is_month_end
    )
    if not is_meant or report.memory.get(("after", column, bound)):
        return None

    def look(rows: pd.DataFrame) -> Fact | None:
        dates = as_dates(rows[column])
        is_on_day = (dates >= bound) & (dates < bound + pd.Timedelta(days=1))
        if not (count := int((is_on_day & ~_matches(rows, comparison)).sum())):
            return None
        report.memory["before", column, bound] = True
        return Fact(
            f"The filter on {named(column)} stops at the start of its last day, and leaves out "
            f"{counted(count, 'row')} of that day.",
            f"The day is {bound:%Y-%m-%d}.",
        )

    return report.measure(comparison.table, [column, comparison.outcome], look)


def _midnight(values: Sequence[Any]) -> pd.Timestamp | None:
    for value in values:
        is_day = isinstance(value, str) and re.fullmatch(r"\d+[-/]\d+[-/]\d+( 00:00:00)?", value)
        if is_day or isinstance(value, datetime.date):
            with suppress(ValueError):
                moment = pd.Timestamp(value).tz_localize(None)
                return moment if moment == moment.normalize() else None
    return None


def check_unknown(table: Table, column: str, outcome: str, whole: str, report: Report) -> None:
    """In SQL and Polars, "not equal" is unknown for a missing value, and a filter drops that row.

    `outcome` is the label of that comparison's outcome, and `whole` that of the whole filter's.
    """

    def look(rows: pd.DataFrame) -> Fact | None:
        is_dropped = rows[outcome].isna() & rows[whole].isna()
        if count := int((is_dropped & rows[column].notna()).sum()):
            return Fact(
                f"The list that {named(column)} is compared with has a missing value, so NOT IN "
                f"is true of no row. That drops {counted(count, 'row')}."
            )
        count = int(is_dropped.sum())
        if not count or count / len(rows) < MIN_SHARE_MISSING:
            return None
        return Fact(
            f"{rows_have(count)} no {named(column)}, and the filter drops them for that alone: "
            "a missing value is never unequal to anything."
        )

    report.add("missing_filtered", column, report.measure(table, [column, outcome, whole], look))
