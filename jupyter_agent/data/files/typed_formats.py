"""Files that state their own types: Parquet, Feather, and SQLite and DuckDB databases.

Files of Stata, SPSS and SAS, which have labels for their columns and for their codes.

GeoJSON, GeoPackage and shapefiles.
"""

import sqlite3
import warnings
from contextlib import closing
from typing import Any
from urllib.parse import quote

from ...base.errors import UsageError
from ...base.text import counted
from ...code.writing import sql_name
from .cell import Part, path_code, path_imports
from .code import FRAME, PATH, Code, call, literal
from .memory import fits
from .sources import Source, choose, needing
from .table import Table
from .wording import listed, quoted

_NAMED_LABELS = 25

_BYTES_PER_VALUE = 40
_SQLITE_TABLES = (
    "SELECT name, type = 'view' FROM sqlite_master "
    "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
)
_DUCKDB_TABLES = (
    "SELECT table_schema, table_name, table_type = 'VIEW' FROM information_schema.tables"
)


def inspect_labelled(source: Source) -> Table:
    import pyreadstat

    options: dict[str, object] = {"dates_as_pandas_datetime": True}
    # SAS keeps the labels of its codes in a file of their own.
    catalogs = (source.path.with_name(f"{stem}.sas7bcat") for stem in (source.path.stem, "formats"))
    if source.kind == "sas7bdat" and (
        catalog := next(filter(type(source.path).exists, catalogs), None)
    ):
        options["catalog_file"] = str(catalog)
    frame, meta = getattr(pyreadstat, f"read_{source.kind}")(str(source.path), **options)
    table = Table(source, "", imports=["import pyreadstat"], row_count=len(frame))
    table.values = {name: [] for name in frame}
    reading = call(f"pyreadstat.read_{source.kind}", Code(PATH), **options)
    table.before = [f"{FRAME}, _meta = {reading}"]
    codes = {} if "catalog_file" in options else meta.variable_value_labels
    whole = [name for name in codes if frame[name].dropna().isin(list(codes[name])).all()]
    if whole:
        table.facts.append("labels in place of codes")
        table.before += [
            f"for _name in {literal(whole)}:",
            "    _labels = _meta.variable_value_labels[_name]",
            f'    _codes = {FRAME}[_name].astype("category")',
            f'    {FRAME}[_name] = _codes.map(lambda code: _labels.get(code, code), "ignore")',
        ]
    if labels := {name: text for name, text in meta.column_names_to_labels.items() if text}:
        table.before.append(f'{FRAME}.attrs["labels"] = _meta.column_names_to_labels')
        table.notes.append(f"The columns' labels, which attrs has in full: {_some(labels)}.")
    for name in (name for name in codes if name not in whole):
        table.notes.append(
            f"{quoted(name)} stays as numbers, since only some have labels: {_some(codes[name])}."
        )
    if source.kind == "sav":
        about = pyreadstat.read_sav(str(source.path), metadataonly=True, user_missing=True)[1]
        if names := listed(about.missing_ranges):
            table.notes.append(
                f"The file declares some codes of {names} missing. To see them, pass "
                "user_missing=True."
            )
    return table


def _some(labels: dict[object, str]) -> str:
    pairs = [f"{quoted(str(key))} is {quoted(text, 80)}" for key, text in labels.items()]
    return ", ".join(pairs[:_NAMED_LABELS]) + ", and more" * (len(pairs) > _NAMED_LABELS)


def inspect_map(source: Source, wanted: str) -> Table:
    with needing("geo", source.name):
        import geopandas
        import pyogrio

    with warnings.catch_warnings(action="ignore"):  # Of the file's name.
        layers = [name for name, _ in pyogrio.list_layers(source.path)]
        names = [choose(wanted, layers, "layer", source.name)] if wanted else layers
        infos = {n: pyogrio.read_info(source.path, n, force_feature_count=True) for n in names}
    layer = max(infos, key=lambda name: infos[name]["features"])
    table = Table(source, "gpd.read_file", {"layer": layer} if layers[1:] else {})
    table.imports, table.row_count = ["import geopandas as gpd"], infos[layer]["features"]
    table.values = {name: [] for name in infos[layer]["fields"]}
    if crs := geopandas.GeoSeries(crs=infos[layer]["crs"]).crs:
        code = ":".join(crs.to_authority() or ["its own"])
        advice = ", so use to_crs before you measure distances or areas" * crs.is_geographic
        unit = quoted(crs.axis_info[0].unit_name)
        table.notes.append(f"The CRS is {code} ({quoted(crs.name)}). Its unit is {unit}{advice}.")
    else:
        table.notes.append("The file states no CRS, so the unit of its coordinates is unknown.")
    if len(layers) > 1 and not wanted:
        others = listed((name for name in layers if name != layer), 12)
        table.notes.append(
            f"Read the longest layer, {quoted(layer)}. Others, for --sheet: {others}."
        )
    return table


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
