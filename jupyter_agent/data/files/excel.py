"""Inspecting a workbook."""

import warnings
from dataclasses import replace
from typing import Any

import pandas as pd

from ...errors import UsageError
from .beside import only, tables_beside
from .code import FRAME, literal
from .layout import Layout
from .rows import Row
from .sheet_formats import Formats, read_formats
from .sources import Source, choose
from .table import Table, column
from .values import MISSING, Typed
from .wording import listed, quoted

_GLANCE_ROWS = 50
_ENGINES = {"xlsx": "openpyxl", "xls": "calamine", "xlsb": "calamine", "ods": "calamine"}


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
            formats = read_formats(file, source.workbook, sheet)
    others = [name for name in names if name != sheet]
    if not any(row.filled for row in rows):
        advice = f"Name another: {listed(others, 30)}." if others else "Export it again."
        raise UsageError(f"The sheet {quoted(sheet)} of {source.name} is empty. {advice}")
    blocks = tables_beside(rows, source.name, sheet=True)
    grids = [[only(block, row) for row in rows] for block in blocks] or [rows]
    tables = [_table(source, sheet, grid, formats) for grid in grids]
    if others and not wanted:
        note = f"Read the sheet {quoted(sheet)}. Others, for --sheet: {listed(others, 12)}."
        tables[0].notes.append(note)
    return tables


def _table(source: Source, sheet: str, rows: list[Row], formats: Formats) -> Table:
    table = Table(source, "pd.read_excel", cleaning="excel", facts=[f"sheet {quoted(sheet)}"])
    table.unpack()
    table.layout = Layout(rows, source.name, sheet=True)
    _fill_merged(table, sheet, rows, formats)
    layout = table.layout
    table.options = {"sheet_name": sheet, "engine": _ENGINES[source.workbook]} | layout.options
    table.values, table.row_count = layout.values(), layout.row_count
    table.notes[:0] = layout.notes()
    for name, position in zip(layout.names, layout.positions, strict=True):
        cells = [cell for cell in table.values[name] if cell not in MISSING]
        if position in formats.digits and cells and all(map(str.isdecimal, cells)):
            table.digits[name] = formats.digits[position]
    return table


def _fill_merged(table: Table, sheet: str, rows: list[Row], formats: Formats) -> None:
    """A cell that is merged over several rows has its value only in the first."""
    assert table.layout
    first, kept = table.layout.first_index, table.layout.positions
    merges = [one for one in formats.merges if first <= one[0] < len(rows) and one[2] in kept]
    if not merges:
        return
    filled = [replace(row, cells=list(row.cells)) for row in rows]
    for top, end, left in merges:
        for row in filled[top + 1 : end + 1]:
            row.cells[left] = rows[top].cells[left]
    layout = Layout(filled, table.source.name, sheet=True)
    positions = {left for _, _, left in merges}
    names = [n for n, at in zip(layout.names, layout.positions, strict=True) if at in positions]
    if all(row.at(at) for row in layout.body for at in positions):
        for row, own in zip(filled, rows, strict=True):
            row.read = own.read or own.cells
        table.last = [f"{column(name)} = {column(name)}.ffill()" for name in names]
    elif table.source.workbook == "ods":
        table.notes.append(f"Merged cells in {listed(names)} fill only their first row.")
        return
    else:  # Some cells are really empty, so the sheet has to say which are merged.
        offset = layout.options.get("skiprows", 0) + bool(layout.spelled)
        places = {at: layout.positions.index(at) for at in sorted(positions)}
        table.imports.append("from python_calamine import load_workbook")
        table.after = [
            f"_sheet = load_workbook({table.argument}).get_sheet_by_name(",
            f"    {literal(sheet)}, load_merged_cells=True\n)",
            "for (_top, _left), (_end, _) in _sheet.merged_cell_ranges:",
            f"    if _top >= {first} and (_at := {literal(places)}.get(_left)) is not None:",
            f"        _first = {FRAME}.iat[_top - {offset}, _at]",
            f"        {FRAME}.iloc[_top - {offset} : _end + 1 - {offset}, _at] = _first",
        ]
    table.layout = layout
    table.facts.append(f"merged cells fill their rows in {listed(names)}")
    if positions & layout.profile.typed:
        table.notes.append("Merged figures stand in each of their rows, so a sum repeats them.")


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
