"""A query's joins, filters, conversions and aggregations, each measured by a query of our own."""

from __future__ import annotations  # Colab's sqlglot has no `exp.Expr`.

import datetime
import re
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from typing import Any

import sqlglot
from sqlglot import exp

from ....data.values import is_a
from ..aggregations import check_aggregation
from ..history import History, Operation
from ..joins import check_join
from ..report import NotCheckedError, Report
from .connections import Database, database_behind
from .sql_aggregations import aggregation_of
from .sql_expressions import check_expressions
from .sql_joins import join_of
from .sql_tables import Scope

_WORTH_PARSING = re.compile(r"(?i)\b(join|where|group|sum|avg|median|\w*cast)\b")
_HOLE = re.compile(r"""(?P<skipped>'[^']*'|"[^"]*"|--.*)|[?$](?P<number>\d+)|\?|%s""")


def before(operation: Operation, report: Report) -> None:
    query = operation.argument(0, "sql", "query", "statement")
    text: str = getattr(query, "text", query)
    if operation.name.startswith("read_"):
        connection, given = (
            operation.argument(1, "con", "connection"),
            operation.argument(None, "params"),
        )
    else:
        connection, given = operation.receiver.value, operation.argument(1, "params", "parameters")
    if not _WORTH_PARSING.search(text):
        return
    with ExitStack() as stack:
        try:
            database = database_behind(connection, stack, operation.name, report)
            if database and (tree := _parsed(text, given, database.dialect)):
                variables = operation.variables()
                names = {table.name for table in tree.find_all(exp.Table)}
                database.frames = {name: variables[name] for name in names & variables.keys()}
                _refuse_unrepeatable(tree, database, variables)
                operation.result.history = _Query(database, operation, report).check(tree)
        except sqlglot.errors.SqlglotError:
            report.unchecked.add("A query was not checked: its SQL could not be read.")
        except NotCheckedError as reason:
            report.unchecked.add(f"A query was not checked: {reason}.")


def _parsed(text: str, given: Any, dialect: str) -> exp.Expr | None:
    """With its parameters filled in. None for a statement that has no query."""
    if given is not None and not isinstance(given, Mapping):
        given, numbers = {f"p{n}": value for n, value in enumerate(given, 1)}, count(1)
        text = _HOLE.sub(lambda m: m["skipped"] or f":p{m['number'] or next(numbers)}", text)
    parsed = sqlglot.parse(text, dialect)
    tree, *more = (one for one in parsed if one and not isinstance(one, exp.Semicolon))
    if more:
        raise NotCheckedError("it has several statements")
    for hole in list(tree.find_all(exp.Placeholder, exp.Parameter)):
        if hole.name not in (given or ()):
            raise NotCheckedError("its parameters could not be filled in")
        value = given[hole.name]
        hole.replace(exp.convert(str(value) if isinstance(value, datetime.date) else value))
    return tree if isinstance(tree, exp.Query | exp.Create | exp.Insert) else None


def _refuse_unrepeatable(tree: exp.Expr, database: Database, variables: Mapping[str, Any]) -> None:
    texts = [one.name for one in tree.find_all(exp.Literal, exp.Identifier)]
    if any(re.match(r"\w+://", text) for text in texts):
        raise NotCheckedError("it reads a remote file")
    functions = {one.name.lower() for one in tree.find_all(exp.Anonymous)}
    if functions and functions & database.own_functions():
        raise NotCheckedError("it calls a function of your own")
    if tree.find(exp.Rand, exp.TableSample, exp.Delete, exp.Update) or "nextval" in functions:
        raise NotCheckedError("running it twice would change its result")
    # DuckDB may have one under any name, and its rows can be read only once.
    is_stream = (is_a(value, "pyarrow", "RecordBatchReader") for value in variables.values())
    if database.dialect == "duckdb" and any(is_stream):
        raise NotCheckedError("it may read a stream")


class _Query:
    def __init__(self, database: Database, operation: Operation, report: Report) -> None:
        self._database, self._operation, self._report = database, operation, report
        #: Those of the common table expressions, by name.
        self._histories: dict[str, History] = {}

    def check(self, node: exp.Expr) -> History:
        """Returns the history of the rows that `node` gives."""
        for clause in (one for one in node.iter_expressions() if isinstance(one, exp.With)):
            for table in () if clause.recursive else clause.expressions:
                self._histories[table.alias.lower()] = self.check(table.this)
        if isinstance(node, exp.Table):
            frame = self._database.frames.get(node.name)
            return self._histories.get(node.name.lower()) or self._operation.history_of(frame)
        if isinstance(node, exp.Subquery):
            return self.check(node.this)
        if isinstance(node, exp.Select):
            has_source = any(isinstance(one, exp.From) for one in node.iter_expressions())
            return self._check_select(node) if has_source else History()
        for part in node.iter_expressions():  # A UNION, or CREATE TABLE AS.
            if isinstance(part, exp.Query):
                self.check(part)
        return History()

    def _check_select(self, select: exp.Select) -> History:
        scope = Scope(select, self._database, self._report)
        histories = [self.check(source) for source in scope.sources]
        history = replace(histories[0], means=tuple(m for one in histories for m in one.means))
        for number in range(1, len(histories)):
            if join := join_of(scope, number, history, histories[number]):
                repeats = check_join(join, self._report)
                history = replace(history, repeats=(*history.repeats, *repeats))
        check_expressions(scope, history, self._report)
        for inner in scope.own(exp.Select):
            if not inner.find_ancestor(exp.From, exp.Join, exp.With) and not _is_correlated(inner):
                self.check(inner)
        if aggregation := aggregation_of(scope, history):
            return check_aggregation(aggregation, self._report)
        is_filtered = bool(select.args.get("where") or select.args.get("limit"))
        repeats = () if select.args.get("distinct") else history.repeats
        return History(
            repeats, () if is_filtered else history.means, history.is_subset or is_filtered
        )


def _is_correlated(select: exp.Select) -> bool:
    tables = {table.alias_or_name.lower() for table in select.find_all(exp.Table, exp.Subquery)}
    return any(one.table and one.table.lower() not in tables for one in select.find_all(exp.Column))
