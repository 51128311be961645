"""Picking, from millions of a column's values, the few that could change how it is read."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from . import dates
from .columns import judge
from .values import MISSING, TOTALS

_NEWS_AT_A_TIME = 200
_MISSING = pa.array(sorted(MISSING))
_NOTABLE_WORDS = pa.array(sorted(MISSING | TOTALS))


class Witness:
    def __init__(self, name: str, cells: list[str]) -> None:
        self._name, self._first_cells = name, cells
        self._column = judge(name, cells)
        self._shapes: set[str] = set()
        self.news: dict[str, None] = {}
        if self._column.style:  # Judging again is then quick: a few shapes stand for them all.
            self._first_cells = cells[:1]
            self.see(pa.array(cells, pa.string()))

    def see(self, cells: Any) -> None:
        """`cells` is an Arrow array of strings."""
        if not len(cells):
            return
        while news := [cell for cell in self._surprises(cells) if cell not in self.news]:
            self.news |= dict.fromkeys(news)
            self._column = judge(self._name, [*self._first_cells, *self.news])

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
        new = new[:_NEWS_AT_A_TIME]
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
    return dates.misfits(texts, form)[:_NEWS_AT_A_TIME] + doubtful
