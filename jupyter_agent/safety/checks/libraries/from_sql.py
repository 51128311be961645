"""A query's joins, filters, conversions and aggregations, each measured by a query of our own."""

import datetime
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import sqlglot
from sqlglot import exp

from ....data.values import is_a
from ..aggregations import Aggregation, Measure, check_aggregation
from ..conversions import check_conversion
from ..filters import Comparison, check_comparison, check_unknown
from ..history import History, Operation
from ..joins import Join, Side, check_join
from ..report import NotCheckedError, Report
from ..tables import OUTCOME, derived, is_derived, means_no_value
from .connections import Database, database_behind
from .sql_tables import QueriedTable, Scope

_FUNCTIONS = {exp.Sum: "sum", exp.Avg: "mean", exp.Median: "median", exp.Count: "count"}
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
            database = database_behind(connection, stack, operation.name)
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
            if join := _join(scope, number, history, histories[number]):
                repeats = check_join(join, self._report)
                history = replace(history, repeats=(*history.repeats, *repeats))
        _check_expressions(scope, history, self._report)
        for inner in _own(select, exp.Select):
            if not inner.find_ancestor(exp.From, exp.Join, exp.With) and not _is_correlated(inner):
                self.check(inner)
        if aggregation := _aggregation(scope, history):
            return check_aggregation(aggregation, self._report)
        is_filtered = bool(select.args.get("where") or select.args.get("limit"))
        repeats = () if select.args.get("distinct") else history.repeats
        return History(
            repeats, () if is_filtered else history.means, history.is_subset or is_filtered
        )


def _own(select: exp.Select, *kinds: type[exp.Expr]) -> list[Any]:
    """The nodes of this SELECT, and not of one inside it."""
    nodes = select.walk(prune=lambda one: one is not select and isinstance(one, exp.Select))
    return [one for one in nodes if isinstance(one, kinds) and one is not select]


def _is_correlated(select: exp.Select) -> bool:
    tables = {table.alias_or_name.lower() for table in select.find_all(exp.Table, exp.Subquery)}
    return any(one.table and one.table.lower() not in tables for one in select.find_all(exp.Column))


def _join(scope: Scope, number: int, history: History, own_history: History) -> Join | None:
    pairs = list(_key_pairs(scope, number))
    if not pairs:
        return None
    sides = []
    earlier, clause = range(number), scope.joins[number - 1]
    for place, (numbers, others) in enumerate(((earlier, [number]), ([number], earlier))):
        keys = {scope.label_of(pair[place]): pair[place] for pair in pairs}
        own, theirs = ([pair[side].copy() for pair in pairs] for side in (place, 1 - place))
        has_match = exp.In(
            this=exp.Tuple(expressions=own) if len(own) > 1 else exp.paren(own[0]),
            query=scope.rows_of(others).select(*theirs).subquery(),
        )
        own_table = partial(QueriedTable, scope, numbers, own_history if place else history)
        labels = [label for one in numbers for label in scope.columns[one] if label not in keys]
        with_outcome = own_table(keys | {OUTCOME: has_match}, has_own_columns=False)
        sides.append(Side(own_table(keys), list(keys), [*keys, *labels], with_outcome))
    one = {"(row)": exp.Literal.number(1)}
    joined = QueriedTable(scope, range(number + 1), history, one, has_own_columns=False)
    how = clause.kind.lower() if clause.kind in ("SEMI", "ANTI") else clause.side.lower() or "inner"
    return Join(sides[0], sides[1], "outer" if how == "full" else how, lambda: joined.size)


def _key_pairs(scope: Scope, number: int) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    """What must be equal: of the tables so far, and of the one that is joined to them."""
    clause = scope.joins[number - 1]
    for name in clause.args.get("using") or ():
        first = scope.place_of(exp.Column(this=name))
        own = exp.Column(this=name.copy(), table=exp.to_identifier(clause.this.alias_or_name))
        if first and (second := scope.place_of(own)):
            yield scope.columns[first[0]][first[1]], scope.columns[number][second[1]]
    where = scope.select.args.get("where")
    condition = clause.args.get("on")
    if is_implicit := not clause.args.get("using") and condition in (None, exp.true()):
        condition = where and where.this
    parts = list(condition.flatten()) if isinstance(condition, exp.And) else [condition]
    for equal in (part for part in parts if isinstance(part, exp.EQ)):
        for left, right in ((equal.left, equal.right), (equal.right, equal.left)):
            of_left, of_right = _sources_of(scope, left), _sources_of(scope, right)
            if of_left and max(of_left) < number and of_right == {number}:
                if is_implicit:  # As `FROM a, b WHERE ...`, whose rows we fetch without the WHERE.
                    clause.on(equal.copy(), copy=False).set("kind", "INNER")
                yield left, right


def _sources_of(scope: Scope, expression: exp.Expr) -> set[int]:
    places = (scope.place_of(column) for column in expression.find_all(exp.Column))
    return {place[0] for place in places if place}


def _is_of_rows(scope: Scope, expression: exp.Expr) -> bool:
    """Whether it has a value for each row before they are grouped."""
    columns = list(expression.find_all(exp.Column))
    is_known = bool(columns) and all(map(scope.place_of, columns))
    return is_known and not expression.find(exp.AggFunc, exp.Window, exp.Select)


def _check_expressions(scope: Scope, history: History, report: Report) -> None:
    """Those of the WHERE are checked on all rows, and the others on the rows that it keeps."""
    where, nodes = scope.select.args.get("where"), _own(scope.select, exp.Predicate, exp.Func)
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
        if is_wanted and isinstance(operand, exp.Expr) and _is_of_rows(scope, operand):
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


def _aggregation(scope: Scope, history: History) -> Aggregation | None:
    extras: dict[str, exp.Expr] = {}

    def labelled(expression: exp.Expr, alias: str = "") -> str:
        label = scope.label_of(expression)
        label = derived(alias) if alias and is_derived(label) else label
        while is_derived(label) and extras.setdefault(label, expression) != expression:
            label = derived(label)
        extras.setdefault(label, expression)
        return label

    measures = []
    for node in _own(scope.select, *_FUNCTIONS):
        if isinstance(node.parent, exp.Window | exp.Filter) or node.find(exp.Distinct):
            continue
        function, named_as = _FUNCTIONS[type(node)], node.find_ancestor(exp.Alias)
        division = node.find_ancestor(exp.Div)
        if function == "sum" and division and division.right.find(exp.Count):
            function = "mean"
        if function == "count":
            measures.append(Measure("size"))
        elif _is_of_rows(scope, node.this):
            measures.append(
                Measure(function, labelled(node.this), named_as.alias if named_as else "")
            )
    if not measures:
        return None
    keys = list(_group_keys(scope))
    if not all(_is_of_rows(scope, key.unalias()) for key in keys):
        return None
    by = [labelled(key.unalias(), key.alias) for key in keys]
    everything = range(len(scope.sources))
    table = QueriedTable(scope, everything, history, extras, is_filtered=True)
    return Aggregation(table, measures, by)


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
