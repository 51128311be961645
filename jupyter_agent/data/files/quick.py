"""The quick way with a big CSV file that looks clean: read it first, and check afterwards.

Inspecting every value takes several times as long as reading. So the options come from the
file's two ends, and the frame is then searched for the traces that any surprise between them
would leave. If there is one, the file is inspected in full after all.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from . import dates
from .cell import Part, frame_part
from .columns import Column, meant_words, read_columns
from .delimited import TextFile, open_text, text_table
from .dialect import SPACES, Dialect, QuotingError
from .layout import Layout
from .sources import Source
from .values import DEFAULT_MISSING, mentions_total
from .wording import listed

QUICK_BYTES = 50_000_000
_HEAD_ROWS = 500
_SAMPLE_BYTES = 2_000_000
_BLOCK_BYTES = 500_000  # Small enough to stay in the processor's cache.
_THREADS = 4
_EXACT_IN_A_FLOAT = 1e15


def quick_part(source: Source, frame: str) -> Part | None:
    """None where the file is small, or its ends show that it isn't clean."""
    if source.kind != "text" or source.compression or source.size < QUICK_BYTES:
        return None
    file = open_text(source, _SAMPLE_BYTES)
    layout = _clean_layout(file)
    if layout is None:
        return None
    table = text_table(file, layout, layout.values())
    table.row_count = None
    columns = read_columns(table.values, table.separator)
    # With a list of its own for missing values, a spelling that comes later would stay a word.
    if not all(
        _is_plain(column) and not DEFAULT_MISSING & {*column.not_missing} for column in columns
    ):
        return None
    # Parsing these would take longer than the whole reading, and as text they lose nothing.
    iso = [column.name for column in columns if column.format == dates.ISO]
    if iso:
        table.values = {name: cells for name, cells in table.values.items() if name not in iso}
        table.notes.append(
            f"{listed(iso)}: ISO dates, left as text to save time. Use pd.to_datetime if you need."
        )
    if any(map(_is_whole, columns)) and any(_searched(file, partial(_has_zero_ahead, file))):
        return None
    part = frame_part([table], frame, None)
    part.holds = partial(_holds, file, layout, columns)
    return part


def _clean_layout(file: TextFile) -> Layout | None:
    dialect = file.dialect
    if not file.encoding.name.startswith("utf-8") or file.encoding.notes or file.ends_in_cr:
        return None
    if dialect != Dialect(dialect.separator) or dialect.separator == SPACES:
        return None
    try:
        with file.rows() as rows:
            head = list(islice(rows, _HEAD_ROWS))
    except QuotingError:
        return None
    tail = [row for row in file.last_rows(len(head)) if row.cells]
    layout = Layout([*head, *tail], file.source.name, sheet=False)
    even = all(len(row.cells) == len(layout.names) for row in layout.body)
    whole = all(row.index < layout.first_index for row in layout.rows_left_out)
    return layout if tail and even and whole and head[-1].line == len(head) else None


def _is_plain(column: Column) -> bool:
    """Whether a value unlike these would show in the frame, or make the reading fail."""
    if style := column.style:
        marks = style.marks - {column.decimal}
        return not (marks or style.decorated or (style.ambiguous and column.decimal == ","))
    if column.format == dates.ISO:
        return not column.padded and {*column.missing} <= DEFAULT_MISSING
    return column.kind != "id" and len(column.formats) < 2


def _is_whole(column: Column) -> bool:
    return column.style is not None and not column.style.marks


def _holds(file: TextFile, layout: Layout, columns: list[Column], frame: Any) -> bool:
    gaps = {column.name: frame[column.name].isna() for column in columns}
    with_gaps = [column for column in columns if gaps[column.name].any()]
    if len(with_gaps) == len(columns) and np.logical_and.reduce([*gaps.values()]).any():
        return False  # An empty row.
    if not all(_column_holds(column, frame, gaps[column.name]) for column in columns):
        return False
    # Only the bytes can tell what was read as missing, and whether rows ran together.
    texts = [column for column in with_gaps if column.kind == "text"]
    words = {word.encode() for c in texts for word in meant_words(c)}
    separator = file.dialect.separator.encode()
    tally = partial(_tally, separator, words, count_fields=columns[-1] in with_gaps)
    if not (words or columns[-1] in with_gaps or any(_searched(file, lambda b: b'"' in b))):
        return True
    lines, separators, found = map(sum, zip(*_searched(file, tally), strict=True))
    filled = columns[-1] not in with_gaps or separators >= len(frame) * (len(columns) - 1)
    return not found and filled and abs(lines - layout.first_index - len(frame)) <= 1


def _column_holds(column: Column, frame: Any, gaps: Any) -> bool:
    values = frame[column.name]
    if column.kind == "empty":
        return bool(gaps.all())
    if column.kind != "number":
        return True
    if values.dtype.kind not in "if":
        return False
    # A total is the largest value of its column, or the smallest.
    for at in (values.argmin(), values.argmax()):
        row = frame.iloc[at].tolist()
        if any(isinstance(cell, str) and mentions_total(cell) for cell in row):
            return False
        if _is_whole(column) and abs(values.iloc[at]) >= _EXACT_IN_A_FLOAT:
            return False
    return True


def _searched(file: TextFile, search: Callable[[bytes], Any]) -> list[Any]:
    """What `search` says of each block of whole lines. NumPy lets threads share the work."""
    size = file.source.size
    share = size // min(_THREADS, os.cpu_count() or 1) + 1

    def blocks(start: int) -> Iterator[bytes]:
        with file.source.open() as stream:
            stream.seek(start)
            if start:
                stream.readline()
            while (left := start + share - stream.tell()) >= 0:
                if not (block := stream.read(min(left, _BLOCK_BYTES)) + stream.readline()):
                    return
                yield block

    with ThreadPoolExecutor() as pool:
        parts = pool.map(lambda start: [*map(search, blocks(start))], range(0, size, share))
        return [result for part in parts for result in part]


def _has_zero_ahead(file: TextFile, block: bytes) -> bool:
    """Whether a field starts as 007 does, which in the frame would be a 7 like any other."""
    data = np.frombuffer(block, np.uint8)
    before = data[:-2]
    starts = (before == ord(file.dialect.separator)) | (before == ord("\n"))
    if b'"' in block:
        starts |= before == ord('"')
    starts &= data[1:-1] == ord("0")
    if not starts.any() and not block.startswith(b"0"):
        return False
    starts &= data[2:] - np.uint8(ord("0")) < 10
    after = data[np.minimum(np.flatnonzero(starts) + 3, len(data) - 1)]
    first = block[:1] == b"0" and block[1:2].isdigit() and block[2:3] not in b"/-.:"
    return first or not np.isin(after, list(b"/-.:")).all()  # Those are dates and times.


def _tally(
    separator: bytes, words: set[bytes], block: bytes, *, count_fields: bool
) -> tuple[int, int, bool]:
    data = np.frombuffer(block, np.uint8)
    separators = np.count_nonzero(data == ord(separator)) if count_fields else 0
    lines = np.count_nonzero(data == ord("\n"))
    return int(lines), int(separators), any(word in block for word in words)
