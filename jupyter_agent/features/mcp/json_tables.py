"""Finding the table in parsed JSON, if it has one."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...data.files.first_row import complete

# One row is an answer rather than a data set.
MIN_ROWS = 2
MAX_DEPTH = 3

NUMBERED = "No header is marked, so the columns are numbered. The first row may hold their names."
ZIPPED = "Lists of equal length were taken for a table's columns. Check that they belong together."
BY_KEY = "Each row has a key of the result and its list, as the keys may be data values."


@dataclass(frozen=True)
class Table:
    suffix: str
    text: str
    #: What came with it in the same JSON, such as a total or the next page's cursor.
    rest: str = ""
    #: The text before and after it.
    around: str = ""
    #: What is in doubt. It quotes no value from the table.
    note: str = ""
    #: The result as it came, if the file has another shape.
    original: str = ""


class _Found(NamedTuple):
    records: list[dict[str, Any]]
    #: The value without the records.
    rest: Any
    note: str = ""
    original: Any = None


def table_in(value: Any, *, may_guess: bool = True) -> Table | None:
    """The longest table. Without `may_guess`, only a record's keys become names."""
    records, rest, note, original = _split(value, MAX_DEPTH, may_guess)
    if len(records) < MIN_ROWS:
        return None
    try:
        lines = ",\n".join(map(_json, records))
        return Table(".json", f"[\n{lines}\n]\n", _json(rest), note=note, original=_json(original))
    except TypeError:  # A key of Python's that JSON can't have.
        return None


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if value else ""


def _split(value: Any, depth: int, may_guess: bool) -> _Found:
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        shared = set.intersection(*map(set, value)) if value else set()
        return _Found(value, None) if shared else _Found([], value)
    if not isinstance(value, dict):
        return _unnamed(value)
    if not value or not depth:
        return _Found([], value)
    names = _column_names(value.get("columns"))
    for key in ("rows", "data", "values") if names else ():
        rows = value.get(key)
        if isinstance(rows, list) and all(_is_list(row, len(names)) for row in rows):
            rest = {other: item for other, item in value.items() if other not in (key, "columns")}
            return _Found([dict(zip(names, row, strict=True)) for row in rows], rest)
    if _is_by_column(value):
        if not may_guess:
            return _Found([{"key": k, "values": items} for k, items in value.items()], None, BY_KEY)
        rows = zip(*value.values(), strict=True)
        return _Found([dict(zip(value, row, strict=True)) for row in rows], None, ZIPPED, value)
    # Beside rows, "columns" describes the table and is not one.
    is_described = any(isinstance(value.get(key), list) for key in ("rows", "data", "values"))
    keys = [key for key in value if not (is_described and key in ("columns", "fields", "schema"))]
    parts = {key: _split(value[key], depth - 1, may_guess) for key in keys}
    longest = max(parts, key=lambda key: len(parts[key].records))
    found = parts[longest]
    rest = {key: item for key, item in value.items() if key != longest}
    return found._replace(rest=rest | ({longest: found.rest} if found.rest else {}))


def _unnamed(value: Any) -> _Found:
    """The tuples that a database's cursor gives."""
    is_rows = isinstance(value, list) and all(isinstance(row, tuple) for row in value)
    if not is_rows or len(set(map(len, value))) != 1 or not value[0]:
        return _Found([], value)
    names = complete([""] * len(value[0]))
    return _Found([dict(zip(names, row, strict=True)) for row in value], None, NUMBERED)


def _column_names(columns: Any) -> list[str]:
    given = columns if isinstance(columns, list) else []
    names = [column.get("name") if isinstance(column, dict) else column for column in given]
    return complete([str(name) for name in names]) if None not in names else []


def _is_list(value: Any, length: int) -> bool:
    return isinstance(value, list | tuple) and len(value) == length


def _is_by_column(value: dict[str, Any]) -> bool:
    """Lists of words alone, such as of tables and of views, have equal lengths only by chance."""
    first, *others = value.values()
    if not (isinstance(first, list) and others and len(first) >= MIN_ROWS):
        return False
    if not all(_is_list(column, len(first)) for column in others):
        return False
    kinds = {type(item) for column in value.values() for item in column}
    return bool(kinds & {int, float}) and not kinds & {dict, list, tuple}
