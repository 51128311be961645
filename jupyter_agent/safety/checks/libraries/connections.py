"""Running the checks' own queries, briefly, and leaving the user's connection as it was."""

import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ....data.values import is_a
from ..report import NotCheckedError, Report

_OWN_FUNCTIONS = {
    "sqlite": "SELECT name FROM pragma_function_list WHERE NOT builtin",
    "duckdb": "SELECT function_name FROM duckdb_functions() WHERE NOT internal",
}


@dataclass
class Database:
    #: As sqlglot names it.
    dialect: str
    connection: Any
    report: Report
    #: The variables that DuckDB may take for tables.
    frames: Mapping[str, Any] = field(default_factory=dict)

    def fetch(self, query: str) -> pd.DataFrame:
        read = {"sqlite": self._sqlite, "duckdb": self._duckdb, "postgres": self._postgres}
        with self.report.querying() as seconds:
            return read[self.dialect](query, seconds)

    def own_functions(self) -> set[str]:
        """Those that the user has added, which may be slow or have effects."""
        query = _OWN_FUNCTIONS.get(self.dialect)
        return set(self.fetch(query).iloc[:, 0].str.lower()) if query else set()

    def _sqlite(self, query: str, seconds: float) -> pd.DataFrame:
        # `interrupt` would go on failing every query for as long as a cursor of the user's is open.
        deadline = time.monotonic() + seconds
        self.connection.set_progress_handler(lambda: time.monotonic() > deadline, 50_000)
        try:
            with closing(self.connection.cursor()) as cursor:
                cursor.row_factory = None
                return _rows_of(cursor.execute(query))
        finally:
            self.connection.set_progress_handler(None, 0)

    def _duckdb(self, query: str, seconds: float) -> pd.DataFrame:
        timer = threading.Timer(seconds, self.connection.interrupt)
        timer.start()
        try:
            # DuckDB looks for a frame among the variables of whoever calls it.
            names = {**self.frames, "_connection": self.connection, "_query": query}
            return eval("_connection.sql(_query).df()", names)
        finally:
            timer.cancel()
            timer.join()  # Or it might still interrupt the user's own query.

    def _postgres(self, query: str, seconds: float) -> pd.DataFrame:
        connection = self.connection
        is_idle = connection.info.transaction_status == 0
        with closing(connection.cursor()) as cursor:
            if connection.autocommit or not is_idle:
                cursor.execute("BEGIN" if is_idle else "SAVEPOINT checks")
            try:
                milliseconds = max(int(seconds * 1000), 1)
                cursor.execute(f"SET LOCAL statement_timeout = {milliseconds}")
                cursor.execute("SET LOCAL transaction_read_only = on")
                cursor.execute(query)
                return _rows_of(cursor)
            finally:
                if not is_idle:
                    cursor.execute("ROLLBACK TO SAVEPOINT checks; RELEASE SAVEPOINT checks")
                elif connection.autocommit:
                    cursor.execute("ROLLBACK")
                else:
                    connection.rollback()


def _rows_of(cursor: Any) -> pd.DataFrame:
    names = [column[0] for column in cursor.description]
    return pd.DataFrame.from_records(cursor.fetchall(), columns=names, coerce_float=True)


def database_behind(value: Any, stack: ExitStack, method: str, report: Report) -> Database | None:
    """None for what is no connection. What is opened here closes with `stack`.

    `method` is what the user's code is about to call.
    """
    if is_a(value, "sqlalchemy.engine", "Engine", "Connection"):
        if value.dialect.name not in ("sqlite", "postgresql"):
            raise NotCheckedError("only SQLite, DuckDB and PostgreSQL are")
        is_engine = value is value.engine
        pooled = (
            stack.enter_context(closing(value.raw_connection())) if is_engine else value.connection
        )
        value = pooled.dbapi_connection
    if getattr(value, "__name__", "") == "duckdb":  # The module itself.
        value = value.default_connection()
    if type(value).__name__.lower().endswith("cursor"):
        value = getattr(value, "connection", None)
    if is_a(value, "sqlite3", "Connection"):
        return Database("sqlite", value, report)
    if is_a(value, "psycopg", "Connection") or is_a(value, "psycopg2.extensions", "connection"):
        return Database("postgres", value, report)
    if not is_a(value, "duckdb", "DuckDBPyConnection"):
        return None
    # `execute` discards a pending result, as the user's own is about to.
    send = value.execute if method == "execute" else value.sql
    if len({send("SELECT txid_current()").fetchall()[0] for _ in range(2)}) == 1:
        raise NotCheckedError("a query that failed would end your open transaction")
    return Database("duckdb", value, report)
