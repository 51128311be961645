"""A page's table as a CSV file: which rows name its columns, and what is in doubt."""

from dataclasses import dataclass

from ...data.files.first_row import as_csv, complete, looks_like_names
from .tables import Grid, Row

NUMBERED = (
    "The page marks no header, so the columns are numbered. If the first row holds their names, "
    "rename them."
)
GUESSED = "The page marks no header. Its first row was taken for one, as figures stand under it."
ACROSS = (
    "A row that spans the table, such as a section's heading, has its text in the first column."
)
FOOT = "The table's footer, which may hold totals, is at the end of the file."
HEADINGS = "A row of headings below the header was kept as data."


@dataclass(frozen=True)
class CsvTable:
    csv: str
    #: They quote no value from the table.
    notes: list[str]


def to_csv(grid: Grid, *, may_guess: bool) -> CsvTable:
    """Without `may_guess`, only what the page marks as a header becomes one."""
    rows = grid.rows
    notes = list(grid.notes)
    # What spans the table above its header is its title, and names no column.
    start = next((n for n, row in enumerate(rows) if not _spans(row) and any(_texts(row))), 0)
    end = _end_of_header(grid, start)
    if end == start:
        plain = [_texts(row) for row in rows[start:] if not _spans(row)]
        is_by_row = all(row[0] and row[0].heads for row in rows[start : start + 2])
        is_guessed = may_guess and bool(plain) and not is_by_row and looks_like_names(plain)
        start, end = (start, start + 1) if is_guessed else (0, 0)
        notes.append(GUESSED if is_guessed else NUMBERED)
    header = [_texts(row) for row in rows[start:end]]
    columns = zip(*header or [[""] * len(rows[0])], strict=True)
    names = complete([" ".join(filter(None, dict.fromkeys(words))) for words in columns])
    # Long tables repeat their header.
    body = [row for row in rows[end:] if not (_is_heading(row) and _texts(row) in header)]
    if any(map(_spans, body)):
        notes.append(ACROSS)
    if grid.foot and body and body[-1] is rows[-1]:
        notes.append(FOOT)
    if header and body and len(names) > 1 and _is_heading(body[0]):
        notes.append(HEADINGS)
    lines = (
        _texts(row)[:1] + [""] * (len(row) - 1) if _spans(row) else _texts(row) for row in body
    )
    return CsvTable(as_csv([names, *lines]), notes)


def _end_of_header(grid: Grid, start: int) -> int:
    rows, end = grid.rows, start
    if start < grid.head:
        end += 1
        while end < grid.head and not _spans(rows[end]) and not _is_record(rows[end]):
            end += 1
    elif _is_heading(rows[start]) or _has_plain_corner(rows[start : start + 2]):
        end += 1
        last = len(rows) - max(grid.foot, 1)
        while end < last and _is_heading(rows[end]) and _divides(rows[end - 1], rows[end]):
            end += 1
    return end


def _is_heading(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    if _spans(row) or _is_record(row) or any(cell.text and not cell.heads for cell in cells):
        return False
    # A lone heading before empty cells is the heading of its row.
    return any(cell and cell.heads and cell.text for cell in row[1:] or row)


def _is_record(row: Row) -> bool:
    heads = {cell.heads for cell in row if cell}
    return "row" in heads and "column" not in heads


def _has_plain_corner(rows: list[Row]) -> bool:
    marked = [len(row) > 2 and all(cell and cell.heads for cell in row[1:]) for row in rows]
    return marked == [True, False] and not _is_record(rows[0])


def _divides(upper: Row, lower: Row) -> bool:
    """Whether `upper` has a group of columns, which `lower` names one by one."""
    return any(
        upper[n] and upper[n] is upper[n - 1] and lower[n] is not lower[n - 1]
        for n in range(1, len(upper))
    )


def _spans(row: Row) -> bool:
    return len(row) > 1 and row[0] is not None and row[0] is row[-1]


def _texts(row: Row) -> list[str]:
    return [cell.text if cell else "" for cell in row]
