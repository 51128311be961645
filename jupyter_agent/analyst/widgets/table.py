"""The table widget. The frame stays in the kernel, and the page gets a few rows at a time."""

import math
from typing import Any

import numpy as np
import pandas as pd
from traitlets import Unicode

from ...base.text import clipped
from ...data.charts.source import name_of
from .base import AnsweringWidget, Json
from .filters import Positions, matching, sortable, sorted_positions

PAGE_ROWS = 10
MAX_COLUMNS = 100
MAX_CELL_CHARACTERS = 200
#: In a larger frame, missing values are counted in a sample.
MAX_COUNTED_CELLS = 5_000_000
SAMPLE_ROWS = 20_000


class TableWidget(AnsweringWidget):
    _view_name = Unicode("TableView").tag(sync=True)

    def __init__(self, frame: pd.DataFrame) -> None:
        # Under copy-on-write, this keeps the values that were displayed, and costs nothing yet.
        self._frame = frame.iloc[:, :MAX_COLUMNS].copy(deep=False)
        self._levels = frame.index.nlevels
        self._query: Json = {"sort": None, "filters": {}}
        self._positions: Positions | None = None
        headers = [self._header(i) for i in range(self._levels + self._frame.shape[1])]
        sizes = {"total": len(frame), "width": frame.shape[1], "size": PAGE_ROWS}
        super().__init__({"columns": headers, "levels": self._levels, **sizes, **self._page(0)})

    def answer(self, request: Json) -> Json:
        query: Json = {"sort": request.get("sort"), "filters": request.get("filters") or {}}
        if query != self._query:
            self._positions, self._query = self._find(query["filters"], query["sort"]), query
        return self._page(int(request["start"]))

    def _column(self, number: int, rows: Any = slice(None)) -> "pd.Series[Any]":
        """The index's levels come first."""
        if number < self._levels:
            return pd.Series(self._frame.index[rows].get_level_values(number))
        return self._frame.iloc[:, number - self._levels].iloc[rows]

    def _header(self, number: int) -> Json:
        frame = self._frame
        step = 1 if frame.size <= MAX_COUNTED_CELLS else max(len(frame) // SAMPLE_ROWS, 1) | 1
        column = self._column(number, slice(None, None, step))
        return {
            "name": "" if column.name is None else cut(name_of(column.name)),
            "dtype": cut(str(column.dtype)),
            "missing": round(column.isna().mean() * len(frame)),
            "estimated": step > 1,
            "numeric": column.dtype.kind in "iuf",
        }

    def _find(self, filters: Json, sort: Json | None) -> Positions | None:
        """Each column is read whole, as a part of it may not show how its dates are written."""
        positions = None
        for number, text in filters.items():
            if text.strip():
                found = matching(self._column(int(number)), text.strip())
                positions = found if positions is None else positions[np.isin(positions, found)]
        if sort:
            column = sortable(self._column(sort["column"]))
            column = column if positions is None else column.iloc[positions]
            order = sorted_positions(column, descending=sort["descending"])
            positions = order if positions is None else positions[order]
        return positions

    def _page(self, start: int) -> Json:
        count = len(self._frame if self._positions is None else self._positions)
        start = max(min(start, (count - 1) // PAGE_ROWS * PAGE_ROWS), 0)
        rows: Any = slice(start, start + PAGE_ROWS)
        rows = rows if self._positions is None else self._positions[rows]
        numbers = range(self._levels + self._frame.shape[1])
        columns = [texts(self._column(number, rows)) for number in numbers]
        return {"start": start, "count": count, "rows": [*map(list, zip(*columns, strict=True))]}


def texts(column: "pd.Series[Any]") -> list[str | None]:
    """None is a missing value."""
    if column.dtype.kind == "f":
        shown = _aligned(_as_floats(column))
    elif column.dtype.kind == "M":
        shown = column.astype(str).tolist()
    else:
        shown = [cut(str(value)) for value in column.tolist()]
    return [None if absent else text for text, absent in zip(shown, column.isna(), strict=True)]


def _aligned(values: list[float]) -> list[str]:
    """With their points in line, and an exponent only where the digits would fill the page."""
    if own_format := pd.get_option("display.float_format"):
        return [own_format(value) for value in values]
    sizes = [abs(value) for value in values if _is_usual(value) and value] or [1]
    # Seven digits of the smallest, but no more than pandas' own decimals unless it needs them.
    zeros = -math.floor(math.log10(min(sizes)))
    most = max(min(6 + zeros, pd.get_option("display.precision")), 2, zeros + 2)
    decimals = max(len(f"{size:.{most}f}".rstrip("0").partition(".")[2]) for size in sizes)
    separator = "," if max(sizes) >= 10_000 else ""  # Years get none.
    usual = f"{separator}.{max(decimals, 1)}f"
    return [format(value, usual if _is_usual(value) else ".7g") for value in values]


def _is_usual(value: float) -> bool:
    return value == 0 or 1e-10 <= abs(value) < 1e16


def _as_floats(column: "pd.Series[Any]") -> list[float]:
    """By way of their text, or a float32 would show digits that it doesn't have."""
    kind = getattr(column.dtype, "numpy_dtype", column.dtype)
    return [float(str(value)) for value in column.to_numpy(kind, na_value=np.nan)]


def cut(text: str) -> str:
    return clipped(text, MAX_CELL_CHARACTERS).encode("utf-8", "replace").decode()
