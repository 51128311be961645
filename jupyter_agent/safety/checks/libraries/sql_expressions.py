"""The comparisons and conversions of a SELECT."""

from __future__ import annotations  # Colab's sqlglot has no `exp.Expr`.

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from ..conversions import check_conversion
from ..filters import Comparison, check_comparison, check_unknown
from ..history import History
from ..report import Report
from ..tables import means_no_value
from .sql_tables import QueriedTable, Scope

_OPERATORS: dict[type, str] = {
    exp.EQ: "eq",
    exp.NEQ: "ne",
    exp.LT: "lt",
    exp.LTE: "le",
    exp.GT: "gt",
    exp.GTE: "ge",
}
# SQLite's and DuckDB's functions that give NULL for a text that they can't read.
_PARSING = re.compile(r"(?i)(date|datetime|strftime|julianday|try_strptime)\(")
_WHOLE_FILTER = "(filter)"


def check_expressions(scope: Scope, history: History, report: Report) -> None:
    """Those of the WHERE are checked on all rows, and the others on the rows that it keeps."""
    where, nodes = scope.select.args.get("where"), scope.own(exp.Predicate, exp.Func)
    inside = {id(node) for node in where.walk()} if where else set()
    _check_nodes([node for node in nodes if id(node) in inside], where, scope, history, report)
    rest = [node for node in nodes if id(node) not in inside]
    _check_nodes(
        rest, None, scope, replace(history, is_subset=history.is_subset or bool(where)), report
    )


def _check_nodes(
    nodes: Sequence[Any], where: exp.Where | None, scope: Scope, history: History, report: Report
) -> None:
    """One query fetches the operand and the outcome of every comparison and conversion."""
    extras: dict[str, exp.Expr] = {_WHOLE_FILTER: exp.paren(where.this)} if where else {}
    found: list[tuple[exp.Expr, str, str, str]] = []
    for node in nodes:
        operand, outcome, function = _conversion(scope, node) or (node.this, node, "")
        is_wanted = function or (isinstance(node, exp.Predicate) and _compared(node))
        if is_wanted and isinstance(operand, exp.Expression) and scope.is_of_rows(operand):
            label, result = scope.label_of(operand), f"(outcome {len(found)})"
            if extras.setdefault(label, operand) == operand:
                extras[result] = exp.paren(outcome)
                extras |= {scope.label_of(one): one for one in operand.find_all(exp.Column)}
                found.append((node, label, result, function))
    everything = range(len(scope.sources))
    table = QueriedTable(
        scope, everything, history, extras, is_filtered=not where, has_own_columns=False
    )
    for node, label, result, function in found:
        if function:
            check_conversion(table, label, function, report, result)
            continue
        operator, values = _compared(node) or ("", [])
        check_comparison(Comparison(table, label, operator, values, result), report)
        is_negated = (
            isinstance(node, exp.NEQ) or node.find_ancestor(exp.Not) or node.args.get("negate")
        )
        # `name <> ''` is meant to drop the rows that have no name.
        if where and is_negated and not any(map(means_no_value, values)):
            check_unknown(table, label, result, _WHOLE_FILTER, report)


def _conversion(scope: Scope, node: Any) -> tuple[exp.Expr, exp.Expr, str] | None:
    """What is converted, to what, and the function's name."""
    is_sqlite = scope.database.dialect == "sqlite"
    if isinstance(node, exp.TryCast):
        return node.this, node, "TRY_CAST"
    if is_sqlite and isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.NUMERIC_TYPES):
        return node.this, node, "CAST"
    if is_sqlite and isinstance(node, exp.Sum | exp.Avg) and isinstance(node.this, exp.Column):
        return node.this, exp.cast(node.this, "REAL"), node.key.upper()
    column = node.find(exp.Column) if isinstance(node, exp.Func) else None
    called = _PARSING.match(node.sql(scope.database.dialect)) if column else None
    return (column, node, called[1].lower()) if column and called else None


def _compared(node: exp.Expr) -> tuple[str, list[Any]] | None:
    """The operator, and the constants that a column is compared with."""
    if isinstance(node, exp.In):
        return "eq", _constants(node.expressions)
    if isinstance(node, exp.Between):
        return "le", _constants([node.args["high"]])
    values = _constants([node.expression]) if isinstance(node, exp.Binary) else []
    if isinstance(node, exp.Like) and values and not node.args.get("negate"):
        return (
            ("contains", [values[0].strip("%")])
            if re.fullmatch("%.*%", str(values[0]))
            else ("", [])
        )
    if isinstance(node, exp.Like):
        return "", []
    return (_OPERATORS[type(node)], values) if values and type(node) in _OPERATORS else None


def _constants(nodes: Sequence[exp.Expr]) -> list[Any]:
    bare = (node.this if isinstance(node, exp.Cast) else node for node in nodes)
    return [
        one.this if one.is_string else one.to_py() for one in bare if isinstance(one, exp.Literal)
    ]
