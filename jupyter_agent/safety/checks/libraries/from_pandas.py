"""pandas' operations, as joins, aggregations, comparisons and conversions."""

import ast
import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ....code.source import find_all
from ..aggregations import Aggregation, Measure, check_aggregation, check_dropna
from ..conversions import check_conversion
from ..filters import Comparison, check_comparison
from ..history import History, Operand, Operation, as_list, repeats_of
from ..joins import Join, Side, check_join
from ..report import Report
from ..tables import OUTCOME, derived
from .columns import check_of
from .pandas_aggregations import (
    AGGREGATING,
    Grouping,
    check_all_rows,
    check_crosstab,
    check_groups,
    check_pivot_table,
    grouping_of,
)
from .pandas_tables import (
    MAX_COLUMNS,
    FrameTable,
    is_data,
    keys_of,
    label_of,
    table_behind,
)

_QUERY_OPERATORS = {ast.Eq: "eq", ast.In: "eq", ast.NotEq: "ne", ast.NotIn: "ne"}
_QUERY_OPERATORS |= {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}


def before(operation: Operation, report: Report) -> None:
    if operation.name == "dropna" and "inplace" in operation.keywords:
        _dropna(operation, report)


def after(operation: Operation, report: Report) -> None:
    name, receiver, result = operation.name, operation.receiver, operation.result
    # A function such as `pd.merge` or `np.mean` takes first what a method is called on.
    if not is_data(receiver.value) and not receiver.history.notes and operation.positional:
        first, *rest = operation.positional
        is_function = receiver.value is None or receiver.value is pd or receiver.value is np
        if is_function and name != "crosstab":
            operation, receiver = replace(operation, receiver=first, positional=rest), first
    if isinstance(result.value, pd.Series | pd.DataFrame):
        result.table = table_behind(operation)
    is_array = name == "to_numpy" or (name == "." and operation.argument(0) == "values")
    if is_array and isinstance(receiver.value, pd.Series):
        vars(result).update(vars(receiver))  # The checks go on with its name and its table.
    elif name == "apply" and operation.argument(0) in (pd.to_numeric, pd.to_datetime):
        _converted_by_apply(operation, report)
    elif grouping := next((n for n in receiver.history.notes if isinstance(n, Grouping)), None):
        check_groups(operation, grouping, report)
    elif name == "crosstab":
        check_crosstab(operation, report)
    elif not is_data(receiver.value):
        return
    elif name in ("groupby", "resample"):
        result.history = History(notes=(grouping_of(operation),))
    elif name in AGGREGATING:
        check_all_rows(operation, report)
    elif name in ("merge", "join"):
        _merge(operation, report)
    elif name == "pivot_table":
        check_pivot_table(operation, report)
    elif isinstance(receiver.value, pd.Series):
        if name == "value_counts" or check_of(operation):
            _on_column(operation, report)
    elif name == "query":
        _query(operation, report)
    elif name == "dropna" and "inplace" not in operation.keywords:
        _dropna(operation, report)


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
    if right is None or not is_data(right.value) or how == "cross":
        return
    left, right = (replace(one, value=pd.DataFrame(one.value)) for one in (left, right))
    on = operation.argument(1 if is_join else 2, "on")
    if not (is_join or on is not None or {"left_on", "left_index"} & operation.keywords.keys()):
        on = [label for label in left.value if label in right.value]
    given = [operation.argument(None, "left_on", default=on)]
    given.append(None if is_join else operation.argument(None, "right_on", default=on))
    suffixes = operation.argument(None, "suffixes", default=("_x", "_y"))
    sides = []
    for source, keys, suffix in zip((left, right), given, suffixes, strict=True):
        index = source.value.index
        levels = enumerate(index.names if keys is None else ())
        labelled = dict(keys_of(keys)) | {
            label_of(name): pd.Series(index.get_level_values(n)) for n, name in levels
        }
        table = FrameTable(source, {k: v for k, v in labelled.items() if v is not None})
        names = list(dict.fromkeys([*labelled, *map(str, source.value)]))
        in_result = [n if n in result.value or n in labelled else f"{n}{suffix}" for n in names]
        sides.append(Side(table, list(labelled), in_result))
    how = "anti" if "anti" in how else how
    repeats = check_join(Join(sides[0], sides[1], how, partial(len, result.value)), report)
    result.history = replace(result.history, repeats=(*repeats_of([left, right]), *repeats))
