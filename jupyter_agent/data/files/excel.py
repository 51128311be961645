"""Inspecting a workbook.

A sheet shows two things that pandas doesn't read, so they are read here: cells that are merged over
several rows, and numbers that a format fills with zeros.
"""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import IO, Any
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

import pandas as pd

from ...base.errors import UsageError
from ...code.writing import literal
from .layout import Layout, only_columns, tables_beside
from .rows import MISSING, Row, Typed
from .sources import Source, choose
from .table import FRAME, Table, column
from .wording import listed, other_choices, quoted

_FORMATTED_ROWS = 1000
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value"
_GLANCE_ROWS = 50
_ENGINES = {"xlsx": "openpyxl", "xls": "calamine", "xlsb": "calamine", "ods": "calamine"}


@dataclass
class Formats:
    #: The top row, the bottom row and the column of each cell that is merged over several rows.
    merges: list[tuple[int, int, int]] = field(default_factory=list)
    #: How many digits are shown, by column.
    digits: dict[int, int] = field(default_factory=dict)


def inspect_workbook(source: Source, wanted: str) -> list[Table]:
    # openpyxl warns of styles and extensions, which have no bearing on the values.
    with warnings.catch_warnings(action="ignore"):
        with source.open() as file, pd.ExcelFile(file, _ENGINES[source.workbook]) as book:
            names = [str(name) for name in book.sheet_names]
            sheet = (
                choose(wanted, names, "sheet", source.name) if wanted else _main_sheet(book, names)
            )
            rows = _rows(book, sheet)
        with source.open() as file:
            formats = _read_formats(file, source.workbook, sheet)
    others = [name for name in names if name != sheet]
    if not any(row.filled for row in rows):
        advice = f"Name another: {listed(others, 30)}." if others else "Export it again."
        raise UsageError(f"The sheet {quoted(sheet)} of {source.name} is empty. {advice}")
    blocks = tables_beside(rows, source.name, sheet=True)
    grids = [[only_columns(block, row) for row in rows] for block in blocks] or [rows]
    tables = [_table(source, sheet, grid, formats) for grid in grids]
    if not wanted:
        tables[0].notes += other_choices(f"the sheet {quoted(sheet)}", others)
    return tables


def _table(source: Source, sheet: str, rows: list[Row], formats: Formats) -> Table:
    options = {"sheet_name": sheet, "engine": _ENGINES[source.workbook]}
    table = Table(source, "pd.read_excel", options, cleaning="excel")
    table.facts.append(f"sheet {quoted(sheet)}")
    table.unpack()
    layout = _fill_merged(table, sheet, rows, formats)
    table.use_layout(layout)
    for position, name in layout.columns.items():
        cells = [cell for cell in table.values[name] if cell not in MISSING]
        if position in formats.digits and cells and all(map(str.isdecimal, cells)):
            table.digits[name] = formats.digits[position]
    return table


def _fill_merged(table: Table, sheet: str, rows: list[Row], formats: Formats) -> Layout:
    """The layout once each merged cell, which has its value only in its first row, fills all."""
    plain = Layout(rows, table.source.name, sheet=True)
    first = plain.first_index
    merges = [m for m in formats.merges if first <= m[0] < len(rows) and m[2] in plain.positions]
    if not merges:
        return plain
    filled = [replace(row, cells=list(row.cells)) for row in rows]
    for top, end, left in merges:
        for row in filled[top + 1 : end + 1]:
            row.cells[left] = rows[top].cells[left]
    layout = Layout(filled, table.source.name, sheet=True)
    positions = {left for _, _, left in merges}
    names = [name for at, name in layout.columns.items() if at in positions]
    if all(row.at(at) for row in layout.body for at in positions):
        for row, own in zip(filled, rows, strict=True):
            row.read = own.read or own.cells
        table.last = [f"{column(name)} = {column(name)}.ffill()" for name in names]
    elif table.source.workbook == "ods":
        table.notes.append(f"Merged cells in {listed(names)} fill only their first row.")
        return plain
    else:  # Some cells are really empty, so the sheet has to say which are merged.
        offset = layout.options.get("skiprows", 0) + bool(layout.names_as_read)
        places = {at: layout.positions.index(at) for at in sorted(positions)}
        table.after = [
            f"_sheet = load_workbook({table.argument}).get_sheet_by_name(",
            f"    {literal(sheet)}, load_merged_cells=True\n)",
            "for (_top, _left), (_end, _) in _sheet.merged_cell_ranges:",
            f"    if _top >= {first} and (_at := {literal(places)}.get(_left)) is not None:",
            f"        _first = {FRAME}.iat[_top - {offset}, _at]",
            f"        {FRAME}.iloc[_top - {offset} : _end + 1 - {offset}, _at] = _first",
        ]
    table.facts.append(f"merged cells fill their rows in {listed(names)}")
    if positions & layout.profile.typed:
        table.notes.append("Merged figures stand in each of their rows, so a sum repeats them.")
    return layout


def _main_sheet(book: Any, names: list[str]) -> str:
    """The first sheet with a table on it. Covers and notes have far fewer cells side by side."""
    if len(names) == 1:
        return names[0]
    sheets = getattr(book.book, "worksheets", ())
    hidden = {sheet.title for sheet in sheets if sheet.sheet_state != "visible"}
    cells = {
        name: sum(len(row.filled) ** 2 for row in _rows(book, name, _GLANCE_ROWS))
        for name in names
        if name not in hidden
    }
    enough = min(max(cells.values()) / 3, 150)
    return next(name for name, count in cells.items() if count >= enough)


def _rows(book: Any, sheet: str, count: int | None = None) -> list[Row]:
    grid = book.parse(sheet, header=None, dtype=object, na_filter=False, nrows=count)
    return [
        Row(index, index + 1, [_text(value) for value in values])
        for index, values in enumerate(grid.to_numpy().tolist())
    ]


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if pd.isna(value):  # An error, such as #DIV/0!.
        return "#N/A"
    text = Typed(str(value).removesuffix(" 00:00:00"))
    text.in_full = str(value)
    return text


def _read_formats(file: IO[bytes], kind: str, sheet: str) -> Formats:
    if kind == "ods":
        return _ods_formats(file, sheet)
    from python_calamine import load_workbook

    ranges = load_workbook(file).get_sheet_by_name(sheet, load_merged_cells=True).merged_cell_ranges
    formats = Formats([(top, end, left) for (top, left), (end, _) in ranges if end > top])
    file.seek(0)
    for position, form in _number_formats(file, kind, sheet):
        if re.fullmatch(r'0[-0\\ "]*0', form := form.partition(";")[0]):
            formats.digits[position] = form.count("0")
    return formats


def _number_formats(file: IO[bytes], kind: str, sheet: str) -> Iterator[tuple[int, str]]:
    if kind == "xlsx":
        from openpyxl import load_workbook

        cells = load_workbook(file, read_only=True)[sheet]
        cells.reset_dimensions()  # Some programs state them wrongly.
        for row in islice(cells.rows, _FORMATTED_ROWS):
            yield from ((at, c.number_format) for at, c in enumerate(row) if c.value is not None)
    elif kind == "xls":
        from xlrd import open_workbook

        book = open_workbook(file_contents=file.read(), formatting_info=True)
        for row in islice(book.sheet_by_name(sheet).get_rows(), _FORMATTED_ROWS):
            keys = (
                (at, book.xf_list[c.xf_index].format_key) for at, c in enumerate(row) if c.value
            )
            yield from ((at, book.format_map[key].format_str) for at, key in keys)


def _ods_formats(file: IO[bytes], sheet: str) -> Formats:
    def count(element: Any, what: str) -> int:
        return int(element.get(f"{_TABLE}number-{what}", 1))

    tables = fromstring(ZipFile(file).read("content.xml")).iter(f"{_TABLE}table")
    table = next(one for one in tables if one.get(f"{_TABLE}name") == sheet)
    formats = Formats()
    top = 0
    for row in table.iter(f"{_TABLE}table-row"):
        left = 0
        for cell in row:
            if (height := count(cell, "rows-spanned")) > 1:
                formats.merges.append((top, top + height - 1, left))
            if cell.get(_VALUE) and re.fullmatch(r"0\d+", shown := "".join(cell.itertext())):
                formats.digits[left] = len(shown)
            left += count(cell, "columns-repeated")
        top += count(row, "rows-repeated")
    return formats
