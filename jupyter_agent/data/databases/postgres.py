"""Reading PostgreSQL's own catalogue, in a few queries however many tables it has."""

import sys
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any

from ..values import is_a, more
from .catalogue import MAX_TABLES_IN_BULK, PREVIEW_ROWS, Catalogue, Table, Wanted

MAX_ENUM_VALUES = 20

Query = Callable[[str], list[Any]]

# The server knows best which names need quotes. A partition is a part of its table.
_TABLES = """
SELECT c.oid, CASE WHEN nspname = current_schema() THEN '' ELSE quote_ident(nspname) || '.' END
    || quote_ident(relname), relkind IN ('v', 'm'), reltuples, description
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
LEFT JOIN pg_description ON (objoid, classoid, objsubid) = (c.oid, c.tableoid, 0)
WHERE relkind IN ('r', 'p', 'f', 'v', 'm') AND NOT relispartition
    AND nspname !~ '^(pg_|information_schema$)'
ORDER BY nspname <> current_schema(), nspname, 3, relname"""
_COLUMNS = """
SELECT attrelid, attnum, quote_ident(attname), format_type(atttypid, atttypmod), description,
    ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = atttypid ORDER BY enumsortorder)
FROM pg_attribute LEFT JOIN pg_description
    ON (objoid, classoid, objsubid) = (attrelid, 'pg_class'::regclass, attnum)
WHERE attrelid IN ({}) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
_KEYS = """
SELECT conrelid, contype::text, conkey, confrelid, confkey FROM pg_constraint
WHERE conrelid IN ({}) AND contype IN ('p', 'u', 'f') ORDER BY conname"""
_VIEWS = "SELECT oid, pg_get_viewdef(oid, true) FROM pg_class WHERE oid IN ({})"


def is_psycopg(value: object) -> bool:
    return is_a(value, "psycopg", "Connection") or is_a(value, "psycopg2.extensions", "connection")


def read_psycopg(connection: Any, wanted: Wanted) -> Catalogue:
    """On a second connection: a query of ours would begin the user's transaction, or abort it."""
    info = connection.info
    if is_a(connection, "psycopg", "Connection"):
        connect = partial(sys.modules["psycopg"].connect, info.dsn)
    else:
        connect = partial(sys.modules["psycopg2"].connect, **info.dsn_parameters)
    with closing(connect(password=info.password or None)) as ours:
        return read_postgres(ours, wanted)


def read_postgres(connection: Any, wanted: Wanted) -> Catalogue:
    """`connection` is a driver's, and nobody else is using it."""
    query = partial(_query, connection)
    catalogue: Catalogue = {}
    names, ids = {}, {}
    for oid, name, is_view, rows, comment in query(_TABLES):
        catalogue[name] = Table(is_view, rows=max(int(rows), 0), comment=comment or "")
        names[oid], ids[name] = name, oid
    chosen = {ids[name]: catalogue[name] for name in wanted.among(catalogue, MAX_TABLES_IN_BULK)}
    if chosen:
        _read_tables(query, chosen, names)
    # The rest may be refused, or may wait for a table that somebody is altering.
    if views := [str(oid) for oid, table in chosen.items() if table.is_view]:
        with suppress(Exception):
            for oid, text in query(_VIEWS.format(", ".join(views))):
                chosen[oid].query = (text or "").strip().rstrip(";")
    for name, table in catalogue.items():
        if wanted.previews(name, table):
            with suppress(Exception):
                table.preview = query(f"SELECT * FROM {name} LIMIT {PREVIEW_ROWS}")
    return catalogue


def _query(connection: Any, sql: str) -> list[Any]:
    try:
        with closing(connection.cursor()) as cursor:
            cursor.execute("SET LOCAL lock_timeout = '200ms'")
            cursor.execute(sql)
            return list(cursor.fetchall())
    finally:
        connection.rollback()


def _read_tables(query: Query, tables: dict[int, Table], names: dict[int, str]) -> None:
    ids = ", ".join(map(str, tables))
    columns: dict[tuple[int, int], str] = {}
    for oid, number, name, kind, comment, values in query(_COLUMNS.format(ids)):
        columns[oid, number] = name
        if values:
            shown = ", ".join(map(repr, values[:MAX_ENUM_VALUES]))
            kind = f"ENUM({shown}{more(len(values), MAX_ENUM_VALUES)})"
        tables[oid].columns[name] = kind
        if comment:
            tables[oid].comments[name] = comment
    for oid, kind, numbers, other, their_numbers in query(_KEYS.format(ids)):
        own = [columns[oid, number] for number in numbers]
        if kind == "p":
            tables[oid].primary_key = own
        elif kind == "u":
            tables[oid].unique_keys.append(own)
        elif other in names:
            theirs = [columns[other, number] for number in their_numbers if other in tables]
            tables[oid].foreign_keys.append((own, names[other], theirs))
