"""Folders of Parquet files, and the columns that only their paths hold, as in `year=2024/`."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from .code import literal, pattern
from .sources import Source
from .table import Table, column

_NULL = "__HIVE_DEFAULT_PARTITION__"
_KEY = re.compile(r"([^/\\=]+)=([^/\\]*)[/\\]")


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
                values.setdefault(name, []).extend([unquote(value)] * (value != _NULL))
    return values


def partition_lines(keys: Mapping[str, object], label: str) -> Iterator[str]:
    for name in keys:
        regex = pattern(rf"(?:^|[/\\]){re.escape(name)}=([^/\\]*)")
        yield f"_keys = {column(label)}.str.extract({regex}, expand=False)"
        yield f'{column(name)} = _keys[_keys != {literal(_NULL)}].map(unquote, na_action="ignore")'
