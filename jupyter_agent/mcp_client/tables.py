"""Finding the table in a result, if it has one."""

import ast
import csv
import io
import json
import re
from dataclasses import dataclass
from typing import Any

# One row is an answer rather than a data set.
MIN_ROWS = 2
MAX_DEPTH = 3
# Python's parser takes a hundred times a text's size in memory.
MAX_LITERAL_CHARACTERS = 2_000_000
MAX_HEADER_WORDS = 6


@dataclass(frozen=True)
class Table:
    suffix: str
    text: str
    #: What came with it, such as a total or the next page's cursor.
    rest: str = ""


def table_in_text(text: str) -> Table | None:
    if not text.lstrip().startswith(("[", "{")):
        return _delimited(text)
    for document in (text, "[" + ",".join(filter(str.strip, text.split("\n"))) + "]"):
        try:
            return table_in(json.loads(document))
        except (ValueError, RecursionError):
            continue  # It may be JSON Lines.
    try:  # Servers in Python often send `str(rows)`.
        is_short = len(text) <= MAX_LITERAL_CHARACTERS
        return table_in(ast.literal_eval(text.strip())) if is_short else None
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None


def table_in(value: Any) -> Table | None:
    """The longest one in parsed JSON."""
    records, rest = _split(value, MAX_DEPTH)
    if len(records) < MIN_ROWS:
        return None
    lines = ",\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    return Table(".json", f"[\n{lines}\n]\n", json.dumps(rest, ensure_ascii=False) if rest else "")


def _split(value: Any, depth: int) -> tuple[list[dict[str, Any]], Any]:
    """Its records, and itself without them."""
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        shared = set.intersection(*map(set, value)) if value else set()
        return (value, None) if shared else ([], value)
    if not isinstance(value, dict) or not value or not depth:
        return [], value
    names = _column_names(value.get("columns"))
    for key in ("rows", "data", "values") if names else ():
        rows = value.get(key)
        if isinstance(rows, list) and all(_is_list(row, len(names)) for row in rows):
            rest = {other: item for other, item in value.items() if other not in (key, "columns")}
            return [dict(zip(names, row, strict=True)) for row in rows], rest
    if _is_by_column(value):
        rows = zip(*value.values(), strict=True)
        return [dict(zip(value, row, strict=True)) for row in rows], None
    # Beside rows, "columns" describes the table and is not one.
    is_described = any(isinstance(value.get(key), list) for key in ("rows", "data", "values"))
    keys = [key for key in value if not (is_described and key in ("columns", "fields", "schema"))]
    parts = {key: _split(value[key], depth - 1) for key in keys}
    longest = max(parts, key=lambda key: len(parts[key][0]))
    records, inner = parts[longest]
    rest = {key: item for key, item in value.items() if key != longest}
    return records, rest | ({longest: inner} if inner else {})


def _column_names(columns: Any) -> list[str]:
    from ..data.files.header import unique

    given = columns if isinstance(columns, list) else []
    names = [column.get("name") if isinstance(column, dict) else column for column in given]
    return unique([str(name) for name in names]) if None not in names else []


def _is_list(value: Any, length: int) -> bool:
    return isinstance(value, list) and len(value) == length


def _is_by_column(value: dict[str, Any]) -> bool:
    first, *others = value.values()
    return (
        isinstance(first, list)
        and bool(others)
        and all(_is_list(column, len(first)) for column in others)
        and not any(isinstance(item, dict | list) for column in value.values() for item in column)
    )


def _delimited(text: str) -> Table | None:
    """Strict, because prose, logs and code have commas too."""
    text = text.strip("\r\n") + "\n"
    for separator in ",\t;":
        rows = filter(None, csv.reader(io.StringIO(text, newline=""), delimiter=separator))
        try:
            header = next(rows, [])
            if len(header) < 2 or not all(map(_is_label, header[1:] if not header[0] else header)):
                continue
            widths = [len(row) for row in rows]
        except csv.Error:
            continue
        if len(widths) >= MIN_ROWS and set(widths) == {len(header)}:
            return Table(".tsv" if separator == "\t" else ".csv", text)
    return None


def _is_label(cell: str) -> bool:
    is_sentence = len(cell.split()) > MAX_HEADER_WORDS or cell.startswith(" ")
    return bool(cell) and not is_sentence and not re.search(r"[=!{]|: |\d:\d\d", cell)
