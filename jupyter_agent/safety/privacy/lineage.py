"""Finding, from the code that has run, which variables may have data values as labels."""

import ast
import re
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import lru_cache

from ...code.literals import parsed
from ...code.source import called_name, constants_in, find_all

_RESHAPES = {
    *("pivot", "pivot_table", "crosstab", "unstack", "get_dummies", "to_dummies", "T", "transpose"),
    *("swapaxes", "set_axis", "to_dict", "from_dict", "to_frame", "to_dataset"),
    *("get_feature_names_out", "set_output", "categories_", "classes_", "dmatrix", "dmatrices"),
    *("to_pandas_adjacency", "add_prefix", "add_suffix", "partition_by", "unnest"),
}
_MAKES_NAMES = {"globals", "locals", "vars", "exec", "setattr", "user_ns", "push", "__dict__"}
_READS = re.compile(
    r"(read|scan|load|open|fetch)_\w+|json_normalize|connect|create_engine|sql|table|execute"
)
# With these, a row of data can become the header.
_MOVES_HEADER = {"header", "skiprows", "skip_rows", "names", "orient"}
_WRITES_TABLES = {"to_sql", "write_database", "execute", "executescript", "sql", "register"}
_CHANGES = {"insert", "append", "extend", "update", "setdefault", "add"}
_ONLY_CHOOSE = {"drop", "read_parquet", "read_feather", "to_csv", "to_table", "scanner"}
_OWN_LABELS = {"columns", "select_dtypes", "feature_names", "description"}
_MAKES_TABLE = {
    *("to_sql", "write_database", "register", "create", "create_table", "create_view", "to_table"),
    *("to_view", "saveAsTable", "createOrReplaceTempView", "Table"),
}
# The text ends, or has a placeholder, where a name should stand.
_SQL_NAMING = re.compile(
    r"(?i)\b(table|view|exists|schema|rename to|add( column)?)\s+[\w\"`\[.]*($|%|\{)"
)
_SQL_PIVOT = re.compile(r"(?i)\b(pivot|crosstab)\b")


@dataclass
class Lineage:
    #: Variables whose labels may be values.
    reshaped: set[str] = field(default_factory=set)
    #: Those named where such a variable was written to a database. One is the connection.
    written_to: set[str] = field(default_factory=set)
    #: Variables that were last set by reading a file or a table as it stands.
    read: set[str] = field(default_factory=set)
    #: Every variable that the code names.
    mentioned: set[str] = field(default_factory=set)
    makes_names: bool = False
    #: Some code has given a table a name that it computed, perhaps from a value.
    names_tables: bool = False
    #: Variables that hold what is written out, such as a list of columns.
    fixed: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class _Statement:
    uses: frozenset[str]
    sets: frozenset[str]
    words: frozenset[str]
    reshapes: bool
    reads: bool
    #: The variables that it takes labels from.
    labels_from: frozenset[str]
    #: It assigns what is written out, such as a list of columns.
    is_fixed: bool
    #: The variables that it takes the name of a table from.
    tables_from: frozenset[str] = frozenset()


def lineage_of(sources: Iterable[str], after: Lineage | None = None) -> Lineage:
    """A cell may have failed halfway, so only reading a variable anew clears it."""
    found = Lineage(**{name: copy(value) for name, value in vars(after or Lineage()).items()})
    fixed = found.fixed
    for statement in (one for source in sources for one in _statements(source)):
        found.mentioned |= statement.uses | statement.sets
        found.makes_names |= bool(statement.words & _MAKES_NAMES)
        found.names_tables |= bool(statement.tables_from - fixed)
        found.read -= statement.sets
        reshapes = statement.reshapes or statement.labels_from - fixed
        if statement.is_fixed:
            fixed |= statement.sets
        else:
            fixed -= statement.sets
        if reshapes or statement.uses & found.reshaped:
            found.reshaped |= statement.sets
            if statement.words & _WRITES_TABLES:
                found.written_to |= statement.uses
        elif statement.reads:
            found.reshaped -= statement.sets
            found.read |= statement.sets
    return found


@lru_cache(maxsize=4096)
def _statements(source: str) -> tuple[_Statement, ...]:
    # `%time wide = df.T` runs its line.
    tree = parsed(re.sub(r"(?m)^([ \t]*)%%?(time|prun|capture.*)\b ?", r"\1", source))
    statements = tuple(map(_statement, tree.body if tree else ()))
    if "%R" not in source:
        return statements
    from ...code.r import is_r_cell, names_from_r

    # R code isn't followed, so whatever comes from it may have values for labels.
    names, none = frozenset(names_from_r(source)), frozenset[str]()
    from_r = _Statement(none, names, none, True, False, none, False)
    return (from_r,) if is_r_cell(source) else (from_r, *statements, from_r)


def _statement(statement: ast.stmt) -> _Statement:
    uses, sets, attributes = set[str](), set[str](), set[str]()
    nodes = list(ast.walk(statement))
    for node in nodes:
        if isinstance(node, ast.Name):
            (uses if isinstance(node.ctx, ast.Load) else sets).add(node.id)
        elif isinstance(node, ast.alias):
            sets.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            sets.add(node.name)
        elif isinstance(node, ast.Attribute):
            attributes.add(node.attr)
        sets.update(_changed_by(node))
    calls = list(find_all(statement, ast.Call))
    reshapes = bool((attributes | set(map(called_name, calls))) & _RESHAPES)
    reads = isinstance(statement, ast.Assign) and any(
        _READS.fullmatch(called_name(call))
        and not any(word.arg in _MOVES_HEADER for word in call.keywords)
        for call in calls
    )
    return _Statement(
        frozenset(uses),
        frozenset(sets),
        frozenset(uses | attributes),
        reshapes or any(_SQL_PIVOT.search(str(text)) for text in constants_in(statement)),
        reads,
        frozenset(
            name for node in nodes for part in _label_sources(node) for name in _names_behind(part)
        ),
        isinstance(statement, ast.Assign) and not _names_behind(statement.value),
        frozenset(name for part in _table_names(nodes) for name in _names_behind(part)),
    )


def _table_names(nodes: list[ast.AST]) -> Iterator[ast.AST]:
    """The expressions that new tables are named after, in a call or in SQL that is put together."""
    for node in nodes:
        if isinstance(node, ast.Call) and called_name(node) in _MAKES_TABLE:
            yield from node.args[:1]
            yield from (word.value for word in node.keywords if "name" in (word.arg or ""))
        match node:
            case ast.JoinedStr() | ast.BinOp() | ast.Call(ast.Attribute(attr="format" | "join")):
                if any(_SQL_NAMING.search(str(text)) for text in constants_in(node)):
                    yield node


def _changed_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Call):
        if called_name(node) not in _CHANGES and all(w.arg != "inplace" for w in node.keywords):
            return []
        node = node.func
    elif not isinstance(node, ast.Attribute | ast.Subscript) or isinstance(node.ctx, ast.Load):
        return []
    elif isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        # `df['x'] = ...` adds no label but its own.
        return []
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return [node.id] if isinstance(node, ast.Name) else []


def _label_sources(node: ast.AST) -> list[ast.AST]:
    """The expressions that `node` takes new labels from."""
    match node:
        case ast.DictComp(generators=generators):
            return [generator.iter for generator in generators]
        case ast.Dict(keys=keys, values=values):
            return [key or value for key, value in zip(keys, values, strict=True)]
        case ast.Assign(targets=[ast.Attribute(attr="columns")], value=value):
            return [value]
        case ast.Assign(targets=[ast.Subscript(slice=ast.JoinedStr() | ast.Subscript() as key)]):
            return [key]
        case ast.For(iter=over) if any(map(_sets_computed_key, find_all(node, ast.Subscript))):
            return [over]
        case ast.Call(func=ast.Name(id="dict"), args=[pairs]):
            return [pairs]
        case ast.Call(func=ast.Attribute(attr="apply"), args=[function, *_]):
            inner = {part.attr for part in find_all(function, ast.Attribute)}
            return [node] if inner & {"Series", "value_counts"} else []
        case ast.Call(keywords=words) if called_name(node) not in _ONLY_CHOOSE:
            naming = ("columns", "keys", "names", None if called_name(node) == "assign" else "")
            return [word.value for word in words if word.arg in naming]
    return []


def _sets_computed_key(node: ast.Subscript) -> bool:
    return isinstance(node.ctx, ast.Store) and not isinstance(node.slice, ast.Constant)


def _names_behind(node: ast.AST) -> set[str]:
    """Empty if it is written out, or made from the labels that a frame has already."""
    attributes = {part.attr for part in find_all(node, ast.Attribute)}
    if attributes & _OWN_LABELS and not attributes & {"iloc", "loc", "values", "index", "unique"}:
        return set()
    names = list(find_all(node, ast.Name))
    own = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    own |= {part.arg for part in find_all(node, ast.arg)}
    return {name.id for name in names} - own - {"str", "range", "list", "zip"}
