"""What a sheet shows and pandas doesn't read: merged cells, and numbers filled with zeros."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import IO, Any
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

_FORMATTED_ROWS = 1000
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value"


@dataclass
class Formats:
    #: The top row, the bottom row and the column of each cell that is merged over several rows.
    merges: list[tuple[int, int, int]] = field(default_factory=list)
    #: By column.
    digits: dict[int, int] = field(default_factory=dict)


def read_formats(file: IO[bytes], kind: str, sheet: str) -> Formats:
    if kind == "ods":
        return _of_ods(file, sheet)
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


def _of_ods(file: IO[bytes], sheet: str) -> Formats:
    def count(element: Any, what: str) -> int:
        return int(element.get(f"{_TABLE}number-{what}", 1))

    tables = fromstring(ZipFile(file).read("content.xml")).iter(f"{_TABLE}table")
    table = next(one for one in tables if one.get(f"{_TABLE}name") == sheet)
    formats, top = Formats(), 0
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
