"""Reading a sqlite3 connection, through a cursor of our own. Nothing is committed."""

import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any

from ...code.writing import sql_name
from ..lookups import UnavailableError
from .catalogue import (
    MAX_TABLES_IN_BULK,
    PREVIEW_ROWS,
    Catalogue,
    Table,
    Wanted,
    query_in,
    sql_path,
)

LOCK_WAIT_MILLISECONDS = 100

Query = Callable[[str], list[Any]]


def read_sqlite(connection: sqlite3.Connection, wanted: Wanted) -> Catalogue:
    try:
        with closing(sqlite3.Cursor(connection)) as cursor:
            query = partial(_query, cursor)
            if _would_gain_a_lock(connection) and (file := query("PRAGMA database_list")[0][2]):
                with closing(sqlite3.connect(f"{Path(file).as_uri()}?mode=ro", uri=True)) as ours:
                    return read_sqlite(ours, wanted)
            ((users_timeout,),) = query("PRAGMA busy_timeout")
            query(f"PRAGMA busy_timeout = {LOCK_WAIT_MILLISECONDS}")
            try:
                return _catalogue(query, wanted)
            finally:
                query(f"PRAGMA busy_timeout = {users_timeout}")
    except sqlite3.Error as error:  # SQLite has no password to quote.
        raise UnavailableError(str(error)[:80].rstrip(".")) from None


def _would_gain_a_lock(connection: sqlite3.Connection) -> bool:
    """In a transaction that has done nothing yet, a read would lock the file until it ends."""
    is_always_open = getattr(connection, "autocommit", True) is False
    return connection.in_transaction and (is_always_open or not connection.total_changes)


def _query(cursor: sqlite3.Cursor, sql: str) -> list[Any]:
    # With `text_factory = bytes`, even names come as bytes.
    decodes = cursor.connection.text_factory is not str
    return [
        [v.decode(errors="replace") if decodes and isinstance(v, bytes) else v for v in row]
        for row in cursor.execute(sql).fetchall()
    ]


def _catalogue(query: Query, wanted: Wanted) -> Catalogue:
    catalogue, table_names, statements = {}, {}, {}
    for _, schema, _ in query("PRAGMA database_list"):
        for name, kind, sql in query(
            f"SELECT name, type, sql FROM {sql_name(schema)}.sqlite_master "
            "WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!'"
        ):
            key = sql_path(name) if schema == "main" else sql_path(schema, name)
            catalogue[key] = Table(is_view=True, query=query_in(sql)) if kind == "view" else Table()
            statements[key] = sql
            table_names[key] = schema, name
    for key in wanted.among(catalogue, MAX_TABLES_IN_BULK):
        table = catalogue[key]
        schema, name = map(sql_name, table_names[key])
        with suppress(sqlite3.OperationalError):  # Such as a view of a table that was dropped.
            _read_table(query, table, schema, name)
            if statements[key].startswith("CREATE TABLE"):
                table.comment, *comments = _comments_in(statements[key])
                table.comments = dict(zip(table.columns, comments, strict=False))
            if wanted.previews(key, table):
                table.preview = query(f"SELECT * FROM {schema}.{name} LIMIT {PREVIEW_ROWS}")
    return catalogue


def _read_table(query: Query, table: Table, schema: str, name: str) -> None:
    # Unlike table_info, this lists generated columns. A 1 marks a virtual table's hidden ones.
    columns = [row for row in query(f"PRAGMA {schema}.table_xinfo({name})") if row[6] != 1]
    table.columns = {sql_path(row[1]): row[2] for row in columns}
    table.primary_key = [sql_path(row[1]) for row in sorted(columns, key=lambda r: r[5]) if row[5]]
    for _, index, is_unique, origin, is_partial in query(f"PRAGMA {schema}.index_list({name})"):
        if is_unique and origin != "pk" and not is_partial:
            key = [row[2] for row in query(f"PRAGMA {schema}.index_info({sql_name(index)})")]
            if all(key):  # An expression has no name.
                table.unique_keys.append([*map(sql_path, key)])
    references = query(f"PRAGMA {schema}.foreign_key_list({name})")
    for (_, other), group in groupby(references, lambda row: (row[0], row[2])):
        pairs = [(row[3], row[4]) for row in group]
        own = [sql_path(column) for column, _ in pairs]
        table.foreign_keys.append((own, sql_path(other), [sql_path(c) for _, c in pairs if c]))


@lru_cache(maxsize=MAX_TABLES_IN_BULK)
def _comments_in(statement: str) -> list[str]:
    """The table's, then each column's. SQLite has no COMMENT, but keeps CREATE TABLE as typed."""
    if "--" not in statement and "/*" not in statement:
        return [""]
    import sqlglot

    try:
        tokens = sqlglot.tokenize(statement, "sqlite")
    except sqlglot.TokenError:
        return [""]
    parts: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        # A comment belongs to the token before it on its line, or else to the next.
        parts[-1] += token.comments
        kind = token.token_type.name
        depth += (kind == "L_PAREN") - (kind == "R_PAREN")
        if depth == 1 and kind in ("L_PAREN", "COMMA"):
            parts.append([])
    return [" ".join(" ".join(part).split()) for part in parts]
