"""What a SELECT sums, averages or counts, and by which keys."""

from __future__ import annotations  # Colab's sqlglot has no `exp.Expr`.

from collections.abc import Iterator

from sqlglot import exp

from ..aggregations import Aggregation, Measure
from ..history import History
from ..tables import derived, is_derived
from .sql_tables import QueriedTable, Scope

_FUNCTIONS = {"sum": "sum", "avg": "mean", "median": "median", "count": "count"}


def aggregation_of(scope: Scope, history: History) -> Aggregation | None:
    extras: dict[str, exp.Expr] = {}

    def labelled(expression: exp.Expr, alias: str = "") -> str:
        label = scope.label_of(expression)
        label = derived(alias) if alias and is_derived(label) else label
        while is_derived(label) and extras.setdefault(label, expression) != expression:
            label = derived(label)
        extras.setdefault(label, expression)
        return label

    measures = []
    for node in scope.own(exp.AggFunc):
        function = _function_of(node)
        is_plain = not isinstance(node.parent, exp.Window | exp.Filter)
        if not function or not is_plain or node.find(exp.Distinct):
            continue
        named_as = node.find_ancestor(exp.Alias)
        division = node.find_ancestor(exp.Div)
        if function == "sum" and division and division.right.find(exp.Count):
            function = "mean"
        if function == "count":
            measures.append(Measure("size"))
        elif scope.is_of_rows(node.this):
            measures.append(
                Measure(function, labelled(node.this), named_as.alias if named_as else "")
            )
    if not measures:
        return None
    keys = list(_group_keys(scope))
    if not all(scope.is_of_rows(key.unalias()) for key in keys):
        return None
    by = [labelled(key.unalias(), key.alias) for key in keys]
    everything = range(len(scope.sources))
    table = QueriedTable(scope, everything, history, extras, is_filtered=True)
    return Aggregation(table, measures, by)


def _function_of(node: exp.Expr) -> str | None:
    # Colab's sqlglot reads MEDIAN as this.
    if isinstance(node, exp.PercentileCont) and node.expression == exp.Literal.number(0.5):
        return "median"
    return _FUNCTIONS.get(node.key)


def _group_keys(scope: Scope) -> Iterator[exp.Expr]:
    group, selected = scope.select.args.get("group"), scope.select.expressions
    if group and group.args.get("all"):
        yield from (one for one in selected if not one.find(exp.AggFunc))
    by_alias = {one.alias.lower(): one for one in selected if one.alias}
    for key in group.expressions if group else ():
        if key.is_int:
            yield selected[key.to_py() - 1]
        elif isinstance(key, exp.Column) and not key.table and not scope.place_of(key):
            yield by_alias.get(key.name.lower(), key)
        else:
            yield key
