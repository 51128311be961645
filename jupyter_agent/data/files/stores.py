"""Files that state their own types: Parquet, Feather, and SQLite and DuckDB databases."""

import sqlite3
from contextlib import closing
from typing import Any
from urllib.parse import quote

from ...errors import UsageError
from ...phrases import counted
from ...spelling import sql_name
from .cell import Part, path_code, path_imports
from .code import Code, call
from .memory import fits
from .sources import Source, choose
from .table import Table
from .wording import listed, quoted

_BYTES_PER_VALUE = 40
_SQLITE_TABLES = (
    "SELECT name, type = 'view' FROM sqlite_master "
    "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
)
_DUCKDB_TABLES = (
    "SELECT table_schema, table_name, table_type = 'VIEW' FROM information_schema.tables"
)


def inspect_columnar(source: Source) -> Table:
    import pyarrow.dataset

    dataset = pyarrow.dataset.dataset(source.path, format=source.kind)
    table = Table(source, f"pd.read_{source.kind}", row_count=dataset.count_rows())
    table.values = {name: [] for name in dataset.schema.names}
    return table


def unpacked_size(source: Source) -> int:
    """Columnar files pack so well that their size says little."""
    table = inspect_columnar(source)
    return max(source.size, (table.row_count or 0) * len(table.values) * 8)


def database_part(source: Source, wanted: str, frame: str, connection: str) -> Part:
    """A read-only connection, and one of the tables as a frame."""
    if source.copy:
        raise UsageError(f"{source.name} is a database. Download it, and load the file.")
    is_sqlite = source.kind == "sqlite"
    if is_sqlite:
        address = f"file:{quote(source.path.as_posix(), safe='/: ')}?mode=ro"
        opened: Any = sqlite3.connect(address, uri=True)
        connecting = call("sqlite3.connect", address, uri=True)
    else:
        import duckdb

        opened = duckdb.connect(str(source.path), read_only=True)
        connecting = call("duckdb.connect", path_code(source.name), read_only=True)
    with closing(opened):
        found = opened.execute(_SQLITE_TABLES if is_sqlite else _DUCKDB_TABLES).fetchall()
        paths = [(row[1:-1] if row[:-2] == ("main",) else row[:-1], row[-1]) for row in found]
        tables = {".".join(path): ".".join(map(sql_name, path)) for path, _ in paths}
        if not tables:
            raise UsageError(f"{source.name} is a database with no tables. Name another file.")
        # Counting a view would run it.
        names = [".".join(path) for path, is_view in paths if not is_view] or [*tables][:1]
        names = [choose(wanted, [*tables], "table", source.name)] if wanted else names
        counts = {
            name: opened.execute(f"SELECT count(*) FROM {tables[name]}").fetchone()[0]
            for name in names
        }
        name = max(counts, key=counts.__getitem__)
        query = f"SELECT * FROM {tables[name]}"
        width = len(opened.execute(f"{query} LIMIT 0").description)

    part = Part(
        [f"{connection} = {connecting}"], ["import sqlite3" if is_sqlite else "import duckdb"]
    )
    part.imports += ["import pandas as pd"] if is_sqlite else path_imports(source.name)
    part.facts = [f"table {quoted(name)}", f"the database is open, read-only, as {connection}"]
    if len(tables) > 1 and not wanted:
        others = listed((other for other in tables if other != name), 12)
        part.notes.append(f"Read the longest table, {quoted(name)}. Others, for --sheet: {others}.")
    small = fits(counts[name] * width * _BYTES_PER_VALUE)
    if not small:
        held = "only its first 1,000" if is_sqlite else "a lazy DuckDB relation"
        part.notes.append(
            f"The table's {counted(counts[name], 'row')} are too many for memory, so {frame} is "
            f"{held}. Aggregate in SQL, through {connection}."
        )
    if is_sqlite:
        reading: str = call(
            "pd.read_sql_query", query + " LIMIT 1000" * (not small), Code(connection)
        )
    else:
        reading = call(f"{connection}.sql", query) + ".df()" * small
    part.lines.append(f"{frame} = {reading}")
    part.lazy = not small and not is_sqlite
    return part
