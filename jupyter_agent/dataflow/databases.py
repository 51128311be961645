"""Connections, cursors and SQL."""

import re
from typing import TYPE_CHECKING

from . import files
from .arguments import Call
from .state import State
from .values import HOLE, NOTHING, Value, new, reach

if TYPE_CHECKING:
    from .functions import Reader

SQL_CALLS = ("sql", "query", "execute", "executemany", "executescript", "sqldf", "from_query")

_READING = ("cursor", "connect", "df", "pl", "arrow", "show", "table", "to_df")
_QUERY = re.compile(
    r"(\s|\(|--.*\n)*(select|with|from|describe|show|summarize|explain|pragma table_info)\b",
    re.IGNORECASE,
)
_CHANGING_SQL = re.compile(r"\b(insert|update|delete|create|drop|into|nextval)\b", re.IGNORECASE)


def only_queries(sql: str | None) -> bool:
    return bool(sql and _QUERY.match(sql) and not _CHANGING_SQL.search(sql))


def connect(state: State, call: Call) -> Value:
    connection = new("database")
    path = HOLE if call.values and call.first.text is None else call.first.text
    if path and ":memory:" not in path and not path.endswith("://"):
        path = path.rpartition(":///")[2]
        files.read(state, path)
        files.kept_open(state, connection, path)
        for thing in connection.things:  # Another connection may write to the same file.
            shared = state.objects[f"database {path.rpartition('/')[2]}"]
            shared.kind = "database"
            thing.holds.add(shared)
    return connection


def method(reader: "Reader", owner: Value, call: Call) -> Value:
    state, name = reader.state, call.name
    sql = call.first.text if name in SQL_CALLS else None
    named = _duckdb_sources(reader, sql) if name in SQL_CALLS else NOTHING
    reads = name in _READING or name.startswith(("fetch", "read_")) or only_queries(sql)
    if not reads:
        state.change(thing for thing in reach(owner) if thing.kind == "database")
    if name in ("register", "create_function"):
        state.store(owner, call.any)
    elif re.match(r"(?is)\s*create\b.*?\bview\b", sql or ""):
        state.store(owner, named)
    reader.run_given(owner, NOTHING)
    if name in ("df", "pl", "to_df", "fetchdf", "fetch_df"):
        return new("table")
    if name.startswith("fetch"):
        return new("container")
    return new("database", owner, named, used_up=name in ("cursor", "execute"))


def _duckdb_sources(reader: "Reader", sql: str | None) -> Value:
    """DuckDB finds frames and files by their names."""
    if "duckdb" not in reader.state.packages:
        return NOTHING
    for path in re.findall(r"'([^'\n]+\.[A-Za-z]\w*)'", sql or ""):
        copies = re.search(rf"(?i)\bto\s+'{re.escape(path)}'", sql or "")
        (files.write if copies else files.read)(reader.state, path)
    hidden = sql is None or re.search(rf"(?i)\b(from|join)\s+\w*{HOLE}", sql)
    return reader.load_words(None if hidden else sql)
