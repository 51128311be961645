"""Describing a database connection by its tables, columns, keys and comments.

Each driver's reader leaves the user's work on the connection as it was. Of the address, only the
dialect is described, so no password can leak.
"""

from collections.abc import Callable
from typing import Any

from ...base.text import counted
from ..definitions import FEW_TABLES
from ..description import Description, Part
from ..lookups import Lookups, UnavailableError
from ..values import is_a
from .catalogue import Catalogue, Table, Wanted
from .postgres import is_psycopg, read_psycopg

_ADVICE = (
    "Leave the data in its database: filter, join and aggregate in SQL, and fetch only the "
    "result, as in {}. Preview with LIMIT. Change nothing in it unless asked."
)
SQL_ADVICE = _ADVICE.format("pd.read_sql(query, connection)")
DUCKDB_ADVICE = _ADVICE.format("connection.sql(query).df()")
_MANY_TABLES = " inspect takes connection.TABLE, or connection.WORDS to search the tables."


def is_connection(value: object) -> bool:
    return (
        is_a(value, "sqlite3", "Connection")
        or is_a(value, "duckdb", "DuckDBPyConnection")
        or is_a(value, "sqlalchemy.engine", "Engine", "Connection")
        or is_psycopg(value)
    )


def describe_connection(
    value: Any,
    lookups: Lookups,
    wanted: Wanted,
    say: Callable[[Table], Part] = lambda table: table.text,
) -> Description | None:
    if not is_connection(value):
        return None
    from .alchemy import read_engine, shares_one_connection
    from .duck import read_duckdb
    from .sqlite import read_sqlite

    read: Callable[[Any, Wanted], Catalogue]
    advice, remark = SQL_ADVICE, ""
    source = value
    if is_a(value, "sqlite3", "Connection"):
        kind, read, here = "sqlite3 connection", read_sqlite, True
    elif is_a(value, "duckdb", "DuckDBPyConnection"):
        kind, read, here = "DuckDB connection", read_duckdb, False
        advice, remark = DUCKDB_ADVICE, " (temporary ones aren't listed)"
    elif is_psycopg(value):
        kind, read, here = "psycopg connection (postgresql)", read_psycopg, False
        if value.closed:
            return Description(f"{kind}, closed")
    else:
        kind = f"SQLAlchemy {type(value).__name__} ({value.dialect.name})"
        source = value.engine
        read, here = read_engine, shares_one_connection(source)
        if getattr(value, "closed", False):  # What every `with engine.connect()` leaves behind.
            return Description(f"{kind}, closed")
    try:
        catalogue = lookups.get(value, lambda: read(source, wanted), here=here)
    except UnavailableError as error:
        return Description(f"{kind}, tables unknown ({error})", advice=advice)
    tables = counted(len(catalogue), "table") + remark
    if len(catalogue) > FEW_TABLES:
        advice += _MANY_TABLES
    return Description(
        f"{kind}, {tables}",
        {name: say(table) for name, table in catalogue.items()},
        advice,
        relevant=lambda: wanted.relevant(catalogue),
        definitions=lambda: [table.definitions(name) for name, table in catalogue.items()],
    )
