"""Which changes to a database need approval, and watching the SQL that a step sends.

No driver raises audit events, so those that allow it are watched by their own means.
"""

import re
import sys
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, wraps
from importlib.util import find_spec
from typing import Any

from ...code import sql
from ...data.values import is_a
from . import audit
from .places import is_cache

#: An event of our own, handled like the audit events. Its arguments are a change and a `Database`.
STATEMENT = "sql"


@dataclass
class Database:
    """A connection as far as it is known. One that isn't known is taken to be on disk."""

    in_memory: bool = False
    #: The tables that a database in memory held before the step.
    tables: set[str] = field(default_factory=set)
    temporary: set[str] = field(default_factory=set)

    def needs_approval(self, change: sql.Change, made: Container[str]) -> bool:
        """A change that needs no approval is still reported, as undo can't take it back."""
        is_temporary = change.is_temporary or change.table in self.temporary
        if is_temporary or f"temporary:{change.table}" in made:
            return False
        if not self.in_memory:
            return True
        is_users = change.table in self.tables and f"table:{change.table}" not in made
        return is_users and not change.only_adds

    def marks(self, change: sql.Change) -> list[str]:
        """The entry for a new table in the set of things that the run made."""
        if change.verb not in ("create", "write") or change.table in self.tables:
            return []
        return [f"{'temporary' if change.is_temporary else 'table'}:{change.table}"]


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
    # A cursor of our own leaves the user's pending result and transaction alone.
    with connection.cursor() as cursor:
        stored = "FROM duckdb_databases() WHERE path IS NOT NULL AND NOT readonly"
        if cursor.execute(stored).fetchall():
            return Database()
        rows = cursor.execute("SELECT lower(table_name) FROM duckdb_tables()").fetchall()
        return Database(True, {name for (name,) in rows})


@contextmanager
def listening(code: str, namespace: Mapping[str, Any]) -> Iterator[None]:
    """Reports the statements that the step sends through SQLAlchemy or sqlite3."""
    if "sqlalchemy" in sys.modules or ("sqlalchemy" in code and find_spec("sqlalchemy")):
        _listen_to_sqlalchemy()
    with ExitStack() as stack:
        for connection in {id(one): one for one in _sqlite_connections(code, namespace)}.values():
            _authorize(connection, stack)
        _authorize_new_connections(stack)
        yield


def _report(change: sql.Change, database: Callable[[], Database | None]) -> None:
    if (listener := audit.current()) and listener.is_listening():
        listener.notice(STATEMENT, (change, database() or Database()))


@cache
def _listen_to_sqlalchemy() -> None:
    """The listener stays, as removing it would race with queries on the user's own threads."""
    from sqlalchemy import event
    from sqlalchemy.engine import Engine

    def before(connection: Any, cursor: Any, script: str, *rest: Any) -> None:
        for statement in sql.statements(script) if audit.current() else ():
            if change := sql.change_of(*statement):
                _report(change, lambda: database_of(connection))

    event.listen(Engine, "before_cursor_execute", before)


def _authorize(connection: Any, stack: ExitStack) -> None:
    import sqlite3

    wordings = {
        sqlite3.SQLITE_INSERT: "INSERT INTO",
        sqlite3.SQLITE_UPDATE: "UPDATE",
        sqlite3.SQLITE_DELETE: "DELETE FROM",
        sqlite3.SQLITE_CREATE_TABLE: "CREATE TABLE",
        sqlite3.SQLITE_DROP_TABLE: "DROP TABLE",
        sqlite3.SQLITE_DROP_VIEW: "DROP VIEW",
        sqlite3.SQLITE_ALTER_TABLE: "ALTER TABLE",
    }
    database = database_of(connection)  # It can't be queried from inside its authorizer.
    dropped = set()

    def authorize(action: int, table: Any, detail: Any, schema: Any, trigger: Any) -> int:
        if action == sqlite3.SQLITE_ALTER_TABLE:
            schema, table = table, detail
        if action in wordings and not table.startswith("sqlite_") and table not in dropped:
            wording = wordings[action]
            verb = wording.split()[0].lower()
            adds = verb in ("insert", "create")
            change = sql.Change(f"{wording} {table}", verb, table.lower(), schema == "temp", adds)
            _report(change, lambda: database)  # SQLite takes an exception as a denial.
            if verb == "drop":
                dropped.add(table)  # It goes on to ask whether it may delete the rows.
        return sqlite3.SQLITE_OK

    def set_authorizer(function: Any) -> None:
        with suppress(sqlite3.ProgrammingError):  # It is closed, or belongs to another thread.
            connection.set_authorizer(function)

    set_authorizer(authorize)
    stack.callback(set_authorizer, None)


def _authorize_new_connections(stack: ExitStack) -> None:
    import sqlite3

    connect, step = sqlite3.connect, audit.current()

    @wraps(connect)
    def authorized(*arguments: Any, **options: Any) -> Any:
        connection = connect(*arguments, **options)
        path = str(arguments[0] if arguments else options.get("database"))
        if step and step is audit.current() and step.is_listening() and not is_cache(path):
            _authorize(connection, stack)
        return connection

    sqlite3.connect = authorized
    stack.callback(setattr, sqlite3, "connect", connect)


def _sqlite_connections(code: str, namespace: Mapping[str, Any]) -> Iterator[Any]:
    """The connections that the step names, or that are attributes of something it names."""
    for name in namespace.keys() & re.findall(r"\w+", code):
        reached = [namespace[name]]
        with suppress(AttributeError):
            reached += object.__getattribute__(reached[0], "__dict__").values()
        for one in reached:
            if type(one).__module__ == "sqlite3" and is_a(one, "sqlite3", "Connection", "Cursor"):
                yield getattr(one, "connection", one)
