"""pandas' operations, as joins, aggregations, comparisons and conversions."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ....code.source import find_all
from ..aggregations import COUNTS, OF_VALUES, Aggregation, Measure, check_aggregation, check_dropna
from ..conversions import check_conversion
from ..filters import Comparison, check_comparison
from ..history import History, Operand, Operation, as_list, repeats_of
from ..joins import Join, Side, check_join
from ..report import Report, named
from ..tables import OUTCOME, SAMPLE_ROWS, Table, derived, sample_positions
from .columns import check_of

MAX_COLUMNS = 60
#: A further column: a series as long as the frame, or a way to compute one from some rows.
Extra: TypeAlias = pd.Series | Callable[[pd.DataFrame], Any]

_AGGREGATING = {
    *OF_VALUES,
    *COUNTS,
    "agg",
    "aggregate",
    "min",
    "max",
    "nunique",
    "quantile",
    "cumsum",
}
_FUNCTION_NAMES = {"len": "size", "cumsum": "sum", "nanmean": "mean", "nansum": "sum"}


class FrameTable(Table):
    def __init__(self, source: Operand, extras: Mapping[str, Extra]) -> None:
        super().__init__(name_of(source), source.history, len(source.value))
        self._frame, self._extras = source.value, extras

    @cached_property
    def sample(self) -> pd.DataFrame:
        return self._rows(None if self.is_sample_whole else sample_positions(len(self._frame)))

    @cached_property
    def block(self) -> pd.DataFrame:
        name, low, high = self.band() or ("", 0, 0)
        if name not in self._frame:
            return self.sample
        values = self._frame[name].to_numpy(na_value=np.nan)
        return self._rows(np.flatnonzero((values >= low) & (values <= high))[:SAMPLE_ROWS])

    def all_rows(self, columns: Sequence[str]) -> pd.DataFrame:
        return self.sample if self.is_sample_whole else self._rows(None)

    def _rows(self, positions: Any) -> pd.DataFrame:
        """Nothing is copied for all the rows, and the user's frame is not changed."""
        frame = self._frame if positions is None else self._frame.take(positions)
        index = frame.index
        arrays = {str(label): values.array for label, values in frame.items()}
        for level, name in enumerate(index.names):
            if name is not None or isinstance(index, pd.DatetimeIndex):
                arrays.setdefault(_label(name), index.get_level_values(level).array)
        rows = pd.DataFrame(arrays, index=pd.RangeIndex(len(frame)), copy=False)
        for label, extra in self._extras.items():
            if callable(extra):
                arrays[label] = extra(rows).array
            else:
                arrays[label] = extra.array if positions is None else extra.array.take(positions)
        return pd.DataFrame(arrays, index=rows.index, copy=False) if self._extras else rows


def name_of(source: Operand) -> str:
    is_library = source.variable in ("", "pd", "pl", "pandas", "polars")
    return "the other table" if is_library else named(source.variable)


@dataclass(frozen=True, eq=False)
class Grouping:
    """A note on a `groupby`, which holds its frame anyway."""

    source: Operand
    keys: Mapping[str, Extra | None]
    drops_missing_keys: bool
    selected: Sequence[str] = ()


def before(operation: Operation, report: Report) -> None:
    if operation.name == "dropna" and "inplace" in operation.keywords:
        _dropna(operation, report)


def after(operation: Operation, report: Report) -> None:
    name, receiver, result = operation.name, operation.receiver, operation.result
    # A function such as `pd.merge` or `np.mean` takes first what a method is called on.
    if not _is_data(receiver.value) and not receiver.history.notes and operation.positional:
        first, *rest = operation.positional
        is_function = receiver.value is None or receiver.value is pd or receiver.value is np
        if is_function and name != "crosstab":
            operation, receiver = replace(operation, receiver=first, positional=rest), first
    if isinstance(result.value, pd.Series | pd.DataFrame):
        result.table = _table_behind(operation)
    if name == "to_numpy" or (name == "." and operation.argument(0) == "values"):
        if isinstance(receiver.value, pd.Series):  # The checks go on with its name and its table.
            result.value, result.table, result.history = (
                receiver.value,
                receiver.table,
                receiver.history,
            )
    elif name == "apply" and operation.argument(0) in (pd.to_numeric, pd.to_datetime):
        _converted_by_apply(operation, report)
    elif grouping := next((n for n in receiver.history.notes if isinstance(n, Grouping)), None):
        _on_groups(operation, grouping, report)
    elif name == "crosstab":
        _crosstab(operation, report)
    elif not _is_data(receiver.value):
        return
    elif name in ("groupby", "resample"):
        result.history = History(notes=(_grouping(operation),))
    elif name in _AGGREGATING:
        _on_all_rows(operation, report)
    elif name in ("merge", "join"):
        _merge(operation, report)
    elif name == "pivot_table":
        _pivot_table(operation, report)
    elif isinstance(receiver.value, pd.Series) and (name == "value_counts" or check_of(operation)):
        _on_column(operation, report)
    elif isinstance(receiver.value, pd.Series):
        return
    elif name == "query":
        _query(operation, report)
    elif name == "dropna" and "inplace" not in operation.keywords:
        _dropna(operation, report)


def _is_data(value: object) -> bool:
    return isinstance(value, pd.DataFrame | pd.Series)


def _label(name: object) -> str:
    return "index" if name is None else str(name)


def _table_behind(operation: Operation) -> Operand | None:
    """The frame of which the result is some columns, or was computed from some."""
    receiver = operation.receiver
    if operation.name in ("[]", ".", "loc.[]") and isinstance(receiver.value, pd.DataFrame):
        is_narrower = operation.result.value.shape[1:] != receiver.value.shape[1:]
        return receiver.table or (receiver if is_narrower else None)
    if isinstance(operation.result.value, pd.DataFrame):
        return None
    return next((operand.table for operand in operation.operands if operand.table), None)


def _in_its_table(part: Operand) -> tuple[Operand, dict[str, pd.Series]]:
    """A frame with the same rows as these columns, and the columns by their labels."""
    value = part.value
    if isinstance(value, pd.Series):
        own = {"value" if value.name is None else str(value.name): value}
    else:
        own = {str(label): values for label, values in list(value.items())[:MAX_COLUMNS]}
    table = part.table.value if part.table else None
    if table is not None and len(value) < len(table) <= SAMPLE_ROWS and table.index.is_unique:
        is_part = value.index.dtype == table.index.dtype and value.index.isin(table.index).all()
        table = table.loc[value.index] if is_part else None
    if table is None or len(table) != len(value) or not table.index[:50].equals(value.index[:50]):
        table = value.to_frame(*own) if isinstance(value, pd.Series) else value
    if table.shape[1] > MAX_COLUMNS:
        table = table.iloc[:, :MAX_COLUMNS]
    return Operand(table, part.variable, part.history), own


def _on_column(operation: Operation, report: Report) -> None:
    column, outcome = operation.receiver, operation.result.value
    label = "value" if column.value.name is None else str(column.value.name)
    source = Operand(column.value.to_frame(label), column.variable, column.history)
    whole = column.table.value if column.table else {}
    # A period, such as `dates.dt.year`, is judged beside the dates that it was made from.
    if label in whole and whole[label].dtype.kind == "M" != column.value.dtype.kind:
        dates = whole[label] if len(whole) == len(column.value) else column.value
        source.value = pd.DataFrame(
            {label: dates.array, derived(label): column.value.array}, copy=False
        )
        label = derived(label)
    if operation.name == "value_counts":
        # Counts show what they leave out. Shares don't.
        drops = bool(operation.argument(0, "normalize")) and "dropna" not in operation.keywords
        aggregation = Aggregation(FrameTable(source, {}), [Measure("size")], [label], drops)
        operation.result.history = check_aggregation(aggregation, report)
    elif isinstance(outcome, pd.Series) and (check := check_of(operation)):
        check(FrameTable(source, {OUTCOME: outcome}), label, report)


def _converted_by_apply(operation: Operation, report: Report) -> None:
    before, after = (pd.DataFrame(one.value) for one in (operation.receiver, operation.result))
    for place, label in enumerate(before.columns[:MAX_COLUMNS]):
        source = replace(operation.receiver, value=before[[label]])
        table = FrameTable(source, {OUTCOME: after.iloc[:, place]})
        check_conversion(table, str(label), operation.argument(0).__name__, report)


def _query(operation: Operation, report: Report) -> None:
    def literal(found: re.Match[str]) -> str:
        value = operation.variables().get(found[1])
        value = str(value) if hasattr(value, "isoweekday") else value
        return repr(value) if isinstance(value, str | list | tuple) else "unknown()"

    text = re.sub(r"@(\w+)", literal, operation.argument(0, "expr"))
    if "`" in text:
        return
    frame = operation.receiver
    for node in find_all(ast.parse(f"({text})", mode="eval"), ast.Compare):
        left, right = [node.left, *node.comparators][-2:]
        operator = _QUERY_OPERATORS.get(type(node.ops[-1]))
        is_literal = isinstance(right, ast.Constant | ast.List | ast.Tuple)
        if operator and is_literal and isinstance(left, ast.Name) and left.id in frame.value:
            code = ast.unparse(ast.Compare(left, node.ops[-1:], [right]))
            source = replace(frame, value=frame.value[[left.id]])
            table = FrameTable(source, {OUTCOME: partial(pd.DataFrame.eval, expr=code)})
            values = as_list(ast.literal_eval(right))
            check_comparison(Comparison(table, left.id, operator, values), report)


_QUERY_OPERATORS = {ast.Eq: "eq", ast.In: "eq", ast.NotEq: "ne", ast.NotIn: "ne"}
_QUERY_OPERATORS |= {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}


def _dropna(operation: Operation, report: Report) -> None:
    # With these arguments, or with columns that were picked just before, it is a choice.
    choices = {"subset", "thresh", "axis"} & operation.keywords.keys()
    is_chosen = choices or operation.argument(None, "how") == "all" or operation.receiver.table
    table = FrameTable(operation.receiver, {})
    check_dropna(table, [] if is_chosen else table.columns, report)


def _merge(operation: Operation, report: Report) -> None:
    left, right = operation.receiver, operation.operand(0, "right", "other")
    result, is_join = operation.result, operation.name == "join"
    how = operation.argument(2 if is_join else 1, "how", default="left" if is_join else "inner")
    if right is None or not _is_data(right.value) or how == "cross":
        return
    left, right = (replace(one, value=pd.DataFrame(one.value)) for one in (left, right))
    on = operation.argument(1 if is_join else 2, "on")
    if not (is_join or on is not None or {"left_on", "left_index"} & operation.keywords.keys()):
        on = [label for label in left.value if label in right.value]
    given = (
        (on, None)
        if is_join
        else [operation.argument(None, f"{s}_on", default=on) for s in ("left", "right")]
    )
    suffixes = operation.argument(None, "suffixes", default=("_x", "_y"))
    sides = []
    for source, keys, suffix in zip((left, right), given, suffixes, strict=True):
        index = source.value.index
        levels = enumerate(index.names if keys is None else ())
        labelled = dict(_keys(keys)) | {
            _label(name): pd.Series(index.get_level_values(n)) for n, name in levels
        }
        table = FrameTable(source, {k: v for k, v in labelled.items() if v is not None})
        names = list(dict.fromkeys([*labelled, *map(str, source.value)]))
        in_result = [n if n in result.value or n in labelled else f"{n}{suffix}" for n in names]
        sides.append(Side(table, list(labelled), in_result))
    how = "anti" if "anti" in how else how
    repeats = check_join(Join(sides[0], sides[1], how, partial(len, result.value)), report)
    result.history = replace(result.history, repeats=(*repeats_of([left, right]), *repeats))


def _keys(given: Any) -> Iterator[tuple[str, Extra | None]]:
    """Each with its label, and with its values unless the frame has a column of that name."""
    for place, key in enumerate(as_list(given)):
        if isinstance(key, pd.Grouper) and key.freq is not None:
            yield "(period)", partial(_periods, _label(key.key or key.level), key.freq)
        elif isinstance(key, pd.Series | pd.Index | pd.Categorical | np.ndarray):
            values = pd.Series(key)
            # Made from a column, it has that column's name but not its values.
            yield derived("key" if values.name is None else values.name) + " " * place, values
        else:
            yield str(getattr(key, "key", key)), None


def _periods(column: str, frequency: Any, rows: pd.DataFrame) -> pd.Series:
    dates = rows[column]
    dates = dates.dt.tz_localize(None) if dates.dt.tz else dates
    code = pd.tseries.frequencies.to_offset(frequency).freqstr
    unit = re.match(r"W-S..|[MQY]|", code)  # For any other, days will do: they are not checked.
    return dates.dt.to_period(unit[0] if unit and unit[0] else "D")


def _grouping(operation: Operation) -> Grouping:
    source, own = _in_its_table(operation.receiver)
    index = source.value.index
    if operation.name == "resample":
        column = _label(operation.argument(None, "on", "level", default=index.names[0]))
        keys: dict[str, Extra | None] = {
            "(period)": partial(_periods, column, operation.argument(0, "rule"))
        }
    else:
        levels = as_list(operation.argument(None, "level"))
        given = [index.names[n] if isinstance(n, int) else n for n in levels]
        keys = dict(_keys(operation.argument(0, "by", default=given)))
    if isinstance(operation.receiver.value, pd.Series):
        source.value = source.value.assign(**{name: one.array for name, one in own.items()})
    return Grouping(source, keys, "dropna" not in operation.keywords, list(own))


def _on_groups(operation: Operation, grouping: Grouping, report: Report) -> None:
    if operation.name in ("[]", "."):
        selected = [str(label) for label in as_list(operation.argument(0))]
        operation.result.history = History(notes=(replace(grouping, selected=selected),))
    elif operation.name == "resample":
        column = operation.argument(None, "on", default=grouping.source.value.index.names[0])
        period = partial(_periods, _label(column), operation.argument(0, "rule"))
        keys = {**grouping.keys, "(period)": period}
        operation.result.history = History(notes=(replace(grouping, keys=keys),))
    elif operation.name in (*_AGGREGATING, "apply", "describe", "value_counts"):
        columns = [label for label in grouping.selected if label not in grouping.keys]
        _aggregate(operation, grouping, list(_measures(operation, columns)), report)


def _on_all_rows(operation: Operation, report: Report) -> None:
    receiver, result = operation.receiver, operation.result.value
    is_across = operation.argument(None, "axis") in (1, "columns")
    is_of_means = any(not means.output for means in receiver.history.means)
    if is_across and not is_of_means:
        return
    source, own = _in_its_table(receiver)
    measures = list(_measures(operation, list(own)))
    if not any(measure.function in OF_VALUES for measure in measures):
        return
    if all(getattr(values, "dtype", None) == "bool" for values in own.values()):
        return  # It counts the rows for which something holds, often the missing ones.
    # Over a table of means, the labels that remain are the groups that remain.
    by = [name for name in result.index.names if name] if is_of_means and _is_data(result) else []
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


def _pivot_table(operation: Operation, report: Report) -> None:
    given = [*as_list(operation.argument(1, "index")), *as_list(operation.argument(2, "columns"))]
    keys = dict(_keys(given))
    others = [label for label in operation.receiver.value if label not in keys]
    columns = [str(label) for label in as_list(operation.argument(0, "values", default=others))]
    function = operation.operand(3, "aggfunc") or Operand("mean")
    as_agg = replace(operation, name="agg", positional=[function], keywords={})
    grouping = Grouping(operation.receiver, keys, "dropna" not in operation.keywords)
    _aggregate(operation, grouping, list(_measures(as_agg, columns)), report)


def _crosstab(operation: Operation, report: Report) -> None:
    index, columns = operation.operand(0, "index"), operation.operand(1, "columns")
    if index and columns and index.table:
        keys = dict(_keys([*as_list(index.value), *as_list(columns.value)]))
        grouping = Grouping(index.table, keys, "dropna" not in operation.keywords)
        _aggregate(operation, grouping, [Measure("size")], report)
