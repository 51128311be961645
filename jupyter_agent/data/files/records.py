"""Inspecting JSON and JSON Lines.

The cell parses with `json`. pd.read_json would make a number of "007", round floats, guess at
dates and leave nested records packed, and its options for that differ between versions.
"""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from ...base.errors import UsageError
from ...code.writing import indented, literal
from .delimited import blocks
from .dialect import Encoding, find_encoding
from .rows import Typed
from .sources import Source, choose
from .table import PATH, Table
from .wording import listed, quoted

_MODULES = {"gzip": "gzip", "bz2": "bz2", "xz": "lzma", "zstd": "zstandard"}
_USUAL_KEYS = {"data", "features", "items", "records", "results", "rows"}
_MAX_DEPTH = 4
Keys = tuple[str, ...]


def inspect_json(source: Source, wanted: str) -> Table:
    encoding = find_encoding(blocks(source, float("inf"), lines_limited=False))
    with source.open() as file:
        text = file.read().decode(encoding.name)
    document, lines = _parse(text, source.name)
    table = Table(source, "pd.json_normalize", notes=list(encoding.notes))
    found = dict(_lists_of_records(document, ()))
    keys: Keys = ()
    if found and not isinstance(document, list) and not _is_one_record(document, found):
        paths = {".".join(path): path for path in found}
        likeliest = max(paths, key=lambda p: (paths[p][-1] in _USUAL_KEYS, len(found[paths[p]])))
        name = choose(wanted, list(paths), "list", source.name) if wanted else likeliest
        keys = paths[name]
        if others := [key for key in document if key != keys[0]]:
            table.notes.append(f"Read the list {quoted(name)}. Left out {listed(others, 8)}.")
    elif wanted:
        raise UsageError(f"{source.name} is one table, with no list to choose. Leave out --sheet.")
    data = found[keys] if keys else document
    frame = _frame(data, table)
    if frame.empty:
        raise UsageError(f"{source.name} is empty: its JSON has no records. Export it again.")
    table.row_count = len(frame)
    table.values = {name: _distinct(frame[name]) for name in frame if isinstance(name, str)}
    _parse_in_cell(table, encoding, keys, lines=lines)
    return table


def _parse(text: str, name: str) -> tuple[Any, bool]:
    """The document, and whether it is JSON Lines."""
    line = 0
    try:
        try:
            return json.loads(text), False
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
        records = []
        for line, record in enumerate(text.encode().splitlines()):  # noqa: B007
            if record.strip():
                records.append(json.loads(record))
        return records, True
    except json.JSONDecodeError as error:
        near = quoted(error.doc[max(error.pos - 15, 0) : error.pos + 15])
        raise UsageError(
            f"{name} is not valid JSON at line {line + error.lineno}, near {near}: {error.msg}. "
            "JSON allows no comments, no text around it and no comma after a last item."
        ) from None


def _lists_of_records(value: Any, keys: Keys) -> Iterator[tuple[Keys, list[Any]]]:
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        yield keys, value
    elif isinstance(value, dict) and len(keys) < _MAX_DEPTH:
        for key, item in value.items():
            yield from _lists_of_records(item, (*keys, key))


def _is_one_record(document: dict[str, Any], found: dict[Keys, list[Any]]) -> bool:
    """Records under their ids, each with a list of its own, have no one list that is the table."""
    inner = [keys[1:] for keys in found if keys[1:]]
    return len(inner) > 1 and len(set(inner)) == 1 and len(inner) == len(document)


def _frame(data: Any, table: Table) -> Any:
    """Makes the frame, and notes in `table` how the cell will make it."""
    if not isinstance(data, dict | list):
        raise UsageError(f"{table.source.name} holds one value and no table. Name another file.")
    items = list(data.values()) if isinstance(data, dict) else data
    records = all(isinstance(item, dict) for item in items)
    lists = all(isinstance(item, list) for item in items)
    if isinstance(data, list):
        if records:
            return pd.json_normalize(data)
        if any(isinstance(item, dict) for item in items):
            raise UsageError(
                f"{table.source.name} mixes records with other values. Read it with json.load."
            )
        table.reader = "pd.DataFrame"
        table.notes.append("The JSON has no column names, so the columns are numbered.")
        return pd.DataFrame(data)
    if {"columns", "data"} <= data.keys() <= {"columns", "data", "index"} and lists:
        table.reader, table.argument = "pd.DataFrame", "**"
        return pd.DataFrame(**data)
    if records and items:
        # pandas itself writes columns on the outside, with the row numbers inside.
        by_column = all(key.isdecimal() for item in items for key in item)
        table.reader = "pd.DataFrame.from_dict"
        table.options["orient"] = "columns" if by_column else "index"
        outer, other = ("columns", "index") if by_column else ("rows", "columns")
        table.notes.append(f"The outer keys were read as {outer}. If not, use orient={other!r}.")
        return pd.DataFrame.from_dict(data, **table.options)
    if lists and len({len(item) for item in items}) == 1:
        table.reader = "pd.DataFrame"
        return pd.DataFrame(data)
    table.notes.append("The JSON has no list of records, so it was read as one row.")
    return pd.json_normalize(data)


def _distinct(column: Any) -> list[str]:
    values = column.dropna().tolist()
    texts = dict.fromkeys(value for value in values if isinstance(value, str))
    stored = dict.fromkeys(Typed(value) for value in values if not isinstance(value, str))
    return [*texts, *stored]


def _parse_in_cell(table: Table, encoding: Encoding, keys: Keys, *, lines: bool) -> None:
    source = table.source
    module = _MODULES.get(source.compression)
    content = f"{module}.open({PATH}).read()" if module else f"Path({PATH}).read_bytes()"
    if source.member:
        content = f"ZipFile({PATH}).read({literal(source.member)})"
    # json detects the form of Unicode by itself, but only at the start of the bytes.
    if encoding.name not in ("utf-8", "utf-8-sig"):
        content += f".decode({literal(encoding.name)}){'.encode()' if lines else ''}"
    if lines:
        loop = f"json.loads(line)\nfor line in {content}.splitlines()\nif line.strip()"
        table.argument = f"[\n{indented(loop)}\n]"
    else:
        steps = "".join(f"[{literal(key)}]" for key in keys)
        table.argument = f"{table.argument.replace(PATH, '')}json.loads({content}){steps}"
