"""The words that belong to the user's data: the names of tables and columns, and text values."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from .columns import ArrowColumn, Column, PandasColumn
from .values import is_a

MAX_TABLES, MAX_COLUMNS, MAX_VALUES = 10, 60, 5000
#: A longer text is no name.
MAX_CHARACTERS = 60


@dataclass(frozen=True)
class Names:
    tables: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    #: The different values of each text column.
    values: list[list[str]] = field(default_factory=list)


def names_in(tables: Mapping[str, Any], *, with_values: bool) -> Names:
    """Only tables in memory are read, and of a long one only a sample."""
    names = Names(list(tables))
    for table in islice(tables.values(), MAX_TABLES):
        with suppress(Exception):  # Any column can be odd, and the other tables still count.
            for label, column in islice(_columns(table, with_values), MAX_COLUMNS):
                names.columns.append(label)
                if column and not column.has_range:
                    names.values.append(_texts(column))
    return names


def _columns(table: Any, with_values: bool) -> Iterator[tuple[str, Column | None]]:
    if is_a(table, "pandas", "DataFrame"):
        for label, series in table.items():
            is_text = series.dtype.kind not in "iufbmM"
            yield str(label), PandasColumn(series) if with_values and is_text else None
    elif is_a(table, "polars", "DataFrame"):
        for series in table.iter_columns():
            yield series.name, ArrowColumn(series, series.name) if with_values else None


def _texts(column: Column) -> list[str]:
    with suppress(TypeError):  # Lists can't be hashed.
        found = column.distinct(MAX_VALUES)
        return [text for text in found if isinstance(text, str) and len(text) <= MAX_CHARACTERS]
    return []
