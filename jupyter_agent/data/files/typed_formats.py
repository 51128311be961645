"""Files that state their own types, so that their values need no judging.

These are Parquet and Feather, the files of Stata, SPSS and SAS, maps, and databases.
"""

import re
import sqlite3
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from ...base.errors import UsageError
from ...base.text import counted
from ...code.writing import call, literal, literals, regex_code, sql_name
from .sources import Source, choose, fits, needing
from .table import FRAME, PATH, Part, Table, column, path_code
from .wording import listed, other_choices, quoted

# In a folder of Parquet files, some columns are only in the paths, as in `year=2024/`.
_KEY = re.compile(r"([^/\\=]+)=([^/\\]*)[/\\]")
_NULL = "__HIVE_DEFAULT_PARTITION__"
_NAMED_LABELS = 25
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


def inspect_folder(source: Source) -> Table | None:
    """None where pandas would lose a column, a leading zero or a missing key, or would fail."""
    import pyarrow.dataset

    try:
        dataset = pyarrow.dataset.dataset(source.path, partitioning="hive")
        first, *others = (part.physical_schema for part in dataset.get_fragments())
    except pyarrow.ArrowInvalid:
        return None
    paths = (str(Path(name).relative_to(source.path)) for name in dataset.files)
    keys = [key for path in paths for key in _KEY.findall(path)]
    is_lost = any(name in first.names or re.fullmatch(rf"0\d+|{_NULL}", key) for name, key in keys)
    if is_lost or any(not schema.equals(first) for schema in others):
        return None
    table = Table(source, "pd.read_parquet", row_count=dataset.count_rows())
    for name in dict(keys):  # pandas makes categories of them, which can't be compared.
        kind = "int" if pyarrow.types.is_integer(dataset.schema.field(name).type) else "str"
        table.last.append(f"{column(name)} = {column(name)}.astype({kind})")
    return table


def partition_values(tables: list[Table]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for table in tables:
        for name, value in _KEY.findall(table.source.name):
            if name not in table.values:
                values.setdefault(name, [])
                if value != _NULL:
                    values[name].append(unquote(value))
    return values


def partition_lines(keys: Mapping[str, object], label: str) -> Iterator[str]:
    for name in keys:
        regex = regex_code(rf"(?:^|[/\\]){re.escape(name)}=([^/\\]*)")
        yield f"_keys = {column(label)}.str.extract({regex}, expand=False)"
        yield f'{column(name)} = _keys[_keys != {literal(_NULL)}].map(unquote, na_action="ignore")'


def inspect_labelled(source: Source) -> Table:
    """Stata, SPSS and SAS have labels for their columns and for their codes."""
    import pyreadstat

    options: dict[str, object] = {"dates_as_pandas_datetime": True}
    # SAS keeps the labels of its codes in a file of their own.
    catalogs = (source.path.with_name(f"{stem}.sas7bcat") for stem in (source.path.stem, "formats"))
    if source.kind == "sas7bdat" and (catalog := next(filter(Path.exists, catalogs), None)):
        options["catalog_file"] = str(catalog)
    frame, meta = getattr(pyreadstat, f"read_{source.kind}")(str(source.path), **options)
    table = Table(source, "", row_count=len(frame))
    table.values = {name: [] for name in frame}
    reading = call(f"pyreadstat.read_{source.kind}", PATH, **literals(options))
    table.before = [f"{FRAME}, _meta = {reading}"]
    codes = {} if "catalog_file" in options else meta.variable_value_labels
    whole = [name for name in codes if frame[name].dropna().isin(list(codes[name])).all()]
    if whole:
        table.facts.append("labels in place of codes")
        table.before += [
            f"for _name in {literal(whole, packed=True)}:",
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
    return ", ".join(pairs[:_NAMED_LABELS]) + (", and more" if pairs[_NAMED_LABELS:] else "")


def inspect_map(source: Source, wanted: str) -> Table:
    """GeoJSON, a GeoPackage or a shapefile."""
    with needing("geo", source.name):
        import geopandas
        import pyogrio

    read_info = cache(lambda name: pyogrio.read_info(source.path, name, force_feature_count=True))
    with warnings.catch_warnings(action="ignore"):  # They are about the file's name.
        layers = [name for name, _ in pyogrio.list_layers(source.path)]
        layer, notes = _longest(source, wanted, "layer", layers, lambda n: read_info(n)["features"])
        info = read_info(layer)
    options = {"layer": layer} if layers[1:] else {}
    table = Table(source, "gpd.read_file", options, row_count=info["features"])
    table.values = {name: [] for name in info["fields"]}
    if crs := geopandas.GeoSeries(crs=info["crs"]).crs:
        code = ":".join(crs.to_authority() or ["its own"])
        unit = quoted(crs.axis_info[0].unit_name)
        if crs.is_geographic:
            unit += ", so use to_crs before you measure distances or areas"
        table.notes.append(f"The CRS is {code} ({quoted(crs.name)}). Its unit is {unit}.")
    else:
        table.notes.append("The file states no CRS, so the unit of its coordinates is unknown.")
    table.notes += notes
    return table


def database_part(source: Source, wanted: str, frame: str, connection: str) -> Part:
    """A read-only connection, and one of the tables as a frame."""
    if source.copy:
        raise UsageError(f"{source.name} is a database. Download it, and load the file.")
    is_sqlite = source.kind == "sqlite"
    if is_sqlite:
        address = f"file:{quote(source.path.as_posix(), safe='/: ')}?mode=ro"
        opened: Any = sqlite3.connect(address, uri=True)
        connecting = call("sqlite3.connect", literal(address), uri="True")
    else:
        import duckdb

        opened = duckdb.connect(str(source.path), read_only=True)
        connecting = call("duckdb.connect", path_code(source.name), read_only="True")
    with closing(opened):
        found = opened.execute(_SQLITE_TABLES if is_sqlite else _DUCKDB_TABLES).fetchall()
        paths = [(row[1:-1] if row[:-2] == ("main",) else row[:-1], row[-1]) for row in found]
        tables = {".".join(path): ".".join(map(sql_name, path)) for path, _ in paths}
        if not tables:
            raise UsageError(f"{source.name} is a database with no tables. Name another file.")
        views = {".".join(path) for path, is_view in paths if is_view}
        count = cache(lambda n: opened.execute(f"SELECT count(*) FROM {tables[n]}").fetchone()[0])
        # Counting a view would run it.
        name, notes = _longest(
            source, wanted, "table", [*tables], lambda n: -1 if n in views else count(n)
        )
        rows = count(name)
        query = f"SELECT * FROM {tables[name]}"
        width = len(opened.execute(f"{query} LIMIT 0").description)

    is_small = fits(rows * width * _BYTES_PER_VALUE)
    if not is_small:
        instead = "only its first 1,000" if is_sqlite else "a lazy DuckDB relation"
        notes.append(
            f"The table's {counted(rows, 'row')} are too many for memory, so {frame} is "
            f"{instead}. Aggregate in SQL, through {connection}."
        )
    if is_sqlite:
        query += "" if is_small else " LIMIT 1000"
        reading = call("pd.read_sql_query", literal(query), connection)
    else:
        reading = call(f"{connection}.sql", literal(query)) + (".df()" if is_small else "")
    lines = [f"{connection} = {connecting}", f"{frame} = {reading}"]
    facts = [f"table {quoted(name)}", f"the database is open, read-only, as {connection}"]
    return Part(lines, facts, notes, lazy=not is_small and not is_sqlite)


def _longest(
    source: Source, wanted: str, noun: str, names: list[str], length: Callable[[str], int]
) -> tuple[str, list[str]]:
    """The table or layer that the user named, or else the longest with a note on the others."""
    if wanted:
        return choose(wanted, names, noun, source.name), []
    longest = max(names, key=length)
    others = [name for name in names if name != longest]
    return longest, other_choices(f"the longest {noun}, {quoted(longest)}", others)
