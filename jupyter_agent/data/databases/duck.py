"""Reading a DuckDB database.

A query on the user's connection would end its pending result, and one that failed would abort
its transaction. So this takes a second connection, which sees no temporary or uncommitted table.
"""

from contextlib import closing
from typing import Any

from .catalogue import PREVIEW_ROWS, Catalogue, Table, Wanted, query_in, sql_path

_PLACE = "database_name, schema_name"


def read_duckdb(connection: Any, wanted: Wanted) -> Catalogue:
    with closing(connection.cursor()) as ours:
        (default,) = ours.execute("SELECT current_database()").fetchone()

        def key(database: str, schema: str, name: str) -> str:
            place = [] if database == default else [database]
            if schema != "main":
                place.append(schema)
            return sql_path(*place, name)

        def rows(sql: str) -> list[tuple[str, Any]]:
            return [(key(*row[:3]), row) for row in ours.execute(sql).fetchall()]

        tables = rows(
            f"SELECT {_PLACE}, table_name, false, estimated_size, comment, '' FROM duckdb_tables() "
            f"UNION ALL SELECT {_PLACE}, view_name, true, NULL, comment, sql FROM duckdb_views() "
            "WHERE NOT internal ORDER BY ALL"
        )
        catalogue = {
            name: Table(is_view, rows=size, comment=comment or "", query=query_in(sql or ""))
            for name, (*_, is_view, size, comment, sql) in tables
        }
        for name, (*_, column, kind, comment) in rows(
            f"SELECT {_PLACE}, table_name, column_name, data_type, comment FROM duckdb_columns() "
            "WHERE NOT internal AND column_name IS NOT NULL ORDER BY column_index"
        ):
            catalogue.setdefault(name, Table()).columns[sql_path(column)] = kind
            if comment:
                catalogue[name].comments[sql_path(column)] = comment
        for name, (database, schema, _, own, other, theirs, kind) in rows(
            f"SELECT {_PLACE}, table_name, constraint_column_names, referenced_table, "
            "referenced_column_names, constraint_type FROM duckdb_constraints() "
            "WHERE constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY', 'UNIQUE')"
        ):
            table = catalogue.setdefault(name, Table())
            columns = [*map(sql_path, own)]
            if other:
                target = key(database, schema, other)
                table.foreign_keys.append((columns, target, [*map(sql_path, theirs)]))
            elif kind == "UNIQUE":
                table.unique_keys.append(columns)
            else:
                table.primary_key = columns
        for name, table in catalogue.items():
            if wanted.previews(name, table):
                first_rows = ours.execute(f"SELECT * FROM {name} LIMIT {PREVIEW_ROWS}")
                table.preview = first_rows.fetchall()
        return catalogue
