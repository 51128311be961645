"""Going through all of a big text file, in bounded memory.

Its first and last rows are kept, and so are the odd ones between. Of the others, only the
values are kept that show something new about their column.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from .dialect import SPACES, Dialect
from .encoding import Encoding
from .layout import EMPTY, Layout
from .rows import TAIL_ROWS, Row
from .sources import Source
from .witness import Witness

_BATCH_ROWS = 4000
_BLOCK_BYTES = 4_000_000


@dataclass
class Scan:
    layout: Layout
    witnesses: dict[int, Witness] = field(default_factory=dict)

    def values(self) -> dict[str, list[str]]:
        values = self.layout.values()
        for name, position in zip(self.layout.names, self.layout.positions, strict=True):
            if position in self.witnesses:
                values[name] = list(dict.fromkeys(values[name]) | self.witnesses[position].news)
        return values


def scan_any(name: str, head: list[Row], start: Layout, rows: Iterator[Row]) -> Scan:
    witnesses = _witnesses(start)
    width = len(start.body[-1].cells) if start.body else 0
    unused = [position for position in range(width) if position not in witnesses]
    first_names = {row.cells[0] for row in start.header.rows}
    batch_rows = min(_BATCH_ROWS, _BLOCK_BYTES // (width + 1) + 1)
    kept, unseen = list(head), 0
    tail = deque(islice(rows, TAIL_ROWS))
    batch: list[list[str]] = []

    def show_batch() -> None:
        for position, cells in enumerate(zip(*batch, strict=True)):
            if position in witnesses:
                witnesses[position].see(pa.array(cells, pa.string()))
        batch.clear()

    for following in rows:
        tail.append(following)
        row = tail.popleft()
        cells = row.cells
        if (
            len(cells) != width
            or cells[0] in first_names
            or not "".join(cells[1:] or cells).strip("-= ")
            or (unused and any(cells[position] for position in unused))
        ):
            kept.append(row)
        else:
            batch.append(cells)
            unseen += 1
            if len(batch) >= batch_rows:
                show_batch()
    show_batch()
    return Scan(Layout([*kept, *tail], name, sheet=False, unseen=unseen), witnesses)


def scan_regular(
    source: Source, encoding: Encoding, dialect: Dialect, head: list[Row], start: Layout
) -> Scan | None:
    """The quick way, with Arrow. Gives up at the first row that may have to be left out."""
    width, first = len(head[-1].cells), start.first_index
    left_out = [row for row in head if row.index >= first and row.index in start.left_out]
    if (
        dialect != Dialect(dialect.separator)
        or dialect.separator == SPACES
        or encoding.errors != "strict"
        or start.positions != list(range(width))
        or any(row.cells or start.left_out[row.index] != EMPTY for row in left_out)
        or any(len(row.cells) != width for row in start.body)
        or head[first].line != first + 1
    ):
        return None
    witnesses, count = _witnesses(start), 0
    first_names = pa.array([row.cells[0] for row in start.header.rows], pa.string())
    tail: list[list[str]] = []
    try:
        for batch in _batches(source, encoding, dialect, first, width):
            columns = batch.columns
            if pc.any(pc.is_in(columns[0], first_names)).as_py() or _has_empty_row(columns):
                return None
            for position, column in enumerate(columns):
                witnesses[position].see(column)
            count += batch.num_rows
            last = [column[-TAIL_ROWS:].to_pylist() for column in columns]
            tail = [*tail, *map(list, zip(*last, strict=True))][-TAIL_ROWS:]
    except pa.ArrowInvalid:
        return None
    tail = tail[max(len(tail) - (count - len(start.body)), 0) :]
    ending = [Row(index, index + 1, cells) for index, cells in enumerate(tail, len(head))]
    unseen = count - len(start.body) - len(ending)
    layout = Layout([*head, *ending], source.name, sheet=False, unseen=unseen)
    if layout.left_out != start.left_out or any(
        len(row.filled) < min(width, 2) for row in ending[-1:]
    ):
        return None  # Only the slow way knows the numbers of the lines.
    return Scan(layout, witnesses)


def _witnesses(start: Layout) -> dict[int, Witness]:
    columns = zip(start.positions, start.values().items(), strict=True)
    return {position: Witness(name, cells) for position, (name, cells) in columns}


def _batches(
    source: Source, encoding: Encoding, dialect: Dialect, skipped: int, width: int
) -> Iterator[Any]:
    names = [str(position) for position in range(width)]
    codec = "utf8" if encoding.name.startswith("utf-8") else encoding.name
    with source.open() as file:
        yield from arrow_csv.open_csv(
            file if source.compression else pa.OSFile(str(source.path)),
            arrow_csv.ReadOptions(
                skip_rows=skipped, column_names=names, block_size=_BLOCK_BYTES, encoding=codec
            ),
            arrow_csv.ParseOptions(delimiter=dialect.separator, newlines_in_values=True),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )


def _has_empty_row(columns: list[Any]) -> bool:
    empty = None
    for column in columns:
        blank = pc.equal(pc.binary_length(column), 0)
        empty = blank if empty is None else pc.and_(empty, blank)
        if not pc.any(empty).as_py():
            return False
    return True
