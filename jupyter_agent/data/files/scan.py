"""Going through all of a big text file, in bounded memory.

The first and last rows are kept, and so are the odd ones between. Of the other rows, only the sums
are kept, and the few values that could change how their column is read.
"""

import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from . import dates
from .columns import judge, read_columns
from .layout import EMPTY, Layout
from .numbers import replacements
from .rows import MISSING, TAIL_ROWS, TOTALS, Row, Typed, mentions_total
from .sources import Source

_EXAMPLES_AT_A_TIME = 200
_MISSING = pa.array(sorted(MISSING))
_NOTABLE_WORDS = pa.array(sorted(MISSING | TOTALS))
_BATCH_ROWS = 4000
_BLOCK_BYTES = 4_000_000


class ValueSampler:
    """Collects, from millions of a column's values, those that show something new about it."""

    def __init__(self, name: str, cells: list[str]) -> None:
        self._first_cells = cells
        self._column = judge(name, cells)
        self._shapes: set[str] = set()
        self.examples: dict[str, None] = {}
        if self._column.style:  # Judging again is then quick: a few shapes stand for them all.
            self._first_cells = cells[:1]
            self.add(pa.array(cells, pa.string()))

    def add(self, cells: Any) -> None:
        """`cells` is an Arrow array of strings."""
        if not len(cells):
            return
        while new := [cell for cell in self._surprises(cells) if cell not in self.examples]:
            self.examples |= dict.fromkeys(new)
            self._column = judge(self._column.name, [*self._first_cells, *self.examples])

    def _surprises(self, cells: Any) -> list[str]:
        column = self._column
        if column.kind in ("text", "id") and column.texts:
            return self._odd_words(cells)
        return self._new_shapes(cells) or [
            cell for form in column.formats for cell in _not_dates(cells, form)
        ]

    def _odd_words(self, cells: Any) -> list[str]:
        data, _ = _buffers(cells)
        odd: list[str] = pc.unique(cells.filter(pc.is_in(cells, _NOTABLE_WORDS))).to_pylist()
        trimmed = pc.utf8_trim_whitespace(cells)
        if len(_buffers(trimmed)[0]) < len(data):
            padded = pc.not_equal(trimmed, cells)
            odd += pc.unique(cells.filter(pc.and_(padded, pc.is_in(trimmed, _MISSING)))).to_pylist()
            if not self._column.padded:
                odd += cells.filter(pc.and_not(padded, pc.is_in(trimmed, _MISSING)))[:1].to_pylist()
        return odd

    def _new_shapes(self, cells: Any) -> list[str]:
        """One value for each new shape: 012.50 and 034.75 are both 099.99."""
        data, offsets = _buffers(cells)
        digits = data - np.uint8(ord("0")) < 10
        leading = np.ones(len(data) + 1, bool)
        np.logical_not(digits, out=leading[1:])
        leading[offsets] = True
        masked = digits & ~(leading[:-1] & (data == ord("0")))
        nines = np.maximum(data, masked.view(np.uint8) * np.uint8(ord("9")))
        shapes = pa.StringArray.from_buffers(len(cells), pa.py_buffer(offsets), pa.py_buffer(nines))
        new = [shape for shape in pc.unique(shapes).to_pylist() if shape not in self._shapes]
        new = new[:_EXAMPLES_AT_A_TIME]
        self._shapes.update(new)
        if not new:
            return []
        first = pc.index_in(pa.array(new, pa.string()), shapes)
        examples: list[str] = cells.take(first).to_pylist()
        return examples


def _buffers(cells: Any) -> tuple[Any, Any]:
    """An array's bytes, and where each value starts in them."""
    _, offsets, data = cells.buffers()
    starts = np.frombuffer(offsets, np.int32)[cells.offset : cells.offset + len(cells) + 1]
    return np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]], starts - starts[0]


def _not_dates(cells: Any, form: str) -> list[str]:
    if form == dates.ISO:
        with suppress(pa.ArrowInvalid):
            pc.cast(cells, pa.timestamp("ns"))
            return []
    cells = pc.unique(pc.utf8_trim_whitespace(cells))
    texts = cells.filter(pc.invert(pc.is_in(cells, _MISSING))).to_pylist()
    doubtful = dates.far_ahead(texts, form)[:1] if "%y" in form else []
    return dates.misfits(texts, form)[:_EXAMPLES_AT_A_TIME] + doubtful


def scan_any(head: list[Row], start: Layout, rows: Iterator[Row], separator: str) -> Layout:
    samplers = _samplers(start)
    columns = dict(zip(start.positions, read_columns(start.values(), separator), strict=True))
    width = len(start.body[-1].cells) if start.body else 0
    unused = [position for position in range(width) if position not in samplers]
    labels = _Labels(start)
    batch_rows = min(_BATCH_ROWS, _BLOCK_BYTES // (width + 1) + 1)
    kept = list(head)
    tail = deque(islice(rows, TAIL_ROWS))
    batch: list[Row] = []

    def sum_up() -> None:
        """One row stands for the batch, so that a total below it can be checked."""
        sums = list(batch[0].cells)
        for position, cells in enumerate(zip(*(row.cells for row in batch), strict=True)):
            if position in samplers:
                samplers[position].add(array := pa.array(cells, pa.string()))
                if style := columns[position].style:
                    steps = replacements(style, columns[position].decimal)
                    sums[position] = Typed(f"{_sum(array, steps):f}")
        kept.append(replace(batch[0], cells=sums, stands_for=len(batch)))
        batch.clear()

    for following in rows:
        tail.append(following)
        row = tail.popleft()
        cells = row.cells
        is_odd = (
            len(cells) != width
            or not "".join(cells[1:] or cells).strip("-= ")
            or (unused and any(cells[position] for position in unused))
            or labels.may_mark(cells)
        )
        if batch and (is_odd or len(batch) >= batch_rows):
            sum_up()
        (kept if is_odd else batch).append(row)
    if batch:
        sum_up()
    return _whole_layout([*kept, *tail], start, samplers)


def scan_regular(
    source: Source, encoding: str, separator: str, head: list[Row], start: Layout
) -> Layout | None:
    """The quick way, with Arrow. Gives up at the first row that may have to be left out."""
    width = len(head[-1].cells)
    first = start.first_index
    left_out = [row for row in head if row.index >= first and row.index in start.left_out]
    if (
        start.positions != list(range(width))
        or any(row.cells or start.left_out[row.index] != EMPTY for row in left_out)
        or any(len(row.cells) != width for row in start.body)
        or head[first].line != first + 1
    ):
        return None
    samplers = _samplers(start)
    labels = _Labels(start)
    count = 0
    tail: list[list[str]] = []
    try:
        for batch in _batches(source, encoding, separator, first, width):
            columns = batch.columns
            if _has_empty_row(columns) or labels.may_mark_any(columns):
                return None
            for position, column in enumerate(columns):
                samplers[position].add(column)
            count += batch.num_rows
            last = [column[-TAIL_ROWS:].to_pylist() for column in columns]
            tail = [*tail, *map(list, zip(*last, strict=True))][-TAIL_ROWS:]
    except pa.ArrowInvalid:
        return None
    tail = tail[max(len(tail) - (count - len(start.body)), 0) :]
    ending = [Row(index, index + 1, cells) for index, cells in enumerate(tail, len(head) + 1)]
    between = Row(len(head), 0, head[-1].cells, stands_for=count - len(start.body) - len(ending))
    rows = [*head, between, *ending] if between.stands_for else [*head, *ending]
    layout = _whole_layout(rows, start, samplers)
    is_sound = layout.left_out == start.left_out and not any(
        len(row.filled) < min(width, 2) or not row.at(0) or any(map(mentions_total, row.cells[:3]))
        for row in ending[-1:]
    )
    return layout if is_sound else None  # Only `scan_any` knows line numbers and sums.


def _samplers(start: Layout) -> dict[int, ValueSampler]:
    columns = zip(start.positions, start.values().items(), strict=True)
    return {position: ValueSampler(name, cells) for position, (name, cells) in columns}


def _whole_layout(rows: list[Row], start: Layout, samplers: dict[int, ValueSampler]) -> Layout:
    layout = Layout(rows, start.file)
    layout.more_values = {position: sampler.examples for position, sampler in samplers.items()}
    return layout


class _Labels:
    """Finds rows that may be a total or the header again. The first rows show what is usual."""

    def __init__(self, start: Layout) -> None:
        self._positions = sorted(start.profile.core)[:3] or start.positions[:1]
        uses = Counter(row.at(position) for row in start.body for position in self._positions)
        self._usual = {text for text in uses if uses[text] > 1} | {""}
        self._names = {row.at(at) for row in start.header.rows for at in self._positions[:1]}

    def may_mark(self, cells: list[str]) -> bool:
        return any(self._is_odd(cells[position]) for position in self._positions)

    def may_mark_any(self, columns: list[Any]) -> bool:
        words = "|".join(map(re.escape, filter(None, TOTALS | self._names)))
        for column in (columns[position] for position in self._positions):
            found = column.filter(pc.match_substring_regex(column, words))
            if any(map(self._is_odd, pc.unique(found).to_pylist())):
                return True
        return False

    def _is_odd(self, text: str) -> bool:
        ends = text.partition(" ")[0], text.rpartition(" ")[2]
        return text not in self._usual and (text in self._names or not TOTALS.isdisjoint(ends))


def _sum(cells: Any, steps: list[tuple[str, str]]) -> float:
    for regex, new in steps:
        cells = pc.replace_substring_regex(cells, regex, new)
    cells = pc.utf8_trim_whitespace(cells)
    numbers = cells.filter(pc.match_substring_regex(cells, r"^-?\d*\.?\d+$"))
    return float(pc.sum(numbers.cast(pa.float64()), min_count=0).as_py())


def _batches(
    source: Source, encoding: str, separator: str, skipped: int, width: int
) -> Iterator[Any]:
    names = [str(position) for position in range(width)]
    codec = "utf8" if encoding.startswith("utf-8") else encoding
    with source.open() as file:
        yield from arrow_csv.open_csv(
            file if source.compression else pa.OSFile(str(source.path)),
            arrow_csv.ReadOptions(
                skip_rows=skipped, column_names=names, block_size=_BLOCK_BYTES, encoding=codec
            ),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )


def _has_empty_row(columns: list[Any]) -> bool:
    empty = None
    for column in columns:
        blank = pc.equal(pc.binary_length(column), 0)
        empty = blank if empty is None else pc.and_(empty, blank)
        if not pc.any(empty).as_py():
            return False
    return True
