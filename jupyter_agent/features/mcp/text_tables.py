"""Finding a table in a result's text: JSON, Markdown, CSV or Python's `str(rows)`.

Words may stand around the table. Python's literals are parsed, and never run.
"""

import ast
import csv
import datetime
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import takewhile
from typing import Any

from ...data.files.first_row import as_csv, complete, looks_like_names
from .json_tables import MIN_ROWS, NUMBERED, Table, table_in

# Python's parser takes a hundred times a text's size in memory.
MAX_CHARACTERS = 2_000_000

_TIMES: dict[str, Any] = {
    "date": datetime.date,
    "datetime": datetime.datetime,
    "time": datetime.time,
}
_WRAPPERS = {"UUID", "Timestamp", "ObjectId", "str_", "bool_"}
_WRAPPERS |= {f"{kind}{bits}" for kind in ("int", "uint", "float") for bits in (8, 16, 32, 64)}
_MISSING = {"nan", "NaT", "NA"}

MAX_HEADER_WORDS = 6
GUESSED = "The first line was taken for the header, but may be a row of data."
SHORTENED = "It is incomplete: the server left rows out, and wrote dots in their place."

_DATA_START = re.compile(r"""\[\s*[{(]|\{\s*["']""")
_FENCED = re.compile(r"(?ms)^```(?:csv|tsv)\n(.*?)^```$")
_LEAD = re.compile(r"\s*[^\n]*:\r?\n")
_RULE = re.compile(r":?-+:?")
_BAR = re.compile(r"(?<!\\)\|")


def table_in_text(text: str, *, may_guess: bool = True) -> Table | None:
    """Without `may_guess`, nothing that could well be a value becomes a column's name."""
    if _DATA_START.match(text.lstrip()):
        return _serialised(text, may_guess)
    if table := _markdown(text) or _delimited(text, may_guess):
        return table
    if found := _FENCED.search(text):
        return _with_text_around(_delimited(found[1], may_guess), text, *found.span())
    if (lead := _LEAD.match(text)) and (table := _delimited(text[lead.end() :], may_guess)):
        return _with_text_around(table, text, lead.end(), len(text))
    return _serialised(text, may_guess)


def _with_text_around(table: Table | None, text: str, start: int, end: int) -> Table | None:
    around = "\n".join(filter(None, [text[:start].strip(), text[end:].strip()]))
    return table and replace(table, around=around)


def _serialised(text: str, may_guess: bool) -> Table | None:
    """Only from the first bracket: a later one may be inside a row of something cut short."""
    if not (found := _DATA_START.search(text)):
        return None
    value, end = next(_parses(text, found.start()), (None, 0))
    return _with_text_around(table_in(value, may_guess=may_guess), text, found.start(), end)


def _parses(text: str, start: int) -> Iterator[tuple[Any, int]]:
    end = text.rfind("]" if text[start] == "[" else "}") + 1
    whole = text[start:end]
    lines = ",".join(filter(str.strip, whole.split("\n")))
    for document in [whole, f"[{lines}]"] if text[start] == "{" else [whole]:  # Or JSON Lines.
        with suppress(ValueError, RecursionError):
            yield json.loads(document), end
    if text[start] == "[":
        with suppress(ValueError, RecursionError):
            yield json.JSONDecoder().raw_decode(text, start)
    if (value := _read_literal(whole)) is not None:
        yield value, end


def _markdown(text: str) -> Table | None:
    lines = text.split("\n")
    for at in range(1, len(lines)):
        if "|" not in lines[at] or not all(map(_RULE.fullmatch, rule := _cells(lines[at]))):
            continue
        below = (lines[number] for number in range(at + 1, len(lines)))
        header, rows = _cells(lines[at - 1]), [*map(_cells, takewhile(_BAR.search, below))]
        kept = [row for row in rows if not set(row) <= {"...", "…"}]
        # With a bar inside a value, the columns of the other values are unknown.
        if any(len(row) != len(rule) for row in [header, *kept]):
            return None
        if len(kept) >= MIN_ROWS:
            notes = [] if any(header) else [NUMBERED]
            if len(kept) < len(rows):
                notes.append(SHORTENED)
            around = "\n".join([*lines[: at - 1], *lines[at + 1 + len(rows) :]]).strip()
            written = as_csv([complete(header), *kept])
            return Table(".csv", written, around=around, note=" ".join(notes))
    return None


def _cells(line: str) -> list[str]:
    cells = _BAR.split(re.sub(r"^\||(?<!\\)\|$", "", line.strip()))
    plain = (re.sub(r"^(\*\*|`)([^*`]+)\1$", r"\2", cell.strip()) for cell in cells)
    return [cell.replace("\\|", "|") for cell in plain]


def _delimited(text: str, may_guess: bool) -> Table | None:
    """Strict, because prose, logs and code have commas too."""
    text = text.strip("\r\n") + "\n"
    for separator in ",\t;":
        reader = filter(None, csv.reader(io.StringIO(text, newline=""), delimiter=separator))
        try:
            header = next(reader, [])
            if len(header) < 2 or not all(map(_is_label, header[1:] if not header[0] else header)):
                continue
            rows = list(reader)
        except csv.Error:
            continue
        if len(rows) >= MIN_ROWS and set(map(len, rows)) == {len(header)}:
            suffix = ".tsv" if separator == "\t" else ".csv"
            if looks_like_names([header, *rows]):
                return Table(suffix, text)
            if may_guess:
                return Table(suffix, text, note=GUESSED)
            names = as_csv([complete([""] * len(header))], separator)
            return Table(suffix, names + text, note=NUMBERED)
    return None


def _is_label(cell: str) -> bool:
    is_sentence = len(cell.split()) > MAX_HEADER_WORDS or cell.startswith(" ")
    return bool(cell) and not is_sentence and not re.search(r"[=!{]|: |\d:\d\d|^\[?\(", cell)


def _read_literal(text: str) -> Any:
    """Dates and the like become what JSON can hold. None if any part is not understood."""
    try:
        return _value(ast.parse(text, mode="eval").body) if len(text) <= MAX_CHARACTERS else None
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError, ArithmeticError):
        return None


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.List(items):
            return [*map(_value, items)]
        case ast.Tuple(items):
            return tuple(map(_value, items))
        case ast.Dict(keys, values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.Name(name) | ast.Attribute(attr=name) if name in _MISSING:
            return None
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return _value_of_call(name, node)
        case ast.Constant(str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
    raise ValueError


def _value_of_call(name: str, call: ast.Call) -> Any:
    arguments = [*map(_value, call.args)]
    if name in _TIMES:
        zones = [_zone(given.value) for given in call.keywords if given.arg == "tzinfo"]
        time = _TIMES[name](*arguments)
        return (time.replace(tzinfo=zones[0]) if zones else time).isoformat()
    (only,) = arguments
    if name == "Decimal":
        exact = Decimal(only)
        if not exact.is_finite():
            return None if exact.is_nan() else str(exact)
        if str(exact).lstrip("-").isdecimal():
            return int(exact)
        return float(exact) if Decimal(str(float(exact))) == exact else str(exact)
    if name in _WRAPPERS:
        return only
    raise ValueError


def _zone(node: ast.expr) -> datetime.tzinfo:
    from zoneinfo import ZoneInfo

    match node:
        case ast.Attribute(attr="utc" | "UTC"):
            return datetime.UTC
        case ast.Call(ast.Attribute(attr="timezone"), [ast.Call(args=[], keywords=parts), *_]):
            offset = {str(part.arg): _value(part.value) for part in parts}
            return datetime.timezone(datetime.timedelta(**offset))
        case ast.Call(ast.Attribute(attr="ZoneInfo"), [], [ast.keyword("key", key)]):
            try:
                return ZoneInfo(_value(key))
            except (LookupError, OSError):
                pass
    raise ValueError
