"""pandas' ways to aggregate: a column, a frame, groups, and pivot tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from ..aggregations import COUNTS, OF_VALUES, Aggregation, Measure, check_aggregation
from ..history import History, Operand, Operation, as_list
from ..report import Report
from .pandas_tables import Extra, FrameTable, in_its_table, is_data, keys_of, label_of, periods_of

AGGREGATING = {*OF_VALUES, *COUNTS, "agg", "aggregate", "min", "max", "nunique", "cumsum"}
_FUNCTION_NAMES = {"len": "size", "cumsum": "sum", "nanmean": "mean", "nansum": "sum"}


@dataclass(frozen=True, eq=False)
class Grouping:
    """A note on a `groupby`, which holds its frame anyway."""

    source: Operand
    keys: Mapping[str, Extra | None]
    drops_missing_keys: bool
    selected: Sequence[str] = ()


def grouping_of(operation: Operation) -> Grouping:
    source, own = in_its_table(operation.receiver)
    index = source.value.index
    if operation.name == "resample":
        column = label_of(operation.argument(None, "on", "level", default=index.names[0]))
        keys: dict[str, Extra | None] = {
            "(period)": partial(periods_of, column, operation.argument(0, "rule"))
        }
    else:
        levels = as_list(operation.argument(None, "level"))
        given = [index.names[n] if isinstance(n, int) else n for n in levels]
        keys = dict(keys_of(operation.argument(0, "by", default=given)))
    if isinstance(operation.receiver.value, pd.Series):
        source.value = source.value.assign(**{name: one.array for name, one in own.items()})
    return Grouping(source, keys, "dropna" not in operation.keywords, list(own))


def check_groups(operation: Operation, grouping: Grouping, report: Report) -> None:
    if operation.name in ("[]", "."):
        selected = [str(label) for label in as_list(operation.argument(0))]
        operation.result.history = History(notes=(replace(grouping, selected=selected),))
    elif operation.name == "resample":
        column = operation.argument(None, "on", default=grouping.source.value.index.names[0])
        period = partial(periods_of, label_of(column), operation.argument(0, "rule"))
        keys = {**grouping.keys, "(period)": period}
        operation.result.history = History(notes=(replace(grouping, keys=keys),))
    elif operation.name in (*AGGREGATING, "apply", "describe", "value_counts"):
        columns = [label for label in grouping.selected if label not in grouping.keys]
        _aggregate(operation, grouping, list(_measures(operation, columns)), report)


def check_all_rows(operation: Operation, report: Report) -> None:
    receiver, result = operation.receiver, operation.result.value
    is_across = operation.argument(None, "axis") in (1, "columns")
    is_of_means = any(not means.output for means in receiver.history.means)
    if is_across and not is_of_means:
        return
    source, own = in_its_table(receiver)
    measures = list(_measures(operation, list(own)))
    if not any(measure.function in OF_VALUES for measure in measures):
        return
    if all(getattr(values, "dtype", None) == "bool" for values in own.values()):
        return  # It counts the rows for which something holds, often the missing ones.
    # Over a table of means, the labels that remain are the groups that remain.
    by = [name for name in result.index.names if name] if is_of_means and is_data(result) else []
    table = FrameTable(source, own)
    check_aggregation(Aggregation(table, measures, by), report)
    operation.result.history = History()


def _measures(operation: Operation, columns: Sequence[str]) -> Iterator[Measure]:
    if operation.name not in ("agg", "aggregate"):
        counts_rows = operation.name == "size"
        yield from (
            Measure(_function_name(operation.name), "" if counts_rows else name) for name in columns
        )
        return
    given = operation.argument(0, "func")
    by_column = given if isinstance(given, dict) else dict.fromkeys(columns, given)
    for column, functions in by_column.items():
        for function in map(_function_name, as_list(functions)):
            is_renamed = isinstance(functions, list) and len(columns) == 1
            yield Measure(function, str(column), function if is_renamed else "")
    for output, named_one in operation.keywords.items():
        pair = named_one.value
        if hasattr(pair, "aggfunc"):
            pair = pair.column, pair.aggfunc
        column, function = pair if isinstance(pair, tuple) else (columns[0], pair)
        yield Measure(_function_name(function), str(column), output)


def _function_name(function: Any) -> str:
    name = str(getattr(function, "__name__", function))
    return _FUNCTION_NAMES.get(name, name)


def _aggregate(
    operation: Operation, grouping: Grouping, measures: list[Measure], report: Report
) -> None:
    frame = grouping.source.value
    extras = {label: values for label, values in grouping.keys.items() if values is not None}
    for label, values in extras.items():
        if isinstance(values, pd.Series) and len(values) != len(frame):
            extras[label] = values.reindex(frame.index)
    table = FrameTable(grouping.source, extras)
    if not set(grouping.keys) <= set(table.sample):
        return  # A function of the index.
    aggregation = Aggregation(table, measures, list(grouping.keys), grouping.drops_missing_keys)
    history = check_aggregation(aggregation, report)
    is_wide = operation.name in ("pivot_table", "crosstab") and "columns" in operation.keywords
    if is_wide or isinstance(operation.result.value, pd.Series):
        history = replace(history, means=tuple(replace(m, output="") for m in history.means))
    operation.result.history = history


def check_pivot_table(operation: Operation, report: Report) -> None:
    given = [*as_list(operation.argument(1, "index")), *as_list(operation.argument(2, "columns"))]
    keys = dict(keys_of(given))
    others = [label for label in operation.receiver.value if label not in keys]
    columns = [str(label) for label in as_list(operation.argument(0, "values", default=others))]
    function = operation.operand(3, "aggfunc") or Operand("mean")
    as_agg = replace(operation, name="agg", positional=[function], keywords={})
    grouping = Grouping(operation.receiver, keys, "dropna" not in operation.keywords)
    _aggregate(operation, grouping, list(_measures(as_agg, columns)), report)


def check_crosstab(operation: Operation, report: Report) -> None:
    index, columns = operation.operand(0, "index"), operation.operand(1, "columns")
    if index and columns and index.table:
        keys = dict(keys_of([*as_list(index.value), *as_list(columns.value)]))
        grouping = Grouping(index.table, keys, "dropna" not in operation.keywords)
        _aggregate(operation, grouping, [Measure("size")], report)
