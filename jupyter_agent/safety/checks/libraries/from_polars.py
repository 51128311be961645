"""Polars' operations. An expression has no data, so it is checked when a frame is given it."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd
import polars as pl

from ..aggregations import OF_VALUES, Aggregation, Measure, check_aggregation, check_dropna
from ..filters import Comparison, check_comparison, check_unknown
from ..history import History, Operand, Operation, as_list, repeats_of
from ..joins import Join, Side, check_join
from ..report import NotCheckedError, Report
from ..tables import (
    OUTCOME,
    SAMPLE_ROWS,
    Table,
    derived,
    sample_positions,
)
from .columns import ColumnCheck, check_of
from .pandas_tables import name_of

_FUNCTIONS = {name: name for name in OF_VALUES} | {"len": "size", "count": "count"}
_WHOLE_FILTER = "(filter)"


class PolarsTable(Table):
    def __init__(self, source: Operand, extras: Mapping[str, pl.Expr], report: Report) -> None:
        frame = source.value
        size = len(frame) if isinstance(frame, pl.DataFrame) else None
        super().__init__(name_of(source), source.history, size)
        self._frame, self._extras, self._report = frame, extras, report

    @cached_property
    def sample(self) -> pd.DataFrame:
        if isinstance(self._frame, pl.LazyFrame):
            rows = self._converted(_first_rows(self._frame, self.name, self._report))
            if len(rows) == SAMPLE_ROWS:
                self._report.checked_in_part(self.name, SAMPLE_ROWS)
            return rows
        if self.is_sample_whole:
            return self._converted(self._frame)
        return self._converted(self._frame[sample_positions(len(self._frame))])

    @cached_property
    def block(self) -> pd.DataFrame:
        name, low, high = self.band() or ("", 0, 0)
        if isinstance(self._frame, pl.LazyFrame) or name not in self._frame.columns:
            return self.sample
        places = self._frame[name].is_between(low, high).arg_true()
        return self._converted(self._frame[places.head(SAMPLE_ROWS)])

    def all_rows(self, columns: Sequence[str]) -> pd.DataFrame | None:
        if self.is_sample_whole or isinstance(self._frame, pl.LazyFrame):
            return super().all_rows(columns)
        return self._converted(self._frame, list(dict.fromkeys(columns)))

    def _converted(self, frame: pl.DataFrame, columns: Sequence[str] = ()) -> pd.DataFrame:
        rows = frame.lazy().with_columns(**self._extras).select(columns or pl.all())
        return rows.with_columns(pl.col(pl.Decimal).cast(pl.Float64)).collect().to_pandas()


def _first_rows(frame: pl.LazyFrame, name: str, report: Report) -> pl.DataFrame:
    plan = frame.explain(optimized=False)
    if "://" in plan or "python" in plan.lower():
        raise NotCheckedError(f"{name} is remote, or calls a Python function")
    with report.querying() as seconds:
        query, deadline = (
            frame.head(SAMPLE_ROWS).collect(background=True),
            time.monotonic() + seconds,
        )
        while (rows := query.fetch()) is None:
            if time.monotonic() > deadline:
                query.cancel()
                raise TimeoutError
            time.sleep(0.001)
    return rows


@dataclass(frozen=True, eq=False)
class Pending:
    """A note on an expression: `outcome` was made from `column`."""

    column: pl.Expr
    outcome: pl.Expr
    check: ColumnCheck | None = None
    function: str = ""
    is_negation: bool = False


@dataclass(frozen=True, eq=False)
class Grouping:
    """A note on a `group_by`, which holds its frame anyway."""

    source: Operand
    keys: Mapping[str, pl.Expr]


def after(operation: Operation, report: Report) -> None:
    name, receiver, result = operation.name, operation.receiver, operation.result
    groupings = [note for note in receiver.history.notes if isinstance(note, Grouping)]
    if isinstance(result.value, pl.Expr):
        result.history = History(notes=tuple(_notes_on_expression(operation)))
    elif isinstance(receiver.value, pl.Series):
        _on_series(operation, report)
    elif groupings:
        _aggregate(operation, groupings[0], report)
    elif not isinstance(receiver.value, pl.DataFrame | pl.LazyFrame):
        return
    elif name in ("group_by", "group_by_dynamic"):
        _check_expressions(operation, report)
        result.history = History(notes=(Grouping(receiver, dict(_keys(operation))),))
    elif name == "join":
        _join(operation, report)
    elif name == "drop_nulls":
        table = PolarsTable(receiver, {}, report)
        check_dropna(table, [] if operation.argument(0, "subset") else table.columns, report)
    elif name in ("[]", "get_column") and isinstance(result.value, pl.Series):
        result.table = receiver
    elif name in ("filter", "with_columns"):
        _check_expressions(operation, report)
    elif name == "select" or name in OF_VALUES:
        _aggregate(operation, Grouping(receiver, {}), report)


def _expressions(operation: Operation) -> Iterator[tuple[str, Any]]:
    """Each argument, also out of a list, with the keyword that names it or ""."""
    yield from (("", one) for given in operation.positional for one in as_list(given.value))
    yield from ((keyword, given.value) for keyword, given in operation.keywords.items())


def _pending(operation: Operation, expression: Any) -> list[Pending]:
    return [note for note in operation.history_of(expression).notes if isinstance(note, Pending)]


def _notes_on_expression(operation: Operation) -> Iterator[Pending]:
    name, column, outcome = operation.name, operation.receiver.value, operation.result.value
    outcome = outcome.alias(OUTCOME)  # A note that held its own expression would keep it alive.
    # A window keeps the rows, so it sums nothing up.
    for given in (column, *(one for _, one in _expressions(operation))):
        yield from (n for n in _pending(operation, given) if not (name == "over" and n.function))
    operation = replace(operation, positional=list(map(_evaluated, operation.positional)))
    if column is pl and isinstance(operation.argument(0), str):
        column = pl.col(operation.argument(0))
    is_negation = name in ("ne", "not_") or (name == "operator" and not operation.positional)
    if name in _FUNCTIONS:
        counted = column if isinstance(column, pl.Expr) else pl.lit(1)
        yield Pending(counted, outcome, function=_FUNCTIONS[name])
    elif isinstance(column, pl.Expr) and ((check := check_of(operation)) or is_negation):
        compared = _pending(operation, column) if name != "ne" else []
        yield Pending(compared[-1].column if compared else column, outcome, check, "", is_negation)


def _evaluated(operand: Operand) -> Operand:
    """The value of a constant expression, such as `pl.date(2024, 1, 31)`."""
    is_constant = isinstance(operand.value, pl.Expr) and not operand.value.meta.root_names()
    with suppress(pl.exceptions.PolarsError, ValueError):
        return Operand(pl.select(operand.value).item()) if is_constant else operand
    return operand


def _label(expression: pl.Expr) -> str:
    return expression.meta.output_name(raise_if_undetermined=False) or ""


def _check_expressions(operation: Operation, report: Report) -> None:
    given = [one for _, one in _expressions(operation) if isinstance(one, pl.Expr)]
    for name, wanted in operation.keywords.items() if operation.name == "filter" else ():
        table = PolarsTable(operation.receiver, {OUTCOME: pl.col(name) == wanted.value}, report)
        check_comparison(Comparison(table, name, "eq", [wanted.value]), report)
    for pending in (note for one in given for note in _pending(operation, one)):
        label = _labelled(pending.column)[0]
        if pending.function or not label.strip():
            continue
        extras = {label: pending.column, OUTCOME: pending.outcome}
        drops_unknown = pending.is_negation and operation.name == "filter"
        if drops_unknown:
            extras[_WHOLE_FILTER] = pl.all_horizontal(given)
        table = PolarsTable(operation.receiver, extras, report)
        if pending.check:
            pending.check(table, label, report)
        if drops_unknown:
            check_unknown(table, label, OUTCOME, _WHOLE_FILTER, report)


def _on_series(operation: Operation, report: Report) -> None:
    receiver, outcome = operation.receiver, operation.result.value
    label = receiver.value.name or "value"
    alone = replace(receiver, value=receiver.value.to_frame(label))
    if operation.name in OF_VALUES:
        source = replace(receiver, value=receiver.table.value) if receiver.table else alone
        table = PolarsTable(source, {}, report)
        check_aggregation(Aggregation(table, [Measure(operation.name, label)]), report)
    elif isinstance(outcome, pl.Series) and (check := check_of(operation)):
        both = replace(alone, value=alone.value.with_columns(outcome.alias(OUTCOME)))
        check(PolarsTable(both, {}, report), label, report)


def _labelled(key: Any, name: str = "") -> tuple[str, pl.Expr]:
    expression = pl.col(key) if isinstance(key, str) else key
    # An expression that is named after a column must not take that column's place.
    is_column = expression.meta.is_column()
    return _label(expression) if is_column else derived(name or _label(expression)), expression


def _keys(operation: Operation) -> Iterator[tuple[str, pl.Expr]]:
    if operation.name == "group_by_dynamic":
        _, dates = _labelled(operation.argument(0, "index_column"))
        yield "(period)", dates.dt.truncate(operation.argument(None, "every"))
        yield from map(_labelled, as_list(operation.argument(None, "group_by")))
    else:
        given = _expressions(operation)
        yield from (_labelled(key, name) for name, key in given if name != "maintain_order")


def _aggregate(operation: Operation, grouping: Grouping, report: Report) -> None:
    _check_expressions(replace(operation, receiver=grouping.source), report)
    extras, measures = dict(grouping.keys), list[Measure]()
    for output, expression in _expressions(operation):
        for pending in (note for note in _pending(operation, expression) if note.function):
            label, values = _labelled(pending.column)
            name = output or _label(expression)
            if pending.function == "size":
                measures.append(Measure("size"))
            # Part of a group, as after `filter`, doesn't line up with the rows.
            elif label.strip() and not re.search(r"\.(filter|unique|drop_null|slice)", str(values)):
                extras[label] = values
                measures.append(Measure(pending.function, label, name))
    table = PolarsTable(grouping.source, extras, report)
    if function := _FUNCTIONS.get(operation.name):
        others = [""] if function == "size" else [c for c in table.columns if c not in extras]
        measures += [Measure(function, column) for column in others]
    if measures:
        aggregation = Aggregation(table, measures, list(grouping.keys))
        operation.result.history = check_aggregation(aggregation, report)


def _join(operation: Operation, report: Report) -> None:
    left, right, result = operation.receiver, operation.operand(0, "other"), operation.result
    how = operation.argument(2, "how", default="inner")
    if right is None or how == "cross":
        return
    on, suffix = operation.argument(1, "on"), operation.argument(None, "suffix", default="_right")
    sides: list[Side] = []
    for source, word in ((left, "left_on"), (right, "right_on")):
        keys = dict(map(_labelled, as_list(operation.argument(None, word, default=on))))
        table = PolarsTable(source, keys, report)
        taken = sides[0].in_result if sides else ()
        others = [f"{n}{suffix}" if n in taken else n for n in table.columns if n not in keys]
        sides.append(Side(table, list(keys), [*(taken[: len(keys)] or keys), *others]))
    joined = PolarsTable(result, {}, report)
    how = "outer" if how == "full" else how
    repeats = check_join(Join(sides[0], sides[1], how, lambda: joined.size), report)
    result.history = replace(result.history, repeats=(*repeats_of([left, right]), *repeats))
