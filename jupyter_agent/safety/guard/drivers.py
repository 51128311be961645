"""Hearing SQL as it is sent, from the drivers that allow it. None of them raises audit events."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, wraps
from importlib.util import find_spec
from typing import Any

from . import hook, sql
from .places import is_cache

#: Stands beside the audit events. Its arguments are a change and a `sql.Database`.
STATEMENT = "sql"


@contextmanager
def listening(code: str, connections: Iterable[Any]) -> Iterator[None]:
    """`connections` are the open ones of sqlite3 that the step may reach."""
    if "sqlalchemy" in sys.modules or ("sqlalchemy" in code and find_spec("sqlalchemy")):
        _listen_to_sqlalchemy()
    with ExitStack() as stack:
        for connection in {id(one): one for one in connections}.values():
            _authorize(connection, stack)
        _authorize_new_connections(stack)
        yield


def _send(change: sql.Change, database: Callable[[], sql.Database | None]) -> None:
    if (listener := hook.current()) and listener.is_listening():
        listener.notice(STATEMENT, (change, database() or sql.Database()))


@cache
def _listen_to_sqlalchemy() -> None:
    """For good: removing a listener would race with queries on the user's own threads."""
    from sqlalchemy import event
    from sqlalchemy.engine import Engine

    def before(connection: Any, cursor: Any, script: str, *rest: Any) -> None:
        for statement in sql.statements(script) if hook.current() else ():
            if change := sql.change_of(*statement):
                _send(change, lambda: sql.database_of(connection))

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
    database = sql.database_of(connection)  # It can't be queried from inside its authorizer.
    dropped = set()

    def authorize(action: int, table: Any, detail: Any, schema: Any, trigger: Any) -> int:
        if action == sqlite3.SQLITE_ALTER_TABLE:
            schema, table = table, detail
        if action in wordings and not table.startswith("sqlite_") and table not in dropped:
            wording = wordings[action]
            verb = wording.split()[0].lower()
            adds = verb in ("insert", "create")
            change = sql.Change(f"{wording} {table}", verb, table.lower(), schema == "temp", adds)
            _send(change, lambda: database)  # SQLite takes an exception as a denial.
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

    connect, step = sqlite3.connect, hook.current()

    @wraps(connect)
    def authorized(*arguments: Any, **options: Any) -> Any:
        connection = connect(*arguments, **options)
        path = str(arguments[0] if arguments else options.get("database"))
        if step and step is hook.current() and step.is_listening() and not is_cache(path):
            _authorize(connection, stack)
        return connection

    sqlite3.connect = authorized
    stack.callback(setattr, sqlite3, "connect", connect)
