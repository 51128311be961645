"""Reading a SQLAlchemy engine, on a connection that the user isn't working on."""

import os
import warnings
from contextlib import closing, suppress
from typing import Any

from ..lookups import UnavailableError
from ..values import is_a, more
from .catalogue import PREVIEW_ROWS, Catalogue, Table, Wanted
from .postgres import read_postgres
from .sqlite import read_sqlite

MAX_SCHEMAS = 50

_SYSTEM_SCHEMAS = {"information_schema", "pg_catalog", "mysql", "performance_schema", "sys"}

#: A table's schema, which is None for the default one, and its name.
TableName = tuple[str | None, str]


def shares_one_connection(engine: Any) -> bool:
    return is_a(engine.pool, "sqlalchemy.pool", "StaticPool", "SingletonThreadPool")


def read_engine(engine: Any, wanted: Wanted) -> Catalogue:
    if shares_one_connection(engine):
        return _read_shared(engine, wanted)
    url = engine.url
    if not (url.host or url.database or url.query):
        # It was given a `creator`, which may hand out a connection that is in use.
        raise UnavailableError("the engine has no address of its own")
    is_file = engine.dialect.name == "sqlite" and url.database and "uri" not in url.query
    if is_file and not os.path.exists(url.database):
        raise UnavailableError("its file doesn't exist")  # Connecting would make it.
    quiet = engine.execution_options()
    quiet.echo = False  # Or our queries would be printed under the user's cell.
    with quiet.connect() as connection:
        if engine.dialect.name == "postgresql":
            return read_postgres(connection.connection, wanted)
        if engine.dialect.driver == "pysqlite":
            return read_sqlite(connection.connection.dbapi_connection, wanted)
        return reflect(connection, wanted)


def _read_shared(engine: Any, wanted: Wanted) -> Catalogue:
    """Handing the one connection back to its pool would roll the user's transaction back."""
    if engine.dialect.driver != "pysqlite":
        raise UnavailableError("the engine has only one connection, which may be in use")
    if is_a(engine.pool, "sqlalchemy.pool", "StaticPool"):
        return read_sqlite(engine.pool.connection.dbapi_connection, wanted)
    # This pool counts the loans, and rolls back only when the last one ends.
    with closing(engine.raw_connection()) as lent:
        return read_sqlite(lent.dbapi_connection, wanted)


def reflect(connection: Any, wanted: Wanted) -> Catalogue:
    """For the databases that have no reader of their own."""
    import sqlalchemy

    # About types that it doesn't know. `catch_warnings` would also silence the user's own thread.
    warnings.filterwarnings("ignore", category=sqlalchemy.exc.SAWarning, module=__name__)
    inspector = sqlalchemy.inspect(connection)
    catalogue: Catalogue = {}
    table_names: dict[str, TableName] = {}
    for schema in _schemas(inspector):
        for name, is_view in _names(inspector, schema):
            key = _sql_path(connection, schema, name)
            catalogue[key] = Table(is_view)
            table_names[key] = schema, name
    chosen = {table_names[key]: catalogue[key] for key in wanted.among(catalogue)}
    for schema in dict.fromkeys(schema for schema, _ in chosen):
        _read_tables(inspector, schema, chosen)
    for key, table in catalogue.items():
        if wanted.previews(key, table):
            source = sqlalchemy.table(table_names[key][1], schema=table_names[key][0])
            query = sqlalchemy.select(sqlalchemy.text("*")).select_from(source).limit(PREVIEW_ROWS)
            try:
                table.preview = connection.execute(query).fetchall()
            except sqlalchemy.exc.DBAPIError:  # A table may be listed but not readable.
                break
    return catalogue


def _schemas(inspector: Any) -> list[str | None]:
    skipped = {*_SYSTEM_SCHEMAS, str(inspector.default_schema_name).lower(), "main"}
    others = [name for name in inspector.get_schema_names() if name.lower() not in skipped]
    return [None, *others[:MAX_SCHEMAS]]


def _names(inspector: Any, schema: str | None) -> list[tuple[str, bool]]:
    names = [(name, False) for name in sorted(inspector.get_table_names(schema))]
    for list_views in (inspector.get_view_names, inspector.get_materialized_view_names):
        with suppress(NotImplementedError):
            names += [(name, True) for name in sorted(list_views(schema))]
    return names


def _sql_path(connection: Any, *names: str | None) -> str:
    return ".".join(connection.dialect.identifier_preparer.quote(name) for name in names if name)


def _read_tables(inspector: Any, schema: str | None, tables: dict[TableName, Table]) -> None:
    """In bulk, which for some dialects is three queries instead of three for each table."""
    from sqlalchemy.engine.reflection import ObjectKind

    def quoted(names: list[str]) -> list[str]:
        return [_sql_path(inspector, name) for name in names]

    names = [name for home, name in tables if home == schema]
    which = {"schema": schema, "filter_names": names, "kind": ObjectKind.ANY}
    for home, columns in inspector.get_multi_columns(**which).items():
        tables[home].columns = {
            _sql_path(inspector, column["name"]): _type(column["type"], inspector.dialect)
            for column in columns
        }
        tables[home].comments = {
            _sql_path(inspector, column["name"]): column["comment"]
            for column in columns
            if column.get("comment")
        }
    if inspector.dialect.supports_comments:
        with suppress(NotImplementedError):
            for home, comment in inspector.get_multi_table_comment(**which).items():
                tables[home].comment = comment["text"] or ""
    for home, key in inspector.get_multi_pk_constraint(**which).items():
        tables[home].primary_key = quoted(key["constrained_columns"])
    for home, keys in inspector.get_multi_foreign_keys(**which).items():
        for key in keys:
            other = _sql_path(inspector, key["referred_schema"], key["referred_table"])
            own, theirs = quoted(key["constrained_columns"]), quoted(key["referred_columns"])
            tables[home].foreign_keys.append((own, other, theirs))


def _type(kind: Any, dialect: Any) -> str:
    from sqlalchemy.exc import CompileError

    if values := getattr(kind, "enums", None):
        return f"ENUM({', '.join(map(repr, values[:20]))}{more(len(values), 20)})"
    try:
        return str(kind.compile(dialect))
    except CompileError:  # A type that SQLAlchemy doesn't know.
        return ""
