"""Inspecting a workbook."""

import warnings
from typing import Any

import pandas as pd

from ...errors import UsageError
from .layout import Layout
from .rows import Row
from .sources import Source, choose
from .table import Table
from .values import Typed
from .wording import listed, quoted

_GLANCE_ROWS = 50


def inspect_workbook(source: Source, wanted: str) -> Table:
    # openpyxl warns of styles and extensions, which have no bearing on the values.
    with warnings.catch_warnings(action="ignore"), pd.ExcelFile(source.path) as book:
        names = [str(name) for name in book.sheet_names]
        sheet = choose(wanted, names, "sheet", source.name) if wanted else _main_sheet(book, names)
        rows, engine = _rows(book, sheet), book.engine
    if not any(row.filled for row in rows):
        rest = listed([name for name in names if name != sheet], 30)
        advice = f"Name another: {rest}." if rest else "Export it again."
        raise UsageError(f"The sheet {quoted(sheet)} of {source.name} is empty. {advice}")
    layout = Layout(rows, source.name, sheet=True)
    reading = layout.reading()
    options = {"sheet_name": sheet, "engine": engine} | reading.options
    table = Table(source, "pd.read_excel", options, methods=reading.methods, cleaning="excel")
    table.values, table.keys, table.row_count = layout.values(), reading.keys, layout.row_count
    table.facts, table.notes = [f"sheet {quoted(sheet)}"], list(layout.notes())
    if others := [name for name in names if name != sheet and not wanted]:
        table.notes.append(
            f"Read the sheet {quoted(sheet)}. Others, for --sheet: {listed(others, 12)}."
        )
    return table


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
    return Typed(str(value).removesuffix(" 00:00:00"))
