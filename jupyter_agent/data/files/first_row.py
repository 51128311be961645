"""Writing a table as CSV for the loader, which takes its first row for names whatever it holds."""

import csv
import io
from collections.abc import Iterable, Sequence

from .header import unique
from .rows import is_figure

_ROWS_JUDGED = 100
# Two columns and a few rows are as likely to be one thing's details: Name, Ada; Age, 36.
_DETAILS_ROWS = 5


def complete(names: Sequence[str]) -> list[str]:
    """With a gap or a repeat, the row below might be read as the rest of the header."""
    return unique([name or f"column_{number}" for number, name in enumerate(names, 1)])


def looks_like_names(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first row is of distinct words, one of which stands above a column of figures."""
    first, *below = rows[:_ROWS_JUDGED]
    if not all(first[1:]) or len(set(first)) < len(first) or any(map(is_figure, first)):
        return False
    if len(first) == 2 and len(rows) <= _DETAILS_ROWS:
        return False
    columns = ([cell for cell in column if cell] for column in zip(*below, strict=True))
    return any(cells[1:] and all(map(is_figure, cells)) for cells in columns)


def as_csv(rows: Iterable[Sequence[str]], separator: str = ",") -> str:
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator="\n").writerows(rows)
    return file.getvalue()
