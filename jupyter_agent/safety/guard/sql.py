"""Which SQL statements change something, and whether that is the user's to approve."""

import re
import sys
from collections.abc import Container, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from ...data.values import is_a

MAX_STATEMENT_CHARACTERS = 300

_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?\*/|(?P<token>'(?:[^']|'')*'|\$\$.*?\$\$|"[^"]*"|`[^`]*`|[\w…]+|\S)""", re.S
)
_ROW_VERBS = {"insert", "update", "delete", "merge"}
_VERBS = {*_ROW_VERBS, "replace", "upsert", "create", "drop", "alter", "truncate", "copy"}
_VERBS |= {"grant", "revoke", "rename", "import"}
_FILLERS = {"or", "replace", "ignore", "abort", "into", "from", "table", "view", "index", "if"}
_FILLERS |= {"not", "exists", "temp", "temporary", "global", "local", "unique", "only", "virtual"}
_FILLERS |= {"materialized", "overwrite", "schema", "macro", "sequence", "type", "function"}


@dataclass(frozen=True)
class Change:
    text: str
    verb: str
    table: str
    is_temporary: bool = False
    #: It adds to the database, and loses nothing that was there.
    only_adds: bool = False


@dataclass
class Database:
    """A connection as far as it is known. One that isn't known is taken to be on disk."""

    in_memory: bool = False
    #: The tables that a database in memory held before the step.
    tables: set[str] = field(default_factory=set)
    temporary: set[str] = field(default_factory=set)

    def judge(self, change: Change, made: Container[str]) -> Literal["ask", "name"]:
        """A change that needn't be asked about is still named, as undo can't take it back."""
        if change.is_temporary or change.table in self.temporary:
            return "name"
        if f"temporary:{change.table}" in made:
            return "name"
        if not self.in_memory:
            return "ask"
        is_hers = change.table in self.tables and f"table:{change.table}" not in made
        return "ask" if is_hers and not change.only_adds else "name"

    def marks(self, change: Change) -> list[str]:
        """What to keep among the things that the run made."""
        if change.verb not in ("create", "write") or change.table in self.tables:
            return []
        return [f"{'temporary' if change.is_temporary else 'table'}:{change.table}"]


def statements(script: str) -> Iterator[tuple[str, list[str]]]:
    """Each statement's text and tokens. Words are in lower case, and strings keep their quotes."""
    tokens: list[str] = []
    start = 0
    for match in _TOKEN.finditer(script + "\n;"):
        if (token := match["token"]) == ";":
            if tokens:
                text = " ".join(script[start : match.start()].split())
                cut = MAX_STATEMENT_CHARACTERS
                yield (text if len(text) <= cut else text[:cut] + "…"), tokens
            tokens = []
        elif token:
            start = start if tokens else match.start()
            tokens.append(token if token[0] == "'" else token.lower())


def change_of(text: str, tokens: list[str]) -> Change | None:
    if tokens[:2] == ["explain", "analyze"]:  # It runs the statement.
        tokens = tokens[2:] or tokens
    if tokens[0] == "with":
        tokens = next((tokens[at:] for at in range(len(tokens)) if _starts(tokens, at)), tokens)
    verb, *rest = tokens
    if verb == "select" and "into" in rest:
        verb, rest = "create", rest[rest.index("into") :]
    if verb not in _VERBS or not rest or (verb == "copy" and copied_to(tokens) is not None):
        return None
    at = next((at for at, token in enumerate(rest) if token not in _FILLERS), len(rest) - 1)
    words = set(rest[:at])
    is_temporary = bool(words & {"temp", "temporary"}) or rest[at] in ("temp", "pg_temp", "#")
    while rest[at + 1 : at + 2] == ["."] and at + 2 < len(rest):
        at += 2
    only_adds = verb in ("create", "insert", "copy") and not words & {"replace", "overwrite"}
    return Change(text, verb, rest[at].strip("\"`'"), is_temporary, only_adds)


def _starts(tokens: list[str], at: int) -> bool:
    """Whether a statement begins here, and not a column that is called `update`."""
    verb, after = tokens[at], tokens[at + 1 : at + 7]
    if verb not in _ROW_VERBS or tokens[at - 1] not in ("(", ")") or not after:
        return False
    return "set" in after if verb == "update" else after[0] in ("into", "from", "or")


def copied_to(tokens: list[str]) -> str | None:
    """The file that DuckDB's COPY or EXPORT writes; "" for a stream."""
    if tokens[:2] == ["export", "database"] or tokens[:2] == ["vacuum", "into"]:
        return unquoted(tokens[2]) if tokens[2:] else ""
    depth = 0
    for at, token in enumerate(tokens[:-1] if tokens[0] == "copy" else []):
        depth += (token == "(") - (token == ")")
        if token == "to" and not depth:
            return "" if tokens[at + 1] == "stdout" else unquoted(tokens[at + 1])
    return None


def sources(tokens: list[str]) -> Iterator[str]:
    """The files and addresses that it reads."""
    for at, token in enumerate(tokens):
        if token[0] == "'":
            before = [word for word in tokens[max(at - 3, 0) : at] if word not in "(["] or [""]
            is_reader = before[-1].startswith("read_") or before[-1].endswith("_scan")
            if is_reader or before[-1] in ("from", "join", "attach", "database"):
                yield unquoted(token)


def unquoted(token: str) -> str:
    return token[1:-1].replace("''", "'") if token[0] == "'" else token.strip('"')


def database_of(value: Any) -> Database | None:
    """None for something that isn't a connection. Only embedded databases are queried."""
    if is_a(value, "sqlite3", "Cursor"):
        value = value.connection
    with suppress(Exception):  # It is closed, or belongs to another thread.
        if is_a(value, "sqlite3", "Connection"):
            return _sqlite(value)
        if is_a(value, "duckdb", "DuckDBPyConnection"):
            return _duckdb(value)
        if is_a(value, "sqlalchemy.engine", "Connection") and value.dialect.name == "sqlite":
            return _sqlite(value.connection.dbapi_connection)
        if is_a(value, "sqlalchemy.engine", "Engine", "Connection"):
            url = value.engine.url
            return Database(in_memory=is_in_memory(f"{url.drivername}:///{url.database or ''}"))
    return None


def is_in_memory(address: str) -> bool:
    name = re.sub(r"^(sqlite|duckdb)(\+\w+)?:///?", "", address)
    return not name or name.startswith((":memory:", "file::memory:")) or "mode=memory" in name


def _sqlite(connection: Any) -> Database:
    with closing(sys.modules["sqlite3"].Cursor(connection)) as cursor:

        def names(catalogue: str) -> set[str]:
            rows = cursor.execute(f"SELECT name FROM {catalogue} WHERE type = 'table'")
            return {str(name).lower() for (name,) in rows}

        on_disk = any(row[2] for row in cursor.execute("PRAGMA database_list").fetchall())
        tables = set() if on_disk else names("sqlite_master")
        return Database(not on_disk, tables, names("sqlite_temp_master"))


def _duckdb(connection: Any) -> Database:
    # A cursor of our own leaves her pending result and her transaction alone.
    with connection.cursor() as cursor:
        stored = "FROM duckdb_databases() WHERE path IS NOT NULL AND NOT readonly"
        if cursor.execute(stored).fetchall():
            return Database()
        rows = cursor.execute("SELECT lower(table_name) FROM duckdb_tables()").fetchall()
        return Database(True, {name for (name,) in rows})
