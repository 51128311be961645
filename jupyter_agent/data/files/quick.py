"""The quick way with a big CSV file that looks clean: read it first, and check afterwards.

Inspecting every value takes several times as long as reading. So the options come from the
file's two ends, and the frame is then searched for the traces that any surprise between them
would leave. If there is one, the file is inspected in full after all. Either way, the frame is the
same.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from .cell import frame_part
from .columns import Column, meant_words, read_columns
from .delimited import TextFile, open_text, text_table
from .dialect import QuotingError
from .layout import Layout
from .rows import DEFAULT_MISSING, mentions_total
from .scan import ValueSampler
from .sources import Source
from .table import Part

QUICK_BYTES = 50_000_000
_HEAD_ROWS = 300
_SAMPLE_BYTES = 2_000_000
_BLOCK_BYTES = 500_000  # Small enough to stay in the processor's cache.
_BATCH_ROWS = 500_000
_EXACT_IN_A_FLOAT = 1e15


def quick_part(source: Source, frame: str) -> Part | None:
    """None where the file is small, or its ends show that it isn't clean."""
    if source.kind != "text" or source.compression or source.copy or source.size < QUICK_BYTES:
        return None
    file = open_text(source, _SAMPLE_BYTES)
    layout = _clean_layout(file)
    if layout is None:
        return None
    table = text_table(file, layout)
    table.row_count = None
    columns = read_columns(table.values, table.separator)
    # With its own list of missing values, the cell would keep a later "NULL" or the like as text.
    if not all(
        _is_plain(column) and not DEFAULT_MISSING & {*column.not_missing} for column in columns
    ):
        return None
    part = frame_part([table], frame, None)
    # In the background, while the cell reads.
    pool = ThreadPoolExecutor(1)
    rows = pool.submit(_plain_rows, file, layout.first_index, any(map(_is_whole, columns)))
    pool.shutdown(wait=False)
    part.verify = lambda made: _is_confirmed(file, columns, made) and len(made) == rows.result()
    return part


def _clean_layout(file: TextFile) -> Layout | None:
    if not file.encoding.name.startswith("utf-8") or file.ends_in_cr or not file.is_plain:
        return None
    try:
        head = file.first_rows(_HEAD_ROWS)
    except QuotingError:
        return None
    tail = [row for row in file.last_rows(head) if row.cells]
    layout = Layout([*head, *tail], file.source.name)
    even = all(len(row.cells) == len(layout.names) for row in layout.body)
    whole = all(row.index < layout.first_index for row in layout.rows_left_out)
    return layout if tail and even and whole and head[-1].line == len(head) else None


def _plain_rows(file: TextFile, skipped: int, has_whole_numbers: bool) -> int | None:
    """The number of lines of data, which a stray quote would run together. None if one has 007."""
    separator = ord(file.dialect.separator) if has_whole_numbers else None
    lines, zeros = map(sum, zip(*_searched(file, partial(_survey, separator)), strict=True))
    with file.source.open() as stream:
        stream.seek(-1000, os.SEEK_END)
        end = stream.read()
    last_line_ends = end[len(end.rstrip()) :].count(b"\n")
    return None if zeros else int(lines) + 1 - last_line_ends - skipped


def _is_plain(column: Column) -> bool:
    """Whether a value unlike these would show in the frame, or make the reading fail."""
    if style := column.style:
        marks = style.marks - {column.decimal}
        return not (marks or style.decorated or (style.ambiguous and column.decimal == ","))
    if column.format:
        is_settled = len(column.formats) == 1 and "%y" not in column.format
        return is_settled and not column.padded and {*column.missing} <= DEFAULT_MISSING
    return column.kind != "id"


def _is_whole(column: Column) -> bool:
    return column.style is not None and not column.style.marks


def _is_confirmed(file: TextFile, columns: list[Column], frame: Any) -> bool:
    labels = [column.name for column in columns if column.kind == "text"]
    if not all(_is_column_confirmed(c, frame, labels) for c in columns):
        return False
    separator = file.dialect.separator.encode()
    if (ends_empty := frame[columns[-1].name].isna()).any():
        separators = sum(_searched(file, partial(_count, separator)))
        too_short = separators < (len(frame) + 1) * (len(columns) - 1)
        if too_short or frame[ends_empty].isna().all(axis="columns").any():
            return False
    # Only the bytes can show what was read as missing.
    texts = [c for c in columns if c.kind == "text" and frame[c.name].isna().any()]
    words = {word.encode() for column in texts for word in meant_words(column)}
    return not (words and any(_searched(file, lambda block: any(w in block for w in words))))


def _is_column_confirmed(column: Column, frame: Any, labels: list[str]) -> bool:
    values = frame[column.name]
    if column.kind == "empty":
        return bool(values.isna().all())
    if column.kind == "text" and values.dtype.kind != "b":
        known = [*column.texts, " padded"] if column.padded else column.texts
        sampler = ValueSampler(column.name, known)
        for start in range(0, len(values), _BATCH_ROWS):
            cells = pa.chunked_array(pa.array(values.iloc[start : start + _BATCH_ROWS].dropna()))
            for chunk in cells.chunks:
                sampler.add(chunk.cast(pa.string()))
        return sampler.examples.keys() <= {*column.texts, *column.not_missing}
    if column.kind != "number":
        return True
    if values.dtype.kind not in ("i" if _is_whole(column) and not column.missing else "if"):
        return False
    if not _is_whole(column) and not labels:
        return True
    numbers = values.to_numpy()
    largest = (numbers == np.fmax.reduce(numbers)).argmax()  # nanargmax would copy them.
    # A total is the largest value of its column.
    labelled = any(mentions_total(str(frame[name].iat[largest])) for name in labels[:3])
    return not labelled and not (_is_whole(column) and numbers[largest] >= _EXACT_IN_A_FLOAT)


def _searched(file: TextFile, search: Callable[[bytes], Any]) -> Iterator[Any]:
    """The result of `search` for each block of whole lines."""
    with file.source.open() as stream:
        while block := stream.read(_BLOCK_BYTES) + stream.readline():
            yield search(block)


def _survey(separator: int | None, block: bytes) -> tuple[int, bool]:
    """The number of lines, and whether a field starts as 007 does: in the frame it is just a 7."""
    data = np.frombuffer(block, np.uint8)
    starts = data == ord("\n")
    lines = int(np.count_nonzero(starts))
    if separator is None:
        return lines, False
    starts |= data == separator
    if b'"' in block:
        starts |= data == ord('"')
    zeros = data == ord("0")
    zeros[1:] &= starts[:-1]
    if not zeros.any():
        return lines, False
    at = np.flatnonzero(zeros[:-1] & (data[1:] - np.uint8(ord("0")) < 10))
    dates_and_times = np.isin(data[np.minimum(at + 2, len(data) - 1)], list(b"/-.:"))
    return lines, not dates_and_times.all()


def _count(byte: bytes, block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(byte)))
