"""Passing a table's history on to what is made from it, in pandas and in Polars."""

from dataclasses import replace

from ....data.values import is_a
from ..history import NO_HISTORY, History, Operation, repeats_of
from ..periods import KIND, PartialPeriod
from ..report import Report

# After these, rows are no longer those that a join repeated.
_RESHAPING = {"melt", "unpivot", "stack", "explode", "transpose", "describe"}
_PICKING_ROWS = {"[]", "loc.[]", "iloc.[]", "query", "filter", "remove", "drop", "dropna"}
_PICKING_ROWS |= {"head", "tail", "limit", "slice", "sample", "nlargest", "nsmallest", "top_k"}


def inherit(operation: Operation, report: Report) -> None:
    """A result has the history of what it was made from, as far as that still holds."""
    result, receiver = operation.result, operation.receiver
    sources = [one for one in operation.operands if one.history is not NO_HISTORY]
    before, after = _length(receiver.value), _length(result.value)
    is_lazy = is_a(result.value, "polars", "LazyFrame")
    if result.history is not NO_HISTORY or (after is None and not is_lazy):
        return
    has_fewer_rows = (after or 0) < (before or 0)
    is_filtered = operation.name in _PICKING_ROWS and (is_lazy or has_fewer_rows)
    if not sources and not is_filtered:
        return
    period = receiver.history.partial_period
    if period and (operation.name == "/" or (is_filtered and _ends_differ(operation, period))):
        report.withdraw(KIND, period.subject)  # It was left out, or put per day.
    keeps_groups = not (has_fewer_rows or is_filtered) or operation.name in ("unstack", "pivot")
    means = tuple(one for source in sources for one in source.history.means if keeps_groups)
    if operation.name in ("unstack", "pivot"):
        means = tuple(replace(one, output="") for one in means)
    result.history = History(
        repeats=() if operation.name in _RESHAPING else repeats_of(sources),
        means=means,
        is_subset=is_filtered or receiver.history.is_subset,
        partial_period=period,
    )


def _ends_differ(operation: Operation, period: PartialPeriod) -> bool:
    """Whether the rows that were picked from totals lack the partial period's."""
    if is_a(operation.result.value, "polars", "LazyFrame"):
        return True
    end = slice(-1, None) if period.is_last else slice(1)
    before, after = (
        getattr(one.value, "iloc", one.value)[end] for one in (operation.receiver, operation.result)
    )
    return str(before) != str(after)


def _length(value: object) -> int | None:
    is_table = any(is_a(value, name, "DataFrame", "Series") for name in ("pandas", "polars"))
    return len(value) if is_table else None  # type: ignore[arg-type]
